//! The entry points of a fit, with all that comes before and after the minimisation.
//!
//! [`fit`] merges repeated rows, centres the columns and rotates those that nearly cancel.
//! [`fit_source`] checks the settings, measures the columns, makes the [`Plan`] and runs it. The
//! model is then mapped back to the caller's columns.

use std::collections::BTreeSet;

use ndarray::{ArrayView1, ArrayView2};

use super::path::{Path, PathState};
use super::plan::{self, Plan};
use super::search;
use super::settings::{Init, Settings, Solver};
use super::stage::Stage;
use crate::data::{Covariance, Moments, Origin, Precision, Rotation, Rows};
use crate::error::{Error, Result, require};
use crate::head::balanced_intercept;
use crate::model::Model;
use crate::monitor::{Monitor, Progress, Watcher};
use crate::objective::ROUNDING;
use crate::risk::{self, Context, Penalty, Problem, RowSource};
use crate::solver::Stop;

/// A trained model, and how it was found.
#[derive(Clone, Debug)]
pub struct Fit {
    /// The model.
    pub model: Model,
    /// The objective at `model`.
    pub objective: f64,
    /// The duality gap: an upper bound on `objective` minus the minimum. `None` if the fit found no
    /// certificate.
    pub gap: Option<f64>,
    /// Why the last stage ended.
    pub stop: Stop,
    /// Rows read, divided by the number of rows.
    pub passes: f64,
    /// One record for each iteration.
    pub history: Vec<Progress>,
    /// For each class, its fraction of the total sample weight.
    pub class_shares: Vec<f64>,
    /// For each class, the fraction of the total sample weight that the model predicts as that
    /// class.
    pub predicted_shares: Vec<f64>,
    /// The names of the special methods that the fit used, such as "samples" or "rotation".
    pub routes: BTreeSet<&'static str>,
}

/// The `coef` and `intercept` of a [`Model`] to go on from. It overrides [`Settings::init`].
pub type WarmStart<'a> = (ArrayView2<'a, f64>, ArrayView1<'a, f64>);

/// Work that a fit can reuse from other fits, and its progress callback. The default has neither.
#[derive(Clone, Copy)]
pub struct FitOptions<'a> {
    /// A model to warm-start from.
    pub start: Option<WarmStart<'a>>,
    /// Lets several fits on one matrix compute its principal axes once.
    pub covariance: Option<&'a Covariance>,
    /// Lets a fit under an elastic net warm-start from the fit at the previous λ.
    pub path: Option<&'a Path>,
    /// Called with the progress. It cancels the fit by returning an error.
    pub watcher: Watcher<'a>,
}

impl Default for FitOptions<'_> {
    fn default() -> Self {
        Self { start: None, covariance: None, path: None, watcher: &|_| Ok(()) }
    }
}

/// Trains on rows in memory.
pub fn fit(rows: Rows<'_>, settings: &Settings, options: FitOptions<'_>) -> Result<Fit> {
    let settings = &settings.for_classes(rows.shape);
    let (_pool, thresholds) = (rows.pool.enter(), &settings.thresholds);
    let may_merge = plan::merges_repeats(rows.shape, settings);
    let merged = may_merge.then(|| rows.without_repeats(thresholds.repeated_fraction)).flatten();
    let route = merged.as_ref().map(|_| "merged repeats");
    let rows = merged.unwrap_or(rows);
    let origin = match options.path.filter(|_| !settings.net.is_ridge()) {
        Some(path) => path.state().origin.get_or_insert_with(|| origin(&rows, settings)).clone(),
        None => origin(&rows, settings),
    };
    let rows = rows.with_origin(origin);
    let mut fit = match fit_rotated(&rows, settings, options)? {
        Some(fit) => fit,
        None => fit_source(&rows, settings, options)?,
    };
    fit.routes.extend(route);
    Ok(fit)
}

/// The first λ of a regularisation path, often called λ_max: below it, the first penalised weight
/// becomes nonzero. It is 0 under the penalty ‖w‖².
pub fn first_lam(rows: Rows<'_>, settings: &Settings, watcher: Watcher<'_>) -> Result<f64> {
    let _pool = rows.pool.enter();
    check(&rows, settings)?;
    // This λ is so large that every weight with an L1 penalty stays at zero.
    let settings = &Settings { lam: 1e100, ..settings.for_classes(rows.shape) };
    let (rows, covariance) = (centred(rows, settings), Covariance::for_fits(1));
    let monitor = Monitor::new(rows.shape.rows.max(1), settings.max_iter, watcher);
    let moments = Context::first_pass(&rows, &monitor)?;
    let context = context((&rows, &moments), settings, &covariance, &monitor);
    context.columns.require_squares()?;
    let plan = Plan::new(&context, rows.shape.rows, settings, true);
    search::first_lam(&Stage::of_all(&rows, &context, &plan))
}

