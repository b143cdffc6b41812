//! A line search for the strong Wolfe conditions (Nocedal and Wright 2006, algorithms 3.5 and 3.6).
//!
//! Where a decrease is lost in the value's rounding errors, the slopes decide alone: those are the
//! approximate Wolfe conditions of Hager and Zhang (2005).

use crate::error::Result;
use crate::objective::{Iterate, Line, Objective};
use crate::vector::{difference, dot, equal, moved};

/// Wolfe's c₁: the fraction of the predicted decrease that a step must deliver.
pub(super) const SUFFICIENT_DECREASE: f64 = 1e-4;
/// Wolfe's c₂: a step is good enough when the size of the slope has fallen to this fraction of its
/// size at the start.
const CURVATURE_CONDITION: f64 = 0.6;
/// Wolfe's c₂ where [`Objective::line`] makes trials cheap, so that a closer minimum is worth more
/// of them.
const CHEAP_CURVATURE_CONDITION: f64 = 0.05;
/// The most step lengths that one search tries before it settles for the best so far.
pub(super) const MOST_TRIALS: usize = 40;
/// After this many further trials, a search ends as soon as the gain that it expects is far below
/// the value's rounding error. Until then the slopes alone may guide it.
const TRIALS_BELOW_ROUNDING: usize = 3;
/// The longest step, as a multiple of the first trial. It ends the search on a function that is
/// unbounded below.
const LONGEST_STEP: f64 = 1e9;

/// A step length, with the value and the directional derivative there.
#[derive(Clone, Copy)]
struct Trial {
    step: f64,
    value: f64,
    slope: f64,
    /// The relative error of the value.
    rounding: f64,
}

impl Trial {
    /// The sufficient decrease (Armijo) condition. Where the values tie, it asks instead that the
    /// slope has not turned steeply upwards.
    fn improves_on(self, start: Self) -> bool {
        let lower = self.value < start.value + SUFFICIENT_DECREASE * self.step * start.slope;
        let no_overshoot =
            self.ties_with(start) && self.slope <= -CURVATURE_CONDITION * start.slope;
        (lower || no_overshoot) && self.slope.is_finite()
    }

    /// Whether the two values are equal up to rounding error.
    fn ties_with(self, other: Self) -> bool {
        (self.value - other.value).abs() <= self.rounding * other.value.abs()
    }

    /// Whether this trial is the lower one or, if the values tie, the flatter one.
    fn beats(self, other: Self) -> bool {
        if self.ties_with(other) {
            self.slope.abs() < other.slope.abs()
        } else {
            self.value < other.value
        }
    }

    /// The strong Wolfe conditions.
    fn ends_search(self, start: Self, c2: f64) -> bool {
        self.improves_on(start) && self.slope.abs() <= -c2 * start.slope
    }
}

/// Takes a step from `at` along `direction`: the unit step if it meets the Wolfe conditions, and
/// else the best that a search finds. `None` if no step descends.
pub(crate) fn search(
    objective: &dyn Objective,
    at: &Iterate,
    direction: &[f64],
) -> Result<Option<Iterate>> {
    let start = Trial {
        step: 0.0,
        value: at.value,
        slope: dot(&at.subgradient, direction),
        rounding: objective.rounding(),
    };
    if !(start.slope < 0.0) {
        return Ok(None);
    }
    let full_step = objective.evaluate(moved(&at.x, 1.0, direction))?;
    let first = Trial {
        step: 1.0,
        value: full_step.value,
        slope: dot(&full_step.subgradient, direction),
        ..start
    };
    if first.ends_search(start, CURVATURE_CONDITION) {
        return Ok(Some(full_step));
    }
    let step = with_line(objective, &at.x, &full_step.x, |line, c2| zoom(line, start, first, c2))?;
    if step == 0.0 {
        return Ok(None);
    }
    let next = if step == 1.0 {
        full_step
    } else {
        objective.evaluate_between(&at.x, &full_step.x, step)?
    };
    let no_higher = next.value <= at.value + start.rounding * at.value.abs();
    Ok((next.is_finite() && no_higher && !equal(&next.x, &at.x)).then_some(next))
}

