//! The dual solver, for wide data: convex losses, and `ramp` by the concave-convex
//! procedure (Collobert, Sinz, Weston and Bottou 2006).

mod ascent;
mod coordinate;

use super::descent::Descent;
use super::rounding::PROOF_MARGIN;
use super::{Position, Settings, Solver, stage_name};
use crate::error::Result;
use crate::loss::Loss;
use crate::risk::{Risk, RowSource};
use crate::solver::Stop;
use ascent::Ascent;
use coordinate::Form;

/// All rows are checked whenever the gap on the active ones has fallen to this share.
const CHECK_AT: f64 = 0.03;
/// And at the latest when the epochs have read this many passes, or number this many.
const CHECK_PASSES: usize = 5;
const CHECK_EPOCHS: usize = 50;

/// What the dual solver needs and this problem lacks. Only the automatic choice sends `logistic`
/// here, because it can turn to the primal when the ascent is slow.
pub(super) fn obstacle(
    loss: &Loss,
    settings: &Settings,
    source: &dyn RowSource,
) -> Option<&'static str> {
    let needs = [
        (
            Form::of(loss)
                .is_some_and(|form| form != Form::Logistic || settings.solver == Solver::Auto),
            "the loss 'hinge', 'squared_hinge' or 'ramp'",
        ),
        (settings.lam > 0.0, "lam > 0"),
        (source.shape().classes == 2, "two classes"),
        (source.local().is_some(), "all rows in one process"),
    ];
    needs.into_iter().find(|&(met, _)| !met).map(|(_, need)| need)
}

/// Ascends until the duality gap is small. It stalls if `patience` epochs fail to halve the gap.
pub(super) fn descend(
    descent: &Descent<'_>,
    risk: &mut Risk<'_>,
    at: &mut Position,
    patience: usize,
) -> Result<Stop> {
    let (Some(rows), Some(form)) = (risk.linear_rows(), Form::of(descent.loss)) else {
        return Ok(Stop::Stalled);
    };
    let (problem, monitor) = (risk.problem, risk.problem.monitor);
    monitor.enter(stage_name(descent.loss, &[descent.rows, "dual"]));
    let mut lowest = descent.value(risk, &at.x)?;
    let mut ascent = Ascent::new(rows, form, problem, risk.weight, descent.settings.seed);
    ascent.resume(&at.multipliers, at.x[rows.shape.columns], risk.margins(&at.x)?);
    let goal_at = |value: f64| PROOF_MARGIN * descent.tolerance.gap(value);
    let (mut gap, mut record, mut idle) = (lowest, f64::INFINITY, 0);
    loop {
        let (mut allowed, mut read) = (true, 0);
        for _ in 0..CHECK_EPOCHS {
            let epoch = ascent.epoch();
            monitor.read(epoch.rows, 0.0)?;
            read += epoch.rows;
            (allowed, idle) = (monitor.step(epoch.value), idle + 1);
            // Where no row is set aside, a check can only end the run, one way or the other.
            let due = if form == Form::Logistic {
                idle >= patience || epoch.gap <= goal_at(epoch.value)
            } else {
                read >= CHECK_PASSES * rows.shape.rows
                    || epoch.gap <= (CHECK_AT * gap).max(goal_at(lowest))
            };
            if due || !allowed {
                break;
            }
        }
        let value = descent.value(risk, &ascent.model)?;
        if value < lowest {
            (at.x, at.multipliers, lowest) = (ascent.model.clone(), ascent.multipliers(), value);
        }
        let margins = risk.margins(&ascent.model)?;
        gap = ascent.gap(margins);
        // The concave part is linearised anew only at the best point, so that no step goes uphill.
        let goal = goal_at(value);
        let moved = (value <= lowest || gap <= goal) && ascent.linearise(margins);
        if gap <= goal && !moved {
            return Ok(Stop::Converged);
        }
        if moved || gap <= 0.5 * record {
            (record, idle) = (if moved { f64::INFINITY } else { gap }, 0);
        }
        if !allowed {
            return Ok(Stop::Limit);
        }
        if idle >= patience {
            return Ok(Stop::Stalled);
        }
        ascent.reactivate(margins);
    }
}
