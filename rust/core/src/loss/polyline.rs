//! Piecewise linear losses as sums of hinges, and their smoothed forms.

use std::sync::Arc;

use super::block::{Block, Curve, Point, fill_with, step};

/// The term `slope_change · max(0, at − t)`.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Knot {
    pub at: f64,
    /// How much the slope rises at the knot.
    pub slope_change: f64,
}

/// A sum of hinges, by ascending knot.
///
/// This is also the split of the loss into two convex parts: the terms with a positive change,
/// minus those with a negative one.
#[derive(Clone, Debug)]
pub(crate) struct Polyline {
    pub knots: Vec<Knot>,
}

impl Polyline {
    /// The line through `corners` (margin, value), whose last value is 0, and flat outside them.
    pub fn through(corners: &[(f64, f64)]) -> Self {
        let slopes =
            corners.windows(2).map(|pair| (pair[1].1 - pair[0].1) / (pair[1].0 - pair[0].0));
        let mut before = 0.0;
        let knots = corners.iter().zip(slopes.chain([0.0])).map(|(&(at, _), after)| Knot {
            at,
            slope_change: after - std::mem::replace(&mut before, after),
        });
        Self { knots: knots.collect() }
    }

    /// A margin to the left of which the loss is flat, if smoothing reaches `reach` from each knot.
    pub fn plateau(&self, reach: f64) -> f64 {
        let bounded = self.knots.iter().any(|knot| knot.slope_change < 0.0);
        if bounded { self.knots[0].at - reach } else { f64::NEG_INFINITY }
    }

    /// The least distance between two knots.
    pub fn shortest_piece(&self) -> f64 {
        self.knots.windows(2).map(|pair| pair[1].at - pair[0].at).fold(f64::INFINITY, f64::min)
    }

    /// How far `t` lies from the nearest knot.
    pub fn distance(&self, t: f64) -> f64 {
        self.knots.iter().map(|knot| (t - knot.at).abs()).fold(f64::INFINITY, f64::min)
    }

    /// By how much the piece that holds `from` can misjudge the loss at `to`.
    pub fn departure(&self, from: f64, to: f64) -> f64 {
        let crossed = self.knots.iter().filter(|knot| (from < knot.at) != (to < knot.at));
        crossed.map(|knot| (knot.slope_change * (to - knot.at)).abs()).sum()
    }

    /// Huber smoothing: the polyline averaged over `t ± mu`. Its slope is the secant over that span.
    pub fn smoothed(&self, mu: f64) -> Arc<dyn Curve> {
        match self.knots.len() {
            1 => Arc::new(Huber::<1>::new(self, mu)),
            2 => Arc::new(Huber::<2>::new(self, mu)),
            _ => Arc::new(Huber::<MOST_KNOTS>::new(self, mu)),
        }
    }
}

pub(super) const MOST_KNOTS: usize = 4;

/// The number of knots is part of the type, so that the loop over them unrolls.
struct Huber<const N: usize> {
    knots: [Knot; N],
    mu: f64,
    /// Left of this margin a bounded loss is flat. Stopping there keeps hinges from cancelling.
    plateau: f64,
}

impl<const N: usize> Huber<N> {
    fn new(polyline: &Polyline, mu: f64) -> Self {
        let knots = &polyline.knots;
        assert!(knots.len() <= N, "a polyline has at most {MOST_KNOTS} knots");
        let idle = Knot { at: 0.0, slope_change: 0.0 };
        Self {
            knots: std::array::from_fn(|k| knots.get(k).copied().unwrap_or(idle)),
            mu,
            plateau: polyline.plateau(2.0 * mu),
        }
    }
}

impl<const N: usize> Curve for Huber<N> {
    fn fill(&self, margins: &[f64], block: &mut Block) {
        let &Self { knots, mu, plateau } = self;
        let density = 0.5 / mu;
        fill_with(
            margins,
            block,
            #[inline(always)]
            move |t| {
                let (mut point, mut slack) = (Point::default(), 0.0);
                for Knot { at, slope_change } in knots {
                    let u = at - t.max(plateau);
                    let inside = (mu - u.abs()).max(0.0);
                    point.value += slope_change * (u.max(0.0) + 0.5 * density * inside * inside);
                    point.slope -= slope_change * (0.5 + density * u).clamp(0.0, 1.0);
                    point.curvature += slope_change * density * step(inside > 0.0);
                    slack += slope_change.abs() * 0.5 * density * inside * (2.0 * mu - inside);
                }
                (point, slack)
            },
        );
    }
}
