//! Equation 17 of Zhao, Mammadov and Yearwood (2010).

use super::*;

pub(super) const ENTRY: Entry = Entry {
    name: "logistic_difference",
    summary: "A smooth ramp of height mu: ln(1 + exp(−t)) − ln(1 + exp(−t − mu)).",
    parameters: &[Parameter {
        name: "mu",
        default: 1.0,
        requirement: "finite and positive",
        accepts: |mu| mu > 0.0,
    }],
    build: |given| Arc::new(LogisticDifference { mu: given[0] }),
};

struct LogisticDifference {
    mu: f64,
}

impl Formula for LogisticDifference {
    #[inline(always)]
    fn at(&self, t: f64) -> Point {
        let (near, far) = (sigmoid(t), sigmoid(t + self.mu));
        let value = (-t).max(0.0).min(self.mu) + (near.log_tail - far.log_tail);
        Point {
            value: value.max(0.0).min(self.mu),
            slope: far.falling * near.rising - near.falling * far.rising,
            curvature: near.rising * near.falling - far.rising * far.falling,
        }
    }

    fn profile(&self) -> Profile {
        Profile::bounded(self.mu)
    }
}
