//! One set of rows within a fit, on which several losses are minimised in turn.

use super::cache::ScoreCache;
use super::context::Context;
use super::evaluator::Evaluator;
use super::regularised::{Affine, Risk};
use super::source::RowSource;
use crate::data::Rows;
use crate::head::{self, Head};
use crate::loss::Loss;

/// All that defines a risk but its loss, and the scores that those risks share.
pub(crate) struct Problem<'a> {
    pub source: &'a dyn RowSource,
    /// The weight that the sums over rows are divided by.
    pub weight: f64,
    pub context: &'a Context<'a>,
    frozen: Option<Affine>,
    cache: ScoreCache,
}

impl<'a> Problem<'a> {
    pub fn new(source: &'a dyn RowSource, weight: f64, context: &'a Context<'a>) -> Self {
        Self { source, weight, context, frozen: None, cache: ScoreCache::default() }
    }

    /// For rows that stand for all by their own weights.
    pub fn of_sample(rows: &'a Rows<'a>, context: &'a Context<'a>) -> Self {
        Self::new(rows, rows.class_weights().iter().sum(), context)
    }

    /// The same, plus a term that stands in for other rows.
    pub fn with_frozen(self, frozen: Affine) -> Self {
        Self { frozen: Some(frozen), ..self }
    }

    /// The objective of these rows under `loss`.
    pub fn objective(&self, loss: &Loss) -> Evaluator<'_> {
        self.objective_under(head::for_rows(loss.clone(), self.source.in_memory()))
    }

    /// The same over a copy of some of the columns, which has a context and a cache of its own.
    pub(super) fn narrowed<'n>(
        &'n self,
        loss: &Loss,
        (rows, context, cache): (&'n Rows<'n>, &'n Context<'n>, &'n ScoreCache),
    ) -> Evaluator<'n> {
        let risk = Risk { source: rows, penalty: context.penalty, ..self.objective(loss).risk };
        Evaluator { risk, cache, context }
    }

    /// The same under any head. Two heads of one problem must differ in their losses.
    pub fn objective_under(&self, head: Box<dyn Head>) -> Evaluator<'_> {
        let risk = Risk {
            source: self.source,
            head,
            penalty: self.context.penalty,
            weight: self.weight,
            precision: self.context.precision,
            frozen: self.frozen.as_ref(),
        };
        Evaluator { risk, cache: &self.cache, context: self.context }
    }
}