/// A point near the lowest on the ray from `from` through `to`, and no higher than `from`.
pub(crate) fn lowest(objective: &dyn Objective, from: &[f64], to: &[f64]) -> Result<Vec<f64>> {
    let step = with_line(objective, from, to, |line, c2| {
        let (start, first) =
            (trial(line, 0.0, objective.rounding())?, trial(line, 1.0, objective.rounding())?);
        zoom(line, start, first, c2)
    })?;
    Ok(match step {
        0.0 => from.to_vec(),
        1.0 => to.to_vec(),
        _ => moved(from, step, &difference(to, from)),
    })
}

/// The objective's values at `from` and at `to`, by [`Objective::line`] if it has one.
pub(crate) fn values(objective: &dyn Objective, from: &[f64], to: &[f64]) -> Result<(f64, f64)> {
    with_line(objective, from, to, |line, _| Ok((line(0.0)?.0, line(1.0)?.0)))
}

/// Calls `work` with the objective restricted to the line from `from` through `to`, and the Wolfe
/// c₂ that suits the cost of a trial. It uses [`Objective::line`] if there is one, and else full
/// evaluations.
fn with_line<R>(
    objective: &dyn Objective,
    from: &[f64],
    to: &[f64],
    work: impl FnOnce(&mut Line<'_>, f64) -> Result<R>,
) -> Result<R> {
    if let Some(mut line) = objective.line(from, to)? {
        return work(&mut line, CHEAP_CURVATURE_CONDITION);
    }
    let direction = difference(to, from);
    let mut line: Line<'_> = Box::new(|step| {
        let at = objective.evaluate(if step == 1.0 {
            to.to_vec()
        } else {
            moved(from, step, &direction)
        })?;
        Ok((at.value, dot(&at.subgradient, &direction)))
    });
    work(&mut line, CURVATURE_CONDITION)
}

fn trial(line: &mut Line<'_>, step: f64, rounding: f64) -> Result<Trial> {
    line(step).map(|(value, slope)| Trial { step, value, slope, rounding })
}

/// Brackets a minimum and closes in on it. Returns the best step that was found, or 0.
fn zoom(line: &mut Line<'_>, start: Trial, mut latest: Trial, c2: f64) -> Result<f64> {
    let (mut low, mut high, mut best) = (start, None, start);
    for round in 0..MOST_TRIALS {
        if latest.improves_on(start) && latest.beats(best) {
            best = latest;
        }
        if !(start.slope < 0.0) || best.ends_search(start, c2) {
            break;
        }
        if latest.improves_on(start)
            && latest.slope < 0.0
            && (latest.value <= low.value || latest.ties_with(low))
        {
            low = latest;
        } else {
            high = Some(latest);
        }
        let step = match high {
            Some(high) => interpolate(low, high, round),
            None => low.step * (start.slope / (start.slope - low.slope)).abs().clamp(1.5, 8.0),
        };
        let gain_left = (step - low.step) * -low.slope;
        let is_below_rounding = !(gain_left > 0.01 * start.rounding * start.value.abs());
        if step > LONGEST_STEP || is_below_rounding && round >= TRIALS_BELOW_ROUNDING {
            break;
        }
        latest = trial(line, step, start.rounding)?;
    }
    Ok(best.step)
}

/// The next step length to try inside the bracket from `low` to `high`, by safeguarded
/// interpolation.
fn interpolate(low: Trial, high: Trial, round: usize) -> f64 {
    let span = high.step - low.step;
    if high.ties_with(low) && high.slope > 0.0 {
        return low.step + span * low.slope / (low.slope - high.slope);
    }
    let chord = (high.value - low.value) / span;
    // Two estimates of the minimum, as fractions of the bracket. The intersection of the end
    // tangents is exact for a kink, and the zero of the slopes' secant is exact for a parabola.
    let kink = (high.slope - chord) / (high.slope - low.slope);
    let parabola = low.slope / (low.slope - high.slope);
    // It is not known which shape the function has, so every other trial blends the two.
    let fraction = if round.is_multiple_of(2) { (2.0 * kink * parabola).sqrt() } else { kink };
    let convex = low.slope < chord && chord < high.slope && high.slope > 0.0;
    // Both estimates fail on a function that rises exponentially. So while the low end is still the
    // start, every third trial goes at most a tenth of the way.
    let largest_fraction = if round % 3 == 2 && low.step == 0.0 { 0.1 } else { 0.9 };
    low.step
        + span
            * if convex && fraction.is_finite() {
                fraction.clamp(1e-3, largest_fraction)
            } else {
                0.3_f64.min(largest_fraction)
            }
}
