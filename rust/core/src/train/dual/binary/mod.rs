//! The dual of two classes. `ramp` becomes a sequence of convex problems by the concave-convex
//! procedure (Collobert, Sinz, Weston and Bottou 2006).

mod coordinate;
mod heavy;
mod variables;

use variables::Variables;

use super::{Ascent, Check};
use crate::data::Rows;
use crate::error::Result;
use crate::loss::Conjugate;
use crate::monitor::Monitor;
use crate::risk::{Evaluator, Problem};
use crate::solver::Tolerance;
use crate::train::task::Task;

/// All rows are checked once the gap on the active rows has fallen to this fraction of the gap at
/// the last check. A check costs a pass, but brings back rows that shrinking wrongly set aside.
const CHECK_GAP_FRACTION: f64 = 0.03;
/// With shrinking, all rows are also checked once the epochs have read this many passes' worth of
/// rows.
const CHECK_PASSES: usize = 5;
/// The most epochs between two checks of all rows.
const CHECK_EPOCHS: usize = 50;

struct Binary<'a> {
    variables: Variables<'a>,
    rows: &'a Rows<'a>,
    objective: Evaluator<'a>,
    monitor: &'a Monitor<'a>,
    tolerance: Tolerance,
    /// Whether the ascent uses shrinking: it skips rows whose variables are stuck at a limit, until
    /// a check brings them back.
    shrinks: bool,
    /// The duality gap at the last check, or the starting objective before the first.
    gap: f64,
    /// Whether the loss's concave part is linearised at the best model so far. Only then does that
    /// model's objective less the dual value give a duality gap.
    anchored: bool,
}

/// Sets up the ascent from the `earlier` dual variables, or from zero if there are none. The model
/// `x` gives the intercept and the first majorant. Also returns the objective at `x`.
pub(super) fn start<'a>(
    task: Task<'_>,
    (problem, rows): (&'a Problem<'a>, &'a Rows<'a>),
    earlier: &[f64],
    x: &[f64],
) -> Result<(Box<dyn Ascent + 'a>, f64)> {
    let form = task.loss.profile().conjugate.expect("the plan has seen one");
    let (objective, context) = (problem.objective(task.loss), problem.context);
    let mut variables = Variables::new(rows, form, context, problem.weight, task.settings.seed);
    let value = objective.value(x)?;
    variables.resume(earlier, x, &objective.margins(rows, x)?);
    let (monitor, tolerance, shrinks) =
        (context.monitor, task.tolerance, form != Conjugate::Logistic);
    let ascent = Binary {
        variables,
        rows,
        objective,
        monitor,
        tolerance,
        shrinks,
        gap: value,
        anchored: true,
    };
    Ok((Box::new(ascent), value))
}

impl Ascent for Binary<'_> {
    fn advance(&mut self, lowest: f64, patience: usize) -> Result<usize> {
        let (monitor, tolerance, mut read) = (self.monitor, self.tolerance, 0);
        for epochs in 1..=CHECK_EPOCHS {
            let epoch = self.variables.epoch(&|| monitor.poll())?;
            monitor.read(epoch.rows, 0.0)?;
            read += epoch.rows;
            let due = if self.shrinks {
                read >= CHECK_PASSES * self.rows.shape.rows
                    || epoch.gap <= CHECK_GAP_FRACTION * self.gap
                    || tolerance.accepts(epoch.gap, lowest)
            } else {
                epochs >= patience || tolerance.accepts(epoch.gap, epoch.value)
            };
            let met =
                epoch.value <= lowest && tolerance.times(0.5).accepts(lowest - epoch.value, lowest);
            if !monitor.step(epoch.value) || due || met {
                return Ok(epochs);
            }
        }
        Ok(CHECK_EPOCHS)
    }

    fn check(&mut self, lowest: f64) -> Result<Check> {
        let (variables, objective) = (&mut self.variables, &self.objective);
        let value = objective.value(&variables.model)?;
        let margins = objective.margins(self.rows, &variables.model)?;
        let (bound, best) = (variables.bound(&margins), value <= lowest);
        let moved =
            (best || self.tolerance.accepts(bound.gap, value)) && variables.linearise(&margins);
        variables.reactivate(&margins);
        (self.gap, self.anchored) = (bound.gap, best || self.anchored && !moved);
        let best_gap =
            if self.anchored { lowest.min(value) - bound.dual_value } else { f64::INFINITY };
        let gap =
            if self.tolerance.accepts(best_gap, lowest.min(value)) { best_gap } else { bound.gap };
        Ok(Check { value, gap, majorant_gain: if moved { f64::INFINITY } else { 0.0 } })
    }

    fn model(&self) -> &[f64] {
        &self.variables.model
    }

    fn variables(&mut self) -> Vec<f64> {
        self.variables.variables()
    }
}
