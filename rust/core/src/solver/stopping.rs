//! Tolerances, the reasons why a solver stops, and the stopping rule of the quasi-Newton descent.
//! Nothing here takes a step.
//!
//! A *gap* is the distance from the objective's value to its minimum. A *certificate* is a duality
//! gap, which bounds that distance from above. The *slack* of a smoothed objective is how far it
//! lies above the dual value of the unsmoothed one, so it measures the error of the smoothing.

use crate::objective::{Assessment, Fidelity, ROUNDING};

/// A duality gap overstates the distance to the minimum, so it is accepted at up to this many times
/// the tolerance.
pub(crate) const CERTIFIED_MULTIPLE: f64 = 30.0;
/// A Hessian is too stale to confirm convergence once the value has fallen by more than this
/// fraction since it was built.
const STALE_DECREASE_FRACTION: f64 = 1e-2;
/// A smoothed objective need only be minimised to within this fraction of its slack, since the
/// error of the smoothing outweighs any further gain.
pub(crate) const SLACK_FRACTION: f64 = 0.05;
/// The fraction of the slack to aim at under a strict [`Rule`]. A kink is then smoothed by a narrow
/// parabola, and a further step must not carry any row's margin out of it.
const STRICT_SLACK_FRACTION: f64 = 1e-4;

/// Why a run ended.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Stop {
    /// The stopping test holds.
    Converged,
    /// [`Objective::stepped`](crate::objective::Objective::stepped) allowed no further step, as at
    /// a limit on iterations.
    Limit,
    /// No step made progress, though the stopping test does not hold.
    Stalled,
    /// The value fell until it overflowed.
    Unbounded,
}

/// How close to the minimum a run should end.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Tolerance {
    /// The acceptable distance from the minimum, as a fraction of the objective's value.
    pub relative: f64,
    /// Values below this count as this large, so that a minimum of zero can be reached.
    pub floor: f64,
}

impl Tolerance {
    /// The gap that is acceptable at `value`.
    pub(crate) fn gap(self, value: f64) -> f64 {
        self.relative * value.abs().max(self.floor)
    }

    /// The largest duality gap that certifies convergence at `value`.
    pub(crate) fn certified_gap(self, value: f64) -> f64 {
        CERTIFIED_MULTIPLE * self.gap(value)
    }

    /// Whether a `value` that lies at most `bound` above the minimum has converged. Every method
    /// that has such a bound ends by this test.
    pub(crate) fn accepts(self, bound: f64, value: f64) -> bool {
        bound <= self.certified_gap(value)
    }

    /// This tolerance, multiplied by `fraction`.
    pub(crate) fn times(self, fraction: f64) -> Self {
        Self { relative: fraction * self.relative, ..self }
    }

    /// This tolerance, or `relative` if that is looser.
    pub(crate) fn at_least(self, relative: f64) -> Self {
        Self { relative: self.relative.max(relative), ..self }
    }
}

/// How a descent's convergence is checked.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum ConvergenceCheck {
    /// Estimates end the descent, and progress is measured over one step. This suits a start for
    /// another descent, or a local minimum on large data.
    Rough,
    /// Estimates end the descent, and progress is measured over several steps. This suits a final
    /// result for which there is no duality gap.
    Final,
    /// Only a duality gap may end the descent. The objective must be strongly convex.
    Certified,
}

/// The stopping rule of a descent on a smooth objective.
#[derive(Clone, Copy)]
pub(crate) struct Rule {
    pub tolerance: Tolerance,
    pub check: ConvergenceCheck,
    /// Whether the objective is a smoothed one whose minimum will be used to bound the gap of the
    /// unsmoothed one. That needs a closer minimum and a fresh Hessian.
    pub strict: bool,
}

/// All that the rule knows of a point.
#[derive(Clone, Copy)]
pub(super) struct Evidence {
    pub value: f64,
    /// The Newton decrement ½·gᵀHg, for the gradient g and the inverse Hessian estimate H. It is
    /// the decrease that the quadratic model predicts.
    pub decrement: f64,
    pub assessment: Assessment,
    /// How close the preconditioner is to the Hessian.
    pub fidelity: Fidelity,
    /// How far the value has fallen since the preconditioner was built.
    pub decrease_since_built: f64,
    /// The decrease over the last [`Rule::window`] steps, or infinity before there are that many.
    pub recent_decrease: f64,
}

/// What the stopping rule concludes at a point.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Verdict {
    Continue,
    /// The Newton decrement is small, but the preconditioner was built too far from this point to
    /// be trusted, and must be rebuilt.
    Stale,
    /// The Newton decrement is small, and a duality gap of at most `limit` must confirm
    /// convergence.
    Uncertified {
        limit: f64,
    },
    /// The value is about `gap` above the minimum.
    Converged {
        gap: f64,
    },
}

impl Rule {
    /// The number of steps over which the decrease is measured, for a preconditioner that is too
    /// crude to predict it.
    pub(super) fn window(self) -> usize {
        if self.check == ConvergenceCheck::Rough { 1 } else { 10 }
    }

    /// Whether a point at which no step descends, even under a fresh preconditioner, counts as the
    /// minimum.
    pub(super) fn accepts_standstill(self, evidence: &Evidence) -> bool {
        self.check != ConvergenceCheck::Certified && evidence.decrement <= self.goal(evidence)
    }

