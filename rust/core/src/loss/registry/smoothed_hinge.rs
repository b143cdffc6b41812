//! Equation 8 of Zhao, Mammadov and Yearwood (2010).

use super::*;

pub(super) const ENTRY: Entry = Entry {
    name: "smoothed_hinge",
    summary: "A hinge with a parabola for its corner: ½ − t for t ≤ 0, (1 − t)²/2 up to 1, then 0.",
    parameters: &[],
    build: |_| Arc::new(SmoothedHinge),
};

struct SmoothedHinge;

impl Formula for SmoothedHinge {
    #[inline(always)]
    fn at(&self, t: f64) -> Point {
        let shortfall = (1.0 - t).clamp(0.0, 1.0);
        Point {
            value: 0.5 * shortfall * shortfall + (-t).max(0.0),
            slope: -shortfall,
            curvature: step((0.0..1.0).contains(&t)),
        }
    }

    fn profile(&self) -> Profile {
        Profile::convex()
    }
}
