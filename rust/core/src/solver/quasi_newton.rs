//! Minimises a smooth objective by preconditioned L-BFGS with a Wolfe line search (Nocedal and
//! Wright 2006, algorithm 7.5).
//!
//! The preconditioner comes from the objective's own curvature. It is rebuilt when progress is slow
//! and the steps since the last one have cost a fair fraction of a new one. Where it is the Hessian
//! and cheap, this is Newton's method.

use std::collections::VecDeque;

use super::bfgs::{InverseHessian, Lbfgs, Rescaling, affordable_pairs};
use super::line;
use super::stopping::{ConvergenceCheck, Evidence, Rule, Stop, Verdict};
use crate::error::Result;
use crate::objective::{Certificate, Fidelity, Iterate, Smooth, UTMOST};
use crate::vector::{dot, scaled};

/// Progress is slow when a step leaves more than this fraction of the Newton decrement.
const SLOW: f64 = 0.1;
/// The steps between two preconditioners must cost this fraction of one. Less trades passes for builds.
const REBUILD_AFTER: f64 = 0.4;
/// A structured preconditioner, and the pairs on top of it, hold while the value falls by this fraction.
const NEAR: f64 = 0.1;
/// The steps that it serves at the least, while it holds.
const LEAST_WAIT: usize = 6;
const MOST_PAIRS: usize = 40;
/// After this many steps that lower neither the value nor the decrement, rounding errors rule.
const MOST_IDLE: usize = 30;

/// The pairs that a descent keeps in this many unknowns.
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
    effort: usize,
    cost: f64,
    /// The value when it was built, and the steps before and since.
    value: f64,
    age: usize,
    steps: usize,
}

impl QuadraticModel {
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
        let keeps = |earlier: &Self| match built.fidelity {
            Fidelity::Exact => false,
            Fidelity::Sampled => true,
            Fidelity::Structured => earlier.is_near(at.value),
        };
        if let Some(earlier) = earlier.filter(keeps) {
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

    /// Whether enough steps have passed to pay for a new one. A structured one does not converge
    /// to the Hessian, so its rebuilds grow ever rarer, and wait longer if the value has hardly moved.
    fn is_due(&self, value: f64) -> bool {
        let wait = match self.fidelity {
            Fidelity::Structured if self.is_near(value) => (2 * self.age).max(LEAST_WAIT),
            Fidelity::Structured => 2 * self.age,
            Fidelity::Sampled | Fidelity::Exact => 0,
        };
        self.steps >= wait && self.steps as f64 >= REBUILD_AFTER * self.cost
    }

    fn is_near(&self, value: f64) -> bool {
        self.value - value <= NEAR * value
    }

    /// Whether a new one could be any better.
    fn is_the_best(&self) -> bool {
        self.steps == 0 && (self.effort == UTMOST || self.fidelity == Fidelity::Exact)
    }
}

/// How the latest steps went.
struct Trend {
    window: usize,
    values: VecDeque<f64>,
    last_decrement: f64,
    least_decrement: f64,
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

/// A `model` from a descent on a like objective saves building one.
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
    // A certificate may cost as many evaluations as have been spent on waiting for one.
    let (mut rebuilds, mut waited) = (0, 0.0);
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
                match objective.certify(&at, decrement, limit, waited + 1.0)? {
                    Certificate::Bound(gap) => break (Stop::Converged, gap),
                    Certificate::Failed => waited = 0.0,
                    Certificate::OverBudget => waited += 1.0,
                }
            }
            Verdict::Continue | Verdict::Stale => {}
        }

        let slow = !(decrement <= SLOW * trend.last_decrement) && model.is_due(at.value);
        if model.steps > 0 && (slow || verdict == Verdict::Stale) {
            model = QuadraticModel::new(objective, &at, 1 + rebuilds / 2, Some(model))?;
            rebuilds += 1;
            continue;
        }
        let direction = scaled(-1.0, &direction);
        let next =
            if trend.idle < MOST_IDLE { line::search(objective, &at, &direction)? } else { None };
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
            None if model.is_the_best() => {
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
