//! The fused pass for two classes.

use std::ops::Range;

use super::Sums;
use crate::data::{Rows, Run};
use crate::loss::{BLOCK, Block, Loss};
use crate::vector::dot;

/// Takes each run through margins, loss and subgradient while its rows sit in cache.
pub(super) fn sums(
    rows: &Rows<'_>,
    chunk: Range<usize>,
    loss: &Loss,
    model: &[f64],
    kept: &mut [f64],
) -> Sums {
    let (w, b) = (&model[..rows.shape.columns], model[rows.shape.columns]);
    let (mut sums, mut block) = (Sums::zero(rows.shape), Block::new());
    let (mut margins, mut positive, mut pulls) = ([0.0; BLOCK], [0.0; BLOCK], [0.0; BLOCK]);
    rows.runs(chunk.clone(), |run| {
        let count = run.positions.len();
        let margins = &mut margins[..count];
        rows.matrix.dots(run.rows, &rows.origin, w, margins);
        for ((t, positive), &label) in margins.iter_mut().zip(&mut positive).zip(run.labels) {
            *positive = if *t + b > 0.0 { 1.0 } else { 0.0 };
            *t = sign(label) * (*t + b);
        }
        sums.add_losses(loss, margins, run.weights, &mut block);
        let predicted = dot(run.weights, &positive[..count]);
        sums.predicted[1] += predicted;
        sums.predicted[0] += dot(run.weights, &[1.0; BLOCK][..count]) - predicted;
        for (((pull, slope), weight), &label) in
            pulls.iter_mut().zip(&block.slope).zip(run.weights).zip(run.labels)
        {
            *pull = slope * weight * sign(label);
        }
        add_pulls(rows, &run, &pulls[..count], &mut sums.subgradient);
        keep(kept, run.positions.start - chunk.start, margins);
    });
    sums
}

#[inline(always)]
fn sign(label: u32) -> f64 {
    if label == 1 { 1.0 } else { -1.0 }
}

/// Adds each row times its pull to one score's subgradient. Rows that do not pull are not read.
pub(super) fn add_pulls(rows: &Rows<'_>, run: &Run<'_>, pulls: &[f64], subgradient: &mut [f64]) {
    let (mut active, mut factors, mut count) = ([0; BLOCK], [0.0; BLOCK], 0);
    for (&row, &pull) in run.rows.iter().zip(pulls) {
        (active[count % BLOCK], factors[count % BLOCK]) = (row, pull);
        count += usize::from(pull != 0.0);
    }
    let (w, b) = subgradient.split_at_mut(rows.shape.columns);
    rows.matrix.add_rows(&active[..count], &rows.origin, &factors[..count], w);
    b[0] += dot(pulls, &[1.0; BLOCK][..pulls.len()]);
}

/// Copies `margins` into `kept`, unless the caller left that empty.
pub(super) fn keep(kept: &mut [f64], at: usize, margins: &[f64]) {
    if let Some(kept) = kept.get_mut(at..at + margins.len()) {
        kept.copy_from_slice(margins);
    }
}

/// The summed loss and its slope at `step`, as the margins move from `from` to `to`.
pub(super) fn along(
    rows: &Rows<'_>,
    loss: &Loss,
    from: &[f64],
    to: &[f64],
    step: f64,
) -> (f64, f64) {
    let parts = rows.scan(|chunk| {
        let (mut value, mut slope, mut block) = (0.0, 0.0, Block::new());
        let (mut margins, mut rates) = ([0.0; BLOCK], [0.0; BLOCK]);
        for start in chunk.clone().step_by(BLOCK) {
            let span = start..chunk.end.min(start + BLOCK);
            let (count, weights) = (span.len(), rows.weights(span.clone()));
            let ends = from[span.clone()].iter().zip(&to[span]).zip(weights);
            for ((t, rate), ((from, to), weight)) in margins.iter_mut().zip(&mut rates).zip(ends) {
                (*t, *rate) = (from + step * (to - from), weight * (to - from));
            }
            loss.fill(&margins[..count], &mut block);
            value += dot(weights, &block.value[..count]);
            slope += dot(&rates[..count], &block.slope[..count]);
        }
        (value, slope)
    });
    parts.into_iter().fold((0.0, 0.0), |sum, part| (sum.0 + part.0, sum.1 + part.1))
}
