//! All that training needs of its rows, wherever they are kept.

use super::{binary, curvature, multiclass, pairwise};
use crate::data::{Moments, Rows, Shape};
use crate::error::Result;
use crate::loss::Loss;
use crate::vector::{accumulator, add_scaled};

/// Weighted sums over rows. They are not normalised, so those of separate sets of rows add up.
#[derive(Clone, Debug, Default)]
pub struct Sums {
    /// Of the loss.
    pub value: f64,
    /// Of its slack, if it is rounded.
    pub slack: f64,
    /// Of the size of its curvature.
    pub curvature: f64,
    /// Of its subgradient with respect to the model.
    pub subgradient: Vec<f64>,
    /// The weight of the rows that the model puts in each class.
    pub predicted: Vec<f64>,
}

impl Sums {
    pub(super) fn zero(shape: Shape) -> Self {
        Self {
            subgradient: accumulator(shape.unknowns()),
            predicted: vec![0.0; shape.classes],
            ..Self::default()
        }
    }

    /// Adds the sums of other rows.
    pub fn plus(mut self, other: Self) -> Self {
        self.value += other.value;
        self.slack += other.slack;
        self.curvature += other.curvature;
        add_scaled(&mut self.subgradient, 1.0, &other.subgradient);
        add_scaled(&mut self.predicted, 1.0, &other.predicted);
        self
    }
}

/// Which curvature to sum.
#[derive(Clone, Copy, Debug)]
pub struct CurvatureRequest {
    /// All pairs of unknowns, or each unknown alone.
    pub full: bool,
    /// Whether to keep what bends downwards.
    pub signed: bool,
    /// About how many rows to read.
    pub budget: usize,
    /// The fewest rows that make a useful estimate, unless no more bend.
    pub fewest: usize,
}

/// The loss's curvature, summed over rows.
pub struct CurvatureSums {
    /// If full, a Gram matrix for each pair of scores `k ≤ l`. Otherwise, for each score, the
    /// weighted sums of the columns, those of their squares, and the total weight.
    pub sums: Vec<f64>,
    /// The rows that were read.
    pub rows: usize,
    /// Whether every row that bends was read, and nothing of it left out.
    pub complete: bool,
}

/// A set of labelled rows. Every model is relative to one origin, which the source fixes.
pub trait RowSource {
    /// The size of the whole set.
    fn shape(&self) -> Shape;

    /// The class weights and the column moments. Fails on a value that is not finite.
    fn moments(&self) -> Result<Moments>;

    /// One pass. A source that is [local](RowSource::local) also fills `margins`, unless it is empty.
    /// A pairwise loss has no margin for one row, and leaves each row's curvature there.
    fn sums(&self, loss: &Loss, model: &[f64], margins: &mut [f64]) -> Result<Sums>;

    /// The curvature at `model`. `margins` are those that `sums` filled, and `poll` can cancel.
    fn curvature(
        &self,
        loss: &Loss,
        model: &[f64],
        margins: &[f64],
        request: CurvatureRequest,
        poll: &dyn Fn() -> Result<()>,
    ) -> Result<CurvatureSums>;

    /// The rows at hand: all of them, or a random sample weighted to stand for all.
    fn at_hand(&self) -> &Rows<'_>;

    /// The rows themselves, if all are at hand. Cached margins and subsets need this.
    fn local(&self) -> Option<&Rows<'_>>;
}

impl RowSource for Rows<'_> {
    fn shape(&self) -> Shape {
        self.shape
    }

    fn moments(&self) -> Result<Moments> {
        Rows::moments(self)
    }

    fn sums(&self, loss: &Loss, model: &[f64], margins: &mut [f64]) -> Result<Sums> {
        if loss.profile().pairwise {
            return pairwise::sums(self, model, margins);
        }
        let pass = if self.shape.classes == 2 { binary::sums } else { multiclass::sums };
        let parts = self.pool.fill(&self.chunks, margins, 1, |chunk, margins| {
            pass(self, chunk, loss, model, margins)
        });
        Ok(parts.into_iter().reduce(Sums::plus).unwrap_or_default())
    }

    fn curvature(
        &self,
        loss: &Loss,
        model: &[f64],
        margins: &[f64],
        request: CurvatureRequest,
        poll: &dyn Fn() -> Result<()>,
    ) -> Result<CurvatureSums> {
        curvature::sums(self, loss, model, margins, request, poll)
    }

    fn at_hand(&self) -> &Rows<'_> {
        self
    }

    fn local(&self) -> Option<&Rows<'_>> {
        Some(self)
    }
}
