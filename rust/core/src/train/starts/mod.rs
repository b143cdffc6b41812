//! Runs a plan: from a start, through growing samples, to a minimum on all rows.
//!
//! Most of the way is found on few rows, and only the last steps read them all.

mod continuation;
mod race;

use continuation::Continuation;

use super::descent::Stage;
use super::plan::{self, Plan, Start};
use super::settings::{Init, Settings, Solver};
use super::task::Estimate;
use crate::data::{Rows, sampling_rates};
use crate::error::Result;
use crate::loss::{Conjugate, Loss};
use crate::risk::{Context, Problem, RowSource};
use crate::solver::Stop;

/// Where a descent ended, and why.
type End = (Estimate, Stop);

/// Goes on from a given model, on all rows.
pub(super) fn resume(all: &Stage<'_>, settings: &Settings, x: Vec<f64>) -> Result<End> {
    let mut at = Estimate { x, margin_error: Estimate::WARM };
    let stop = all.descend(all.task(&settings.loss), &mut at)?;
    // A constant classifier is a local minimum of a bounded loss, whatever λ and the rows are.
    let predicted = all.predicted(&at.x)?;
    let constant = predicted.iter().filter(|&&share| share > 0.0).count() < 2;
    if !constant || settings.loss.profile().convex || stop == Stop::Limit {
        return Ok((at, stop));
    }
    let fresh = search(all, settings)?;
    let (at, stop) = if all.value(&fresh.0.x)? < all.value(&at.x)? { fresh } else { (at, stop) };
    Ok((at, if all.problem.context.monitor.exhausted() { Stop::Limit } else { stop }))
}

/// Finds a minimum without a given model.
///
/// Extreme rows drag every start and swamp every Hessian, yet at the minimum the loss is mostly flat
/// on them. So the search is made on the other rows, and they join at the end.
pub(super) fn search(all: &Stage<'_>, settings: &Settings) -> Result<End> {
    let (rows, context) = (all.problem.source.in_memory(), all.problem.context);
    if settings.init == Init::Auto
        && let Some(bulk) = rows.without_extremes(&context.columns, &|| context.monitor.poll())?
    {
        let context = Context::new(&bulk, context.penalty, context.covariance, context.monitor)?;
        let (mut at, _) =
            run(&Stage::new(Problem::of_sample(&bulk, &context), settings, true), settings)?;
        return all.descend(all.task(&settings.loss), &mut at).map(|stop| (at, stop));
    }
    run(all, settings)
}

/// Finds a start as the plan says, and takes it through every stage.
fn run(all: &Stage<'_>, settings: &Settings) -> Result<End> {
    let (source, context) = (all.problem.source, all.problem.context);
    context.columns.require_squares()?;
    let Plan { samples, mut start, start_rows } =
        plan::plan(source.in_memory().shape, source.shape(), settings);
    let mut at = Estimate::zero(source.shape().unknowns());
    let profile = settings.loss.profile();
    if settings.init == Init::Auto && profile.conjugate == Some(Conjugate::Logistic) {
        at.x = base_rates(context);
    } else if start == Start::Zero && !profile.convex {
        at.margin_error = Estimate::OTHER_LOSS;
    }
    let (hinge, mut continuation) = (Loss::new("hinge", &[])?, Continuation::default());
    let mut solve = |stage: &Stage<'_>, last: bool| {
        let shape = stage.problem.source.shape();
        let stop = match start {
            Start::Zero => return stage.descend(stage.task(&settings.loss), &mut at),
            Start::Hinge | Start::Race => {
                let task = stage.task(&hinge).at_least(plan::hinge_start_tolerance(shape));
                stage.descend(task, &mut at)?
            }
            Start::Continuation => continuation.advance(stage, settings, &mut at)?,
        };
        if !last && shape.rows < start_rows {
            return Ok(stop);
        }
        // From here on, each stage goes on from the last.
        let (end, stop) = match std::mem::replace(&mut start, Start::Zero) {
            Start::Continuation => continuation.finish(stage, settings, &at.x)?,
            Start::Race => race::from_all_starts(stage, settings, &at.x)?,
            Start::Hinge | Start::Zero => race::from_hinge(stage, settings, &at.x)?,
        };
        at = end;
        Ok(stop)
    };
    // Each sample is dropped, with its scores, once it is solved.
    for sample in draw(source, &samples, settings).into_iter().rev() {
        solve(&Stage::new(Problem::of_sample(&sample, context), settings, true), false)?;
    }
    let stop = solve(all, true)?;
    Ok((at, stop))
}

/// The best `logistic` model without weights. Newton steps are slow to find a rare class's intercept.
pub(super) fn base_rates(context: &Context<'_>) -> Vec<f64> {
    let (layout, shares) = (context.penalty.layout, &context.class_shares);
    let (mut x, logit) =
        (vec![0.0; layout.unknowns()], |k: usize| shares[k].max(f64::EPSILON).ln());
    if context.penalty.fit_intercept {
        match layout.intercepts_mut(&mut x) {
            [b] => *b = logit(1) - logit(0),
            each => each.iter_mut().enumerate().for_each(|(k, b)| *b = logit(k)),
        }
    }
    layout.centre_scores(&mut x);
    x
}

/// Nested random samples, the largest first. That of a source which is not local comes before them.
fn draw<'a>(source: &'a dyn RowSource, sizes: &[usize], settings: &Settings) -> Vec<Rows<'a>> {
    let mut seeds = fastrand::Rng::with_seed(settings.seed);
    let remote = source.local().is_none() && settings.solver == Solver::Auto;
    let mut samples = Vec::from_iter(remote.then(|| source.in_memory().clone()));
    for &size in sizes {
        let larger = samples.last().unwrap_or(source.in_memory());
        let sample = larger.thinned(&sampling_rates(&larger.class_weights(), size), seeds.u64(..));
        // A few heavy rows can carry all the weight, and then they are the whole sample.
        if sample.shape.rows < sizes[sizes.len() - 1] / 4 {
            break;
        }
        samples.push(sample);
    }
    samples
}
