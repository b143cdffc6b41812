//! The instruments of the benchmark of work and span. Only the feature `span` and tests build them.
//!
//! While a thread records, its parallel steps run their tasks one by one, and time each.

use std::cell::RefCell;
use std::time::Instant;

thread_local! {
    static STEPS: RefCell<Option<Vec<Vec<f64>>>> = const { RefCell::new(None) };
}

/// Runs `work`, and returns the seconds of each task of each parallel step that it took.
pub fn record<R>(work: impl FnOnce() -> R) -> (R, Vec<Vec<f64>>) {
    STEPS.set(Some(Vec::new()));
    let result = work();
    (result, STEPS.take().unwrap_or_default())
}

pub(super) fn is_recording() -> bool {
    STEPS.with_borrow(Option::is_some)
}

pub(super) fn timed<T, R>(tasks: Vec<T>, run: impl Fn(T) -> R) -> Vec<R> {
    let time = |task| {
        let start = Instant::now();
        (run(task), start.elapsed().as_secs_f64())
    };
    let mut steps = STEPS.take().unwrap_or_default();
    let (results, seconds) = tasks.into_iter().map(time).unzip();
    steps.push(seconds);
    STEPS.set(Some(steps));
    results
}
