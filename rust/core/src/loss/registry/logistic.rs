//! Equation 11 of Zhao, Mammadov and Yearwood (2010).

use super::*;

pub(super) const ENTRY: Entry = Entry {
    name: "logistic",
    summary: "The loss of logistic regression: ln(1 + exp(−t)).",
    parameters: &[],
    build: |_| Arc::new(Logistic),
};

struct Logistic;

impl Formula for Logistic {
    #[inline(always)]
    fn at(&self, t: f64) -> Point {
        let s = sigmoid(t);
        Point {
            value: (-t).max(0.0) + s.log_tail,
            slope: -s.falling,
            curvature: s.rising * s.falling,
        }
    }

    fn profile(&self) -> Profile {
        Profile { conjugate: Some(Conjugate::Logistic), ..Profile::convex() }
    }
}
