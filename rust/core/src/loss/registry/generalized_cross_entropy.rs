//! The loss Lq of Zhang and Sabuncu (2018). With the joint margin, σ(t) is the softmax probability
//! of the row's label, so this is their loss for any number of classes.

use super::*;

pub(super) const ENTRY: Entry = Entry {
    name: "generalized_cross_entropy",
    summary: "The logistic loss, levelled off at 1/q: (1 − (1 + exp(−t))^−q) / q.",
    parameters: &[
        Parameter {
            name: "q",
            default: 0.7,
            for_plateau: None,
            requirement: "above 0 and at most 1",
            accepts: |q| 0.0 < q && q <= 1.0,
        },
        STRETCH,
    ],
    build: |given| stretched(GeneralizedCrossEntropy { q: given[0] }, given[1]),
};

struct GeneralizedCrossEntropy {
    q: f64,
}

impl Formula for GeneralizedCrossEntropy {
    #[inline(always)]
    fn at(&self, t: f64) -> Point {
        let (q, s) = (self.q, sigmoid(t));
        let logistic = (-t).max(0.0) + s.log_tail;
        let power = exp(-q * logistic);
        // Near 1 the power would cancel.
        let value =
            if power > 0.75 { logistic * small_exprel(-q * logistic) } else { (1.0 - power) / q };
        let slope = -power * s.falling;
        Point { value, slope, curvature: slope * (q * s.falling - s.rising) }
    }

    fn profile(&self) -> Profile {
        Profile::sigmoid(1.0 / self.q, self.q.ln())
    }
}
