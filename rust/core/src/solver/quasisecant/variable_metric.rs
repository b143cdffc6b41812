//! Minimises a locally Lipschitz function by the quasisecant method (Bagirov and Ganjehlou 2010)
//! in a variable metric.
//!
//! The shortest quasisecant is found in a metric that BFGS updates from every probe, failed ones
//! too. On a smooth function this is a quasi-Newton method, and at kinks the bundle takes over. A *run*
//! is the steps in one such metric.

use super::bundle::Bundle;
use crate::error::Result;
use crate::objective::{Iterate, Objective, Preconditioner};
use crate::solver::bfgs::{Bfgs, InverseHessian, Lbfgs, Rescaling};
use crate::solver::line::SUFFICIENT;
use crate::solver::stopping::{Stop, Tolerance};
use crate::vector::{dot, largest_size, moved, resolution};

/// A step is doubled while the slope keeps this fraction of its steepness.
const STILL_STEEP: f64 = 0.9;
/// After a step, the next probe may be this many times as long, up to the metric's own length.
const GROWTH: f64 = 4.0;
/// A probe that rises this many times more than the subgradient would fall teaches nothing.
const LARGEST_RISE: f64 = 1e3;
/// Among kinks a learned metric understates the gap by far, so a run goes on to this fraction of the tolerance.
const TOLERANCE_FRACTION: f64 = 1e-5;
/// The most that a fresh metric is enlarged.
const LARGEST_SCALE: f64 = 1e6;
/// What was learned at a kink is lost with its pair, so a metric keeps as many as its memory holds. It
/// keeps at least this many, and in a quick run at most this many for each unknown.
const FEWEST_PAIRS: usize = 10;
const PAIRS_PER_UNKNOWN: usize = 4;
/// The numbers in the steps of all pairs, in a quick run and in a thorough one.
const QUICK_MEMORY: usize = 1 << 15;
const THOROUGH_MEMORY: usize = 1 << 17;
/// A run is slow if its latest probes gain only this fraction: in an approach, of what the run has
/// gained, and before the thorough runs, of the value.
const SLOW: f64 = 0.1;
/// Thorough runs in a row that must gain nothing before a stop is believed.
const CONFIRMATIONS: usize = 2;

/// How a run spends its probes.
#[derive(Clone, Copy)]
struct Effort {
    tolerance: Tolerance,
    /// The pairs that the metric keeps. `None` keeps the whole matrix.
    pairs: Option<usize>,
    /// The most quasisecants in the bundle. Each costs a product with the metric at every probe.
    members: usize,
    /// The failed probes after which they are made shorter.
    failures: usize,
    /// A probe that rises by this multiple of the predicted decrease is too long to join the bundle.
    too_long: f64,
    /// Progress is checked after this many probes, or after a quarter of those so far if that is more.
    window: usize,
}

impl Effort {
    /// Steps that cost a small multiple of the unknowns.
    fn quick(unknowns: usize, tolerance: Tolerance) -> Self {
        let pairs = (QUICK_MEMORY / unknowns).min(PAIRS_PER_UNKNOWN * unknowns).max(FEWEST_PAIRS);
        Self {
            tolerance,
            pairs: Some(pairs),
            members: 5,
            failures: 4,
            too_long: 0.5,
            window: pairs,
        }
    }

    /// Where as many pieces meet as there are unknowns, no direction descends until each was probed.
    fn thorough(unknowns: usize, tolerance: Tolerance) -> Self {
        let quick = Self::quick(unknowns, tolerance);
        let (pairs, most) =
            ((THOROUGH_MEMORY / unknowns).max(FEWEST_PAIRS), Bundle::capacity(unknowns));
        // The whole matrix then costs no more than the pairs would.
        if unknowns <= 2 * pairs {
            let window = usize::MAX;
            return Self {
                pairs: None,
                members: most,
                failures: most,
                too_long: 2.0,
                window,
                ..quick
            };
        }
        Self { pairs: Some(pairs), failures: unknowns + 3, too_long: 2.0, window: pairs, ..quick }
    }
}

/// Takes one quick run, which does for most functions, and then thorough ones until they gain nothing.
pub(super) fn descend(
    objective: &dyn Objective,
    at: &mut Iterate,
    tolerance: Tolerance,
) -> Result<Stop> {
    let (first_value, unknowns) = (at.value, at.x.len().max(1));
    let (mut effort, mut attempt, mut idle) = (Effort::quick(unknowns, tolerance), 0, 0);
    while idle < CONFIRMATIONS {
        let (before, is_quick) = (at.value, attempt == 0);
        let metric = fresh_metric(at, first_value, objective.scaling(attempt)?, effort);
        // A larger metric would need a probe for each unknown before it could be any better.
        let least_gain = |probes, value: f64| match is_quick && probes >= unknowns {
            true => SLOW * value.abs(),
            false => 0.0,
        };
        if !run(objective, at, metric, effort, least_gain)? {
            return Ok(Stop::Limit);
        }
        idle = if is_quick || before - at.value > tolerance.gap(at.value) { 0 } else { idle + 1 };
        (effort, attempt) = (Effort::thorough(unknowns, tolerance), attempt + 1);
    }
    Ok(Stop::Converged)
}

