//! The one loop that shrinks the smoothing of kinks.
//!
//! Each round minimises the loss with every kink rounded into a parabola of half-width μ. That is the
//! method of multipliers (Nocedal and Wright 2006, 17.3). With the multipliers held still it is Huber
//! smoothing with continuation (Madsen and Nielsen 1993), and μ must then shrink in every round.
//! Multipliers that move remove the smoothing's error, so μ shrinks only while the rounds stay short.
//!
//! The slopes at a round's minimum are feasible dual variables. The tangents that they select bound
//! the true minimum from below, locally if the loss is not convex, and the gap to that bound ends the
//! run. It is only an estimate, until a *strict* round confirms it.
//!
//! That gap charges for every row near a kink. Where such rows far outnumber the unknowns, their errors
//! mostly cancel, and the minimum hardly moves as μ shrinks. A local minimum has no certificate to
//! wait for, so a rough descent to one ends once that movement, the smoothing's *bias*, is worth little.

use super::multipliers::Multipliers;
use crate::error::Result;
use crate::loss::{Loss, Polyline, Smoothing};
use crate::monitor::{Monitor, StageName};
use crate::risk::Problem;
use crate::solver::{ConvergenceCheck, Stop};
use crate::train::task::{Estimate, Task};

/// What is left of μ after a round without multipliers. Less means fewer rounds, each of more steps.
const HUBER_SHRINK: f64 = 0.25;
/// The least that is left of μ after a round with multipliers, which gain less from a narrow one.
const SHRINK: f64 = 0.3;
/// Below this μ, the margins' rounding errors decide which rows have curvature.
const NARROWEST: f64 = 1e-11;
/// A μ that leaves a loss as it is.
pub(in crate::train) const EXACT: f64 = 1e-15;
/// With multipliers, μ shrinks in proportion as a round takes fewer steps than this.
const STEPS: usize = 12;
/// A short round counts only if its gradient bounds its error by this many times the gap. Otherwise it
/// may just have overlooked directions in which only the penalty is curved.
const LOOSEST: f64 = 1000.0;
/// Long rounds halve μ all the same if this many leave more than [`SHRINK`] of the gap.
const PATIENCE: usize = 3;
/// The strict rounds under one μ before it may shrink. Each later one is cheap, and gains momentum.
const STRICT_ROUNDS: usize = 8;
/// The fraction of the tolerance that a strict round may use. The smoothing needs the rest.
pub(in crate::train) const CERTIFIED_FRACTION: f64 = 0.25;
/// Without multipliers a certificate costs the root of its round's gap, which rounding keeps from
/// vanishing. So it takes the tiny objectives of separable rows as this, and finer tolerances as this.
const LEAST_CERTIFIED_VALUE: f64 = 1e-4;
const FINEST_CERTIFIED_TOLERANCE: f64 = 1e-6;

/// The loss with its kinks, and with any jump replaced by a line of length `bridge`.
pub(in crate::train) fn bridged(loss: &Loss, bridge: f64) -> Loss {
    loss.smoothed(Smoothing { bridge, mu: EXACT })
}

/// The smooth problem of one round.
pub(in crate::train) struct Level {
    pub loss: Loss,
    pub mu: f64,
    pub has_multipliers: bool,
    /// Whether the run may end on this round. If the task is certified, it must give a bound.
    pub is_strict: bool,
}

/// What a solver reports of the minimum of a [`Level`].
pub(in crate::train) struct Minimum {
    pub stop: Stop,
    pub steps: usize,
    /// The smoothed objective, the penalty within it, and how far it lies above the tangents.
    pub value: f64,
    pub penalty: f64,
    pub slack: f64,
    /// About how far the value lies above the level's minimum, and how far the gradient alone allows.
    pub gap: f64,
    pub gradient_gap: f64,
    /// About how much lower the true objective is at its own minimum than here, if that was estimated.
    pub bias: f64,
    /// A certified lower bound on the true minimum, if there is one.
    pub bound: Option<f64>,
}

