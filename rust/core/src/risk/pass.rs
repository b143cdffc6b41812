//! Passes over rows in memory: weights to scores, scores to residuals, residuals to a gradient.

use std::ops::Range;

use serde::{Deserialize, Serialize};

use super::cost;
use crate::data::{
    AHEAD, Batch, Poll, Precision, Products, Rows, Schedule, Shape, chunk_count, partial_count,
};
use crate::error::Result;
use crate::head::{Head, Tally};
use crate::loss::BLOCK;
use crate::vector::{accumulator, add_scaled, dot, moved, pieces, sum, total};

/// How to make a pass.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct PassOptions {
    pub(super) precision: Precision,
    /// Without it, a pass with several scores leaves the subgradient empty.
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
    fn of(tally: Tally, subgradient: Vec<f64>) -> Self {
        let (value, slack, curvature) = (tally.value(), tally.slack(), tally.curvature());
        Self { value, slack, curvature, subgradient, predicted: tally.predicted }
    }

    fn plus(mut self, other: Self) -> Self {
        self.value += other.value;
        self.slack += other.slack;
        self.curvature += other.curvature;
        add_scaled(&mut self.subgradient, 1.0, &other.subgradient);
        add_scaled(&mut self.predicted, 1.0, &other.predicted);
        self
    }
}

fn schedule(rows: &Rows<'_>, partial: usize) -> Schedule {
    let work = cost::pass(rows.shape);
    if rows.shape.scores() == 1 {
        rows.reading()
    } else {
        rows.schedule(work, partial_count(work, partial))
    }
}

/// One fused pass: X comes from memory once. The scores go to `kept`, unless that is empty.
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
    let (shape, products) = (rows.shape, Products::new(rows, model, options.precision));
    let length = if options.gradient || shape.scores() == 1 { shape.unknowns() } else { 0 };
    let parts = rows.pool.sweep(
        &schedule(rows, length),
        poll,
        (kept, shape.scores()),
        || (Tally::new(shape.classes), accumulator(length)),
        |(tally, gradient), chunk, mut kept| {
            if options.scored {
                let evaluate =
                    |block, scores: &mut [f64]| head.evaluate(rows, block, scores, tally);
                return from_scores(rows, &products, (chunk, kept), gradient, evaluate);
            }
            let residuals = |positions, scores: &mut [f64]| {
                if let Some(kept) = kept.split_off_mut(..scores.len()) {
                    kept.copy_from_slice(scores);
                }
                head.evaluate(rows, positions, scores, tally);
            };
            match shape.scores() {
                1 => fused(rows, chunk, model, gradient, residuals),
                _ => products.run(chunk, gradient, residuals),
            }
        },
    )?;
    let parts = parts.into_iter().map(|(tally, gradient)| Sums::of(tally, gradient));
    Ok(parts.reduce(Sums::plus).unwrap_or_default())
}

/// Adds the gradient of a chunk whose scores are known. `residuals` turns a block of them into theirs.
fn from_scores(
    rows: &Rows<'_>,
    products: &Products<'_>,
    (chunk, scores): (Range<usize>, &[f64]),
    gradient: &mut [f64],
    mut residuals: impl FnMut(Range<usize>, &mut [f64]),
) {
    let (count, mut members, mut factors) = (rows.shape.scores(), Vec::new(), Vec::new());
    let mut buffer = vec![0.0; BLOCK * count];
    for (block, scores) in pieces(chunk.clone(), BLOCK).zip(scores.chunks(BLOCK * count)) {
        let buffer = &mut buffer[..scores.len()];
        buffer.copy_from_slice(scores);
        residuals(block.clone(), buffer);
        for (position, own) in block.clone().zip(buffer.chunks_exact(count)) {
            if own.iter().any(|&residual| residual != 0.0) {
                members.push(rows.row(position));
                factors.extend(own.iter().copied());
            }
        }
        if members.len() >= Batch::ROWS || block.end == chunk.end {
            products.add_rows(&members, &factors, gradient);
            members.clear();
            factors.clear();
        }
    }
}

/// With one score: takes each run of rows through both products while it sits in cache. In between,
/// `residuals` turns its scores into its residuals.
#[inline(always)]
fn fused(
    rows: &Rows<'_>,
    chunk: Range<usize>,
    model: &[f64],
    gradient: &mut [f64],
    mut residuals: impl FnMut(Range<usize>, &mut [f64]),
) {
    let (mut scores, mut active) = ([0.0; BLOCK], Active::new());
    rows.runs(chunk, |run| {
        let scores = &mut scores[..run.positions.len()];
        single_scores(rows, run.rows, model, scores);
        residuals(run.positions, scores);
        active.add(rows, run.rows, scores, gradient);
    });
}

