//! Rows that lie in other processes, and are known only by a sample and by answers to questions.
//!
//! An answer is a flat vector of sums, so whatever carries the questions need only add vectors.

use super::{CurvatureRequest, CurvatureSums, RowSource, Sums};
use crate::data::{Moments, Origin, Rows, Shape};
use crate::error::{Error, Result};
use crate::loss::Loss;

/// The sample gives the curvature if this many times the fewest useful rows bend in it. A better
/// metric than that saves less than the round that it costs.
const SAMPLE_SURPLUS: usize = 2;
const MILLION: usize = 1_000_000;

/// What every partition is asked in one round.
#[derive(Clone)]
pub enum Question {
    /// For [`RowSource::moments`].
    Moments,
    /// For [`RowSource::sums`], of a loss at a model.
    Sums(Loss, Vec<f64>),
    /// For [`RowSource::curvature`]. The request's budget is for each million rows.
    Curvature(Loss, Vec<f64>, CurvatureRequest),
}

impl Question {
    /// The answer of one partition, whose rows must have the origin that came with the question.
    pub fn answer(&self, rows: &Rows<'_>) -> Result<Vec<f64>> {
        Ok(match self {
            Self::Moments => {
                let Moments { class_weights, first, second } = rows.moments()?;
                [class_weights, first, second].concat()
            }
            Self::Sums(loss, model) => {
                let Sums { value, slack, curvature, subgradient, predicted } =
                    rows.sums(loss, model, &mut [])?;
                [vec![value, slack, curvature], subgradient, predicted].concat()
            }
            Self::Curvature(loss, model, request) => {
                let budget = (request.budget * rows.shape.rows).div_ceil(MILLION);
                let request = CurvatureRequest { budget, ..*request };
                let part = curvature_at(rows, loss, model, request, &|| Ok(()))?;
                [vec![part.rows as f64, f64::from(!part.complete)], part.sums].concat()
            }
        })
    }
}

/// One round: puts a question to every partition, with an origin, and adds up their answers.
pub type Ask<'a> = &'a dyn Fn(&Question, &Origin) -> Result<Vec<f64>>;

/// A [`RowSource`] over partitions.
pub struct Partitioned<'a> {
    sample: Rows<'a>,
    shape: Shape,
    ask: Ask<'a>,
}

impl<'a> Partitioned<'a> {
    /// `sample` comes from [`Rows::thinned`] on every partition. `rows` and `entries` count those of
    /// positive weight in all of them. Only the `movable` columns may be centred: those that every
    /// row stores, or none without an intercept.
    pub fn new(
        sample: Rows<'a>,
        (rows, entries): (usize, usize),
        movable: &[usize],
        ask: Ask<'a>,
    ) -> Self {
        let (centre, shape) = (sample.centre(), Shape { rows, entries, ..sample.shape });
        let mut point = vec![0.0; shape.columns];
        movable.iter().for_each(|&column| point[column] = centre.point()[column]);
        Self { sample: sample.with_origin(Origin::new(point)), shape, ask }
    }

    fn round(&self, question: &Question) -> Result<Vec<f64>> {
        (self.ask)(question, &self.sample.origin)
    }
}

impl RowSource for Partitioned<'_> {
    fn shape(&self) -> Shape {
        self.shape
    }

    fn moments(&self) -> Result<Moments> {
        let mut class_weights = self.round(&Question::Moments)?;
        let mut first = class_weights.split_off(self.shape.classes);
        let second = first.split_off(self.shape.columns);
        match second.iter().position(|sum| !sum.is_finite()) {
            Some(column) => Err(Error::too_large(column)),
            None => Ok(Moments { class_weights, first, second }),
        }
    }

    fn sums(&self, loss: &Loss, model: &[f64], _: &mut [f64]) -> Result<Sums> {
        let mut head = self.round(&Question::Sums(loss.clone(), model.to_vec()))?;
        let mut subgradient = head.split_off(3);
        let predicted = subgradient.split_off(model.len());
        Ok(Sums { value: head[0], slack: head[1], curvature: head[2], subgradient, predicted })
    }

    fn curvature(
        &self,
        loss: &Loss,
        model: &[f64],
        _: &[f64],
        request: CurvatureRequest,
        poll: &dyn Fn() -> Result<()>,
    ) -> Result<CurvatureSums> {
        // A diagonal serves wide data, most of whose columns a sample hardly sees.
        if request.full {
            let guess = curvature_at(&self.sample, loss, model, request, poll)?;
            if guess.rows >= SAMPLE_SURPLUS * request.fewest {
                return Ok(CurvatureSums { complete: false, ..guess });
            }
        }
        let budget = (request.budget * MILLION).div_ceil(self.shape.rows);
        let request = CurvatureRequest { budget, ..request };
        let mut head = self.round(&Question::Curvature(loss.clone(), model.to_vec(), request))?;
        let sums = head.split_off(2);
        Ok(CurvatureSums { sums, rows: head[0] as usize, complete: head[1] == 0.0 })
    }

    fn at_hand(&self) -> &Rows<'_> {
        &self.sample
    }

    fn local(&self) -> Option<&Rows<'_>> {
        None
    }
}

/// The curvature of rows whose margins are not cached.
fn curvature_at(
    rows: &Rows<'_>,
    loss: &Loss,
    model: &[f64],
    request: CurvatureRequest,
    poll: &dyn Fn() -> Result<()>,
) -> Result<CurvatureSums> {
    let mut margins = vec![0.0; rows.shape.rows];
    rows.sums(loss, model, &mut margins)?;
    rows.curvature(loss, model, &margins, request, poll)
}