impl Minimum {
    /// One of which nothing else is known.
    pub fn at(value: f64, stop: Stop) -> Self {
        let (penalty, slack, gap, gradient_gap) = Default::default();
        Self {
            stop,
            steps: 0,
            value,
            penalty,
            slack,
            gap,
            gradient_gap,
            bias: f64::INFINITY,
            bound: None,
        }
    }

    /// Whether its gradient leaves room for an error far above the `gap` that its round estimates.
    fn is_loose(&self, gap: f64) -> bool {
        !(self.gradient_gap <= LOOSEST * gap)
    }
}

/// Minimises the smooth problems that the driver poses.
pub(in crate::train) trait SmoothSolver {
    /// Moves `x` to the minimum of a level.
    fn minimise(&mut self, level: &Level, x: &mut Vec<f64>) -> Result<Minimum>;

    /// After a level without multipliers: its minimum `x` or a better point, with the objective there
    /// under the `kinked` loss.
    fn best_point(&mut self, kinked: &Loss, x: &[f64]) -> Result<(f64, Vec<f64>)>;

    /// May move `x` towards the minimum of the `next` level without multipliers.
    fn anticipate(&mut self, _next: &Loss, _x: &mut Vec<f64>) -> Result<()> {
        Ok(())
    }
}

/// One objective with kinks, on its way to a minimum. The margin error of the estimate is μ.
pub(in crate::train) struct Driver<'a> {
    pub task: Task<'a>,
    /// The length of the line that stands in for a jump.
    pub bridge: f64,
    monitor: &'a Monitor<'a>,
    multipliers: Option<Multipliers<'a>>,
    /// The model to end with, and its true objective. With multipliers it is the best of any round.
    best: Vec<f64>,
    lowest: f64,
    /// The greatest certified bound so far.
    bound: f64,
    /// The gap after each round under the present μ.
    gaps: Vec<f64>,
}

impl<'a> Driver<'a> {
    /// A driver whose multipliers are held still.
    pub fn new(task: Task<'a>, bridge: f64, monitor: &'a Monitor<'a>) -> Self {
        let (best, gaps, lowest) = (Vec::new(), Vec::new(), f64::INFINITY);
        Self { task, bridge, monitor, multipliers: None, best, lowest, bound: -lowest, gaps }
    }

    /// The same with multipliers that move, for the rows of `problem` and the loss's `polyline`.
    pub fn with_multipliers(
        self,
        problem: &'a Problem<'a>,
        polyline: Polyline,
        earlier: Option<Vec<f64>>,
    ) -> Self {
        Self { multipliers: Some(Multipliers::new(problem, polyline, earlier)), ..self }
    }

    /// The multipliers, for a later run on the same rows to go on from.
    pub fn into_multipliers(self) -> Option<Vec<f64>> {
        self.multipliers.map(|multipliers| multipliers.values)
    }

    /// The loss under Huber smoothing.
    pub fn smoothed(&self, mu: f64) -> Loss {
        self.task.loss.smoothed(Smoothing { bridge: self.bridge, mu })
    }

    /// Takes rounds until the end.
    pub fn descend(&mut self, solver: &mut dyn SmoothSolver, at: &mut Estimate) -> Result<Stop> {
        self.monitor.took(if self.multipliers.is_some() { "multipliers" } else { "smoothing" });
        loop {
            if let Some(stop) = self.round(solver, at)? {
                return Ok(stop);
            }
        }
    }

