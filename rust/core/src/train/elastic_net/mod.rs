//! Minimises a loss plus an [`ElasticNet`](crate::risk::ElasticNet) other than plain ‖w‖²: one with
//! an L1 term, penalty factors or sign constraints. A stage sends every such descent here.
//!
//! The stage's problem holds the loss alone, and `objective` adds the penalty. `proximal_newton`
//! minimises the sum, inside the loop of `kinks` if the loss is not smooth. If the user asked for
//! the quasisecant method, `bundle` runs first.

mod bundle;
mod objective;
mod proximal_newton;

pub(super) use objective::Penalised;
pub(super) use proximal_newton::Memory;
use proximal_newton::ProximalNewton;

use super::kinks::{self, Driver};
use super::settings::Solver;
use super::task::{Estimate, Task};
use crate::error::Result;
use crate::solver::Stop;

/// Moves `at` to a minimum of the loss, in which a line of length `bridge` stands in for any jump.
pub(super) fn descend(
    objective: &Penalised<'_>,
    (task, bridge): (Task<'_>, f64),
    at: &mut Estimate,
    memory: &mut Memory,
) -> Result<Stop> {
    objective.make_allowed(&mut at.x);
    objective.narrowing.inherit(memory.copy.take());
    let stop = if let Solver::Plain(method) = task.solver {
        // The quasisecant method goes first. Proximal steps then set to exactly zero the weights
        // that belong there, and find any duality gap that the task needs.
        let first = bundle::descend(objective, task, (method, bridge), &mut at.x)?;
        at.margin_error = Estimate::WARM;
        let monitor = objective.problem.context.monitor;
        let second = monitor.unrecorded(|| proximal(objective, (task, bridge), at, memory))?;
        if first == Stop::Limit { first } else { second }
    } else {
        proximal(objective, (task, bridge), at, memory)?
    };
    zero_tiny_weights(objective, (task, bridge), &mut at.x)?;
    memory.copy = objective.narrowing.bequeath().filter(|_| memory.keeps_copy);
    memory.last_model.clone_from(&at.x);
    Ok(stop)
}

/// Minimises by proximal Newton steps: directly if the loss is smooth, and otherwise through a
/// sequence of smoothed losses.
fn proximal(
    objective: &Penalised<'_>,
    (task, bridge): (Task<'_>, f64),
    at: &mut Estimate,
    memory: &mut Memory,
) -> Result<Stop> {
    let problem = objective.problem;
    let earlier = memory.multipliers.take().filter(|_| memory.last_model == at.x);
    let mut solver = ProximalNewton::new(objective, task, memory);
    if task.loss.profile().smooth() {
        return solver.descend(&mut at.x);
    }
    let mut driver = Driver::new(task, bridge, problem.context.monitor);
    if let Some(polyline) = task.loss.polyline(bridge)
        && problem.objective(task.loss).supports().multipliers
    {
        driver = driver.with_multipliers(problem, polyline, earlier.filter(|_| bridge == 1.0));
    }
    let stop = driver.descend(&mut solver, at)?;
    // The next descent is at another λ, which moves the margins by far more than the last μ.
    (memory.multipliers, at.margin_error) = (driver.into_multipliers(), Estimate::OTHER_LOSS);
    Ok(stop)
}

/// Sets to zero the weights that move the scores by less than the tolerance, unless that raises the
/// objective by more than the tolerance. A minimum on a kink of the loss is only approached, which
/// leaves such tiny weights.
fn zero_tiny_weights(
    objective: &Penalised<'_>,
    (task, bridge): (Task<'_>, f64),
    x: &mut Vec<f64>,
) -> Result<()> {
    let loss = kinks::bridged(task.loss, bridge);
    let value = objective.value(&loss, x)?;
    let (tiny, mut without) = (objective.below(x, task.tolerance.gap(value)), x.clone());
    tiny.iter().for_each(|&i| without[i] = 0.0);
    if !tiny.is_empty() && objective.value(&loss, &without)? - value <= task.tolerance.gap(value) {
        *x = without;
    }
    Ok(())
}
