//! The inputs of one descent: a [`Task`] gives the loss and the tolerance, and an [`Estimate`] the
//! starting model.

use super::settings::{Settings, Solver};
use crate::loss::Loss;
use crate::monitor::StageName;
use crate::solver::{ConvergenceCheck, Stop, Tolerance};

/// The relative tolerance of a descent whose result is only compared with those of other descents.
/// A looser one is faster, but may pick the wrong one of two close minima.
pub(super) const RANKING_TOLERANCE: f64 = 1e-4;
/// The relative tolerance of a descent whose result is only the start for another loss, which will
/// move the model anyway.
pub(super) const START_TOLERANCE: f64 = 1e-3;

/// The model at which a descent ended, and the reason that it stopped.
pub(super) type End = (Estimate, Stop);

/// A model, with an estimate of its distance from the minimum.
#[derive(Clone, Default)]
pub(super) struct Estimate {
    /// The weights, followed by the intercepts.
    pub x: Vec<f64>,
    /// About how far the model's margins lie from those at the minimum. A descent uses this as its
    /// first smoothing width μ.
    pub margin_error: f64,
}

impl Estimate {
    /// The margin error of the zero model, from which every margin must cross the hinge's kink.
    pub const COLD: f64 = 2.0;
    /// The margin error of the minimum of another loss.
    pub const OTHER_LOSS: f64 = 0.25;
    /// The margin error of a minimum of the same loss, on similar rows or at a nearby λ.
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
    /// The λ to use under an elastic net, where a start may be fitted at another λ than the final
    /// model. It has no effect under ‖w‖², whose λ is fixed for the whole fit.
    pub net_lam: f64,
    pub tolerance: Tolerance,
    /// Whether the descent may stop without confirming convergence, as when its result is only the
    /// start of a later descent.
    pub rough: bool,
    /// The number of rows in the sample, or `None` on all rows. It labels the fit's history.
    pub sample: Option<usize>,
    /// The name of the start that this descent belongs to, if any. It labels the fit's history.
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

    /// This task with a relative tolerance no tighter than `relative`. If that loosens the
    /// tolerance, the task becomes rough.
    pub fn at_least(self, relative: f64) -> Self {
        let rough = self.rough || relative > self.tolerance.relative;
        Self { tolerance: self.tolerance.at_least(relative), rough, ..self }
    }

    /// This task, made rough and labelled with the name of the start that it serves.
    pub fn for_start(self, name: &'static str) -> Self {
        Self { start: Some(name), rough: true, ..self }
    }

    /// Whether the task is rough and its loss is not convex, so that an estimate of the distance to
    /// a local minimum may end the descent.
    pub fn is_rough_and_local(&self) -> bool {
        self.rough && !self.loss.profile().convex
    }

    /// Whether only a duality gap may end the descent.
    pub fn is_certified(&self) -> bool {
        self.convergence_check() == ConvergenceCheck::Certified
    }

    /// How the descent checks convergence. It needs a duality gap if it is not rough, minimises the
    /// fit's own loss, and that loss is convex with λ > 0.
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
