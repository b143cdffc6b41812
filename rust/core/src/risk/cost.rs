//! A model of what each operation costs, from the shape alone.
//!
//! The unit is roughly a nanosecond of one core. The costs decide when a preconditioner is worth
//! building, and how a pass is cut up. No clock is read, so that a fit is the same on every run.

use crate::data::Shape;
use crate::parallel::Schedule;

/// One evaluation of the objective.
pub(crate) fn pass(shape: Shape) -> f64 {
    let scores = shape.scores() as f64;
    let each_entry = match shape.scores() {
        1 if shape.entries < shape.rows.saturating_mul(shape.columns) => 1.5,
        1 => 0.4,
        _ if shape.is_sparse() => 4.0 + 0.6 * scores,
        _ => 1.0 + 0.1 * scores,
    };
    let dense = shape.scores() > 1 && !shape.is_sparse();
    let entries = if dense { shape.rows * shape.columns } else { shape.entries };
    entries as f64 * each_entry + head(shape) + 2.0 * shape.unknowns() as f64 + 500.0
}

/// The rows that a serial loop over them takes between two chances to cancel.
pub(crate) fn rows_between_polls(shape: Shape) -> usize {
    shape.rows.div_ceil(Schedule::round_count(shape.rows, pass(shape))).max(1)
}

/// The loss of all rows, from their scores.
pub(super) fn head(shape: Shape) -> f64 {
    6.0 * (shape.scores() * shape.rows) as f64
}

/// One Gram matrix of `rows` rows, in `columns` of their columns and the 1.
pub(super) fn square(shape: Shape, columns: usize, rows: usize) -> f64 {
    let side = columns as f64 + 1.0;
    let stored = side.min(shape.entries as f64 / shape.rows.max(1) as f64 + 1.0);
    rows as f64 * (side * (0.04 * side + 1.0)).min(stored * (0.8 * stored + 5.0))
}

/// The Gram matrices of `rows` rows, for every pair of scores.
pub(super) fn gram(shape: Shape, rows: usize) -> f64 {
    (shape.scores() * (shape.scores() + 1) / 2) as f64 * square(shape, shape.columns, rows)
}

/// The same for each score alone, in some of the columns.
pub(super) fn blocks(shape: Shape, columns: usize, rows: usize) -> f64 {
    shape.scores() as f64 * square(shape, columns, rows)
}

/// Factoring a symmetric matrix.
pub(super) fn factor(side: usize) -> f64 {
    (side as f64).powi(2) * (0.03 * side as f64 + 8.0)
}

/// The eigendecomposition of a symmetric matrix.
pub(super) fn eigen(side: usize) -> f64 {
    (side as f64).powi(2) * (0.25 * side as f64 + 60.0)
}

/// The principal axes, from `rows` rows.
pub(super) fn axes(shape: Shape, rows: usize) -> f64 {
    0.03 * rows as f64 * (shape.columns as f64).powi(2) + eigen(shape.columns)
}

/// Solving with a factor.
pub(super) fn solve(shape: Shape) -> f64 {
    0.5 * (shape.unknowns() as f64).powi(2)
}
