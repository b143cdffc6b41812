//! A fit under an [`ElasticNet`](crate::risk::ElasticNet) that is more than ‖w‖².
//!
//! The loss is a [`Problem`] without a penalty, and the proximal solver adds the terms.

mod bundle;
mod descent;
mod objective;
mod starts;

use std::sync::{Mutex, PoisonError};

use descent::Track;
use objective::Penalised;

use super::fit::{self, End, Fit, WarmStart};
use super::plan;
use super::settings::Settings;
use super::task::{Estimate, Task};
use crate::data::{Columns, Covariance, Moments};
use crate::error::Result;
use crate::monitor::{Monitor, Watcher};
use crate::risk::{Context, Penalty, Problem, RowSource};

/// No weight enters under this λ.
const ENDLESS: f64 = 1e100;

/// Lets each fit of a path of λ go on from the last, with its gradient and its curvature. The rows and
/// all settings but λ and the tolerance must stay the same. Such fits carry no duality gap.
#[derive(Default)]
pub struct Path(Mutex<Trail>);

/// What a fit leaves to the next.
#[derive(Default)]
struct Trail {
    moments: Option<Moments>,
    own: Track,
    guide: Track,
    /// The weights that the fit's loss kept, when it last started from the guide.
    guided: usize,
    /// The rows' weights in the guide, if any lie far out.
    near: Option<Vec<(usize, f64)>>,
}

pub(super) fn fit(
    source: &dyn RowSource,
    settings: &Settings,
    start: Option<WarmStart<'_>>,
    watcher: Watcher<'_>,
) -> Result<Fit> {
    let own = Path::default();
    let path = settings.path.as_deref().unwrap_or(&own);
    let mut trail = path.0.lock().unwrap_or_else(PoisonError::into_inner);
    with_objective((source, settings, watcher), &mut trail, |objective, task, trail| {
        let (problem, origin) = (objective.problem, source.in_memory().origin.point());
        if let Some(start) = start {
            let mut x = fit::flattened(start, problem.context.penalty, origin)?;
            objective.make_allowed(&mut x);
            let is_sane = problem.objective(task.loss).value(&x)?.is_finite();
            trail.own.jump(Estimate {
                x: if is_sane { x } else { Vec::new() },
                margin_error: Estimate::WARM,
            });
        } else if !task.loss.profile().convex && !starts::can_follow(objective, trail) {
            trail.own.jump(Estimate::default());
        }
        let end = starts::search(objective, task, trail)?;
        let mut x = trail.own.estimate.x.clone();
        let loss = problem.objective(task.loss);
        fit::place_intercept(source, settings, &loss, &mut x)?;
        let end =
            End { objective: end.value, predicted_shares: loss.predicted(&x)?, x, stop: end.stop };
        Ok(fit::conclude(end, origin, settings, problem.context))
    })
}

/// The λ below which the first penalised weight leaves zero, or for a bounded loss that of its guide.
pub(super) fn first_lam(
    source: &dyn RowSource,
    settings: &Settings,
    watcher: Watcher<'_>,
) -> Result<f64> {
    let settings = &Settings { lam: ENDLESS, ..settings.clone() };
    with_objective((source, settings, watcher), &mut Trail::default(), |objective, task, trail| {
        let (ratio, track) = if task.loss.profile().convex {
            starts::search(objective, Task { rough: true, ..task }, trail)?;
            (1.0, &trail.own)
        } else {
            (starts::guide(objective, task, 1.0, trail)?, &trail.guide)
        };
        let slopes = &track.last_pass().expect("a descent ends on a pass").gradient;
        Ok(objective.holding_lam(slopes) / ratio)
    })
}

/// Takes the first pass, unless the trail has it, and runs `work` on the fit's objective.
fn with_objective<R>(
    (source, settings, watcher): (&dyn RowSource, &Settings, Watcher<'_>),
    trail: &mut Trail,
    work: impl FnOnce(&Penalised<'_>, Task<'_>, &mut Trail) -> Result<R>,
) -> Result<R> {
    let (shape, _pool) = (source.shape(), source.in_memory().pool.enter());
    let monitor = Monitor::new(shape.rows.max(1), settings.max_iter, watcher);
    let moments = trail.moments.take().map_or_else(|| Context::first_pass(source, &monitor), Ok)?;
    let columns = Columns::plain(&moments, settings.fit_intercept);
    columns.require_squares()?;
    let (penalty, covariance) =
        (Penalty { lam: 0.0, ..settings.penalty(shape) }, Covariance::default());
    let context = Context::of(shape, penalty, (&moments, columns), (&covariance, false), &monitor);
    trail.moments = Some(moments);

    let problem = Problem::new(source, context.weight, &context);
    let task = Task {
        loss: &settings.loss,
        settings,
        tolerance: plan::tolerance(settings, None).at_least(plan::local_tolerance(shape, settings)),
        rough: settings.path.is_some(),
        sample: None,
        start: None,
    };
    work(&Penalised::new(&problem, &settings.net, settings.lam), task, trail)
}
