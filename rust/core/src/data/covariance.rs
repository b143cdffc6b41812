//! The principal axes of the rows, which serve every λ, loss and fold.

use std::sync::{Arc, Mutex, PoisonError};

use faer::{Mat, MatRef, Side};

use super::{Grams, Origin, Poll, Rows};
use crate::error::Result;
use crate::vector::lower_median;

/// Rows in the estimate, for each column. Its error falls with their square root.
const ROWS_PER_COLUMN: usize = 12;
/// A row counts as if its squared length were at most this many times the median.
const LONGEST: f64 = 25.0;

/// The eigenvalues of the covariance, and its eigenvectors as columns.
pub(crate) struct Axes {
    pub variances: Vec<f64>,
    pub directions: Mat<f32>,
}

/// The axes of one matrix, once some fit has needed them. Fits on that matrix may share it.
///
/// They depend on neither labels nor weights, so it does not matter which fit comes first.
pub struct Covariance {
    axes: Mutex<Option<Arc<Axes>>>,
    fits: usize,
}

impl Covariance {
    /// For about this many fits, among which the cost of the axes is spread.
    pub fn for_fits(fits: usize) -> Self {
        Self { axes: Mutex::default(), fits }
    }

    pub(crate) fn fits(&self) -> f64 {
        self.fits as f64
    }

    /// The rows of the matrix that the estimate reads.
    pub(crate) fn sample_size(rows: &Rows<'_>) -> usize {
        let (count, columns) = rows.matrix.shape();
        count.min(ROWS_PER_COLUMN * columns)
    }

    /// Around the mean if `centred`, and else around zero. `None` if the squares overflow.
    pub(crate) fn axes(
        &self,
        rows: &Rows<'_>,
        centred: bool,
        poll: Poll<'_>,
    ) -> Result<Option<Arc<Axes>>> {
        let mut known = self.axes.lock().unwrap_or_else(PoisonError::into_inner);
        if known.is_none() {
            *known = decompose(&second_moments(rows, centred, poll)?, centred, poll)?.map(Arc::new);
        }
        Ok(known.clone())
    }
}

/// The lower triangle of Σ z zᵀ, with z = (x, 1), over rows spread evenly.
fn second_moments(rows: &Rows<'_>, centred: bool, poll: Poll<'_>) -> Result<Vec<f64>> {
    let (matrix, size) = (&*rows.matrix, Covariance::sample_size(rows));
    let (count, columns) = matrix.shape();
    let (member, mut point) = (|i: usize| i * count / size, vec![0.0; columns]);
    if centred {
        // The median of three rows lies amid the data, though one of them may not.
        let three = [0, count / 2, count - 1].map(|row| {
            matrix.copy_row(row, &Origin::zero(columns), &mut point);
            point.clone()
        });
        for (j, middle) in point.iter_mut().enumerate() {
            let [a, b, c] = [0, 1, 2].map(|i| three[i][j]);
            *middle = a.min(b).max(a.max(b).min(c));
        }
    }
    let origin = Origin::new(point);
    let mut probes: Vec<f64> =
        (0..size).step_by(1 + size / 64).map(|i| matrix.squared_norm(member(i), &origin)).collect();
    let longest = LONGEST * lower_median(&mut probes).expect("there are rows");

    let square = (columns + 1).pow(2);
    let work = 0.04 * (size * square) as f64;
    let grams = Grams {
        matrix,
        origin: &origin,
        sparse: false,
        rows: size,
        count: 1,
        side: columns + 1,
        work,
    };
    grams.sum(&rows.pool, poll, |span, batch| {
        batch.load(span.map(member));
        let weight =
            |length: f64| if length > longest && longest > 0.0 { longest / length } else { 1.0 };
        batch.squared_norms().map(weight).collect()
    })
}

fn decompose(moments: &[f64], centred: bool, poll: Poll<'_>) -> Result<Option<Axes>> {
    let side = moments.len().isqrt();
    let (moments, columns) = (MatRef::from_column_major_slice(moments, side, side), side - 1);
    let mean =
        |j: usize| if centred { moments[(columns, j)] / moments[(columns, columns)] } else { 0.0 };
    let entry = |a: usize, b: usize| {
        moments[(a.max(b), a.min(b))] / moments[(columns, columns)] - mean(a) * mean(b)
    };
    let scale = (0..columns).map(|j| entry(j, j)).fold(0.0, f64::max);
    let covariance = Mat::from_fn(columns, columns, |a, b| entry(a, b) / scale);
    poll()?;
    let Some(eigen) = covariance
        .is_all_finite()
        .then(|| covariance.self_adjoint_eigen(Side::Lower).ok())
        .flatten()
    else {
        return Ok(None);
    };
    Ok(Some(Axes {
        variances: eigen.S().column_vector().iter().map(|value| scale * value.max(0.0)).collect(),
        directions: Mat::from_fn(columns, columns, |a, b| eigen.U()[(a, b)] as f32),
    }))
}
