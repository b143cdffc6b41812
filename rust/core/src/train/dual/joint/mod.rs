//! The dual of a loss of the joint margin. One that is not convex becomes a sequence of majorants.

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
const EPOCHS: usize = 3;

struct Joint<'a> {
    variables: Variables<'a>,
    rows: usize,
    monitor: &'a Monitor<'a>,
    tolerance: Tolerance,
    /// Whether the gap that ends the ascent must be a bound.
    certified: bool,
}

/// The ascent from `earlier` variables or else from the model `x`, and the objective at `x`.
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
        for _ in 0..EPOCHS {
            self.variables.epoch(&|| self.monitor.poll())?;
            self.monitor.read(self.rows, 0.0)?;
        }
        Ok(EPOCHS)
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
        let reach = if best { variables.majorise(&now.margins) } else { 0.0 };
        self.monitor.step(value.min(lowest));
        Ok(Check { value, gap, reach })
    }

    fn model(&self) -> &[f64] {
        &self.variables.model
    }

    fn variables(&mut self) -> Vec<f64> {
        std::mem::take(&mut self.variables.variables)
    }
}
