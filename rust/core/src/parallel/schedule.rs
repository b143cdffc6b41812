//! How work is cut up. It depends on the data alone, so sums have the same bits on any threads.

use std::ops::Range;

/// The tasks that a large step offers at the least.
pub(crate) const TASKS: usize = 64;
/// More chunks balance the load better, and each costs a partial sum.
pub(super) const MOST_CHUNKS: usize = 2 * TASKS;
/// Entries of the matrix below which a chunk is not worth waking a thread for.
const LEAST_CHUNK: usize = 1 << 15;
/// The work between two chances to cancel a pass, in nanoseconds of one core or thereabouts.
const ROUND: f64 = 3e8;

/// The most numbers in any one buffer whose size is a choice, such as the partial sums of a pass.
pub(crate) const BUFFER: usize = 1 << 22;
/// Beyond this many numbers in a sum, there is no room for a partial sum for each task.
pub(crate) const MOST_IN_PARTIAL: usize = BUFFER / TASKS;

/// The rows of a pass, in ascending order: for each round, one range for each partial sum.
pub(crate) struct Schedule(Vec<Vec<Range<usize>>>);

impl Schedule {
    /// Cuts `rows` rows that cost `work` in all into ranges of one length.
    pub fn even(rows: usize, work: f64, parts: usize) -> Self {
        Self::in_rounds(rows, Self::round_count(rows, work), parts)
    }

    pub fn in_rounds(rows: usize, rounds: usize, parts: usize) -> Self {
        let ranges = even_chunks(rows, rounds * parts);
        Self(ranges.chunks(parts).map(<[_]>::to_vec).collect())
    }

    pub fn round_count(rows: usize, work: f64) -> usize {
        (1 + (work / ROUND) as usize).min(rows.max(1))
    }

    pub fn one_round(ranges: Vec<Range<usize>>) -> Self {
        Self(vec![ranges])
    }

    pub fn rounds(&self) -> &[Vec<Range<usize>>] {
        &self.0
    }

    pub fn parts(&self) -> usize {
        self.0[0].len()
    }
}

/// How many chunks to cut `work` into when each yields `partial` numbers to add up.
pub(crate) fn chunk_count(work: usize, partial: usize) -> usize {
    let affordable = work / LEAST_CHUNK.max(4 * partial);
    1 << affordable.clamp(1, MOST_CHUNKS).ilog2()
}

/// How many partial sums of `size` numbers a pass that is bound by arithmetic keeps. Each must be
/// zeroed and added up.
pub(crate) fn partial_count(work: f64, size: usize) -> usize {
    /// Work below which a part is not worth a thread.
    const LEAST_WORK: f64 = 1e5;
    let worthwhile = (work / LEAST_WORK.max(16.0 * size as f64)) as usize;
    1 << worthwhile.clamp(1, (BUFFER / size.max(1)).clamp(1, TASKS)).ilog2()
}

/// Cuts `0..len` into `count` ranges of about one length.
pub(crate) fn even_chunks(len: usize, count: usize) -> Vec<Range<usize>> {
    (0..count).map(|i| len * i / count..len * (i + 1) / count).collect()
}
