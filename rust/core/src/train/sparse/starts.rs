//! Where a sparse fit begins.
//!
//! A bounded loss can rest at zero weights under any λ, so it cannot find its own way from there. It
//! starts from a *guide*: the sparse `logistic` fit, with far rows weighted down.

use super::descent::{self, Descent, Track};
use super::objective::Penalised;
use super::{Trail, bundle};
use crate::error::Result;
use crate::loss::{Conjugate, Loss};
use crate::risk::Problem;
use crate::solver::Stop;
use crate::train::plan::{self, OF_START};
use crate::train::settings::{Init, Solver};
use crate::train::starts::base_rates;
use crate::train::task::{Estimate, Task};

/// A model with fewer weights may still be held by the constant classifier.
const GROWN: usize = 32;
/// A cold start passes through values of λ this far apart, and solves each to this tolerance.
const STRIDE: f64 = 8.0;
const OF_STRIDE: f64 = 3e-3;
/// If a bounded loss falls back to zero weights, its guide is tried at this share of the λ.
const WEAKER: f64 = 0.25;

/// Takes the trail's own track to a minimum, from its model if it has one and that is of use.
pub(super) fn search(
    objective: &Penalised<'_>,
    task: Task<'_>,
    trail: &mut Trail,
) -> Result<Descent> {
    let (is_convex, init) = (task.loss.profile().convex, task.settings.init);
    let has_model = !trail.own.estimate.x.is_empty();
    if is_convex || init == Init::Zero {
        if !has_model {
            start_cold(objective, task, &mut trail.own)?;
        }
        return finish(objective, task, &mut trail.own);
    }
    let mut best = None;
    if has_model && !is_constant(objective, &trail.own.estimate.x) {
        let end = finish(objective, task, &mut trail.own)?;
        if end.stop == Stop::Limit || !is_constant(objective, &trail.own.estimate.x) {
            return Ok(end);
        }
        best = Some((end, trail.own.estimate.clone()));
    }
    for share in [1.0, WEAKER] {
        guide(objective, task, share, trail)?;
        let x = trail.guide.estimate.x.clone();
        trail.own.jump(Estimate { x, margin_error: Estimate::OTHER_LOSS });
        let end = finish(objective, task, &mut trail.own)?;
        if best.as_ref().is_none_or(|(best, _)| end.value < best.value) {
            trail.guided = nonzeros(&trail.own.estimate.x);
            if init == Init::Hinge || !is_constant(objective, &trail.own.estimate.x) {
                return Ok(end);
            }
            best = Some((end, trail.own.estimate.clone()));
        }
    }
    let (end, estimate) = best.expect("the first start has no rival");
    trail.own.jump(estimate);
    Ok(if objective.problem.context.monitor.exhausted() {
        Descent { stop: Stop::Limit, ..end }
    } else {
        end
    })
}

/// Whether the next λ of a path may go on from the last model of a bounded loss. It would stay in the
/// basin where it began, which only many rows and a grown model make that of a fit of its own.
pub(super) fn can_follow(objective: &Penalised<'_>, trail: &Trail) -> bool {
    let active = nonzeros(&trail.own.estimate.x);
    let has_many_rows = objective.problem.source.shape().rows >= plan::race_rows(active / 8);
    has_many_rows && GROWN <= trail.guided && active <= 2 * trail.guided
}

fn nonzeros(x: &[f64]) -> usize {
    x.iter().filter(|&&w| w != 0.0).count()
}

/// Takes the trail's guide to its minimum, and returns the ratio of its λ to that of the fit.
pub(super) fn guide(
    objective: &Penalised<'_>,
    task: Task<'_>,
    share: f64,
    trail: &mut Trail,
) -> Result<f64> {
    let (problem, is_hinge) = (objective.problem, task.settings.init == Init::Hinge);
    let (rows, context) = (problem.source.in_memory(), problem.context);
    let loss = Loss::new(if is_hinge { "hinge" } else { "logistic" }, &[])?;
    let is_new = trail.guide.estimate.x.is_empty();
    if is_new && !is_hinge {
        let near = rows.with_bounded_influence(&context.columns, &|| context.monitor.poll())?;
        trail.near =
            near.map(|rows| rows.members().map(|(_, weight)| weight).enumerate().collect());
    }
    let near = trail.near.as_ref().map(|weights| rows.subset(weights));
    let near = near.as_ref().map(|rows| Problem::of_sample(rows, context));
    // The first weight enters where the loss's slope outweighs the penalty's.
    let steepness = |loss: &Loss| (loss.values(&[0.01])[0] - loss.values(&[0.51])[0]).max(0.01);
    let ratio = share * if is_hinge { 1.0 } else { steepness(&loss) / steepness(task.loss) };
    let own =
        Penalised::new(near.as_ref().unwrap_or(problem), objective.net, ratio * objective.lam);
    let task =
        Task { loss: &loss, rough: true, ..task.at_least(if is_hinge { 0.0 } else { OF_START }) };
    if is_new {
        start_cold(&own, task, &mut trail.guide)?;
    }
    descent::descend(&own, task, &mut trail.guide)?;
    Ok(ratio)
}

/// Begins without weights. Under a weak penalty far too many would enter at once, and be slow to leave.
/// So a convex loss comes down from stronger ones.
fn start_cold(objective: &Penalised<'_>, task: Task<'_>, track: &mut Track) -> Result<()> {
    let (profile, settings) = (task.loss.profile(), task.settings);
    let mut zero = Estimate::zero(objective.layout().unknowns());
    if settings.init == Init::Auto && profile.conjugate == Some(Conjugate::Logistic) {
        zero.x = base_rates(objective.problem.context);
    }
    track.jump(zero);
    if profile.convex && settings.solver == Solver::Auto {
        let first = objective.holding_lam(&track.at(objective, task.loss)?.gradient);
        let strides = ((first / objective.lam).log(STRIDE) - 1.0).min(20.0) as i32;
        for stride in (1..=strides).rev() {
            let stronger = objective.at(objective.lam * STRIDE.powi(stride));
            descent::descend(&stronger, Task { rough: true, ..task.at_least(OF_STRIDE) }, track)?;
        }
    }
    Ok(())
}

/// Whether no penalised weight is in use.
fn is_constant(objective: &Penalised<'_>, x: &[f64]) -> bool {
    let unit = objective.at(1.0);
    x.iter().enumerate().all(|(i, &w)| w == 0.0 || unit.term(i).is_free())
}

/// A plain solver goes first. Proximal steps then set its zeros, and prove its end.
fn finish(objective: &Penalised<'_>, task: Task<'_>, track: &mut Track) -> Result<Descent> {
    let Solver::Plain(method) = task.settings.solver else {
        let end = descent::descend(objective, task, track)?;
        return descent::without_traces(objective, task, end, track);
    };
    let mut x = std::mem::take(&mut track.estimate.x);
    let stop = bundle::descend(objective, task, method, &mut x)?;
    track.jump(Estimate { x, margin_error: Estimate::WARM });
    let monitor = objective.problem.context.monitor;
    let end = monitor.unrecorded(|| descent::descend(objective, task, track))?;
    let stop = if stop == Stop::Limit { stop } else { end.stop };
    descent::without_traces(objective, task, Descent { stop, ..end }, track)
}
