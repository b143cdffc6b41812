//! Descents from several starts, of which the lowest end goes on.

use super::End;
use crate::error::Result;
use crate::loss::Loss;
use crate::risk::Problem;
use crate::solver::Stop;
use crate::train::descent::Stage;
use crate::train::plan::{self, ROUGH};
use crate::train::settings::{Settings, Solver};
use crate::train::task::{Estimate, Task};
use crate::vector::{largest_size, scale};

/// A hinge solution leaves many rows exactly on a kink, where a bundle method would stall.
const OFF_THE_KINK: f64 = 0.9;
/// Label noise shrinks a convex loss's solution until no wrong row reaches a bounded loss's plateau.
/// This multiple of it is a start from which they do.
const ENLARGEMENT: f64 = 4.0;

/// A start that is made from the solution of a convex loss.
#[derive(Clone, Copy)]
pub(super) enum Start {
    /// The minimum of a smooth `loss`, from a multiple of that solution.
    Continuation { name: &'static str, loss: &'static str, multiple: f64 },
    /// The hinge solution with far rows weighted down.
    BoundedInfluence,
}

/// A sigmoid is nowhere flat, so rows that begin on the plateau still have a residual.
pub(super) const ENLARGED: Start =
    Start::Continuation { name: "enlarged", loss: "normalized_sigmoid", multiple: ENLARGEMENT };

/// Minimises the fit's loss from the hinge solution: the paper's Algorithm 3.
pub(super) fn from_hinge(stage: &Stage<'_>, settings: &Settings, hinge: &[f64]) -> Result<End> {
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

/// Ends no higher than [`from_hinge`] does.
pub(super) fn from_all_starts(
    stage: &Stage<'_>,
    settings: &Settings,
    hinge: &[f64],
) -> Result<End> {
    let (profile, continuation) = (settings.loss.profile(), |name, loss, multiple| {
        Start::Continuation { name, loss, multiple }
    });
    let kinds = if profile.pairwise {
        vec![continuation("logistic", "logistic", 0.0)]
    } else if profile.smooth() {
        vec![ENLARGED, continuation("zero", "normalized_sigmoid", 0.0), Start::BoundedInfluence]
    } else {
        // A smooth loss slides past the local minima that kinks make.
        vec![ENLARGED, continuation("smoothed", "smoothed_01", 1.0), Start::BoundedInfluence]
    };
    let (first, finish) = (from_hinge(stage, settings, hinge)?, stage.task(&settings.loss));
    let value = stage.value(&first.0.x)?;
    let starts = kinds.into_iter().filter_map(|kind| start(stage, finish, hinge, kind).transpose());
    let starts = starts.chain(off_the_ridge(stage, settings, hinge).map(Ok));
    match lowest(stage, finish, starts, value - finish.tolerance.gap(value))? {
        Some(mut at) => stage.descend(finish, &mut at).map(|stop| (at, stop)),
        None if stage.problem.context.monitor.exhausted() => Ok((first.0, Stop::Limit)),
        None => Ok(first),
    }
}

/// If the hinge solution is zero, so are the other starts. On a kink of the loss that may be a maximum,
/// whose two slopes cancel. A constant classifier lies off it.
fn off_the_ridge(stage: &Stage<'_>, settings: &Settings, hinge: &[f64]) -> Option<Named> {
    let is_on_kink = settings.loss.profile().kinks.contains(&0.0) && largest_size(hinge) == 0.0;
    let mut x = (is_on_kink && settings.fit_intercept).then(|| hinge.to_vec())?;
    stage.problem.context.penalty.layout.intercepts_mut(&mut x)[0] = 1.0;
    Some(("constant", x))
}

/// A model to descend from, and its name in the history.
pub(super) type Named = (&'static str, Vec<f64>);

/// Descends roughly from each start, and returns the lowest end if it is below `to_beat`.
pub(super) fn lowest(
    stage: &Stage<'_>,
    task: Task<'_>,
    starts: impl IntoIterator<Item = Result<Named>>,
    mut to_beat: f64,
) -> Result<Option<Estimate>> {
    let mut winner = None;
    for start in starts {
        let (name, x) = start?;
        let mut at = Estimate { x, margin_error: Estimate::OTHER_LOSS };
        stage.descend(task.at_least(ROUGH).for_start(name), &mut at)?;
        let value = stage.value(&at.x)?;
        if value < to_beat {
            (to_beat, winner) = (value, Some(at));
        }
    }
    Ok(winner)
}

/// The model of a start, given the `convex` solution. `None` if these rows have no use for it.
pub(super) fn start(
    stage: &Stage<'_>,
    task: Task<'_>,
    convex: &[f64],
    kind: Start,
) -> Result<Option<Named>> {
    let (mut at, context) = (Estimate::zero(convex.len()), stage.problem.context);
    let task = task.at_least(plan::hinge_start_tolerance(context.shape).max(ROUGH));
    let mut solve = |stage: &Stage<'_>, name, loss, multiple: f64| {
        at.x = convex.iter().map(|x| multiple * x).collect();
        stage.descend(Task { loss: &Loss::new(loss, &[])?, ..task.for_start(name) }, &mut at)?;
        Ok(Some((name, std::mem::take(&mut at.x))))
    };
    match kind {
        Start::Continuation { name, loss, multiple } => solve(stage, name, loss, multiple),
        Start::BoundedInfluence => {
            let (rows, poll) = (stage.problem.source.in_memory(), || context.monitor.poll());
            let Some(rows) = rows.with_bounded_influence(&context.columns, &poll)? else {
                return Ok(None);
            };
            let bounded = Stage::new(Problem::of_sample(&rows, context), task.settings, true);
            solve(&bounded, "bounded-influence", "hinge", 0.0)
        }
    }
}
