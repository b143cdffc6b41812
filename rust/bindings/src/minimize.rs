//! The solver, on a Python function.

use numpy::{IntoPyArray, PyArray1, PyReadonlyArray1, PyReadonlyArray2};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use quasisecant::objective::{Iterate, Objective};
use quasisecant::solver::{self, Tolerance};

use crate::error::{carry, raise};
use crate::watch::stop_name;

type Vector<'py> = Bound<'py, PyArray1<f64>>;

struct Callbacks<'py> {
    evaluate: Bound<'py, PyAny>,
    stepped: Bound<'py, PyAny>,
}

impl Callbacks<'_> {
    fn call(&self, x: Vec<f64>) -> PyResult<Iterate> {
        let py = self.evaluate.py();
        let (value, subgradient): (f64, PyReadonlyArray1<'_, f64>) =
            self.evaluate.call1((PyArray1::from_slice(py, &x),))?.extract()?;
        let subgradient = subgradient.as_array().to_vec();
        if subgradient.len() != x.len() {
            return Err(PyValueError::new_err(format!(
                "jac has {} entries, but x0 has {}",
                subgradient.len(),
                x.len()
            )));
        }
        Ok(Iterate { x, value, subgradient })
    }
}

impl Objective for Callbacks<'_> {
    fn evaluate(&self, x: Vec<f64>) -> quasisecant::Result<Iterate> {
        self.call(x).map_err(carry)
    }

    fn stepped(&self, to: &Iterate) -> quasisecant::Result<bool> {
        let x = PyArray1::from_slice(self.stepped.py(), &to.x);
        self.stepped.call1((x, to.value)).and_then(|go_on| go_on.is_truthy()).map_err(carry)
    }
}

/// The last point, its value and subgradient, and why the run ended.
#[pyfunction]
pub fn minimize<'py>(
    evaluate: Bound<'py, PyAny>,
    stepped: Bound<'py, PyAny>,
    start: PyReadonlyArray1<'py, f64>,
    method: &str,
    tol: f64,
    floor: f64,
) -> PyResult<(Vector<'py>, f64, Vector<'py>, &'static str)> {
    let (py, method) = (evaluate.py(), method.parse().map_err(raise)?);
    let (start, tolerance) = (start.as_array().to_vec(), Tolerance { relative: tol, floor });
    let (end, stop) = solver::minimize(&Callbacks { evaluate, stepped }, start, method, tolerance)
        .map_err(raise)?;
    Ok((end.x.into_pyarray(py), end.value, end.subgradient.into_pyarray(py), stop_name(stop)))
}

/// The convex weights of the shortest point in the hull of vectors with this Gram matrix.
#[pyfunction]
pub fn least_norm<'py>(gram: PyReadonlyArray2<'py, f64>) -> PyResult<Vector<'py>> {
    if !gram.as_array().is_square() {
        return Err(PyValueError::new_err("a Gram matrix must be square"));
    }
    Ok(solver::least_norm(gram.as_array()).into_pyarray(gram.py()))
}
