//! The two products of a pass: rows times a model give scores, and rows times factors give sums.
//!
//! In between, the caller turns each block's scores into its factors. There are three ways to spread
//! that over threads:
//!
//! - **Partial sums.** A task takes its rows through both products while they sit in cache, into a sum
//!   of its own. That needs a model small enough to hold many times.
//! - **Bands.** On sparse rows with more threads than sums, the factors come first. Then each sum is cut
//!   into bands of columns, which tasks own. A column still gets its rows in the same order.
//! - **Tiles.** On dense rows with a large model, each product of a slab of rows is cut into tiles.

mod dense;
mod single_score;
mod sparse;

use std::ops::Range;

use serde::{Deserialize, Serialize};

use super::{Poll, Rows};
use crate::error::Result;
use crate::model::Layout;
use crate::parallel::{
    BUFFER, MOST_IN_PARTIAL, Schedule, TASKS, chunk_count, even_chunks, partial_count,
};
use crate::vector::{accumulator, total};

/// The arithmetic of the matrix products. All else is done in double precision.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Precision {
    /// Twice as fast, for dense rows that are centred and that `f32` holds exactly.
    Single,
    /// For any rows.
    Double,
}

/// What a pass sums, with z = (x, 1) a row and f its factors. Each sum is laid out as a model.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Summed {
    Nothing = 0,
    /// Σ z ⊗ f.
    Rows = 1,
    /// That, and then Σ z² ⊗ f.
    WithSquares = 2,
}

/// One pass.
#[derive(Clone, Copy)]
pub(crate) struct Products<'a> {
    rows: &'a Rows<'a>,
    /// With the number of factors that a row has.
    layout: Layout,
    summed: Summed,
    /// In the units of the cost model.
    work: f64,
    /// Without one there is no first product, and the caller fills in the factors.
    pub model: Option<&'a [f64]>,
    pub precision: Precision,
}

