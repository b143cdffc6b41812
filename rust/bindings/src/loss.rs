//! The loss registry.

use numpy::{IntoPyArray, PyArray1, PyReadonlyArray1, PyReadonlyArray2};
use pyo3::prelude::*;
use quasisecant::loss::{Piece, REGISTRY, Table};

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

impl From<quasisecant::loss::Loss> for Loss {
    fn from(inner: quasisecant::loss::Loss) -> Self {
        let profile = inner.profile();
        Self {
            bounds: profile.bounds,
            convex: profile.convex,
            smooth: profile.smooth(),
            trainable: profile.refusal.is_none(),
            pairwise: profile.pairwise,
            has_joint_margin: inner.has_joint_margin(),
            kinks: profile.kinks,
            jumps: profile.jumps,
            inner,
        }
    }
}

#[pymethods]
impl Loss {
    #[new]
    fn new(name: &str, parameters: Vec<(String, f64)>) -> PyResult<Self> {
        let given: Vec<_> =
            parameters.iter().map(|(name, value)| (name.as_str(), *value)).collect();
        quasisecant::loss::Loss::new(name, &given).map(Self::from).map_err(raise)
    }

    /// A row of `pieces` is an origin, a scale and six coefficients.
    #[staticmethod]
    fn tabulated(
        pieces: PyReadonlyArray2<'_, f64>,
        bounds: (f64, f64),
        kinks: Vec<(f64, f64)>,
        straight: bool,
        convex: bool,
        decreasing: bool,
        inflection: Option<f64>,
    ) -> PyResult<Self> {
        let piece =
            |&[origin, scale, coefficients @ ..]: &[f64; 8]| Piece { origin, scale, coefficients };
        let pieces = pieces.as_slice()?.as_chunks().0.iter().map(piece).collect();
        let table = Table { pieces, bounds, kinks, straight, convex, decreasing, inflection };
        quasisecant::loss::Loss::tabulated(table).map(Self::from).map_err(raise)
    }

    /// The loss that a fit of this many classes minimises.
    fn for_classes(&self, classes: usize) -> Self {
        self.inner.for_classes(classes).into()
    }

    /// The name and the value of each parameter.
    fn parameters(&self) -> Vec<(&'static str, f64)> {
        self.inner.parameters()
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
