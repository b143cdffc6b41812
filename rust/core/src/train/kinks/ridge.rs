//! Solves the driver's smoothed problems under the penalty ‖w‖², by quasi-Newton steps. Without
//! multipliers it also extrapolates each minimum to μ = 0.

use super::driver::{CERTIFIED_FRACTION, Level, Minimum, SmoothSolver};
use crate::error::Result;
use crate::loss::{Augmented, Loss};
use crate::objective::{Objective, Smooth};
use crate::risk::Problem;
use crate::solver::quasi_newton::{self, QuadraticModel};
use crate::solver::{ConvergenceCheck, InverseHessian, Rule, SLACK_FRACTION, Stop, line};
use crate::train::task::Task;
use crate::vector::{difference, dot, moved};

/// The relative change of μ in the finite difference that measures how the minimum moves with μ.
const MU_STEP: f64 = 1e-3;

pub(in crate::train) struct QuasiNewton<'a> {
    task: Task<'a>,
    problem: &'a Problem<'a>,
    /// The quadratic model that the last level ended with, and that level's μ.
    model: Option<(QuadraticModel, f64)>,
    /// The minimum of the last level without multipliers, extrapolated to μ = 0, if the descent
    /// [follows](Self::follows_limit) it.
    limit: Option<Vec<f64>>,
}

impl<'a> QuasiNewton<'a> {
    pub fn new(task: Task<'a>, problem: &'a Problem<'a>) -> Self {
        Self { task, problem, model: None, limit: None }
    }

    /// Whether the extrapolated minimum is worth the pass that evaluates it. A rough descent to a
    /// local minimum saves that pass, except for the final model of many classes. Their tolerance
    /// ends it under so wide a μ that equal rows, whose errors do not cancel, lie well off their kink.
    fn follows_limit(&self) -> bool {
        let is_final = self.task.sample.is_none() && self.task.start.is_none();
        !self.task.is_rough_and_local() || is_final && self.problem.context.shape.classes > 2
    }

    /// The stopping rule of the quasi-Newton descent on this level.
    fn rule(&self, level: &Level) -> Rule {
        let (fraction, check) = match (level.is_strict, level.has_multipliers) {
            (true, _) if self.task.is_certified() => {
                (CERTIFIED_FRACTION, ConvergenceCheck::Certified)
            }
            // At a kink, an error in the margins changes the true objective at first order. So the
            // level is solved to the same small fraction of the tolerance as of its slack.
            (_, true) => (SLACK_FRACTION, ConvergenceCheck::Rough),
            (_, false) if self.task.is_rough_and_local() => (1.0, ConvergenceCheck::Rough),
            (_, false) => (1.0, ConvergenceCheck::Final),
        };
        let strict = level.is_strict && !level.has_multipliers;
        Rule { tolerance: self.task.tolerance.times(fraction), check, strict }
    }

    /// The lower bound on the true minimum that follows from a certified `minimum` of a level at
    /// `x`. The dual point that certifies the level has slightly different slopes from those at
    /// `x`, and so selects other tangents. The bound is lowered to allow for that.
    fn bound(&self, level: &Level, minimum: &Minimum, x: &[f64]) -> Result<f64> {
        let Minimum { value, slack, gap, .. } = *minimum;
        if level.has_multipliers {
            // The tangents lie this far above the Lagrangian. Those of the dual point may lie
            // nearer.
            let above = Augmented::below_tangents(slack);
            return Ok(value + above - gap - above.min(2.0 * (above * gap).sqrt()));
        }
        // The slack at the dual point differs from that at `x`. For rows within 2μ of a kink,
        // Cauchy-Schwarz bounds the difference. Any other row adds more to the gap than to the
        // slack, so counting the gap twice covers it.
        let wider = self.problem.objective(&level.loss.widened(2.0)).point(x.to_vec())?;
        Ok(value - slack - 2.0 * gap - 2.0 * level.mu * (wider.curvature * gap).sqrt())
    }
}

impl SmoothSolver for QuasiNewton<'_> {
    fn minimise(&mut self, level: &Level, x: &mut Vec<f64>) -> Result<Minimum> {
        let (context, objective) = (self.problem.context, self.problem.objective(&level.loss));
        let (rule, before) = (self.rule(level), context.monitor.iteration());
        // New multipliers under the same μ leave the curvature much as it was.
        let earlier = self.model.take().filter(|(_, mu)| level.has_multipliers && *mu == level.mu);
        let model = earlier.map(|(model, _)| model);
        let descent = quasi_newton::descend(&objective, std::mem::take(x), rule, model)?;
        let (at, assessment) = (&descent.at, objective.assess(&descent.at)?);
        let mut minimum = Minimum {
            steps: context.monitor.iteration() - before,
            penalty: context.penalty.product(&at.x, &at.x),
            slack: assessment.slack,
            gap: descent.gap,
            gradient_gap: assessment.expected_gap,
            ..Minimum::at(at.value, descent.stop)
        };
        if !level.has_multipliers {
            // While the same rows have curvature, the minimum is linear in μ. Follow it to μ = 0.
            let nudged = self.problem.objective(&level.loss.widened(1.0 + MU_STEP));
            let change = difference(&nudged.evaluate(at.x.clone())?.subgradient, &at.subgradient);
            let drift = descent.model.inverse.apply(&change);
            if self.task.is_rough_and_local() {
                minimum.bias = 0.5 * dot(&drift, &change) / (MU_STEP * MU_STEP);
            }
            self.limit = self.follows_limit().then(|| moved(&at.x, 1.0 / MU_STEP, &drift));
        }
        if rule.check == ConvergenceCheck::Certified && descent.stop == Stop::Converged {
            minimum.bound = Some(self.bound(level, &minimum, &at.x)?);
        }
        (*x, self.model) = (descent.at.x, Some((descent.model, level.mu)));
        Ok(minimum)
    }

    fn best_point(&mut self, kinked: &Loss, x: &[f64]) -> Result<(f64, Vec<f64>)> {
        let objective = self.problem.objective(kinked);
        let Some(limit) = &self.limit else { return Ok((objective.value(x)?, x.to_vec())) };
        let (here, there) = line::values(&objective, x, limit)?;
        Ok(if there < here { (there, limit.clone()) } else { (here, x.to_vec()) })
    }

    fn anticipate(&mut self, next: &Loss, x: &mut Vec<f64>) -> Result<()> {
        if let Some(limit) = &self.limit {
            *x = line::lowest(&self.problem.objective(next), x, limit)?;
        }
        Ok(())
    }
}
