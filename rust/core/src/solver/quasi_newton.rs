//! Minimises a smooth objective by preconditioned L-BFGS with a Wolfe line search (Nocedal and
//! Wright 2006, algorithm 7.5).
//!
//! The preconditioner, which is the initial matrix of L-BFGS, comes from the objective's own
//! curvature. It is rebuilt when progress is slow and the steps since the last build have cost a
//! fair fraction of a new one. Where it is the Hessian and cheap, this is Newton's method.

use std::collections::VecDeque;

use super::bfgs::{InverseHessian, Lbfgs, Rescaling, affordable_pairs};
use super::line;
use super::stopping::{ConvergenceCheck, Evidence, Rule, Stop, Verdict};
use crate::error::Result;
use crate::objective::{Certificate, Fidelity, Iterate, Smooth, UTMOST};
use crate::vector::{dot, scaled};

/// Progress is slow when a step leaves more than this fraction of the Newton decrement.
const SLOW_DECREMENT_RATIO: f64 = 0.1;
/// Slow progress rebuilds the preconditioner only once the steps since the last build have cost
/// this fraction of a build. A smaller fraction spends more on builds to save passes.
const REBUILD_COST_FRACTION: f64 = 0.4;
/// A point is near the one where the preconditioner was built while the value has fallen by at most
/// this fraction. A structured preconditioner that is rebuilt there keeps its L-BFGS pairs.
const NEAR_DECREASE_FRACTION: f64 = 0.1;
/// The fewest steps before slow progress rebuilds a structured preconditioner near the point where
/// it was built.
const FEWEST_STEPS_TO_REBUILD: usize = 6;
/// The most L-BFGS pairs to keep. More save steps, and make each step cost more.
const MOST_PAIRS: usize = 40;
/// After this many idle steps in a row (see `Trend::idle`), rounding errors dominate, and the
/// descent goes on as if the line search had failed.
const MOST_IDLE_STEPS: usize = 30;

/// The number of L-BFGS pairs that a descent keeps for a problem with this many unknowns.
pub(crate) fn pair_count(unknowns: usize) -> usize {
    affordable_pairs(unknowns).min(MOST_PAIRS)
}

/// Where a descent ended.
pub(crate) struct Descent {
    pub at: Iterate,
    pub stop: Stop,
    /// The distance from the value to the minimum: a bound if it was certified, else an estimate.
    pub gap: f64,
    pub model: QuadraticModel,
}

/// The quadratic model, and what decides when to replace its preconditioner.
pub(crate) struct QuadraticModel {
    pub inverse: Lbfgs,
    fidelity: Fidelity,
    /// The `effort` with which [`Smooth::precondition`] built the preconditioner.
    effort: usize,
    /// What the preconditioner cost to build, in evaluations of the objective.
    cost: f64,
    /// The objective's value where the preconditioner was built, or where a later descent took it
    /// over.
    value: f64,
    /// The steps taken under the earlier preconditioners that led to this one.
    age: usize,
    /// The steps taken under this preconditioner.
    steps: usize,
}

impl QuadraticModel {
    /// Builds a preconditioner at `at`. It inherits the L-BFGS pairs of the `earlier` model where
    /// they can still correct it.
    fn new(
        objective: &impl Smooth,
        at: &Iterate,
        effort: usize,
        earlier: Option<Self>,
    ) -> Result<Self> {
        let built = objective.precondition(at, effort)?;
        let rescaling = match built.fidelity {
            Fidelity::Structured => Rescaling::Always,
            Fidelity::Sampled | Fidelity::Exact => Rescaling::Never,
        };
        let mut inverse = Lbfgs::new(built.inverse, 1.0, rescaling, MOST_PAIRS);
        let age = earlier.as_ref().map_or(0, |earlier| earlier.age + earlier.steps);
        let keeps_pairs = |earlier: &Self| match built.fidelity {
            Fidelity::Exact => false,
            Fidelity::Sampled => true,
            Fidelity::Structured => earlier.is_near(at.value),
        };
        if let Some(earlier) = earlier.filter(keeps_pairs) {
            inverse.inherit(earlier.inverse);
        }
        Ok(Self {
            inverse,
            fidelity: built.fidelity,
            effort,
            cost: built.cost,
            value: at.value,
            age,
            steps: 0,
        })
    }

