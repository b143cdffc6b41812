//! Minimises a loss through its dual, which suits wide rows: an epoch touches only the weights that the
//! rows store, where a quasi-Newton step sweeps them all many times.
//!
//! A loss that is not convex becomes a sequence of convex ones that lie above it.

mod binary;
mod joint;

use std::cell::RefCell;

use super::task::{Estimate, Task};
use crate::data::Rows;
use crate::error::Result;
use crate::monitor::StageName;
use crate::risk::Problem;
use crate::solver::Stop;

/// Where the last ascent on one set of rows ended, and the next one on them begins.
#[derive(Default)]
pub(super) struct DualVariables(RefCell<Vec<f64>>);

/// Coordinate ascent on the dual of one problem.
trait Ascent {
    /// Takes epochs until a check is due, and returns their number. The objective has been as low as
    /// `lowest`, and `patience` epochs are left.
    fn advance(&mut self, lowest: f64, patience: usize) -> Result<usize>;

    /// Holds the model against all rows. The convex majorant changes only at the best point, so that
    /// no step goes uphill.
    fn check(&mut self, lowest: f64) -> Result<Check>;

    fn model(&self) -> &[f64];

    /// What a later ascent can go on from.
    fn variables(&mut self) -> Vec<f64>;
}

struct Check {
    /// The objective of the model.
    value: f64,
    /// The duality gap under the convex majorant.
    gap: f64,
    /// About how much of the objective a change of that majorant has put within reach.
    reach: f64,
}

/// Ascends until the duality gap is small. It stalls if `patience` epochs fail to halve the gap.
pub(super) fn descend(
    task: Task<'_>,
    (problem, rows): (&Problem<'_>, &Rows<'_>),
    variables: &DualVariables,
    at: &mut Estimate,
    patience: usize,
) -> Result<Stop> {
    let (monitor, earlier) = (problem.context.monitor, variables.0.take());
    monitor.enter(StageName { dual: true, ..task.name() });
    monitor.took(if rows.shape.scores() == 1 { "dual" } else { "joint dual" });
    let (mut ascent, first): (Box<dyn Ascent>, f64) = match rows.shape.scores() {
        1 => binary::start(task, (problem, rows), &earlier, &at.x)?,
        _ => joint::start(task, (problem, rows), earlier, &at.x)?,
    };
    let (mut lowest, mut record, mut idle) = (first, f64::INFINITY, 0);
    loop {
        idle += ascent.advance(lowest, patience - idle)?;
        let Check { value, gap, reach } = ascent.check(lowest)?;
        if value.is_finite() && !(value > lowest) {
            (at.x, lowest) = (ascent.model().to_vec(), value);
        }
        if task.tolerance.accepts(gap + reach, lowest) {
            if task.is_certified() {
                monitor.record_bound(lowest.min(value) - gap);
            }
            variables.0.replace(ascent.variables());
            return Ok(Stop::Converged);
        }
        if monitor.exhausted() {
            return Ok(Stop::Limit);
        }
        // A new majorant poses a new problem, whose gap starts afresh.
        if gap <= 0.5 * record || reach > gap {
            (record, idle) = (gap + reach, 0);
        }
        if idle >= patience || !gap.is_finite() {
            if lowest < first {
                at.margin_error = at.margin_error.clamp(Estimate::WARM, Estimate::OTHER_LOSS);
            }
            return Ok(Stop::Stalled);
        }
    }
}
