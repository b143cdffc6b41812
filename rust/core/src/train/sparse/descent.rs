//! One loss under the elastic net: working sets of columns, within rounds that smooth its kinks.

use std::sync::Arc;

use super::objective::{Penalised, lower_bound};
use crate::error::Result;
use crate::loss::{Augmented, Loss, Smoothing};
use crate::monitor::StageName;
use crate::solver::proximal::{self, Metric, Outlook, Point};
use crate::solver::{ConvergenceCheck, PROOF_MARGIN, Stop};
use crate::train::descent::BRIDGES;
use crate::train::kinks;
use crate::train::plan::ROUGH;
use crate::train::task::{Estimate, Task};

/// A set that leaves out weights which should move is solved until this share of its gain is left.
const PARTIAL: f64 = 0.01;
/// A smoothed loss need only be minimised to this share of its distance from the true one.
const SLACK_SHARE: f64 = 0.01;
/// What is left of μ after a round. With multipliers, only after one of at most so many steps, or
/// after one that left more than this share of the gap.
const SHRINK: f64 = 0.3;
const FEW_STEPS: usize = 6;
const SLOW_ROUND: f64 = 0.7;
const NARROWEST: f64 = 1e-11;
/// The share of the limit that the slopes may cost a proof. The smoothing needs the rest.
const PROOF_SHARE: f64 = 0.4;
/// A proof moves the free unknowns, which can unsettle the others. So it is tried this many times.
const PROOFS: usize = 5;

/// A model, and what a descent from it can use of the one that led there.
#[derive(Default)]
pub(super) struct Track {
    pub estimate: Estimate,
    metric: Metric,
    /// The last pass over all columns, and its loss.
    pass: Option<(Loss, Point)>,
    multipliers: Option<Vec<f64>>,
    /// The steps that the last smooth loss took. The next will take about as many.
    steps: Option<usize>,
}

impl Track {
    /// Goes to a model that the multipliers know nothing of.
    pub fn jump(&mut self, estimate: Estimate) {
        (self.estimate, self.multipliers, self.steps) = (estimate, None, None);
    }

    /// The loss and its gradient where the last descent ended.
    pub fn last_pass(&self) -> Option<&Point> {
        self.pass.as_ref().map(|(_, at)| at)
    }

    /// The loss and its gradient at the model.
    pub fn at(&mut self, objective: &Penalised<'_>, loss: &Loss) -> Result<&Point> {
        let x = &self.estimate.x;
        let pass = match self.pass.take() {
            Some((own, at)) if own == *loss && at.x == *x => (own, at),
            _ => (loss.clone(), objective.problem.objective(loss).point(x.clone())?),
        };
        Ok(&self.pass.insert(pass).1)
    }
}

/// How a descent ended.
pub(super) struct Descent {
    pub stop: Stop,
    /// The true objective.
    pub value: f64,
}

/// Moves the track to a minimum. For a loss that is not convex it is a local one, and no higher.
pub(super) fn descend(
    objective: &Penalised<'_>,
    task: Task<'_>,
    track: &mut Track,
) -> Result<Descent> {
    let (profile, descender) = (task.loss.profile(), Descender { objective, task });
    track.metric.rest();
    if profile.smooth() {
        objective.problem.context.monitor.enter(task.name());
        let mut stop = Stop::Stalled;
        for _ in 0..PROOFS {
            stop = descender.settle((task.loss, 1.0), false, track)?.0;
            if !descender.is_certified() || stop == Stop::Limit {
                break;
            }
            stop = descender.prove((task.loss, 1.0), track)?.0;
            if stop == Stop::Converged {
                break;
            }
        }
        let value = track.at(objective, task.loss)?.loss + objective.penalty(&track.estimate.x);
        return Ok(Descent { stop, value });
    }
    if profile.jumps.is_empty() {
        return descender.in_rounds(1.0, track);
    }
    // Bridging changes the objective, so only its true values pick the result.
    let (mut best, mut stop) = (track.estimate.clone(), Stop::Converged);
    let mut lowest = descender.value(task.loss, &best.x)?;
    for bridge in BRIDGES {
        track.jump(Estimate { margin_error: 0.25 * bridge, ..track.estimate.clone() });
        stop = Descender { objective, task: task.at_least(ROUGH) }.in_rounds(bridge, track)?.stop;
        let value = descender.value(task.loss, &track.estimate.x)?;
        if value < lowest {
            (best, lowest) = (track.estimate.clone(), value);
        }
    }
    track.jump(best);
    Ok(Descent { stop, value: lowest })
}