    /// Whether enough steps have passed to pay for a new preconditioner. A structured one does not
    /// converge to the Hessian, so its rebuilds grow ever rarer, and wait longer if the value has
    /// hardly moved.
    fn is_rebuild_due(&self, value: f64) -> bool {
        let wait = match self.fidelity {
            Fidelity::Structured if self.is_near(value) => {
                (2 * self.age).max(FEWEST_STEPS_TO_REBUILD)
            }
            Fidelity::Structured => 2 * self.age,
            Fidelity::Sampled | Fidelity::Exact => 0,
        };
        self.steps >= wait && self.steps as f64 >= REBUILD_COST_FRACTION * self.cost
    }

    fn is_near(&self, value: f64) -> bool {
        self.value - value <= NEAR_DECREASE_FRACTION * value
    }

    /// Whether a rebuild cannot improve the preconditioner: it was built at this very point, and
    /// either is the Hessian or had the utmost effort.
    fn is_best_available(&self) -> bool {
        self.steps == 0 && (self.effort == UTMOST || self.fidelity == Fidelity::Exact)
    }
}

/// How the latest steps went.
struct Trend {
    window: usize,
    /// The value before each of the last `window` steps, the oldest first.
    values: VecDeque<f64>,
    last_decrement: f64,
    /// The Newton decrement at the last step that was not idle.
    least_decrement: f64,
    /// The number of idle steps in a row. A step is idle if it neither lowers the value by more
    /// than its rounding error nor halves `least_decrement`.
    idle: usize,
}

impl Trend {
    fn new(window: usize) -> Self {
        Self {
            window,
            values: VecDeque::new(),
            last_decrement: f64::INFINITY,
            least_decrement: f64::INFINITY,
            idle: 0,
        }
    }

    fn record(&mut self, from: f64, to: f64, decrement: f64, rounding: f64) {
        if self.values.len() == self.window {
            self.values.pop_front();
        }
        self.values.push_back(from);
        self.last_decrement = decrement;
        if from - to > rounding * from.abs() || decrement < 0.5 * self.least_decrement {
            (self.least_decrement, self.idle) = (decrement, 0);
        } else {
            self.idle += 1;
        }
    }

    fn recent_decrease(&self, value: f64) -> f64 {
        if self.values.len() == self.window { self.values[0] - value } else { f64::INFINITY }
    }
}

/// Minimises `objective` from `start` until `rule` is met, or no further step can be taken. Passing
/// the `model` of a descent on a similar objective saves building a preconditioner.
pub(crate) fn descend(
    objective: &impl Smooth,
    start: Vec<f64>,
    rule: Rule,
    model: Option<QuadraticModel>,
) -> Result<Descent> {
    let mut at = objective.evaluate(start)?;
    let mut model = match model {
        Some(model) => QuadraticModel { value: at.value, ..model },
        None => QuadraticModel::new(objective, &at, 1, None)?,
    };
    let mut trend = Trend::new(rule.window());
    // The budget for a certificate grows by one evaluation each time it is too small, so a
    // certificate costs about as much as the steps spent waiting for it. A failure resets the
    // budget.
    let (mut rebuilds, mut deferred_certificates) = (0, 0.0);
    let (stop, gap) = loop {
        let direction = model.inverse.apply(&at.subgradient);
        let decrement = 0.5 * dot(&direction, &at.subgradient);
        let evidence = Evidence {
            value: at.value,
            decrement,
            assessment: objective.assess(&at)?,
            fidelity: model.fidelity,
            decrease_since_built: model.value - at.value,
            recent_decrease: trend.recent_decrease(at.value),
        };
        let verdict = rule.judge(&evidence);
        match verdict {
            Verdict::Converged { gap } => break (Stop::Converged, gap),
            Verdict::Uncertified { limit } => {
                match objective.certify(&at, decrement, limit, deferred_certificates + 1.0)? {
                    Certificate::Bound(gap) => break (Stop::Converged, gap),
                    Certificate::Failed => deferred_certificates = 0.0,
                    Certificate::OverBudget => deferred_certificates += 1.0,
                }
            }
            Verdict::Continue | Verdict::Stale => {}
        }

        let slow = !(decrement <= SLOW_DECREMENT_RATIO * trend.last_decrement)
            && model.is_rebuild_due(at.value);
        if model.steps > 0 && (slow || verdict == Verdict::Stale) {
            model = QuadraticModel::new(objective, &at, 1 + rebuilds / 2, Some(model))?;
            rebuilds += 1;
            continue;
        }
        let direction = scaled(-1.0, &direction);
        let next = if trend.idle < MOST_IDLE_STEPS {
            line::search(objective, &at, &direction)?
        } else {
            None
        };
        match next {
            Some(next) => {
                model.inverse.update(&at, &next);
                trend.record(at.value, next.value, decrement, objective.rounding());
                (at, model.steps) = (next, model.steps + 1);
                if !objective.stepped(&at)? {
                    break (Stop::Limit, decrement);
                }
                if objective.is_unbounded(at.value) {
                    break (Stop::Unbounded, f64::INFINITY);
                }
            }
            None if model.steps == 0 && rule.accepts_standstill(&evidence) => {
                break (Stop::Converged, decrement.max(0.0));
            }
            None if model.is_best_available() => {
                let limit = rule.limit(&evidence);
                if rule.check == ConvergenceCheck::Certified
                    && let Certificate::Bound(gap) =
                        objective.certify(&at, 0.0, limit, f64::INFINITY)?
                {
                    break (Stop::Converged, gap);
                }
                break (Stop::Stalled, decrement);
            }
            None => {
                let effort = if model.steps == 0 { UTMOST } else { 1 + rebuilds / 2 };
                model = QuadraticModel::new(objective, &at, effort, None)?;
                rebuilds += 1;
            }
        }
    };
    Ok(Descent { at, stop, gap, model })
}

