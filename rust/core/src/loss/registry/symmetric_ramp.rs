//! Equation 14 of Zhao, Mammadov and Yearwood (2010), as printed.

use super::*;

pub(super) const ENTRY: Entry = Entry {
    name: "symmetric_ramp",
    summary: "For unlabelled rows: ramp(t) + ramp(−t) − (1 − s).",
    parameters: &[Parameter {
        name: "s",
        default: -0.3,
        for_plateau: None,
        requirement: "above -1 and at most 0",
        accepts: |s| -1.0 < s && s <= 0.0,
    }],
    build: |given| Arc::new(SymmetricRamp { s: given[0] }),
};

struct SymmetricRamp {
    s: f64,
}

impl Formula for SymmetricRamp {
    #[inline(always)]
    fn at(&self, t: f64) -> Point {
        let distance = t.abs();
        Point {
            value: (1.0 - distance.max(-self.s)).max(0.0),
            slope: -t.signum() * step(-self.s < distance && distance < 1.0),
            curvature: 0.0,
        }
    }

    fn profile(&self) -> Profile {
        let mut kinks = vec![-1.0, self.s, -self.s, 1.0];
        kinks.dedup();
        Profile {
            kinks,
            decreasing: false,
            refusal: Some("it is even in the margin, so it ignores the labels; use 'ramp'"),
            ..Profile::bounded(1.0 + self.s)
        }
    }
}
