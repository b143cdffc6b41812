//! Equation 13 of Zhao, Mammadov and Yearwood (2010), the ψ loss of Shen et al.

use super::*;

pub(super) const ENTRY: Entry = Entry {
    name: "psi",
    summary: "A hinge that jumps: 2 for t < 0, 1 − t up to 1, then 0.",
    // Its plateau begins at 0, which is half as far from 1 as that of the others.
    parameters: &[Parameter { for_plateau: Some(|edge| 1.0 - edge), ..STRETCH }],
    build: |given| stretched(Psi, given[0]),
};

struct Psi;

impl Formula for Psi {
    #[inline(always)]
    fn at(&self, t: f64) -> Point {
        Point {
            value: if t < 0.0 { 2.0 } else { (1.0 - t).max(0.0) },
            slope: -step((0.0..1.0).contains(&t)),
            curvature: 0.0,
        }
    }

    fn profile(&self) -> Profile {
        Profile { kinks: vec![1.0], jumps: vec![0.0], ..Profile::bounded(2.0) }
    }

    fn polyline(&self, bridge: f64) -> Option<Polyline> {
        // Rows come to rest at the foot of the bridge. Were it at 0, rounding errors would decide
        // on which side of the jump they count, so it lands a little further on.
        let foot = 0.05 * bridge;
        Some(Polyline::through(&[(-bridge, 2.0), (foot, 1.0 - foot), (1.0, 0.0)]))
    }
}
