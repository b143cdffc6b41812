//! Training.

use std::collections::HashMap;

use numpy::{IntoPyArray, PyArray1, PyArray2, PyArrayMethods, PyReadonlyArray1, PyReadonlyArray2};
use pyo3::prelude::*;
use quasisecant::data::{self, Shape};
use quasisecant::risk::{ElasticNet, Partitioned, Question};
use quasisecant::train::{self, FitOptions, Settings, WarmStart};
use quasisecant::{Progress, StageName, Thresholds};

use crate::error::{carry, raise};
use crate::input::Labelled;
use crate::loss::Loss;
use crate::partitions::encode;
use crate::watch::{stop_name, visit, watched};

/// `coef` and `intercept`, if there is a model to go on from.
type Start<'py> = Option<(PyReadonlyArray2<'py, f64>, PyReadonlyArray1<'py, f64>)>;

fn viewed<'a>(start: &'a Start<'_>) -> Option<WarmStart<'a>> {
    start.as_ref().map(|(coef, intercept)| (coef.as_array(), intercept.as_array()))
}

/// The rows from which a sample ranks local minima as all rows would.
#[pyfunction]
pub fn rows_to_rank(unknowns: usize) -> usize {
    Thresholds::default().rows_to_rank(unknowns)
}

/// The principal axes of one matrix, which the first fit to need them computes for all.
#[pyclass(frozen, module = "quasisecant._core")]
pub struct Covariance(data::Covariance);

#[pymethods]
impl Covariance {
    #[new]
    fn new() -> Self {
        // A search has about this many: its folds, times the values of λ before its score peaks.
        Self(data::Covariance::for_fits(20))
    }
}

/// What the sparse fits of one path of λ hand on to each other.
#[pyclass(frozen, module = "quasisecant._core")]
pub struct Path(train::Path);

#[pymethods]
impl Path {
    #[new]
    #[pyo3(signature = (is_one_of_many=false))]
    fn new(is_one_of_many: bool) -> Self {
        Self(if is_one_of_many { train::Path::one_of_many() } else { train::Path::default() })
    }
}

/// The L1 ratio, and each column's factor and sign if they are given.
type Net<'py> = (f64, Option<PyReadonlyArray1<'py, f64>>, Option<PyReadonlyArray1<'py, i8>>);

/// The settings of a fit.
#[pyclass(frozen, module = "quasisecant._core")]
pub struct Trainer {
    settings: Settings,
}

/// The result of a fit.
#[pyclass(frozen, get_all, module = "quasisecant._core")]
pub struct Fit {
    coef: Py<PyArray2<f64>>,
    intercept: Py<PyArray1<f64>>,
    objective: f64,
    gap: Option<f64>,
    stop: &'static str,
    passes: f64,
    /// Each iteration's stage, that without its smoothing, the passes and the objective.
    history: (Vec<String>, Vec<String>, Vec<f64>, Vec<f64>),
    class_shares: Vec<f64>,
    predicted_shares: Vec<f64>,
    routes: Vec<&'static str>,
}

#[pymethods]
impl Trainer {
    /// Only tests name `thresholds`, to send small problems down the routes of large ones.
    #[new]
    #[pyo3(signature = (loss, lam, fit_intercept, solver, init, tol, max_iter, seed, net, thresholds=None))]
    #[allow(clippy::too_many_arguments)] // One for each of Python's keywords.
    fn new(
        loss: &Loss,
        lam: f64,
        fit_intercept: bool,
        solver: &str,
        init: &str,
        tol: f64,
        max_iter: usize,
        seed: u64,
        net: Net<'_>,
        thresholds: Option<HashMap<String, f64>>,
    ) -> PyResult<Self> {
        let (solver, init) = (solver.parse().map_err(raise)?, init.parse().map_err(raise)?);
        let loss = loss.inner.clone();
        let net = ElasticNet {
            l1_ratio: net.0,
            factors: net.1.map(|factors| factors.as_array().iter().copied().collect()),
            signs: net.2.map(|signs| signs.as_array().iter().copied().collect()),
        };
        let settings = Settings {
            loss,
            lam,
            net,
            fit_intercept,
            solver,
            init,
            tol,
            max_iter,
            seed,
            thresholds: Thresholds::with(thresholds.unwrap_or_default()).map_err(raise)?,
        };
        settings.check().map_err(raise)?;
        Ok(Self { settings })
    }

    /// About the most bytes that one fit of this shape holds beyond its input.
    fn memory(&self, rows: usize, columns: usize, classes: usize, entries: usize) -> u128 {
        train::memory(Shape { rows, columns, classes, entries }, &self.settings) as u128
    }

