//! Equation 12 of Zhao, Mammadov and Yearwood (2010), their sigmoid loss.

use super::*;

pub(super) const ENTRY: Entry = Entry {
    name: "piecewise_sigmoid",
    summary: "Lines through (−1, 1.2), (0, 1.2 − gamma), (theta, gamma) and (1, 0).",
    parameters: &[
        Parameter {
            name: "theta",
            default: 0.5,
            for_plateau: None,
            requirement: "between 0 and 1, exclusive",
            accepts: |theta| 0.0 < theta && theta < 1.0,
        },
        Parameter {
            name: "gamma",
            default: 0.1,
            for_plateau: None,
            requirement: "between 0 and 0.6, exclusive",
            accepts: |gamma| 0.0 < gamma && gamma < CAP / 2.0,
        },
        STRETCH,
    ],
    build: |given| stretched(PiecewiseSigmoid { theta: given[0], gamma: given[1] }, given[2]),
};

const CAP: f64 = 1.2;

struct PiecewiseSigmoid {
    theta: f64,
    gamma: f64,
}

impl Formula for PiecewiseSigmoid {
    #[inline(always)]
    fn at(&self, t: f64) -> Point {
        let Self { theta, gamma } = *self;
        let (steep, gentle) = ((CAP - 2.0 * gamma) / theta, gamma / (1.0 - theta));
        let t = t.clamp(-1.0, 1.0);
        let (value, slope) = if t < 0.0 {
            (CAP - gamma * (t + 1.0), -gamma)
        } else if t < theta {
            (gamma + (CAP - 2.0 * gamma) * ((theta - t) / theta), -steep)
        } else {
            (gentle * (1.0 - t), -gentle)
        };
        Point { value: value.min(CAP), slope: slope * step(t.abs() < 1.0), curvature: 0.0 }
    }

    fn profile(&self) -> Profile {
        Profile { kinks: vec![-1.0, 0.0, self.theta, 1.0], ..Profile::bounded(CAP) }
    }

    fn polyline(&self, _bridge: f64) -> Option<Polyline> {
        let Self { theta, gamma } = *self;
        Some(Polyline::through(&[(-1.0, CAP), (0.0, CAP - gamma), (theta, gamma), (1.0, 0.0)]))
    }
}
