//! A loss as the least of convex ones, for majorise-minimise steps (Hunter and Lange 2004).
//!
//! Let U be the loss to the right of its steepest point, and its tangent there to the left. Then the
//! loss is a concave function of U. So a constant plus a multiple of U touches it at any given
//! margin, and lies above it elsewhere. A convex loss is its own U.

use super::block::Point;
use super::{Conjugate, Loss};

const MOST_NEWTON_STEPS: usize = 50;

#[derive(Clone)]
pub(crate) struct Majorant {
    loss: Loss,
    /// The margin at which the loss is steepest.
    steepest: f64,
    is_hinge: bool,
}

impl Majorant {
    /// `None` for a loss that does not declare such a form.
    pub fn of(loss: &Loss) -> Option<Self> {
        let profile = loss.profile();
        let is_hinge = matches!(profile.conjugate, Some(Conjugate::Hinge { .. }));
        Some(Self { loss: loss.clone(), steepest: profile.convex_from()?, is_hinge })
    }

    /// The loss itself.
    pub fn loss(&self, t: f64) -> f64 {
        self.loss.formula.at(t).value
    }

    /// U.
    pub fn at(&self, t: f64) -> Point {
        let edge = self.loss.formula.at(t.max(self.steepest));
        if t >= self.steepest {
            return edge;
        }
        Point { value: edge.value + edge.slope * (t - self.steepest), curvature: 0.0, ..edge }
    }

    /// The multiple of U that touches the loss at `t`.
    pub fn multiple(&self, t: f64) -> f64 {
        if t >= self.steepest { 1.0 } else { self.loss.formula.at(t).slope / self.at(t).slope }
    }

    /// The t that minimises `reach · U(t) + ½(t − free)²`, sought from `near` to a `precision`, and
    /// the slope of U that holds it there.
    pub fn proximal(&self, free: f64, reach: f64, near: f64, precision: f64) -> (f64, f64) {
        if self.is_hinge {
            let share = if free < 1.0 { ((1.0 - free) / reach).min(1.0) } else { 0.0 };
            return (free + share * reach, -share);
        }
        // Newton's method. A sigmoid can make it cycle, so each step must halve the last, or else
        // the bracket is bisected.
        let (mut low, mut high) = (free, free - reach * self.at(free).slope);
        let (mut t, mut last_step) = (near.max(low).min(high), f64::INFINITY);
        for _ in 0..MOST_NEWTON_STEPS {
            let Point { slope, curvature, .. } = self.at(t);
            let excess = t - free + reach * slope;
            if !(excess.abs() > precision.max(4.0 * f64::EPSILON * (t.abs() + free.abs()))) {
                return (t, slope);
            }
            (low, high) = if excess > 0.0 { (low, t) } else { (t, high) };
            let next = t - excess / (1.0 + reach * curvature);
            let trusted = (low..=high).contains(&next) && 2.0 * (next - t).abs() <= last_step;
            let next = if trusted { next } else { 0.5 * (low + high) };
            (t, last_step) = (next, (next - t).abs());
        }
        (t, self.at(t).slope)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::loss::REGISTRY;

    fn majorants() -> impl Iterator<Item = Majorant> {
        REGISTRY.iter().filter_map(|entry| Majorant::of(&Loss::new(entry.name, &[]).unwrap()))
    }

    fn margins() -> impl Iterator<Item = f64> + Clone {
        (-40..40).map(|i| 0.13 * f64::from(i))
    }

    #[test]
    fn a_multiple_of_the_convex_part_never_understates_a_rise_of_the_loss() {
        assert!(majorants().count() >= 10);
        for u in majorants() {
            for (from, to) in margins().flat_map(|from| margins().map(move |to| (from, to))) {
                let bound = u.multiple(from) * (u.at(to).value - u.at(from).value);
                assert!(u.loss(to) - u.loss(from) <= bound + 1e-12, "{}", u.loss.name());
            }
        }
    }

    #[test]
    fn no_margin_beats_the_proximal_point() {
        for u in majorants() {
            for (free, reach) in margins().flat_map(|free| [(free, 0.3), (free, 50.0)]) {
                let cost = |t: f64| reach * u.at(t).value + 0.5 * (t - free).powi(2);
                let found = cost(u.proximal(free, reach, 0.0, 1e-7).0);
                assert!(margins().all(|t| found <= cost(t) + 1e-9), "{}", u.loss.name());
            }
        }
    }
}
