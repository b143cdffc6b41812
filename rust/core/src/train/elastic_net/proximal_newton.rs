//! One smooth loss under the elastic net, by proximal Newton steps on working sets of columns.

use super::objective::{Penalised, lower_bound};
use crate::error::Result;
use crate::loss::Loss;
use crate::risk::CopiedColumns;
use crate::solver::proximal::{self, Metric, Outlook, Point};
use crate::solver::{CERTIFIED_MULTIPLE, ConvergenceCheck, Stop};
use crate::train::kinks::{CERTIFIED_FRACTION, Level, Minimum, SmoothSolver};
use crate::train::task::Task;

/// A descent whose end is bound to change is solved until this fraction of that change is left: of the
/// gain of a set that leaves out weights which should move, or of the slack of a smoothed loss.
const PARTIAL: f64 = 0.01;
/// A descent on the whole set is given up if it stalls within this many steps.
const FEW_STEPS: usize = 6;
/// A certificate moves the free unknowns, which can unsettle the others. So it is tried this many times.
const ATTEMPTS: usize = 5;

/// What a descent can use of the last one on the same rows.
#[derive(Default)]
pub(in crate::train) struct Memory {
    metric: Metric,
    /// The last pass over all columns, and its loss.
    pass: Option<(Loss, Point)>,
    /// The last copy of columns, if it `keeps_copy`.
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
    /// Whether a level has been solved, so that any multipliers have begun to settle.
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
        for _ in 0..ATTEMPTS {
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
    /// slopes allow a certificate. Returns the number of steps too.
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
                let goal = tolerance.gap(value).max(PARTIAL * at.slack);
                if !is_whole {
                    decrement <= PARTIAL * first_decrement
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

    /// Solves for the unknowns without a penalty, to the last digit, and returns the dual bound there.
    fn certify(&mut self, smooth: Smooth<'_>, x: &mut [f64]) -> Result<f64> {
        let (objective, monitor) = (self.objective, self.objective.problem.context.monitor);
        let (set, whole) = (objective.free_set(), self.pass(smooth.0, x)?);
        let negligible = objective.negligible_slopes(whole, &set);
        let is_level = |at: &Point, place: &dyn Fn(usize) -> usize, fraction: f64| {
            set.iter().zip(&negligible).enumerate().all(|(j, ((_, term), most))| {
                term.violation(at.x[place(j)], at.gradient[place(j)]) <= fraction * most
            })
        };
        if !is_level(whole, &|j| set[j].0, 1.0) {
            let (restricted, mut metric) =
                (objective.restricted(smooth, set.clone(), &whole.x), Metric::default());
            let mut at = restricted.enter(whole, &mut metric);
            let is_done = |at: &Point, _| is_level(at, &|j| j, 0.25);
            monitor.unrecorded(|| proximal::descend(&restricted, &mut at, &mut metric, is_done))?;
            restricted.leave(at.x, x)?;
        }
        let whole = self.pass(smooth.0, x)?;
        Ok(if is_level(whole, &|j| set[j].0, 1.0) { objective.lower_bound(whole) } else { 0.0 })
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
        // The length of the first level says nothing about μ.
        let gradient_gap =
            if std::mem::replace(&mut self.has_begun, true) { 0.0 } else { f64::INFINITY };
        // A level with much slack was solved loosely, whatever its distance from the tangents.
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
