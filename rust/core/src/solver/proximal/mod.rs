//! Minimises a smooth loss plus a separable penalty, one [`Term`] for each unknown, by proximal
//! Newton steps (Lee, Sun and Saunders 2014).
//!
//! A step goes towards the minimum of a quadratic model of the loss plus the exact penalty, so it
//! sets weights to exactly zero. The model's matrix, the [`Metric`], begins as a diagonal with BFGS
//! updates. It is replaced by the Hessian when progress is slow and the steps so far have paid for
//! computing it.

mod metric;
mod subproblem;
mod term;

pub(crate) use metric::{Hessian, Metric};
pub(crate) use term::{Term, penalty};

use super::line::{MOST_TRIALS, SUFFICIENT_DECREASE};
use super::stopping::Stop;
use crate::error::Result;
use crate::objective::ROUNDING;
use crate::vector::{all_finite, difference, dot, moved};

/// Progress is slow when a step leaves more than this fraction of the predicted decrease.
const SLOW_DECREMENT_RATIO: f64 = 0.05;
/// When progress is slow, a diagonal Hessian is recomputed if it is at least this many steps old.
const DIAGONAL_REFRESH_STEPS: usize = 6;
/// The sum of the decreases that the unknowns could each gain alone is divided by this factor,
/// since correlated columns count the same gain several times.
const COORDINATEWISE_OVERSTATEMENT: f64 = 10.0;
/// The factor on the Levenberg-Marquardt damping after a full step. After a shortened step, the
/// damping is instead divided by the step's length.
const DAMPING_DECAY: f64 = 0.25;
/// The floor of the damping, as a multiple of a typical curvature.
const LEAST_DAMPING: f64 = 1e-14;
/// Wolfe's c₂: after the first trial, the line search accepts a step once its downward slope is at
/// most this fraction of the slope at the start.
const CURVATURE_CONDITION: f64 = 0.9;
/// If the first trial ends on an upward slope about as steep as the downward one at the start, it
/// must gain this fraction of the decrease that the starting slope predicts.
const OVERSHOOT_DECREASE_FRACTION: f64 = 0.1;
/// After this many steps in a row that neither lower the value beyond its rounding error nor halve
/// the predicted decrease, rounding errors dominate. The descent then goes on as if the line search
/// had failed.
const MOST_IDLE_STEPS: usize = 10;

/// A smooth loss at one point.
#[derive(Clone)]
pub(crate) struct Point {
    pub x: Vec<f64>,
    pub loss: f64,
    pub gradient: Vec<f64>,
    /// For a smoothed loss, how far it lies above a tangent of the unsmoothed one.
    pub slack: f64,
    /// The weighted mean, over the rows, of the size of the loss's curvature in the scores.
    pub curvature: f64,
}

impl Point {
    /// A typical second derivative of the loss in the weight of a column with unit variance. Where
    /// no row has any curvature, the objective's value sets the scale.
    pub fn scale(&self, terms: &[Term]) -> f64 {
        self.curvature.max(1e-3 * (self.loss.abs() + penalty(terms, &self.x))).max(1e-30)
    }
}

/// A smooth loss plus a penalty.
pub(crate) trait Composite {
    fn terms(&self) -> &[Term];

    /// The typical variance of each unknown's column.
    fn spreads(&self) -> &[f64];

    /// The most that one step may move the scores by, through any one unknown.
    fn reach(&self) -> f64;

    fn evaluate(&self, x: Vec<f64>) -> Result<Point>;

    /// The cost of an evaluation, in the unit of `risk/cost.rs`.
    fn cost(&self) -> f64;

    /// The Hessian and whether it is exact, unless it would cost more than `budget`.
    fn dense(&self, at: &Point, budget: f64) -> Result<Option<(Hessian, bool)>>;

    /// The diagonal of the Hessian.
    fn diagonal(&self, at: &Point) -> Result<Hessian>;

    /// Is called with the value after each step, and returns whether another step may be taken.
    fn stepped(&self, value: f64) -> bool;
}

/// What is known of the distance to the minimum.
#[derive(Clone, Copy)]
pub(crate) struct Outlook {
    pub value: f64,
    /// The decrease that the quadratic model predicts for the next step.
    pub decrement: f64,
    /// The decrease that the model predicted before the first step.
    pub first_decrement: f64,
    /// The decrease that the last step achieved, if the metric is a diagonal with BFGS updates,
    /// whose prediction is too poor to be believed alone. Zero under a dense metric.
    pub last_decrease: f64,
}

