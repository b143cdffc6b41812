//! Minimises a smooth convex function of a shift of the intercepts by L-BFGS, to rounding error.
//!
//! With a free intercept, a dual point is feasible only where the gradient in the intercepts is
//! zero, so a duality gap needs this shift.

use super::bfgs::{InverseHessian, Lbfgs, Rescaling};
use super::line;
use crate::error::Result;
use crate::objective::Objective;
use crate::vector::scale;

/// The L-BFGS steps after which the search gives up. The pairs of all of them may be kept.
const MOST_STEPS: usize = 60;
/// The initial shift of a class without weight, whose intercept has its minimum at minus infinity.
/// The exponential of this shift underflows to zero.
const ABSENT_CLASS_SHIFT: f64 = -1000.0;

/// The shift at which no partial derivative of the convex `objective` exceeds `negligible_slope` in
/// size, or `None` if L-BFGS does not get there. `inverse_curvatures` is the diagonal
/// preconditioner: about one over the second derivative in each intercept.
pub(crate) fn stationary_point(
    objective: &dyn Objective,
    class_weights: &[f64],
    inverse_curvatures: Vec<f64>,
    negligible_slope: f64,
) -> Result<Option<Vec<f64>>> {
    let start = class_weights[..inverse_curvatures.len()]
        .iter()
        .map(|&weight| ABSENT_CLASS_SHIFT * f64::from(weight == 0.0));
    let mut at = objective.evaluate(start.collect())?;
    let mut inverse = Lbfgs::new(Box::new(inverse_curvatures), 1.0, Rescaling::Always, MOST_STEPS);
    for _ in 0..MOST_STEPS {
        if at.subgradient.iter().all(|slope| slope.abs() <= negligible_slope) {
            return Ok(Some(at.x));
        }
        let mut direction = inverse.apply(&at.subgradient);
        scale(&mut direction, -1.0);
        let Some(next) = line::search(objective, &at, &direction)? else { break };
        inverse.update(&at, &next);
        at = next;
    }
    Ok(None)
}
