//! Minimisers that see only an [`Objective`].

mod bfgs;
mod bundle;
mod classic;
mod least_norm;
pub(crate) mod line;
pub(crate) mod quasi_newton;
mod stopping;
mod variable;

pub(crate) use bfgs::InverseHessian;
pub use least_norm::least_norm;
pub(crate) use stopping::Rule;
pub use stopping::{Stop, Tolerance};

use crate::error::{Error, Result, choose, require};
use crate::objective::{Iterate, Objective};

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
    require("tol", tolerance.relative, tolerance.relative > 0.0, "finite and positive")?;
    let mut at = objective.evaluate(start)?;
    if !at.is_finite() {
        return Err(Error::Data(
            "the function or its subgradient is not finite at the start".into(),
        ));
    }
    let stop = match method {
        Method::Classic => classic::descend(objective, &mut at, tolerance)?,
        Method::Variable => variable::descend(objective, &mut at, tolerance)?,
    };
    // A run that fell this far ended because its probes overflowed.
    let unbounded = at.value < -f64::MAX.sqrt();
    Ok((at, if unbounded { Stop::Unbounded } else { stop }))
}
