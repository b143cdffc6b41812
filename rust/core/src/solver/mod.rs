//! Minimisers that see only an [`Objective`].

mod bundle;
mod classic;
mod least_norm;
pub(crate) mod line;
pub(crate) mod metric;
pub(crate) mod smooth;
mod variable;

pub use least_norm::least_norm;

use crate::error::{Error, Result, choose, require};
use crate::objective::{Iterate, Objective};

/// A form of the quasisecant method.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Method {
    /// Algorithm 1 as published, in the Euclidean metric.
    Classic,
    /// In a metric that learns from every probe.
    Variable,
}

impl std::str::FromStr for Method {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        choose("solver", name, [("quasisecant", Self::Variable), ("classic", Self::Classic)])
    }
}

/// Why a run ended.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Stop {
    /// The stopping test holds.
    Converged,
    /// The objective allowed no further step.
    Limit,
    /// No step made progress, though the stopping test does not hold.
    Stalled,
}

/// How close to the minimum a run should end.
#[derive(Clone, Copy, Debug)]
pub struct Tolerance {
    /// The gap, as a share of the value.
    pub relative: f64,
    /// Values below this count as this large, so that a minimum of zero can be reached.
    pub floor: f64,
}

impl Tolerance {
    /// The gap that is acceptable at `value`.
    pub(crate) fn gap(self, value: f64) -> f64 {
        self.relative * value.abs().max(self.floor)
    }

    /// This tolerance, or `relative` if that is looser.
    pub(crate) fn at_least(self, relative: f64) -> Self {
        Self { relative: self.relative.max(relative), ..self }
    }
}

/// Descends from `start`, and returns the last point with the reason for stopping there.
pub fn minimize(
    objective: &mut dyn Objective,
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
    Ok((at, if unbounded { Stop::Stalled } else { stop }))
}
