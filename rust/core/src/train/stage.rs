//! Minimises one loss on one set of rows.
//!
//! `search` and `starts` call [`Stage::descend`] for every descent of a fit. It replaces any jump
//! of the loss by a line, and tries the routes that the plan gives until one converges.

use std::cell::RefCell;

use super::dual::{self, DualVariables};
use super::elastic_net::{self, Memory, Penalised};
use super::kinks::{Driver, QuasiNewton, working_set};
use super::plan::{Plan, Route};
use super::quasisecant;
use super::settings::{Settings, Solver};
use super::task::{Estimate, RANKING_TOLERANCE, Task};
use crate::data::{Precision, RowSpace, Rows};
use crate::error::Result;
use crate::loss::{Loss, Smoothing};
use crate::risk::{Context, Problem, RowSource};
use crate::solver::{Method, Rule, Stop, quasi_newton};

/// The widths, in units of the margin, of the line that replaces a jump of the loss. They are
/// solved in turn: a wide bridge is easier to minimise, and a narrow one closer to the true loss.
const BRIDGES: [f64; 6] = [1.0, 0.3, 0.1, 0.03, 0.01, 0.001];
/// A smoothing width μ narrow enough to keep a descent near its start. A descent is retried with it
/// if a wider one raised the true objective.
pub(super) const CAUTIOUS_SMOOTHING: f64 = 1e-3;
/// A starting model whose objective reaches this value is discarded. No convex loss comes near it
/// at the zero model.
pub(super) const ABSURD: f64 = 1e6;

/// One set of rows in a fit: a sample, or all of them.
pub(super) struct Stage<'a> {
    pub problem: Problem<'a>,
    pub plan: &'a Plan<'a>,
    pub settings: &'a Settings,
    /// The number of rows in the sample, or `None` if the stage has all rows.
    sample: Option<usize>,
    /// The dual variables of the last dual ascent that converged on these rows, to warm-start the
    /// next.
    dual: DualVariables,
    /// What the last descent under an elastic net left for the next to reuse.
    pub memory: RefCell<Memory>,
    /// The span of wide rows, once the quasisecant method has needed it.
    row_space: RefCell<Option<RowSpace>>,
}

impl<'a> Stage<'a> {
    /// The stage of all rows.
    pub fn of_all(source: &'a dyn RowSource, context: &'a Context<'a>, plan: &'a Plan<'a>) -> Self {
        let (problem, (dual, memory, row_space)) =
            (Problem::new(source, context.weight, context), Default::default());
        Self { problem, plan, settings: plan.settings, sample: None, dual, memory, row_space }
    }

    /// The stage of a sample or a reweighted subset, whose mean loss is taken over its own weights.
    pub fn of_sample(rows: &'a Rows<'a>, context: &'a Context<'a>, plan: &'a Plan<'a>) -> Self {
        let (problem, sample) = (Problem::of_sample(rows, context), Some(rows.shape.rows));
        Self { problem, sample, ..Self::of_all(rows, context, plan) }
    }

    /// The task of minimising `loss` on these rows. On a sample, the tolerance is loosened to match
    /// the sampling error.
    pub fn task<'t>(&'t self, loss: &'t Loss) -> Task<'t> {
        let (sample, is_estimated) =
            (self.sample, self.plan.trusts_estimates && !loss.profile().convex);
        let rough = sample.is_some() || self.plan.is_rough || is_estimated;
        Task { rough, sample, ..Task::new(loss, self.settings, self.plan.tolerance(sample)) }
    }

