//! The outer loop that minimises a loss with kinks, by shrinking its smoothing.
//!
//! Each *round* minimises one *level*: the loss with every kink rounded into a parabola of
//! half-width μ. That is the method of multipliers (Nocedal and Wright 2006, 17.3). With fixed
//! multipliers it is Huber smoothing with continuation (Madsen and Nielsen 1993), and μ must then
//! shrink in every round. Updating the multipliers removes the smoothing's error, so μ then shrinks
//! only while the rounds take few steps, or if they stop making progress.
//!
//! The slopes of the rows' losses at a round's minimum are feasible dual variables. Each selects
//! the tangent of the true loss that has that slope. The objective with these *tangents* in place
//! of the loss bounds the true minimum from below, locally if the loss is not convex, and the gap
//! to that bound ends the run. The gap is only an estimate until a *strict* round, which is solved
//! more exactly, confirms it.
//!
//! Every row near a kink adds to that gap. Where such rows far outnumber the unknowns, their errors
//! mostly cancel, and the minimum hardly moves as μ shrinks. A local minimum has no certificate to
//! wait for, so a rough descent to one ends once shrinking μ to zero is predicted to gain little.
//! That predicted gain is the smoothing's *bias*.

use super::multipliers::Multipliers;
use crate::error::Result;
use crate::loss::{Loss, Polyline, Smoothing};
use crate::monitor::{Monitor, StageName};
use crate::risk::Problem;
use crate::solver::{ConvergenceCheck, Stop};
use crate::train::task::{Estimate, Task};

/// The factor on μ after a round without multipliers. A smaller one means fewer rounds, each of
/// more steps.
const HUBER_SHRINK: f64 = 0.25;
/// The smallest factor on μ after a round with multipliers, which gain less from a narrow μ than
/// Huber smoothing does.
const MULTIPLIER_SHRINK: f64 = 0.3;
/// Below this μ, the margins' rounding errors decide which rows have curvature.
const NARROWEST_MU: f64 = 1e-11;
/// A μ so small that smoothing leaves a loss as it is, up to rounding.
pub(in crate::train) const EXACT: f64 = 1e-15;
/// The number of steps that a round with multipliers should take. After a much shorter round, μ is
/// multiplied by its steps over this number, since a narrower μ makes the next round harder.
const TARGET_STEPS: usize = 12;
/// A round is *loose* if its gradient allows an error of more than this many times its estimated
/// gap. Its few steps are then no reason to narrow μ: it may just have overlooked directions in
/// which only the penalty is curved.
const LOOSE_GAP_FACTOR: f64 = 1000.0;
/// If this many rounds under one μ leave more than [`MULTIPLIER_SHRINK`] of the gap, μ is halved
/// even though the rounds take many steps.
const STUCK_ROUNDS: usize = 3;
/// The number of strict rounds under one μ before it may shrink. Rounds after the first are cheap
/// and build up momentum in the multipliers, which a new μ resets.
const STRICT_ROUNDS: usize = 8;
/// The fraction of the tolerance to which a strict round is solved. The rest is left for the error
/// of the smoothing.
pub(in crate::train) const CERTIFIED_FRACTION: f64 = 0.25;
/// Without multipliers, a smaller objective (as on separable rows) counts as this large when a
/// duality gap is judged. That gap includes the square root of the round's own gap, which rounding
/// errors keep from vanishing.
const LEAST_CERTIFIED_VALUE: f64 = 1e-4;
/// The tightest relative tolerance that is asked of a duality gap without multipliers, for the
/// reason given at [`LEAST_CERTIFIED_VALUE`].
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
    /// Whether this is a strict round, which confirms convergence. If the task is certified, the
    /// solver must then look for a lower bound.
    pub is_strict: bool,
}

/// What a solver reports of the minimum of a [`Level`].
pub(in crate::train) struct Minimum {
    pub stop: Stop,
    pub steps: usize,
    /// The smoothed objective, including the penalty.
    pub value: f64,
    /// The penalty's part of `value`.
    pub penalty: f64,
    /// The error of the smoothing: how far `value` lies above the tangents of the true loss. With
    /// multipliers it measures how far the round has moved them.
    pub slack: f64,
    /// About how far `value` lies above the minimum of this level.
    pub gap: f64,
    /// How far `value` could lie above that minimum, judged by the gradient alone, without trusting
    /// a preconditioner.
    pub gradient_gap: f64,
    /// About how much lower the true objective is at its own minimum than here. Infinite if the
    /// solver did not estimate it.
    pub bias: f64,
    /// A certified lower bound on the true minimum, if there is one.
    pub bound: Option<f64>,
}

