//! Threads that belong to one fit.

use std::cell::RefCell;
use std::ops::Range;
use std::sync::{Arc, Mutex, OnceLock, PoisonError};

use rayon::prelude::*;
use rayon::{ThreadPool, ThreadPoolBuilder};

use super::Schedule;
use super::schedule::MOST_CHUNKS;
use crate::error::Result;

/// Called on the caller's thread between the rounds of a pass. An error cancels the pass.
pub type Poll<'a> = &'a dyn Fn() -> Result<()>;

thread_local! {
    /// The pool that this thread drives. There is none within a task, so tasks do not nest.
    static CURRENT: RefCell<Option<Arc<Pool>>> = const { RefCell::new(None) };
}

/// Puts the earlier pool back when it is dropped.
pub(crate) struct Entered(Option<Arc<Pool>>);

impl Drop for Entered {
    fn drop(&mut self) {
        CURRENT.set(self.0.take());
    }
}

/// A private thread pool, started on first use. rayon's global one hangs in a forked child.
pub struct Pool {
    threads: usize,
    helpers: OnceLock<Option<ThreadPool>>,
}

impl Pool {
    /// A pool in which `threads` threads work, the caller's among them.
    pub fn new(threads: usize) -> Self {
        Self { threads: threads.clamp(1, MOST_CHUNKS), helpers: OnceLock::new() }
    }

    pub(crate) fn threads(&self) -> usize {
        self.threads
    }

    /// Has the arithmetic on long vectors use this pool, until the result is dropped.
    #[must_use]
    pub(crate) fn enter(self: &Arc<Self>) -> Entered {
        Entered(CURRENT.replace(Some(self.clone())))
    }

    pub(super) fn current() -> Option<Arc<Self>> {
        CURRENT.with_borrow(Clone::clone)
    }

    /// Runs every task and returns the results in the order of the tasks.
    pub(crate) fn map<T: Send, R: Send>(
        &self,
        tasks: Vec<T>,
        run: impl Fn(T) -> R + Sync,
    ) -> Vec<R> {
        // A lone task is no parallel step, and may have steps of its own.
        if tasks.len() <= 1 {
            return tasks.into_iter().map(run).collect();
        }
        let _task = Entered(CURRENT.take());
        #[cfg(any(test, feature = "span"))]
        if super::span::is_recording() {
            return super::span::timed(tasks, run);
        }
        let wanted = self.threads.min(tasks.len());
        let Some(helpers) = (wanted > 1).then(|| self.helpers()).flatten() else {
            return tasks.into_iter().map(run).collect();
        };
        let mut results: Vec<Option<R>> = tasks.iter().map(|_| None).collect();
        let queue = Mutex::new(tasks.into_iter().zip(&mut results));
        let next = || queue.lock().unwrap_or_else(PoisonError::into_inner).next();
        let work = || {
            while let Some((task, result)) = next() {
                *result = Some(run(task));
            }
        };
        // A parallel iterator over the tasks would leave the caller asleep until the helpers had woken
        // and finished. Taking tasks from a queue beside them made small fits 8 to 25% faster.
        helpers.in_place_scope(|scope| {
            scope.spawn(|_| (1..wanted).into_par_iter().with_max_len(1).for_each(|_| work()));
            work();
        });
        results.into_iter().flatten().collect()
    }

    /// Like [`Pool::map`], and hands each chunk its part of `output`, at `stride` items a row.
    /// An empty `output` gives empty parts.
    pub(crate) fn fill<T: Send, R: Send>(
        &self,
        chunks: &[Range<usize>],
        mut output: &mut [T],
        stride: usize,
        run: impl Fn(Range<usize>, &mut [T]) -> R + Sync,
    ) -> Vec<R> {
        let parts = chunks.iter().map(|chunk| {
            let part = output.split_off_mut(..chunk.len() * stride).unwrap_or_default();
            (chunk.clone(), part)
        });
        self.map(parts.collect(), |(chunk, part)| run(chunk, part))
    }

    /// Runs a pass, and returns its partial sums. Each starts as `zero()`, and `add` takes it through
    /// a range of rows, with that range's part of `output` as in [`Pool::fill`].
    pub(crate) fn sweep<S: Send>(
        &self,
        schedule: &Schedule,
        poll: Poll<'_>,
        (mut output, stride): (&mut [f64], usize),
        zero: impl Fn() -> S + Sync,
        add: impl Fn(&mut S, Range<usize>, &mut [f64]) + Sync,
    ) -> Result<Vec<S>> {
        let mut partials: Vec<Option<S>> = (0..schedule.parts()).map(|_| None).collect();
        for round in schedule.rounds() {
            poll()?;
            let tasks = round.iter().zip(&mut partials).map(|(range, partial)| {
                let part = output.split_off_mut(..range.len() * stride).unwrap_or_default();
                (partial, range.clone(), part)
            });
            self.map(tasks.collect(), |(partial, range, part)| {
                add(partial.get_or_insert_with(&zero), range, part)
            });
        }
        Ok(partials.into_iter().flatten().collect())
    }

    /// `None` where the system refuses threads: the work then runs on the caller alone.
    fn helpers(&self) -> Option<&ThreadPool> {
        let start = || ThreadPoolBuilder::new().num_threads(self.threads - 1).build().ok();
        self.helpers.get_or_init(start).as_ref()
    }
}
