//! Equation 18 of Zhao, Mammadov and Yearwood (2010).

use super::*;

pub(super) const ENTRY: Entry = Entry {
    name: "smoothed_01",
    summary: "A cubic step: 1 for t < −1, t³/4 − 3t/4 + ½ up to 1, then 0.",
    parameters: &[STRETCH],
    build: |given| stretched(Smoothed01, given[0]),
};

struct Smoothed01;

impl Formula for Smoothed01 {
    #[inline(always)]
    fn at(&self, t: f64) -> Point {
        let t = t.clamp(-1.0, 1.0);
        Point {
            // Factored, the cubic cannot round below zero near t = 1.
            value: (0.25 * (1.0 - t) * (1.0 - t) * (2.0 + t)).min(1.0),
            slope: 0.75 * (t * t - 1.0),
            curvature: 1.5 * t * step(t.abs() < 1.0),
        }
    }

    fn profile(&self) -> Profile {
        Profile::sigmoid(1.0, 0.0)
    }
}
