//! Minimises a locally Lipschitz function by the quasisecant method (Bagirov and Ganjehlou 2010)
//! in a variable metric.
//!
//! The shortest quasisecant is found in a metric that L-BFGS updates from every probe, failed ones
//! too. On a smooth function this is a quasi-Newton method, and at kinks the bundle takes over. A *run*
//! is the steps in one such metric.

use super::bundle::Bundle;
use crate::error::Result;
use crate::objective::{Iterate, Objective, Preconditioner};
use crate::solver::lbfgs::{Lbfgs, Rescaling};
use crate::solver::line::SUFFICIENT;
use crate::solver::stopping::{Stop, Tolerance};
use crate::vector::{dot, largest_size, moved, resolution};

/// A step is doubled while the slope keeps this fraction of its steepness.
const STILL_STEEP: f64 = 0.9;
/// After a step, the next probe may be this many times as long, up to the metric's own length.
const GROWTH: f64 = 4.0;
/// A probe that rises this many times more than the subgradient would fall teaches nothing.
const LARGEST_RISE: f64 = 1e3;
/// A probe that rises by more than this fraction of the predicted decrease was too long to join the bundle.
const TOO_LONG: f64 = 0.5;
/// The failed probes after which they are made shorter. Each costs a product with every later metric.
const MOST_FAILURES: usize = 4;
/// Among kinks a learned metric understates the gap by far, so a run goes on to this fraction of the tolerance.
const TOLERANCE_FRACTION: f64 = 1e-5;
/// Runs in a row that must gain nothing before a stop is believed.
const CONFIRMATIONS: usize = 2;
/// The most that a fresh metric is enlarged.
const LARGEST_SCALE: f64 = 1e6;
/// The metric keeps at least this many pairs. What was learned at a kink is lost with its pair, so
/// it keeps more while their steps hold at most so many numbers, up to so many for each unknown.
const FEWEST_PAIRS: usize = 10;
const MEMORY: usize = 1 << 15;
const PAIRS_PER_UNKNOWN: usize = 4;
/// An approach turns to a new metric when this many probes gain only this fraction of what the run has.
const WINDOW: usize = 20;
const SLOW: f64 = 0.1;

fn pair_count(unknowns: usize) -> usize {
    (MEMORY / unknowns.max(1)).min(PAIRS_PER_UNKNOWN * unknowns).max(FEWEST_PAIRS)
}

/// When a run ends for lack of progress: once its latest probes gain at most `tolerance`, or at most a
/// `fraction` of what it has. Those are a `window` of them, or a fifth of all if that is more.
#[derive(Clone, Copy)]
struct Patience {
    window: usize,
    tolerance: Tolerance,
    fraction: f64,
}

/// Takes runs until they gain nothing.
pub(super) fn descend(
    objective: &dyn Objective,
    at: &mut Iterate,
    tolerance: Tolerance,
) -> Result<Stop> {
    let patience = Patience { window: pair_count(at.x.len()), tolerance, fraction: 0.0 };
    take_runs(objective, at, (patience, CONFIRMATIONS), |_, attempt| objective.scaling(attempt))
}

/// Takes short runs, each from the objective's curvature where it begins, until one gains little.
pub(super) fn approach(
    objective: &dyn Objective,
    at: &mut Iterate,
    tolerance: Tolerance,
) -> Result<Stop> {
    let patience = Patience { window: WINDOW, tolerance, fraction: SLOW };
    take_runs(objective, at, (patience, 1), |at, attempt| objective.local_scaling(at, attempt))
}

