//! From nothing, or from a given model, to a minimum on all rows.

use super::plan::Plan;
use super::settings::Init;
use super::stage::Stage;
use super::starts::{self, Starts, constant};
use super::task::{End, Estimate};
use super::{paper, samples};
use crate::error::Result;
use crate::risk::Context;
use crate::solver::Stop;

/// Finds a minimum without a given model.
pub(super) fn search(all: &Stage<'_>, starts: &mut Starts) -> Result<End> {
    if all.settings.init == Init::Auto
        && let Some(mut at) = without_extremes(all)?
    {
        let stop = all.descend(all.task(&all.settings.loss), &mut at)?;
        return below_the_constant(all, (at, stop));
    }
    all.problem.context.columns.require_squares()?;
    match all.settings.init {
        Init::Zero => paper::algorithm_2(all),
        Init::Hinge => paper::algorithm_3(all),
        Init::Auto if all.settings.loss.profile().convex => convex(all),
        Init::Auto => below_the_constant(all, bounded(all, starts)?),
    }
}

/// Goes on from a given model.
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
    all.memory.take();
    let fresh = search(all, starts)?;
    let (at, stop) = if all.value(&fresh.0.x)? < value { fresh } else { (at, stop) };
    Ok((at, if all.problem.context.monitor.exhausted() { Stop::Limit } else { stop }))
}

/// The λ below which the first penalised weight leaves zero, given a stage under which none does. For a
/// bounded loss it is that of its convex start.
pub(super) fn first_lam(all: &Stage<'_>) -> Result<f64> {
    let Some(objective) = all.penalised(all.settings.lam) else { return Ok(0.0) };
    if !all.settings.loss.profile().convex {
        return starts::first_lam(all, &objective);
    }
    convex(all)?;
    Ok(objective.holding_lam(all.memory.borrow().gradient()))
}

/// Extreme rows drag every start and swamp every Hessian, yet at the minimum the loss is mostly flat on
/// them. So if there are any, this gives the minimum on the other rows.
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

/// A convex loss has one minimum, so any start will do.
fn convex(all: &Stage<'_>) -> Result<End> {
    let loss = &all.settings.loss;
    let mut at = constant::convex_start(all.problem.context, loss);
    let stop = samples::in_turn(all, |stage, _| stage.descend(stage.task(loss), &mut at))?;
    Ok((at, stop))
}

/// Takes the starts through the small samples, ranks them on the first that is large enough, and takes
/// the best through the rest.
fn bounded(all: &Stage<'_>, starts: &mut Starts) -> Result<End> {
    let mut papers = all.plan.tries_hinge_start.then(|| paper::algorithm_3(all)).transpose()?;
    let (mut best, mut is_first) = (None, true);
    let stop = samples::in_turn(all, |stage, is_last| {
        if let Some(at) = &mut best {
            return stage.descend(stage.task(&all.settings.loss), at);
        }
        starts.advance(stage, std::mem::take(&mut is_first))?;
        let is_large = stage.problem.source.shape().rows >= all.plan.ranking_rows;
        if !is_last && (!is_large || papers.is_some()) {
            return Ok(Stop::Converged);
        }
        let (at, stop) = starts.best_end(stage, papers.take())?;
        best = Some(at);
        Ok(stop)
    })?;
    Ok((best.expect("the last stage ranks the starts"), stop))
}

/// This `end`, unless a model that ignores the columns is lower. Then the minimum that it leads to.
fn below_the_constant(all: &Stage<'_>, end: End) -> Result<End> {
    let loss = &all.settings.loss;
    if loss.profile().convex {
        return Ok(end);
    }
    let lower = match constant::below(all, all.value(&end.0.x)?) {
        None => constant::off_the_kink(all, &end.0.x)?,
        constant => constant,
    };
    let Some(mut at) = lower else { return Ok(end) };
    let stop = all.descend(all.task(loss), &mut at)?;
    Ok(if all.value(&at.x)? < all.value(&end.0.x)? { (at, stop) } else { end })
}