    /// Takes one round. Then it either stops, or leaves `at` ready for the next.
    pub fn round(
        &mut self,
        solver: &mut dyn SmoothSolver,
        at: &mut Estimate,
    ) -> Result<Option<Stop>> {
        let widest = self.multipliers.as_ref().map_or(f64::INFINITY, Multipliers::widest);
        let mu = at.margin_error.min(widest);
        let (minimum, gap) = self.solve(solver, &mut at.x, mu, false)?;
        if let Some(multipliers) = &mut self.multipliers {
            multipliers.rescale(self.lowest);
        }
        self.gaps.push(gap);
        let has_strict_rounds = self.task.is_certified() && self.multipliers.is_some();
        // Rounds that overlook the flat directions would see still less of them under a narrower μ.
        let is_blind = has_strict_rounds && self.is_stuck() && minimum.is_loose(gap);
        let mut stop = if minimum.stop == Stop::Limit || !minimum.gap.is_finite() {
            Some(minimum.stop)
        } else if is_blind || self.is_close(gap, has_strict_rounds) {
            self.confirm(solver, &mut at.x, mu, minimum.is_loose(gap))?
        } else {
            self.certify_early(solver, &mut at.x, mu, gap)?;
            None
        };
        let next = match self.multipliers {
            None => HUBER_SHRINK * mu,
            Some(_) => mu * self.narrowing(&minimum, gap),
        };
        if self.multipliers.is_some() && stop.is_none() {
            stop = (!self.monitor.step(self.lowest)).then_some(Stop::Limit);
        }
        if stop.is_some() || next < NARROWEST {
            *at = Estimate { x: std::mem::take(&mut self.best), margin_error: mu };
            return Ok(Some(stop.unwrap_or(Stop::Stalled)));
        }
        if self.multipliers.is_none() {
            solver.anticipate(&self.smoothed(next), &mut at.x)?;
        }
        if next != mu {
            self.gaps.clear();
        }
        at.margin_error = next;
        Ok(None)
    }

    /// Minimises one level from `x`. Also returns the gap from the true objective to the tangents.
    fn solve(
        &mut self,
        solver: &mut dyn SmoothSolver,
        x: &mut Vec<f64>,
        mu: f64,
        is_strict: bool,
    ) -> Result<(Minimum, f64)> {
        let lagrangian = self.multipliers.as_mut().map(|each| each.lagrangian(mu, is_strict));
        let (loss, mu) = match &lagrangian {
            Some(lagrangian) => {
                (self.task.loss.with_multipliers(lagrangian.clone()), lagrangian.mu)
            }
            None => (self.smoothed(mu), mu),
        };
        let level = Level { loss, mu, has_multipliers: lagrangian.is_some(), is_strict };
        self.monitor.enter(StageName { smoothing: Some(mu), ..self.task.name() });
        let minimum = solver.minimise(&level, x)?;
        if let Some(bound) = minimum.bound {
            self.bound = self.bound.max(bound);
            self.monitor.record_bound(bound);
        }
        let distance =
            if let Some((multipliers, lagrangian)) = self.multipliers.as_mut().zip(lagrangian) {
                // The multipliers may overshoot, so an earlier round can have found the better model.
                let (loss, distance) = multipliers.update(&level.loss, &lagrangian, x)?;
                if self.best.is_empty() || !(self.lowest <= loss + minimum.penalty) {
                    (self.lowest, self.best) = (loss + minimum.penalty, x.clone());
                }
                distance
            } else {
                let kinked = bridged(self.task.loss, self.bridge);
                (self.lowest, self.best) = solver.best_point(&kinked, x)?;
                // The tangents are a bound only up to the level's own gap, so a value below them counts too.
                (self.lowest - (minimum.value - minimum.slack)).abs()
            };
        let gap = if minimum.bias < distance { minimum.bias } else { distance } + minimum.gap;
        Ok((minimum, gap))
    }

    /// Whether a gap is small enough, if need be with `room` for the error of a strict round.
    fn is_close(&self, gap: f64, room: bool) -> bool {
        let fraction = if room { 1.0 - CERTIFIED_FRACTION } else { 1.0 };
        self.task.tolerance.times(fraction).accepts(gap, self.lowest)
    }

    /// Whether a gap is as small as a certificate without multipliers need be.
    fn certifies(&self, gap: f64) -> bool {
        let tolerance = self.task.tolerance.at_least(FINEST_CERTIFIED_TOLERANCE);
        tolerance.accepts(gap, self.lowest.max(LEAST_CERTIFIED_VALUE))
    }

