//! Finds the minimum on all rows: picks the start, and leads it through the samples.
//!
//! [`search`] begins without a model, and [`resume`] from a warm start. In both, `all` is the stage
//! of all rows, and each descent is left to a [`Stage`].

use super::plan::Plan;
use super::settings::Init;
use super::stage::Stage;
use super::starts::{self, Starts, constant};
use super::task::{End, Estimate};
use super::{paper, saddle, samples};
use crate::error::Result;
use crate::risk::Context;
use crate::solver::Stop;

/// Each escape from a poor end costs a descent, and wide data can have a saddle in every column.
const MOST_ESCAPES: usize = 8;

/// Finds a minimum without a given model.
pub(super) fn search(all: &Stage<'_>, starts: &mut Starts) -> Result<End> {
    if all.settings.init == Init::Auto
        && let Some(mut at) = without_extremes(all)?
    {
        let stop = all.descend(all.task(&all.settings.loss), &mut at)?;
        return guarded(all, (at, stop));
    }
    all.problem.context.columns.require_squares()?;
    match all.settings.init {
        Init::Zero => paper::algorithm_2(all),
        Init::Hinge => paper::algorithm_3(all),
        Init::Auto if all.settings.loss.profile().convex => convex(all),
        Init::Auto => guarded(all, bounded(all, starts)?),
    }
}

/// Descends from a warm start. If a bounded loss then ends at a constant classifier, or above the
/// best one, it also searches afresh and keeps the lower result.
pub(super) fn resume(all: &Stage<'_>, mut at: Estimate, starts: &mut Starts) -> Result<End> {
    let loss = &all.settings.loss;
    if !all.settings.net.is_ridge() {
        all.problem.context.columns.require_squares()?;
    }
    let stop = all.descend(all.task(loss), &mut at)?;
    if loss.profile().convex || stop == Stop::Limit {
        return Ok((at, stop));
    }
    // A constant classifier is a local minimum of a bounded loss, whatever λ and the rows are.
    let value = all.value(&at.x)?;
    if !starts::is_constant(all, &at.x)? && constant::below(all, value).is_none() {
        return Ok((at, stop));
    }
    let keeps_copy = all.memory.take().keeps_copy;
    all.memory.borrow_mut().keeps_copy = keeps_copy;
    let fresh = search(all, starts)?;
    let (at, stop) = if all.value(&fresh.0.x)? < value { fresh } else { (at, stop) };
    Ok((at, if all.problem.context.monitor.exhausted() { Stop::Limit } else { stop }))
}

/// The λ below which the first penalised weight becomes nonzero. The λ of the stage `all` must be
/// so large that none does. For a bounded loss, the answer comes from its convex start.
pub(super) fn first_lam(all: &Stage<'_>) -> Result<f64> {
    let Some(objective) = all.penalised(all.settings.lam) else { return Ok(0.0) };
    if !all.settings.loss.profile().convex {
        return starts::first_lam(all, &objective);
    }
    convex(all)?;
    Ok(objective.holding_lam(all.memory.borrow().gradient()))
}

/// The minimum without the rows that lie extremely far out, or `None` if there are no such rows.
/// They distort every start and dominate every Hessian, yet at the minimum the loss is mostly flat
/// on them.
fn without_extremes(all: &Stage<'_>) -> Result<Option<Estimate>> {
    let (rows, context) = (all.problem.source.in_memory(), all.problem.context);
    let (monitor, thresholds) = (context.monitor, context.thresholds);
    let bulk =
        rows.without_extremes(&context.columns, thresholds.extreme_distance, &|| monitor.poll())?;
    let Some(bulk) = bulk else { return Ok(None) };
    monitor.took("without extremes");
    let moments = Context::first_pass(&bulk, monitor)?;
    let context =
        Context::new((&bulk, &moments), context.penalty, context.covariance, thresholds, monitor);
    context.columns.require_squares()?;
    let plan = Plan::new(&context, bulk.shape.rows, all.settings, false);
    let stage = Stage::of_sample(&bulk, &context, &plan);
    let is_convex = all.settings.loss.profile().convex;
    Ok(Some(if is_convex { convex(&stage)? } else { bounded(&stage, &mut Starts::default())? }.0))
}

/// Minimises a convex loss on each sample and then on all rows. Every local minimum is global, so
/// one start is enough.
fn convex(all: &Stage<'_>) -> Result<End> {
    let loss = &all.settings.loss;
    let mut at = constant::convex_start(all.problem.context, loss);
    let stop = samples::in_turn(all, |stage, _| stage.descend(stage.task(loss), &mut at))?;
    Ok((at, stop))
}

/// Minimises a bounded loss. It carries all starts through the small samples, ranks them on the
/// first stage that is large enough, and continues with only the best.
fn bounded(all: &Stage<'_>, starts: &mut Starts) -> Result<End> {
    let mut hinge_end = all.plan.tries_hinge_start.then(|| paper::algorithm_3(all)).transpose()?;
    let (mut best, mut is_first) = (None, true);
    let stop = samples::in_turn(all, |stage, is_last| {
        if let Some(at) = &mut best {
            return stage.descend(stage.task(&all.settings.loss), at);
        }
        starts.advance(stage, std::mem::take(&mut is_first))?;
        let is_large = stage.problem.source.shape().rows >= all.plan.ranking_rows;
        if !is_last && (!is_large || hinge_end.is_some()) {
            return Ok(Stop::Converged);
        }
        let (at, stop) = starts.best_end(stage, hinge_end.take())?;
        best = Some(at);
        Ok(stop)
    })?;
    Ok((best.expect("the last stage ranks the starts"), stop))
}

/// Guards a bounded loss against two poor ends: one above the best constant classifier, and a saddle
/// point. It descends again from the lower point beside each, for as long as that gains.
fn guarded(all: &Stage<'_>, mut end: End) -> Result<End> {
    let loss = &all.settings.loss;
    if loss.profile().convex {
        return Ok(end);
    }
    for _ in 0..MOST_ESCAPES {
        let value = all.value(&end.0.x)?;
        let lower = match constant::below(all, value) {
            None => saddle::step_off(all, &end.0.x)?,
            constant => constant,
        };
        let Some(mut at) = lower else { break };
        let stop = all.descend(all.task(loss), &mut at)?;
        if !(all.value(&at.x)? < value) {
            break;
        }
        end = (at, stop);
    }
    Ok(end)
}
