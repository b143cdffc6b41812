//! The AUC loss over all pairs of a positive and a negative row, from one sort of the scores.
//!
//! The loss is piecewise quadratic in the difference of two scores, so a row needs only three
//! moments of the other class's scores within ±1 of its own. The moments are those of each score's
//! fractional part, which do not cancel however large the scores are.

use std::ops::Range;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use super::interface::{Head, Hessians, Tally};
use crate::data::Rows;
use crate::loss::Loss;
use crate::parallel;
use crate::vector::{add_scaled, all_finite, total};

pub(super) struct Pairwise {
    pub loss: Loss,
}

/// A row's score and position.
type Scored = (f64, usize);

/// What a row gathers from the other class, each term times that row's weight.
#[derive(Clone, Copy, Default)]
struct Gathered {
    /// Σ F(z), where z is the other row's score less this one's.
    above: f64,
    /// Σ F′(z).
    density: f64,
    /// Σ F″(z).
    curvature: f64,
}

/// The scores of the negative and of the positive rows, each in ascending order.
///
/// It is a sample sort: the rows are put into buckets between some of the scores, and each is sorted.
fn sorted(rows: &Rows<'_>, scores: &[f64]) -> [Vec<Scored>; 2] {
    let count = parallel::chunk_count(16 * scores.len(), 0);
    let order = |a: &Scored, b: &Scored| a.0.total_cmp(&b.0).then(a.1.cmp(&b.1));
    let scored = |position: usize| (scores[position], position);
    let mut drawn: Vec<Scored> =
        (0..scores.len()).step_by(1 + scores.len() / (8 * count)).map(scored).collect();
    drawn.sort_unstable_by(order);
    let bounds: Vec<Scored> = (1..count).map(|i| drawn[i * drawn.len() / count]).collect();
    let bucketed = rows.scan(|chunk| {
        let mut buckets = vec![Vec::new(); 2 * count];
        for row in chunk.map(scored) {
            let bucket = bounds.partition_point(|bound| order(bound, &row).is_le());
            buckets[rows.labels[row.1] as usize * count + bucket].push(row);
        }
        buckets
    });
    [0, count].map(|first| {
        parallel::joined(rows.pool.map((first..first + count).collect(), |bucket| {
            let mut members: Vec<Scored> =
                bucketed.iter().flat_map(|buckets| &buckets[bucket]).copied().collect();
            members.sort_unstable_by(order);
            members
        }))
    })
}

/// For each place among sorted rows, three moments of the fractional parts of the scores before it.
fn running_sums(rows: &Rows<'_>, sorted: &[Scored]) -> Vec<[f64; 3]> {
    let mut running = vec![[0.0; 3]; sorted.len() + 1];
    let plus = |a: [f64; 3], b: [f64; 3]| [a[0] + b[0], a[1] + b[1], a[2] + b[2]];
    let ends = parallel::each(&mut running[1..], (1, 4), |span, running| {
        let mut sums = [0.0; 3];
        for (running, &(score, position)) in running.iter_mut().zip(&sorted[span.clone()]) {
            let (weight, part) = (rows.weight(position), score - score.floor());
            sums = plus(sums, [weight, weight * part, weight * part * part]);
            *running = sums;
        }
        (span.end, sums)
    });
    parallel::each(&mut running[1..], (1, 4), |span, running| {
        let earlier = ends.iter().take_while(|(end, _)| *end <= span.start);
        let before = earlier.fold([0.0; 3], |all, (_, sums)| plus(all, *sums));
        running.iter_mut().for_each(|running| *running = plus(before, *running));
    });
    running
}

fn gather(
    own: &[Scored],
    others: &[Scored],
    running: &[[f64; 3]],
) -> impl Iterator<Item = Gathered> {
    // Five cuts through the others: at z = −1, at this row's whole number, at z = 0, at the next
    // whole number, and at z = 1. Between two cuts, z is the fractional part plus one offset.
    let mut cuts = [0; 5];
    own.iter().map(move |&(score, _)| {
        let cell = score.floor();
        cuts[0] =
            advance(others, cuts[0], |other| other - score < -1.0 || other.floor() - cell < -1.0);
        cuts[1] = advance(others, cuts[1].max(cuts[0]), |other| other < cell);
        cuts[2] = advance(others, cuts[2].max(cuts[1]), |other| other < score);
        cuts[3] = advance(others, cuts[3].max(cuts[2]), |other| other.floor() <= cell);
        cuts[4] = advance(others, cuts[4].max(cuts[3]), |other| other - score < 1.0);

        let mut sums = Gathered {
            above: running[others.len()][0] - running[cuts[2]][0],
            ..Gathered::default()
        };
        for (piece, (offset, side)) in
            [(-1.0, 1.0), (0.0, 1.0), (0.0, -1.0), (1.0, -1.0)].into_iter().enumerate()
        {
            let (from, to) = (running[cuts[piece]], running[cuts[piece + 1]]);
            let (count, first, second) = (to[0] - from[0], to[1] - from[1], to[2] - from[2]);
            // The density 1 − |z| is `base + side · part`.
            let base = 1.0 + side * (offset - (score - cell));
            sums.above += side * 0.5 * (base * base * count + 2.0 * base * side * first + second);
            sums.density += base * count + side * first;
            sums.curvature += side * count;
        }
        sums
    })
}

