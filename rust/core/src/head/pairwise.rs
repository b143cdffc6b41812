//! The AUC loss over all pairs of a positive and a negative row, from one sort of the scores.
//!
//! The loss is piecewise quadratic in the difference of two scores, so a row needs only three
//! moments of the other class's scores within ±1 of its own. The moments are those of each score's
//! fractional part, which do not cancel however large the scores are.

use std::ops::Range;

use super::interface::{Head, Hessians, Tally};
use crate::data::Rows;
use crate::loss::Loss;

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
fn sorted(rows: &Rows<'_>, scores: &[f64]) -> Vec<Vec<Scored>> {
    rows.pool.map(vec![0, 1], |class| {
        let members =
            scores.iter().copied().zip(0..).filter(|&(_, position)| rows.labels[position] == class);
        let mut members: Vec<Scored> = members.collect();
        members.sort_unstable_by(|a, b| a.0.total_cmp(&b.0));
        members
    })
}

fn gather(rows: &Rows<'_>, own: &[Scored], others: &[Scored]) -> Vec<Gathered> {
    let cells: Vec<f64> = others.iter().map(|(score, _)| score.floor()).collect();
    let mut running = vec![[0.0; 3]; others.len() + 1];
    for (i, &(score, position)) in others.iter().enumerate() {
        let (weight, part, [count, first, second]) =
            (rows.weight(position), score - cells[i], running[i]);
        running[i + 1] = [count + weight, first + weight * part, second + weight * part * part];
    }
    // Five cuts through the others: at z = −1, at this row's whole number, at z = 0, at the next
    // whole number, and at z = 1. Between two cuts, z is the fractional part plus one offset.
    let mut cuts = [0; 5];
    let gathered = own.iter().map(|&(score, _)| {
        let cell = score.floor();
        let mut advance = |cut: usize, before: &dyn Fn(usize) -> bool| {
            cuts[cut] = cuts[cut].max(cuts[cut.saturating_sub(1)]);
            while cuts[cut] < others.len() && before(cuts[cut]) {
                cuts[cut] += 1;
            }
        };
        advance(0, &|i| others[i].0 - score < -1.0 || cells[i] - cell < -1.0);
        advance(1, &|i| cells[i] < cell);
        advance(2, &|i| others[i].0 < score);
        advance(3, &|i| cells[i] <= cell);
        advance(4, &|i| others[i].0 - score < 1.0);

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
    });
    gathered.collect()
}

/// Calls `each` with every row's position and sums. They are scaled so that the weighted sum over
/// either class is the mean over pairs times the weight of all rows.
fn for_each_row(rows: &Rows<'_>, scores: &[f64], mut each: impl FnMut(usize, Gathered)) {
    let (weights, classes) = (rows.class_weights(), sorted(rows, scores));
    let scale = (weights[0] + weights[1]) / weights[0] / weights[1];
    let gathered =
        rows.pool.map(vec![0, 1], |class| gather(rows, &classes[class], &classes[1 - class]));
    for (&(_, position), row) in classes.iter().flatten().zip(gathered.iter().flatten()) {
        let [above, density, curvature] =
            [row.above, row.density, row.curvature].map(|x| scale * x);
        each(position, Gathered { above, density, curvature });
    }
}

impl Head for Pairwise {
    fn loss(&self) -> &Loss {
        &self.loss
    }

    fn couples_rows(&self) -> bool {
        true
    }

    fn evaluate(&self, rows: &Rows<'_>, _: Range<usize>, scores: &mut [f64], tally: &mut Tally) {
        if !scores.iter().all(|score| score.is_finite()) {
            tally.totals.value[0] = f64::NAN;
            return;
        }
        for (position, &score) in scores.iter().enumerate() {
            tally.predicted[usize::from(score > 0.0)] += rows.weight(position);
        }
        let (mut value, mut residuals) = (0.0, vec![0.0; scores.len()]);
        for_each_row(rows, scores, |position, row| {
            let (weight, sign) = (rows.weight(position), rows.sign(position));
            residuals[position] = -sign * weight * row.density;
            value += if sign > 0.0 { weight * row.above } else { 0.0 };
            tally.totals.curvature[0] += weight * row.curvature.abs();
        });
        tally.totals.value[0] += value.clamp(0.0, tally.predicted.iter().sum());
        scores.copy_from_slice(&residuals);
    }

    /// The terms between two rows are left out.
    fn hessians(&self, rows: &Rows<'_>, _: Range<usize>, scores: &[f64], signed: bool) -> Hessians {
        let (mut diagonal, floor) =
            (vec![0.0; scores.len()], if signed { f64::NEG_INFINITY } else { 0.0 });
        for_each_row(rows, scores, |position, row| {
            diagonal[position] = (rows.sign(position) * row.curvature).max(floor);
        });
        Hessians::scalar(diagonal)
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
