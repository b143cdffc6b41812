//! The record of a fit, and its line to the caller.

use std::cell::{Cell, RefCell};
use std::collections::BTreeSet;
use std::fmt;

use crate::error::Result;

/// What a fit is working on. It prints as the stage's name in the history.
#[derive(Clone, Copy, Debug, Default)]
pub struct StageName {
    /// The loss that is being minimised.
    pub loss: &'static str,
    /// The size of the sample, unless all rows are in use.
    pub sample: Option<usize>,
    /// The start that is being tried against the first.
    pub start: Option<&'static str>,
    /// Whether the dual problem is being solved.
    pub dual: bool,
    /// The smoothing parameter, if kinks are smoothed.
    pub smoothing: Option<f64>,
}

impl fmt::Display for StageName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}", self.loss)?;
        self.sample.iter().try_for_each(|rows| write!(f, ", {rows} rows"))?;
        self.start.iter().try_for_each(|start| write!(f, ", {start} start"))?;
        if self.dual {
            write!(f, ", dual")?;
        }
        self.smoothing.iter().try_for_each(|mu| write!(f, ", smoothing {mu:.1e}"))
    }
}

/// Where a fit stands.
#[derive(Clone, Copy, Debug, Default)]
pub struct Progress {
    /// What it is working on.
    pub stage: StageName,
    /// Steps so far, over all stages.
    pub iteration: usize,
    /// Rows read so far, divided by the number of rows.
    pub passes: f64,
    /// The objective of the stage.
    pub objective: f64,
}

/// Called on the fitting thread, several times a second. An error cancels the fit.
pub type Watcher<'a> = &'a dyn Fn(&Progress) -> Result<()>;

/// Counts passes and iterations, and keeps one record for each iteration.
pub(crate) struct Monitor<'a> {
    rows: usize,
    max_iter: usize,
    watcher: Watcher<'a>,
    now: Cell<Progress>,
    history: RefCell<Vec<Progress>>,
    /// Work so far, in the units of the cost model.
    work: Cell<f64>,
    /// The greatest lower bound on the minimum that has been certified.
    bound: Cell<Option<f64>>,
    routes: RefCell<BTreeSet<&'static str>>,
}

impl<'a> Monitor<'a> {
    pub fn new(rows: usize, max_iter: usize, watcher: Watcher<'a>) -> Self {
        let now = Cell::new(Progress { objective: f64::NAN, ..Progress::default() });
        let (history, work, bound, routes) = Default::default();
        Self { rows, max_iter, watcher, now, history, work, bound, routes }
    }

    pub fn enter(&self, stage: StageName) {
        self.now.update(|now| Progress { stage, ..now });
    }

    /// Notes that the fit took this route.
    pub fn took(&self, route: &'static str) {
        self.routes.borrow_mut().insert(route);
    }

    pub fn routes(&self) -> BTreeSet<&'static str> {
        self.routes.take()
    }

    /// Gives the caller a chance to cancel.
    pub fn poll(&self) -> Result<()> {
        (self.watcher)(&self.now.get())
    }

    /// Counts rows that were read, and polls.
    pub fn read(&self, rows: usize, work: f64) -> Result<()> {
        let passes = rows as f64 / self.rows as f64;
        self.now.update(|now| Progress { passes: now.passes + passes, ..now });
        self.work.update(|done| done + work);
        self.poll()
    }

    pub fn iteration(&self) -> usize {
        self.now.get().iteration
    }

    pub fn work(&self) -> f64 {
        self.work.get()
    }

    /// Records an iteration, and returns whether another one is allowed.
    pub fn step(&self, objective: f64) -> bool {
        self.now.update(|now| Progress { iteration: now.iteration + 1, objective, ..now });
        self.history.borrow_mut().push(self.now.get());
        !self.exhausted()
    }

    pub fn record_bound(&self, bound: f64) {
        self.bound.update(|known| Some(known.map_or(bound, |known| known.max(bound))));
    }

    /// Hands over the bound, and forgets it.
    pub fn take_bound(&self) -> Option<f64> {
        self.bound.take()
    }

    pub fn exhausted(&self) -> bool {
        self.now.get().iteration >= self.max_iter
    }

    /// Runs a check whose passes count, but whose iterations are not those of the fit.
    pub fn unrecorded<R>(&self, check: impl FnOnce() -> R) -> R {
        let before = self.now.get();
        self.now.set(Progress { iteration: 0, ..before });
        let result = check();
        self.history.borrow_mut().truncate(before.iteration);
        self.now.update(|now| Progress { passes: now.passes, ..before });
        result
    }

    /// The passes and the history, which ends on the objective of the model that is returned.
    pub fn conclude(&self, loss: &'static str, objective: f64) -> (f64, Vec<Progress>) {
        if self.history.borrow().last().is_none_or(|last| last.objective != objective) {
            if self.exhausted() {
                self.history.borrow_mut().pop();
                self.now.update(|now| Progress { iteration: now.iteration - 1, ..now });
            }
            self.enter(StageName { loss, ..StageName::default() });
            self.step(objective);
        }
        (self.now.get().passes, self.history.take())
    }
}