fn take_runs(
    objective: &dyn Objective,
    at: &mut Iterate,
    (patience, confirmations): (Patience, usize),
    scaling: impl Fn(&Iterate, usize) -> Result<Box<dyn Preconditioner>>,
) -> Result<Stop> {
    let (first_value, tolerance) = (at.value.abs(), patience.tolerance);
    let (mut attempt, mut idle) = (0, 0);
    while idle < confirmations {
        let (before, initial) = (at.value, scaling(at, attempt)?);
        // Where the value has collapsed, as on separable data, the curvature has gone with it.
        let collapse = first_value / at.value.abs();
        let scale = if collapse.is_nan() { 1.0 } else { collapse.clamp(1.0, LARGEST_SCALE) };
        let scale = scale / initial.squared_norm(&at.subgradient).sqrt().max(1.0);
        let scale = scale.max(least_scale(at, &*initial, tolerance));
        let metric = Lbfgs::new(initial, scale, Rescaling::WhereSmooth, pair_count(at.x.len()));
        if !run(objective, at, metric, patience)? {
            return Ok(Stop::Limit);
        }
        idle = if before - at.value > tolerance.gap(at.value) { 0 } else { idle + 1 };
        attempt += 1;
    }
    Ok(Stop::Converged)
}

/// The multiple of a preconditioner whose step neither the point nor the value loses to rounding.
fn least_scale(at: &Iterate, initial: &dyn Preconditioner, tolerance: Tolerance) -> f64 {
    let mut step = at.subgradient.clone();
    initial.apply(&mut step);
    let of_point = resolution(&at.x) / largest_size(&step);
    let of_value = 100.0 * negligible(at, tolerance) / dot(&step, &at.subgradient);
    Some(of_point.max(of_value)).filter(|scale| scale.is_finite()).unwrap_or(0.0)
}

/// The predicted decrease at which a run ends.
fn negligible(at: &Iterate, tolerance: Tolerance) -> f64 {
    (TOLERANCE_FRACTION * tolerance.gap(at.value)).max(f64::EPSILON * at.value.abs())
}

/// Steps until `metric` predicts no further decrease, or `patience` ends. Returns false if the
/// objective called a halt.
fn run(
    objective: &dyn Objective,
    at: &mut Iterate,
    mut metric: Lbfgs,
    patience: Patience,
) -> Result<bool> {
    let (mut bundle, mut length) = (Bundle::new(at), 1.0);
    let (first_value, mut checked_value, mut next_check) = (at.value, at.value, patience.window);
    for probes in 0.. {
        if probes >= next_check {
            let little = patience.fraction * (first_value - at.value);
            if checked_value - at.value <= little.max(patience.tolerance.gap(at.value)) {
                break;
            }
            (checked_value, next_check) = (at.value, probes + patience.window.max(probes / 4));
        }
        let images: Vec<_> = bundle.members().iter().map(|member| metric.apply(member)).collect();
        bundle.weigh(&images);
        let (shortest, ascent) = (bundle.combine(bundle.members()), bundle.combine(&images));
        let (decrease, steepest) = (dot(&shortest, &ascent), dot(&bundle.members()[0], &images[0]));
        let negligible = negligible(at, patience.tolerance);
        if !(length * steepest > negligible && steepest.is_finite()) {
            break;
        }
        if !(decrease > negligible) || bundle.added >= MOST_FAILURES {
            (bundle, length) = (Bundle::new(at), 0.1 * length);
            continue;
        }

        let mut probe = objective.evaluate(moved(&at.x, -length, &ascent))?;
        let rise = probe.value - at.value;
        if !(probe.is_finite() && rise <= LARGEST_RISE * length * steepest) {
            (bundle, length) = (Bundle::new(at), 0.1 * length);
        } else if rise < -SUFFICIENT * length * decrease {
            while dot(&probe.subgradient, &ascent) > STILL_STEEP * decrease {
                let further = objective.evaluate(moved(&at.x, -2.0 * length, &ascent))?;
                if !(further.is_finite() && further.value < probe.value) {
                    break;
                }
                (probe, length) = (further, 2.0 * length);
            }
            metric.update(at, &probe);
            *at = probe;
            if !objective.stepped(at)? {
                return Ok(false);
            }
            (bundle, length) = (Bundle::new(at), (GROWTH * length).min(1.0));
        } else {
            metric.update(at, &probe);
            if rise > TOO_LONG * length * decrease {
                (bundle, length) = (Bundle::new(at), 0.5 * length);
            } else {
                bundle.add(at, probe, length, &shortest, decrease);
            }
        }
    }
    Ok(true)
}
