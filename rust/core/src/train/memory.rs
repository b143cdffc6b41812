//! What a fit needs, worked out before it starts: a failed allocation would abort the process.

use super::plan;
use super::settings::{Settings, Solver};
use crate::data::Shape;
use crate::risk;
use crate::solver::{self, Method};

/// Vectors as long as the model that are alive at once: iterates, directions, starts and the cache.
const MODEL_VECTORS: f64 = 24.0;
/// Numbers for each row: samples, and working sets, dual variables or two rounds of multipliers.
const ROW_NUMBERS: f64 = 14.0;

/// Matrices of rows × rows: the inner products, their eigenvectors with workspace, the basis and the rows.
const ROW_SPACE_SQUARES: f64 = 6.0;

/// About the most bytes that a fit holds beyond its input.
pub fn memory(shape: Shape, settings: &Settings) -> f64 {
    let unknowns = shape.scores() as f64 * (shape.columns as f64 + 1.0);
    let of_model = MODEL_VECTORS * unknowns;
    // Counts of such a size overflow, and no machine holds them.
    if unknowns > 1e15 {
        return 8.0 * of_model;
    }
    let of_pairs = 2.0 * solver::pair_count(shape.unknowns()) as f64 * unknowns;
    let of_duals = if plan::suits_joint_dual(shape, &settings.thresholds) {
        2 * shape.rows * shape.classes
    } else {
        0
    };
    let has_row_space = settings.solver == Solver::Plain(Method::Variable)
        && plan::has_small_row_space(shape, &settings.thresholds);
    let of_row_space = if has_row_space {
        let square = Shape { columns: shape.rows, entries: shape.rows * shape.rows, ..shape };
        ROW_SPACE_SQUARES * square.entries as f64 + risk::memory(square, &settings.thresholds)
    } else {
        0.0
    };
    8.0 * (of_model
        + of_row_space
        + of_pairs
        + of_duals as f64
        + ROW_NUMBERS * shape.rows as f64
        + risk::memory(shape, &settings.thresholds))
}
