//! What passes, cached scores and preconditioners hold at their peak.

use super::cost;
use super::evaluator::scores_fit_in_cache;
use super::preconditioning::MOST_IN_BORDER;
use crate::data::{Batch, Shape};
use crate::parallel::{BUFFER, partial_count};
use crate::thresholds::Thresholds;

/// In numbers of eight bytes.
pub(crate) fn memory(shape: Shape, thresholds: &Thresholds) -> f64 {
    let (scores, unknowns) = (shape.scores() as f64, shape.unknowns() as f64);
    let cached =
        if scores_fit_in_cache(shape, thresholds) { 2.0 * scores * shape.rows as f64 } else { 0.0 };
    let parts = partial_count(cost::pass(shape), 2 * shape.unknowns()) as f64;
    let hessians =
        if thresholds.allows_hessian(shape.unknowns()) { 5.0 * unknowns * unknowns } else { 0.0 };
    let row = if shape.is_sparse() || shape.scores() == 1 { 0 } else { shape.columns };
    let batches = parts * Batch::ROWS.min(shape.rows) as f64 * (row as f64 + 5.0 * scores);
    let has_axes = row > 0 && shape.columns as f64 <= thresholds.kronecker_columns;
    let axes = if has_axes { 6.0 * (shape.columns as f64).powi(2) } else { 0.0 };
    // The border's lines stand three times while they are built, beside a slab of rows.
    let block = if shape.is_sparse() { shape.entries.min(6 * MOST_IN_BORDER) as f64 } else { 0.0 };
    let slab = if row > 0 { BUFFER as f64 } else { 0.0 };
    block
        + cached
        + slab.min(shape.rows as f64 * (row as f64 + scores))
        + axes
        + 2.0 * parts * unknowns
        + hessians
        + batches
}
