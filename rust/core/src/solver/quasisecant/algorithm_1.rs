//! Minimises a locally Lipschitz function by the quasisecant method as published: Algorithm 1 of
//! Zhao, Mammadov and Yearwood (2010), after Bagirov and Ganjehlou (2010), in the Euclidean metric.
//!
//! Below, h is the length of a probe, and v̄ the shortest vector in the convex hull of the bundle.
//! The length shrinks whenever no descent direction is found at it.

use super::bundle::Bundle;
use crate::error::Result;
use crate::objective::{Iterate, Objective};
use crate::solver::stopping::{Stop, Tolerance};
use crate::vector::{dot, moved, resolution};

/// The paper's c₁: −v̄ is a descent direction if a probe lowers the value by this fraction of
/// h·‖v̄‖.
const DIRECTION_DECREASE_FRACTION: f64 = 0.2;
/// The paper's c₂: the step σ is doubled while it lowers the value by this fraction of σ·‖v̄‖.
const STEP_DECREASE_FRACTION: f64 = 0.05;
/// The descent ends once the length h falls below this.
const SHORTEST_LENGTH: f64 = 1e-10;
/// The factor on h when no descent direction is found.
const LENGTH_SHRINK_FACTOR: f64 = 0.5;
/// The factor on h after a step.
const LENGTH_GROWTH_FACTOR: f64 = 1.2;
/// The search for a direction gives up, and h shrinks, once the failed probes would fill the bundle
/// this many times.
const MOST_BUNDLE_FILLS: usize = 4;

pub(super) fn descend(
    objective: &dyn Objective,
    at: &mut Iterate,
    tolerance: Tolerance,
) -> Result<Stop> {
    // Far from the origin a length of 1 would be lost to rounding.
    let longest = |at: &Iterate| resolution(&at.x).max(1.0);
    let mut length = longest(at);
    while length >= SHORTEST_LENGTH {
        match step(objective, at, length, tolerance.relative)? {
            Some(next) => {
                (length, *at) = ((LENGTH_GROWTH_FACTOR * length).min(longest(&next)), next);
                if !objective.stepped(at)? {
                    return Ok(Stop::Limit);
                }
            }
            None => length *= LENGTH_SHRINK_FACTOR,
        }
    }
    Ok(Stop::Converged)
}

/// The next point, or `None` if probes of this `length` find no descent direction. That is so if
/// `at` is (h, δ)-stationary, which means ‖v̄‖ ≤ `delta`, and also if ‖v̄‖ stops falling, a probe
/// is not finite, or too many probes fail.
fn step(
    objective: &dyn Objective,
    at: &Iterate,
    length: f64,
    delta: f64,
) -> Result<Option<Iterate>> {
    let mut bundle = Bundle::new(at);
    let mut last_norm = f64::INFINITY;
    while bundle.added < MOST_BUNDLE_FILLS * Bundle::capacity(at.x.len()) {
        let members = bundle.members().to_vec();
        bundle.weigh(&members);
        let shortest = bundle.combine(&members);
        let norm = dot(&shortest, &shortest).sqrt();
        if !(delta < norm && norm < last_norm) {
            break;
        }
        last_norm = norm;
        let probe = |step: f64| objective.evaluate(moved(&at.x, -step / norm, &shortest));
        let decreases_enough = |to: &Iterate, fraction: f64, step: f64| {
            to.is_finite() && to.value - at.value <= -fraction * step * norm
        };

        let (mut best, mut step) = (probe(length)?, length);
        if decreases_enough(&best, DIRECTION_DECREASE_FRACTION, length) {
            loop {
                step *= 2.0;
                let further = probe(step)?;
                if !decreases_enough(&further, STEP_DECREASE_FRACTION, step) {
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
