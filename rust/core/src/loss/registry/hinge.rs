//! Equation 5 of Zhao, Mammadov and Yearwood (2010).

use super::*;

pub(super) const ENTRY: Entry = Entry {
    name: "hinge",
    summary: "The loss of the support vector machine: max(0, 1 − t).",
    parameters: &[],
    build: |_| Arc::new(Hinge),
};

struct Hinge;

impl Formula for Hinge {
    #[inline(always)]
    fn at(&self, t: f64) -> Point {
        Point { value: (1.0 - t).max(0.0), slope: -step(t < 1.0), curvature: 0.0 }
    }

    fn profile(&self) -> Profile {
        let conjugate = Some(Conjugate::Hinge { plateau: f64::NEG_INFINITY });
        Profile { kinks: vec![1.0], conjugate, ..Profile::convex() }
    }

    fn polyline(&self, _bridge: f64) -> Option<Polyline> {
        Some(Polyline { knots: vec![Knot { at: 1.0, slope_change: 1.0 }] })
    }
}
