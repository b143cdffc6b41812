//! Minimises a loss, with its kinks unsmoothed, by the quasisecant method of `solver/quasisecant`.
//!
//! A stage comes here under `solver="quasisecant"` or `"classic"`, and as the last resort when its
//! other routes stall. This file chooses how far the method is taken, and on which form of the
//! rows.

use super::kinks;
use super::plan;
use super::settings::Solver;
use super::task::Task;
use crate::data::{Covariance, RowSpace, Rows, Shape};
use crate::error::Result;
use crate::loss::Loss;
use crate::objective::Objective;
use crate::risk::{Context, Penalty, Problem};
use crate::solver::{self, CERTIFIED_MULTIPLE, Method, Stop, Tolerance};

/// The number of probes (trial evaluations) over which the method measures its progress. Among
/// kinks most probes find no descent, so a shorter window would stop too early.
const WINDOW: usize = 20;
/// The number of probes that replaces [`WINDOW`] if so many rows lie near each kink that the
/// objective is nearly smooth.
const SMOOTH_WINDOW: usize = 5;

/// Moves `x` to a minimum of the task's loss, in which a line of length `bridge` stands in for any
/// jump, and returns the value there. `row_space` keeps the span of wide rows for later descents.
pub(super) fn descend(
    (problem, row_space): (&Problem<'_>, &mut Option<RowSpace>),
    (task, bridge): (Task<'_>, f64),
    x: &mut Vec<f64>,
    method: Method,
) -> Result<(f64, Stop)> {
    problem.context.monitor.enter(task.name());
    let is_continuous = task.loss.profile().jumps.is_empty();
    let loss = if is_continuous { task.loss.clone() } else { kinks::bridged(task.loss, bridge) };
    if task.solver == Solver::Plain(Method::Variable) && !loss.profile().smooth() {
        approach_in_row_space((problem, row_space), (task, &loss), x)?;
    }
    let (value, stop) = run((&problem.objective(&loss), problem.context.shape), task, method, x)?;
    // The true loss has a jump, where the value can rise although the slope points down. So a stall
    // is expected, and counts as convergence.
    Ok((value, if stop == Stop::Stalled && !is_continuous { Stop::Converged } else { stop }))
}

/// Runs the quasisecant method from `x`, and returns the final value. Under `solver="quasisecant"`
/// the quick [`solver::approach`] goes first, and the thorough [`solver::minimize`] follows only if
/// steps are cheap and the result is final and otherwise unchecked.
pub(super) fn run(
    (objective, shape): (&dyn Objective, Shape),
    task: Task<'_>,
    method: Method,
    x: &mut Vec<f64>,
) -> Result<(f64, Stop)> {
    // As the last resort of another solver, the method skips the quick phase, which only comes near
    // the minimum.
    if task.solver == Solver::Plain(Method::Variable) {
        let (end, stop) = solver::approach(objective, std::mem::take(x), goal(task, shape))?;
        *x = end.x;
        let is_final = !task.rough && !is_confirmed(task);
        let is_cheap = plan::affords_thorough_runs(shape, &task.settings.thresholds);
        if !(stop == Stop::Converged && is_final && is_cheap) {
            return Ok((end.value, stop));
        }
    }
    let (end, stop) = solver::minimize(objective, std::mem::take(x), method, task.tolerance)?;
    *x = end.x;
    Ok((end.value, stop))
}

/// Whether the default solver checks the quasisecant method's result on this task. Besides
/// certified tasks, it checks the paper's hinge start, which [`solver::approach`] alone would leave
/// less exact than a fit of the hinge.
pub(super) fn is_confirmed(task: Task<'_>) -> bool {
    let is_approach = task.solver == Solver::Plain(Method::Variable);
    task.is_certified() || is_approach && !task.rough && task.loss.profile().convex
}

/// The tolerance and the window of probes for [`solver::approach`].
///
/// Among many kinks the last digits come slowly. So if the task is rough, or the default solver
/// will check the result, the tolerance is loosened to the size of an acceptable duality gap.
fn goal(task: Task<'_>, shape: Shape) -> (Tolerance, usize) {
    let is_enough = task.rough || is_confirmed(task);
    let is_smooth = plan::is_as_good_as_smooth(shape, &task.settings.thresholds);
    let window = if is_smooth { SMOOTH_WINDOW } else { WINDOW };
    (task.tolerance.times(if is_enough { CERTIFIED_MULTIPLE } else { 1.0 }), window)
}

/// Improves `x` by solving in a basis of the rows' span, if the rows are few and wide. `known`
/// caches that basis.
///
/// At the minimum on wide data all rows lie on a kink, and the variable metric must learn a
/// direction for each. In the span there are only as many weights as rows, so it has the memory for
/// that. The basis may have lost digits, so the result is kept only if it lowers the objective on
/// the original rows.
fn approach_in_row_space(
    (whole, known): (&Problem<'_>, &mut Option<RowSpace>),
    (task, loss): (Task<'_>, &Loss),
    x: &mut Vec<f64>,
) -> Result<()> {
    let (context, thresholds) = (whole.context, &task.settings.thresholds);
    // The new matrix also has a place for each row of weight 0.
    let is_small = |all: &&Rows<'_>| {
        plan::has_small_row_space(Shape { rows: all.matrix.shape().0, ..all.shape }, thresholds)
    };
    let Some(wide) = whole.source.local().filter(is_small) else { return Ok(()) };
    let (monitor, poll) = (context.monitor, &|| context.monitor.poll());
    if known.is_none() {
        *known = RowSpace::of(wide, poll)?;
    }
    let Some(space) = &*known else { return Ok(()) };
    monitor.took("row space");
    let (rows, covariance) = (&space.rows(wide), Covariance::for_fits(1));
    let (moments, penalty) =
        (rows.moments(poll)?, Penalty { layout: rows.shape.layout(), ..context.penalty });
    let span_context =
        Context::new((rows, &moments), penalty, &covariance, context.thresholds, monitor);
    let problem = Problem::new(rows, whole.weight, &span_context);
    let start = space.enter(wide, x, poll)?;
    let (end, _) = solver::approach(&problem.objective(loss), start, goal(task, wide.shape))?;
    let (end, objective) = (space.leave(wide, &end.x, poll)?, whole.objective(loss));
    if objective.value(x)? > objective.value(&end)? {
        *x = end;
    }
    Ok(())
}
