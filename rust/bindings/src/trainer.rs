//! Training, with the interpreter released.

use std::cell::Cell;
use std::time::{Duration, Instant};

use numpy::{IntoPyArray, PyArray1, PyArrayMethods, PyReadonlyArray1};
use pyo3::prelude::*;
use quasisecant::data::Origin;
use quasisecant::risk::{Partitioned, Question};
use quasisecant::solver::Stop;
use quasisecant::train::{self, Settings};
use quasisecant::{Progress, Watcher};

use crate::error::{carry, raise};
use crate::input::Labelled;
use crate::loss::Loss;
use crate::partitions::Message;

/// How often a fit goes back to Python, to notice Ctrl-C and to show progress.
const HEARTBEAT: Duration = Duration::from_millis(100);

/// The settings of a fit.
#[pyclass(frozen, module = "quasisecant._core")]
pub struct Trainer {
    settings: Settings,
}

/// The result of a fit.
#[pyclass(frozen, get_all, module = "quasisecant._core")]
pub struct Fit {
    model: Py<PyArray1<f64>>,
    objective: f64,
    converged: bool,
    passes: f64,
    history: (Vec<String>, Vec<f64>, Vec<f64>),
    class_shares: Vec<f64>,
    predicted_shares: Vec<f64>,
}

#[pymethods]
impl Trainer {
    #[new]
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
    ) -> PyResult<Self> {
        let (solver, init) = (solver.parse().map_err(raise)?, init.parse().map_err(raise)?);
        let loss = loss.inner.clone();
        let settings = Settings { loss, lam, fit_intercept, solver, init, tol, max_iter, seed };
        settings.check().map_err(raise)?;
        Ok(Self { settings })
    }

    fn fit(
        &self,
        py: Python<'_>,
        data: Labelled<'_>,
        start: Option<PyReadonlyArray1<'_, f64>>,
        threads: usize,
        report: Option<Py<PyAny>>,
    ) -> PyResult<Fit> {
        let (rows, start) =
            (data.rows(threads)?, start.as_ref().map(|start| start.as_slice()).transpose()?);
        watched(py, report, |watcher| train::fit(rows, &self.settings, start, watcher))
    }

    /// `extent` is the rows and entries of all partitions, and the columns that every row stores.
    /// `ask` puts a message to every partition, and returns the sum of their answers.
    fn fit_partitions(
        &self,
        sample: Labelled<'_>,
        extent: (usize, usize, Vec<usize>),
        ask: Bound<'_, PyAny>,
        start: Option<PyReadonlyArray1<'_, f64>>,
        threads: usize,
        report: Option<Py<PyAny>>,
    ) -> PyResult<Fit> {
        let (sample, start) =
            (sample.rows(threads)?, start.as_ref().map(|start| start.as_slice()).transpose()?);
        let (py, ask, (rows, entries, full_columns)) = (ask.py(), ask.unbind(), extent);
        let movable = if self.settings.fit_intercept { &full_columns[..] } else { &[] };
        let round = |question: &Question, origin: &Origin| {
            Python::attach(|py| {
                let total = ask.bind(py).call1((Message::new(py, question, origin),))?;
                Ok(total.cast::<PyArray1<f64>>()?.to_vec()?)
            })
            .map_err(carry)
        };
        watched(py, report, |watcher| {
            let source = Partitioned::new(sample, (rows, entries), movable, &round);
            train::fit_source(&source, &self.settings, start, watcher)
        })
    }
}

/// Runs `fit` detached from Python, on this thread: only the main thread is told of signals.
fn watched(
    py: Python<'_>,
    report: Option<Py<PyAny>>,
    fit: impl FnOnce(Watcher<'_>) -> quasisecant::Result<train::Fit> + Send,
) -> PyResult<Fit> {
    let visit = |py: Python<'_>, now: &Progress| {
        py.check_signals()?;
        report.iter().try_for_each(|report| {
            report.call1(py, (&now.stage, now.iteration, now.passes, now.objective)).map(drop)
        })
    };
    let fit = py.detach(|| {
        let last_visit = Cell::new(Instant::now());
        fit(&|now| {
            if last_visit.get().elapsed() >= HEARTBEAT {
                Python::attach(|py| visit(py, now)).map_err(carry)?;
                last_visit.set(Instant::now());
            }
            Ok(())
        })
    });
    let train::Fit { model, objective, stop, passes, history, class_shares, predicted_shares } =
        fit.map_err(raise)?;
    history.last().iter().try_for_each(|last| visit(py, last))?;
    let history =
        history.into_iter().map(|step| (step.stage, step.passes, step.objective)).collect();
    Ok(Fit {
        model: model.into_pyarray(py).unbind(),
        objective,
        converged: stop == Stop::Converged,
        passes,
        history,
        class_shares,
        predicted_shares,
    })
}
