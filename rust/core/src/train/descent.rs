//! One descent: a loss on one set of rows, by the routes that the plan gives.

use super::dual::{self, DualVariables};
use super::kinks;
use super::plan::{self, Data, ROUGH, Route};
use super::settings::{Settings, Solver};
use super::task::{Estimate, Task};
use crate::data::Precision;
use crate::error::Result;
use crate::loss::{Loss, Smoothing};
use crate::risk::{Evaluator, Problem};
use crate::solver::{self, ConvergenceCheck, Method, Rule, Stop, Tolerance, quasi_newton};

/// The lengths of the line that bridges a jump, from the easiest to the most faithful.
pub(super) const BRIDGES: [f64; 6] = [1.0, 0.3, 0.1, 0.03, 0.01, 0.001];
/// The smoothing with which a descent is retried after a wider one led it uphill.
const CAUTIOUS_SMOOTHING: f64 = 1e-3;

/// One set of rows in a fit: a sample, or all of them.
pub(super) struct Stage<'a> {
    pub problem: Problem<'a>,
    settings: &'a Settings,
    tolerance: Tolerance,
    sample: Option<usize>,
    dual: DualVariables,
}

impl<'a> Stage<'a> {
    pub fn new(problem: Problem<'a>, settings: &'a Settings, is_sample: bool) -> Self {
        let sample = is_sample.then(|| problem.source.shape());
        let least = plan::local_tolerance(problem.context.shape, settings);
        let (tolerance, sample) =
            (plan::tolerance(settings, sample).at_least(least), sample.map(|shape| shape.rows));
        Self { problem, settings, tolerance, sample, dual: DualVariables::default() }
    }

    /// The task of minimising `loss` as closely as these rows are worth.
    pub fn task<'t>(&'t self, loss: &'t Loss) -> Task<'t> {
        Task {
            loss,
            settings: self.settings,
            tolerance: self.tolerance,
            rough: self.sample.is_some(),
            sample: self.sample,
            start: None,
        }
    }

    /// The fit's own objective on these rows.
    pub fn value(&self, x: &[f64]) -> Result<f64> {
        self.problem.objective(&self.settings.loss).value(x)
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
        // The first level needs a pass anyway, and the true value comes from its scores.
        if self.problem.source.local().is_some() {
            let first = task.loss.smoothed(Smoothing { bridge: 1.0, mu: at.margin_error });
            self.problem.objective(&first).scores(&at.x)?;
        }
        // Smoothing and bridging change the objective, so only its true values pick the result.
        let (objective, jumps) = (self.problem.objective(task.loss), !profile.jumps.is_empty());
        let (mut trial, mut lowest, mut stop) =
            (at.clone(), objective.value(&at.x)?, Stop::Converged);
        let bridges = &BRIDGES[..if jumps { BRIDGES.len() } else { 1 }];
        for (i, &bridge) in bridges.iter().enumerate() {
            if i > 0 {
                trial.margin_error = 0.1 * bridge;
            }
            let level = if i + 1 < bridges.len() { task.at_least(ROUGH) } else { task };
            stop = self.continuous(level, &mut trial, bridge)?;
            let mut value = objective.value(&trial.x)?;
            if !jumps && value > lowest + task.tolerance.gap(lowest) {
                trial = Estimate { x: at.x.clone(), margin_error: CAUTIOUS_SMOOTHING };
                stop = self.continuous(task, &mut trial, bridge)?;
                value = objective.value(&trial.x)?;
            }
            if value < lowest {
                (*at, lowest) = (trial.clone(), value);
            }
        }
        Ok(stop)
    }

    fn routes(&self, task: Task<'_>) -> Vec<Route> {
        let (context, mut support) =
            (self.problem.context, self.problem.objective(task.loss).supports());
        support.multipliers &= task.loss.polyline(1.0).is_some();
        let data = Data { shape: context.shape, is_table: context.columns.is_table };
        plan::routes(&task.loss.profile(), data, support, task.settings)
    }

    /// Minimises the loss with any jump bridged.
    fn continuous(&self, task: Task<'_>, at: &mut Estimate, bridge: f64) -> Result<Stop> {
        let mut routes = self.routes(task);
        // Where single precision stalls, double precision is the better fallback.
        if self.problem.context.precision == Precision::Single {
            routes.retain(|route| !matches!(route, Route::Bundle(_)));
        }
        self.follow(&routes, task, at, bridge)
    }

