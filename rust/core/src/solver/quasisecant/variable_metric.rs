//! Minimises a locally Lipschitz function by the quasisecant method (Bagirov and Ganjehlou 2010)
//! in a variable metric.
//!
//! The shortest quasisecant is found in a metric that BFGS updates from every probe, failed ones
//! too. On a smooth function this is a quasi-Newton method, and at kinks the bundle takes over.

use super::bundle::Bundle;
use crate::error::Result;
use crate::objective::{Iterate, Objective, Preconditioner};
use crate::solver::bfgs::{Bfgs, InverseHessian, Lbfgs};
use crate::solver::line::SUFFICIENT;
use crate::solver::stopping::{Stop, Tolerance};
use crate::vector::{dot, largest_size, moved, resolution};

/// A step is doubled while the slope keeps this fraction of its steepness.
const STILL_STEEP: f64 = 0.7;
/// A probe that rises this many times more than the subgradient would fall teaches nothing.
const LARGEST_RISE: f64 = 1e3;
/// A probe that rises this many times more than the predicted decrease was too long to join the bundle.
const TOO_LONG: f64 = 2.0;
/// Among kinks a learned metric understates the gap by far, so a run goes on to this fraction of the tolerance.
const TOLERANCE_FRACTION: f64 = 1e-5;
/// Runs in a row, each in a fresh metric, that must gain nothing before a stop is believed.
const CONFIRMATIONS: usize = 2;
/// The most that a fresh metric is enlarged.
const LARGEST_SCALE: f64 = 1e6;
/// Up to this many unknowns the whole matrix is kept: what was learned at a kink must not be lost.
const MOST_EXPLICIT: usize = 1500;

pub(super) fn descend(
    objective: &dyn Objective,
    at: &mut Iterate,
    tolerance: Tolerance,
) -> Result<Stop> {
    let first_value = at.value.abs();
    let (mut attempt, mut idle) = (0, 0);
    while idle < CONFIRMATIONS {
        let before = at.value;
        // Where the value has collapsed, as on separable data, the curvature has gone with it.
        let collapse = first_value / at.value.abs();
        let scale = if collapse.is_nan() { 1.0 } else { collapse.clamp(1.0, LARGEST_SCALE) };
        let initial = objective.scaling(attempt)?;
        let scale = scale.max(least_scale(at, &*initial, tolerance));
        let mut metric: Box<dyn InverseHessian> = match at.x.len() {
            unknowns @ ..=MOST_EXPLICIT => Box::new(Bfgs::new(&*initial, scale, unknowns)),
            _ => Box::new(Lbfgs::new(initial, scale, true, usize::MAX)),
        };
        if !run(objective, at, &mut *metric, tolerance)? {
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

/// Steps until `metric` predicts no further decrease. Returns false if the objective called a halt.
fn run(
    objective: &dyn Objective,
    at: &mut Iterate,
    metric: &mut dyn InverseHessian,
    tolerance: Tolerance,
) -> Result<bool> {
    let (mut bundle, mut length) = (Bundle::new(at), 1.0);
    loop {
        let images: Vec<_> = bundle.members().iter().map(|member| metric.apply(member)).collect();
        bundle.weigh(&images);
        let (shortest, ascent) = (bundle.combine(bundle.members()), bundle.combine(&images));
        let (decrease, steepest) = (dot(&shortest, &ascent), dot(&bundle.members()[0], &images[0]));
        let negligible = negligible(at, tolerance);
        if !(length * steepest > negligible && steepest.is_finite()) {
            return Ok(true);
        }
        if !(decrease > negligible) || bundle.added >= Bundle::capacity(at.x.len()) {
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
            (bundle, length) = (Bundle::new(at), (2.0 * length).min(1.0));
        } else {
            metric.update(at, &probe);
            if rise > TOO_LONG * length * decrease {
                (bundle, length) = (Bundle::new(at), 0.5 * length);
            } else {
                bundle.add(at, probe, length, &shortest, decrease);
            }
        }
    }
}
