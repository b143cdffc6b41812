//! The AUC loss over all pairs of a positive and a negative row, from one sort of the scores.
//!
//! The loss is piecewise quadratic in the difference of two scores, so a row needs only three
//! moments of the other class's scores within ±1 of its own. The moments are those of each score's
//! fractional part, which do not cancel however large the scores are.

use super::Sums;
use super::tally::Tally;
use crate::data::Rows;
use crate::error::{Error, Result};
use crate::vector::total;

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
    bend: f64,
}

/// The scores of the negative and of the positive rows, each in ascending order.
fn sorted_scores(rows: &Rows<'_>, model: &[f64]) -> Vec<Vec<Scored>> {
    let mut scores = vec![0.0; rows.shape.rows];
    rows.pool.fill(&rows.chunks, &mut scores, 1, |chunk, scores| {
        rows.runs(chunk.clone(), |run| {
            let products = &mut scores[run.positions.start - chunk.start..][..run.positions.len()];
            rows.matrix.dots(run.rows, &rows.origin, &model[..rows.shape.columns], products);
        });
    });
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
            sums.bend += side * count;
        }
        sums
    });
    gathered.collect()
}

/// The mean over pairs, times the weight of all rows. `kept` receives each row's curvature.
pub(super) fn sums(rows: &Rows<'_>, model: &[f64], kept: &mut [f64]) -> Result<Sums> {
    let weights = rows.class_weights();
    if weights.contains(&0.0) {
        return Err(Error::Data(
            "the loss 'auc' needs rows of both classes, but there is only one class".into(),
        ));
    }
    let (weight, intercept) = (weights[0] + weights[1], model[rows.shape.columns]);
    let scale = weight / weights[0] / weights[1];
    let (classes, mut sums) = (sorted_scores(rows, model), Sums::zero(rows.shape));
    if !classes.iter().flatten().all(|(score, _)| score.is_finite()) {
        return Ok(Sums { value: f64::NAN, ..sums });
    }
    let gathered =
        rows.pool.map(vec![0, 1], |class| gather(rows, &classes[class], &classes[1 - class]));
    let mut pulls = vec![0.0; rows.shape.rows];
    for (class, sign) in [(0, -1.0), (1, 1.0)] {
        for (&(score, position), row) in classes[class].iter().zip(&gathered[class]) {
            let (share, bend) = (scale * rows.weight(position), sign * row.bend);
            pulls[position] = -sign * share * row.density;
            sums.value += if class == 1 { share * row.above } else { 0.0 };
            sums.curvature += share * bend.abs();
            sums.predicted[usize::from(score + intercept > 0.0)] += rows.weight(position);
            if let Some(kept) = kept.get_mut(position) {
                *kept = scale * bend;
            }
        }
    }
    sums.value = sums.value.clamp(0.0, sums.predicted.iter().sum());
    sums.subgradient = total(rows.pool.map(rows.chunks.clone(), |chunk| {
        let (mut tally, mut subgradient) = (Tally::new(), vec![0.0; rows.shape.unknowns()]);
        rows.runs(chunk, |run| {
            tally.add_pulls(rows, &run, &pulls[run.positions.clone()], &mut subgradient)
        });
        subgradient
    }));
    sums.subgradient[rows.shape.columns] = 0.0;
    Ok(sums)
}

/// The intercept that maximises the balanced accuracy of `model`'s weights on these rows.
pub(crate) fn balanced_intercept(rows: &Rows<'_>, model: &[f64]) -> f64 {
    let (weights, mut all) = (rows.class_weights(), sorted_scores(rows, model).concat());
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