#[inline(always)]
fn single_scores(rows: &Rows<'_>, members: &[usize], model: &[f64], scores: &mut [f64]) {
    let (w, b) = rows.shape.layout().split(model);
    rows.matrix.dots(members, &rows.origin, w, scores);
    scores.iter_mut().for_each(|score| *score += b[0]);
}

/// The rows of a run whose one residual is not zero. No other row is read a second time.
struct Active {
    /// Those rows, and then some that the next runs will read.
    members: [usize; BLOCK + AHEAD],
    residuals: [f64; BLOCK],
}

impl Active {
    fn new() -> Self {
        Self { members: [0; BLOCK + AHEAD], residuals: [0.0; BLOCK] }
    }

    #[inline(always)]
    fn add(&mut self, rows: &Rows<'_>, members: &[usize], residuals: &[f64], gradient: &mut [f64]) {
        let mut count = 0;
        for (&row, &residual) in members.iter().zip(residuals) {
            (self.members[count % BLOCK], self.residuals[count % BLOCK]) = (row, residual);
            count += usize::from(residual != 0.0);
        }
        // The rows that the products have not asked for yet keep the memory busy meanwhile.
        let later = members.get(residuals.len() + AHEAD..).unwrap_or_default();
        self.members[count..count + later.len()].copy_from_slice(later);
        let (w, b) = rows.shape.layout().split_mut(gradient);
        let members = &self.members[..count + later.len()];
        rows.matrix.add_rows(members, &rows.origin, &self.residuals[..count], w);
        b[0] += sum(residuals);
    }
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
    if !kept.is_empty() {
        kept.copy_from_slice(&residuals);
    }
    head.evaluate(rows, 0..shape.rows, &mut residuals, &mut tally);
    let add = |gradient: &mut Vec<f64>, chunk, _: &mut [f64]| {
        let mut active = Active::new();
        rows.runs(chunk, |run| active.add(rows, run.rows, &residuals[run.positions], gradient));
    };
    let parts = rows.pool.sweep(
        &rows.reading(),
        poll,
        (&mut [], 0),
        || accumulator(shape.unknowns()),
        add,
    )?;
    let mut gradient = total(parts);
    // Such a head sees differences of scores only.
    shape.layout().intercepts_mut(&mut gradient).fill(0.0);
    Ok(Sums::of(tally, gradient))
}

/// Computes the scores alone, and has `map` write `stride` numbers for each row of a block.
pub(super) fn map_scores(
    rows: &Rows<'_>,
    model: &[f64],
    poll: Poll<'_>,
    stride: usize,
    map: impl Fn(Range<usize>, &[f64], &mut [f64]) + Sync,
) -> Result<Vec<f64>> {
    let (layout, mut output) = (rows.shape.layout(), vec![0.0; rows.shape.rows * stride]);
    let add = |(): &mut (), chunk: Range<usize>, output: &mut [f64]| {
        let (first, mut scores) = (chunk.start, Vec::new());
        let mut emit = |block: Range<usize>, scores: &[f64]| {
            let output = &mut output[(block.start - first) * stride..(block.end - first) * stride];
            map(block, scores, output);
        };
        if layout.scores == 1 {
            return rows.runs(chunk, |run| {
                scores.resize(run.positions.len(), 0.0);
                single_scores(rows, run.rows, model, &mut scores);
                emit(run.positions, &scores);
            });
        }
        Products::new(rows, model, Precision::Double)
            .run(chunk, &mut [], |block, scores| emit(block, scores));
    };
    rows.pool.sweep(&schedule(rows, 0), poll, (&mut output, stride), || (), add)?;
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
    let mut output = vec![0.0; rows.shape.rows * stride];
    rows.pool.sweep(&schedule, poll, (&mut output, stride), || (), add)?;
    Ok(output)
}

/// The schedule of work on cached scores, and the most rows that `head` takes at once.
fn over_scores(shape: Shape, head: &dyn Head) -> (Schedule, usize) {
    if head.couples_rows() {
        return (Schedule::even(shape.rows, 0.0, 1), shape.rows.max(1));
    }
    let parts = chunk_count(2 * shape.rows * shape.scores(), 0);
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
