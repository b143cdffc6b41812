//! The fused pass for two classes.

use std::ops::Range;

use super::Sums;
use super::tally::{Tally, keep};
use crate::data::Rows;
use crate::loss::{BLOCK, Block, Loss};
use crate::vector::{dot, vectorised};

/// Takes each run through margins, loss and subgradient while its rows sit in cache.
pub(super) fn sums(
    rows: &Rows<'_>,
    chunk: Range<usize>,
    loss: &Loss,
    model: &[f64],
    kept: &mut [f64],
) -> Sums {
    let (w, b) = (&model[..rows.shape.columns], model[rows.shape.columns]);
    let (mut sums, mut tally) = (Sums::zero(rows.shape), Tally::new());
    let (mut margins, mut pulls) = ([0.0; BLOCK], [0.0; BLOCK]);
    let (mut negative, mut positive) = ([0.0; BLOCK], [0.0; BLOCK]);
    let sign = |label: u32| 2.0 * f64::from(label as i32) - 1.0;
    vectorised(
        #[inline(always)]
        || {
            rows.runs(
                chunk.clone(),
                #[inline(always)]
                |run| {
                    let count = run.positions.len().min(BLOCK);
                    let (margins, labels, weights) =
                        (&mut margins[..count], &run.labels[..count], &run.weights[..count]);
                    rows.matrix.dots(run.rows, &rows.origin, w, margins);
                    for i in 0..count {
                        let score = margins[i] + b;
                        let above = if score > 0.0 { weights[i] } else { 0.0 };
                        positive[i] += above;
                        negative[i] += weights[i] - above;
                        margins[i] = sign(labels[i]) * score;
                    }
                    tally.add_losses(loss, margins, weights);
                    for i in 0..count {
                        pulls[i] = tally.block.slope[i] * weights[i] * sign(labels[i]);
                    }
                    tally.add_pulls(rows, &run, &pulls[..count], &mut sums.subgradient);
                    keep(kept, run.positions.start - chunk.start, margins);
                },
            )
        },
    );
    sums.predicted = vec![negative.iter().sum(), positive.iter().sum()];
    tally.finish(sums)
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