/// Sets to zero the weights that move the scores by less than the tolerance. A minimum on a kink of the
/// loss is only approached, which leaves such traces.
pub(super) fn without_traces(
    objective: &Penalised<'_>,
    task: Task<'_>,
    end: Descent,
    track: &mut Track,
) -> Result<Descent> {
    let traces = objective.below(&track.estimate.x, task.tolerance.gap(end.value));
    if traces.is_empty() {
        return Ok(end);
    }
    let mut x = track.estimate.x.clone();
    traces.into_iter().for_each(|i| x[i] = 0.0);
    let value = Descender { objective, task }.value(task.loss, &x)?;
    if value - end.value > task.tolerance.gap(end.value) {
        return Ok(end);
    }
    track.estimate.x = x;
    Ok(Descent { value, ..end })
}

struct Descender<'d, 'a> {
    objective: &'d Penalised<'a>,
    task: Task<'d>,
}

/// A smooth loss, and about the share of the rows that have curvature under it.
type Smooth<'l> = (&'l Loss, f64);

impl Descender<'_, '_> {
    fn is_certified(&self) -> bool {
        self.task.convergence_check() == ConvergenceCheck::Certified
    }

    fn value(&self, loss: &Loss, x: &[f64]) -> Result<f64> {
        Ok(self.objective.problem.objective(loss).value(x)? + self.objective.penalty(x))
    }

    /// Minimises a smooth loss, on one working set after another. If `strict`, it goes on until the
    /// slopes allow a proof. Returns the number of steps too.
    fn settle(&self, smooth: Smooth<'_>, strict: bool, track: &mut Track) -> Result<(Stop, usize)> {
        let (objective, tolerance, mut total) = (self.objective, self.task.tolerance, 0);
        let strict = strict || self.is_certified() && self.task.loss.profile().smooth();
        let is_rough = self.task.convergence_check() == ConvergenceCheck::Rough;
        loop {
            if objective.problem.context.monitor.exhausted() {
                return Ok((Stop::Limit, total));
            }
            track.at(objective, smooth.0)?;
            let Track { pass: Some((_, whole)), metric, estimate, steps: track_steps, .. } = track
            else {
                unreachable!()
            };
            let (set, is_whole) = objective.working_set(whole);
            let own = Vec::from_iter(set.iter().map(|&(_, term)| term).enumerate());
            let mut restricted = objective.restricted(smooth, set, &whole.x);
            let expected =
                track_steps.map_or(usize::MAX, |last| last.saturating_sub(total).max(total));
            let is_brief = restricted.expect(expected.max(1)) && expected < FEW_STEPS;
            let is_done = |at: &Point, outlook: Outlook| {
                let Outlook { value, decrement, first_decrement, last_decrease, steps } = outlook;
                let goal = tolerance.gap(value).max(SLACK_SHARE * at.slack);
                if is_brief && steps > 0 {
                    return true;
                } else if !is_whole {
                    return decrement <= PARTIAL * first_decrement;
                } else if strict {
                    let gap = value - at.slack - lower_bound(at, &own);
                    return decrement <= goal && gap <= PROOF_SHARE * tolerance.proven_gap(value);
                }
                decrement <= goal && (is_rough || last_decrease <= PROOF_MARGIN * goal)
            };
            let mut at = restricted.enter(whole, metric);
            let (stop, steps) = proximal::descend(&restricted, &mut at, metric, is_done)?;
            if steps == 0 {
                *track_steps = Some(total);
                return Ok((stop, total));
            }
            restricted.leave(at.x, &mut estimate.x)?;
            total += steps;
            if stop == Stop::Limit || stop == Stop::Stalled && is_whole && steps < FEW_STEPS {
                return Ok((stop, total));
            }
        }
    }

    /// Solves for the unknowns without a penalty, to the last digit, and then takes the duality gap.
    /// Returns whether that is small enough, and the bound.
    fn prove(&self, smooth: Smooth<'_>, track: &mut Track) -> Result<(Stop, f64)> {
        let (objective, monitor) = (self.objective, self.objective.problem.context.monitor);
        let (set, whole) = (objective.free_set(), track.at(objective, smooth.0)?);
        let negligible = objective.negligible_slopes(whole, &set);
        let is_level = |at: &Point, place: &dyn Fn(usize) -> usize, share: f64| {
            let each = set.iter().zip(&negligible).enumerate();
            each.into_iter().all(|(j, ((_, term), most))| {
                term.violation(at.x[place(j)], at.gradient[place(j)]) <= share * most
            })
        };
        if !is_level(whole, &|j| set[j].0, 1.0) {
            let (restricted, mut metric) =
                (objective.restricted(smooth, set.clone(), &whole.x), Metric::default());
            let mut at = restricted.enter(whole, &mut metric);
            let is_done = |at: &Point, _| is_level(at, &|j| j, 0.25);
            monitor.unrecorded(|| proximal::descend(&restricted, &mut at, &mut metric, is_done))?;
            restricted.leave(at.x, &mut track.estimate.x)?;
        }
        let whole = track.at(objective, smooth.0)?;
        let (value, is_bound) =
            (whole.loss + objective.penalty(&whole.x), is_level(whole, &|j| set[j].0, 1.0));
        let bound = if is_bound { objective.lower_bound(whole) } else { 0.0 };
        monitor.prove(bound);
        let is_close = self.task.tolerance.accepts(value - bound, value);
        Ok((if is_close { Stop::Converged } else { Stop::Stalled }, bound))
    }