/// The first place from `cut` on whose score is not `before` it. It is mostly near, so strides double.
#[inline(always)]
fn advance(others: &[Scored], mut cut: usize, before: impl Fn(f64) -> bool) -> usize {
    let mut stride = 1;
    while others.get(cut + stride - 1).is_some_and(|other| before(other.0)) {
        (cut, stride) = (cut + stride, 2 * stride);
    }
    cut + others[cut..others.len().min(cut + stride - 1)].partition_point(|other| before(other.0))
}

/// Each row's sums, by position. They are scaled so that the weighted sum over either class is the mean
/// over pairs times the weight of all rows.
fn gathered(rows: &Rows<'_>, scores: &[f64]) -> Vec<Gathered> {
    let (weights, classes) = (rows.class_weights(), sorted(rows, scores));
    let scale = (weights[0] + weights[1]) / weights[0] / weights[1];
    // Each task writes to positions all over, and no two to the same.
    let all = Vec::from_iter(std::iter::repeat_with(<[AtomicU64; 3]>::default).take(scores.len()));
    for (own, others) in [(&classes[0], &classes[1]), (&classes[1], &classes[0])] {
        let running = running_sums(rows, others);
        let of_span = |span: Range<usize>| {
            for (row, &(_, position)) in
                gather(&own[span.clone()], others, &running).zip(&own[span])
            {
                for (place, sum) in
                    all[position].iter().zip([row.above, row.density, row.curvature])
                {
                    place.store((scale * sum).to_bits(), Relaxed);
                }
            }
        };
        parallel::each_range((own.len(), 16), of_span, |(), ()| ());
    }
    parallel::collect(scores.len(), |span| {
        all[span].iter().map(|sums| {
            let [above, density, curvature] =
                sums.each_ref().map(|sum| f64::from_bits(sum.load(Relaxed)));
            Gathered { above, density, curvature }
        })
    })
}

impl Head for Pairwise {
    fn loss(&self) -> &Loss {
        &self.loss
    }

    fn couples_rows(&self) -> bool {
        true
    }

    fn evaluate(&self, rows: &Rows<'_>, _: Range<usize>, scores: &mut [f64], tally: &mut Tally) {
        if !all_finite(scores) {
            tally.totals.value[0] = f64::NAN;
            return;
        }
        let all = gathered(rows, scores);
        let sums = total(parallel::each(scores, (1, 4), |span, scores| {
            let (mut predicted, mut value, mut curvature) = ([0.0; 2], 0.0, 0.0);
            for (position, score) in span.zip(scores) {
                let (weight, sign, row) =
                    (rows.weight(position), rows.sign(position), all[position]);
                predicted[usize::from(*score > 0.0)] += weight;
                *score = -sign * weight * row.density;
                value += if sign > 0.0 { weight * row.above } else { 0.0 };
                curvature += weight * row.curvature.abs();
            }
            vec![predicted[0], predicted[1], value, curvature]
        }));
        add_scaled(&mut tally.predicted, 1.0, &sums[..2]);
        tally.totals.value[0] += sums[2].clamp(0.0, sums[0] + sums[1]);
        tally.totals.curvature[0] += sums[3];
    }

    /// The terms between two rows are left out.
    fn hessians(&self, rows: &Rows<'_>, _: Range<usize>, scores: &[f64], signed: bool) -> Hessians {
        let (all, floor) = (gathered(rows, scores), if signed { f64::NEG_INFINITY } else { 0.0 });
        let curvature =
            |position: usize| (rows.sign(position) * all[position].curvature).max(floor);
        Hessians::scalar(parallel::collect(scores.len(), |span| span.map(curvature)))
    }
}

/// What to add to these scores so that their signs have the highest balanced accuracy.
pub(crate) fn balanced_intercept(rows: &Rows<'_>, scores: &[f64]) -> f64 {
    let (weights, mut all) = (rows.class_weights(), sorted(rows, scores).concat());
    all.sort_by(|a, b| a.0.total_cmp(&b.0));
    // Each row that the threshold passes is predicted negative from then on.
    let (mut gain, mut best, mut threshold) = (0.0, 0.0, all[0].0 - 1.0);
    for pair in all.windows(2) {
        let ((score, position), (next, _)) = (pair[0], pair[1]);
        gain -=
            rows.sign(position) * rows.weight(position) / weights[rows.labels[position] as usize];
        if next > score && gain > best {
            (best, threshold) = (gain, score.midpoint(next));
        }
    }
    -threshold
}
