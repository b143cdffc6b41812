//! A borrowed matrix in compressed sparse rows.

use std::borrow::Cow;
use std::collections::BTreeSet;
use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use super::kernels::{LINE, prefetch};
use super::matrix::add_entry;
use super::{AHEAD, Element, Matrix, Origin, Pool};
use crate::error::{Error, Result};
use crate::parallel::{self, chunk_count, each_range, even_chunks};
use crate::vector::vectorised;

/// A type of CSR index.
pub trait Index: Copy + Ord + Into<i64> + Send + Sync + 'static {
    /// The index as a position. A negative one lands beyond every slice.
    #[inline(always)]
    fn position(self) -> usize {
        self.into() as usize
    }

    /// The index of a position that is no larger than some index of this type.
    fn of(position: usize) -> Self;
}

impl Index for i32 {
    #[inline(always)]
    fn of(position: usize) -> Self {
        position as Self
    }
}

impl Index for i64 {
    #[inline(always)]
    fn of(position: usize) -> Self {
        position as Self
    }
}

/// A checked CSR matrix. The indices of a row may come in any order.
pub struct Csr<'a, T: Element, I: Index> {
    values: Cow<'a, [T]>,
    indices: Cow<'a, [I]>,
    starts: Cow<'a, [I]>,
    columns: usize,
}

impl<'a, T: Element, I: Index> Csr<'a, T, I> {
    /// Takes SciPy's `data`, `indices` and `indptr`, and checks that every index is in range.
    pub fn new(
        values: &'a [T],
        indices: &'a [I],
        starts: &'a [I],
        columns: usize,
        pool: &Pool,
    ) -> Result<Self> {
        let stored = starts.last().map_or(0, |last| last.position());
        let from_zero = starts.first().is_some_and(|first| first.position() == 0);
        if !from_zero || !starts.is_sorted() || stored > values.len().min(indices.len()) {
            return Err(Error::Data(
                "the sparse matrix is malformed: indptr must rise from 0 to the number of entries"
                    .into(),
            ));
        }
        let extremes = pool.map(even_chunks(stored, chunk_count(stored / 2, 0)), |chunk| {
            let part = &indices[chunk];
            [part.iter().copied().min(), part.iter().copied().max()]
        });
        if let Some(stray) =
            extremes.into_iter().flatten().flatten().find(|index| index.position() >= columns)
        {
            return Err(Error::Data(format!(
                "the sparse matrix has the column index {}, out of range for {columns} columns",
                stray.into()
            )));
        }
        Ok(Self { values: values.into(), indices: indices.into(), starts: starts.into(), columns })
    }

    /// From parts that are known to be valid.
    pub(super) fn owned(values: Vec<T>, indices: Vec<I>, starts: Vec<I>, columns: usize) -> Self {
        Self { values: values.into(), indices: indices.into(), starts: starts.into(), columns }
    }

    #[inline(always)]
    fn row(&self, row: usize) -> (&[I], &[T]) {
        let span = self.starts[row].position()..self.starts[row + 1].position();
        (&self.indices[span.clone()], &self.values[span])
    }

    /// Calls `each` with the column and the centred value of every entry of `row`.
    #[inline(always)]
    fn entries(&self, row: usize, origin: &Origin, mut each: impl FnMut(usize, f64)) {
        let (indices, values) = self.row(row);
        let entries = indices.iter().zip(values).map(|(index, &x)| (index.position(), x.double()));
        if origin.is_zero() {
            entries.for_each(|(column, x)| each(column, x));
        } else {
            entries.for_each(|(column, x)| each(column, x - origin.point()[column]));
        }
    }

    /// Asks for the row at a place in `rows`, if there is one.
    #[inline(always)]
    fn prefetch_among(&self, rows: &[usize], place: usize) {
        if let Some(&row) = rows.get(place) {
            self.prefetch(row);
        }
    }

    /// The plain product of a row and `w`, in four running sums that do not wait for each other.
    #[inline(always)]
    fn dot(&self, row: usize, w: &[f64]) -> f64 {
        let (indices, values) = self.row(row);
        let ((indices, last_indices), (values, last_values)) =
            (indices.as_chunks::<4>(), values.as_chunks::<4>());
        let mut sums = [0.0; 4];
        for (indices, values) in indices.iter().zip(values) {
            for lane in 0..4 {
                sums[lane] += values[lane].double() * w[indices[lane].position()];
            }
        }
        for (index, &x) in last_indices.iter().zip(last_values) {
            sums[0] += x.double() * w[index.position()];
        }
        (sums[0] + sums[1]) + (sums[2] + sums[3])
    }
}

