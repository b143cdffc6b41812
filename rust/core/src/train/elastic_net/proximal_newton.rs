//! Minimises one smooth loss plus the elastic net, by proximal Newton steps on working sets of
//! columns. A pass over all columns checks each result, and picks the next set.

use super::objective::{Penalised, lower_bound};
use crate::error::Result;
use crate::loss::Loss;
use crate::risk::CopiedColumns;
use crate::solver::proximal::{self, Metric, Outlook, Point};
use crate::solver::{CERTIFIED_MULTIPLE, ConvergenceCheck, Stop};
use crate::train::kinks::{CERTIFIED_FRACTION, Level, Minimum, SmoothSolver};
use crate::train::task::Task;

/// How closely to solve a problem that will be replaced anyway. On a working set that omits weights
/// which should move, the descent stops once the predicted decrease is this fraction of its first
/// value. On a smoothed loss, it need not go below this fraction of the smoothing's slack.
const INEXACT_FRACTION: f64 = 0.01;
/// If a working set omits no weight that should move, and its descent stalls in fewer than this
/// many steps, the stall is final. After more steps, a new set is tried.
const FEW_STEPS: usize = 6;
/// The most attempts at a duality gap. Each moves the unpenalised unknowns, which can leave the
/// other weights short of their minimum, so one may not be enough.
const CERTIFICATE_ATTEMPTS: usize = 5;

/// What a descent under an elastic net can reuse of the previous one on the same rows.
#[derive(Default)]
pub(in crate::train) struct Memory {
    /// The proximal solver's approximation of the Hessian.
    metric: Metric,
    /// The loss function of the last pass over all columns, and the value and gradient that it
    /// gave.
    pass: Option<(Loss, Point)>,
    /// The last copy of a working set's columns, if `keeps_copy` is set.
    pub(super) copy: Option<CopiedColumns>,
    pub keeps_copy: bool,
    /// Where the last descent ended, and the multipliers of its kinks there.
    pub(super) last_model: Vec<f64>,
    pub(super) multipliers: Option<Vec<f64>>,
}

impl Memory {
    /// The gradient of the loss where the last descent ended.
    pub fn gradient(&self) -> &[f64] {
        &self.pass.as_ref().expect("a descent ends on a pass").1.gradient
    }
}

pub(super) struct ProximalNewton<'s, 'a> {
    objective: &'s Penalised<'a>,
    task: Task<'s>,
    memory: &'s mut Memory,
    /// Whether any smoothed problem has been solved yet, so that any multipliers have begun to
    /// settle.
    has_begun: bool,
}

/// A smooth loss, and about the fraction of the rows that have curvature under it.
type Smooth<'l> = (&'l Loss, f64);

impl<'s, 'a> ProximalNewton<'s, 'a> {
    pub fn new(objective: &'s Penalised<'a>, task: Task<'s>, memory: &'s mut Memory) -> Self {
        memory.metric.rest();
        Self { objective, task, memory, has_begun: false }
    }

    /// Minimises the task's loss, which must be smooth.
    pub fn descend(&mut self, x: &mut [f64]) -> Result<Stop> {
        let (task, monitor) = (self.task, self.objective.problem.context.monitor);
        monitor.enter(task.name());
        for _ in 0..CERTIFICATE_ATTEMPTS {
            let (stop, _) = self.settle((task.loss, 1.0), task.is_certified(), x)?;
            if !task.is_certified() || stop == Stop::Limit {
                return Ok(stop);
            }
            let bound = self.certify((task.loss, 1.0), x)?;
            let value = self.pass(task.loss, x)?.loss + self.objective.penalty(x);
            monitor.record_bound(bound);
            if task.tolerance.accepts(value - bound, value) {
                return Ok(Stop::Converged);
            }
        }
        Ok(Stop::Stalled)
    }

    /// The loss and its gradient at `x`, over all columns.
    fn pass(&mut self, loss: &Loss, x: &[f64]) -> Result<&Point> {
        let pass = match self.memory.pass.take() {
            Some((known, at)) if known == *loss && at.x == *x => (known, at),
            _ => (loss.clone(), self.objective.problem.objective(loss).point(x.to_vec())?),
        };
        Ok(&self.memory.pass.insert(pass).1)
    }

