//! What passes, cached scores and preconditioners hold at their peak.

use super::cost;
use super::evaluator::scores_fit_in_cache;
use super::hessian::MOST_FULL;
use super::preconditioning::{MOST_AXES, MOST_IN_BORDER};
use crate::data::{Batch, Shape};
use crate::parallel::partial_count;

/// In numbers of eight bytes.
pub(crate) fn memory(shape: Shape) -> f64 {
    let (scores, unknowns) = (shape.scores() as f64, shape.unknowns() as f64);
    let cached = if scores_fit_in_cache(shape) { 2.0 * scores * shape.rows as f64 } else { 0.0 };
    let parts = partial_count(cost::pass(shape), 2 * shape.unknowns()) as f64;
    let hessians = if shape.unknowns() <= MOST_FULL { 5.0 * unknowns * unknowns } else { 0.0 };
    let row = if shape.is_sparse() || shape.scores() == 1 { 0 } else { shape.columns };
    let batches = parts * Batch::ROWS.min(shape.rows) as f64 * (row as f64 + 5.0 * scores);
    let has_axes = row > 0 && shape.columns <= MOST_AXES;
    let axes = if has_axes { 6.0 * (shape.columns as f64).powi(2) } else { 0.0 };
    // The border's lines stand three times while they are built, beside a slab of rows.
    let block = if shape.is_sparse() { shape.entries.min(6 * MOST_IN_BORDER) as f64 } else { 0.0 };
    let slab = if row > 0 { (1 << 22) as f64 } else { 0.0 };
    block
        + cached
        + slab.min(shape.rows as f64 * (row as f64 + scores))
        + axes
        + 2.0 * parts * unknowns
        + hessians
        + batches
}
