//! Minimises a loss of the joint margin through its dual, which suits wide, sparse rows: an epoch
//! touches only the weights that the rows store, where a quasi-Newton step sweeps them all many times.
//!
//! A loss that is not convex becomes a sequence of convex majorants.

mod ascent;
mod row;

use ascent::Ascent;

use super::DualVariables;
use crate::data::Rows;
use crate::error::Result;
use crate::loss::Majorant;
use crate::monitor::StageName;
use crate::risk::Problem;
use crate::solver::Stop;
use crate::train::task::{Estimate, Task};

/// The epochs between two surveys of all rows, each of which costs about half an epoch.
const EPOCHS: usize = 3;

/// Ascends until the duality gap is small. It stalls if `patience` epochs fail to halve the gap.
pub(super) fn descend(
    task: Task<'_>,
    (problem, rows): (&Problem<'_>, &Rows<'_>),
    variables: &DualVariables,
    at: &mut Estimate,
    patience: usize,
) -> Result<Stop> {
    let Some(loss) = Majorant::of(task.loss) else { return Ok(Stop::Stalled) };
    let (context, monitor) = (problem.context, problem.context.monitor);
    let poll = || monitor.poll();
    monitor.enter(StageName { dual: true, ..task.name() });
    let mut ascent = Ascent::new(rows, loss, (context.penalty, problem.weight), task.settings.seed);
    let start = ascent.survey(&at.x, &poll)?;
    ascent.majorise(&start.margins);
    ascent.resume(variables.0.take(), &at.x, &poll)?;
    monitor.read(rows.shape.rows, 0.0)?;
    let (mut lowest, mut record, mut idle) = (start.value, f64::INFINITY, 0);
    let stop = loop {
        for _ in 0..EPOCHS {
            ascent.epoch(&poll)?;
            monitor.read(rows.shape.rows, 0.0)?;
        }
        let now = ascent.survey(&ascent.model, &poll)?;
        monitor.read(rows.shape.rows, 0.0)?;
        let goal = task.tolerance.proven_gap(now.value.min(lowest));
        let (fall, mut within_reach) = (lowest - now.value, 0.0);
        // The majorants change only at the best point, so that no step goes uphill.
        if !(fall < 0.0) && now.value.is_finite() {
            at.x.clone_from(&ascent.model);
            (lowest, within_reach) = (now.value, ascent.majorise(&now.margins));
        }
        let allowed = monitor.step(lowest);
        if now.gap + within_reach <= goal {
            break Stop::Converged;
        }
        if !allowed {
            break Stop::Limit;
        }
        // New majorants pose a new problem, whose gap starts afresh.
        (record, idle) = if now.gap <= 0.5 * record || within_reach > now.gap {
            (now.gap + within_reach, 0)
        } else {
            (record, idle + EPOCHS)
        };
        if idle >= patience || !now.gap.is_finite() {
            if lowest < start.value {
                at.margin_error = at.margin_error.min(Estimate::OTHER_LOSS);
            }
            return Ok(Stop::Stalled);
        }
    };
    variables.0.replace(ascent.variables);
    Ok(stop)
}
