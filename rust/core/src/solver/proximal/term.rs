//! The elastic-net penalty on one unknown, with an optional sign constraint, and its proximal
//! operator.

/// The penalty `l1·|w| + l2·w²`, under the constraint `sign·w ≥ 0`. A `sign` of 0 allows any w.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Term {
    pub l1: f64,
    pub l2: f64,
    pub sign: f64,
}

impl Term {
    pub fn value(self, w: f64) -> f64 {
        (self.l1 + self.l2 * w.abs()) * w.abs()
    }

    /// `value(to) − value(from)`, computed without cancellation however close the two are.
    #[inline]
    pub fn rise(self, from: f64, to: f64) -> f64 {
        (to.abs() - from.abs()) * (self.l1 + self.l2 * (to.abs() + from.abs()))
    }

    /// The derivative, away from zero.
    pub fn slope(self, w: f64) -> f64 {
        (if w == 0.0 { 0.0 } else { self.l1.copysign(w) }) + 2.0 * self.l2 * w
    }

    /// Whether the unknown is unpenalised. It may still have a sign constraint.
    pub fn is_free(self) -> bool {
        self.l1 == 0.0 && self.l2 == 0.0
    }

    /// Whether the term has a kink or a constraint at zero, so that zero can be optimal even where
    /// the loss's slope is not zero.
    pub fn is_kinked(self) -> bool {
        self.l1 > 0.0 || self.sign != 0.0
    }

    /// The nearest weight that the sign allows.
    pub fn allowed(self, w: f64) -> f64 {
        if self.sign * w < 0.0 { 0.0 } else { w }
    }

    /// How steeply a loss with this `slope` falls in the best direction that the sign allows.
    pub fn pull(self, slope: f64) -> f64 {
        if self.sign == 0.0 { slope.abs() } else { -self.sign * slope }
    }

    /// The size of the least subgradient of this term plus a loss with that `slope`.
    pub fn violation(self, w: f64, slope: f64) -> f64 {
        if w == 0.0 { (self.pull(slope) - self.l1).max(0.0) } else { (slope + self.slope(w)).abs() }
    }

    /// The w that minimises this term plus `slope·w + ½·curvature·w²`: soft thresholding.
    #[inline]
    pub fn minimiser(self, slope: f64, curvature: f64) -> f64 {
        let excess = self.pull(slope) - self.l1;
        if excess > 0.0 { excess.copysign(-slope) / (curvature + 2.0 * self.l2) } else { 0.0 }
    }

    /// The minimum over w of this term plus `slope·w`, which is minus the convex conjugate at
    /// `−slope`. Without an L2 part it can be minus infinity.
    pub fn least(self, slope: f64) -> f64 {
        let excess = self.violation(0.0, slope);
        if excess == 0.0 { 0.0 } else { -excess * excess / (4.0 * self.l2) }
    }
}

/// The sum of the terms at `x`.
pub(crate) fn penalty(terms: &[Term], x: &[f64]) -> f64 {
    terms.iter().zip(x).map(|(term, &w)| term.value(w)).sum()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_allowed_weight_beats_the_minimiser_or_the_least_value() {
        let weights = || (-400..400).map(|i| 0.01 * f64::from(i));
        for sign in [-1.0, 0.0, 1.0] {
            for slope in [-2.0, -0.2, 0.0, 0.4, 1.5] {
                let term = Term { l1: 0.5, l2: 0.25, sign };
                let lowest = |curvature: f64| {
                    let cost = |w: f64| term.value(w) + slope * w + 0.5 * curvature * w * w;
                    let best = weights().map(|w| cost(term.allowed(w))).fold(f64::MAX, f64::min);
                    (best, cost(term.minimiser(slope, curvature)))
                };
                assert!((lowest(1.5).0 - lowest(1.5).1).abs() < 1e-12);
                assert!((lowest(0.0).0 - term.least(slope)).abs() < 1e-12);
            }
        }
    }
}
