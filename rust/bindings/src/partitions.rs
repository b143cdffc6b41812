//! A worker's side of a fit over partitions.

use numpy::{IntoPyArray, PyArray1};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use quasisecant::data;
use quasisecant::risk::Question;

use crate::error::raise;
use crate::input::Labelled;

type Vector<'py> = Bound<'py, PyArray1<f64>>;

/// A question as bytes, which Python carries to the workers unread.
pub fn encode(question: &Question) -> PyResult<Vec<u8>> {
    postcard::to_allocvec(question).map_err(|error| PyValueError::new_err(error.to_string()))
}

/// One partition's answer. It takes one thread, because a worker runs a task on each of its own.
#[pyfunction]
pub fn answer<'py>(py: Python<'py>, data: Labelled<'py>, message: &[u8]) -> PyResult<Vector<'py>> {
    let rows = data.unchecked(1)?;
    let answer = py.detach(|| postcard::from_bytes(message).map(|q: Question| q.answer(rows()?)));
    let answer = answer.map_err(|error| {
        PyValueError::new_err(format!(
            "the worker and the client have different versions of quasisecant: {error}"
        ))
    })?;
    Ok(answer.map_err(raise)?.into_pyarray(py))
}

/// One partition's rows, and their weights, in a sample of about `size` rows from all partitions.
#[pyfunction]
pub fn draw_sample<'py>(
    py: Python<'py>,
    data: Labelled<'py>,
    class_weights: Vec<f64>,
    size: usize,
    seed: u64,
) -> PyResult<(Bound<'py, PyArray1<usize>>, Vector<'py>)> {
    let sample = data.rows(1)?.thinned(&data::sampling_rates(&class_weights, size), seed);
    let (rows, weights): (Vec<_>, Vec<_>) = sample.members().unzip();
    Ok((rows.into_pyarray(py), weights.into_pyarray(py)))
}