    /// Minimises a smooth loss, on one working set after another. If `strict`, it goes on until the
    /// duality gap on the set is small too. Also returns the number of steps.
    fn settle(&mut self, smooth: Smooth<'_>, strict: bool, x: &mut [f64]) -> Result<(Stop, usize)> {
        let (objective, tolerance, mut total) = (self.objective, self.task.tolerance, 0);
        let is_rough = self.task.convergence_check() == ConvergenceCheck::Rough;
        loop {
            self.pass(smooth.0, x)?;
            if objective.problem.context.monitor.exhausted() {
                return Ok((Stop::Limit, total));
            }
            let Memory { pass: Some((_, whole)), metric, keeps_copy, .. } = self.memory else {
                unreachable!()
            };
            let (set, is_whole) = objective.working_set(whole);
            let terms = Vec::from_iter(set.iter().map(|&(_, term)| term).enumerate());
            let mut restricted = objective.restricted(smooth, set, &whole.x);
            if is_whole && *keeps_copy {
                restricted.reserve = objective.reserve(whole);
            }
            let is_done = |at: &Point, outlook: Outlook| {
                let Outlook { value, decrement, first_decrement, last_decrease } = outlook;
                let goal = tolerance.gap(value).max(INEXACT_FRACTION * at.slack);
                if !is_whole {
                    decrement <= INEXACT_FRACTION * first_decrement
                } else if strict {
                    let gap = value - at.slack - lower_bound(at, &terms);
                    decrement <= goal && tolerance.times(CERTIFIED_FRACTION).accepts(gap, value)
                } else {
                    decrement <= goal && (is_rough || last_decrease <= CERTIFIED_MULTIPLE * goal)
                }
            };
            let mut at = restricted.enter(whole, metric);
            let (stop, steps) = proximal::descend(&restricted, &mut at, metric, is_done)?;
            if steps == 0 {
                return Ok((stop, total));
            }
            restricted.leave(at.x, x)?;
            total += steps;
            if stop == Stop::Limit || stop == Stop::Stalled && is_whole && steps < FEW_STEPS {
                return Ok((stop, total));
            }
        }
    }

    /// Minimises over the unpenalised unknowns until their gradient is within rounding error of
    /// zero, as [`lower_bound`] requires, and returns that bound. If it fails, it returns the
    /// trivial bound 0.
    fn certify(&mut self, smooth: Smooth<'_>, x: &mut [f64]) -> Result<f64> {
        let (objective, monitor) = (self.objective, self.objective.problem.context.monitor);
        let (set, whole) = (objective.free_set(), self.pass(smooth.0, x)?);
        let negligible = objective.negligible_slopes(whole, &set);
        let is_stationary = |at: &Point, place: &dyn Fn(usize) -> usize, fraction: f64| {
            set.iter().zip(&negligible).enumerate().all(|(j, ((_, term), most))| {
                term.violation(at.x[place(j)], at.gradient[place(j)]) <= fraction * most
            })
        };
        if !is_stationary(whole, &|j| set[j].0, 1.0) {
            let (restricted, mut metric) =
                (objective.restricted(smooth, set.clone(), &whole.x), Metric::default());
            let mut at = restricted.enter(whole, &mut metric);
            let is_done = |at: &Point, _| is_stationary(at, &|j| j, 0.25);
            monitor.unrecorded(|| proximal::descend(&restricted, &mut at, &mut metric, is_done))?;
            restricted.leave(at.x, x)?;
        }
        let whole = self.pass(smooth.0, x)?;
        Ok(if is_stationary(whole, &|j| set[j].0, 1.0) {
            objective.lower_bound(whole)
        } else {
            0.0
        })
    }
}

impl SmoothSolver for ProximalNewton<'_, '_> {
    fn minimise(&mut self, level: &Level, x: &mut Vec<f64>) -> Result<Minimum> {
        let (objective, curvature) = (self.objective, self.pass(&level.loss, x)?.curvature);
        // With one score, a piecewise linear loss has curvature only within μ of a kink.
        let is_straight = self.task.loss.polyline(1.0).is_some() && objective.layout().scores == 1;
        let curved = if is_straight { (2.0 * level.mu * curvature).min(1.0) } else { 1.0 };
        let (smooth, certifies) =
            ((&level.loss, curved), level.is_strict && self.task.is_certified());
        let (stop, steps) = self.settle(smooth, certifies, x)?;
        let bound =
            (certifies && stop != Stop::Limit).then(|| self.certify(smooth, x)).transpose()?;
        let (penalty, &Point { loss, slack, .. }) =
            (objective.penalty(x), self.pass(&level.loss, x)?);
        // The driver narrows μ after a round of few steps, unless its `gradient_gap` is large. The
        // step count of the first round says nothing about μ, so that round reports infinity.
        let gradient_gap =
            if std::mem::replace(&mut self.has_begun, true) { 0.0 } else { f64::INFINITY };
        // `settle` solves a level only to a fraction of its slack. So the reported `gap` grows with
        // the slack, however close the true objective is to the tangents.
        Ok(Minimum {
            steps,
            penalty,
            slack,
            gap: 0.5 * slack,
            gradient_gap,
            bound,
            ..Minimum::at(loss + penalty, stop)
        })
    }

    fn best_point(&mut self, kinked: &Loss, x: &[f64]) -> Result<(f64, Vec<f64>)> {
        Ok((self.objective.value(kinked, x)?, x.to_vec()))
    }
}
