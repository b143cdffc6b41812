//! Estimates the peak memory of a fit before it starts, because a failed allocation would abort the
//! process.

use super::plan;
use super::settings::{Settings, Solver};
use crate::data::Shape;
use crate::risk;
use crate::solver::{self, Method};

/// How many vectors as long as the model are alive at once: iterates, directions, starts and the
/// cache.
const MODEL_VECTORS: f64 = 24.0;
/// How many 8-byte numbers are kept for each row: for the samples, and for working sets, dual
/// variables or two rounds of multipliers.
const ROW_NUMBERS: f64 = 14.0;

/// How many matrices of rows × rows a fit in the span of the rows holds: the inner products, their
/// eigenvectors with workspace, the basis, and the rows in that basis.
const ROW_SPACE_SQUARES: f64 = 6.0;

/// About the most bytes that a fit holds beyond its input.
pub fn memory(shape: Shape, settings: &Settings) -> f64 {
    let unknowns = shape.scores() as f64 * (shape.columns as f64 + 1.0);
    let model_numbers = MODEL_VECTORS * unknowns;
    // The integer counts below could overflow for such a model, and no machine holds it anyway.
    if unknowns > 1e15 {
        return 8.0 * model_numbers;
    }
    let lbfgs_numbers = 2.0 * solver::pair_count(shape.unknowns()) as f64 * unknowns;
    let dual_numbers = if plan::suits_joint_dual(shape, &settings.thresholds) {
        2 * shape.rows * shape.classes
    } else {
        0
    };
    let has_row_space = settings.solver == Solver::Plain(Method::Variable)
        && plan::has_small_row_space(shape, &settings.thresholds);
    let row_space_numbers = if has_row_space {
        let square = Shape { columns: shape.rows, entries: shape.rows * shape.rows, ..shape };
        ROW_SPACE_SQUARES * square.entries as f64 + risk::memory(square, &settings.thresholds)
    } else {
        0.0
    };
    8.0 * (model_numbers
        + row_space_numbers
        + lbfgs_numbers
        + dual_numbers as f64
        + ROW_NUMBERS * shape.rows as f64
        + risk::memory(shape, &settings.thresholds))
}
