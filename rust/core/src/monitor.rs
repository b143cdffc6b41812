//! The record of a fit, and its line to the caller.

use std::cell::{Cell, RefCell};

use crate::error::Result;

/// Where a fit stands.
#[derive(Clone, Debug, Default)]
pub struct Progress {
    /// The loss, and the rows or the rounding that are in use.
    pub stage: String,
    /// Steps so far, over all stages.
    pub iteration: usize,
    /// Rows read so far, divided by the number of rows.
    pub passes: f64,
    /// The objective of the stage.
    pub objective: f64,
}

/// Called on the fitting thread, at least once a pass. An error cancels the fit.
pub type Watcher<'a> = &'a dyn Fn(&Progress) -> Result<()>;

/// Counts passes and iterations, and keeps one record for each iteration.
pub(crate) struct Monitor<'a> {
    rows: usize,
    max_iter: usize,
    watcher: Watcher<'a>,
    now: RefCell<Progress>,
    history: RefCell<Vec<Progress>>,
    /// Work so far, in the units of the cost model.
    work: Cell<f64>,
}

impl<'a> Monitor<'a> {
    pub fn new(rows: usize, max_iter: usize, watcher: Watcher<'a>) -> Self {
        let now = RefCell::new(Progress { objective: f64::NAN, ..Progress::default() });
        Self { rows, max_iter, watcher, now, history: RefCell::default(), work: Cell::new(0.0) }
    }

    pub fn enter(&self, stage: String) {
        self.now.borrow_mut().stage = stage;
    }

    /// Counts rows that were read, and gives the caller a chance to cancel.
    pub fn read(&self, rows: usize, work: f64) -> Result<()> {
        self.now.borrow_mut().passes += rows as f64 / self.rows as f64;
        self.work.set(self.work.get() + work);
        (self.watcher)(&self.now.borrow())
    }

    pub fn work(&self) -> f64 {
        self.work.get()
    }

    /// Records an iteration, and returns whether another one is allowed.
    pub fn step(&self, objective: f64) -> bool {
        let mut now = self.now.borrow_mut();
        (now.iteration, now.objective) = (now.iteration + 1, objective);
        self.history.borrow_mut().push(now.clone());
        now.iteration < self.max_iter
    }

    pub fn exhausted(&self) -> bool {
        self.now.borrow().iteration >= self.max_iter
    }

    /// The passes and the history, which ends on the objective of the model that is returned.
    pub fn conclude(&self, stage: &str, objective: f64) -> (f64, Vec<Progress>) {
        if self.history.borrow().last().is_none_or(|last| last.objective != objective) {
            if self.exhausted() {
                self.history.borrow_mut().pop();
                self.now.borrow_mut().iteration -= 1;
            }
            self.enter(stage.to_owned());
            self.step(objective);
        }
        (self.now.borrow().passes, self.history.take())
    }
}