    /// The Newton decrement to aim at.
    fn goal(self, evidence: &Evidence) -> f64 {
        let (gap, slack) = (self.tolerance.gap(evidence.value), evidence.assessment.slack);
        let goal = if self.strict {
            gap.min(STRICT_SLACK_FRACTION * slack)
        } else if self.check == ConvergenceCheck::Certified {
            gap
        } else {
            gap.max(SLACK_FRACTION * slack)
        };
        goal.max(ROUNDING * evidence.value)
    }

    /// The largest gap that ends the run, whether it is a duality gap or an [`Assessment`]'s
    /// estimate.
    pub(super) fn limit(self, evidence: &Evidence) -> f64 {
        let floor = if self.check == ConvergenceCheck::Certified {
            self.tolerance.gap(evidence.value)
        } else {
            0.0
        };
        CERTIFIED_MULTIPLE * self.goal(evidence).max(floor)
    }

    /// Decides whether the descent may end here. A small Newton decrement is necessary but not
    /// sufficient, since a poor preconditioner understates it.
    pub(super) fn judge(self, evidence: &Evidence) -> Verdict {
        let (goal, limit) = (self.goal(evidence), self.limit(evidence));
        let Evidence { value, decrement, assessment, .. } = *evidence;
        let converged = Verdict::Converged { gap: decrement.max(0.0) };
        if !(decrement <= goal) {
            Verdict::Continue
        } else if self.check == ConvergenceCheck::Certified {
            Verdict::Uncertified { limit }
        } else if assessment.expected_gap <= limit {
            converged
        } else if !(assessment.typical_decrement <= limit) {
            Verdict::Continue
        } else if evidence.fidelity == Fidelity::Structured {
            if evidence.recent_decrease <= goal { converged } else { Verdict::Continue }
        } else if evidence.decrease_since_built
            <= if self.strict { 0.0 } else { STALE_DECREASE_FRACTION * value + goal }
        {
            converged
        } else {
            Verdict::Stale
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const TOLERANCE: Tolerance = Tolerance { relative: 1e-6, floor: 0.0 };
    const ESTIMATED: Rule =
        Rule { tolerance: TOLERANCE, check: ConvergenceCheck::Final, strict: false };
    const CERTIFIED: Rule = Rule { check: ConvergenceCheck::Certified, ..ESTIMATED };
    /// Every estimate says that this is the minimum, and no duality gap does.
    const PLAUSIBLE: Evidence = Evidence {
        value: 1.0,
        decrement: 0.0,
        assessment: Assessment { expected_gap: 1.0, typical_decrement: 0.0, slack: 0.0 },
        fidelity: Fidelity::Exact,
        decrease_since_built: 0.0,
        recent_decrease: 0.0,
    };

    fn converges(rule: Rule, evidence: Evidence) -> bool {
        matches!(rule.judge(&evidence), Verdict::Converged { .. })
    }

    #[test]
    fn no_estimate_satisfies_a_certified_rule() {
        let assessment = Assessment { expected_gap: 0.0, ..PLAUSIBLE.assessment };
        for evidence in [PLAUSIBLE, Evidence { assessment, ..PLAUSIBLE }] {
            assert!(matches!(CERTIFIED.judge(&evidence), Verdict::Uncertified { .. }));
        }
    }

    #[test]
    fn a_hessian_from_far_away_is_not_believed() {
        assert!(converges(ESTIMATED, PLAUSIBLE));
        assert_eq!(
            ESTIMATED.judge(&Evidence { decrease_since_built: 0.5, ..PLAUSIBLE }),
            Verdict::Stale
        );
    }

    #[test]
    fn a_structured_preconditioner_is_believed_only_once_the_value_stops_falling() {
        let structured = Evidence { fidelity: Fidelity::Structured, ..PLAUSIBLE };
        assert!(converges(ESTIMATED, structured));
        assert!(!converges(ESTIMATED, Evidence { recent_decrease: 1e-5, ..structured }));
    }

    #[test]
    fn a_gain_that_outliers_hide_from_the_hessian_is_pursued() {
        let assessment = Assessment { typical_decrement: 0.1, ..PLAUSIBLE.assessment };
        assert!(!converges(ESTIMATED, Evidence { assessment, ..PLAUSIBLE }));
    }

    #[test]
    fn a_standstill_is_no_certificate() {
        assert!(ESTIMATED.accepts_standstill(&PLAUSIBLE));
        assert!(!ESTIMATED.accepts_standstill(&Evidence { decrement: 0.1, ..PLAUSIBLE }));
        assert!(!CERTIFIED.accepts_standstill(&PLAUSIBLE));
    }

    #[test]
    fn nan_is_never_convergence() {
        let assessment =
            Assessment { expected_gap: f64::NAN, typical_decrement: f64::NAN, slack: 0.0 };
        for rule in [ESTIMATED, CERTIFIED] {
            assert!(!converges(rule, Evidence { decrement: f64::NAN, ..PLAUSIBLE }));
            assert!(!converges(rule, Evidence { assessment, ..PLAUSIBLE }));
        }
    }
}