/// Takes quick runs, each from the objective's curvature where it begins, until one gains nothing.
/// Progress is measured over a `window` of probes.
pub(super) fn approach(
    objective: &dyn Objective,
    at: &mut Iterate,
    tolerance: Tolerance,
    window: usize,
) -> Result<Stop> {
    let effort = Effort { window, ..Effort::quick(at.x.len().max(1), tolerance) };
    let first_value = at.value;
    for attempt in 0.. {
        let before = at.value;
        let metric = fresh_metric(at, first_value, objective.local_scaling(at, attempt)?, effort);
        if !run(objective, at, metric, effort, |_, value| SLOW * (before - value))? {
            return Ok(Stop::Limit);
        }
        if !(before - at.value > tolerance.gap(at.value)) {
            break;
        }
    }
    Ok(Stop::Converged)
}

/// A multiple of `initial`, for a descent that began at `first_value`.
fn fresh_metric(
    at: &Iterate,
    first_value: f64,
    initial: Box<dyn Preconditioner>,
    effort: Effort,
) -> Box<dyn InverseHessian> {
    // Where the value has collapsed, as on separable data, the curvature has gone with it.
    let collapse = (first_value / at.value).abs();
    let scale = if collapse.is_nan() { 1.0 } else { collapse.clamp(1.0, LARGEST_SCALE) };
    let least = least_scale(at, &*initial, effort.tolerance);
    let Some(pairs) = effort.pairs else {
        return Box::new(Bfgs::new(&*initial, scale.max(least), at.x.len()));
    };
    // The first probe sets the scale of all steps. On a steep function it would land too far off to.
    let scale = scale / initial.squared_norm(&at.subgradient).sqrt().max(1.0);
    Box::new(Lbfgs::new(initial, scale.max(least), Rescaling::WhereSmooth, pairs))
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

/// Steps until `metric` predicts no further decrease, or until a window of probes gains no more than the
/// tolerance or the `least_gain` for their count and the value. Returns false if the objective called a halt.
fn run(
    objective: &dyn Objective,
    at: &mut Iterate,
    mut metric: Box<dyn InverseHessian>,
    effort: Effort,
    least_gain: impl Fn(usize, f64) -> f64,
) -> Result<bool> {
    let (mut bundle, mut length) = (Bundle::new(at), 1.0);
    let (mut checked_value, mut next_check) = (at.value, effort.window);
    // The rate at which the last probe rose, if that was too much to learn from.
    let mut wild_rate = f64::INFINITY;
    for probes in 0.. {
        // A bundle that is still growing may be about to find its direction.
        if probes >= next_check && bundle.added == 0 {
            let least = least_gain(probes, at.value).max(effort.tolerance.gap(at.value));
            if checked_value - at.value <= least {
                break;
            }
            (checked_value, next_check) = (at.value, probes + effort.window.max(probes / 4));
        }
        let images: Vec<_> = bundle.members().iter().map(|member| metric.apply(member)).collect();
        bundle.weigh(&images);
        let (shortest, ascent) = (bundle.combine(bundle.members()), bundle.combine(&images));
        let (decrease, steepest) = (dot(&shortest, &ascent), dot(&bundle.members()[0], &images[0]));
        let negligible = negligible(at, effort.tolerance);
        if !(length * steepest > negligible && steepest.is_finite()) {
            break;
        }
        if !(decrease > negligible) || bundle.added >= effort.failures {
            (bundle, length) = (Bundle::new(at), 0.1 * length);
            continue;
        }

        let mut probe = objective.evaluate(moved(&at.x, -length, &ascent))?;
        let rise = probe.value - at.value;
        // A steep kink, unlike a curve, rises at the same rate under a shorter probe.
        let is_kink = rise / length > 0.5 * std::mem::replace(&mut wild_rate, f64::INFINITY);
        if !(probe.is_finite() && (is_kink || rise <= LARGEST_RISE * length * steepest)) {
            (bundle, length, wild_rate) = (Bundle::new(at), 0.1 * length, rise / length);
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
            if rise > effort.too_long * length * decrease {
                (bundle, length) = (Bundle::new(at), 0.5 * length);
            } else {
                bundle.limit(effort.members);
                bundle.add(at, probe, length, &shortest, decrease);
            }
        }
    }
    Ok(true)
}
