//! Huber smoothing with continuation (Madsen and Nielsen 1993).
//!
//! Each row's slope is replaced by the secant of its loss over margin ± μ. That is the slope of a
//! smooth loss, which quasi-Newton steps can minimise. As with the length of a quasisecant, μ
//! shrinks whenever the point is stationary for it.
//!
//! The secant slopes are feasible dual variables. The tangents that they select therefore bound
//! the minimum from below, locally if the loss is not convex, and the gap to that bound ends the run.

use crate::error::Result;
use crate::loss::{Loss, Smoothing};
use crate::monitor::StageName;
use crate::objective::{Objective, Smooth};
use crate::risk::Problem;
use crate::solver::{ConvergenceCheck, InverseHessian, Rule, Stop, line, quasi_newton};
use crate::train::task::{Estimate, Task};
use crate::vector::{difference, moved};

/// What is left of μ after a level. Less means fewer levels, each of more steps.
const SHRINK: f64 = 0.25;
/// Below this μ, the margins' rounding errors decide which rows have curvature.
const NARROWEST: f64 = 1e-11;
/// The relative change of μ over which the solution's drift is measured.
const NUDGE: f64 = 1e-3;
/// The share of the tolerance that a certified level may use. The smoothing needs the rest.
pub(super) const CERTIFIED_SHARE: f64 = 0.25;
/// A proof costs the root of its gap, which rounding keeps from vanishing. For that term, the smaller
/// objectives of separable rows count as this, and finer tolerances as this.
const LEAST_UNDER_ROOT: f64 = 1e-4;
const FINEST_UNDER_ROOT: f64 = 1e-6;

/// The loss with its kinks, and any jump bridged.
pub(in crate::train) fn bridged(loss: &Loss, bridge: f64) -> Loss {
    loss.smoothed(Smoothing { bridge, mu: 1e-15 })
}

/// One objective with kinks, and how closely to minimise it.
pub(super) struct Continuation<'a> {
    pub task: Task<'a>,
    pub bridge: f64,
}

impl Continuation<'_> {
    pub fn smoothed(&self, mu: f64) -> Loss {
        self.task.loss.smoothed(Smoothing { bridge: self.bridge, mu })
    }

    /// Minimises with `at.margin_error` as μ. Then stops, or leaves `at` ready for the next level.
    pub fn level(&self, problem: &Problem<'_>, at: &mut Estimate) -> Result<Option<Stop>> {
        problem
            .context
            .monitor
            .enter(StageName { smoothing: Some(at.margin_error), ..self.task.name() });
        self.settle(
            problem,
            at,
            Rule { tolerance: self.task.tolerance, check: ConvergenceCheck::Final, strict: false },
        )
    }

    fn settle(&self, problem: &Problem<'_>, at: &mut Estimate, rule: Rule) -> Result<Option<Stop>> {
        let (mu, tolerance) = (at.margin_error, self.task.tolerance);
        let objective = problem.objective(&self.smoothed(mu));
        let descent = quasi_newton::descend(&objective, std::mem::take(&mut at.x), rule, None)?;
        let settled = &descent.at;
        at.x.clone_from(&settled.x);
        if descent.stop == Stop::Limit || !descent.gap.is_finite() {
            return Ok(Some(descent.stop));
        }
        let lower_bound = settled.value - objective.assess(settled)?.slack;

        // While the same rows have curvature, the solution is linear in μ. Follow it to μ = 0.
        let nudged =
            problem.objective(&self.smoothed(mu * (1.0 + NUDGE))).evaluate(settled.x.clone())?;
        let drift =
            descent.model.inverse.apply(&difference(&nudged.subgradient, &settled.subgradient));
        let limit = moved(&settled.x, 1.0 / NUDGE, &drift);

        let kinked = problem.objective(&bridged(self.task.loss, self.bridge));
        let (here, there) = line::values(&kinked, &settled.x, &limit)?;
        // The bound holds only up to the descent's own gap, so a value below it counts against it too.
        let mut error = descent.gap;
        if rule.check == ConvergenceCheck::Certified {
            // That gap's dual point has other slopes, and so another slack. Those of rows within 2μ of a
            // kink are bounded by Cauchy-Schwarz. Any other row pays more in the gap than in the slack.
            let wider = problem.objective(&self.smoothed(2.0 * mu)).point(settled.x.clone())?;
            error += descent.gap + 2.0 * mu * (wider.curvature * descent.gap).sqrt();
        }
        let distance = (here.min(there) - lower_bound).abs();
        let close = tolerance.accepts(distance + descent.gap, here)
            && tolerance
                .at_least(FINEST_UNDER_ROOT)
                .accepts(error + distance, here.max(LEAST_UNDER_ROOT));
        if close && !rule.strict && self.task.convergence_check() != ConvergenceCheck::Rough {
            let check = self.task.convergence_check();
            let share = if check == ConvergenceCheck::Certified { CERTIFIED_SHARE } else { 1.0 };
            let tolerance = tolerance.times(share);
            return self.settle(problem, at, Rule { tolerance, check, strict: true });
        }
        if rule.strict && descent.stop == Stop::Converged {
            self.task.prove(problem.context, lower_bound - error);
        }
        if close || mu * SHRINK < NARROWEST {
            if there < here {
                at.x = limit;
            }
            let proven = close
                && (descent.stop == Stop::Converged || rule.check != ConvergenceCheck::Certified);
            return Ok(Some(if proven { Stop::Converged } else { Stop::Stalled }));
        }
        at.margin_error *= SHRINK;
        at.x =
            line::lowest(&problem.objective(&self.smoothed(at.margin_error)), &settled.x, &limit)?;
        Ok(None)
    }
}
