//! Minimises a loss plus λ‖w‖² by coordinate ascent on its dual: `binary` for two classes, and
//! `joint` for more. This file has the loop and the stopping test that they share.
//!
//! A stage tries this route first on wide data and texts. An *epoch*, which updates each row's dual
//! variables once, touches only the weights of the entries that the rows store, whereas a
//! quasi-Newton step sweeps all weights many times.
//!
//! A loss that is not convex is replaced by a sequence of *majorants*: convex losses that lie above
//! it and touch it at the current margins.

mod binary;
mod joint;

use std::cell::RefCell;

use super::task::{Estimate, Task};
use crate::data::Rows;
use crate::error::Result;
use crate::monitor::StageName;
use crate::risk::Problem;
use crate::solver::Stop;

/// The dual variables at which the last ascent on a set of rows converged, to warm-start the next
/// one on the same rows.
#[derive(Default)]
pub(super) struct DualVariables(RefCell<Vec<f64>>);

/// Coordinate ascent on the dual of one problem.
trait Ascent {
    /// Takes epochs until a check is due, and returns their number. `lowest` is the lowest primal
    /// objective so far, and `patience` the number of epochs left in which to halve the gap.
    fn advance(&mut self, lowest: f64, patience: usize) -> Result<usize>;

    /// Evaluates the objective and the duality gap on all rows, and may renew the majorant. The
    /// majorant changes at a model no worse than `lowest`, so that no step goes uphill, or with two
    /// classes also once the current majorant is solved.
    fn check(&mut self, lowest: f64) -> Result<Check>;

    fn model(&self) -> &[f64];

    /// The dual variables, in the form that a later ascent can warm-start from.
    fn variables(&mut self) -> Vec<f64>;
}

struct Check {
    /// The objective of the model.
    value: f64,
    /// The duality gap under the convex majorant.
    gap: f64,
    /// About how much further the objective can fall because this check changed the majorant. It is
    /// zero if nothing changed, and infinite if the gain is unknown.
    majorant_gain: f64,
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
    let (mut lowest, mut gap_to_halve, mut idle) = (first, f64::INFINITY, 0);
    loop {
        idle += ascent.advance(lowest, patience - idle)?;
        let Check { value, gap, majorant_gain } = ascent.check(lowest)?;
        if value.is_finite() && !(value > lowest) {
            (at.x, lowest) = (ascent.model().to_vec(), value);
        }
        if task.tolerance.accepts(gap + majorant_gain, lowest) {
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
        if gap <= 0.5 * gap_to_halve || majorant_gain > gap {
            (gap_to_halve, idle) = (gap + majorant_gain, 0);
        }
        if idle >= patience || !gap.is_finite() {
            if lowest < first {
                at.margin_error = at.margin_error.clamp(Estimate::WARM, Estimate::OTHER_LOSS);
            }
            return Ok(Stop::Stalled);
        }
    }
}
