//! A dense matrix in row order.

use std::borrow::Cow;
use std::ops::Range;
use std::sync::Arc;

use ndarray::{ArrayView2, ArrayViewMut2, s};
use pulp::{Arch, Simd, WithSimd};

use super::kernels::{Ahead, Group};
use super::matrix::AHEAD;
use super::{Element, Matrix, Origin, Pool};
use crate::parallel::{self, chunk_count, even_chunks};
use crate::vector::vectorised;

/// Rows that one kernel call works on: enough running sums to hide the latency of an addition.
const GROUP: usize = 4;

/// A dense matrix, borrowed where its layout allows.
pub struct Dense<'a, T: Element> {
    values: Cow<'a, [T]>,
    rows: usize,
    columns: usize,
}

impl<'a, T: Element> Dense<'a, T> {
    /// Borrows `view` if it is in row order, and otherwise copies it once, in parallel.
    pub fn new(view: ArrayView2<'a, T>, pool: &Pool) -> Self {
        let (rows, columns) = view.dim();
        let values = view.to_slice().map_or_else(|| row_ordered(view, pool).into(), Cow::Borrowed);
        Self { values, rows, columns }
    }

    /// From entries in row order.
    pub(super) fn owned(values: Vec<T>, rows: usize, columns: usize) -> Self {
        Self { values: values.into(), rows, columns }
    }

    #[inline(always)]
    fn row(&self, row: usize) -> &[T] {
        &self.values[row * self.columns..][..self.columns]
    }

    /// The `R` rows from `rows[at]` on. Past the end, the last one repeats.
    #[inline(always)]
    fn take<const R: usize>(&self, rows: &[usize], at: usize) -> [&[T]; R] {
        let mut taken = [&[][..]; R];
        for (r, row) in taken.iter_mut().enumerate() {
            *row = self.row(rows[(at + r).min(rows.len() - 1)]);
        }
        taken
    }

    fn run(&self, rows: &[usize], origin: &Origin, count: usize, job: Job<'_>) {
        let (matrix, centred, origin) = (self, !origin.is_zero(), origin.point());
        if centred {
            Arch::new().dispatch(Kernel::<T, true> { matrix, rows, origin, count, job });
        } else {
            Arch::new().dispatch(Kernel::<T, false> { matrix, rows, origin, count, job });
        }
    }
}

fn row_ordered<T: Element>(view: ArrayView2<'_, T>, pool: &Pool) -> Vec<T> {
    /// Rows that are transposed together, so that both sides of the copy stay in cache.
    const TILE: usize = 64;
    let (rows, columns) = view.dim();
    let mut values = vec![T::default(); view.len()];
    pool.fill(
        &even_chunks(rows, chunk_count(view.len(), 0)),
        &mut values,
        columns,
        |chunk, part| {
            for (first, tile) in chunk.step_by(TILE).zip(part.chunks_mut(TILE * columns)) {
                let source = view.slice(s![first..first + tile.len() / columns, ..]);
                ArrayViewMut2::from_shape(source.dim(), tile)
                    .expect("the tile holds whole rows")
                    .assign(&source);
            }
        },
    );
    values
}

enum Job<'a> {
    Dots { w: &'a [f64], products: &'a mut [f64] },
    Add { factors: &'a [f64], sum: &'a mut [f64] },
    Moments { weights: &'a [f64], first: &'a mut [f64], second: &'a mut [f64] },
}

/// A [`Job`] over the first `count` of `rows`, to be compiled for each instruction set.
struct Kernel<'a, 'j, T: Element, const CENTRED: bool> {
    matrix: &'a Dense<'a, T>,
    rows: &'a [usize],
    origin: &'a [f64],
    count: usize,
    job: Job<'j>,
}

