//! The one place where errors cross between Rust and Python.

use pyo3::exceptions::{PyRuntimeError, PyValueError};
use pyo3::prelude::*;
use quasisecant::Error;

/// An exception from Python code comes back as it was raised. All else is bad input.
pub fn raise(error: Error) -> PyErr {
    match error {
        Error::Caller(cause) => cause
            .downcast()
            .map_or_else(|other| PyRuntimeError::new_err(other.to_string()), |raised| *raised),
        // Python may have dropped columns, and needs the index to give the user's own.
        Error::NotFinite { column, .. } | Error::TooLarge { column } => Python::attach(|py| {
            let raised = PyValueError::new_err(error.to_string());
            raised.value(py).setattr("column", column).err().unwrap_or(raised)
        }),
        other => PyValueError::new_err(other.to_string()),
    }
}

/// Carries an exception through the crate.
pub fn carry(raised: PyErr) -> Error {
    Error::Caller(Box::new(raised))
}
