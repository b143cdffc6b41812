//! What turns the loss's summed curvature into the objective's.

use crate::risk::context::Context;

#[derive(Clone, Copy)]
pub(in crate::risk) struct Terms<'a> {
    pub context: &'a Context<'a>,
    /// The weight that the sums are divided by.
    pub weight: f64,
    /// The multiple of typical rows' curvature to add.
    pub damping: f64,
}

impl Terms<'_> {
    /// What the penalty and the damping add for a column, or one past the last for the intercept.
    pub(super) fn added(self, column: usize) -> f64 {
        match self.context.columns.typical.get(column) {
            Some(spread) => self.context.penalty.curvature() + self.damping * spread,
            None if self.context.penalty.fit_intercept => self.damping,
            None => 0.0,
        }
    }
}
