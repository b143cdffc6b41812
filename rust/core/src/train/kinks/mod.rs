//! Minimises a piecewise linear loss through a sequence of smooth ones.

mod smoothing;
mod working_set;

use smoothing::Continuation;
pub(super) use smoothing::bridged;
use working_set::Selector;

use super::task::{Estimate, Task};
use crate::error::Result;
use crate::risk::Problem;
use crate::solver::Stop;

/// Takes levels of smoothing, on a working set wherever one pays. Any jump is bridged over `bridge`.
pub(super) fn descend(
    task: Task<'_>,
    bridge: f64,
    problem: &Problem<'_>,
    at: &mut Estimate,
) -> Result<Stop> {
    let (continuation, mut selector) = (Continuation { task, bridge }, Selector::default());
    loop {
        let stop = match selector.select(&continuation, problem, at)? {
            Some(set) => selector.solve(&continuation, problem, set, at)?,
            None => continuation.level(problem, at)?,
        };
        if let Some(stop) = stop {
            return Ok(stop);
        }
    }
}