/// Takes proximal Newton steps from `at` until `is_done` accepts the point, or no further step can
/// be taken. Returns why the descent ended, and the number of steps.
pub(crate) fn descend(
    objective: &impl Composite,
    at: &mut Point,
    metric: &mut Metric,
    is_done: impl Fn(&Point, Outlook) -> bool,
) -> Result<(Stop, usize)> {
    let (terms, spreads) = (objective.terms(), objective.spreads());
    let (mut steps, mut idle, mut is_fresh, mut first_decrement) = (0, 0, false, None);
    let (mut last_decrement, mut least_decrement) = (f64::INFINITY, f64::INFINITY);
    let (mut last_decrease, mut last_length) = (0.0, 1.0);
    loop {
        let (value, scale) = (at.loss + penalty(terms, &at.x), at.scale(terms));
        let damping = Vec::from_iter(spreads.iter().map(|spread| metric.damping * scale * spread));
        let subproblem::Solution { x: target, decrease: decrement } =
            subproblem::solve(metric, &damping, terms, at);
        let first_decrement = *first_decrement.get_or_insert(decrement);
        let outlook = Outlook { value, decrement, first_decrement, last_decrease };
        if is_done(at, outlook) {
            // A Hessian from another point, or heavy damping, can hide any decrease. Rule out both
            // before stopping.
            let coordinatewise = subproblem::coordinatewise_decrease(spreads, scale, terms, at)
                / COORDINATEWISE_OVERSTATEMENT;
            if !is_fresh && !is_done(at, Outlook { decrement: coordinatewise, ..outlook }) {
                is_fresh = refresh_hessian(objective, at, metric, Need::Now)?;
                continue;
            }
            let changes = target.iter().zip(&at.x).zip(&damping);
            let damped: f64 = changes.map(|((to, from), added)| added * (to - from).powi(2)).sum();
            if damped > decrement && metric.damping > LEAST_DAMPING {
                metric.damping = LEAST_DAMPING.max(0.01 * metric.damping);
                continue;
            }
            // A shortened step leaves small weights that should be exactly zero, so one more step
            // is taken if there are any.
            let belongs_at_zero = |(&to, &from): (&f64, &f64)| to == 0.0 && from != 0.0;
            if last_length == 1.0 || idle > 0 || !target.iter().zip(&at.x).any(belongs_at_zero) {
                return Ok((Stop::Converged, steps));
            }
        } else if !is_fresh && !(decrement <= SLOW_DECREMENT_RATIO * last_decrement) {
            is_fresh = refresh_hessian(objective, at, metric, Need::IfDue)?;
            if is_fresh {
                continue;
            }
        }

        let accepted =
            if idle < MOST_IDLE_STEPS { line_search(objective, at, target)? } else { None };
        let Some((next, length, trials)) = accepted else {
            if idle > MOST_IDLE_STEPS {
                return Ok((Stop::Stalled, steps));
            }
            // The quadratic model may be at fault, so try once more with a fresh Hessian.
            is_fresh = refresh_hessian(objective, at, metric, Need::AtAnyCost)?;
            last_decrease = 0.0;
            idle = if idle < MOST_IDLE_STEPS - 1 { MOST_IDLE_STEPS - 1 } else { usize::MAX };
            continue;
        };
        let decrease = value - next.loss - penalty(terms, &next.x);
        if decrease > ROUNDING * value.abs() || decrement < 0.5 * least_decrement {
            (least_decrement, idle) = (decrement, 0);
        } else {
            idle += 1;
        }
        let factor = if length < 1.0 { length.max(0.05).recip() } else { DAMPING_DECAY };
        metric.damping = (factor * metric.damping).clamp(LEAST_DAMPING, 1e6);
        let pair = (difference(&next.x, &at.x), difference(&next.gradient, &at.gradient));
        metric.was_blocked = length < 1.0;
        metric.learn(pair, trials as f64 * metric.step_cost(objective.cost()));
        last_decrease = if metric.is_dense() { 0.0 } else { decrease };
        (*at, last_decrement, last_length, is_fresh) = (next, decrement, length, false);
        steps += 1;
        if !objective.stepped(value - decrease) {
            return Ok((Stop::Limit, steps));
        }
    }
}

/// How urgently the Hessian must be recomputed.
#[derive(Clone, Copy, PartialEq)]
enum Need {
    /// Only if the steps since the last time have paid for it, or a diagonal has grown old.
    IfDue,
    /// In any case: the dense Hessian if the budget allows, and else its diagonal.
    Now,
    /// As `Now`, but with no limit on the budget.
    AtAnyCost,
}

