//! Single passes over a matrix.

use numpy::{IntoPyArray, PyArray1, PyReadonlyArray1, PyReadonlyArray2, PyReadwriteArray1};
use pyo3::prelude::*;
use quasisecant::Progress;
use quasisecant::data::Pool;
use quasisecant::risk;

use crate::error::raise;
use crate::input::{Input, Labelled};
use crate::loss::Loss;
use crate::watch::watched;

/// The objective and its subgradient.
#[pyfunction]
pub fn objective<'py>(
    data: Labelled<'py>,
    loss: &Loss,
    lam: f64,
    model: PyReadonlyArray1<'py, f64>,
    threads: usize,
) -> PyResult<(f64, Bound<'py, PyArray1<f64>>)> {
    let (py, rows, model) = (model.py(), data.rows(threads)?, model.as_slice()?);
    let at = py.detach(|| risk::evaluate(&rows, &loss.inner, lam, model)).map_err(raise)?;
    Ok((at.value, at.subgradient.into_pyarray(py)))
}

/// Writes the scores of every row into `output`.
#[pyfunction]
pub fn scores(
    py: Python<'_>,
    matrix: Input<'_>,
    coef: PyReadonlyArray2<'_, f64>,
    intercept: PyReadonlyArray1<'_, f64>,
    mut output: PyReadwriteArray1<'_, f64>,
    threads: usize,
) -> PyResult<()> {
    let pool = Pool::new(threads);
    let (matrix, model, output) =
        (matrix.matrix(&pool)?, (coef.as_array(), intercept.as_array()), output.as_slice_mut()?);
    watched(py, None, |watcher| {
        risk::scores(&*matrix, model, output, &pool, &|| watcher(&Progress::default()))
    })
}

/// Whether a row stores some column twice. Raises if the matrix is malformed.
#[pyfunction]
pub fn has_duplicates(matrix: Input<'_>, threads: usize) -> PyResult<bool> {
    let pool = Pool::new(threads);
    Ok(matrix.matrix(&pool)?.has_duplicates(&pool))
}

/// For each column, whether some row stores it.
#[pyfunction]
pub fn used_columns<'py>(
    py: Python<'py>,
    matrix: Input<'py>,
    threads: usize,
) -> PyResult<Bound<'py, PyArray1<bool>>> {
    let pool = Pool::new(threads);
    Ok(matrix.matrix(&pool)?.used_columns(&pool).into_pyarray(py))
}