impl Minimum {
    /// A report of only the value and the reason for stopping, with no bound and no estimate of the
    /// bias.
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

    /// Whether the gradient allows an error far above `gap`, the driver's estimate for this round.
    fn is_loose(&self, gap: f64) -> bool {
        !(self.gradient_gap <= LOOSE_GAP_FACTOR * gap)
    }
}

/// Minimises the smooth problems that the driver poses.
pub(in crate::train) trait SmoothSolver {
    /// Moves `x` to the minimum of a level.
    fn minimise(&mut self, level: &Level, x: &mut Vec<f64>) -> Result<Minimum>;

    /// Given the minimum `x` of a level without multipliers, returns the objective under the
    /// unsmoothed loss `kinked`, and the point where it was taken: `x` or a better one.
    fn best_point(&mut self, kinked: &Loss, x: &[f64]) -> Result<(f64, Vec<f64>)>;

    /// May move `x` towards the minimum of the `next` smoothed loss, as a warm start. It is called
    /// only without multipliers.
    fn anticipate(&mut self, _next: &Loss, _x: &mut Vec<f64>) -> Result<()> {
        Ok(())
    }
}

/// The state of the outer loop for one objective with kinks. The current μ is kept outside it, as
/// the `margin_error` of the [`Estimate`] that each round is given.
pub(in crate::train) struct Driver<'a> {
    pub task: Task<'a>,
    /// The length of the line that stands in for a jump.
    pub bridge: f64,
    monitor: &'a Monitor<'a>,
    multipliers: Option<Multipliers<'a>>,
    /// The model to return. With multipliers it is the best of any round, and without them that of
    /// the last round.
    best: Vec<f64>,
    /// The unsmoothed objective at `best`.
    lowest: f64,
    /// The greatest certified lower bound on the minimum so far.
    bound: f64,
    /// The gap after each round under the present μ.
    gaps: Vec<f64>,
}

impl<'a> Driver<'a> {
    /// A driver for Huber smoothing with continuation, which has no multipliers to update.
    pub fn new(task: Task<'a>, bridge: f64, monitor: &'a Monitor<'a>) -> Self {
        let (best, gaps, lowest) = (Vec::new(), Vec::new(), f64::INFINITY);
        Self { task, bridge, monitor, multipliers: None, best, lowest, bound: -lowest, gaps }
    }

    /// Switches to the method of multipliers, for the rows of `problem` and the loss's `polyline`.
    /// `earlier` multipliers of the same rows are a warm start.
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

    /// Takes rounds until the run converges, stalls or reaches the iteration limit.
    pub fn descend(&mut self, solver: &mut dyn SmoothSolver, at: &mut Estimate) -> Result<Stop> {
        self.monitor.took(if self.multipliers.is_some() { "multipliers" } else { "smoothing" });
        loop {
            if let Some(stop) = self.round(solver, at)? {
                return Ok(stop);
            }
        }
    }

