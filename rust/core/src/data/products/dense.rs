//! A pass over dense rows with several scores, as matrix products in either precision.

use std::ops::Range;
use std::sync::{Mutex, PoisonError};

use faer::linalg::matmul::matmul;
use faer::traits::ComplexField;
use faer::{Accum, MatMut, MatRef, Par};

use super::{Boxed, Each, Kernel, Precision, Products, Summed, within};
use crate::data::{Batch, Poll, Rows};
use crate::error::Result;
use crate::loss::BLOCK;
use crate::parallel::{self, BUFFER, TASKS, tiles};
use crate::vector::{accumulator, add_scaled, pieces, vectorised};

/// The most batches whose sum is kept in the products' precision, before it joins the sum in double.
const BATCHES_IN_SUM: usize = 5;

/// The fewest rows in a part. Clearing and adding up its sum costs about as much as 50 rows do.
const FEWEST_ROWS: usize = 256;

/// The most partial sums that a pass over this many rows is worth.
pub(super) fn most_parts(rows: usize) -> usize {
    1 << (rows / FEWEST_ROWS).max(1).ilog2()
}

/// The type of the products' arithmetic.
trait Float: ComplexField + Copy + Into<f64> + From<f32> + std::ops::Mul<Output = Self> {
    /// A smaller factor counts as zero. Its products would be subnormal, and slow.
    const NEGLIGIBLE: f64;

    fn nearest(value: f64) -> Self;

    /// Writes a row of the matrix less the origin, which is also given in this type.
    fn copy(rows: &Rows<'_>, row: usize, origin: &[Self], target: &mut [Self]);
}

impl Float for f32 {
    const NEGLIGIBLE: f64 = 1e-20;

    #[inline(always)]
    fn nearest(value: f64) -> Self {
        value as f32
    }

    fn copy(rows: &Rows<'_>, row: usize, origin: &[Self], target: &mut [Self]) {
        rows.matrix.copy_single(row, origin, target);
    }
}

impl Float for f64 {
    const NEGLIGIBLE: f64 = 1e-250;

    #[inline(always)]
    fn nearest(value: f64) -> Self {
        value
    }

