//! All that a solver sees of the function that it minimises.

use crate::error::Result;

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
        self.value.is_finite() && self.subgradient.iter().fold(true, |all, g| all & g.is_finite())
    }
}

/// The value and the slope of a function at `from + step · (to − from)`, given the step.
pub type Line<'a> = Box<dyn FnMut(f64) -> Result<(f64, f64)> + 'a>;

/// A function to minimise. An error from any method ends the run, which is how one is cancelled.
pub trait Objective {
    /// The value and a subgradient at `x`.
    fn evaluate(&mut self, x: Vec<f64>) -> Result<Iterate>;

    /// Hears of each accepted step, and returns whether another one may be taken.
    fn stepped(&mut self, to: &Iterate) -> Result<bool>;

    /// The restriction to a line, if that is much cheaper than an evaluation.
    fn line(&mut self, _from: &[f64], _to: &[f64]) -> Result<Option<Line<'_>>> {
        Ok(None)
    }

    /// A guess at the curvature that holds anywhere. Successive `attempt`s may guess differently.
    fn scaling(&mut self, _attempt: usize) -> Result<Option<Curvature>> {
        Ok(None)
    }
}

/// A smooth, non-negative objective that can measure its own curvature.
pub(crate) trait Curved: Objective {
    /// The curvature at a point. Its accuracy and its cost grow with `effort`, from 1. Without
    /// `signed`, what bends downwards is left out.
    fn curvature(&mut self, at: &Iterate, effort: usize, signed: bool) -> Result<Measured>;

    /// What the gradient at a point says of the distance to the minimum, with no metric built.
    fn assess(&mut self, at: &Iterate) -> Result<Assessment>;
}

/// A symmetric matrix that stands in for the Hessian.
#[derive(Clone)]
pub enum Curvature {
    /// Every entry `[a][b]` with `a ≤ b`, in a square in row order.
    Full(Vec<f64>),
    /// One block for each score. All unknowns but a block's last are weights, and that is their intercept.
    Diagonal(Vec<DiagonalBlock>),
}

/// A matrix that is diagonal once the intercept `b` is replaced by `b + centre · w`.
#[derive(Clone)]
pub struct DiagonalBlock {
    /// The curvature of each weight, and then of the intercept.
    pub diagonal: Vec<f64>,
    /// The centre of the columns.
    pub centre: Vec<f64>,
}

/// A curvature, with what it is worth and what it cost.
pub(crate) struct Measured {
    pub curvature: Curvature,
    /// Whether it is the Hessian itself: no row and no entry is left out.
    pub exact: bool,
    /// The work to build and factor it, in evaluations.
    pub cost: f64,
}

/// Estimates of how far a value lies above the minimum.
pub(crate) struct Assessment {
    /// From the penalty's curvature alone: an upper bound, loose when the penalty is weak.
    pub bound: f64,
    /// From the typical spread of each column, so that no outlier can hide a gain.
    pub typical: f64,
    /// How far the objective lies above the one that it stands in for.
    pub slack: f64,
}
