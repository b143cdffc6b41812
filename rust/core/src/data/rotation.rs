//! A copy of the rows in which columns that nearly cancel are turned apart.
//!
//! Two timestamps a few seconds apart hide their difference from every sum of squares, and their
//! weights from every step. A rotation makes the difference a column of its own, and leaves the
//! penalty as it is. It is the second factor of a pivoted QLP decomposition (Stewart 1999), which
//! stays accurate when the columns differ in scale.

use std::sync::Arc;

use faer::Mat;
use ndarray::{Array1, Array2, Axis};

use super::{Csr, Dense, Matrix, Origin, Poll, Rows};
use crate::error::Result;

/// Beyond this many large columns, the test would cost more than many a fit.
const MOST_COLUMNS: usize = 512;
/// Rows in the test, for each column and besides.
const ROWS_PER_COLUMN: usize = 2;
const FEWEST_ROWS: usize = 32;
/// The rows near the boundary, which make the Hessian, may have this fraction of a difference's variance.
const NEAR_BOUNDARY: f64 = 1e-3;
/// A rotated column this small beside its terms holds nothing but their rounding errors.
const NOISE: f64 = 64.0 * f64::EPSILON;

/// An orthogonal change of some columns.
pub(crate) struct Rotation {
    columns: Vec<usize>,
    /// The new columns are the old ones times this.
    matrix: Array2<f64>,
    /// The length of each old column in the test.
    norms: Array1<f64>,
    /// The condition number of a Gram matrix from which columns are rotated.
    condition: f64,
}

impl Rotation {
    /// `None` unless columns nearly cancel that are so large that a penalty of `lam` does not help.
    pub fn find(rows: &Rows<'_>, lam: f64, centred: bool, condition: f64) -> Option<Self> {
        let columns = rows.columns_beyond((condition * lam).sqrt());
        if !(2..=MOST_COLUMNS).contains(&columns.len()) {
            return None;
        }
        let count = rows.shape.rows.min(FEWEST_ROWS + ROWS_PER_COLUMN * columns.len());
        let mut sample = Array2::zeros((count, columns.len()));
        for (i, mut entries) in sample.rows_mut().into_iter().enumerate() {
            rows.matrix.visit(
                rows.row(i * rows.shape.rows / count),
                &rows.origin,
                &mut |column, x| {
                    if let Ok(place) = columns.binary_search(&column) {
                        entries[place] = x;
                    }
                },
            );
        }
        if centred {
            sample -= &sample.mean_axis(Axis(0))?;
        }
        let sample = Mat::from_fn(count, columns.len(), |i, j| sample[(i, j)]);
        let norms: Vec<f64> = sample.col_iter().map(|column| column.norm_l2()).collect();
        if !norms.iter().all(|norm| (norm * norm).is_finite()) {
            return None;
        }
        let pivoted = sample.col_piv_qr();
        let (r, order) = (pivoted.thin_R(), pivoted.P().arrays().0);
        let cancels = |j: usize| {
            (NEAR_BOUNDARY * condition).max(1.0) * r[(j, j)].powi(2) < norms[order[j]].powi(2)
        };
        // Centred rows span one direction less than their number.
        if !(0..columns.len().min(count - 1)).any(cancels) {
            return None;
        }
        let q = r.transpose().qr().compute_Q();
        Some(Self {
            columns: order.iter().map(|&j| columns[j]).collect(),
            matrix: Array2::from_shape_fn((order.len(), order.len()), |(a, b)| q[(a, b)]),
            norms: order.iter().map(|&j| norms[j]).collect(),
            condition,
        })
    }

    /// A copy of `rows` less their origin, rotated. `None` if memory is short, or if some entry is so
    /// far beyond the tested ones that it would swamp the rest of its row.
    pub fn apply<'a>(&self, rows: &Rows<'a>, poll: Poll<'_>) -> Result<Option<Rows<'a>>> {
        let ((count, width), turned) = (rows.matrix.shape(), self.columns.len());
        let mut places = vec![None; width];
        self.columns.iter().enumerate().for_each(|(place, &column)| places[column] = Some(place));
        let stored = rows.matrix.stored_in(0..count).map(|stored| stored + count * turned);
        let (mut values, mut indices, mut starts) = (Vec::new(), Vec::new(), vec![0]);
        // Each row holds its other entries and then the rotated ones, or for dense rows all in order.
        if values.try_reserve_exact(stored.unwrap_or(count * width)).is_err()
            || indices.try_reserve_exact(stored.unwrap_or(0)).is_err()
        {
            return Ok(None);
        }
        let (sizes, mut informative) = (self.matrix.mapv(f64::abs), vec![false; turned]);
        let mut old = Array1::zeros(turned);
        for row in 0..count {
            if row % 256 == 0 {
                poll()?;
            }
            old.fill(0.0);
            let start = values.len();
            rows.matrix.visit(row, &rows.origin, &mut |column, x| {
                if let Some(place) = places[column] {
                    old[place] = x;
                }
                if stored.is_none() || places[column].is_none() {
                    values.push(x);
                    indices.extend(stored.map(|_| column as i64));
                }
            });
            if old.iter().zip(&self.norms).any(|(x, norm)| x * x > self.condition * norm * norm) {
                return Ok(None);
            }
            let (new, terms) =
                (old.dot(&self.matrix), (old.mapv(f64::abs) + &self.norms).dot(&sizes));
            for (place, &column) in self.columns.iter().enumerate() {
                informative[place] |= new[place].abs() > NOISE * terms[place];
                if stored.is_none() {
                    values[start + column] = new[place];
                } else {
                    values.push(new[place]);
                    indices.push(column as i64);
                }
            }
            starts.push(values.len() as i64);
        }
        for (place, &column) in
            self.columns.iter().enumerate().filter(|&(place, _)| !informative[place])
        {
            for ends in starts.windows(2) {
                let at = if stored.is_none() {
                    ends[0] as usize + column
                } else {
                    ends[1] as usize - turned + place
                };
                values[at] = 0.0;
            }
        }
        let matrix: Arc<dyn Matrix> = match stored {
            None => Arc::new(Dense::owned(values, count, width)),
            Some(_) => Arc::new(Csr::owned(values, indices, starts, width)),
        };
        Ok(Some(rows.with_matrix(matrix).with_origin(Origin::zero(width))))
    }

    /// Turns weights for the rows as they are into weights for the rotated ones, or `back`.
    pub fn turn(&self, coef: &mut Array2<f64>, back: bool) {
        let matrix = if back { self.matrix.t() } else { self.matrix.view() };
        let turned = coef.select(Axis(1), &self.columns).dot(&matrix);
        for (&column, weights) in self.columns.iter().zip(turned.columns()) {
            coef.column_mut(column).assign(&weights);
        }
    }
}
