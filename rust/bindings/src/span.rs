//! The instrument of the benchmark of work and span.

use pyo3::prelude::*;
use quasisecant::parallel::span;

/// Calls `work`, and returns the seconds of each task of each parallel step that this thread took.
#[pyfunction]
pub fn record_steps(work: Bound<'_, PyAny>) -> PyResult<Vec<Vec<f64>>> {
    let (result, steps) = span::record(|| work.call0());
    result.map(|_| steps)
}