    /// The λ below which a sparse fit begins to use the columns that have a penalty.
    fn first_lam(&self, py: Python<'_>, data: Labelled<'_>, threads: usize) -> PyResult<f64> {
        let rows = data.rows(threads)?;
        watched(py, None, |watcher| train::first_lam(rows, &self.settings, watcher))
    }

    #[pyo3(signature = (data, start, threads, report, covariance=None, path=None))]
    #[allow(clippy::too_many_arguments)]
    fn fit(
        &self,
        py: Python<'_>,
        data: Labelled<'_>,
        start: Start<'_>,
        threads: usize,
        report: Option<Py<PyAny>>,
        covariance: Option<&Covariance>,
        path: Option<&Path>,
    ) -> PyResult<Fit> {
        let (covariance, path) = (covariance.map(|shared| &shared.0), path.map(|shared| &shared.0));
        let (rows, start) = (data.rows(threads)?, viewed(&start));
        let fit = watched(py, report.as_ref(), |watcher| {
            train::fit(rows, &self.settings, FitOptions { start, covariance, path, watcher })
        })?;
        Fit::new(py, fit, report.as_ref())
    }

    /// Descends from `start`. `is_unlabelled` marks the rows whose labels are not to be read.
    fn fit_transductive(
        &self,
        data: Labelled<'_>,
        is_unlabelled: PyReadonlyArray1<'_, bool>,
        start: (PyReadonlyArray2<'_, f64>, PyReadonlyArray1<'_, f64>),
        threads: usize,
        report: Option<Py<PyAny>>,
        covariance: &Covariance,
    ) -> PyResult<Fit> {
        let (py, covariance) = (is_unlabelled.py(), Some(&covariance.0));
        let (rows, is_unlabelled) = (data.rows(threads)?, is_unlabelled.as_slice()?.into());
        let start = (start.0.as_array(), start.1.as_array());
        let fit = watched(py, report.as_ref(), |watcher| {
            let options = FitOptions { covariance, watcher, ..FitOptions::default() };
            train::fit_transductive(rows, is_unlabelled, &self.settings, start, options)
        })?;
        Fit::new(py, fit, report.as_ref())
    }

    /// `extent` is the rows and entries of all partitions, and the columns that every row stores.
    /// `ask` puts a message to every partition, and returns the sum of their answers.
    fn fit_partitions(
        &self,
        sample: Labelled<'_>,
        extent: (usize, usize, Vec<usize>),
        ask: Bound<'_, PyAny>,
        start: Start<'_>,
        threads: usize,
        report: Option<Py<PyAny>>,
    ) -> PyResult<Fit> {
        let (sample, start) = (sample.rows(threads)?, viewed(&start));
        let (py, ask, (rows, entries, full_columns)) = (ask.py(), ask.unbind(), extent);
        let movable = if self.settings.fit_intercept { &full_columns[..] } else { &[] };
        let round = |question: &Question| {
            Python::attach(|py| {
                let total = ask.bind(py).call1((encode(question)?,))?;
                Ok(total.cast::<PyArray1<f64>>()?.to_vec()?)
            })
            .map_err(carry)
        };
        let fit = watched(py, report.as_ref(), |watcher| {
            let source = Partitioned::new(sample, (rows, entries), movable, &round);
            train::fit_source(
                &source,
                &self.settings,
                FitOptions { start, watcher, ..FitOptions::default() },
            )
        })?;
        Fit::new(py, fit, report.as_ref())
    }
}

impl Fit {
    fn new(py: Python<'_>, fit: train::Fit, report: Option<&Py<PyAny>>) -> PyResult<Self> {
        let train::Fit {
            model,
            objective,
            gap,
            stop,
            passes,
            history,
            class_shares,
            predicted_shares,
            routes,
        } = fit;
        history.last().iter().try_for_each(|last| visit(py, report, last))?;
        let columns = |Progress { stage, passes, objective, .. }| {
            let phase = StageName { smoothing: None, ..stage };
            (stage.to_string(), phase.to_string(), passes, objective)
        };
        Ok(Self {
            coef: model.coef.into_pyarray(py).unbind(),
            intercept: model.intercept.into_pyarray(py).unbind(),
            objective,
            gap,
            stop: stop_name(stop),
            passes,
            history: history.into_iter().map(columns).collect(),
            class_shares,
            predicted_shares,
            routes: routes.into_iter().collect(),
        })
    }
}