#[cfg(test)]
mod tests {
    use std::cell::Cell;

    use super::*;
    use crate::objective::{Assessment, Objective, Preconditioned};
    use crate::solver::Tolerance;

    /// Σ cosh(xⱼ), whose curvature falls by orders of magnitude on the way to zero.
    struct Valley {
        build_cost: f64,
        builds: Cell<usize>,
    }

    impl Objective for Valley {
        fn evaluate(&self, x: Vec<f64>) -> Result<Iterate> {
            let (value, subgradient) =
                (x.iter().map(|x| x.cosh()).sum(), x.iter().map(|x| x.sinh()).collect());
            Ok(Iterate { x, value, subgradient })
        }

        fn stepped(&self, _: &Iterate) -> Result<bool> {
            Ok(true)
        }
    }

    impl Smooth for Valley {
        fn precondition(&self, at: &Iterate, _: usize) -> Result<Preconditioned> {
            self.builds.update(|builds| builds + 1);
            let inverse = Box::new(at.x.iter().map(|x| 1.0 / x.cosh()).collect::<Vec<_>>());
            Ok(Preconditioned { inverse, fidelity: Fidelity::Exact, cost: self.build_cost })
        }

        fn assess(&self, at: &Iterate) -> Result<Assessment> {
            let expected_gap = 0.5 * dot(&at.subgradient, &at.subgradient);
            Ok(Assessment { expected_gap, typical_decrement: expected_gap, slack: 0.0 })
        }

        fn certify(&self, at: &Iterate, _: f64, limit: f64, _: f64) -> Result<Certificate> {
            let gap = self.assess(at)?.expected_gap;
            Ok(if gap <= limit { Certificate::Bound(gap) } else { Certificate::Failed })
        }
    }

    fn builds_on_the_way_down(build_cost: f64) -> usize {
        let (valley, tolerance) =
            (Valley { build_cost, builds: Cell::new(0) }, Tolerance { relative: 1e-9, floor: 0.0 });
        let rule = Rule { tolerance, check: ConvergenceCheck::Certified, strict: false };
        let end = descend(&valley, vec![9.0, -4.0, 1.0], rule, None).unwrap();
        assert_eq!(end.stop, Stop::Converged);
        assert!(end.at.value - 3.0 <= 1e-7);
        valley.builds.get()
    }

    #[test]
    fn a_preconditioner_is_rebuilt_on_a_slow_descent_only_if_it_is_cheap() {
        assert!(builds_on_the_way_down(1.0) > 3);
        assert_eq!(builds_on_the_way_down(1e6), 1);
    }
}
