//! The method on a smooth objective that knows its curvature.
//!
//! The bundle is then the gradient alone, and a step is a quasi-Newton step. The metric is rebuilt
//! from the curvature when progress is slow and the steps since the last one have cost about as much.

use super::metric::{Factor, Metric};
use super::{Stop, Tolerance, line};
use crate::error::Result;
use crate::objective::{Curved, Iterate};
use crate::vector::{dot, scale};

/// Progress is slow when a step leaves more than this share of the promise.
const SLOW: f64 = 0.1;
/// The steps between two metrics must cost this share of one. Less saves passes for factorings.
const EAGERNESS: f64 = 0.4;
/// A descent of this many steps converges as Newton's method should. Slower ones, as when
/// outliers enter and leave a bend, understate the gap, and are doubted by the cube of the excess.
const QUICK: f64 = 4.0;
const SLOW_DOUBT: f64 = 1e3;
/// A metric may declare convergence if the value has fallen by less than this share since it was built.
const NEARBY: f64 = 1e-2;
/// A stand-in need only be minimised to this share of its distance from the real objective.
const SLACK_SHARE: f64 = 0.05;
/// The same for a proof, where a further step must not carry any row out of a narrow bend.
const STRICT_SLACK_SHARE: f64 = 1e-4;
/// By how much the estimates that use no metric may exceed the goal. They overstate the gap.
const LENIENCY: f64 = 10.0;
/// By how much a diagonal metric is assumed to understate the gap.
const DIAGONAL_DOUBT: f64 = 1e7;

/// Where a descent ended.
pub(crate) struct Descent {
    pub at: Iterate,
    pub stop: Stop,
    /// The estimated distance from the value to the minimum.
    pub promise: f64,
    pub metric: Metric,
}

/// A metric, and what decides when to replace it.
struct Built {
    metric: Metric,
    full: bool,
    value: f64,
    cost: f64,
    steps: usize,
}

fn build(
    objective: &mut impl Curved,
    at: &Iterate,
    effort: usize,
    previous: Option<Metric>,
) -> Result<Built> {
    let signed = objective.curvature(at, effort, true)?;
    let (factor, exact, cost) = match Factor::new(signed.curvature) {
        Some(factor) => (factor, signed.exact, signed.cost),
        None => {
            let upward = objective.curvature(at, effort, false)?;
            (Factor::of_semidefinite(upward.curvature), upward.exact, signed.cost + upward.cost)
        }
    };
    let full = factor.is_full();
    let metric = match previous {
        Some(metric) if !exact => metric.rebased(factor),
        _ => Metric::limited(factor),
    };
    Ok(Built { metric, full, value: at.value, cost, steps: 0 })
}

/// A `strict` descent settles a stand-in closely enough to base a proof on, in a metric built at the end point.
pub(crate) fn descend(
    objective: &mut impl Curved,
    start: Vec<f64>,
    tolerance: Tolerance,
    strict: bool,
) -> Result<Descent> {
    let mut at = objective.evaluate(start)?;
    let mut built = build(objective, &at, 1, None)?;
    let (mut rebuilds, mut steps, mut last_promise) = (0, 0.0_f64, f64::INFINITY);
    let (stop, promise) = loop {
        let mut direction = built.metric.apply(&at.subgradient);
        let promise = 0.5 * dot(&direction, &at.subgradient);
        let assessment = objective.assess(&at)?;
        let goal = if strict {
            tolerance.gap(at.value).min(STRICT_SLACK_SHARE * assessment.slack)
        } else {
            tolerance.gap(at.value).max(SLACK_SHARE * assessment.slack)
        };
        // Below this, a gain is lost in the rounding errors of the value.
        let goal = goal.max(100.0 * f64::EPSILON * at.value);
        let doubt = match built.full {
            false => DIAGONAL_DOUBT,
            true if assessment.slack > 0.0 => 1.0,
            true => (steps / QUICK).powi(3).clamp(1.0, SLOW_DOUBT),
        };
        let proven = promise <= goal && assessment.bound <= LENIENCY * goal;
        let likely = doubt * promise <= goal && assessment.typical <= LENIENCY * goal;
        let nearby = built.value - at.value <= if strict { 0.0 } else { NEARBY * at.value + goal };
        if proven || likely && nearby {
            break (Stop::Converged, promise.max(0.0));
        }

        let slow =
            !(promise <= SLOW * last_promise) && built.steps as f64 >= EAGERNESS * built.cost;
        if built.steps == 0 || !(slow || likely) {
            scale(&mut direction, -1.0);
            if let Some(next) = line::step(objective, &at, &direction)? {
                built.metric.learn(&at, &next);
                steps += 1.0;
                (at, last_promise, built.steps) = (next, promise, built.steps + 1);
                if !objective.stepped(&at)? {
                    break (Stop::Limit, promise);
                }
                if at.value < 0.0 {
                    break (Stop::Stalled, f64::INFINITY);
                }
                continue;
            }
            if built.steps == 0 {
                let done = promise <= goal;
                break (if done { Stop::Converged } else { Stop::Stalled }, promise);
            }
            built = build(objective, &at, 1 + rebuilds / 2, None)?;
        } else {
            built = build(objective, &at, 1 + rebuilds / 2, Some(built.metric))?;
        }
        rebuilds += 1;
    };
    Ok(Descent { at, stop, promise, metric: built.metric })
}
