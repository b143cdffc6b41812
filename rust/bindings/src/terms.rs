//! The cells of a table's terms, and the evidence for them.

use numpy::{IntoPyArray, PyArray1, PyArray2, PyReadonlyArray2, PyUntypedArrayMethods};
use pyo3::prelude::*;
use quasisecant::Progress;
use quasisecant::data::Pool;
use quasisecant::terms::{self, Axis, Derivatives};

use crate::error::raise;
use crate::watch::watched;

#[pyclass(frozen, module = "quasisecant._core")]
pub struct Grids(terms::Grids);

#[pymethods]
impl Grids {
    /// An axis is its source, its points, and whether those are levels.
    #[new]
    fn new(
        axes: Vec<(usize, Vec<f64>, bool)>,
        grids: Vec<([usize; 2], Vec<u64>)>,
    ) -> PyResult<Self> {
        let axis = |(source, points, is_levels)| Axis { source, points, is_levels };
        terms::Grids::new(axes.into_iter().map(axis).collect(), grids).map(Self).map_err(raise)
    }

    fn codes<'py>(
        &self,
        values: PyReadonlyArray2<'py, f64>,
    ) -> PyResult<Bound<'py, PyArray2<u32>>> {
        let (py, values) = (values.py(), values.as_array());
        Ok(py.detach(|| self.0.codes(values)).map_err(raise)?.into_pyarray(py))
    }

    fn features<'py>(
        &self,
        values: PyReadonlyArray2<'py, f64>,
    ) -> PyResult<Bound<'py, PyArray2<i32>>> {
        let (py, values) = (values.py(), values.as_array());
        Ok(py.detach(|| self.0.features(values)).map_err(raise)?.into_pyarray(py))
    }
}

/// `codes` is axes × rows. `derivatives` has a row for each row, with two numbers for each score.
#[pyfunction]
pub fn evidence<'py>(
    codes: PyReadonlyArray2<'py, u32>,
    grids: Vec<[usize; 2]>,
    derivatives: PyReadonlyArray2<'py, f32>,
    precisions: Vec<f64>,
    threads: usize,
) -> PyResult<Bound<'py, PyArray1<f64>>> {
    let (py, pool) = (codes.py(), Pool::new(threads));
    let axes = Vec::from_iter(codes.as_slice()?.chunks(codes.shape()[1].max(1)));
    let derivatives =
        Derivatives { values: derivatives.as_slice()?, scores: derivatives.shape()[1] / 2 };
    let found = watched(py, None, |watcher| {
        let poll = || watcher(&Progress::default());
        terms::evidence(&axes, &grids, derivatives, &precisions, (&pool, &poll))
    })?;
    Ok(found.into_pyarray(py))
}
