//! One descent: a loss on one set of rows, by the routes that the plan gives.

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

/// The lengths of the line that bridges a jump, from the easiest to the most faithful.
const BRIDGES: [f64; 6] = [1.0, 0.3, 0.1, 0.03, 0.01, 0.001];
/// The smoothing with which a descent is retried after a wider one led it uphill.
pub(super) const CAUTIOUS_SMOOTHING: f64 = 1e-3;
/// No convex loss comes near this value at zero.
pub(super) const ABSURD: f64 = 1e6;

/// One set of rows in a fit: a sample, or all of them.
pub(super) struct Stage<'a> {
    pub problem: Problem<'a>,
    pub plan: &'a Plan<'a>,
    pub settings: &'a Settings,
    /// The size of the sample, unless it has all rows.
    sample: Option<usize>,
    /// What a descent leaves to the next: in the dual, and under an elastic net.
    dual: DualVariables,
    pub memory: RefCell<Memory>,
    /// The span of wide rows, once the quasisecant method has needed it.
    row_space: RefCell<Option<RowSpace>>,
}

impl<'a> Stage<'a> {
    pub fn of_all(source: &'a dyn RowSource, context: &'a Context<'a>, plan: &'a Plan<'a>) -> Self {
        let (problem, (dual, memory, row_space)) =
            (Problem::new(source, context.weight, context), Default::default());
        Self { problem, plan, settings: plan.settings, sample: None, dual, memory, row_space }
    }

    /// For rows that stand for all by their own weights.
    pub fn of_sample(rows: &'a Rows<'a>, context: &'a Context<'a>, plan: &'a Plan<'a>) -> Self {
        let (problem, sample) = (Problem::of_sample(rows, context), Some(rows.shape.rows));
        Self { problem, sample, ..Self::of_all(rows, context, plan) }
    }

    /// The task of minimising `loss` as closely as these rows are worth.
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

    /// The fit's own objective on these rows.
    pub fn value(&self, x: &[f64]) -> Result<f64> {
        self.value_for(self.task(&self.settings.loss), x)
    }

    fn value_for(&self, task: Task<'_>, x: &[f64]) -> Result<f64> {
        let of_net = self.penalised(task.net_lam).map_or(0.0, |objective| objective.penalty(x));
        Ok(self.problem.objective(task.loss).value(x)? + of_net)
    }

    /// The share of the weight that the model `x` puts in each class.
    pub fn predicted(&self, x: &[f64]) -> Result<Vec<f64>> {
        self.problem.objective(&self.settings.loss).predicted(x)
    }

    /// Moves `at` to a minimum. For a loss that is not convex it is a local one, no higher than `at`.
    pub fn descend(&self, task: Task<'_>, at: &mut Estimate) -> Result<Stop> {
        let profile = task.loss.profile();
        if profile.convex || profile.smooth() {
            return self.continuous(task, at, 1.0);
        }
        // The first round needs a pass anyway, and the true value comes from its scores.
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
            stop = self.continuous(level, &mut trial, bridge)?;
            let mut value = self.value_for(task, &trial.x)?;
            if !jumps && value > lowest + task.tolerance.gap(lowest) {
                trial = Estimate { x: at.x.clone(), margin_error: CAUTIOUS_SMOOTHING };
                stop = self.continuous(task, &mut trial, bridge)?;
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

    /// Minimises the loss with any jump bridged.
    fn continuous(&self, task: Task<'_>, at: &mut Estimate, bridge: f64) -> Result<Stop> {
        let mut routes = self.routes(task);
        // Where single precision stalls, double precision is the better fallback.
        if self.problem.context.precision == Precision::Single {
            routes.retain(|route| !matches!(route, Route::Quasisecant(_)));
        }
        self.follow(&routes, task, at, bridge)
    }

    /// Tries these routes in turn, until one converges.
    fn follow(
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

    /// A model from other rows can make a steep loss overflow. A convex descent then starts from zero.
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

    /// The quasisecant method certifies nothing. So a certified descent goes on from its end, and shows
    /// whether much was left.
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
            .unrecorded(|| self.follow(&routes, check, &mut certified, 1.0))?;
        let excess = value - self.problem.objective(task.loss).value(&certified.x)?;
        let close = method == Method::Variable || check.tolerance.accepts(excess, value);
        if method == Method::Variable && excess > check.tolerance.gap(value) {
            *at = certified;
        }
        Ok(if stop == Stop::Converged && close { stop } else { Stop::Stalled })
    }
}
