//! What every objective of one fit shares.

use super::penalty::Penalty;
use crate::data::Columns;
use crate::monitor::Monitor;

/// The parts of a fit that stay the same from stage to stage.
pub(crate) struct Context<'a> {
    pub penalty: Penalty,
    pub columns: Columns,
    /// The share of the weight that each class has.
    pub class_shares: Vec<f64>,
    pub monitor: Monitor<'a>,
}

impl Context<'_> {
    /// ½·gᵀD⁻¹g, for a matrix D that is diagonal once the columns are centred. It holds the
    /// penalty's curvature plus `of_rows · spread` for the weights, and `of_intercept`.
    pub(super) fn decrement(
        &self,
        gradient: &[f64],
        spread: &[f64],
        of_rows: f64,
        of_intercept: f64,
    ) -> f64 {
        let (weights, intercepts) = self.penalty.layout.split(gradient);
        let share = |squares: f64, by: f64| if squares == 0.0 { 0.0 } else { 0.5 * squares / by };
        let columns = weights.chunks_exact(intercepts.len()).zip(&self.columns.centre).zip(spread);
        let of_weights = columns.map(|((gradient, centre), spread)| {
            let squares = gradient.iter().zip(intercepts).map(|(g, b)| (g - centre * b).powi(2));
            share(squares.sum(), of_rows * spread + self.penalty.curvature())
        });
        of_weights.sum::<f64>() + share(intercepts.iter().map(|b| b * b).sum(), of_intercept)
    }
}
