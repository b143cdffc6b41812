//! Solves for the shift of a few intercepts, to the last digit.

use super::bfgs::{InverseHessian, Lbfgs, Rescaling};
use super::line;
use crate::error::Result;
use crate::objective::Objective;
use crate::vector::scale;

const MOST_STEPS: usize = 60;
/// A class without rows has its minimum at minus infinity. This shift makes its exponential zero.
const ABSENT: f64 = -1000.0;

/// The shift at which no slope of a convex `objective` exceeds `negligible`, by L-BFGS. `scales` has
/// about one over the curvature of each intercept. `None` if the slopes stop short of that.
pub(crate) fn stationary_point(
    objective: &dyn Objective,
    class_weights: &[f64],
    scales: Vec<f64>,
    negligible: f64,
) -> Result<Option<Vec<f64>>> {
    let start =
        class_weights[..scales.len()].iter().map(|&weight| ABSENT * f64::from(weight == 0.0));
    let mut at = objective.evaluate(start.collect())?;
    let mut inverse = Lbfgs::new(Box::new(scales), 1.0, Rescaling::Always, MOST_STEPS);
    for _ in 0..MOST_STEPS {
        if at.subgradient.iter().all(|slope| slope.abs() <= negligible) {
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
