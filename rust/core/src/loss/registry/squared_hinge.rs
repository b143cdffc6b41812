//! Equation 9 of Zhao, Mammadov and Yearwood (2010), their modified square loss.

use super::*;

pub(super) const ENTRY: Entry = Entry {
    name: "squared_hinge",
    summary: "The square of the hinge: max(0, 1 − t)².",
    parameters: &[],
    build: |_| Arc::new(SquaredHinge),
};

struct SquaredHinge;

impl Formula for SquaredHinge {
    #[inline(always)]
    fn at(&self, t: f64) -> Point {
        let shortfall = (1.0 - t).max(0.0);
        Point {
            value: shortfall * shortfall,
            slope: -2.0 * shortfall,
            curvature: 2.0 * step(t < 1.0),
        }
    }

    fn profile(&self) -> Profile {
        Profile { conjugate: Some(Conjugate::Squared), ..Profile::convex() }
    }
}
