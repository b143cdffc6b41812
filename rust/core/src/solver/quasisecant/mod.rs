//! The quasisecant method (Bagirov and Ganjehlou 2010), for functions that need be neither smooth nor
//! convex.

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
    let mut at = begin(objective, start, tolerance)?;
    let stop = match method {
        Method::Classic => algorithm_1::descend(objective, &mut at, tolerance)?,
        Method::Variable => variable_metric::descend(objective, &mut at, tolerance)?,
    };
    // A run that fell this far ended because its probes overflowed.
    if at.value < -f64::MAX.sqrt() {
        return Ok((at, Stop::Unbounded));
    }
    let misled = stop == Stop::Converged && contradicts_its_subgradient(objective, &at)?;
    Ok((at, if misled { Stop::Stalled } else { stop }))
}

/// The same in the variable metric, but only as far as progress over a window of probes is fast.
pub(crate) fn approach(
    objective: &dyn Objective,
    start: Vec<f64>,
    (tolerance, window): (Tolerance, usize),
) -> Result<(Iterate, Stop)> {
    let mut at = begin(objective, start, tolerance)?;
    let stop = variable_metric::approach(objective, &mut at, tolerance, window)?;
    Ok((at, stop))
}

fn begin(objective: &dyn Objective, start: Vec<f64>, tolerance: Tolerance) -> Result<Iterate> {
    require("tol", tolerance.relative, tolerance.relative > 0.0, "finite and positive")?;
    let at = objective.evaluate(start)?;
    let refusal =
        || Error::Data("the function or its subgradient is not finite at the start".into());
    Some(at).filter(Iterate::is_finite).ok_or_else(refusal)
}

/// Whether the value fails to fall along short steps on which the subgradients say that it does.
/// A bundle takes that for a kink, so a wrong subgradient would pass for a minimum.
fn contradicts_its_subgradient(objective: &dyn Objective, at: &Iterate) -> Result<bool> {
    let (gradient, steepness) = (&at.subgradient, dot(&at.subgradient, &at.subgradient));
    for length in [1e-6, 1e-4] {
        let step = length * largest_size(&at.x).max(1.0) / largest_size(gradient);
        if !(step * steepness > objective.rounding() * at.value.abs() && step.is_finite()) {
            return Ok(false);
        }
        let probe = objective.evaluate(moved(&at.x, -step, gradient))?;
        if !(probe.value >= at.value && dot(&probe.subgradient, gradient) > 0.5 * steepness) {
            return Ok(false);
        }
    }
    Ok(true)
}
