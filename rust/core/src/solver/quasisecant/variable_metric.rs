//! Minimises a locally Lipschitz function by the quasisecant method (Bagirov and Ganjehlou 2010) in
//! a variable metric.
//!
//! The shortest vector v̄ in the bundle's convex hull is found in a metric H, an inverse Hessian
//! estimate that BFGS updates from the probes, failed ones too. A probe lies at x − length·H·v̄. On
//! a smooth function this is a quasi-Newton method, and at kinks the bundle takes over.
//!
//! A *run* is the steps from one restart of the metric to the next. A *quick* run keeps few BFGS
//! pairs and a small bundle. A *thorough* run has more memory, and allows more failed probes.

use super::bundle::Bundle;
use crate::error::Result;
use crate::objective::{Iterate, Objective, Preconditioner};
use crate::solver::bfgs::{Bfgs, InverseHessian, Lbfgs, Rescaling};
use crate::solver::line::SUFFICIENT_DECREASE;
use crate::solver::stopping::{Stop, Tolerance};
use crate::vector::{dot, largest_size, moved, resolution};

/// A step is doubled while the slope at its end is steeper than this fraction of the slope that the
/// bundle predicted.
const DOUBLING_SLOPE_FRACTION: f64 = 0.9;
/// After a step, the length of the next probe grows by this factor, up to 1, which is the full
/// quasi-Newton step.
const LENGTH_GROWTH_FACTOR: f64 = 4.0;
/// A probe is discarded if the value rises by more than this multiple of the decrease that the
/// bundle's oldest member predicts, unless it has met a steep kink. It is too far off to inform the
/// metric.
const LARGEST_RISE: f64 = 1e3;
/// Among kinks a learned metric greatly understates the distance to the minimum, so a run goes on
/// until the predicted decrease is this fraction of the tolerance.
const TOLERANCE_FRACTION: f64 = 1e-5;
/// The largest factor by which a fresh metric is enlarged because the value has fallen.
const LARGEST_SCALE: f64 = 1e6;
/// The fewest BFGS pairs that a run asks for. What the metric learned at a kink is lost with its
/// pair, so a run asks for as many as its memory holds.
const FEWEST_PAIRS: usize = 10;
/// The most BFGS pairs for each unknown in a quick run, unless that is below [`FEWEST_PAIRS`].
const PAIRS_PER_UNKNOWN: usize = 4;
/// The memory of a quick run's metric, as BFGS pairs times unknowns. More memory saves probes, and
/// makes each cost more.
const QUICK_MEMORY: usize = 1 << 15;
/// The memory of a thorough run's metric, as BFGS pairs times unknowns.
const THOROUGH_MEMORY: usize = 1 << 17;
/// A quick run ends once a window of probes gains at most this fraction: in [`approach`], of what
/// the run has gained so far, and in [`descend`], of the value.
const SLOW_GAIN_FRACTION: f64 = 0.1;
/// The number of thorough runs in a row that must gain no more than the tolerance before the
/// descent counts as converged.
const CONFIRMATIONS: usize = 2;

/// The settings of a run.
#[derive(Clone, Copy)]
struct Effort {
    tolerance: Tolerance,
    /// The most L-BFGS pairs that the metric keeps. `None` keeps the full BFGS matrix.
    pairs: Option<usize>,
    /// The most quasisecants in the bundle. Each costs a product with the metric at every probe.
    members: usize,
    /// After this many failed probes at one length, the bundle is reset and the length is cut.
    failures: usize,
    /// If a probe raises the value by more than this multiple of the predicted decrease, it does
    /// not join the bundle. The bundle is reset and the length is halved.
    too_long: f64,
    /// Progress is checked after this many probes, or after a quarter of those so far if that is
    /// more.
    window: usize,
}

impl Effort {
    /// The settings of a quick run, whose limited-memory metric keeps each step cheap.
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

    /// The settings of a thorough run. It allows more failed probes, since where as many smooth
    /// pieces meet as there are unknowns, no direction descends until each piece has been probed.
    fn thorough(unknowns: usize, tolerance: Tolerance) -> Self {
        let quick = Self::quick(unknowns, tolerance);
        let (pairs, most) =
            ((THOROUGH_MEMORY / unknowns).max(FEWEST_PAIRS), Bundle::capacity(unknowns));
        // With so few unknowns, the full matrix costs no more than the pairs would.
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

/// Takes one quick run, which is enough for most functions, and then thorough runs until
/// [`CONFIRMATIONS`] in a row gain no more than the tolerance.
pub(super) fn descend(
    objective: &dyn Objective,
    at: &mut Iterate,
    tolerance: Tolerance,
) -> Result<Stop> {
    let (first_value, unknowns) = (at.value, at.x.len().max(1));
    let (mut effort, mut attempt, mut fruitless_runs) = (Effort::quick(unknowns, tolerance), 0, 0);
    while fruitless_runs < CONFIRMATIONS {
        let (before, is_quick) = (at.value, attempt == 0);
        let metric = fresh_metric(at, first_value, objective.scaling(attempt)?, effort);
        // Slow progress ends the quick run only after a probe for each unknown, since a thorough
        // run's metric would need that many before it could be any better.
        let least_gain = |probes, value: f64| match is_quick && probes >= unknowns {
            true => SLOW_GAIN_FRACTION * value.abs(),
            false => 0.0,
        };
        if !run(objective, at, metric, effort, least_gain)? {
            return Ok(Stop::Limit);
        }
        fruitless_runs = if is_quick || before - at.value > tolerance.gap(at.value) {
            0
        } else {
            fruitless_runs + 1
        };
        (effort, attempt) = (Effort::thorough(unknowns, tolerance), attempt + 1);
    }
    Ok(Stop::Converged)
}

/// Takes quick runs until one gains no more than the tolerance. Each run's metric starts from the
/// objective's curvature at the point where the run begins. Progress is measured over a `window` of
/// probes.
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
        if !run(objective, at, metric, effort, |_, value| SLOW_GAIN_FRACTION * (before - value))? {
            return Ok(Stop::Limit);
        }
        if !(before - at.value > tolerance.gap(at.value)) {
            break;
        }
    }
    Ok(Stop::Converged)
}