    /// A fine tolerance ends on a μ whose Hessian may be too ill-conditioned to give a bound. So the
    /// bound is taken from the first round that comes close enough for it.
    fn certify_early(
        &mut self,
        solver: &mut dyn SmoothSolver,
        x: &mut Vec<f64>,
        mu: f64,
        gap: f64,
    ) -> Result<()> {
        let lacks_bound = self.task.is_certified() && !self.certifies(self.lowest - self.bound);
        if self.multipliers.is_none() && lacks_bound && self.certifies(gap) {
            self.solve(solver, x, mu, true)?;
        }
        Ok(())
    }

    /// Takes the strict rounds that the task needs after the last rough one, under `mu`. That
    /// round's gradient may have been [loose](Minimum::is_loose). `None` if the run must go on.
    fn confirm(
        &mut self,
        solver: &mut dyn SmoothSolver,
        x: &mut Vec<f64>,
        mu: f64,
        was_loose: bool,
    ) -> Result<Option<Stop>> {
        let check = self.task.convergence_check();
        let Some(widest) = self.multipliers.as_ref().map(Multipliers::widest) else {
            if check == ConvergenceCheck::Rough {
                return Ok(Some(Stop::Converged));
            }
            let (minimum, gap) = self.solve(solver, x, mu, true)?;
            let is_certified = self.certifies(self.lowest - self.bound);
            let holds = self.is_close(gap, false) && (is_certified || !self.task.is_certified());
            let limit = (minimum.stop == Stop::Limit).then_some(Stop::Limit);
            return Ok(limit.or(holds.then_some(Stop::Converged)));
        };
        // A gradient that is nearly small enough needs less room, and the bound then rises faster.
        let first = if was_loose { widest } else { (widest * mu).sqrt() };
        self.certify_with_multipliers(solver, x, first).map(Some)
    }

    /// Takes strict rounds, from the width `mu`, until the best model is certified.
    ///
    /// A bound needs a small gradient, which is slow to reach under a narrow μ. But the model and the
    /// bound need not come from one round, so μ is widened, and shrinks only once several rounds have
    /// ceased to halve their distance. Rough rounds are not taken up again: if they left the model short of
    /// the minimum, they cannot see the directions in which only the penalty is curved.
    fn certify_with_multipliers(
        &mut self,
        solver: &mut dyn SmoothSolver,
        x: &[f64],
        mut mu: f64,
    ) -> Result<Stop> {
        let (tolerance, mut x, mut before) = (self.task.tolerance, x.to_vec(), f64::INFINITY);
        let (mut rounds, mut previous) = (0, Vec::new());
        while self.task.is_certified() && !tolerance.accepts(self.lowest - self.bound, self.lowest)
        {
            if mu < NARROWEST {
                return Ok(Stop::Stalled);
            }
            if let Some(multipliers) = self.multipliers.as_mut().filter(|_| rounds > 0) {
                multipliers.extrapolate(&mut previous, rounds);
            }
            if self.solve(solver, &mut x, mu, true)?.0.stop == Stop::Limit {
                return Ok(Stop::Limit);
            }
            let distance = self.lowest - self.bound;
            rounds += 1;
            if rounds >= STRICT_ROUNDS && !(distance < 0.5 * before) {
                (mu, rounds) = (SHRINK * mu, 0);
            }
            before = distance;
        }
        Ok(Stop::Converged)
    }

    /// The fraction of μ that is left after a round with multipliers, which ended with this `gap`.
    fn narrowing(&self, minimum: &Minimum, gap: f64) -> f64 {
        let steps = if minimum.is_loose(gap) { STEPS } else { minimum.steps };
        let fraction = (steps as f64 / STEPS as f64).max(SHRINK);
        // A small change is not worth a new preconditioner.
        if fraction <= 1.0 - SHRINK {
            fraction
        } else if self.is_stuck() {
            0.5
        } else {
            1.0
        }
    }

    /// Whether the latest rounds under the present μ have left most of the gap.
    fn is_stuck(&self) -> bool {
        let recent = self.gaps.last_chunk::<{ PATIENCE + 1 }>();
        matches!(recent, Some([first, .., last]) if *last > SHRINK * first)
    }
}