/// The same rows, read relative to the [`origin`] that suits these settings.
pub(super) fn centred<'a>(rows: Rows<'a>, settings: &Settings) -> Rows<'a> {
    let origin = origin(&rows, settings);
    rows.with_origin(origin)
}

/// The point to subtract from every row. Only an intercept can absorb that shift, so without one
/// the point is zero.
fn origin(rows: &Rows<'_>, settings: &Settings) -> Origin {
    match (settings.fit_intercept, settings.net.is_ridge()) {
        (false, _) => Origin::zero(rows.shape.columns),
        (true, true) => rows.centre(),
        (true, false) => rows.rough_centre(),
    }
}

/// Trains on a rotated copy of `rows` if some of their columns nearly cancel, and checks the
/// objective of the result on the original rows. `None` if no rotation was applied.
fn fit_rotated(
    rows: &Rows<'_>,
    settings: &Settings,
    options: FitOptions<'_>,
) -> Result<Option<Fit>> {
    let condition = settings.thresholds.rotation_condition;
    let find = || Rotation::find(rows, settings.lam, settings.fit_intercept, condition);
    let Some(rotation) = settings.net.is_ridge().then(find).flatten() else { return Ok(None) };
    rows.require_finite()?;
    let Some(rotated) = rotation.apply(rows, &|| (options.watcher)(&Progress::default()))? else {
        return Ok(None);
    };
    let (layout, origin) = (rows.shape.layout(), rows.origin.point());
    let penalty = settings.penalty(rows.shape);
    let start = options.start.map(|start| flattened(start, penalty, origin)).transpose()?;
    let mut start = start.map(|x| layout.unflatten(&x));
    if let Some(start) = &mut start {
        rotation.turn(&mut start.coef, false);
    }
    let start = start.as_ref().map(|start| (start.coef.view(), start.intercept.view()));
    let options = FitOptions { start, watcher: options.watcher, ..FitOptions::default() };
    let mut fit = fit_source(&centred(rotated, settings), settings, options)?;
    fit.routes.insert("rotation");

    rotation.turn(&mut fit.model.coef, true);
    let mut x = layout
        .flatten(fit.model.coef.view(), fit.model.intercept.view())
        .expect("rotation keeps the shape");
    // The original columns may have too few digits in their difference for the large weights that
    // it needs, so the objective on them can be higher than on the rotated copy.
    let value = risk::evaluate(rows, &settings.loss, settings.lam, &x)?.value;
    if fit.stop == Stop::Converged
        && !plan::tolerance(settings).accepts(value - fit.objective, value - settings.loss.offset())
    {
        fit.stop = Stop::Stalled;
    }
    if let Some(last) = fit.history.last_mut() {
        last.objective = value;
    }
    layout.move_origin(&mut x, -1.0, origin);
    layout.centre_scores(&mut x);
    let gap = fit.gap.map(|gap| gap + (value - fit.objective).abs());
    Ok(Some(Fit { model: layout.unflatten(&x), objective: value, gap, ..fit }))
}

/// Trains on any source of rows, whose origin must be zero if no intercept is fitted.
pub fn fit_source(
    source: &dyn RowSource,
    settings: &Settings,
    options: FitOptions<'_>,
) -> Result<Fit> {
    let settings = &settings.for_classes(source.shape());
    check(source, settings)?;
    let (shape, in_memory) = (source.shape(), source.in_memory());
    let (_pool, origin) = (in_memory.pool.enter(), in_memory.origin.point());
    let monitor = Monitor::new(shape.rows.max(1), settings.max_iter, options.watcher);
    let (path, lone_path) = (options.path.filter(|_| !settings.net.is_ridge()), Path::default());
    let (mut state, unshared) = (path.unwrap_or(&lone_path).state(), Covariance::for_fits(1));

    let moments = state.moments.take().map_or_else(|| Context::first_pass(source, &monitor), Ok)?;
    let covariance = options.covariance.unwrap_or(&unshared);
    let mut context = context((source, &moments), settings, covariance, &monitor);
    state.moments = path.map(|_| moments);
    let plan = Plan::new(&context, in_memory.shape.rows, settings, path.is_some());
    state.memory.keeps_copy = path.is_some_and(|path| !path.is_one_of_many);

    let start = options.start.map(|start| flattened(start, context.penalty, origin)).transpose()?;
    let mut end = solve(source, &context, &plan, start, &mut state)?;
    // A fit in single precision is kept only if it converged and its objective agrees with the
    // value in double precision. Otherwise it continues in double precision, unless it has reached
    // the iteration limit.
    if context.precision == Precision::Single {
        monitor.took("single precision");
        let exact = Problem::new(source, context.weight, &context)
            .objective(&settings.loss)
            .exact_value(&end.x)?;
        let agrees = (exact - end.objective).abs() <= plan::tolerance(settings).gap(exact);
        // The lower bound has the same rounding errors as the objective, so it is lowered by them.
        let (bound, error) = (monitor.take_bound(), (exact - end.objective).abs());
        end.objective = exact;
        if end.stop != Stop::Limit && !(end.stop == Stop::Converged && agrees) {
            context.precision = Precision::Double;
            end = solve(source, &context, &plan, Some(end.x), &mut PathState::default())?;
        } else if let Some(bound) = bound {
            // The rounding errors of a score grow with the terms that it sums.
            let size = 1.0 + context.columns.largest_score(context.penalty.layout, &end.x);
            monitor.record_bound(bound - error - f64::from(f32::EPSILON) * size * exact);
        }
    }
    // Entries whose squares overflow do no harm as long as the loss is flat on their rows, so they
    // are reported only if the fit has failed.
    if !end.objective.is_finite() || end.stop != Stop::Converged {
        context.columns.require_squares()?;
    }
    Ok(conclude(end, origin, settings, &context))
}

