//! What a loss must define, and its evaluation over a block of margins.

use super::Polyline;
use crate::vector::vectorised;

/// The most margins that one [`Block`] holds.
pub(crate) const BLOCK: usize = 64;

/// A loss at one margin.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Point {
    pub value: f64,
    /// The derivative or, at a kink, a value between the one-sided ones.
    pub slope: f64,
    /// The second derivative away from kinks.
    pub curvature: f64,
}

/// The properties that a loss declares. The property tests hold each loss to them.
#[derive(Clone, Debug)]
pub struct Profile {
    /// The closed range of the values.
    pub bounds: (f64, f64),
    /// Whether the loss is convex.
    pub convex: bool,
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
            decreasing: true,
            pairwise: false,
            kinks: vec![],
            jumps: vec![],
            refusal: None,
        }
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

/// A loss over up to [`BLOCK`] margins.
pub(crate) struct Block {
    pub value: [f64; BLOCK],
    pub slope: [f64; BLOCK],
    pub curvature: [f64; BLOCK],
    /// For a rounded loss, its height above the polyline's tangent of the same slope. Else zero.
    pub slack: [f64; BLOCK],
}

impl Block {
    pub fn new() -> Self {
        let zeros = [0.0; BLOCK];
        Self { value: zeros, slope: zeros, curvature: zeros, slack: zeros }
    }
}

/// Evaluates whole blocks, so that a pass pays for one dynamic call a block and not one a row.
pub(super) trait Curve: Send + Sync {
    fn fill(&self, margins: &[f64], block: &mut Block);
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

/// Writes the point and the slack that `at` gives for each margin.
#[inline(always)]
pub(super) fn fill_with(margins: &[f64], block: &mut Block, at: impl Fn(f64) -> (Point, f64)) {
    vectorised(
        #[inline(always)]
        move || {
            for (i, &t) in margins[..margins.len().min(BLOCK)].iter().enumerate() {
                let (point, slack) = at(t);
                block.value[i] = point.value;
                block.slope[i] = point.slope;
                block.curvature[i] = point.curvature;
                block.slack[i] = slack;
            }
        },
    );
}

/// 1 where `condition` holds, else 0.
#[inline(always)]
pub(super) fn step(condition: bool) -> f64 {
    if condition { 1.0 } else { 0.0 }
}
