//! Loops over long slices, in the pool that this thread has [entered](Pool::enter), if any.

use std::ops::Range;

use super::schedule::MOST_CHUNKS;
use super::{Pool, even_chunks};

/// Work, in numbers read, below which a loop ends before another thread wakes.
const LEAST_WORK: usize = 1 << 16;
/// The least work of one task.
const LEAST_TASK: usize = 1 << 12;

/// [`Pool::map`] in the current pool.
pub(crate) fn map<T: Send, R: Send>(tasks: Vec<T>, run: impl Fn(T) -> R + Sync) -> Vec<R> {
    match Pool::current() {
        Some(pool) => pool.map(tasks, run),
        None => tasks.into_iter().map(run).collect(),
    }
}

/// The ranges of a loop over `len` items that each cost `cost`. `None` if it is too short to cut.
#[inline]
fn ranges(len: usize, cost: usize) -> Option<Vec<Range<usize>>> {
    let work = len.saturating_mul(cost);
    (work >= LEAST_WORK).then(|| even_chunks(len, (work / LEAST_TASK).min(MOST_CHUNKS).min(len)))
}

/// Maps ranges of `0..len`, and combines their results in order.
#[inline]
pub(crate) fn each_range<R: Send>(
    (len, cost): (usize, usize),
    run: impl Fn(Range<usize>) -> R + Sync,
    combine: impl Fn(R, R) -> R,
) -> R {
    match ranges(len, cost) {
        Some(ranges) => map(ranges, run).into_iter().reduce(combine).expect("there is a range"),
        None => run(0..len),
    }
}

/// Maps ranges of the items of `target`, which has `stride` entries for each, with their entries.
#[inline]
pub(crate) fn each<T: Send, R: Send>(
    mut target: &mut [T],
    (stride, cost): (usize, usize),
    run: impl Fn(Range<usize>, &mut [T]) -> R + Sync,
) -> Vec<R> {
    let len = target.len() / stride.max(1);
    let Some(ranges) = ranges(len, cost) else { return vec![run(0..len, target)] };
    let with_part = |range: Range<usize>| {
        let part = target.split_off_mut(..range.len() * stride).unwrap_or_default();
        (range, part)
    };
    map(ranges.into_iter().map(with_part).collect(), |(range, part)| run(range, part))
}

/// The vector of `len` entries, of which `entries` gives those at any range.
#[inline]
pub(crate) fn collect<T: Copy + Send, I: Iterator<Item = T>>(
    len: usize,
    entries: impl Fn(Range<usize>) -> I + Sync,
) -> Vec<T> {
    let mut all = Vec::with_capacity(len);
    each(&mut all.spare_capacity_mut()[..len], (1, 1), |range, part| {
        let written =
            part.iter_mut().zip(entries(range)).map(|(slot, entry)| _ = slot.write(entry));
        assert_eq!(written.fold(0, |count, ()| count + 1), part.len());
    });
    // SAFETY: the parts cover the first `len` places, and each was written in full.
    unsafe { all.set_len(len) };
    all
}

/// `parts.concat()`.
pub(crate) fn joined<T: Copy + Send + Sync>(mut parts: Vec<Vec<T>>) -> Vec<T> {
    if parts.len() == 1 {
        return parts.remove(0);
    }
    let len = parts.iter().map(Vec::len).sum();
    let mut all = Vec::with_capacity(len);
    let mut rest = all.spare_capacity_mut();
    let with_place = |part: Vec<T>| (rest.split_off_mut(..part.len()).expect("it has room"), part);
    map(parts.into_iter().map(with_place).collect(), |(place, part)| {
        place.iter_mut().zip(part).for_each(|(slot, entry)| _ = slot.write(entry));
    });
    // SAFETY: the places follow each other from the start, and each is as long as the part it took.
    unsafe { all.set_len(len) };
    all
}