/// The metric with which a run starts: a multiple of the preconditioner `initial`. `first_value` is
/// the value at which the whole descent began.
fn fresh_metric(
    at: &Iterate,
    first_value: f64,
    initial: Box<dyn Preconditioner>,
    effort: Effort,
) -> Box<dyn InverseHessian> {
    // Where the value has fallen by a large factor, as on separable data, so has the curvature. The
    // metric is an inverse curvature, so it grows by that factor.
    let value_ratio = (first_value / at.value).abs();
    let scale = if value_ratio.is_nan() { 1.0 } else { value_ratio.clamp(1.0, LARGEST_SCALE) };
    let least = least_scale(at, &*initial, effort.tolerance);
    let Some(pairs) = effort.pairs else {
        return Box::new(Bfgs::new(&*initial, scale.max(least), at.x.len()));
    };
    // L-BFGS takes the scale of all its steps from the first probe. On a steep function that probe
    // would land too far away to give a useful scale, so the scale is divided by the subgradient's
    // norm.
    let scale = scale / initial.squared_norm(&at.subgradient).sqrt().max(1.0);
    Box::new(Lbfgs::new(initial, scale.max(least), Rescaling::WhereSmooth, pairs))
}

/// The smallest multiple of the preconditioner whose step changes both the point and the value by
/// clearly more than rounding error.
fn least_scale(at: &Iterate, initial: &dyn Preconditioner, tolerance: Tolerance) -> f64 {
    let mut step = at.subgradient.clone();
    initial.apply(&mut step);
    let to_move_point = resolution(&at.x) / largest_size(&step);
    let to_change_value = 100.0 * negligible(at, tolerance) / dot(&step, &at.subgradient);
    Some(to_move_point.max(to_change_value)).filter(|scale| scale.is_finite()).unwrap_or(0.0)
}

/// The predicted decrease at which a run ends.
fn negligible(at: &Iterate, tolerance: Tolerance) -> f64 {
    (TOLERANCE_FRACTION * tolerance.gap(at.value)).max(f64::EPSILON * at.value.abs())
}

/// Takes steps until `metric` predicts no further decrease, or until a window of probes gains no
/// more than the tolerance or `least_gain(probes so far, value)`. Returns false if
/// [`Objective::stepped`] allowed no further step.
fn run(
    objective: &dyn Objective,
    at: &mut Iterate,
    mut metric: Box<dyn InverseHessian>,
    effort: Effort,
    least_gain: impl Fn(usize, f64) -> f64,
) -> Result<bool> {
    let (mut bundle, mut length) = (Bundle::new(at), 1.0);
    let (mut checked_value, mut next_check) = (at.value, effort.window);
    // The last probe's rise per unit of length if that probe was discarded, and else infinity.
    let mut discarded_rate = f64::INFINITY;
    for probes in 0.. {
        // Progress is not checked while the bundle is growing, since it may be about to find a
        // descent direction.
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
        let (decrease, oldest_decrease) =
            (dot(&shortest, &ascent), dot(&bundle.members()[0], &images[0]));
        let negligible = negligible(at, effort.tolerance);
        if !(length * oldest_decrease > negligible && oldest_decrease.is_finite()) {
            break;
        }
        if !(decrease > negligible) || bundle.added >= effort.failures {
            (bundle, length) = (Bundle::new(at), 0.1 * length);
            continue;
        }

        let mut probe = objective.evaluate(moved(&at.x, -length, &ascent))?;
        let rise = probe.value - at.value;
        // Beyond a steep kink the value rises at about the same rate under a shorter probe, whereas
        // on a smooth curve the rate falls with the length.
        let is_kink = rise / length > 0.5 * std::mem::replace(&mut discarded_rate, f64::INFINITY);
        if !(probe.is_finite() && (is_kink || rise <= LARGEST_RISE * length * oldest_decrease)) {
            (bundle, length, discarded_rate) = (Bundle::new(at), 0.1 * length, rise / length);
        } else if rise < -SUFFICIENT_DECREASE * length * decrease {
            while dot(&probe.subgradient, &ascent) > DOUBLING_SLOPE_FRACTION * decrease {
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
            (bundle, length) = (Bundle::new(at), (LENGTH_GROWTH_FACTOR * length).min(1.0));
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
