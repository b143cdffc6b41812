//! The loss and its subgradient, summed over the rows in parallel.
//!
//! Each task takes a few rows at a time from weights to scores, from scores to residuals, and from
//! residuals to its part of the sum. `data/products` has the kernels, and says how the rows are cut up.

use serde::{Deserialize, Serialize};

use super::pass::{map_scores, products};
use crate::data::{Caller, Poll, Precision, Rows, Summed};
use crate::error::Result;
use crate::head::{Head, Tally};
use crate::parallel;
use crate::vector::add_scaled;

/// How to make a pass.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct PassOptions {
    pub(super) precision: Precision,
    /// Without it, a pass leaves the subgradient empty.
    pub(super) gradient: bool,
    /// Whether the scores are given. Then only the rows that have a residual are read.
    pub(super) scored: bool,
}

impl PassOptions {
    pub(super) const FULL: Self =
        Self { precision: Precision::Double, gradient: true, scored: false };
}

/// Weighted sums over rows. They are not normalised, so those of separate sets of rows add up.
#[derive(Clone, Debug, Default)]
pub struct Sums {
    /// Of the loss.
    pub value: f64,
    /// Of its slack, if it is smoothed.
    pub slack: f64,
    /// Of the size of its curvature.
    pub curvature: f64,
    /// Of its subgradient with respect to the model.
    pub subgradient: Vec<f64>,
    /// The weight of the rows that the model puts in each class.
    pub predicted: Vec<f64>,
}

impl Sums {
    fn add(&mut self, tally: &Tally) {
        self.value += tally.value();
        self.slack += tally.slack();
        self.curvature += tally.curvature();
        self.predicted.resize(tally.predicted.len(), 0.0);
        add_scaled(&mut self.predicted, 1.0, &tally.predicted);
    }
}

/// One pass, in which X comes from memory once. The scores go to `kept`, unless that is empty.
pub(super) fn sums(
    rows: &Rows<'_>,
    head: &dyn Head,
    (model, kept): (&[f64], &mut [f64]),
    options: PassOptions,
    poll: Poll<'_>,
) -> Result<Sums> {
    if head.couples_rows() {
        return coupled(rows, head, model, kept, poll);
    }
    let mut pass = products(rows, if options.gradient { Summed::Rows } else { Summed::Nothing });
    (pass.model, pass.precision) = ((!options.scored).then_some(model), options.precision);
    let mut sums = Sums::default();
    let caller = Caller {
        output: (kept, rows.shape.scores()),
        zero: || Box::new(Tally::new(rows.shape.classes)),
        each: |tally: &mut Box<Tally>, block, scores: &mut [f64], kept: &mut [f64]| {
            if options.scored {
                scores.copy_from_slice(kept);
            } else if !kept.is_empty() {
                kept.copy_from_slice(scores);
            }
            head.evaluate(rows, block, scores, tally);
        },
        done: |tallies: Vec<Box<Tally>>| tallies.iter().for_each(|tally| sums.add(tally)),
    };
    let subgradient = pass.run(poll, caller)?;
    Ok(Sums { subgradient, ..sums })
}

/// The pass of a head that needs every row's one score before it can give any residual.
fn coupled(
    rows: &Rows<'_>,
    head: &dyn Head,
    model: &[f64],
    kept: &mut [f64],
    poll: Poll<'_>,
) -> Result<Sums> {
    let (shape, mut tally) = (rows.shape, Tally::new(rows.shape.classes));
    let mut residuals =
        map_scores(rows, model, poll, 1, |_, scores, out| out.copy_from_slice(scores))?;
    parallel::each(kept, (1, 1), |span, kept| kept.copy_from_slice(&residuals[span]));
    head.evaluate(rows, 0..shape.rows, &mut residuals, &mut tally);
    let mut subgradient = products(rows, Summed::Rows)
        .of_factors(poll, |block, own| own.copy_from_slice(&residuals[block]))?;
    // Such a head sees differences of scores only.
    shape.layout().intercepts_mut(&mut subgradient).fill(0.0);
    let mut sums = Sums { subgradient, ..Sums::default() };
    sums.add(&tally);
    Ok(sums)
}
