//! Minimising a piecewise linear loss through a sequence of rounded ones.
//!
//! Each row's slope is replaced by the secant of its loss over margin ± width. That is the slope
//! of a smooth loss, which has a curvature to build metrics from. As with the length of a
//! quasisecant, the width shrinks whenever the point is stationary for it.
//!
//! The secant slopes are feasible dual variables. The tangents that they select therefore bound
//! the minimum from below, locally if the loss is not convex, and the gap to that bound ends the run.

use super::working_set::Selector;
use super::{Position, stage_name};
use crate::error::Result;
use crate::loss::{Loss, Softening};
use crate::objective::{Curved, Objective};
use crate::risk::Risk;
use crate::solver::{Stop, Tolerance, line, smooth};
use crate::vector::{difference, moved};

/// What is left of the width after a level. Less means fewer levels, each of more steps.
const SHRINK: f64 = 0.25;
/// Below this width, the margins' rounding errors decide which rows bend.
const NARROWEST: f64 = 1e-11;
/// The width that stands for no rounding at all.
const SHARP: f64 = 1e-15;
/// The relative change of width over which the solution's drift is measured.
const NUDGE: f64 = 1e-3;
/// A proven gap overstates the true one, so it may be this many times the tolerance.
pub(super) const PROOF_MARGIN: f64 = 30.0;

/// One piecewise linear objective, and how closely to minimise it.
pub(super) struct Rounding<'a> {
    pub loss: &'a Loss,
    pub bridge: f64,
    pub tolerance: Tolerance,
    /// Whether the result is only a start for a later stage, and needs no strict proof.
    pub rough: bool,
    pub rows: &'a str,
}

impl Rounding<'_> {
    pub fn softened(&self, width: f64) -> Loss {
        self.loss.softened(Softening { bridge: self.bridge, width })
    }

    /// The loss with its kinks, and any jump bridged.
    pub fn sharp(&self) -> Loss {
        self.softened(SHARP)
    }

    /// The gap that counts as proof of convergence at `value`.
    pub fn goal(&self, value: f64) -> f64 {
        PROOF_MARGIN * self.tolerance.gap(value)
    }

    pub fn descend(&self, risk: &mut Risk<'_>, at: &mut Position) -> Result<Stop> {
        let mut selector = Selector::default();
        loop {
            risk.loss = self.softened(at.width);
            let stop = match selector.select(self, risk, at)? {
                Some(set) => selector.solve(self, risk, set, at)?,
                None => self.level(risk, at)?,
            };
            if let Some(stop) = stop {
                return Ok(stop);
            }
        }
    }

    /// Minimises at one width. Then stops, or leaves `at` and `risk` ready for the next width.
    pub fn level(&self, risk: &mut Risk<'_>, at: &mut Position) -> Result<Option<Stop>> {
        let detail = format!("rounded by {:.1e}", at.width);
        risk.problem.monitor.enter(stage_name(self.loss, &[self.rows, &detail]));
        self.settle(risk, at, false)
    }

    fn settle(&self, risk: &mut Risk<'_>, at: &mut Position, strict: bool) -> Result<Option<Stop>> {
        risk.loss = self.softened(at.width);
        let descent = smooth::descend(risk, std::mem::take(&mut at.x), self.tolerance, strict)?;
        let settled = &descent.at;
        at.x.clone_from(&settled.x);
        if descent.stop == Stop::Limit || !descent.promise.is_finite() {
            return Ok(Some(descent.stop));
        }
        let lower_bound = settled.value - risk.assess(settled)?.slack;

        // While the same rows bend, the solution is linear in the width. Follow it to width zero.
        risk.loss = self.softened(at.width * (1.0 + NUDGE));
        let nudged = risk.evaluate(settled.x.clone())?;
        let drift = descent.metric.apply(&difference(&nudged.subgradient, &settled.subgradient));
        let limit = moved(&settled.x, 1.0 / NUDGE, &drift);

        risk.loss = self.sharp();
        let (here, there) = line::values(risk, &settled.x, &limit)?;
        // The bound holds only up to the promise, so a value below it counts against the proof too.
        let proven = (here.min(there) - lower_bound).abs() + descent.promise <= self.goal(here);
        if proven && !strict && !self.rough {
            return self.settle(risk, at, true);
        }
        if proven || at.width * SHRINK < NARROWEST {
            if there < here {
                at.x = limit;
            }
            return Ok(Some(if proven { Stop::Converged } else { Stop::Stalled }));
        }
        at.width *= SHRINK;
        risk.loss = self.softened(at.width);
        at.x = line::lowest(risk, &settled.x, &limit)?;
        Ok(None)
    }
}
