//! All that training needs of its rows, wherever they are kept.

use super::curvature::{self, CurvatureRequest, CurvatureSums};
use super::subgradient_sum::{self, PassOptions, Sums};
use crate::data::{Moments, Poll, Rows, Shape};
use crate::error::Result;
use crate::head::Head;

/// A set of labelled rows. Every model is relative to one origin, which the source fixes.
pub trait RowSource {
    /// The size of the whole set.
    fn shape(&self) -> Shape;

    /// The class weights and the column moments. Fails on a value that is not finite.
    fn moments(&self, poll: Poll<'_>) -> Result<Moments>;

    /// One pass at a model. A [local](RowSource::local) source also fills the scores, unless empty.
    fn sums(
        &self,
        head: &dyn Head,
        at: (&[f64], &mut [f64]),
        options: PassOptions,
        poll: Poll<'_>,
    ) -> Result<Sums>;

    /// The curvature at a model, which comes with the scores that `sums` filled, if any.
    fn curvature(
        &self,
        head: &dyn Head,
        at: (&[f64], Option<&[f64]>),
        request: &CurvatureRequest,
        poll: Poll<'_>,
    ) -> Result<CurvatureSums>;

    /// The rows in this process: all of them, or a random sample weighted to stand for all.
    fn in_memory(&self) -> &Rows<'_>;

    /// The rows themselves, if all are in this process. Cached scores and subsets need this.
    fn local(&self) -> Option<&Rows<'_>>;
}

impl RowSource for Rows<'_> {
    fn shape(&self) -> Shape {
        self.shape
    }

    fn moments(&self, poll: Poll<'_>) -> Result<Moments> {
        Rows::moments(self, poll)
    }

    fn sums(
        &self,
        head: &dyn Head,
        at: (&[f64], &mut [f64]),
        options: PassOptions,
        poll: Poll<'_>,
    ) -> Result<Sums> {
        subgradient_sum::sums(self, head, at, options, poll)
    }

    fn curvature(
        &self,
        head: &dyn Head,
        at: (&[f64], Option<&[f64]>),
        request: &CurvatureRequest,
        poll: Poll<'_>,
    ) -> Result<CurvatureSums> {
        curvature::sums(self, head, at, request, poll)
    }

    fn in_memory(&self) -> &Rows<'_> {
        self
    }

    fn local(&self) -> Option<&Rows<'_>> {
        Some(self)
    }
}
