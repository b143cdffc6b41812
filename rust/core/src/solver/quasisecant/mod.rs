//! Minimises a locally Lipschitz function, which need be neither smooth nor convex, by the
//! quasisecant method (Bagirov and Ganjehlou 2010).
//!
//! A *quasisecant* of f at x for a step d is a vector v with f(x + d) − f(x) ≤ ⟨v, d⟩. The method
//! gathers quasisecants at x in a *bundle*, and finds the shortest vector in their convex hull. It
//! then *probes*: it evaluates f a given length along the negative of that vector. A probe that
//! lowers f enough becomes a step. One that fails, a null step, adds its quasisecant to the bundle.

mod algorithm_1;
mod bundle;
mod least_norm;
mod variable_metric;

pub use least_norm::least_norm;

use super::stopping::{Stop, Tolerance};
use crate::error::{Error, Result, choose, require};
use crate::objective::{Iterate, Objective};
use crate::vector::{dot, largest_size, moved};

/// A form of the quasisecant method.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Method {
    /// Algorithm 1 as published, in the Euclidean metric.
    Classic,
    /// In a variable metric, which BFGS updates from every probe.
    Variable,
}

impl std::str::FromStr for Method {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        choose("solver", name, [("quasisecant", Self::Variable), ("classic", Self::Classic)])
    }
}

/// Descends from `start`, and returns the last point with the reason for stopping there.
pub fn minimize(
    objective: &dyn Objective,
    start: Vec<f64>,
    method: Method,
    tolerance: Tolerance,
) -> Result<(Iterate, Stop)> {
    let mut at = evaluate_start(objective, start, tolerance)?;
    let stop = match method {
        Method::Classic => algorithm_1::descend(objective, &mut at, tolerance)?,
        Method::Variable => variable_metric::descend(objective, &mut at, tolerance)?,
    };
    // A run that fell this far ended because its probes overflowed.
    if at.value < -f64::MAX.sqrt() {
        return Ok((at, Stop::Unbounded));
    }
    let has_wrong_subgradient =
        stop == Stop::Converged && contradicts_its_subgradient(objective, &at)?;
    Ok((at, if has_wrong_subgradient { Stop::Stalled } else { stop }))
}

/// A cheaper and less exact [`minimize`] in the variable metric. It restarts from the objective's
/// local curvature whenever a `window` of probes gains little, and ends once a restart gains no
/// more than the tolerance.
pub(crate) fn approach(
    objective: &dyn Objective,
    start: Vec<f64>,
    (tolerance, window): (Tolerance, usize),
) -> Result<(Iterate, Stop)> {
    let mut at = evaluate_start(objective, start, tolerance)?;
    let stop = variable_metric::approach(objective, &mut at, tolerance, window)?;
    Ok((at, stop))
}

fn evaluate_start(
    objective: &dyn Objective,
    start: Vec<f64>,
    tolerance: Tolerance,
) -> Result<Iterate> {
    require("tol", tolerance.relative, tolerance.relative > 0.0, "finite and positive")?;
    let at = objective.evaluate(start)?;
    let refusal =
        || Error::Data("the function or its subgradient is not finite at the start".into());
    Some(at).filter(Iterate::is_finite).ok_or_else(refusal)
}

/// Whether the value fails to fall along short steps on which the subgradients at both ends say
/// that it does. The method takes such a failure for a kink, so without this test a wrong
/// subgradient would pass for a minimum.
fn contradicts_its_subgradient(objective: &dyn Objective, at: &Iterate) -> Result<bool> {
    let (gradient, squared_norm) = (&at.subgradient, dot(&at.subgradient, &at.subgradient));
    for length in [1e-6, 1e-4] {
        let step = length * largest_size(&at.x).max(1.0) / largest_size(gradient);
        if !(step * squared_norm > objective.rounding() * at.value.abs() && step.is_finite()) {
            return Ok(false);
        }
        let probe = objective.evaluate(moved(&at.x, -step, gradient))?;
        if !(probe.value >= at.value && dot(&probe.subgradient, gradient) > 0.5 * squared_norm) {
            return Ok(false);
        }
    }
    Ok(true)
}
