//! Runs a plan: from a start, through growing samples, to a minimum on all rows.
//!
//! Most of the way is found on few rows, and only the last steps read them all.

use super::descent::Stage;
use super::plan::{self, Plan, ROUGH, Rival, Start};
use super::settings::{Init, Settings, Solver};
use super::task::{Estimate, Task};
use crate::data::{Rows, sampling_rates};
use crate::error::Result;
use crate::loss::Loss;
use crate::risk::{Context, Problem, RowSource};
use crate::solver::Stop;
use crate::vector::scale;

/// A hinge solution leaves many rows exactly on a kink, where a bundle method would stall.
const OFF_THE_KINK: f64 = 0.9;

/// Where a descent ended, and why.
type End = (Estimate, Stop);

/// Goes on from a given model, on all rows.
pub(super) fn resume(all: &Stage<'_>, settings: &Settings, x: Vec<f64>) -> Result<End> {
    let mut at = Estimate { x, margin_error: Estimate::WARM };
    let stop = all.descend(all.task(&settings.loss), &mut at)?;
    // A constant classifier is a local minimum of a bounded loss, whatever λ and the rows are.
    let predicted = all.problem.objective(&settings.loss).predicted(&at.x)?;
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
    let Plan { samples, start } = plan::plan(source.in_memory().shape, settings);
    let mut at = Estimate::zero(source.shape().unknowns());
    let mut race = match start {
        Start::Hinge { rows, rivals } => Some((rows, rivals)),
        Start::Zero if settings.loss.profile().convex => None,
        Start::Zero => {
            at.margin_error = Estimate::OTHER_LOSS;
            None
        }
    };
    let hinge = Loss::new("hinge", &[])?;
    let mut solve = |stage: &Stage<'_>, last: bool| {
        let Some((rows, rivals)) = &race else {
            return stage.descend(stage.task(&settings.loss), &mut at);
        };
        let shape = stage.problem.source.shape();
        let mut stop = stage
            .descend(stage.task(&hinge).at_least(plan::hinge_start_tolerance(shape)), &mut at)?;
        if last || shape.rows >= *rows {
            let first = from_hinge(stage, settings, &at.x)?;
            (at, stop) = challenge(stage, settings, &at.x, rivals, first)?;
            race = None;
        }
        Ok(stop)
    };
    // Each sample is dropped, with its scores, once it is solved.
    for sample in draw(source, &samples, settings).into_iter().rev() {
        solve(&Stage::new(Problem::of_sample(&sample, context), settings, true), false)?;
    }
    let stop = solve(all, true)?;
    Ok((at, stop))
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

/// Minimises the fit's loss from the hinge solution: the paper's Algorithm 3.
fn from_hinge(stage: &Stage<'_>, settings: &Settings, hinge: &[f64]) -> Result<End> {
    let descend = |multiple| {
        let mut at = Estimate { x: hinge.to_vec(), margin_error: Estimate::OTHER_LOSS };
        scale(&mut at.x, multiple);
        stage.descend(stage.task(&settings.loss), &mut at).map(|stop| (at, stop))
    };
    if matches!(settings.solver, Solver::Plain(_)) {
        let end = descend(OFF_THE_KINK)?;
        if stage.value(&end.0.x)? <= stage.value(hinge)? {
            return Ok(end);
        }
    }
    descend(1.0)
}

/// Tries the rival starts roughly, and finishes the best if it beats `first`.
///
/// That is what `init="hinge"` returns, so the search never ends above it.
fn challenge(
    stage: &Stage<'_>,
    settings: &Settings,
    hinge: &[f64],
    rivals: &[Rival],
    first: End,
) -> Result<End> {
    if rivals.is_empty() {
        return Ok(first);
    }
    let finish = stage.task(&settings.loss);
    let (mut lowest, mut winner) = (stage.value(&first.0.x)?, None);
    lowest -= finish.tolerance.gap(lowest);
    for &rival in rivals {
        let Some((task, x)) = rival_start(stage, finish.at_least(ROUGH), hinge, rival)? else {
            continue;
        };
        let mut at = Estimate { x, margin_error: Estimate::OTHER_LOSS };
        stage.descend(task, &mut at)?;
        let value = stage.value(&at.x)?;
        if value < lowest {
            (lowest, winner) = (value, Some(at));
        }
    }
    match winner {
        Some(mut at) => stage.descend(finish, &mut at).map(|stop| (at, stop)),
        None if stage.problem.context.monitor.exhausted() => Ok((first.0, Stop::Limit)),
        None => Ok(first),
    }
}

/// A rival's start, with `task` under that rival's name. `None` if these rows have no use for it.
fn rival_start<'t>(
    stage: &Stage<'_>,
    task: Task<'t>,
    hinge: &[f64],
    rival: Rival,
) -> Result<Option<(Task<'t>, Vec<f64>)>> {
    let (mut at, context) = (Estimate::zero(hinge.len()), stage.problem.context);
    let detour =
        |task: Task<'t>| task.at_least(plan::detour_tolerance(stage.problem.source.shape()));
    let task = match rival {
        Rival::Detour { name, loss, multiple } => {
            let task = Task { start: Some(name), ..task };
            at.x = hinge.iter().map(|x| multiple * x).collect();
            stage.descend(Task { loss: &Loss::new(loss, &[])?, ..detour(task) }, &mut at)?;
            task
        }
        Rival::BoundedInfluence => {
            let rows = stage.problem.source.in_memory();
            let rows = rows.with_bounded_influence(&context.columns, &|| context.monitor.poll())?;
            let (Some(rows), task) = (rows, Task { start: Some("bounded-influence"), ..task })
            else {
                return Ok(None);
            };
            let bounded = Stage::new(Problem::of_sample(&rows, context), task.settings, true);
            bounded.descend(Task { loss: &Loss::new("hinge", &[])?, ..detour(task) }, &mut at)?;
            task
        }
    };
    Ok(Some((task, at.x)))
}