    /// Takes one round. It returns the reason if the run is over, and otherwise leaves the start
    /// and the μ of the next round in `at`.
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
        // Stuck, loose rounds are overlooking directions in which only the penalty is curved. A
        // narrower μ would hide those even more, so the strict rounds take over.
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
            Some(_) => mu * self.shrink_factor(&minimum, gap),
        };
        if self.multipliers.is_some() && stop.is_none() {
            stop = (!self.monitor.step(self.lowest)).then_some(Stop::Limit);
        }
        if stop.is_some() || next < NARROWEST_MU {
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

    /// Minimises one level from `x`. Also returns the estimated gap: the distance from the true
    /// objective to the tangents, or the bias if that is smaller, plus the level's own gap.
    fn solve(
        &mut self,
        solver: &mut dyn SmoothSolver,
        x: &mut Vec<f64>,
        mu: f64,
        is_strict: bool,
    ) -> Result<(Minimum, f64)> {
        let lagrangian =
            self.multipliers.as_mut().map(|multipliers| multipliers.lagrangian(mu, is_strict));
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
                // The multipliers may overshoot, so an earlier round's model can be better.
                let (loss, distance) = multipliers.update(&level.loss, &lagrangian, x)?;
                if self.best.is_empty() || !(self.lowest <= loss + minimum.penalty) {
                    (self.lowest, self.best) = (loss + minimum.penalty, x.clone());
                }
                distance
            } else {
                let kinked = bridged(self.task.loss, self.bridge);
                (self.lowest, self.best) = solver.best_point(&kinked, x)?;
                // The tangents are a lower bound only up to the level's own gap. A true objective
                // below them shows such an error too, hence the absolute value.
                (self.lowest - (minimum.value - minimum.slack)).abs()
            };
        let gap = if minimum.bias < distance { minimum.bias } else { distance } + minimum.gap;
        Ok((minimum, gap))
    }

    /// Whether `gap` meets the tolerance. With `room`, a part of the tolerance is set aside for the
    /// error of a strict round.
    fn is_close(&self, gap: f64, room: bool) -> bool {
        let fraction = if room { 1.0 - CERTIFIED_FRACTION } else { 1.0 };
        self.task.tolerance.times(fraction).accepts(gap, self.lowest)
    }

    /// Whether `gap` meets the looser tolerance that is asked of a duality gap without multipliers.
    fn certifies(&self, gap: f64) -> bool {
        let tolerance = self.task.tolerance.at_least(FINEST_CERTIFIED_TOLERANCE);
        tolerance.accepts(gap, self.lowest.max(LEAST_CERTIFIED_VALUE))
    }

    /// Without multipliers, takes a strict round for the lower bound as soon as `gap` is small
    /// enough for one. A tight tolerance ends on so narrow a μ that the Hessian may by then be too
    /// ill-conditioned to give a bound.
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

    /// Takes the strict rounds that the task needs to confirm convergence, after an ordinary round
    /// under `mu`. `was_loose` tells whether that round was [loose](Minimum::is_loose). Returns
    /// `None` if the run must go on.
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
        // If the gradient is nearly small enough already, μ need not be widened all the way, and
        // under a narrower μ the bound rises faster.
        let first = if was_loose { widest } else { (widest * mu).sqrt() };
        self.certify_with_multipliers(solver, x, first).map(Some)
    }

    /// Takes strict rounds, from the width `mu`, until the best model is certified.
    ///
    /// A bound needs a small gradient, which is slow to reach under a narrow μ. But the model and
    /// the bound need not come from one round. So the caller widens μ, and it shrinks only when,
    /// after [`STRICT_ROUNDS`], a round fails to halve the duality gap. Ordinary rounds are not
    /// taken up again: if they left the model short of the minimum, they cannot see the directions
    /// in which only the penalty is curved.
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
            if mu < NARROWEST_MU {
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
                (mu, rounds) = (MULTIPLIER_SHRINK * mu, 0);
            }
            before = distance;
        }
        Ok(Stop::Converged)
    }

    /// The factor on μ after a round with multipliers, which ended with this `gap`.
    fn shrink_factor(&self, minimum: &Minimum, gap: f64) -> f64 {
        let steps = if minimum.is_loose(gap) { TARGET_STEPS } else { minimum.steps };
        let fraction = (steps as f64 / TARGET_STEPS as f64).max(MULTIPLIER_SHRINK);
        // A small change is not worth a new preconditioner.
        if fraction <= 1.0 - MULTIPLIER_SHRINK {
            fraction
        } else if self.is_stuck() {
            0.5
        } else {
            1.0
        }
    }

    /// Whether the last [`STUCK_ROUNDS`] rounds under the present μ have left more than
    /// [`MULTIPLIER_SHRINK`] of the gap.
    fn is_stuck(&self) -> bool {
        let recent = self.gaps.last_chunk::<{ STUCK_ROUNDS + 1 }>();
        matches!(recent, Some([first, .., last]) if *last > MULTIPLIER_SHRINK * first)
    }
}
