//! Long work with the interpreter released: signals and progress on the way, and why it ended.

use std::cell::Cell;
use std::time::{Duration, Instant};

use pyo3::prelude::*;
use quasisecant::solver::Stop;
use quasisecant::{Progress, Watcher};

use crate::error::{carry, raise};

/// How often the work goes back to Python, to notice Ctrl-C and to show progress.
const HEARTBEAT: Duration = Duration::from_millis(100);

/// Raises a pending signal, and shows the progress to `report`.
pub fn visit(py: Python<'_>, report: Option<&Py<PyAny>>, now: &Progress) -> PyResult<()> {
    py.check_signals()?;
    report.iter().try_for_each(|report| {
        report
            .call1(py, (now.stage.to_string(), now.iteration, now.passes, now.objective))
            .map(drop)
    })
}

/// Runs `work` detached from Python, on this thread: only the main thread is told of signals.
pub fn watched<R: Send>(
    py: Python<'_>,
    report: Option<&Py<PyAny>>,
    work: impl FnOnce(Watcher<'_>) -> quasisecant::Result<R> + Send,
) -> PyResult<R> {
    let result = py.detach(|| {
        let last_visit = Cell::new(Instant::now());
        work(&|now| {
            if last_visit.get().elapsed() >= HEARTBEAT {
                Python::attach(|py| visit(py, report, now)).map_err(carry)?;
                last_visit.set(Instant::now());
            }
            Ok(())
        })
    });
    result.map_err(raise)
}

/// The value of the Python enum.
pub fn stop_name(stop: Stop) -> &'static str {
    match stop {
        Stop::Converged => "converged",
        Stop::Limit => "limit",
        Stop::Stalled => "stalled",
        Stop::Unbounded => "unbounded",
    }
}