    fn copy(rows: &Rows<'_>, row: usize, _: &[Self], target: &mut [Self]) {
        rows.matrix.copy_row(row, &rows.origin, target);
    }
}

pub(super) fn kernel(pass: Products<'_>) -> Boxed<'_> {
    fn boxed<'a, T: Float + 'a>(dense: Dense<'a, T>) -> Boxed<'a> {
        Box::new(move |chunk, each, sums| dense.fused(chunk, each, sums))
    }
    match pass.precision {
        Precision::Single => boxed(Dense::<f32>::new(pass)),
        Precision::Double => boxed(Dense::<f64>::new(pass)),
    }
}

/// Runs a kernel on each of these ranges in parallel, with the caller's states.
type Spread<'s> = &'s mut dyn FnMut(Vec<Range<usize>>, Kernel<'_>);

pub(super) fn in_tiles(pass: Products<'_>, poll: Poll<'_>, spread: Spread<'_>) -> Result<Vec<f64>> {
    match pass.precision {
        Precision::Single => Dense::<f32>::new(pass).in_tiles(poll, spread),
        Precision::Double => Dense::<f64>::new(pass).in_tiles(poll, spread),
    }
}

/// A pass with its model and its origin in the type of the products. Below, Z holds rows and a 1.
struct Dense<'a, T> {
    pass: Products<'a>,
    model: Option<Vec<T>>,
    origin: Vec<T>,
    side: usize,
    count: usize,
    /// The buffers of tasks that have ended. Fresh ones would cost each task their page faults.
    spare: Mutex<Vec<[Vec<T>; 3]>>,
}

impl<'a, T: Float> Dense<'a, T> {
    fn new(pass: Products<'a>) -> Self {
        let nearest = |all: &[f64]| {
            parallel::collect(all.len(), |span| all[span].iter().map(|&x| T::nearest(x)))
        };
        let (model, origin) = (pass.model.map(nearest), nearest(pass.rows.origin.point()));
        let (side, count) = (pass.layout.side(), pass.layout.scores);
        Self { pass, model, origin, side, count, spare: Mutex::default() }
    }

    fn load(&self, positions: impl Iterator<Item = usize>, z: &mut [T]) {
        let rows = self.pass.rows;
        for (position, z) in positions.zip(z.chunks_exact_mut(self.side)) {
            T::copy(rows, rows.row(position), &self.origin, &mut z[..self.side - 1]);
            z[self.side - 1] = 1.0.into();
        }
    }

    /// Turns the scores of `range` into factors. Those that are not zero move to the front, and
    /// `active` gets their positions.
    fn factors(
        &self,
        range: Range<usize>,
        scores: &mut [T],
        each: Each<'_>,
        active: &mut Vec<usize>,
    ) {
        let (count, mut wide) = (self.count, vec![0.0; BLOCK.min(range.len()) * self.count]);
        active.clear();
        for block in pieces(range.clone(), BLOCK) {
            let wide = &mut wide[..block.len() * count];
            let own = &scores[(block.start - range.start) * count..];
            vectorised(
                #[inline(always)]
                || wide.iter_mut().zip(own).for_each(|(wide, &score)| *wide = score.into()),
            );
            each(block.clone(), wide);
            for (position, factors) in block.zip(wide.chunks_exact(count)) {
                if self.pass.summed != Summed::Nothing
                    && narrow(factors, &mut scores[active.len() * count..])
                {
                    active.push(position);
                }
            }
        }
    }

    /// Takes each batch through both products while it sits in cache.
    fn fused(&self, chunk: Range<usize>, each: Each<'_>, sums: &mut [f64]) {
        let (side, count) = (self.side, self.count);
        let length = chunk.len().div_ceil(chunk.len().div_ceil(Batch::ROWS).max(1)).max(1);
        let spare = || self.spare.lock().unwrap_or_else(PoisonError::into_inner);
        // Whatever they hold is overwritten before it is used.
        let [mut z, mut scores, mut own] = spare().pop().unwrap_or_default();
        z.resize(length * side, T::from(0.0));
        scores.resize(length * count, T::from(0.0));
        own.resize(sums.len(), T::from(0.0));
        let mut active = Vec::new();
        for span in pieces(chunk, BATCHES_IN_SUM * length) {
            let mut accumulation = Accum::Replace;
            for batch in pieces(span, length) {
                if let Some(model) = &self.model {
                    self.load(batch.clone(), &mut z);
                    let (z, model) = (leading(&z, batch.len(), side), leading(model, side, count));
                    let scores = leading_mut(&mut scores, batch.len(), count);
                    matmul(scores, Accum::Replace, z, model, T::from(1.0), Par::Seq);
                }
                self.factors(batch.clone(), &mut scores, each, &mut active);
                if self.model.is_none() {
                    self.load(active.iter().copied(), &mut z);
                } else {
                    let moves = active.iter().map(|position| position - batch.start).enumerate();
                    for (to, from) in moves.filter(|(to, from)| to != from) {
                        z.copy_within(from * side..(from + 1) * side, to * side);
                    }
                }
                for (power, own) in
                    own.chunks_exact_mut(side * count).enumerate().filter(|_| !active.is_empty())
                {
                    if power > 0 {
                        z.iter_mut().for_each(|x| *x = *x * *x);
                    }
                    let (z, factors) =
                        (leading(&z, active.len(), side), leading(&scores, active.len(), count));
                    matmul(
                        leading_mut(own, side, count),
                        accumulation,
                        z.transpose(),
                        factors,
                        T::from(1.0),
                        Par::Seq,
                    );
                }
                if !active.is_empty() {
                    accumulation = Accum::Add;
                }
            }
            if accumulation == Accum::Add {
                add_scaled(sums, 1.0, &own);
            }
        }
        spare().push([z, scores, own]);
    }

    /// Takes a slab of rows through each step in turn, with all threads on each.
    fn in_tiles(&self, poll: Poll<'_>, spread: Spread<'_>) -> Result<Vec<f64>> {
        let (side, count, rows) = (self.side, self.count, self.pass.rows.shape.rows);
        let most = (size_of::<f64>() * BUFFER / size_of::<T>() / (side + count)).max(TASKS);
        let length = rows.div_ceil(rows.div_ceil(most).max(1)).max(1);
        let [mut z, mut scores] = [side, count].map(|width| vec![T::from(0.0); length * width]);
        let mut sums = accumulator(self.pass.length());
        for slab in pieces(0..rows, length) {
            poll()?;
            let (z, scores) = (&mut z[..slab.len() * side], &mut scores[..slab.len() * count]);
            if let Some(model) = &self.model {
                parallel::each(z, (side, side), |own, z| self.load(own.map(|i| slab.start + i), z));
                let (z, model) = (leading(z, slab.len(), side), leading(model, side, count));
                tiles::multiply(leading_mut(scores, slab.len(), count), z, model);
            }
            let active = self.slab_factors(slab.clone(), scores, spread);
            if !active.is_empty() && (self.model.is_none() || active.len() < slab.len()) {
                let z = &mut z[..active.len() * side];
                parallel::each(z, (side, side), |own, z| self.load(active[own].iter().copied(), z));
            }
            for (power, sums) in
                sums.chunks_exact_mut(side * count).enumerate().filter(|_| !active.is_empty())
            {
                if power > 0 {
                    parallel::each(z, (1, 1), |_, z| z.iter_mut().for_each(|x| *x = *x * *x));
                }
                let (z, factors) =
                    (leading(z, active.len(), side), leading(scores, active.len(), count));
                tiles::add_cross_product(sums, z, factors);
            }
        }
        Ok(sums)
    }

    /// [`Dense::factors`] for a whole slab.
    fn slab_factors(&self, slab: Range<usize>, scores: &mut [T], spread: Spread<'_>) -> Vec<usize> {
        let (ranges, count) = (Vec::from_iter(within(&slab, TASKS.min(slab.len()))), self.count);
        let mut rest = &mut *scores;
        let mut own =
            |range: &Range<usize>| rest.split_off_mut(..range.len() * count).unwrap_or_default();
        // Each task locks its own part, so none ever waits.
        let parts: Vec<_> =
            ranges.iter().map(|range| Mutex::new((own(range), Vec::new()))).collect();
        spread(ranges.clone(), &|range, each, _| {
            let part = &parts[ranges.partition_point(|earlier| earlier.start < range.start)];
            let (scores, active) = &mut *part.lock().unwrap_or_else(PoisonError::into_inner);
            self.factors(range, scores, each, active);
        });
        let lists = parts
            .into_iter()
            .map(|part| part.into_inner().unwrap_or_else(PoisonError::into_inner).1);
        let (lists, mut active) = (Vec::from_iter(lists), Vec::new());
        for (range, own) in ranges.iter().zip(lists) {
            let from = range.start - slab.start;
            if from > active.len() {
                scores.copy_within(from * count..(from + own.len()) * count, active.len() * count);
            }
            active.extend(own);
        }
        active
    }
}

fn leading<T>(entries: &[T], rows: usize, columns: usize) -> MatRef<'_, T> {
    MatRef::from_row_major_slice(&entries[..rows * columns], rows, columns)
}

fn leading_mut<T>(entries: &mut [T], rows: usize, columns: usize) -> MatMut<'_, T> {
    MatMut::from_row_major_slice_mut(&mut entries[..rows * columns], rows, columns)
}

/// Copies factors, and returns whether any is not zero.
fn narrow<T: Float>(source: &[f64], target: &mut [T]) -> bool {
    vectorised(
        #[inline(always)]
        || {
            target.iter_mut().zip(source).fold(false, |any, (target, &factor)| {
                let negligible = factor.abs() < T::NEGLIGIBLE;
                *target = T::nearest(if negligible { 0.0 } else { factor });
                any | !negligible
            })
        },
    )
}