impl<T: Element, const CENTRED: bool> Kernel<'_, '_, T, CENTRED> {
    #[inline(always)]
    fn group<S: Simd, const R: usize>(&mut self, simd: S, at: usize) {
        let group = Group::<T, R, CENTRED>::new(self.matrix.take(self.rows, at), self.origin);
        // Rows come one at a time from the dual solver, which is slow enough for a short lead.
        let lead = match self.job {
            Job::Add { .. } => self.count,
            _ if R == 1 => 2,
            _ => AHEAD,
        };
        let ahead = Ahead::new(self.matrix.take(self.rows, at + lead));
        let numbers = |all: &[f64]| std::array::from_fn(|r| all[at + r]);
        match &mut self.job {
            Job::Dots { w, products } => {
                products[at..at + R].copy_from_slice(&group.dots(simd, w, ahead))
            }
            Job::Add { factors, sum } => group.add(simd, numbers(factors), sum, ahead),
            Job::Moments { weights, first, second } => {
                group.add_moments(simd, numbers(weights), first, second, ahead)
            }
        }
    }
}

impl<T: Element, const CENTRED: bool> WithSimd for Kernel<'_, '_, T, CENTRED> {
    type Output = ();

    #[inline(always)]
    fn with_simd<S: Simd>(mut self, simd: S) {
        let whole = self.count - self.count % GROUP;
        for at in (0..whole).step_by(GROUP) {
            self.group::<S, GROUP>(simd, at);
        }
        for at in whole..self.count {
            self.group::<S, 1>(simd, at);
        }
    }
}

impl<T: Element> Matrix for Dense<'_, T> {
    fn shape(&self) -> (usize, usize) {
        (self.rows, self.columns)
    }

    fn stored_in(&self, _rows: Range<usize>) -> Option<usize> {
        None
    }

    fn has_duplicates(&self, _pool: &Pool) -> bool {
        false
    }

    fn used_columns(&self, _pool: &Pool) -> Vec<bool> {
        vec![self.rows > 0; self.columns]
    }

    fn full_columns(&self) -> Vec<usize> {
        (0..self.columns).collect()
    }

    fn visit(&self, row: usize, origin: &Origin, visit: &mut dyn FnMut(usize, f64)) {
        for (column, (&x, origin)) in self.row(row).iter().zip(origin.point()).enumerate() {
            visit(column, x.double() - origin);
        }
    }

    fn dots(&self, rows: &[usize], origin: &Origin, w: &[f64], products: &mut [f64]) {
        self.run(rows, origin, products.len(), Job::Dots { w, products });
    }

    fn add_rows(&self, rows: &[usize], origin: &Origin, factors: &[f64], sum: &mut [f64]) {
        self.run(rows, origin, factors.len(), Job::Add { factors, sum });
    }

    fn add_moments(
        &self,
        rows: &[usize],
        origin: &Origin,
        weights: &[f64],
        first: &mut [f64],
        second: &mut [f64],
    ) {
        self.run(rows, origin, weights.len(), Job::Moments { weights, first, second });
    }

    fn narrowed(&self, columns: &[usize], stride: usize) -> Arc<dyn Matrix> {
        let (rows, width) = (self.rows.div_ceil(stride), columns.len());
        let mut values = vec![T::default(); rows * width];
        parallel::each(&mut values, (width, 4 * width), |span, part| {
            for (row, own) in span.zip(part.chunks_exact_mut(width.max(1))) {
                let row = self.row(row * stride);
                own.iter_mut().zip(columns).for_each(|(x, &column)| *x = row[column]);
            }
        });
        Arc::new(Dense::owned(values, rows, width))
    }

    fn squared_norm(&self, row: usize, origin: &Origin) -> f64 {
        self.row(row)
            .iter()
            .zip(origin.point())
            .map(|(&x, origin)| (x.double() - origin).powi(2))
            .sum()
    }

    fn is_narrow(&self) -> bool {
        T::NARROW
    }

    fn copy_single(&self, row: usize, origin: &[f32], dense: &mut [f32]) {
        let entries = dense.iter_mut().zip(self.row(row)).zip(origin);
        vectorised(
            #[inline(always)]
            || entries.for_each(|((target, x), origin)| *target = x.single() - origin),
        );
    }

    fn copy_row(&self, row: usize, origin: &Origin, dense: &mut [f64]) {
        let entries = dense.iter_mut().zip(self.row(row)).zip(origin.point());
        vectorised(
            #[inline(always)]
            || entries.for_each(|((target, x), origin)| *target = x.double() - origin),
        );
    }
}
