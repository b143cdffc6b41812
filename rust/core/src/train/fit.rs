//! The way in and the way out of a fit: its checks, its first pass and its result.

use ndarray::{ArrayView1, ArrayView2};

use super::descent::Stage;
use super::settings::{Init, Settings, Solver};
use super::{plan, sparse, starts};
use crate::data::{Covariance, Origin, Precision, Rotation, Rows};
use crate::error::{Error, Result, require};
use crate::head::balanced_intercept;
use crate::model::Model;
use crate::monitor::{Monitor, Progress, Watcher};
use crate::objective::ROUNDING;
use crate::risk::{self, Context, Evaluator, Penalty, Problem, RowSource};
use crate::solver::Stop;

/// A trained model, and how it was found.
#[derive(Clone, Debug)]
pub struct Fit {
    /// The model.
    pub model: Model,
    /// The objective at `model`.
    pub objective: f64,
    /// The most by which that lies above the minimum, if this has been proven.
    pub gap: Option<f64>,
    /// Why the last stage ended.
    pub stop: Stop,
    /// Rows read, divided by the number of rows.
    pub passes: f64,
    /// One record for each iteration.
    pub history: Vec<Progress>,
    /// The share of the weight that each class has.
    pub class_shares: Vec<f64>,
    /// The share of the weight that the model puts in each class.
    pub predicted_shares: Vec<f64>,
}

/// The `coef` and `intercept` of a [`Model`] to go on from. It overrides [`Settings::init`].
pub type WarmStart<'a> = (ArrayView2<'a, f64>, ArrayView1<'a, f64>);

/// Trains on rows in memory.
pub fn fit(
    rows: Rows<'_>,
    settings: &Settings,
    start: Option<WarmStart<'_>>,
    watcher: Watcher<'_>,
) -> Result<Fit> {
    let _pool = rows.pool.enter();
    let merged = plan::merges_repeats(rows.shape, settings).then(|| rows.without_repeats());
    let rows = centred(merged.flatten().unwrap_or(rows), settings);
    if settings.net.is_ridge()
        && let Some(rotation) = Rotation::find(&rows, settings.lam, settings.fit_intercept)
    {
        rows.require_finite()?;
        if let Some(rotated) = rotation.apply(&rows, &|| watcher(&Progress::default()))? {
            return fit_rotated(
                &rows,
                (&rotation, centred(rotated, settings)),
                settings,
                start,
                watcher,
            );
        }
    }
    fit_source(&rows, settings, start, watcher)
}

/// The λ below which a sparse fit begins to use the columns that have a penalty.
pub fn first_lam(rows: Rows<'_>, settings: &Settings, watcher: Watcher<'_>) -> Result<f64> {
    let _pool = rows.pool.enter();
    check(&rows, settings)?;
    sparse::first_lam(&centred(rows, settings), settings, watcher)
}

pub(super) fn centred<'a>(rows: Rows<'a>, settings: &Settings) -> Rows<'a> {
    let origin = match (settings.fit_intercept, settings.net.is_ridge()) {
        (false, _) => Origin::zero(rows.shape.columns),
        (true, true) => rows.centre(),
        (true, false) => rows.rough_centre(),
    };
    rows.with_origin(origin)
}

