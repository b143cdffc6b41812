//! Equation 17 of Zhao, Mammadov and Yearwood (2010).

use super::*;

pub(super) const ENTRY: Entry = Entry {
    name: "logistic_difference",
    summary: "A smooth ramp of height mu: ln(1 + exp(−t)) − ln(1 + exp(−t − mu)).",
    parameters: &[Parameter {
        name: "mu",
        default: 1.0,
        for_plateau: Some(|edge| -edge),
        requirement: "finite and positive",
        accepts: |mu| mu > 0.0,
    }],
    build: |given| Arc::new(LogisticDifference::new(given[0])),
};

struct LogisticDifference {
    mu: f64,
    /// exp(mu) − 1 and exp(−mu) − 1.
    growth: f64,
    decay: f64,
}

impl LogisticDifference {
    fn new(mu: f64) -> Self {
        Self { mu, growth: mu.exp_m1(), decay: (-mu).exp_m1() }
    }
}

impl Formula for LogisticDifference {
    #[inline(always)]
    fn at(&self, t: f64) -> Point {
        let (near, far) = (sigmoid(t), sigmoid(t + self.mu));
        // For a small mu the two logarithms would cancel, so their quotient is taken first.
        let value = if self.growth <= 1.0 {
            ln_1p(self.growth * far.falling)
        } else {
            (-t).max(0.0).min(self.mu) + (near.log_tail - far.log_tail)
        };
        let slope = self.decay * near.falling * far.rising;
        Point {
            value: value.max(0.0).min(self.mu),
            slope,
            curvature: slope * (far.falling - near.rising),
        }
    }

    fn profile(&self) -> Profile {
        Profile::sigmoid(self.mu, -0.5 * self.mu)
    }
}
