//! A bounded loss V, stretched about the margin 1: σ·V(1 + (t − 1)/σ).
//!
//! Its slopes are those of V, and its plateau lies σ times as far from 1. With K classes the empty
//! model has the margin −ln(K − 1), where V itself would be flat already.

use std::sync::Arc;

use super::block::Point;
use super::formula::{AnyFormula, Formula, Profile};
use super::polyline::{MOST_KNOTS, Polyline};

/// The formula of a bounded loss, stretched by a `factor` σ.
pub(super) fn stretched(formula: impl Formula, factor: f64) -> Arc<dyn AnyFormula> {
    if factor == 1.0 {
        return Arc::new(formula);
    }
    let (Profile { kinks, jumps, .. }, mut corners) = (formula.profile(), [f64::MIN; MOST_KNOTS]);
    corners.iter_mut().zip(kinks.into_iter().chain(jumps)).for_each(|(corner, t)| *corner = t);
    Arc::new(Stretched { formula, factor, corners })
}

struct Stretched<F> {
    formula: F,
    factor: f64,
    /// The kinks and jumps of the plain loss. Unused places hold the lowest number.
    corners: [f64; MOST_KNOTS],
}

impl<F> Stretched<F> {
    /// Where a margin of the plain loss comes to lie.
    fn moved(&self, t: f64) -> f64 {
        1.0 + self.factor * (t - 1.0)
    }
}

impl<F: Formula> Formula for Stretched<F> {
    #[inline(always)]
    fn at(&self, t: f64) -> Point {
        let mut plain = 1.0 + (t - 1.0) / self.factor;
        // Rounding must not carry a margin onto a corner, or past it.
        for corner in self.corners {
            let at = self.moved(corner);
            plain = if t < at {
                plain.min(corner.next_down())
            } else if t > at {
                plain.max(corner.next_up())
            } else {
                corner
            };
        }
        let Point { value, slope, curvature } = self.formula.at(plain);
        Point { value: value * self.factor, slope, curvature: curvature / self.factor }
    }

    fn profile(&self) -> Profile {
        let plain = self.formula.profile();
        let all_moved = |margins: &[f64]| margins.iter().map(|&t| self.moved(t)).collect();
        Profile {
            bounds: (plain.bounds.0 * self.factor, plain.bounds.1 * self.factor),
            inflection: plain.inflection.map(|t| self.moved(t)),
            kinks: all_moved(&plain.kinks),
            jumps: all_moved(&plain.jumps),
            conjugate: None,
            ..plain
        }
    }

    fn polyline(&self, bridge: f64) -> Option<Polyline> {
        let mut polyline = self.formula.polyline(bridge)?;
        polyline.knots.iter_mut().for_each(|knot| knot.at = self.moved(knot.at));
        Some(polyline)
    }
}
