//! Duality gaps: certificates that a convex objective is near its minimum.
//!
//! Any residuals r that sum to zero give a dual point, and the gap to its value is
//!
//! ```text
//! Σ pᵢ·(the Fenchel-Young gap of rᵢ at row i's scores) + ‖Xᵀr + 2λw‖² / 4λ.
//! ```
//!
//! The loss's own residuals make the first term zero, and leave ‖gradient‖² / 4λ. But their sum is the
//! gradient of the intercepts, so [`balance`] moves them until that is zero. The second term is loose
//! where columns are large, and then [`newton`] moves them until all of it is zero.

mod balance;
mod newton;

use super::evaluator::Evaluator;
use crate::error::Result;
use crate::objective::{Assessment, Certificate, Iterate};

/// The estimates that the gradient alone gives.
pub(super) fn assess(objective: &Evaluator<'_>, at: &Iterate) -> Result<Assessment> {
    let (context, weight, sums) =
        (objective.context, objective.risk.weight, objective.pass(&at.x)?.sums);
    let (typical, gradient) = (&context.columns.typical, &at.subgradient);
    // Where no row has curvature, the value sets the scale on which a slope matters.
    let curvature = (sums.curvature / weight).max(1e-3 * at.value.abs());
    let shares = context.class_shares.iter().copied().filter(|&share| share > 0.0);
    let of_intercept = match objective.shape().scores() {
        1 => curvature,
        _ => curvature * shares.fold(1.0, f64::min),
    };
    // Residuals must sum to zero to be a dual point. Making them do so costs about what a step in the
    // intercept gains, and moves Xᵀr by as much as a typical row would.
    let of_row = context.penalty.curvature() / typical.iter().sum::<f64>();
    let of_balance = if of_row.is_nan() { of_intercept } else { of_intercept.min(of_row) };
    Ok(Assessment {
        expected_gap: context.decrement(gradient, typical, 0.0, of_balance),
        typical_decrement: context.decrement(gradient, typical, curvature, curvature),
        slack: sums.slack / weight,
    })
}

/// Tries the cheaper certificate if it is expected to hold, and then the other.
pub(super) fn certify(
    objective: &Evaluator<'_>,
    at: &Iterate,
    decrement: f64,
    limit: f64,
    budget: f64,
) -> Result<Certificate> {
    if assess(objective, at)?.expected_gap <= limit
        && let Some(gap) = balance::gap(objective, at, limit)?.filter(|&gap| gap <= limit)
    {
        return Ok(Certificate::Bound(gap));
    }
    newton::gap(objective, at, decrement, limit, budget)
}
