//! The one place where errors cross between Rust and Python.

use pyo3::PyErr;
use pyo3::exceptions::{PyRuntimeError, PyValueError};
use quasisecant::Error;

/// An exception from Python code comes back as it was raised. All else is bad input.
pub fn raise(error: Error) -> PyErr {
    match error {
        Error::Caller(cause) => cause
            .downcast()
            .map_or_else(|other| PyRuntimeError::new_err(other.to_string()), |raised| *raised),
        other => PyValueError::new_err(other.to_string()),
    }
}

/// Carries an exception through the crate.
pub fn carry(raised: PyErr) -> Error {
    Error::Caller(Box::new(raised))
}
