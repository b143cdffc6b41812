//! Threads that belong to one fit.

use std::ops::Range;
use std::sync::{Mutex, OnceLock, PoisonError};

use rayon::{ThreadPool, ThreadPoolBuilder};

use crate::error::Result;

/// Entries of the matrix below which a chunk is not worth waking a thread for.
const LEAST_CHUNK: usize = 1 << 15;
/// More chunks balance the load better, and each costs a partial sum.
const MOST_CHUNKS: usize = 128;

/// The work between two chances to cancel a pass, in nanoseconds of one core or thereabouts.
const ROUND: f64 = 3e8;

/// Called on the caller's thread between the rounds of a pass. An error cancels the pass.
pub type Poll<'a> = &'a dyn Fn() -> Result<()>;

/// The rows of a pass, in ascending order: for each round, one range for each partial sum.
///
/// It depends on the data alone, so sums have the same bits at any number of threads.
pub(crate) struct Schedule(Vec<Vec<Range<usize>>>);

impl Schedule {
    /// Cuts `rows` rows that cost `work` in all into ranges of one length.
    pub fn even(rows: usize, work: f64, parts: usize) -> Self {
        let ranges = even_chunks(rows, Self::round_count(rows, work) * parts);
        Self(ranges.chunks(parts).map(<[_]>::to_vec).collect())
    }

    pub fn round_count(rows: usize, work: f64) -> usize {
        (1 + (work / ROUND) as usize).min(rows.max(1))
    }

    pub fn one_round(ranges: Vec<Range<usize>>) -> Self {
        Self(vec![ranges])
    }

    pub fn rounds(&self) -> usize {
        self.0.len()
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

    /// Runs every task and returns the results in the order of the tasks.
    pub(crate) fn map<T: Send, R: Send>(
        &self,
        tasks: Vec<T>,
        run: impl Fn(T) -> R + Sync,
    ) -> Vec<R> {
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
        // The caller works too, so a short pass does not wait for the helpers to wake.
        helpers.in_place_scope(|scope| {
            (1..wanted).for_each(|_| scope.spawn(|_| work()));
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
        let mut partials: Vec<Option<S>> = schedule.0[0].iter().map(|_| None).collect();
        for round in &schedule.0 {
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

/// How many chunks to cut `work` into when each yields `partial` numbers to add up.
///
/// The count depends on the data alone, so sums have the same bits at any number of threads.
pub(crate) fn chunk_count(work: usize, partial: usize) -> usize {
    let affordable = work / LEAST_CHUNK.max(4 * partial);
    1 << affordable.clamp(1, MOST_CHUNKS).ilog2()
}

/// How many partial sums of `size` numbers a pass that is bound by arithmetic keeps. A few balance
/// the load, and each must be zeroed and added up.
pub(crate) fn partial_count(work: f64, size: usize) -> usize {
    /// Work below which a part is not worth a thread.
    const LEAST_WORK: f64 = 1e5;
    /// The most numbers that the sums may hold together, unless there are only two.
    const MEMORY: usize = 1 << 22;
    let worthwhile = (work / LEAST_WORK.max(8.0 * size as f64)) as usize;
    1 << worthwhile.clamp(1, (MEMORY / size.max(1)).clamp(2, 16)).ilog2()
}

/// Cuts `0..len` into `count` ranges of about one length.
pub(crate) fn even_chunks(len: usize, count: usize) -> Vec<Range<usize>> {
    (0..count).map(|i| len * i / count..len * (i + 1) / count).collect()
}
