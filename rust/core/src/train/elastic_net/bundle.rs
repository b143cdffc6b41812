//! The quasisecant method under the elastic net, whose L1 term is one more kink.

use super::objective::Penalised;
use crate::error::Result;
use crate::objective::{Iterate, Objective};
use crate::risk::Evaluator;
use crate::solver::{Method, Stop};
use crate::train::task::Task;
use crate::train::{kinks, quasisecant};

/// Moves `x` close to a minimum. Weights that belong at zero end near it, but seldom on it.
pub(super) fn descend(
    objective: &Penalised<'_>,
    task: Task<'_>,
    (method, bridge): (Method, f64),
    x: &mut Vec<f64>,
) -> Result<Stop> {
    objective.problem.context.monitor.enter(task.name());
    let loss = objective.problem.objective(&kinks::bridged(task.loss, bridge));
    let (_, stop) = quasisecant::run(
        (&Kinked { objective, loss }, objective.problem.context.shape),
        task,
        method,
        x,
    )?;
    objective.make_allowed(x);
    Ok(stop)
}

/// The unsmoothed loss plus the elastic net, as one unconstrained objective.
struct Kinked<'k, 'a> {
    objective: &'k Penalised<'a>,
    loss: Evaluator<'k>,
}

impl Objective for Kinked<'_, '_> {
    /// A weight that violates its sign constraint counts as zero in the loss, and adds a penalty of
    /// its size times its column's standard deviation.
    fn evaluate(&self, x: Vec<f64>) -> Result<Iterate> {
        let (objective, mut allowed) = (self.objective, x.clone());
        objective.make_allowed(&mut allowed);
        let mut at = self.loss.evaluate(allowed)?;
        let (layout, variance) = (objective.layout(), &objective.problem.context.columns.variance);
        for (i, term) in objective.weights() {
            let wall = variance[i / layout.scores].sqrt();
            at.value += term.value(at.x[i]) + wall * (x[i] - at.x[i]).abs();
            at.subgradient[i] = if at.x[i] == x[i] {
                at.subgradient[i] + term.slope(x[i])
            } else {
                -wall * term.sign
            };
        }
        Ok(Iterate { x, ..at })
    }

    fn stepped(&self, to: &Iterate) -> Result<bool> {
        self.loss.stepped(to)
    }

    /// Takes only the loss's odd attempts, which scale by the columns' typical spreads and build no
    /// Gram matrix.
    fn scaling(&self, attempt: usize) -> Result<Box<dyn crate::objective::Preconditioner>> {
        self.loss.scaling(2 * attempt + 1)
    }
}