    /// The method of multipliers where the rows allow it, and else Huber smoothing. See [`kinks`].
    fn in_rounds(&self, bridge: f64, track: &mut Track) -> Result<Descent> {
        let (Self { objective, task }, problem) = (self, self.objective.problem);
        let (kinked, monitor) = (kinks::bridged(task.loss, bridge), problem.context.monitor);
        let rows = problem.source.in_memory();
        let polyline = task.loss.polyline(bridge);
        let widest = polyline.as_ref().map_or(f64::INFINITY, kinks::widest);
        let polyline = polyline.filter(|_| problem.objective(task.loss).supports().multipliers);
        let mut mu = track.estimate.margin_error.min(widest);
        let (mut best, mut lowest) = (track.estimate.x.clone(), f64::INFINITY);
        let (mut proven, mut last_gap, mut strict) = (0.0_f64, f64::INFINITY, false);
        let stop = loop {
            // New multipliers take a round to settle, so its length says nothing about μ.
            let is_settled = track.multipliers.is_some();
            let lagrangian = polyline.clone().map(|polyline| {
                Arc::new(match track.multipliers.take() {
                    Some(multipliers) => Augmented { polyline, mu, multipliers, exact: false },
                    None => {
                        let margins = rows.shape.rows * rows.margins_per_row();
                        Augmented::new(polyline, mu, margins)
                    }
                })
            });
            let loss = match &lagrangian {
                Some(lagrangian) => task.loss.with_multipliers(lagrangian.clone()),
                None => task.loss.smoothed(Smoothing { bridge, mu }),
            };
            monitor.enter(StageName { smoothing: Some(mu), ..task.name() });
            let curvature = track.at(objective, &loss)?.curvature;
            if lowest.is_infinite() {
                lowest = self.value(&kinked, &best)?;
            }
            let is_straight = task.loss.polyline(bridge).is_some() && rows.shape.scores() == 1;
            let smooth = (&loss, if is_straight { (2.0 * mu * curvature).min(1.0) } else { 1.0 });
            let (stop, steps) = self.settle(smooth, strict, track)?;
            if strict && stop != Stop::Limit {
                proven = proven.max(self.prove(smooth, track)?.1);
            }

            let at = track.at(objective, &loss)?;
            let (x, tangents, slack) = (at.x.clone(), at.loss - at.slack, at.slack);
            let (true_loss, gap) = match lagrangian {
                Some(lagrangian) => {
                    let margins = problem.objective(&loss).margins(rows, &x)?;
                    let (next, loss, gap) = kinks::moved_multipliers(&lagrangian, rows, &margins);
                    track.multipliers = Some(next);
                    (loss / problem.weight, gap / problem.weight)
                }
                None => {
                    let loss = problem.objective(&kinked).value(&x)?;
                    (loss, (loss - tangents).abs())
                }
            };
            // A round with much slack was solved loosely, whatever its gap.
            let (value, gap) = (true_loss + objective.penalty(&x), gap.max(0.5 * slack));
            if !(lowest < value) {
                (best, lowest) = (x, value);
            }
            let is_done = match self.is_certified() {
                true => task.tolerance.accepts(lowest - proven, lowest),
                false => task.tolerance.accepts(gap, value),
            };
            if is_done {
                break Stop::Converged;
            } else if stop == Stop::Limit || !monitor.step(value) {
                break Stop::Limit;
            }
            strict |= self.is_certified() && task.tolerance.accepts(gap, value);
            if polyline.is_none()
                || is_settled && (steps <= FEW_STEPS || gap > SLOW_ROUND * last_gap)
            {
                mu *= SHRINK;
            }
            if mu < NARROWEST {
                break Stop::Stalled;
            }
            last_gap = gap;
        };
        track.estimate = Estimate { x: best, margin_error: Estimate::OTHER_LOSS };
        Ok(Descent { stop, value: lowest })
    }
}
