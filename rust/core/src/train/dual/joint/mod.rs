//! The dual for more than two classes, where the loss is a function of the *joint margin*: a row's
//! score for its own class less the log-sum-exp of its other scores. A loss that is not convex is
//! replaced by a sequence of convex majorants.
//!
//! `variables` runs the epochs, `row` updates one row, and `balance` finds a certified duality gap.

mod balance;
mod row;
mod variables;

use variables::Variables;

use super::{Ascent, Check};
use crate::data::Rows;
use crate::error::Result;
use crate::loss::Majorant;
use crate::monitor::Monitor;
use crate::risk::Problem;
use crate::solver::Tolerance;
use crate::train::task::Task;

/// The epochs between two evaluations of all rows, each of which costs about half an epoch.
const EPOCHS_PER_CHECK: usize = 3;

struct Joint<'a> {
    variables: Variables<'a>,
    rows: usize,
    monitor: &'a Monitor<'a>,
    tolerance: Tolerance,
    /// Whether the ascent may end only on a certified duality gap, rather than on an estimate.
    certified: bool,
}

/// Sets up the ascent from the `earlier` dual variables, or if there are none from the model `x`.
/// Also returns the objective at `x`.
pub(super) fn start<'a>(
    task: Task<'_>,
    (problem, rows): (&'a Problem<'a>, &'a Rows<'a>),
    earlier: Vec<f64>,
    x: &[f64],
) -> Result<(Box<dyn Ascent + 'a>, f64)> {
    let loss = Majorant::of(task.loss).expect("the plan has seen one");
    let (context, monitor) = (problem.context, problem.context.monitor);
    let mut variables =
        Variables::new(rows, loss, (context.penalty, problem.weight), task.settings.seed);
    let start = variables.evaluate(x, &|| monitor.poll())?;
    variables.majorise(&start.margins);
    variables.resume(earlier, x, &|| monitor.poll())?;
    monitor.read(rows.shape.rows, 0.0)?;
    let (tolerance, certified) = (task.tolerance, task.is_certified());
    let ascent = Joint { variables, rows: rows.shape.rows, monitor, tolerance, certified };
    Ok((Box::new(ascent), start.value))
}

impl Ascent for Joint<'_> {
    fn advance(&mut self, _: f64, _: usize) -> Result<usize> {
        for _ in 0..EPOCHS_PER_CHECK {
            self.variables.epoch(&|| self.monitor.poll())?;
            self.monitor.read(self.rows, 0.0)?;
        }
        Ok(EPOCHS_PER_CHECK)
    }

    fn check(&mut self, lowest: f64) -> Result<Check> {
        let (variables, poll) = (&mut self.variables, &|| self.monitor.poll());
        let now = variables.evaluate(&variables.model, poll)?;
        self.monitor.read(self.rows, 0.0)?;
        let (value, mut gap) = (now.value, now.gap);
        if self.certified && self.tolerance.accepts(gap, value) {
            let certified = variables.certified_gap(poll)?;
            self.monitor.read(self.rows, 0.0)?;
            // Without a certificate the ascent goes on, as if the gap were just too wide.
            gap = certified.unwrap_or(2.0 * self.tolerance.certified_gap(value));
        }
        let best = value.is_finite() && !(value > lowest);
        let majorant_gain = if best { variables.majorise(&now.margins) } else { 0.0 };
        self.monitor.step(value.min(lowest));
        Ok(Check { value, gap, majorant_gain })
    }

    fn model(&self) -> &[f64] {
        &self.variables.model
    }

    fn variables(&mut self) -> Vec<f64> {
        std::mem::take(&mut self.variables.variables)
    }
}
