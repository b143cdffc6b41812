//! Work on all cores, with the same bits on any number of them.
//!
//! The data alone decides which numbers are added in which order. The number of threads only decides
//! who adds them.

mod pool;
mod schedule;
mod slices;
#[cfg(any(test, feature = "span"))]
pub mod span;
pub(crate) mod tiles;

pub use pool::{Poll, Pool};
pub(crate) use schedule::{
    BUFFER, MOST_IN_PARTIAL, Schedule, TASKS, chunk_count, even_chunks, partial_count,
};
pub(crate) use slices::{collect, each, each_range, joined, map};

#[cfg(test)]
mod tests;
