//! Minimises a locally Lipschitz function by the quasisecant method as published: Algorithm 1 of Zhao, Mammadov and Yearwood (2010), after
//! Bagirov and Ganjehlou (2010), in the Euclidean metric.

use super::bundle::Bundle;
use crate::error::Result;
use crate::objective::{Iterate, Objective};
use crate::solver::stopping::{Stop, Tolerance};
use crate::vector::{dot, moved, resolution};

/// The fraction c₁ of the predicted decrease that makes a direction good.
const GOOD_DIRECTION: f64 = 0.2;
/// The fraction c₂ of it that a longer step must keep.
const GOOD_STEP: f64 = 0.05;
/// The floor of the quasisecant length h.
const SHORTEST: f64 = 1e-10;
const SHRINK: f64 = 0.5;
const GROW: f64 = 1.2;
/// The point counts as stationary once the failed probes would fill the bundle this many times.
const PATIENCE: usize = 4;

pub(super) fn descend(
    objective: &dyn Objective,
    at: &mut Iterate,
    tolerance: Tolerance,
) -> Result<Stop> {
    // Far from the origin a length of 1 would be lost to rounding.
    let longest = |at: &Iterate| resolution(&at.x).max(1.0);
    let mut length = longest(at);
    while length >= SHORTEST {
        match step(objective, at, length, tolerance.relative)? {
            Some(next) => {
                (length, *at) = ((GROW * length).min(longest(&next)), next);
                if !objective.stepped(at)? {
                    return Ok(Stop::Limit);
                }
            }
            None => length *= SHRINK,
        }
    }
    Ok(Stop::Converged)
}

/// The next point, or `None` if `at` is (`length`, `delta`)-stationary.
fn step(
    objective: &dyn Objective,
    at: &Iterate,
    length: f64,
    delta: f64,
) -> Result<Option<Iterate>> {
    let mut bundle = Bundle::new(at);
    let mut last_norm = f64::INFINITY;
    while bundle.added < PATIENCE * Bundle::capacity(at.x.len()) {
        let members = bundle.members().to_vec();
        bundle.weigh(&members);
        let shortest = bundle.combine(&members);
        let norm = dot(&shortest, &shortest).sqrt();
        if !(delta < norm && norm < last_norm) {
            break;
        }
        last_norm = norm;
        let probe = |step: f64| objective.evaluate(moved(&at.x, -step / norm, &shortest));
        let gains = |to: &Iterate, fraction: f64, step: f64| {
            to.is_finite() && to.value - at.value <= -fraction * step * norm
        };

        let (mut best, mut step) = (probe(length)?, length);
        if gains(&best, GOOD_DIRECTION, length) {
            loop {
                step *= 2.0;
                let further = probe(step)?;
                if !gains(&further, GOOD_STEP, step) {
                    return Ok(Some(best));
                }
                best = further;
            }
        }
        if !best.is_finite() {
            break;
        }
        bundle.add(at, best, length / norm, &shortest, norm * norm);
    }
    Ok(None)
}
