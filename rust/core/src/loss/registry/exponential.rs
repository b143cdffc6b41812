//! Equation 10 of Zhao, Mammadov and Yearwood (2010).

use super::*;

pub(super) const ENTRY: Entry = Entry {
    name: "exponential",
    summary: "The loss of AdaBoost: exp(−t).",
    parameters: &[],
    build: |_| Arc::new(Exponential),
};

struct Exponential;

impl Formula for Exponential {
    #[inline(always)]
    fn at(&self, t: f64) -> Point {
        let value = exp(-t);
        Point { value, slope: -value, curvature: value }
    }

    fn profile(&self) -> Profile {
        Profile::convex()
    }
}
