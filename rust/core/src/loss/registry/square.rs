//! Equation 3 of Zhao, Mammadov and Yearwood (2010).

use super::*;

pub(super) const ENTRY: Entry = Entry {
    name: "square",
    summary: "Least squares on the margin: (1 − t)².",
    parameters: &[],
    build: |_| Arc::new(Square),
};

struct Square;

impl Formula for Square {
    #[inline(always)]
    fn at(&self, t: f64) -> Point {
        Point { value: (1.0 - t) * (1.0 - t), slope: 2.0 * (t - 1.0), curvature: 2.0 }
    }

    fn profile(&self) -> Profile {
        Profile { decreasing: false, ..Profile::convex() }
    }
}
