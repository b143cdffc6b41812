//! Proximal Newton steps (Lee, Sun and Saunders 2014) on a smooth loss plus a [`Term`] for each unknown.
//!
//! A step goes towards the minimum of a quadratic model of the loss plus the exact penalty, so it sets
//! weights to exactly zero. The model begins as a diagonal with BFGS updates. It becomes the Hessian
//! when progress is slow, and the steps have cost as much as that does.

mod metric;
mod subproblem;
mod term;

pub(crate) use metric::{Hessian, Metric};
pub(crate) use term::{Term, penalty};

use super::line::{MOST_TRIALS, SUFFICIENT};
use super::stopping::Stop;
use crate::error::Result;
use crate::objective::ROUNDING;
use crate::vector::{all_finite, difference, dot, moved};

/// Progress is slow when a step leaves more than this fraction of the predicted decrease.
const SLOW: f64 = 0.05;
/// A diagonal is measured again after this many steps.
const DIAGONAL_AGE: usize = 6;
/// Steps in one unknown at a time may promise this many times too much, since columns are alike.
const OVERSTATEMENT: f64 = 10.0;
/// What a full step leaves of the damping. A shortened one raises it in proportion.
const RELAXATION: f64 = 0.25;
const LEAST_DAMPING: f64 = 1e-14;
/// The fraction of the slope that a shortened step may keep.
const WOLFE: f64 = 0.9;
/// The fraction of the predicted decrease that a step must gain if it ends on a rise as steep as its descent was.
const BOUNCE: f64 = 0.1;
/// After this many steps that lower neither the value nor the prediction, rounding errors rule.
const MOST_IDLE: usize = 10;

/// A smooth loss at one point.
#[derive(Clone)]
pub(crate) struct Point {
    pub x: Vec<f64>,
    pub loss: f64,
    pub gradient: Vec<f64>,
    /// How far the loss lies above a tangent of the true one, if it is smoothed.
    pub slack: f64,
    /// The mean size of the rows' curvature.
    pub curvature: f64,
}

impl Point {
    /// A typical curvature in a column of unit spread. Where no row has any, the value sets the scale.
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

    /// The work of an evaluation.
    fn cost(&self) -> f64;

    /// The Hessian and whether it is exact, unless it would cost more than `budget`.
    fn dense(&self, at: &Point, budget: f64) -> Result<Option<(Hessian, bool)>>;

    fn diagonal(&self, at: &Point) -> Result<Hessian>;

    /// Hears of each step, and returns whether another one may be taken.
    fn stepped(&self, value: f64) -> bool;
}

/// What is known of the distance to the minimum.
#[derive(Clone, Copy)]
pub(crate) struct Outlook {
    pub value: f64,
    /// The decrease that the model predicts, now and before the first step.
    pub decrement: f64,
    pub first_decrement: f64,
    /// That of the last step, if the model is too poor to be believed alone. Else zero.
    pub last_decrease: f64,
}

/// Moves `at` until it `is_done`. Returns why it ended, and the number of steps.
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
            // A metric that was measured elsewhere, or heavy damping, can hide any decrease.
            let plain = subproblem::by_coordinates(spreads, scale, terms, at) / OVERSTATEMENT;
            if !is_fresh && !is_done(at, Outlook { decrement: plain, ..outlook }) {
                is_fresh = measure(objective, at, metric, Need::Now)?;
                continue;
            }
            let changes = target.iter().zip(&at.x).zip(&damping);
            let damped: f64 = changes.map(|((to, from), more)| more * (to - from).powi(2)).sum();
            if damped > decrement && metric.damping > LEAST_DAMPING {
                metric.damping = LEAST_DAMPING.max(0.01 * metric.damping);
                continue;
            }
            // A shortened step leaves weights near zero that belong on it.
            let is_stray = |(&to, &from): (&f64, &f64)| to == 0.0 && from != 0.0;
            if last_length == 1.0 || idle > 0 || !target.iter().zip(&at.x).any(is_stray) {
                return Ok((Stop::Converged, steps));
            }
        } else if !is_fresh && !(decrement <= SLOW * last_decrement) {
            is_fresh = measure(objective, at, metric, Need::IfDue)?;
            if is_fresh {
                continue;
            }
        }

        let found = if idle < MOST_IDLE { search(objective, at, target)? } else { None };
        let Some((next, length, trials)) = found else {
            if idle > MOST_IDLE {
                return Ok((Stop::Stalled, steps));
            }
            // The model may be at fault, so it gets one more try.
            is_fresh = measure(objective, at, metric, Need::AtAnyCost)?;
            last_decrease = 0.0;
            idle = if idle < MOST_IDLE - 1 { MOST_IDLE - 1 } else { usize::MAX };
            continue;
        };
        let decrease = value - next.loss - penalty(terms, &next.x);
        if decrease > ROUNDING * value.abs() || decrement < 0.5 * least_decrement {
            (least_decrement, idle) = (decrement, 0);
        } else {
            idle += 1;
        }
        let factor = if length < 1.0 { length.max(0.05).recip() } else { RELAXATION };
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

/// How badly the curvature must be measured again.
#[derive(Clone, Copy, PartialEq)]
enum Need {
    /// If the steps since the last time have paid for it.
    IfDue,
    /// At least its diagonal.
    Now,
    AtAnyCost,
}

/// Returns whether it did.
fn measure(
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
    } else if need != Need::IfDue || !metric.is_dense() && metric.age >= DIAGONAL_AGE {
        metric.replace(objective.diagonal(at)?, need != Need::IfDue);
    } else {
        return Ok(false);
    }
    Ok(true)
}

/// A point on the way to `target` that is enough lower, its fraction of the way, and the trials it took.
///
/// Along the way, the penalty is replaced by its chord, which lies above it and is smooth.
fn search(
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
            (false, _) => rise <= SUFFICIENT * length * first_slope,
        };
        // Under half the true curvature, steps would bounce between the two sides of a valley.
        let has_bounced =
            trial == 1 && slope > -WOLFE * first_slope && rise > BOUNCE * length * first_slope;
        let is_lower = is_lower && !has_bounced;
        if is_lower && (trial == 1 || slope >= WOLFE * first_slope) {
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

/// Where in a bracket to try next. The secant of the slopes is exact for a parabola, whose tangents
/// meet half way. If they meet elsewhere, there is a kink near that place.
fn next_fraction((a, at_a, slope_a): (f64, f64, f64), (b, at_b, slope_b): (f64, f64, f64)) -> f64 {
    let meeting = (slope_b - (at_b - at_a) / (b - a)) / (slope_b - slope_a);
    let secant = slope_a / (slope_a - slope_b);
    let fraction = if (0.4..=0.6).contains(&meeting) { secant } else { meeting };
    // The tangent of an exponential hardly leaves the far end.
    let is_steep = a == 0.0 && !(slope_b < -1e6 * slope_a);
    match fraction {
        _ if !(0.0..=1.0).contains(&fraction) => 0.1,
        _ if is_steep => fraction.clamp(1e-3, 0.1),
        _ => fraction.clamp(1e-3, 0.99),
    }
}
