//! More than two classes: a score for each, and the joint margin t = f_y − log Σ_{k≠y} exp f_k.
//!
//! With q the softmax among the other classes, t has the gradient e_y − q and the Hessian
//! q qᵀ − diag(q).

use std::ops::Range;

use super::interface::{Head, Hessians, Support, Tally};
use super::supervision::Supervision;
use crate::data::Rows;
use crate::loss::elementary::exp;
use crate::loss::{BLOCK, Block, Loss};
use crate::vector::{largest, scale, sum, vectorised};

pub(super) struct Joint<S>(pub S);

/// The margins of a block of rows.
pub(super) struct Margins {
    pub margins: [f64; BLOCK],
    /// What turns a row's exponentials into q.
    pub normalisers: [f64; BLOCK],
    /// The class with the highest score.
    winners: [usize; BLOCK],
}

/// Replaces each row's scores by a multiple of q, which is zero for its own class.
pub(super) fn margins(labels: &[u32], classes: usize, scores: &mut [f64]) -> Margins {
    let mut found =
        Margins { margins: [0.0; BLOCK], normalisers: [0.0; BLOCK], winners: [0; BLOCK] };
    vectorised(
        #[inline(always)]
        || {
            for (i, (row, &label)) in scores.chunks_exact_mut(classes).zip(labels).enumerate() {
                let label = label as usize;
                let own = std::mem::replace(&mut row[label], f64::NEG_INFINITY);
                let best_other = largest(row);
                found.margins[i] = own - best_other;
                found.winners[i] = if own > best_other {
                    label
                } else {
                    let first = row.iter().position(|&score| score == best_other).unwrap_or(label);
                    if own == best_other { first.min(label) } else { first }
                };
                row.iter_mut().for_each(|score| *score -= best_other);
            }
            scores.iter_mut().for_each(|score| *score = exp(*score));
            for (i, row) in scores.chunks_exact(classes).enumerate() {
                let total = sum(row);
                found.margins[i] -= total.ln();
                found.normalisers[i] = 1.0 / total;
            }
        },
    );
    found
}

impl<S: Supervision> Head for Joint<S> {
    fn loss(&self) -> &Loss {
        self.0.loss()
    }

    fn supports(&self) -> Support {
        Support { dual: S::FIXED, working_sets: false, multipliers: S::FIXED }
    }

    fn evaluate(
        &self,
        rows: &Rows<'_>,
        positions: Range<usize>,
        scores: &mut [f64],
        tally: &mut Tally,
    ) {
        let labels = &*self.0.labels(rows, positions.clone(), scores);
        let (weights, classes) = (rows.weights(positions.clone()), rows.shape.classes);
        let Margins { margins, normalisers, winners } = margins(labels, classes, scores);
        self.0.costs(rows, positions, &margins[..labels.len()], &mut tally.block);
        vectorised(
            #[inline(always)]
            || {
                tally.add_block(&margins, weights);
                for (i, residuals) in scores.chunks_exact_mut(classes).enumerate() {
                    let slope = weights[i] * tally.block.slope[i];
                    scale(residuals, -slope * normalisers[i]);
                    residuals[labels[i] as usize] = slope;
                    tally.predicted[winners[i]] += weights[i];
                    // The margin itself is curved, wherever the loss has a slope.
                    tally.totals.curvature[i] += slope.abs() * (1.0 - normalisers[i]);
                }
            },
        );
    }

    fn hessians(
        &self,
        rows: &Rows<'_>,
        positions: Range<usize>,
        scores: &[f64],
        signed: bool,
    ) -> Hessians {
        let (labels, classes) =
            (&*self.0.labels(rows, positions.clone(), scores), rows.shape.classes);
        let (mut q, mut block) = (scores.to_vec(), Block::new());
        let Margins { margins, normalisers, .. } = margins(labels, classes, &mut q);
        self.0.costs(rows, positions, &margins[..labels.len()], &mut block);
        q.chunks_exact_mut(classes).zip(normalisers).for_each(|(q, factor)| scale(q, factor));

        // V″·(q − e_y)(q − e_y)ᵀ + V′·(q qᵀ − diag q).
        let (mut diagonal, mut descent) = (q.clone(), q.clone());
        for (i, &label) in labels.iter().enumerate() {
            scale(&mut diagonal[i * classes..][..classes], -block.slope[i]);
            descent[i * classes + label as usize] = -1.0;
        }
        let floor = if signed { f64::NEG_INFINITY } else { 0.0 };
        let second = block.curvature[..labels.len()].iter().map(|c| c.max(floor)).collect();
        let terms = vec![(second, descent), (block.slope[..labels.len()].to_vec(), q)];
        Hessians { scores: classes, diagonal, terms, of_margins: Vec::new() }
    }
}
