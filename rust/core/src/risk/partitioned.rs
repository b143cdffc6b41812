//! Rows that lie in other processes, and are known only by a sample and by answers to questions.
//!
//! An answer is a flat vector of sums, so whatever carries the questions need only add vectors.

use serde::{Deserialize, Serialize};

use super::curvature::{CurvatureRequest, CurvatureSums, Form, Selection};
use super::source::RowSource;
use super::subgradient_sum::{PassOptions, Sums};
use crate::data::{Moments, Origin, Poll, Rows, Shape};
use crate::error::Result;
use crate::head::{self, Head};
use crate::loss::Loss;

/// The sample gives the curvature if it has this many times the fewest useful rows with curvature.
/// A better preconditioner than that saves less than the round that it costs.
const SAMPLE_SURPLUS: usize = 2;

/// What every partition is asked in one round.
#[derive(Clone, Serialize, Deserialize)]
pub struct Question {
    /// `None` stands for zero.
    origin: Option<Origin>,
    topic: Topic,
}

#[derive(Clone, Serialize, Deserialize)]
enum Topic {
    Moments,
    Sums {
        loss: Loss,
        model: Vec<f64>,
        options: PassOptions,
    },
    /// Each partition takes its share of a budget, which is for `rows` rows in all.
    Curvature {
        loss: Loss,
        model: Vec<f64>,
        request: CurvatureRequest,
        rows: usize,
    },
}

impl Question {
    /// The answer of one partition.
    pub fn answer(self, rows: Rows<'_>) -> Result<Vec<f64>> {
        let rows = match self.origin {
            Some(origin) => rows.with_origin(origin),
            None => rows,
        };
        let (head, poll) = (|loss| head::for_rows(loss, &rows), &|| Ok(()));
        Ok(match self.topic {
            Topic::Moments => {
                let Moments { class_weights, first, second } = rows.moments(poll)?;
                [class_weights, first, second].concat()
            }
            Topic::Sums { loss, model, options } => {
                let Sums { value, slack, curvature, subgradient, predicted } =
                    rows.sums(&*head(loss), (&model, &mut []), options, poll)?;
                [vec![value, slack, curvature], predicted, subgradient].concat()
            }
            Topic::Curvature { loss, model, mut request, rows: all } => {
                if let Selection::Sampled { budget, .. } = &mut request.rows {
                    let share = *budget as f64 / all as f64;
                    *budget = (share * rows.shape.rows as f64).ceil() as usize;
                }
                let part = rows.curvature(&*head(loss), (&model, None), &request, poll)?;
                [vec![part.rows as f64, f64::from(!part.complete)], part.sums].concat()
            }
        })
    }
}

/// One round: puts a question to every partition, and adds up their answers.
pub type Ask<'a> = &'a dyn Fn(&Question) -> Result<Vec<f64>>;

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

    fn round(&self, topic: Topic) -> Result<Vec<f64>> {
        let origin = Some(&*self.sample.origin).filter(|origin| !origin.is_zero()).cloned();
        (self.ask)(&Question { origin, topic })
    }
}

impl RowSource for Partitioned<'_> {
    fn shape(&self) -> Shape {
        self.shape
    }

    fn moments(&self, _: Poll<'_>) -> Result<Moments> {
        let mut class_weights = self.round(Topic::Moments)?;
        let mut first = class_weights.split_off(self.shape.classes);
        let second = first.split_off(self.shape.columns);
        Ok(Moments { class_weights, first, second })
    }

    fn sums(
        &self,
        head: &dyn Head,
        (model, _): (&[f64], &mut [f64]),
        options: PassOptions,
        _: Poll<'_>,
    ) -> Result<Sums> {
        let mut numbers =
            self.round(Topic::Sums { loss: head.loss().clone(), model: model.to_vec(), options })?;
        let mut predicted = numbers.split_off(3);
        let subgradient = predicted.split_off(self.shape.classes);
        Ok(Sums {
            value: numbers[0],
            slack: numbers[1],
            curvature: numbers[2],
            subgradient,
            predicted,
        })
    }

    fn curvature(
        &self,
        head: &dyn Head,
        (model, _): (&[f64], Option<&[f64]>),
        request: &CurvatureRequest,
        poll: Poll<'_>,
    ) -> Result<CurvatureSums> {
        // A diagonal serves wide data, most of whose columns a sample hardly sees.
        if let (Form::Full | Form::Blocks { .. }, Selection::Sampled { fewest, .. }) =
            (&request.form, &request.rows)
            && SAMPLE_SURPLUS * fewest <= self.sample.shape.rows
        {
            let guess = self.sample.curvature(head, (model, None), request, poll)?;
            if guess.rows >= SAMPLE_SURPLUS * fewest {
                return Ok(CurvatureSums { complete: false, ..guess });
            }
        }
        let (loss, model, request) = (head.loss().clone(), model.to_vec(), request.clone());
        let mut numbers =
            self.round(Topic::Curvature { loss, model, request, rows: self.shape.rows })?;
        let sums = numbers.split_off(2);
        Ok(CurvatureSums { sums, rows: numbers[0] as usize, complete: numbers[1] == 0.0 })
    }

    fn in_memory(&self) -> &Rows<'_> {
        &self.sample
    }

    fn local(&self) -> Option<&Rows<'_>> {
        None
    }
}
