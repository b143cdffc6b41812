//! Passes that need no subgradient: those that compute scores, and those over cached scores.

use std::ops::Range;

use super::cost;
use crate::data::{Caller, Poll, Products, Rows, Shape, Summed};
use crate::error::Result;
use crate::head::{Head, Tally};
use crate::loss::BLOCK;
use crate::parallel::{Schedule, chunk_count};
use crate::vector::{accumulator, add_scaled, dot, moved, pieces, sum, total};

/// The products of rows like these with one factor for each score.
pub(super) fn products<'a>(rows: &'a Rows<'a>, summed: Summed) -> Products<'a> {
    Products::new(rows, rows.shape.scores(), summed, cost::pass(rows.shape))
}

/// Computes the scores alone, and has `map` write `stride` numbers for each row of a block.
pub(crate) fn map_scores(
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