/// Recomputes the metric's Hessian at `at`, as far as `need` calls for. Returns whether the Hessian
/// was replaced.
fn refresh_hessian(
    objective: &impl Composite,
    at: &Point,
    metric: &mut Metric,
    need: Need,
) -> Result<bool> {
    metric.was_blocked &= need == Need::IfDue;
    let budget =
        if need == Need::AtAnyCost { f64::INFINITY } else { metric.budget(objective.cost()) };
    if let Some((hessian, is_exact)) = objective.dense(at, budget)? {
        metric.replace(hessian, is_exact || need != Need::IfDue);
    } else if need != Need::IfDue || !metric.is_dense() && metric.age >= DIAGONAL_REFRESH_STEPS {
        metric.replace(objective.diagonal(at)?, need != Need::IfDue);
    } else {
        return Ok(false);
    }
    Ok(true)
}

/// Searches the segment from `from` to `target` for a sufficient decrease. Returns the point, its
/// fraction of the way and the number of trials, or `None` if no trial descends.
///
/// Along the segment, the penalty is replaced by its chord, which lies above it and is smooth.
fn line_search(
    objective: &impl Composite,
    from: &Point,
    target: Vec<f64>,
) -> Result<Option<(Point, f64, usize)>> {
    let (direction, ends) = (difference(&target, &from.x), from.x.iter().zip(&target));
    let chord: f64 = objective.terms().iter().zip(ends).map(|(t, (&a, &b))| t.rise(a, b)).sum();
    let first_slope = dot(&from.gradient, &direction) + chord;
    if !(first_slope < 0.0) {
        return Ok(None);
    }
    let moves =
        direction.iter().zip(objective.spreads()).map(|(d, spread)| d.abs() * spread.sqrt());
    let mut length = (objective.reach() / moves.fold(0.0, f64::max)).min(1.0);
    // Each end of the bracket is a length, with the rise and the slope there.
    let (mut low, mut high, mut best) =
        ((0.0, 0.0, first_slope), (length, f64::NAN, f64::NAN), None);
    let noise = ROUNDING * (from.loss.abs() + penalty(objective.terms(), &from.x));
    let mut x = if length < 1.0 { moved(&from.x, length, &direction) } else { target };
    for trial in 1..=MOST_TRIALS {
        let at = objective.evaluate(x)?;
        let (rise, slope) =
            (at.loss - from.loss + length * chord, dot(&at.gradient, &direction) + chord);
        // Where rounding hides the values, the slopes still tell a step that went too far.
        let is_lower = match (rise.abs() <= noise, all_finite(&at.gradient)) {
            (_, false) => false,
            (true, _) => slope <= -first_slope,
            (false, _) => rise <= SUFFICIENT_DECREASE * length * first_slope,
        };
        // A model with half the true curvature overshoots to the same height on the other side of a
        // valley. Such steps would bounce between the two sides, so they are refused.
        let has_overshot = trial == 1
            && slope > -CURVATURE_CONDITION * first_slope
            && rise > OVERSHOOT_DECREASE_FRACTION * length * first_slope;
        let is_lower = is_lower && !has_overshot;
        if is_lower && (trial == 1 || slope >= CURVATURE_CONDITION * first_slope) {
            return Ok(Some((at, length, trial)));
        }
        if is_lower {
            (low, best) = ((length, rise, slope), Some((at, length, trial)));
        } else {
            high = (length, rise, slope);
        }
        length = low.0 + (high.0 - low.0) * next_fraction(low, high);
        x = moved(&from.x, length, &direction);
    }
    Ok(best)
}

/// The fraction of a bracket at which to try next. Each end is a step length, with the rise and the
/// slope there. The zero of the slopes' secant is exact for a parabola, whose end tangents meet
/// half way. If they meet elsewhere, there is a kink near that place.
fn next_fraction((a, at_a, slope_a): (f64, f64, f64), (b, at_b, slope_b): (f64, f64, f64)) -> f64 {
    let tangents_meet = (slope_b - (at_b - at_a) / (b - a)) / (slope_b - slope_a);
    let secant = slope_a / (slope_a - slope_b);
    let fraction = if (0.4..=0.6).contains(&tangents_meet) { secant } else { tangents_meet };
    // On a function that rises exponentially, the tangents meet close to the far end, and the
    // bracket would hardly shrink. So the trial is held near the start.
    let is_steep = a == 0.0 && !(slope_b < -1e6 * slope_a);
    match fraction {
        _ if !(0.0..=1.0).contains(&fraction) => 0.1,
        _ if is_steep => fraction.clamp(1e-3, 0.1),
        _ => fraction.clamp(1e-3, 0.99),
    }
}
