//! What one descent is asked to do, and where it begins.

use super::settings::{Settings, Solver};
use crate::loss::Loss;
use crate::monitor::StageName;
use crate::solver::{ConvergenceCheck, Stop, Tolerance};

/// The tolerance of a descent whose end is one of several to be compared.
pub(super) const RANKING_TOLERANCE: f64 = 1e-4;
/// The tolerance of a descent whose end is a start for another loss.
pub(super) const START_TOLERANCE: f64 = 1e-3;

/// Where a descent ended, and why.
pub(super) type End = (Estimate, Stop);

/// A model, and how good it is thought to be.
#[derive(Clone, Default)]
pub(super) struct Estimate {
    pub x: Vec<f64>,
    /// About how far its margins lie from those at the minimum. Kinks are first smoothed that far.
    pub margin_error: f64,
}

impl Estimate {
    /// The margin error of zero, from which every margin must cross the hinge's kink.
    pub const COLD: f64 = 2.0;
    /// The margin error of the minimum of another loss.
    pub const OTHER_LOSS: f64 = 0.25;
    /// The margin error of a minimum of the same loss, on like rows or at a like λ.
    pub const WARM: f64 = 0.05;

    /// A model that minimises some other loss.
    pub fn of_other_loss(x: Vec<f64>) -> Self {
        Self { x, margin_error: Self::OTHER_LOSS }
    }

    pub fn zero(unknowns: usize) -> Self {
        Self { x: vec![0.0; unknowns], margin_error: Self::COLD }
    }
}

/// A loss to minimise, and how closely.
#[derive(Clone, Copy)]
pub(super) struct Task<'a> {
    pub loss: &'a Loss,
    pub settings: &'a Settings,
    pub solver: Solver,
    /// The λ of an elastic net, in which a start may differ from the fit. That of ‖w‖² cannot change.
    pub net_lam: f64,
    pub tolerance: Tolerance,
    /// Whether its end needs no confirmation, as that of a start for a later descent does not.
    pub rough: bool,
    /// The size of the sample, unless it is on all rows.
    pub sample: Option<usize>,
    /// The start that it belongs to, if any.
    pub start: Option<&'static str>,
}

impl<'a> Task<'a> {
    /// The task of minimising `loss` on all rows, by the fit's solver and under its penalty.
    pub fn new(loss: &'a Loss, settings: &'a Settings, tolerance: Tolerance) -> Self {
        let (solver, net_lam) = (settings.solver, settings.lam);
        Self { loss, settings, solver, net_lam, tolerance, rough: false, sample: None, start: None }
    }

    pub fn name(&self) -> StageName {
        StageName {
            loss: self.loss.name(),
            sample: self.sample,
            start: self.start,
            ..StageName::default()
        }
    }

    pub fn at_least(self, relative: f64) -> Self {
        let rough = self.rough || relative > self.tolerance.relative;
        Self { tolerance: self.tolerance.at_least(relative), rough, ..self }
    }

    /// This task on behalf of one of several starts.
    pub fn for_start(self, name: &'static str) -> Self {
        Self { start: Some(name), rough: true, ..self }
    }

    /// Whether it need only come near a local minimum, so that estimates may end it.
    pub fn is_rough_and_local(&self) -> bool {
        self.rough && !self.loss.profile().convex
    }

    pub fn is_certified(&self) -> bool {
        self.convergence_check() == ConvergenceCheck::Certified
    }

    /// A duality gap must end it if it ends the fit of a strongly convex objective.
    pub fn convergence_check(&self) -> ConvergenceCheck {
        if self.rough {
            ConvergenceCheck::Rough
        } else if *self.loss == self.settings.loss
            && self.settings.lam > 0.0
            && self.loss.profile().convex
        {
            ConvergenceCheck::Certified
        } else {
            ConvergenceCheck::Final
        }
    }
}
