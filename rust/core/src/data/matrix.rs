//! What the passes need from a matrix, whatever its layout and element type.

use std::ops::Range;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::Pool;

/// How many rows ahead the kernels prefetch.
pub(crate) const AHEAD: usize = 16;

/// The point that the kernels subtract from every row as they read it.
///
/// This centres the columns without a copy, so that a column of timestamps keeps its digits.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Origin {
    point: Vec<f64>,
    is_zero: bool,
}

impl Origin {
    /// For a sparse matrix, `point` must be zero in each column that some row leaves out.
    pub fn new(point: Vec<f64>) -> Self {
        Self { is_zero: point.iter().all(|&x| x == 0.0), point }
    }

    /// The origin that changes nothing.
    pub fn zero(columns: usize) -> Self {
        Self { point: vec![0.0; columns], is_zero: true }
    }

    /// The coordinates, one for each column.
    #[inline]
    pub fn point(&self) -> &[f64] {
        &self.point
    }

    /// The same in some of the columns.
    pub(super) fn among(&self, columns: &[usize]) -> Self {
        Self::new(columns.iter().map(|&column| self.point[column]).collect())
    }

    /// Whether it changes nothing.
    #[inline]
    pub fn is_zero(&self) -> bool {
        self.is_zero
    }
}

/// One entry's share of [`Matrix::add_band`], for the column at `place` in the band.
#[inline(always)]
pub(super) fn add_entry(
    x: f64,
    factors: &[f64],
    place: usize,
    first: &mut [f64],
    second: &mut [f64],
) {
    let span = place * factors.len()..(place + 1) * factors.len();
    first[span.clone()].iter_mut().zip(factors).for_each(|(sum, factor)| *sum += factor * x);
    if let Some(second) = second.get_mut(span) {
        second.iter_mut().zip(factors).for_each(|(sum, factor)| *sum += factor * x * x);
    }
}

/// Kernels over a few rows at a time. Below, `x` is a row less the origin.
pub trait Matrix: Send + Sync {
    /// Rows and columns.
    fn shape(&self) -> (usize, usize);

    /// Whether some row stores a column twice. Such a matrix can be scored but not trained on.
    fn has_duplicates(&self, pool: &Pool) -> bool;

    /// For each column, whether some row stores it.
    fn used_columns(&self, pool: &Pool) -> Vec<bool>;

    /// The columns that every row stores.
    fn full_columns(&self) -> Vec<usize>;

    /// Calls `visit` with the column and the value of each stored entry of `x`.
    fn visit(&self, row: usize, origin: &Origin, visit: &mut dyn FnMut(usize, f64));

    /// Appends the column and the value of each stored entry of `x`. It is faster than a visit that does.
    fn append_row(&self, row: usize, origin: &Origin, entries: &mut Vec<(usize, f64)>) {
        self.visit(row, origin, &mut |column, x| entries.push((column, x)));
    }

    /// A hint that this row is read soon. Rows that are short and scattered need one.
    fn prefetch(&self, _row: usize) {}

    /// `products[i] = x · w` for `rows[i]`. Any further `rows` are a hint of what is read next.
    fn dots(&self, rows: &[usize], origin: &Origin, w: &[f64], products: &mut [f64]);

    /// `sum += factors[i] · x` for `rows[i]`. Any further `rows` are a hint, as above.
    fn add_rows(&self, rows: &[usize], origin: &Origin, factors: &[f64], sum: &mut [f64]);

    /// `first += weights[i] · x` and `second += weights[i] · x²`, entry by entry.
    fn add_moments(
        &self,
        rows: &[usize],
        origin: &Origin,
        weights: &[f64],
        first: &mut [f64],
        second: &mut [f64],
    );

    /// For the columns of `band` alone: adds x times each of a row's `factors` to `first`, and x² times
    /// them to `second` unless that is empty. Both begin at the band. It rounds as the two above do.
    fn add_band(
        &self,
        row: usize,
        origin: &Origin,
        (factors, band): (&[f64], Range<usize>),
        first: &mut [f64],
        second: &mut [f64],
    ) {
        self.visit(row, origin, &mut |column, x| {
            if band.contains(&column) {
                add_entry(x, factors, column - band.start, first, second);
            }
        });
    }

    /// The entries that these rows store. `None` means that every row stores every column.
    fn stored_in(&self, rows: Range<usize>) -> Option<usize>;

    /// A copy of the `columns`, which ascend, of the rows `0, stride, 2·stride` and so on.
    fn narrowed(&self, columns: &[usize], stride: usize) -> Arc<dyn Matrix>;

    /// `‖x‖²`.
    fn squared_norm(&self, row: usize, origin: &Origin) -> f64;

    /// Whether `f32` holds every entry exactly.
    fn is_narrow(&self) -> bool;

    /// Writes the row less `origin` into `dense`, in single precision.
    fn copy_single(&self, row: usize, origin: &[f32], dense: &mut [f32]);

    /// Writes `x` into `dense`.
    fn copy_row(&self, row: usize, origin: &Origin, dense: &mut [f64]);
}