/// The context of a fit on rows with these moments, in the precision that suits them.
pub(super) fn context<'a>(
    (source, moments): (&dyn RowSource, &Moments),
    settings: &Settings,
    covariance: &'a Covariance,
    monitor: &'a Monitor<'a>,
) -> Context<'a> {
    let (shape, narrow) = (source.shape(), source.in_memory().matrix.is_narrow());
    let penalty = settings.penalty(shape);
    let mut context =
        Context::new((source, moments), penalty, covariance, settings.thresholds, monitor);
    context.precision = plan::precision(shape, narrow, context.columns.variance_range(), settings);
    context
}

/// Builds the [`Fit`] from a solution on rows that were read relative to `origin`. It undoes that
/// shift, and adds back the loss's constant offset, which the solvers leave out.
pub(super) fn conclude(
    end: Solution,
    origin: &[f64],
    settings: &Settings,
    context: &Context<'_>,
) -> Fit {
    let (Solution { mut x, stop, objective, predicted_shares }, loss) = (end, &settings.loss);
    let layout = context.penalty.layout;
    layout.move_origin(&mut x, -1.0, origin);
    context.penalty.centre_scores(&mut x);
    let gap = context.monitor.take_bound().map(|bound| (objective - bound).max(0.0));
    let gap = gap.map(|gap| gap + ROUNDING * objective);
    let (passes, mut history) = context.monitor.conclude(loss.name(), objective);
    for record in history.iter_mut().filter(|record| record.stage.loss == loss.name()) {
        record.objective += loss.offset();
    }
    let (model, class_shares) = (layout.unflatten(&x), context.class_shares.clone());
    let (objective, routes) = (objective + loss.offset(), context.monitor.routes());
    Fit { model, objective, gap, stop, passes, history, class_shares, predicted_shares, routes }
}

/// Where a search or a warm start ended.
pub(super) struct Solution {
    pub x: Vec<f64>,
    pub stop: Stop,
    pub objective: f64,
    pub predicted_shares: Vec<f64>,
}

/// Runs the plan, from `start` if there is one, and evaluates the resulting model on all rows.
fn solve(
    source: &dyn RowSource,
    context: &Context<'_>,
    plan: &Plan<'_>,
    start: Option<Vec<f64>>,
    state: &mut PathState,
) -> Result<Solution> {
    let (all, settings) = (Stage::of_all(source, context, plan), plan.settings);
    let (end, stop) = state.advance(&all, start)?;
    let (mut x, evaluator) = (end.x, all.problem.objective(&settings.loss));
    // A pairwise loss does not depend on the intercept, so the intercept is chosen afterwards.
    if settings.loss.profile().pairwise && settings.fit_intercept {
        let shift = balanced_intercept(source.in_memory(), &evaluator.scores(&x)?);
        source.shape().layout().intercepts_mut(&mut x)[0] += shift;
    }
    Ok(Solution { objective: all.value(&x)?, predicted_shares: evaluator.predicted(&x)?, x, stop })
}

/// Converts a warm start to the form that the solvers use: one flat vector, for rows that are read
/// relative to `origin`.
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
    } else if let (Solver::Dual, Some(need)) = (
        settings.solver,
        plan::dual_obstacle(&profile, shape, local, (settings.solver, settings.lam)),
    ) {
        format!("solver='dual' needs {need}; use solver='auto'")
    } else {
        return Ok(());
    };
    Err(Error::Incompatible(refusal))
}
