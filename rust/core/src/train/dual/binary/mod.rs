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

/// All rows are checked whenever the gap on the active ones has fallen to this fraction.
const CHECK_AT: f64 = 0.03;
/// And at the latest when the epochs have read this many passes, or number this many.
const CHECK_PASSES: usize = 5;
const CHECK_EPOCHS: usize = 50;

struct Binary<'a> {
    variables: Variables<'a>,
    rows: &'a Rows<'a>,
    objective: Evaluator<'a>,
    monitor: &'a Monitor<'a>,
    tolerance: Tolerance,
    /// Whether rows are set aside, so that only a check can bring them back.
    shrinks: bool,
    /// That of the last check.
    gap: f64,
    /// Whether the concave part is linearised at the best point, so that the dual bounds its value.
    anchored: bool,
}

/// The ascent from `earlier` variables or else from the model `x`, and the objective at `x`.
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
                    || epoch.gap <= CHECK_AT * self.gap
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
        let of_best =
            if self.anchored { lowest.min(value) - bound.dual_value } else { f64::INFINITY };
        let gap =
            if self.tolerance.accepts(of_best, lowest.min(value)) { of_best } else { bound.gap };
        Ok(Check { value, gap, reach: if moved { f64::INFINITY } else { 0.0 } })
    }

    fn model(&self) -> &[f64] {
        &self.variables.model
    }

    fn variables(&mut self) -> Vec<f64> {
        self.variables.variables()
    }
}
