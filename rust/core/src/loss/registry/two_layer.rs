//! Equation 16 of Zhao, Mammadov and Yearwood (2010).

use super::*;

pub(super) const ENTRY: Entry = Entry {
    name: "two_layer",
    summary: "The squared error of a logistic unit: (1 − 1/(1 + exp(−t)))².",
    parameters: &[STRETCH],
    build: |given| stretched(TwoLayer, given[0]),
};

struct TwoLayer;

impl Formula for TwoLayer {
    #[inline(always)]
    fn at(&self, t: f64) -> Point {
        let s = sigmoid(t);
        let value = s.falling * s.falling;
        let slope = -2.0 * value * s.rising;
        Point { value, slope, curvature: slope * (s.falling - 2.0 * s.rising) }
    }

    fn profile(&self) -> Profile {
        Profile::sigmoid(1.0, -std::f64::consts::LN_2)
    }
}