    fn follow(
        &self,
        routes: &[Route],
        task: Task<'_>,
        at: &mut Estimate,
        bridge: f64,
    ) -> Result<Stop> {
        for &route in routes {
            if self.problem.context.monitor.exhausted() {
                return Ok(Stop::Limit);
            }
            let (problem, rows) = (&self.problem, self.problem.source.in_memory());
            let stop = match route {
                Route::Dual { patience } => {
                    dual::descend(task, (problem, rows), &self.dual, at, patience)?
                }
                Route::QuasiNewton => self.quasi_newton(task, at)?,
                Route::Smoothing { working_sets } => {
                    kinks::by_smoothing(task, (bridge, working_sets), problem, at)?
                }
                Route::Multipliers => {
                    let polyline = task.loss.polyline(bridge).expect("the plan has seen one");
                    kinks::by_multipliers(task, polyline, (problem, rows), at)?
                }
                Route::Bundle(method) => self.bundle(task, at, bridge, method)?,
            };
            if matches!(stop, Stop::Converged | Stop::Limit) {
                return Ok(stop);
            }
        }
        Ok(Stop::Stalled)
    }

    fn quasi_newton(&self, task: Task<'_>, at: &mut Estimate) -> Result<Stop> {
        self.problem.context.monitor.enter(task.name());
        let objective = self.problem.objective(task.loss);
        let rule =
            Rule { tolerance: task.tolerance, check: task.convergence_check(), strict: false };
        let descent =
            quasi_newton::descend(&objective, safe_start(task, &objective, at)?, rule, None)?;
        if descent.stop == Stop::Converged {
            task.prove(self.problem.context, descent.at.value - descent.gap);
        }
        at.x = descent.at.x;
        Ok(descent.stop)
    }

    fn bundle(
        &self,
        task: Task<'_>,
        at: &mut Estimate,
        bridge: f64,
        method: Method,
    ) -> Result<Stop> {
        self.problem.context.monitor.enter(task.name());
        let continuous = task.loss.profile().jumps.is_empty();
        let objective = self.problem.objective(&if continuous {
            task.loss.clone()
        } else {
            kinks::bridged(task.loss, bridge)
        });
        let (end, stop) = solver::minimize(
            &objective,
            safe_start(task, &objective, at)?,
            method,
            task.tolerance,
        )?;
        at.x = end.x;
        if stop == Stop::Stalled && !continuous {
            // A value that rises against the slope is no fault here: it is what a jump looks like.
            Ok(Stop::Converged)
        } else if stop == Stop::Converged && task.convergence_check() == ConvergenceCheck::Certified
        {
            self.confirm(task, at, end.value, method)
        } else {
            Ok(stop)
        }
    }

    /// A bundle method proves nothing. So a certified descent goes on from its end, and shows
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
            ROUGH.max(task.settings.tol)
        } else {
            task.settings.tol
        };
        let settings = Settings { solver: Solver::Auto, tol, ..task.settings.clone() };
        let check = Task { settings: &settings, tolerance: task.tolerance.at_least(tol), ..task };
        let mut routes = self.routes(check);
        routes.retain(|route| !matches!(route, Route::Bundle(_)));
        let mut proven = Estimate { x: at.x.clone(), margin_error: Estimate::WARM };
        let stop = self
            .problem
            .context
            .monitor
            .unrecorded(|| self.follow(&routes, check, &mut proven, 1.0))?;
        let excess = value - self.value(&proven.x)?;
        let close = method == Method::Variable || check.tolerance.accepts(excess, value);
        if method == Method::Variable && excess > check.tolerance.gap(value) {
            *at = proven;
        }
        Ok(if stop == Stop::Converged && close { stop } else { Stop::Stalled })
    }
}

/// A model from other rows can make a steep loss overflow. A convex fit then starts from zero.
fn safe_start(task: Task<'_>, objective: &Evaluator<'_>, at: &mut Estimate) -> Result<Vec<f64>> {
    /// No convex loss comes near this at zero.
    const ABSURD: f64 = 1e6;
    if task.loss.profile().convex && !(objective.value(&at.x)? < ABSURD) {
        at.x.fill(0.0);
    }
    Ok(std::mem::take(&mut at.x))
}
