//! The function Rₛ in equation 14 of Zhao, Mammadov and Yearwood (2010).

use super::*;

pub(super) const ENTRY: Entry = Entry {
    name: "ramp",
    summary: "A hinge that is flat below s: min(1 − s, max(0, 1 − t)).",
    parameters: &[Parameter {
        name: "s",
        default: -1.0,
        for_plateau: Some(|edge| edge),
        requirement: "finite and at most 0",
        accepts: |s| s <= 0.0,
    }],
    build: |given| Arc::new(Ramp { s: given[0] }),
};

struct Ramp {
    s: f64,
}

impl Formula for Ramp {
    #[inline(always)]
    fn at(&self, t: f64) -> Point {
        Point {
            value: (1.0 - t.max(self.s)).max(0.0),
            slope: -step((self.s..1.0).contains(&t)),
            curvature: 0.0,
        }
    }

    fn profile(&self) -> Profile {
        let conjugate = Some(Conjugate::Hinge { plateau: self.s });
        Profile { kinks: vec![self.s, 1.0], conjugate, ..Profile::sigmoid(1.0 - self.s, self.s) }
    }

    fn polyline(&self, _bridge: f64) -> Option<Polyline> {
        Some(Polyline::through(&[(self.s, 1.0 - self.s), (1.0, 0.0)]))
    }
}
