//! Piecewise linear losses as sums of hinges, and their rounded forms.

use std::sync::Arc;

use super::formula::{Block, Curve, Point, fill_with, step};

/// The term `bend · max(0, at − t)`.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Knot {
    pub at: f64,
    /// How much the slope rises at the knot.
    pub bend: f64,
}

/// A sum of hinges, by ascending knot.
///
/// This is also the split of the loss into two convex parts: the terms with a positive bend,
/// minus those with a negative one.
#[derive(Clone, Debug)]
pub(crate) struct Polyline {
    pub knots: Vec<Knot>,
}

impl Polyline {
    /// The line through `corners` (margin, value), whose last value is 0, and level outside them.
    pub(super) fn through(corners: &[(f64, f64)]) -> Self {
        let slopes =
            corners.windows(2).map(|pair| (pair[1].1 - pair[0].1) / (pair[1].0 - pair[0].0));
        let mut before = 0.0;
        let knots = corners.iter().zip(slopes.chain([0.0])).map(|(&(at, _), after)| Knot {
            at,
            bend: after - std::mem::replace(&mut before, after),
        });
        Self { knots: knots.collect() }
    }

    /// How far `t` lies from the nearest knot.
    pub fn distance(&self, t: f64) -> f64 {
        self.knots.iter().map(|knot| (t - knot.at).abs()).fold(f64::INFINITY, f64::min)
    }

    /// By how much the piece that holds `from` can misjudge the loss at `to`.
    pub fn departure(&self, from: f64, to: f64) -> f64 {
        let crossed = self.knots.iter().filter(|knot| (from < knot.at) != (to < knot.at));
        crossed.map(|knot| (knot.bend * (to - knot.at)).abs()).sum()
    }

    /// The polyline averaged over `t ± width`. Its slope is the polyline's secant over that span.
    pub(super) fn rounded(&self, width: f64) -> Arc<dyn Curve> {
        match self.knots.len() {
            1 => Arc::new(Rounded::<1>::new(&self.knots, width)),
            2 => Arc::new(Rounded::<2>::new(&self.knots, width)),
            _ => Arc::new(Rounded::<MOST_KNOTS>::new(&self.knots, width)),
        }
    }
}

const MOST_KNOTS: usize = 4;

/// The number of knots is part of the type, so that the loop over them unrolls.
struct Rounded<const N: usize> {
    knots: [Knot; N],
    width: f64,
    /// Left of this margin a bounded loss is level. Stopping there keeps hinges from cancelling.
    plateau: f64,
}

impl<const N: usize> Rounded<N> {
    fn new(knots: &[Knot], width: f64) -> Self {
        assert!(knots.len() <= N, "a polyline has at most {MOST_KNOTS} knots");
        let idle = Knot { at: 0.0, bend: 0.0 };
        let bounded = knots.iter().any(|knot| knot.bend < 0.0);
        Self {
            knots: std::array::from_fn(|k| knots.get(k).copied().unwrap_or(idle)),
            width,
            plateau: if bounded { knots[0].at - 2.0 * width } else { f64::NEG_INFINITY },
        }
    }
}

impl<const N: usize> Curve for Rounded<N> {
    fn fill(&self, margins: &[f64], block: &mut Block) {
        let &Self { knots, width, plateau } = self;
        let density = 0.5 / width;
        fill_with(
            margins,
            block,
            #[inline(always)]
            move |t| {
                let (mut point, mut slack) = (Point::default(), 0.0);
                for Knot { at, bend } in knots {
                    let u = at - t.max(plateau);
                    let inside = (width - u.abs()).max(0.0);
                    point.value += bend * (u.max(0.0) + 0.5 * density * inside * inside);
                    point.slope -= bend * (0.5 + density * u).clamp(0.0, 1.0);
                    point.curvature += bend * density * step(inside > 0.0);
                    slack += bend.abs() * 0.5 * density * inside * (2.0 * width - inside);
                }
                (point, slack)
            },
        );
    }
}
