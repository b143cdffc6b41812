//! What a loss must define.

use super::block::{Block, Curve, Point, fill_with};
use super::polyline::Polyline;

/// The properties that a loss declares. The property tests hold each loss to them.
#[derive(Clone, Debug)]
pub struct Profile {
    /// The closed range of the values.
    pub bounds: (f64, f64),
    /// Whether the loss is convex.
    pub convex: bool,
    /// For a loss that is concave up to some margin and convex from there, that margin.
    pub inflection: Option<f64>,
    /// Whether a larger margin never costs more.
    pub decreasing: bool,
    /// Whether the margin is the difference of two rows' scores.
    pub pairwise: bool,
    /// Where the slope jumps, in ascending order.
    pub kinks: Vec<f64>,
    /// Where the value jumps, in ascending order.
    pub jumps: Vec<f64>,
    /// For a loss that cannot be trained, why not and what to use.
    pub refusal: Option<&'static str>,
    /// The form of its conjugate, if the dual solver knows it.
    pub conjugate: Option<Conjugate>,
}

/// The losses whose convex conjugate the dual solver works with.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Conjugate {
    /// The hinge, which may be flat below some margin.
    Hinge {
        /// That margin, or minus infinity.
        plateau: f64,
    },
    /// The squared hinge.
    Squared,
    /// The logistic loss.
    Logistic,
}

impl Profile {
    /// A smooth, convex loss that falls from infinity to zero.
    pub(super) fn convex() -> Self {
        Self { convex: true, ..Self::bounded(f64::INFINITY) }
    }

    /// A smooth loss that falls from `cap` to zero.
    pub(super) fn bounded(cap: f64) -> Self {
        Self {
            bounds: (0.0, cap),
            convex: false,
            inflection: None,
            decreasing: true,
            pairwise: false,
            kinks: vec![],
            jumps: vec![],
            refusal: None,
            conjugate: None,
        }
    }

    /// The same, in the shape of a sigmoid that is steepest at `inflection`.
    pub(super) fn sigmoid(cap: f64, inflection: f64) -> Self {
        Self { inflection: Some(inflection), ..Self::bounded(cap) }
    }

    /// The margin from which a decreasing loss is convex, if it is concave up to there and its
    /// proximal points can be found: by Newton's method, or in closed form for a hinge.
    pub(crate) fn convex_from(&self) -> Option<f64> {
        let solvable = self.smooth() || matches!(self.conjugate, Some(Conjugate::Hinge { .. }));
        let from = self.convex.then_some(f64::NEG_INFINITY).or(self.inflection);
        from.filter(|_| self.decreasing && solvable)
    }

    /// Whether the loss has a continuous derivative.
    pub fn smooth(&self) -> bool {
        self.kinks.is_empty() && self.jumps.is_empty()
    }
}

/// A function of the margin.
pub(super) trait Formula: Send + Sync + 'static {
    /// Mark it `#[inline(always)]` and keep it free of calls, so that [`Curve::fill`] vectorises.
    fn at(&self, t: f64) -> Point;

    fn profile(&self) -> Profile;

    /// A piecewise linear loss as a sum of hinges, with any jump bridged over a length `bridge`.
    fn polyline(&self, _bridge: f64) -> Option<Polyline> {
        None
    }
}

/// A [`Formula`] behind a pointer.
pub(super) trait AnyFormula: Formula + Curve {}

impl<F: Formula> AnyFormula for F {}

impl<F: Formula> Curve for F {
    fn fill(&self, margins: &[f64], block: &mut Block) {
        fill_with(
            margins,
            block,
            #[inline(always)]
            |t| (self.at(t), 0.0),
        );
    }
}
