//! A model of what each operation costs, from the shape alone.
//!
//! The unit is roughly a nanosecond of one core. Only ratios matter: they decide when a metric is
//! worth building. No clock is read, so that a fit is the same on every run.

use crate::data::Shape;

/// One evaluation of the objective.
pub(super) fn pass(shape: Shape) -> f64 {
    let sparse = shape.entries < shape.rows * shape.columns;
    let reading = shape.entries as f64 * if sparse { 1.5 } else { 0.4 };
    shape.scores() as f64 * (reading + 6.0 * shape.rows as f64)
        + 2.0 * shape.unknowns() as f64
        + 500.0
}

/// The Gram matrices of `rows` rows.
pub(super) fn gram(shape: Shape, rows: usize) -> f64 {
    let (side, stored) =
        (shape.columns as f64 + 1.0, shape.entries as f64 / shape.rows.max(1) as f64 + 1.0);
    let pairs = (shape.scores() * (shape.scores() + 1) / 2) as f64;
    rows as f64 * pairs * (side * (0.04 * side + 1.0)).min(stored * (0.8 * stored + 5.0))
}

/// Factoring a full metric.
pub(super) fn factor(shape: Shape) -> f64 {
    let unknowns = shape.unknowns() as f64;
    unknowns * unknowns * (0.03 * unknowns + 8.0)
}

/// Applying a full metric.
pub(super) fn solve(shape: Shape) -> f64 {
    0.5 * (shape.unknowns() as f64).powi(2)
}
