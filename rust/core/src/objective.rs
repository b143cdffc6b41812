//! All that a solver sees of the function that it minimises.

use crate::error::Result;
use crate::vector::{all_finite, copied, difference, dot, moved};

/// The relative error of a long sum in double precision.
pub(crate) const ROUNDING: f64 = 100.0 * f64::EPSILON;

/// A point with the value and a subgradient there.
#[derive(Clone, Debug)]
pub struct Iterate {
    /// The point.
    pub x: Vec<f64>,
    /// The value, which need not be finite.
    pub value: f64,
    /// A subgradient.
    pub subgradient: Vec<f64>,
}

impl Iterate {
    pub(crate) fn is_finite(&self) -> bool {
        self.value.is_finite() && all_finite(&self.subgradient)
    }
}

/// The value and the slope of a function at `from + step · (to − from)`, given the step.
pub type Line<'a> = Box<dyn FnMut(f64) -> Result<(f64, f64)> + 'a>;

/// The inverse of a positive semidefinite matrix that stands in for the Hessian.
pub trait Preconditioner {
    /// Multiplies `vector` by the inverse. An unknown without curvature gets zero.
    fn apply(&self, vector: &mut [f64]);

    /// `vector` times the inverse times `vector`.
    fn squared_norm(&self, vector: &[f64]) -> f64 {
        let mut image = copied(vector);
        self.apply(&mut image);
        dot(vector, &image)
    }
}

/// The preconditioner that changes nothing.
pub(crate) struct Identity;

impl Preconditioner for Identity {
    fn apply(&self, _: &mut [f64]) {}
}

/// A diagonal matrix, by the inverse of each entry.
impl Preconditioner for Vec<f64> {
    fn apply(&self, vector: &mut [f64]) {
        vector.iter_mut().zip(self).for_each(|(entry, inverse)| *entry *= inverse);
    }
}

/// A function to minimise. An error from any method ends the run, which is how one is cancelled.
pub trait Objective {
    /// The value and a subgradient at `x`.
    fn evaluate(&self, x: Vec<f64>) -> Result<Iterate>;

    /// Hears of each accepted step, and returns whether another one may be taken.
    fn stepped(&self, to: &Iterate) -> Result<bool>;

    /// The relative error of a value. A smaller change cannot be seen.
    fn rounding(&self) -> f64 {
        ROUNDING
    }

    /// The restriction to a line, if that is much cheaper than an evaluation.
    fn line(&self, _from: &[f64], _to: &[f64]) -> Result<Option<Line<'_>>> {
        Ok(None)
    }

    /// [`Objective::evaluate`] at `from + step · (to − from)`, where both ends were just evaluated.
    fn evaluate_between(&self, from: &[f64], to: &[f64], step: f64) -> Result<Iterate> {
        self.evaluate(moved(from, step, &difference(to, from)))
    }

    /// A preconditioner that suits any point. Successive `attempt`s may give different ones.
    fn scaling(&self, _attempt: usize) -> Result<Box<dyn Preconditioner>> {
        Ok(Box::new(Identity))
    }

    /// One that suits the surroundings of a point, which are smaller at each `attempt`.
    fn local_scaling(&self, _at: &Iterate, attempt: usize) -> Result<Box<dyn Preconditioner>> {
        self.scaling(attempt)
    }
}

/// A differentiable objective that knows its curvature.
pub(crate) trait Smooth: Objective {
    /// A preconditioner for a point. Its accuracy and its cost grow with `effort`, from 1.
    fn precondition(&self, at: &Iterate, effort: usize) -> Result<Preconditioned>;

    /// Whether a value this low shows that there is no minimum.
    fn is_unbounded(&self, _value: f64) -> bool {
        false
    }

    /// What the gradient alone says of the distance to the minimum.
    fn assess(&self, at: &Iterate) -> Result<Assessment>;

    /// Tries to certify that a convex objective lies at most `limit` above its minimum, and gives the
    /// bound. It is thought to lie `decrement` above, and the certificate may cost `budget` evaluations.
    fn certify(&self, at: &Iterate, decrement: f64, limit: f64, budget: f64)
    -> Result<Certificate>;
}

/// The `effort` that asks for the best preconditioner that there is.
pub(crate) const UTMOST: usize = usize::MAX;

/// A preconditioner, with what it is worth and what it cost.
pub(crate) struct Preconditioned {
    pub inverse: Box<dyn Preconditioner>,
    pub fidelity: Fidelity,
    /// The work to build it, in evaluations.
    pub cost: f64,
}

/// How close a preconditioner is to the Hessian.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Fidelity {
    /// It has a simpler structure, such as a diagonal, and can be far off in some directions.
    Structured,
    /// It has every entry, from a sample of the rows or without their negative curvature.
    Sampled,
    /// It is the Hessian.
    Exact,
}

/// Estimates of how far a value lies above the minimum, which owe nothing to a preconditioner.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Assessment {
    /// About the duality gap that the residuals would give. It is loose when the penalty is weak.
    pub expected_gap: f64,
    /// The Newton decrement if each column had its typical spread, so that no outlier hides a gain.
    pub typical_decrement: f64,
    /// For a smoothed objective, how far it lies above the dual value of the true one.
    pub slack: f64,
}

/// The outcome of [`Smooth::certify`].
pub(crate) enum Certificate {
    /// The value is at most this far above the minimum.
    Bound(f64),
    Failed,
    OverBudget,
}
