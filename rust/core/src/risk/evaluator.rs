//! A risk beside a cache of scores: the one place where a fit decides to read its rows.

use std::rc::Rc;
use std::sync::Arc;

use super::cache::{Entry, ScoreCache};
use super::context::Context;
use super::curvature::{CurvatureRequest, CurvatureSums};
use super::regularised::Risk;
use super::subgradient_sum::PassOptions;
use super::{cost, pass};
use crate::data::{Rows, Shape};
use crate::error::Result;
use crate::head::{self, Support};
use crate::objective::Iterate;
use crate::parallel;
use crate::solver::proximal::Point;
use crate::thresholds::Thresholds;
use crate::vector::{accumulator, copied};

/// Scores are few beside the entries of X if there are this many entries for each.
const ENTRIES_PER_SCORE: usize = 16;

pub(super) fn scores_fit_in_cache(shape: Shape, thresholds: &Thresholds) -> bool {
    let most = (thresholds.cached_scores as usize).max(shape.entries / ENTRIES_PER_SCORE);
    shape.scores() == 1 || shape.rows * shape.scores() <= most
}

pub(crate) struct Evaluator<'a> {
    pub(super) risk: Risk<'a>,
    pub(super) cache: &'a ScoreCache,
    pub(super) context: &'a Context<'a>,
}

impl Evaluator<'_> {
    pub(super) fn shape(&self) -> Shape {
        self.risk.source.shape()
    }

    /// The methods that suit the head and the place of the rows.
    pub fn supports(&self) -> Support {
        self.risk.source.local().map_or(Support::default(), |_| self.risk.head.supports())
    }

    pub(super) fn keeps_scores(&self) -> bool {
        self.risk.source.local().is_some()
            && scores_fit_in_cache(self.shape(), &self.context.thresholds)
    }

    /// A pass at `x` under this loss, unless the cache has one.
    pub(super) fn pass(&self, x: &[f64]) -> Result<Entry> {
        match self.cache.find(x) {
            Some(entry) if entry.loss == *self.risk.head.loss() => Ok(entry),
            other => self.new_pass(x, other.and_then(|entry| entry.scores)),
        }
    }

    /// A pass at the point `x` that lies `step` of the way between two others.
    pub(super) fn pass_between(&self, x: &[f64], ends: [&[f64]; 2], step: f64) -> Result<Entry> {
        // Further out, the rounding errors of the two ends would be magnified.
        if !self.keeps_scores() || step > 2.0 {
            return self.pass(x);
        }
        let (to, from) = (self.scores(ends[1])?, self.scores(ends[0])?);
        let scores = parallel::collect(from.len(), |span| {
            from[span.clone()].iter().zip(&to[span]).map(|(from, to)| from + step * (to - from))
        });
        drop(to);
        self.new_pass(x, Some(Arc::new(scores)))
    }

    /// Reads the rows, and only once if their scores at `x` are `known`.
    pub(super) fn new_pass(&self, x: &[f64], known: Option<Arc<Vec<f64>>>) -> Result<Entry> {
        let (shape, monitor, head) = (self.shape(), &self.context.monitor, &*self.risk.head);
        let (spare, known) = (self.cache.evict(x), known.filter(|_| !head.couples_rows()));
        let scored = known.is_some();
        let mut scores = known.map_or(spare, Arc::unwrap_or_clone);
        if self.keeps_scores() && scores.is_empty() {
            scores = accumulator(shape.rows * shape.scores());
        }
        monitor.read(shape.rows, cost::pass(shape))?;
        let options = PassOptions { precision: self.risk.precision, gradient: true, scored };
        let sums = self.risk.source.sums(head, (x, &mut scores), options, &|| monitor.poll())?;
        let scores = self.keeps_scores().then(|| Arc::new(scores));
        let entry =
            Entry { x: Rc::new(copied(x)), scores, loss: head.loss().clone(), sums: Rc::new(sums) };
        self.cache.insert(entry.clone());
        Ok(entry)
    }

    /// A pass at `x` under any loss.
    fn any_pass(&self, x: &[f64]) -> Result<Entry> {
        self.cache.find(x).map_or_else(|| self.pass(x), Ok)
    }

    /// The scores at `x`, row by row. They are empty unless the rows are local and the scores kept,
    /// as those of two classes always are.
    pub fn scores(&self, x: &[f64]) -> Result<Arc<Vec<f64>>> {
        Ok(self.any_pass(x)?.scores.unwrap_or_default())
    }

    /// The margins at `x` of these rows, which must be the source.
    pub fn margins(&self, rows: &Rows<'_>, x: &[f64]) -> Result<Vec<f64>> {
        let scores = if self.keeps_scores() { Some(self.scores(x)?) } else { None };
        let (at, poll) =
            ((x, scores.as_ref().map(|scores| &scores[..])), || self.context.monitor.poll());
        pass::map_rows(
            rows,
            &*self.risk.head,
            at,
            &poll,
            rows.margins_per_row(),
            |block, scores, margins| head::margins(rows, block, scores, margins),
        )
    }

    /// The share of the weight that the model `x` puts in each class.
    pub fn predicted(&self, x: &[f64]) -> Result<Vec<f64>> {
        Ok(self.any_pass(x)?.sums.predicted.iter().map(|sum| sum / self.risk.weight).collect())
    }

    /// The value at `x`, from cached scores where there are any.
    pub fn value(&self, x: &[f64]) -> Result<f64> {
        let (entry, head) = (self.any_pass(x)?, &*self.risk.head);
        let loss = match (entry.scores, self.risk.source.local()) {
            (Some(scores), Some(rows)) if entry.loss != *head.loss() => {
                pass::along(rows, head, (&scores, &scores), 0.0, &|| self.context.monitor.poll())?.0
            }
            _ => self.pass(x)?.sums.value,
        };
        Ok(self.risk.value(x, loss))
    }

    /// The risk at `x`, as a proximal method takes it.
    pub fn point(&self, x: Vec<f64>) -> Result<Point> {
        let (sums, weight) = (self.pass(&x)?.sums, self.risk.weight);
        let Iterate { x, value: loss, subgradient: gradient } = self.risk.iterate(x, &sums);
        let (slack, curvature) = (sums.slack / weight, sums.curvature / weight);
        Ok(Point { x, loss, gradient, slack, curvature })
    }

    /// The value at `x` from a pass in double precision, which is not cached.
    pub fn exact_value(&self, x: &[f64]) -> Result<f64> {
        let (shape, monitor) = (self.shape(), self.context.monitor);
        monitor.read(shape.rows, cost::pass(shape))?;
        let options = PassOptions { gradient: false, ..PassOptions::FULL };
        let sums =
            self.risk.source.sums(&*self.risk.head, (x, &mut []), options, &|| monitor.poll())?;
        Ok(self.risk.value(x, sums.value))
    }

    /// The loss's curvature at `x`. The rows that it reads count as passes, but not as work.
    pub(super) fn curvature(&self, x: &[f64], request: &CurvatureRequest) -> Result<CurvatureSums> {
        let scores = if self.keeps_scores() { Some(self.scores(x)?) } else { None };
        let (at, monitor) = ((x, scores.as_ref().map(|scores| &scores[..])), &self.context.monitor);
        let sums = self.risk.source.curvature(&*self.risk.head, at, request, &|| monitor.poll())?;
        monitor.read(if sums.sums.is_empty() { 0 } else { sums.rows }, 0.0)?;
        Ok(sums)
    }
}
