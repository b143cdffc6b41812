//! Passes over rows in memory: weights to scores, scores to residuals, residuals to a gradient.

use std::ops::Range;

use serde::{Deserialize, Serialize};

use super::cost;
use crate::data::{Caller, Poll, Precision, Products, Rows, Shape, Summed};
use crate::error::Result;
use crate::head::{Head, Tally};
use crate::loss::BLOCK;
use crate::parallel::{self, Schedule, chunk_count};
use crate::vector::{accumulator, add_scaled, dot, moved, pieces, sum, total};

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

/// The products of rows like these with one factor for each score.
pub(super) fn products<'a>(rows: &'a Rows<'a>, summed: Summed) -> Products<'a> {
    Products::new(rows, rows.shape.scores(), summed, cost::pass(rows.shape))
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

/// Computes the scores alone, and has `map` write `stride` numbers for each row of a block.
pub(super) fn map_scores(
    rows: &Rows<'_>,
    model: &[f64],
    poll: Poll<'_>,
    stride: usize,
    map: impl Fn(Range<usize>, &[f64], &mut [f64]) + Sync,
) -> Result<Vec<f64>> {
    let (mut pass, mut output) =
        (products(rows, Summed::Nothing), accumulator(rows.shape.rows * stride));
    pass.model = Some(model);
    let each =
        |(): &mut (), block, scores: &mut [f64], output: &mut [f64]| map(block, scores, output);
    pass.run(poll, Caller { output: (&mut output, stride), zero: || (), each, done: drop })?;
    Ok(output)
}

/// Has `map` write `stride` numbers for each row, from the scores at a model if they are cached.
pub(super) fn map_rows(
    rows: &Rows<'_>,
    head: &dyn Head,
    (model, scores): (&[f64], Option<&[f64]>),
    poll: Poll<'_>,
    stride: usize,
    map: impl Fn(Range<usize>, &[f64], &mut [f64]) + Sync,
) -> Result<Vec<f64>> {
    let Some(scores) = scores else { return map_scores(rows, model, poll, stride, map) };
    let (count, (schedule, length)) = (rows.shape.scores(), over_scores(rows.shape, head));
    let add = |(): &mut (), chunk, output: &mut [f64]| {
        for (block, output) in pieces(chunk, length).zip(output.chunks_mut(length * stride)) {
            map(block.clone(), &scores[block.start * count..block.end * count], output);
        }
    };
    let mut output = accumulator(rows.shape.rows * stride);
    rows.pool.sweep(&schedule, poll, (&mut output, stride), || (), add)?;
    Ok(output)
}

/// The schedule of work on cached scores, and the most rows that `head` takes at once.
fn over_scores(shape: Shape, head: &dyn Head) -> (Schedule, usize) {
    if head.couples_rows() {
        return (Schedule::even(shape.rows, 0.0, 1), shape.rows.max(1));
    }
    let parts = chunk_count(8 * shape.rows * shape.scores(), 0);
    (Schedule::even(shape.rows, cost::head(shape), parts), BLOCK)
}

/// The summed loss and its slope at `step`, as the scores move from `from` to `to`. X is not read.
pub(super) fn along(
    rows: &Rows<'_>,
    head: &dyn Head,
    (from, to): (&[f64], &[f64]),
    step: f64,
    poll: Poll<'_>,
) -> Result<(f64, f64)> {
    let (count, (schedule, length)) = (rows.shape.scores(), over_scores(rows.shape, head));
    let add = |(tally, slope): &mut (Tally, f64), chunk, _: &mut [f64]| {
        let (mut scores, mut rates) = (Vec::new(), Vec::new());
        for block in pieces(chunk, length) {
            let span = block.start * count..block.end * count;
            rates.clear();
            rates.extend(
                to[span.clone()].iter().zip(&from[span.clone()]).map(|(to, from)| to - from),
            );
            scores.clear();
            scores.extend(from[span].iter().zip(&rates).map(|(from, rate)| from + step * rate));
            head.evaluate(rows, block, &mut scores, tally);
            *slope += dot(&scores, &rates);
        }
    };
    let parts = rows.pool.sweep(
        &schedule,
        poll,
        (&mut [], 0),
        || (Tally::new(rows.shape.classes), 0.0),
        add,
    )?;
    Ok(parts.iter().fold((0.0, 0.0), |sum, (tally, slope)| (sum.0 + tally.value(), sum.1 + slope)))
}

/// The summed loss and its slope in each intercept, once `shift` is added to them. X is not read.
pub(super) fn shifted(
    rows: &Rows<'_>,
    head: &dyn Head,
    scores: &[f64],
    shift: &[f64],
    poll: Poll<'_>,
) -> Result<(f64, Vec<f64>)> {
    let (count, (schedule, length)) = (shift.len(), over_scores(rows.shape, head));
    let add = |(tally, slopes): &mut (Tally, Vec<f64>), chunk, _: &mut [f64]| {
        let shifts = shift.repeat(length);
        for block in pieces(chunk, length) {
            let mut scores = moved(&scores[block.start * count..block.end * count], 1.0, &shifts);
            head.evaluate(rows, block, &mut scores, tally);
            match count {
                1 => slopes[0] += sum(&scores),
                _ => scores.chunks_exact(count).for_each(|own| add_scaled(slopes, 1.0, own)),
            }
        }
    };
    let zero = || (Tally::new(rows.shape.classes), vec![0.0; count]);
    let parts = rows.pool.sweep(&schedule, poll, (&mut [], 0), zero, add)?;
    let value = parts.iter().map(|(tally, _)| tally.value()).sum();
    Ok((value, total(parts.into_iter().map(|(_, slopes)| slopes))))
}
