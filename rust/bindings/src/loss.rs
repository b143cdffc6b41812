//! The loss registry.

use numpy::{IntoPyArray, PyArray1, PyReadonlyArray1};
use pyo3::prelude::*;
use quasisecant::loss::REGISTRY;

use crate::error::raise;

type Described = (&'static str, &'static str, Vec<(&'static str, f64, &'static str)>);

/// Each loss's name and summary, and its parameters' names, defaults and ranges.
#[pyfunction]
pub fn loss_registry() -> Vec<Described> {
    let parameters = |entry: &quasisecant::loss::Entry| {
        entry.parameters.iter().map(|p| (p.name, p.default, p.requirement)).collect()
    };
    REGISTRY.iter().map(|entry| (entry.name, entry.summary, parameters(entry))).collect()
}

/// A loss with checked parameters.
#[pyclass(frozen, module = "quasisecant._core")]
pub struct Loss {
    pub inner: quasisecant::loss::Loss,
    #[pyo3(get)]
    bounds: (f64, f64),
    #[pyo3(get)]
    convex: bool,
    #[pyo3(get)]
    smooth: bool,
    #[pyo3(get)]
    kinks: Vec<f64>,
    #[pyo3(get)]
    jumps: Vec<f64>,
    #[pyo3(get)]
    trainable: bool,
    #[pyo3(get)]
    pairwise: bool,
    #[pyo3(get)]
    has_joint_margin: bool,
}

#[pymethods]
impl Loss {
    #[new]
    fn new(name: &str, parameters: Vec<(String, f64)>) -> PyResult<Self> {
        let given: Vec<_> =
            parameters.iter().map(|(name, value)| (name.as_str(), *value)).collect();
        let inner = quasisecant::loss::Loss::new(name, &given).map_err(raise)?;
        let profile = inner.profile();
        Ok(Self {
            bounds: profile.bounds,
            convex: profile.convex,
            smooth: profile.smooth(),
            trainable: profile.refusal.is_none(),
            pairwise: profile.pairwise,
            has_joint_margin: inner.has_joint_margin(),
            kinks: profile.kinks,
            jumps: profile.jumps,
            inner,
        })
    }

    fn values<'py>(
        &self,
        margins: PyReadonlyArray1<'py, f64>,
    ) -> PyResult<Bound<'py, PyArray1<f64>>> {
        Ok(self.inner.values(margins.as_slice()?).into_pyarray(margins.py()))
    }

    fn slopes<'py>(
        &self,
        margins: PyReadonlyArray1<'py, f64>,
    ) -> PyResult<Bound<'py, PyArray1<f64>>> {
        Ok(self.inner.slopes(margins.as_slice()?).into_pyarray(margins.py()))
    }
}
