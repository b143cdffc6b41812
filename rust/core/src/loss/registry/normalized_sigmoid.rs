//! Equation 15 of Zhao, Mammadov and Yearwood (2010).

use super::*;

pub(super) const ENTRY: Entry = Entry {
    name: "normalized_sigmoid",
    summary: "A smooth step of steepness k: 1 − tanh(k t).",
    parameters: &[
        Parameter {
            name: "k",
            default: 1.0,
            for_plateau: None,
            requirement: "finite and positive",
            accepts: |k| k > 0.0,
        },
        STRETCH,
    ],
    build: |given| stretched(NormalizedSigmoid { k: given[0] }, given[1]),
};

struct NormalizedSigmoid {
    k: f64,
}

impl Formula for NormalizedSigmoid {
    #[inline(always)]
    fn at(&self, t: f64) -> Point {
        // In this order nothing overflows before the result does.
        let s = sigmoid(2.0 * (self.k * t));
        let slope = -self.k * (4.0 * s.rising * s.falling);
        let curvature = 2.0 * (slope * (self.k * (s.falling - s.rising)));
        Point { value: 2.0 * s.falling, slope, curvature }
    }

    fn profile(&self) -> Profile {
        Profile::sigmoid(2.0, 0.0)
    }
}
