//! The dual solver, for wide data: `hinge` and `squared_hinge`, and `ramp` by the concave-convex
//! procedure (Collobert, Sinz, Weston and Bottou 2006).

mod ascent;

use super::descent::Descent;
use super::rounding::PROOF_MARGIN;
use super::{Position, stage_name};
use crate::error::Result;
use crate::loss::Loss;
use crate::risk::{Risk, RowSource};
use crate::solver::Stop;
use ascent::Ascent;

/// All rows are checked whenever the gap on the active ones has fallen to this share.
const CHECK_AT: f64 = 0.03;
/// And at least once in this many epochs.
const CHECK_EVERY: usize = 50;
/// An impatient run gives up if this many epochs fail to halve the gap.
const PATIENCE: usize = 200;

/// The losses whose conjugate the solver knows.
#[derive(Clone, Copy)]
struct Form {
    squared: bool,
    /// The margin below which the loss is level.
    plateau: f64,
}

impl Form {
    fn of(loss: &Loss) -> Option<Self> {
        let plateau =
            if loss.name() == "ramp" { loss.profile().kinks[0] } else { f64::NEG_INFINITY };
        matches!(loss.name(), "hinge" | "squared_hinge" | "ramp")
            .then(|| Self { squared: loss.profile().smooth(), plateau })
    }
}

/// What the dual solver needs and this problem lacks.
pub(super) fn obstacle(loss: &Loss, lam: f64, source: &dyn RowSource) -> Option<&'static str> {
    let needs = [
        (Form::of(loss).is_some(), "the loss 'hinge', 'squared_hinge' or 'ramp'"),
        (lam > 0.0, "lam > 0"),
        (source.shape().classes == 2, "two classes"),
        (source.local().is_some(), "all rows in one process"),
    ];
    needs.into_iter().find(|&(met, _)| !met).map(|(_, need)| need)
}

/// Ascends until the duality gap is small. An `impatient` run stalls once progress is slow.
pub(super) fn descend(
    descent: &Descent<'_>,
    risk: &mut Risk<'_>,
    at: &mut Position,
    impatient: bool,
) -> Result<Stop> {
    let (Some(rows), Some(form)) = (risk.linear_rows(), Form::of(descent.loss)) else {
        return Ok(Stop::Stalled);
    };
    let (problem, monitor) = (risk.problem, risk.problem.monitor);
    monitor.enter(stage_name(descent.loss, &[descent.rows, "dual"]));
    let mut lowest = descent.value(risk, &at.x)?;
    let mut ascent = Ascent::new(rows, form, problem, risk.weight, descent.settings.seed);
    ascent.resume(&at.multipliers, at.x[rows.shape.columns], risk.margins(&at.x)?);
    let (mut gap, mut record, mut idle) = (lowest, f64::INFINITY, 0);
    loop {
        let mut allowed = true;
        for _ in 0..CHECK_EVERY {
            let epoch = ascent.epoch();
            monitor.read(epoch.rows, 0.0)?;
            (allowed, idle) = (monitor.step(epoch.value), idle + 1);
            if !allowed
                || epoch.gap
                    <= (CHECK_AT * gap).max(0.5 * PROOF_MARGIN * descent.tolerance.gap(lowest))
            {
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
        let goal = PROOF_MARGIN * descent.tolerance.gap(value);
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
        if impatient && idle >= PATIENCE {
            return Ok(Stop::Stalled);
        }
        ascent.reactivate(margins);
    }
}
