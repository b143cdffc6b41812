//! What turns the loss's summed curvature into the objective's.

use crate::data::Columns;
use crate::risk::context::Context;
use crate::risk::penalty::Penalty;

#[derive(Clone, Copy)]
pub(in crate::risk) struct Terms<'a> {
    pub penalty: Penalty,
    pub columns: &'a Columns,
    /// The weight that the sums are divided by.
    pub weight: f64,
    /// The multiple of typical rows' curvature to add.
    pub damping: f64,
}

impl<'a> Terms<'a> {
    pub fn new(context: &'a Context<'_>, weight: f64, damping: f64) -> Self {
        Self { penalty: context.penalty, columns: &context.columns, weight, damping }
    }

    /// What the penalty and the damping add for a column, or one past the last for the intercept.
    pub(super) fn added(self, column: usize) -> f64 {
        match self.columns.typical.get(column) {
            Some(spread) => self.penalty.curvature() + self.damping * spread,
            None if self.penalty.fit_intercept => self.damping,
            None => 0.0,
        }
    }
}
