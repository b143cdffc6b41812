//! Minimises a loss with kinks through a sequence of smooth ones.

mod multipliers;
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
    // Many classes have no working sets, and no Hessian that could follow a narrow parabola.
    if let Some(rows) = problem.source.local().filter(|rows| rows.shape.scores() > 1)
        && let Some(polyline) = task.loss.polyline(bridge)
    {
        return multipliers::descend(task, polyline, (problem, rows), at);
    }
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
