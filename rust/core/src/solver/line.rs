//! A line search for the strong Wolfe conditions (Nocedal and Wright 2006, algorithms 3.5 and 3.6).
//!
//! Where a decrease is lost in the value's rounding errors, the slopes decide alone: those are the
//! approximate Wolfe conditions of Hager and Zhang (2005).

use crate::error::Result;
use crate::objective::{Iterate, Line, Objective};
use crate::vector::{difference, dot, equal, moved};

/// Wolfe's c₁: the fraction of the predicted decrease that a step must deliver.
pub(super) const SUFFICIENT: f64 = 1e-4;
/// Wolfe's c₂: a step is good enough when the slope has lost all but this fraction of its steepness.
const CURVATURE_CONDITION: f64 = 0.6;
/// The same for trials that cost little, where a closer minimum is worth more of them.
const CHEAP_CURVATURE_CONDITION: f64 = 0.05;
pub(super) const MOST_TRIALS: usize = 40;
/// The trials that may go by slopes alone.
const BLIND_TRIALS: usize = 3;
/// How far past the first trial a search may go. A function can be unbounded.
const LONGEST: f64 = 1e9;

#[derive(Clone, Copy)]
struct Trial {
    step: f64,
    value: f64,
    slope: f64,
    /// The relative error of the value.
    rounding: f64,
}

impl Trial {
    fn improves_on(self, start: Self) -> bool {
        let lower = self.value < start.value + SUFFICIENT * self.step * start.slope;
        let no_overshoot =
            self.ties_with(start) && self.slope <= -CURVATURE_CONDITION * start.slope;
        (lower || no_overshoot) && self.slope.is_finite()
    }

    fn ties_with(self, other: Self) -> bool {
        (self.value - other.value).abs() <= self.rounding * other.value.abs()
    }

    fn beats(self, other: Self) -> bool {
        if self.ties_with(other) {
            self.slope.abs() < other.slope.abs()
        } else {
            self.value < other.value
        }
    }

    fn ends_search(self, start: Self, flat: f64) -> bool {
        self.improves_on(start) && self.slope.abs() <= -flat * start.slope
    }
}

/// Takes a step from `at` along `direction`, whole if that is good. `None` if nothing descends.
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
    let whole = objective.evaluate(moved(&at.x, 1.0, direction))?;
    let first =
        Trial { step: 1.0, value: whole.value, slope: dot(&whole.subgradient, direction), ..start };
    if first.ends_search(start, CURVATURE_CONDITION) {
        return Ok(Some(whole));
    }
    let step = along(objective, &at.x, &whole.x, |line, flat| zoom(line, start, first, flat))?;
    if step == 0.0 {
        return Ok(None);
    }
    let next =
        if step == 1.0 { whole } else { objective.evaluate_between(&at.x, &whole.x, step)? };
    let no_higher = next.value <= at.value + start.rounding * at.value.abs();
    Ok((next.is_finite() && no_higher && !equal(&next.x, &at.x)).then_some(next))
}

/// A point near the lowest on the ray from `from` through `to`, and no higher than `from`.
pub(crate) fn lowest(objective: &dyn Objective, from: &[f64], to: &[f64]) -> Result<Vec<f64>> {
    let step = along(objective, from, to, |line, flat| {
        let (start, first) =
            (trial(line, 0.0, objective.rounding())?, trial(line, 1.0, objective.rounding())?);
        zoom(line, start, first, flat)
    })?;
    Ok(match step {
        0.0 => from.to_vec(),
        1.0 => to.to_vec(),
        _ => moved(from, step, &difference(to, from)),
    })
}

/// The values at two points.
pub(crate) fn values(objective: &dyn Objective, from: &[f64], to: &[f64]) -> Result<(f64, f64)> {
    along(objective, from, to, |line, _| Ok((line(0.0)?.0, line(1.0)?.0)))
}

/// Runs `work` on the cheap restriction if there is one, and else on whole evaluations.
fn along<R>(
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
fn zoom(line: &mut Line<'_>, start: Trial, mut latest: Trial, flat: f64) -> Result<f64> {
    let (mut low, mut high, mut best) = (start, None, start);
    for round in 0..MOST_TRIALS {
        if latest.improves_on(start) && latest.beats(best) {
            best = latest;
        }
        if !(start.slope < 0.0) || best.ends_search(start, flat) {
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
            Some(high) => between(low, high, round),
            None => low.step * (start.slope / (start.slope - low.slope)).abs().clamp(1.5, 8.0),
        };
        let gain_left = (step - low.step) * -low.slope;
        let invisible = !(gain_left > 0.01 * start.rounding * start.value.abs());
        if step > LONGEST || invisible && round >= BLIND_TRIALS {
            break;
        }
        latest = trial(line, step, start.rounding)?;
    }
    Ok(best.step)
}

/// A guess at the minimum inside a bracket.
fn between(low: Trial, high: Trial, round: usize) -> f64 {
    let span = high.step - low.step;
    if high.ties_with(low) && high.slope > 0.0 {
        return low.step + span * low.slope / (low.slope - high.slope);
    }
    let chord = (high.value - low.value) / span;
    // Where the tangents meet suits a kink, and where the slopes' chord is zero suits a parabola.
    let kink = (high.slope - chord) / (high.slope - low.slope);
    let parabola = low.slope / (low.slope - high.slope);
    let fraction = if round.is_multiple_of(2) { (2.0 * kink * parabola).sqrt() } else { kink };
    let convex = low.slope < chord && chord < high.slope && high.slope > 0.0;
    // An exponential wall fools both, so every third guess closes in from the far end.
    let most = if round % 3 == 2 && low.step == 0.0 { 0.1 } else { 0.9 };
    low.step
        + span
            * if convex && fraction.is_finite() {
                fraction.clamp(1e-3, most)
            } else {
                0.3_f64.min(most)
            }
}
