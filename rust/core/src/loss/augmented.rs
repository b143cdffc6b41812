//! The augmented Lagrangian of a piecewise linear loss, with a multiplier for each row and knot.
//!
//! A hinge is max αu over α in [0, 1], with u the margin's shortfall from the knot. Here α also pays
//! μ(α − a)² for leaving its multiplier a. That rounds the kink as smoothing does, but it is exact
//! wherever α = a, so μ need not shrink to zero.

use super::block::{BLOCK, Block, step};
use super::polyline::{Knot, Polyline};
use crate::vector::vectorised;

/// The multipliers correct an inexact round, so a round may end this many times as far from its
/// minimum as a level of plain smoothing.
const LENIENCE: f64 = 3.0;

pub(crate) struct Augmented {
    pub polyline: Polyline,
    pub mu: f64,
    /// For each margin in turn, one for each knot.
    pub multipliers: Vec<f64>,
    /// Whether the curvature is the true one, as a certificate needs. Otherwise half of it is that at the
    /// knot, where a margin whose multiplier lies within its limits is heading.
    pub exact: bool,
}

impl Augmented {
    /// How far the Lagrangian of a convex loss lies below the tangents that its α select, by its slack.
    pub fn below_tangents(slack: f64) -> f64 {
        slack / LENIENCE
    }

    /// Evaluates the margins that have these numbers. The slack follows what the α pay for leaving
    /// their multipliers.
    pub fn fill(&self, numbers: impl Iterator<Item = usize>, margins: &[f64], block: &mut Block) {
        let (knots, mu, density) = (&self.polyline.knots, self.mu, 0.5 / self.mu);
        // Far down a plateau, the hinges of a bounded loss would cancel.
        let (lowest, lenient) = (self.polyline.plateau(2.0 * mu), LENIENCE * mu);
        let (mut firsts, mut own) = ([0; BLOCK], [0.0; BLOCK]);
        firsts.iter_mut().zip(numbers).for_each(|(first, number)| *first = number * knots.len());
        // Multipliers that are all ½ say nothing of where a margin is heading.
        let foresight = if self.exact { 0.0 } else { 0.5 };
        let within = |share: f64| step((0.0 < share) & (share < 1.0));
        let margins = &margins[..margins.len().min(BLOCK)];
        for (k, &Knot { at, slope_change }) in knots.iter().enumerate() {
            let each = own.iter_mut().zip(&firsts[..margins.len()]);
            each.for_each(|(a, first)| *a = self.multipliers[first + k]);
            let (own, block) = (&own, &mut *block);
            vectorised(
                #[inline(always)]
                move || {
                    if k == 0 {
                        *block = Block::new();
                    }
                    for (i, (t, &a)) in margins.iter().zip(own).enumerate() {
                        let u = at - t.max(lowest);
                        let alpha = (a + density * u).clamp(0.0, 1.0);
                        let (moved, ahead) = ((alpha - a).powi(2), foresight * step(a != 0.5));
                        let curved = within(alpha) + ahead * (within(a) - within(alpha));
                        block.value[i] += slope_change * (alpha * u - mu * moved);
                        block.slope[i] -= slope_change * alpha;
                        block.curvature[i] += slope_change * density * curved;
                        block.slack[i] += slope_change.abs() * lenient * moved;
                    }
                },
            );
        }
    }

    /// Writes a margin's next multipliers, given its value `t` at the minimum of this Lagrangian.
    /// Returns its true loss, and how far that lies from the tangent that its α select.
    ///
    /// A concave knot takes the side that the margin is on, as in the concave-convex procedure.
    #[inline]
    pub fn update(&self, number: usize, t: f64, next: &mut [f64]) -> (f64, f64) {
        let (knots, density) = (&self.polyline.knots, 0.5 / self.mu);
        let (t, mut loss, mut gap) = (t.max(self.polyline.plateau(2.0 * self.mu)), 0.0, 0.0);
        let mut passed = false;
        for ((knot, a), next) in
            knots.iter().zip(&self.multipliers[number * knots.len()..]).zip(next)
        {
            let (u, change) = (knot.at - t, knot.slope_change);
            let alpha = (a + density * u).clamp(0.0, 1.0);
            passed |= change < 0.0 && u > 0.0;
            *next = if change > 0.0 && !passed { alpha } else { step(passed) };
            loss += change * u.max(0.0);
            gap += change.abs() * (u.max(0.0) - alpha * u);
        }
        (loss, gap)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_slack_covers_the_distance_to_the_tangent_of_the_hinge() {
        let polyline = Polyline { knots: vec![Knot { at: 1.0, slope_change: 1.0 }] };
        let hinge = Augmented { polyline, mu: 0.3, multipliers: vec![0.5], exact: false };
        let mut block = Block::new();
        for t in [-2.0, 0.8, 1.0, 1.1, 3.0] {
            hinge.fill(0..1, &[t], &mut block);
            let tangent = block.slope[0] * (t - 1.0);
            assert!((tangent - block.value[0]).abs() <= block.slack[0], "at {t}");
        }
    }
}