impl<T: Element, I: Index> Matrix for Csr<'_, T, I> {
    fn shape(&self) -> (usize, usize) {
        (self.starts.len() - 1, self.columns)
    }

    fn stored_in(&self, rows: Range<usize>) -> Option<usize> {
        Some(self.starts[rows.end].position() - self.starts[rows.start].position())
    }

    fn has_duplicates(&self, pool: &Pool) -> bool {
        let chunks =
            even_chunks(self.shape().0, chunk_count(self.values.len() / 2, self.columns / 128));
        let found = pool.map(chunks, |chunk| {
            let mut seen = vec![false; self.columns];
            chunk.map(|row| self.row(row).0).any(|indices| {
                if indices.is_sorted_by(|a, b| a < b) {
                    return false;
                }
                let repeats = indices
                    .iter()
                    .any(|index| std::mem::replace(&mut seen[index.position()], true));
                indices.iter().for_each(|index| seen[index.position()] = false);
                repeats
            })
        });
        found.contains(&true)
    }

    fn used_columns(&self, pool: &Pool) -> Vec<bool> {
        let used = Vec::from_iter(std::iter::repeat_with(AtomicBool::default).take(self.columns));
        let stored = self.starts[self.shape().0].position();
        pool.map(even_chunks(stored, chunk_count(stored, 0)), |chunk| {
            // A write would take the line from every other core's cache, even if it changed nothing.
            let flags = self.indices[chunk].iter().map(|index| &used[index.position()]);
            flags.filter(|used| !used.load(Relaxed)).for_each(|used| used.store(true, Relaxed));
        });
        used.into_iter().map(AtomicBool::into_inner).collect()
    }

    fn full_columns(&self) -> Vec<usize> {
        let of_rows = |rows: Range<usize>| {
            let mut full: Vec<I> =
                rows.clone().next().map_or(Vec::new(), |row| self.row(row).0.to_vec());
            let mut seen = vec![false; self.columns];
            for indices in rows.map(|row| self.row(row).0) {
                if full.is_empty() {
                    break;
                }
                indices.iter().for_each(|index| seen[index.position()] = true);
                full.retain(|index| seen[index.position()]);
                indices.iter().for_each(|index| seen[index.position()] = false);
            }
            full.into_iter().map(I::position).collect::<BTreeSet<_>>()
        };
        let rows = self.shape().0;
        Vec::from_iter(each_range((rows, self.values.len() / rows.max(1)), of_rows, |a, b| &a & &b))
    }

    fn visit(&self, row: usize, origin: &Origin, visit: &mut dyn FnMut(usize, f64)) {
        self.entries(row, origin, visit);
    }

    #[inline(always)]
    fn prefetch(&self, row: usize) {
        // A loop over the indices and another over the values would each end on a missed branch.
        const STRIDE: usize = 16;
        let (mut at, end) = (self.starts[row].position(), self.starts[row + 1].position());
        while at < end {
            (0..STRIDE)
                .step_by(LINE / size_of::<I>())
                .for_each(|i| prefetch(&self.indices, at + i));
            (0..STRIDE).step_by(LINE / size_of::<T>()).for_each(|i| prefetch(&self.values, at + i));
            at += STRIDE;
        }
    }

    fn append_row(&self, row: usize, origin: &Origin, entries: &mut Vec<(usize, f64)>) {
        let (start, (indices, values)) = (entries.len(), self.row(row));
        entries.extend(indices.iter().zip(values).map(|(index, x)| (index.position(), x.double())));
        if !origin.is_zero() {
            entries[start..].iter_mut().for_each(|(column, x)| *x -= origin.point()[*column]);
        }
    }

    fn dots(&self, rows: &[usize], origin: &Origin, w: &[f64], products: &mut [f64]) {
        // Rows come one at a time from the dual solver, which is slow enough for a short lead.
        let lead = if products.len() == 1 { 2 } else { AHEAD };
        for (i, (&row, product)) in rows.iter().zip(products).enumerate() {
            self.prefetch_among(rows, i + lead);
            if origin.is_zero() {
                *product = self.dot(row, w);
            } else {
                let mut sum = 0.0;
                self.entries(row, origin, |column, x| sum += x * w[column]);
                *product = sum;
            }
        }
    }

    fn add_rows(&self, rows: &[usize], origin: &Origin, factors: &[f64], sum: &mut [f64]) {
        for (i, (&row, &factor)) in rows.iter().zip(factors).enumerate() {
            self.prefetch_among(rows, i + factors.len().min(AHEAD));
            self.entries(row, origin, |column, x| sum[column] += factor * x);
        }
    }

    fn add_moments(
        &self,
        rows: &[usize],
        origin: &Origin,
        weights: &[f64],
        first: &mut [f64],
        second: &mut [f64],
    ) {
        for (i, (&row, &weight)) in rows.iter().zip(weights).enumerate() {
            self.prefetch_among(rows, i + AHEAD);
            self.entries(row, origin, |column, x| {
                first[column] += weight * x;
                second[column] += weight * x * x;
            });
        }
    }

    fn add_band(
        &self,
        row: usize,
        origin: &Origin,
        (factors, band): (&[f64], Range<usize>),
        first: &mut [f64],
        second: &mut [f64],
    ) {
        const AT_ONCE: usize = 32;
        let ((indices, values), mut within) = (self.row(row), [0; AT_ONCE]);
        for (indices, values) in indices.chunks(AT_ONCE).zip(values.chunks(AT_ONCE)) {
            // Without a branch, which the entries' order would make hard to predict.
            let mut count = 0;
            for (i, index) in indices.iter().enumerate() {
                within[count % AT_ONCE] = i;
                count += usize::from(index.position().wrapping_sub(band.start) < band.len());
            }
            let entries = within[..count].iter().map(|&i| {
                let column = indices[i].position();
                let centre = if origin.is_zero() { 0.0 } else { origin.point()[column] };
                (column - band.start, values[i].double() - centre)
            });
            match factors {
                // As a constant, the count compiles to a loop of its own.
                &[factor] => entries.for_each(|(j, x)| add_entry(x, &[factor], j, first, second)),
                _ => vectorised(
                    #[inline(always)]
                    || {
                        for (j, x) in entries {
                            add_entry(x, factors, j, first, second);
                        }
                    },
                ),
            }
        }
    }

    fn narrowed(&self, columns: &[usize], stride: usize) -> Arc<dyn Matrix> {
        // One more than each column's new place, or 0 if it has none.
        let mut places = vec![0u32; self.columns];
        (1..).zip(columns).for_each(|(place, &column)| places[column] = place);
        let rows = self.shape().0.div_ceil(stride);
        let chunks = even_chunks(rows, chunk_count(self.values.len() / stride, 0));
        let parts = parallel::map(chunks, |chunk| {
            let (mut values, mut indices, mut lengths) = (Vec::new(), Vec::new(), Vec::new());
            for (old, entries) in chunk.map(|row| self.row(row * stride)) {
                // Without a branch, which the entries' order would make hard to predict.
                let (start, mut end) = (values.len(), values.len());
                values.resize(start + old.len(), T::default());
                indices.resize(start + old.len(), I::of(0));
                for (index, &x) in old.iter().zip(entries) {
                    let place = places[index.position()] as usize;
                    (values[end], indices[end]) = (x, I::of(place.wrapping_sub(1)));
                    end += usize::from(place != 0);
                }
                values.truncate(end);
                indices.truncate(end);
                lengths.push(end - start);
            }
            (values, indices, lengths)
        });
        let (values, indices, lengths): (Vec<_>, Vec<_>, Vec<_>) = parts.into_iter().collect();
        let ends = [0].iter().chain(lengths.iter().flatten()).scan(0, |end, length| {
            *end += length;
            Some(I::of(*end))
        });
        let (values, indices) = (parallel::joined(values), parallel::joined(indices));
        Arc::new(Csr::owned(values, indices, ends.collect(), columns.len()))
    }

    fn squared_norm(&self, row: usize, origin: &Origin) -> f64 {
        let mut sum = 0.0;
        self.entries(row, origin, |_, x| sum += x * x);
        sum
    }

    fn is_narrow(&self) -> bool {
        T::NARROW
    }

    fn copy_single(&self, row: usize, origin: &[f32], dense: &mut [f32]) {
        let (indices, values) = self.row(row);
        dense.iter_mut().zip(origin).for_each(|(target, origin)| *target = -origin);
        indices.iter().zip(values).for_each(|(index, x)| dense[index.position()] += x.single());
    }

    fn copy_row(&self, row: usize, origin: &Origin, dense: &mut [f64]) {
        dense.fill(0.0);
        self.entries(row, origin, |column, x| dense[column] += x);
    }
}
