//! Sums over the rows of a matrix, less an origin.

use std::sync::Arc;

use numpy::{IntoPyArray, PyArray1, PyReadonlyArray1};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use quasisecant::data::{Origin, Poll, Pool, Rows};
use quasisecant::{Progress, risk};

use crate::error::raise;
use crate::input::Input;
use crate::watch::watched;

type Floats<'py> = PyReadonlyArray1<'py, f64>;

/// The matrix, the origin, which is zero for a sparse matrix, and the number of threads.
#[derive(FromPyObject)]
pub struct Centred<'py>(Input<'py>, Floats<'py>, usize);

impl<'py> Centred<'py> {
    fn sum(
        &self,
        weights: Option<&[f64]>,
        sum: impl FnOnce(&Rows<'_>, Poll<'_>) -> quasisecant::Result<Vec<f64>> + Send,
    ) -> PyResult<Bound<'py, PyArray1<f64>>> {
        let Self(input, origin, threads) = self;
        let (py, pool) = (origin.py(), Arc::new(Pool::new(*threads)));
        let (matrix, origin) = (input.matrix(&pool)?, origin.as_slice()?);
        if origin.len() != matrix.shape().1 {
            return Err(PyValueError::new_err("the origin needs one entry for each column"));
        }
        let labels = vec![0; matrix.shape().0];
        let rows = Rows::new(matrix, &labels, 2, weights, pool).map_err(raise)?;
        let rows = rows.with_origin(Origin::new(origin.to_vec()));
        let sums = watched(py, None, |watcher| sum(&rows, &|| watcher(&Progress::default())))?;
        Ok(sums.into_pyarray(py))
    }
}

/// Σ z fᵀ, flat, where z is a row and then 1, and f that row's `count` factors.
#[pyfunction]
pub fn cross_products<'py>(
    rows: Centred<'py>,
    factors: Floats<'py>,
    count: usize,
) -> PyResult<Bound<'py, PyArray1<f64>>> {
    let factors = factors.as_slice()?;
    rows.sum(None, |rows, poll| risk::cross_products(rows, factors, count, poll))
}

/// The upper triangle of Σ weight · z zᵀ, flat.
#[pyfunction]
pub fn gram<'py>(rows: Centred<'py>, weights: Floats<'py>) -> PyResult<Bound<'py, PyArray1<f64>>> {
    rows.sum(Some(weights.as_slice()?), risk::gram)
}

/// Σ scale · (x − point)² for each row x.
#[pyfunction]
pub fn squared_distances<'py>(
    rows: Centred<'py>,
    point: Floats<'py>,
    scales: Floats<'py>,
) -> PyResult<Bound<'py, PyArray1<f64>>> {
    let (point, scales) = (point.as_slice()?, scales.as_slice()?);
    if [point.len(), scales.len()] != [rows.1.len()?; 2] {
        return Err(PyValueError::new_err("the point and the scales need one entry a column"));
    }
    rows.sum(None, |rows, poll| Ok(rows.squared_distances(point, scales, poll)?.0))
}
