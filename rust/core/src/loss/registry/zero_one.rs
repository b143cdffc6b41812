//! Equation 2 of Zhao, Mammadov and Yearwood (2010).

use super::*;

pub(super) const ENTRY: Entry = Entry {
    name: "zero_one",
    summary: "The error count: 1 if t ≤ 0, else 0.",
    parameters: &[],
    build: |_| Arc::new(ZeroOne),
};

struct ZeroOne;

impl Formula for ZeroOne {
    #[inline(always)]
    fn at(&self, t: f64) -> Point {
        Point { value: step(t <= 0.0), slope: 0.0, curvature: 0.0 }
    }

    fn profile(&self) -> Profile {
        Profile {
            jumps: vec![0.0],
            refusal: Some("it has no slope to follow; use 'smoothed_01'"),
            ..Profile::bounded(1.0)
        }
    }
}
