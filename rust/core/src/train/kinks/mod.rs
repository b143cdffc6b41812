//! Minimises a loss with kinks through a sequence of smooth ones.

mod multipliers;
mod smoothing;
mod working_set;

pub(super) use multipliers::{descend as by_multipliers, moved as moved_multipliers, widest};
use smoothing::Continuation;
pub(super) use smoothing::bridged;
use working_set::Selector;

use super::task::{Estimate, Task};
use crate::error::Result;
use crate::risk::Problem;
use crate::solver::Stop;

/// Takes levels of smoothing, on `working_sets` wherever one pays. Any jump is bridged over `bridge`.
pub(super) fn by_smoothing(
    task: Task<'_>,
    (bridge, working_sets): (f64, bool),
    problem: &Problem<'_>,
    at: &mut Estimate,
) -> Result<Stop> {
    let (continuation, mut selector) = (Continuation { task, bridge }, Selector::default());
    loop {
        let set = if working_sets { selector.select(&continuation, problem, at)? } else { None };
        let stop = match set {
            Some(set) => selector.solve(&continuation, problem, set, at)?,
            None => continuation.level(problem, at)?,
        };
        if let Some(stop) = stop {
            return Ok(stop);
        }
    }
}