/// Turns the scores at some positions into their factors. Their part of the output comes with them.
type Each<'e> = &'e mut dyn FnMut(Range<usize>, &mut [f64]);
/// Takes a range of positions through the first product and [`Each`], and adds to a sum unless empty.
type Kernel<'k> = &'k (dyn Fn(Range<usize>, Each<'_>, &mut [f64]) + Sync);

/// The caller's side of a pass.
pub(crate) struct Caller<'o, Z, E, D> {
    /// Numbers to write, and how many for each row. They may be empty.
    pub output: (&'o mut [f64], usize),
    /// The state that a task begins with.
    pub zero: Z,
    /// Given that state, up to a block of positions, their scores and their output, leaves the factors.
    pub each: E,
    /// Takes the states, in the order of their rows, a round at a time.
    pub done: D,
}

impl<'a> Products<'a> {
    pub fn new(rows: &'a Rows<'a>, factors: usize, summed: Summed, work: f64) -> Self {
        let layout = Layout { columns: rows.shape.columns, scores: factors };
        Self { rows, layout, summed, work, model: None, precision: Precision::Double }
    }

    fn length(&self) -> usize {
        self.summed as usize * self.layout.unknowns()
    }

    /// The sums, for factors that `fill` writes.
    pub fn of_factors(
        self,
        poll: Poll<'_>,
        fill: impl Fn(Range<usize>, &mut [f64]) + Sync,
    ) -> Result<Vec<f64>> {
        let each = |(): &mut (), block, factors: &mut [f64], _: &mut [f64]| fill(block, factors);
        self.run(poll, Caller { output: (&mut [], 0), zero: || (), each, done: drop })
    }

    pub fn run<S: Send>(
        self,
        poll: Poll<'_>,
        caller: Caller<
            '_,
            impl Fn() -> S + Sync,
            impl Fn(&mut S, Range<usize>, &mut [f64], &mut [f64]) + Sync,
            impl FnMut(Vec<S>),
        >,
    ) -> Result<Vec<f64>> {
        let _pool = self.rows.pool.enter();
        let Caller { output: (mut output, stride), zero, each, mut done } = caller;
        let count = self.layout.scores;
        // Runs `kernel` on a range, and hands back its state and the sum of its factors if they are one.
        let piece = |kernel: Kernel<'_>, own: Piece<'_>, sums: &mut [f64]| {
            let Piece { range, mut output, mut waiting } = own;
            let (mut state, mut intercept) = (zero(), 0.0);
            let mut each = |block: Range<usize>, scores: &mut [f64]| {
                let output = output.split_off_mut(..block.len() * stride).unwrap_or_default();
                each(&mut state, block, scores, output);
                if count == 1 {
                    intercept += crate::vector::sum(scores);
                }
                if let Some(waiting) = waiting.split_off_mut(..scores.len()) {
                    waiting.copy_from_slice(scores);
                }
            };
            kernel(range, &mut each, sums);
            (state, intercept)
        };
        let mut intercept = 0.0;
        let mut collect = |results: Vec<(S, f64)>| {
            intercept += results.iter().map(|(_, own)| own).sum::<f64>();
            done(results.into_iter().map(|(state, _)| state).collect());
        };

        let is_dense = count > 1 && !self.rows.shape.is_sparse();
        if is_dense && self.layout.unknowns() > MOST_IN_PARTIAL {
            return dense::in_tiles(self, poll, &mut |ranges, kernel| {
                let pieces = cut(ranges, (&mut output, stride), (&mut &mut [][..], 0));
                collect(self.rows.pool.map(pieces, |own| piece(kernel, own, &mut [])));
            });
        }
        let kernel = match count {
            1 => single_score::kernel(self),
            _ if is_dense => dense::kernel(self),
            _ => sparse::kernel(self),
        };
        let (schedule, pool) = (self.schedule(), &self.rows.pool);
        let (pieces, bands) = self.split(schedule.parts());
        let (mut partials, mut waiting) = (vec![Vec::new(); schedule.parts()], Vec::new());
        for round in schedule.rounds() {
            poll()?;
            let ranges = round.iter().flat_map(|part| within(part, pieces)).collect();
            if bands == 1 {
                let mut all = cut(ranges, (&mut output, stride), (&mut &mut [][..], 0)).into_iter();
                let tasks = partials
                    .iter_mut()
                    .map(|sums| (sums, Vec::from_iter(all.by_ref().take(pieces))));
                let results = pool.map(tasks.collect(), |(sums, own)| {
                    if sums.is_empty() {
                        *sums = accumulator(self.length());
                    }
                    own.into_iter().map(|own| piece(&*kernel, own, sums)).collect::<Vec<_>>()
                });
                collect(results.into_iter().flatten().collect());
            } else {
                waiting.resize(count * round.iter().map(Range::len).sum::<usize>(), 0.0);
                let all = cut(ranges, (&mut output, stride), (&mut &mut waiting[..], count));
                collect(pool.map(all, |own| piece(&*kernel, own, &mut [])));
                sparse::add_in_bands(self, (round, &waiting), bands, &mut partials);
            }
        }
        let mut sums = total(partials);
        if count == 1 {
            sums.chunks_mut(self.layout.side())
                .for_each(|sums| sums[self.layout.columns] = intercept);
        }
        Ok(sums)
    }

    fn schedule(&self) -> Schedule {
        let (rows, count) = (self.rows, self.layout.scores);
        let parts = match self.summed {
            Summed::Nothing => chunk_count(self.work as usize, 0),
            _ if count == 1 => rows.chunks.len(),
            _ if rows.shape.is_sparse() => partial_count(self.work, self.length()),
            _ => partial_count(self.work, self.length()).min(dense::most_parts(rows.shape.rows)),
        };
        let schedule = rows.schedule(self.work, parts);
        let rounds =
            if self.split(parts).0 > 1 { (rows.shape.rows * count).div_ceil(BUFFER) } else { 0 };
        if rounds > schedule.rounds().len() {
            Schedule::in_rounds(rows.shape.rows, rounds, parts)
        } else {
            schedule
        }
    }

    /// The pieces of each of these `parts`, which the data decides, and its bands, which the threads do.
    fn split(&self, parts: usize) -> (usize, usize) {
        let can = self.summed != Summed::Nothing && self.rows.shape.is_sparse() && parts < TASKS;
        let pieces = if can { (chunk_count(self.work as usize, 0) / parts).max(1) } else { 1 };
        // Every band looks at every entry. With fewer than a few of a row's own, that is all its work.
        let shape = self.rows.shape;
        let useful = (shape.entries * self.layout.scores / shape.rows.max(1) / 4).max(1);
        (pieces, self.rows.pool.threads().div_ceil(parts).min(pieces).min(useful))
    }
}

/// Rows that one state goes through, with their output and the place for factors that must wait.
struct Piece<'o> {
    range: Range<usize>,
    output: &'o mut [f64],
    waiting: &'o mut [f64],
}

fn cut<'p, 'o: 'p, 'w: 'p>(
    ranges: Vec<Range<usize>>,
    (output, stride): (&mut &'o mut [f64], usize),
    (waiting, count): (&mut &'w mut [f64], usize),
) -> Vec<Piece<'p>> {
    let piece = |range: Range<usize>| Piece {
        output: output.split_off_mut(..range.len() * stride).unwrap_or_default(),
        waiting: waiting.split_off_mut(..range.len() * count).unwrap_or_default(),
        range,
    };
    ranges.into_iter().map(piece).collect()
}

/// Cuts `range` into `count` of about one length.
fn within(range: &Range<usize>, count: usize) -> impl Iterator<Item = Range<usize>> + use<> {
    let first = range.start;
    even_chunks(range.len(), count).into_iter().map(move |own| first + own.start..first + own.end)
}

type Boxed<'a> = Box<dyn Fn(Range<usize>, Each<'_>, &mut [f64]) + Sync + 'a>;
