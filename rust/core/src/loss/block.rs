//! A loss over a block of margins, in loops that vectorise.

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

/// A loss over up to [`BLOCK`] margins.
#[repr(align(64))]
pub(crate) struct Block {
    pub value: [f64; BLOCK],
    pub slope: [f64; BLOCK],
    pub curvature: [f64; BLOCK],
    /// For a smoothed loss, its height above the polyline's tangent of the same slope. Else zero.
    pub slack: [f64; BLOCK],
}

impl Block {
    pub fn new() -> Self {
        let zeros = [0.0; BLOCK];
        Self { value: zeros, slope: zeros, curvature: zeros, slack: zeros }
    }
}

/// Evaluates whole blocks, so that a pass pays for one dynamic call a block and not one a row.
pub(crate) trait Curve: Send + Sync {
    fn fill(&self, margins: &[f64], block: &mut Block);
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
