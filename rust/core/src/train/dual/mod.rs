//! Minimises a convex loss on two classes through its dual, which suits wide data. `ramp` becomes
//! a sequence of such problems by the concave-convex procedure (Collobert, Sinz, Weston and Bottou
//! 2006). More classes go to [`joint`].

mod ascent;
mod coordinate;
mod heavy;
mod joint;

use std::cell::RefCell;

use ascent::Ascent;

use super::task::{Estimate, Task};
use crate::error::Result;
use crate::loss::Conjugate;
use crate::monitor::StageName;
use crate::risk::Problem;
use crate::solver::Stop;

/// All rows are checked whenever the gap on the active ones has fallen to this share.
const CHECK_AT: f64 = 0.03;
/// And at the latest when the epochs have read this many passes, or number this many.
const CHECK_PASSES: usize = 5;
const CHECK_EPOCHS: usize = 50;

/// Where the last ascent on one set of rows ended, and the next one on them begins.
#[derive(Default)]
pub(super) struct DualVariables(RefCell<Vec<f64>>);

/// Ascends until the duality gap is small. It stalls if `patience` epochs fail to halve the gap.
pub(super) fn descend(
    task: Task<'_>,
    problem: &Problem<'_>,
    variables: &DualVariables,
    at: &mut Estimate,
    patience: usize,
) -> Result<Stop> {
    if let Some(rows) = problem.source.local().filter(|rows| rows.shape.scores() > 1) {
        return joint::descend(task, (problem, rows), variables, at, patience);
    }
    let (Some(rows), Some(form)) = (problem.binary_rows(), task.loss.profile().conjugate) else {
        return Ok(Stop::Stalled);
    };
    let (objective, monitor) = (problem.objective(task.loss), &problem.context.monitor);
    let margins_at = |x: &[f64]| -> Result<Vec<f64>> {
        Ok(objective.scores(x)?.iter().enumerate().map(|(i, score)| rows.sign(i) * score).collect())
    };
    monitor.enter(StageName { dual: true, ..task.name() });
    let mut lowest = objective.value(&at.x)?;
    let mut ascent = Ascent::new(rows, form, problem.context, problem.weight, task.settings.seed);
    ascent.resume(&variables.0.borrow(), &at.x, &margins_at(&at.x)?);
    let goal_at = |value: f64| task.tolerance.proven_gap(value);
    let (mut gap, mut record, mut idle) = (lowest, f64::INFINITY, 0);
    // Whether the concave part is linearised at the best point, so that the dual bounds its value.
    let mut anchored = true;
    loop {
        let (mut allowed, mut read) = (true, 0);
        for _ in 0..CHECK_EPOCHS {
            let epoch = ascent.epoch(&|| monitor.poll())?;
            monitor.read(epoch.rows, 0.0)?;
            read += epoch.rows;
            (allowed, idle) = (monitor.step(epoch.value), idle + 1);
            // Where no row is set aside, a check can only end the run, one way or the other.
            let due = if form == Conjugate::Logistic {
                idle >= patience || epoch.gap <= goal_at(epoch.value)
            } else {
                read >= CHECK_PASSES * rows.shape.rows
                    || epoch.gap <= (CHECK_AT * gap).max(goal_at(lowest))
            };
            if due || !allowed || (0.0..=0.5 * goal_at(lowest)).contains(&(lowest - epoch.value)) {
                break;
            }
        }
        let (value, margins) = (objective.value(&ascent.model)?, margins_at(&ascent.model)?);
        let best = value <= lowest;
        if best {
            (at.x, lowest) = (ascent.model.clone(), value);
            variables.0.replace(ascent.variables());
        }
        let bound = ascent.bound(&margins);
        gap = bound.gap;
        // The concave part is linearised anew only at the best point, so that no step goes uphill.
        let solved = gap <= goal_at(value);
        let moved = (best || solved) && ascent.linearise(&margins);
        anchored = best || anchored && !moved;
        if !moved && (solved || anchored && lowest - bound.dual_value <= goal_at(lowest)) {
            return Ok(Stop::Converged);
        }
        if moved || gap <= 0.5 * record {
            (record, idle) = (if moved { f64::INFINITY } else { gap }, 0);
        }
        if !allowed {
            return Ok(Stop::Limit);
        }
        if idle >= patience {
            at.margin_error = at.margin_error.max(Estimate::WARM);
            return Ok(Stop::Stalled);
        }
        ascent.reactivate(&margins);
    }
}