/// Trains on a rotated copy of `rows`, and holds the result to the rows themselves.
fn fit_rotated(
    rows: &Rows<'_>,
    (rotation, rotated): (&Rotation, Rows<'_>),
    settings: &Settings,
    start: Option<WarmStart<'_>>,
    watcher: Watcher<'_>,
) -> Result<Fit> {
    let (layout, origin) = (rows.shape.layout(), rows.origin.point());
    let penalty = settings.penalty(rows.shape);
    let mut start = start
        .map(|start| flattened(start, penalty, origin))
        .transpose()?
        .map(|x| layout.unflatten(&x));
    if let Some(start) = &mut start {
        rotation.turn(&mut start.coef, false);
    }
    let start = start.as_ref().map(|start| (start.coef.view(), start.intercept.view()));
    let mut fit =
        fit_source(&rotated, &Settings { covariance: None, ..settings.clone() }, start, watcher)?;

    rotation.turn(&mut fit.model.coef, true);
    let mut x = layout
        .flatten(fit.model.coef.view(), fit.model.intercept.view())
        .expect("rotation keeps the shape");
    // The difference of two columns may have too few digits for the weights that it needs.
    let value = risk::evaluate(rows, &settings.loss, settings.lam, &x)?.value;
    if fit.stop == Stop::Converged
        && !plan::tolerance(settings, None)
            .accepts(value - fit.objective, value - settings.loss.offset())
    {
        fit.stop = Stop::Stalled;
    }
    if let Some(last) = fit.history.last_mut() {
        last.objective = value;
    }
    layout.move_origin(&mut x, -1.0, origin);
    layout.centre_scores(&mut x);
    let gap = fit.gap.map(|gap| gap + (value - fit.objective).abs());
    Ok(Fit { model: layout.unflatten(&x), objective: value, gap, ..fit })
}

/// Trains on any source of rows, whose origin must be zero if no intercept is fitted.
pub fn fit_source(
    source: &dyn RowSource,
    settings: &Settings,
    start: Option<WarmStart<'_>>,
    watcher: Watcher<'_>,
) -> Result<Fit> {
    check(source, settings)?;
    if !settings.net.is_ridge() {
        return sparse::fit(source, settings, start, watcher);
    }
    let _pool = source.in_memory().pool.enter();
    let origin = source.in_memory().origin.point();
    let monitor = Monitor::new(source.shape().rows.max(1), settings.max_iter, watcher);
    let own_covariance = Covariance::default();
    let mut context = context(source, settings, &own_covariance, &monitor)?;

    let start = start.map(|start| flattened(start, context.penalty, origin)).transpose()?;
    let mut end = solve(source, &context, settings, start)?;
    // Single precision must have found the minimum, and must agree with double on its value.
    if context.precision == Precision::Single {
        let exact = Problem::new(source, context.weight, &context)
            .objective(&settings.loss)
            .exact_value(&end.x)?;
        let agrees = (exact - end.objective).abs() <= plan::tolerance(settings, None).gap(exact);
        // The bound is no more exact than the value.
        let (bound, error) = (monitor.take_proof(), (exact - end.objective).abs());
        end.objective = exact;
        if end.stop != Stop::Limit && !(end.stop == Stop::Converged && agrees) {
            context.precision = Precision::Double;
            end = solve(source, &context, settings, Some(end.x))?;
        } else if let Some(bound) = bound {
            monitor.prove(bound - error - f64::from(f32::EPSILON) * exact);
        }
    }
    // Rows that are too large to square do no harm as long as the loss is flat on them.
    if !end.objective.is_finite() || end.stop != Stop::Converged {
        context.columns.require_squares()?;
    }
    Ok(conclude(end, origin, settings, &context))
}

/// Takes the first pass, and picks the precision. `own` serves unless fits share a covariance.
pub(super) fn context<'a>(
    source: &dyn RowSource,
    settings: &'a Settings,
    own: &'a Covariance,
    monitor: &'a Monitor<'a>,
) -> Result<Context<'a>> {
    let (shape, narrow) = (source.shape(), source.in_memory().matrix.is_narrow());
    let penalty = settings.penalty(shape);
    let covariance = settings.covariance.as_deref().map_or((own, false), |shared| (shared, true));
    let mut context = Context::new(source, penalty, covariance, monitor)?;
    context.precision = plan::precision(shape, narrow, context.columns.variance_range(), settings);
    Ok(context)
}