    /// The objective under an elastic net with this λ. `None` if the penalty is ‖w‖².
    pub fn penalised(&self, lam: f64) -> Option<Penalised<'_>> {
        let net = &self.settings.net;
        (!net.is_ridge()).then(|| Penalised::new(&self.problem, net, lam))
    }

    /// The objective at `x` on these rows, under the loss and the penalty that the user asked for.
    pub fn value(&self, x: &[f64]) -> Result<f64> {
        self.value_for(self.task(&self.settings.loss), x)
    }

    fn value_for(&self, task: Task<'_>, x: &[f64]) -> Result<f64> {
        let net_penalty =
            self.penalised(task.net_lam).map_or(0.0, |objective| objective.penalty(x));
        Ok(self.problem.objective(task.loss).value(x)? + net_penalty)
    }

    /// For each class, the fraction of the sample weight that the model `x` predicts as that class.
    pub fn predicted(&self, x: &[f64]) -> Result<Vec<f64>> {
        self.problem.objective(&self.settings.loss).predicted(x)
    }

    /// Moves `at` to a minimum. For a loss that is not convex it is a local one, no higher than
    /// `at`.
    pub fn descend(&self, task: Task<'_>, at: &mut Estimate) -> Result<Stop> {
        let profile = task.loss.profile();
        if profile.convex || profile.smooth() {
            return self.descend_bridged(task, at, 1.0);
        }
        // Cache the scores in a pass under the smoothed loss. The first round of smoothing needs
        // that pass anyway, and the true objective below then comes from the cache.
        if self.problem.source.local().is_some() {
            let first = task.loss.smoothed(Smoothing { bridge: 1.0, mu: at.margin_error });
            self.problem.objective(&first).scores(&at.x)?;
        }
        // Smoothing and bridging change the objective, so only its true values pick the result.
        let jumps = !profile.jumps.is_empty();
        let (mut trial, mut lowest, mut stop) =
            (at.clone(), self.value_for(task, &at.x)?, Stop::Converged);
        let bridges = &BRIDGES[..if jumps { BRIDGES.len() } else { 1 }];
        for (i, &bridge) in bridges.iter().enumerate() {
            if i > 0 {
                trial.margin_error = 0.1 * bridge;
            }
            let level = if i + 1 < bridges.len() { task.at_least(RANKING_TOLERANCE) } else { task };
            stop = self.descend_bridged(level, &mut trial, bridge)?;
            let mut value = self.value_for(task, &trial.x)?;
            if !jumps && value > lowest + task.tolerance.gap(lowest) {
                trial = Estimate { x: at.x.clone(), margin_error: CAUTIOUS_SMOOTHING };
                stop = self.descend_bridged(task, &mut trial, bridge)?;
                value = self.value_for(task, &trial.x)?;
            }
            if value < lowest {
                (*at, lowest) = (trial.clone(), value);
            }
        }
        Ok(stop)
    }

    /// The routes that the plan has for a task.
    fn routes(&self, task: Task<'_>) -> Vec<Route> {
        let mut support = self.problem.objective(task.loss).supports();
        support.multipliers &= task.loss.polyline(1.0).is_some();
        self.plan.routes(&task.loss.profile(), task.solver, support)
    }

    /// Minimises the task's loss, with any jump replaced by a line of width `bridge`.
    fn descend_bridged(&self, task: Task<'_>, at: &mut Estimate, bridge: f64) -> Result<Stop> {
        let mut routes = self.routes(task);
        // Where single precision stalls, double precision is the better fallback.
        if self.problem.context.precision == Precision::Single {
            routes.retain(|route| !matches!(route, Route::Quasisecant(_)));
        }
        self.try_routes(&routes, task, at, bridge)
    }

    /// Tries these routes in turn, until one converges or the iteration limit is reached.
    fn try_routes(
        &self,
        routes: &[Route],
        task: Task<'_>,
        at: &mut Estimate,
        bridge: f64,
    ) -> Result<Stop> {
        let (problem, monitor) = (&self.problem, self.problem.context.monitor);
        for &route in routes {
            if monitor.exhausted() {
                return Ok(Stop::Limit);
            }
            let (mut driver, mut solver) =
                (Driver::new(task, bridge, monitor), QuasiNewton::new(task, problem));
            let stop = match route {
                Route::Dual { patience } => dual::descend(
                    task,
                    (problem, problem.source.in_memory()),
                    &self.dual,
                    at,
                    patience,
                )?,
                Route::QuasiNewton => self.quasi_newton(task, at)?,
                Route::Smoothing { working_sets: true } => {
                    working_set::descend(driver, problem, at)?
                }
                Route::Smoothing { working_sets: false } => driver.descend(&mut solver, at)?,
                Route::Multipliers => {
                    let polyline = task.loss.polyline(bridge).expect("the plan has seen one");
                    driver.with_multipliers(problem, polyline, None).descend(&mut solver, at)?
                }
                Route::Quasisecant(method) => self.quasisecant((task, bridge), at, method)?,
                Route::Proximal => {
                    let objective = self.penalised(task.net_lam).expect("the plan has seen one");
                    elastic_net::descend(
                        &objective,
                        (task, bridge),
                        at,
                        &mut self.memory.borrow_mut(),
                    )?
                }
            };
            if matches!(stop, Stop::Converged | Stop::Limit) {
                return Ok(stop);
            }
        }
        Ok(Stop::Stalled)
    }

    /// Resets `x` to zero if `loss` is convex and its objective at `x` is huge or NaN. A model that
    /// was fitted on other rows can make a steep loss overflow.
    pub fn make_safe(&self, loss: &Loss, x: &mut [f64]) -> Result<()> {
        if loss.profile().convex && !(self.problem.objective(loss).value(x)? < ABSURD) {
            x.fill(0.0);
        }
        Ok(())
    }

    fn quasi_newton(&self, task: Task<'_>, at: &mut Estimate) -> Result<Stop> {
        self.problem.context.monitor.enter(task.name());
        let objective = self.problem.objective(task.loss);
        let rule =
            Rule { tolerance: task.tolerance, check: task.convergence_check(), strict: false };
        self.make_safe(task.loss, &mut at.x)?;
        let descent = quasi_newton::descend(&objective, std::mem::take(&mut at.x), rule, None)?;
        if descent.stop == Stop::Converged && task.is_certified() {
            self.problem.context.monitor.record_bound(descent.at.value - descent.gap);
        }
        at.x = descent.at.x;
        Ok(descent.stop)
    }

    fn quasisecant(
        &self,
        (task, bridge): (Task<'_>, f64),
        at: &mut Estimate,
        method: Method,
    ) -> Result<Stop> {
        self.make_safe(task.loss, &mut at.x)?;
        let rows = (&self.problem, &mut *self.row_space.borrow_mut());
        let (value, stop) = quasisecant::descend(rows, (task, bridge), &mut at.x, method)?;
        if stop == Stop::Converged && quasisecant::is_confirmed(task) {
            self.confirm(task, at, value, method)
        } else {
            Ok(stop)
        }
    }

    /// Checks a result of the quasisecant method, whose objective is `value`. That method gives no
    /// duality gap, so the default solver continues from the result and shows how much was left to
    /// gain. Its model replaces a clearly worse one of the variable-metric method.
    fn confirm(
        &self,
        task: Task<'_>,
        at: &mut Estimate,
        value: f64,
        method: Method,
    ) -> Result<Stop> {
        // The published method has no tolerance for the value, and its result is left as it is.
        let tol = if method == Method::Classic {
            RANKING_TOLERANCE.max(task.settings.tol)
        } else {
            task.settings.tol
        };
        let check = Task { solver: Solver::Auto, tolerance: task.tolerance.at_least(tol), ..task };
        let mut routes = self.routes(check);
        routes.retain(|route| !matches!(route, Route::Quasisecant(_)));
        let mut certified = Estimate { x: at.x.clone(), margin_error: Estimate::WARM };
        let stop = self
            .problem
            .context
            .monitor
            .unrecorded(|| self.try_routes(&routes, check, &mut certified, 1.0))?;
        let excess = value - self.problem.objective(task.loss).value(&certified.x)?;
        let close = method == Method::Variable || check.tolerance.accepts(excess, value);
        if method == Method::Variable && excess > check.tolerance.gap(value) {
            *at = certified;
        }
        Ok(if stop == Stop::Converged && close { stop } else { Stop::Stalled })
    }
}