/// The fit that ended there, on rows that were read relative to `origin`.
pub(super) fn conclude(
    end: End,
    origin: &[f64],
    settings: &Settings,
    context: &Context<'_>,
) -> Fit {
    let (End { mut x, stop, objective, predicted_shares }, loss) = (end, &settings.loss);
    let layout = context.penalty.layout;
    layout.move_origin(&mut x, -1.0, origin);
    context.penalty.centre_scores(&mut x);
    let gap = context.monitor.take_proof().map(|bound| (objective - bound).max(0.0));
    let gap = gap.map(|gap| gap + ROUNDING * objective);
    let (passes, mut history) = context.monitor.conclude(loss.name(), objective);
    for record in history.iter_mut().filter(|record| record.stage.loss == loss.name()) {
        record.objective += loss.offset();
    }
    let (model, class_shares) = (layout.unflatten(&x), context.class_shares.clone());
    let objective = objective + loss.offset();
    Fit { model, objective, gap, stop, passes, history, class_shares, predicted_shares }
}

/// Where a search or a warm start ended.
pub(super) struct End {
    pub x: Vec<f64>,
    pub stop: Stop,
    pub objective: f64,
    pub predicted_shares: Vec<f64>,
}

fn solve(
    source: &dyn RowSource,
    context: &Context<'_>,
    settings: &Settings,
    start: Option<Vec<f64>>,
) -> Result<End> {
    let all = Stage::new(Problem::new(source, context.weight, context), settings, false);
    let (end, stop) = match start {
        Some(start) => starts::resume(&all, settings, start)?,
        None => starts::search(&all, settings)?,
    };
    let (mut x, own) = (end.x, all.problem.objective(&settings.loss));
    place_intercept(source, settings, &own, &mut x)?;
    Ok(End { objective: own.value(&x)?, predicted_shares: own.predicted(&x)?, x, stop })
}

/// Sets the intercept, if the loss leaves it open.
pub(super) fn place_intercept(
    source: &dyn RowSource,
    settings: &Settings,
    objective: &Evaluator<'_>,
    x: &mut [f64],
) -> Result<()> {
    if settings.loss.profile().pairwise && settings.fit_intercept {
        let shift = balanced_intercept(source.in_memory(), &objective.scores(x)?);
        source.shape().layout().intercepts_mut(x)[0] += shift;
    }
    Ok(())
}

/// A warm start as the solvers see it: flat, and relative to `origin`.
pub(super) fn flattened(
    (coef, intercept): WarmStart<'_>,
    penalty: Penalty,
    origin: &[f64],
) -> Result<Vec<f64>> {
    let layout = penalty.layout;
    let Some(mut x) = layout.flatten(coef, intercept) else {
        return Err(Error::Data(
            "the warm start has other columns or classes than the data".into(),
        ));
    };
    x.iter()
        .try_for_each(|&entry| require("each entry of the warm start", entry, true, "finite"))?;
    layout.move_origin(&mut x, 1.0, origin);
    penalty.centre_scores(&mut x);
    if !penalty.fit_intercept {
        layout.intercepts_mut(&mut x).fill(0.0);
    }
    Ok(x)
}

/// Refuses settings that cannot work on these rows.
fn check(source: &dyn RowSource, settings: &Settings) -> Result<()> {
    settings.check()?;
    settings.net.check_layout(source.shape().layout())?;
    let (loss, shape, local) = (&settings.loss, source.shape(), source.local().is_some());
    let (name, profile) = (loss.name(), loss.profile());
    // At zero every joint margin is −ln(classes − 1).
    let flat_at_zero =
        shape.classes > 2 && loss.slopes(&[-((shape.classes - 1) as f64).ln()]) == [0.0];
    let refusal = if shape.classes > 2 && !loss.has_joint_margin() {
        format!("loss '{name}' has no joint margin; train each class against the rest")
    } else if settings.init == Init::Zero && flat_at_zero {
        format!(
            "loss '{name}' is flat at zero with this many classes, so init='zero' cannot move; use init='auto'"
        )
    } else if profile.pairwise && !local {
        format!("loss '{name}' is not a sum over rows, so it needs all rows in one process")
    } else if let (Solver::Dual, Some(need)) =
        (settings.solver, plan::dual_obstacle(&profile, shape, local, settings))
    {
        format!("solver='dual' needs {need}; use solver='auto'")
    } else {
        return Ok(());
    };
    Err(Error::Incompatible(refusal))
}
