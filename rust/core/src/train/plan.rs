//! The strategy of a fit: its samples, its starts and its solvers.
//!
//! This module only decides: it compares the shape and the column statistics with the
//! [`Thresholds`], and reads no row. `search` and `stage` carry out the plan.

use super::settings::{Init, Settings, Solver};
use super::task::Estimate;
use crate::data::{Precision, Shape};
use crate::head::Support;
use crate::loss::{Conjugate, Profile};
use crate::risk::{Context, LOGISTIC_CURVATURE, cost, has_cheap_hessian};
use crate::solver::{Method, Tolerance};
use crate::thresholds::Thresholds;

/// Each sample holds this many times the rows of the one before.
const SAMPLE_GROWTH: usize = 4;
/// The minimiser on a sample misses the minimum on all rows by a relative error of about (degrees
/// of freedom) / (rows in the sample). The sample's tolerance is this fraction of that error, since
/// a closer solution would be wasted.
const SAMPLE_PRECISION: f64 = 0.03;
/// Objectives below this count as zero, as on separable data without a penalty.
const NEGLIGIBLE_OBJECTIVE: f64 = 1e-9;
/// Trying every start takes about this many times as many passes on sparse rows without a cheap
/// Hessian, so such data must be that much smaller to count as small.
const SPARSE_SLOWDOWN: f64 = 8.0;
/// Factors on the tolerance of a bounded loss on large data: for two classes, and for more. There,
/// local minima differ by a thousand times the default tolerance, and the last digits of one cost
/// most of a fit. The quasisecant method underestimates its distance from the minimum, so it always
/// takes the first factor.
const LOCAL_TOLERANCE_FACTORS: [f64; 2] = [3.0, 20.0];

/// The choices that hold for a whole fit: sample sizes, starts, tolerances and solvers.
pub(super) struct Plan<'a> {
    pub settings: &'a Settings,
    /// The shape of all rows.
    shape: Shape,
    /// The effective degrees of freedom: how many unknowns the rows determine, rather than the
    /// penalty. Unless the data `is_table`, all unknowns count.
    freedom: usize,
    /// Whether a few columns hold most of the variance, as in tabular data. Such columns make the
    /// rows nearly parallel, which slows dual coordinate ascent, while the primal solver's block
    /// preconditioner removes their effect.
    is_table: bool,
    /// Whether the fit is part of a regularisation path, whose models need no duality gap.
    pub is_rough: bool,
    /// Whether a descent on a bounded loss may stop on an estimate of its distance from a local
    /// minimum, without confirming it.
    pub trusts_estimates: bool,
    /// The sizes of nested samples to solve before all rows, the largest first.
    pub samples: Vec<usize>,
    /// The starts are ranked on the first sample that has this many rows, or else on all rows.
    pub ranking_rows: usize,
    /// Whether descents on the rows that rank the starts are cheap enough to try every start,
    /// whatever the earlier starts have found.
    pub tries_every_start: bool,
    /// Whether the starts include the hinge solution (the paper's Algorithm 3), which is fitted on
    /// all rows.
    pub tries_hinge_start: bool,
    /// How closely to solve all rows.
    tolerance: Tolerance,
}

/// A way to minimise one loss on one set of rows.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Route {
    /// Dual coordinate ascent, until `patience` epochs fail to halve the gap.
    Dual { patience: usize },
    /// Quasi-Newton steps on a smooth loss.
    QuasiNewton,
    /// Quasi-Newton steps on a loss whose kinks are smoothed over a shrinking width. With
    /// `working_sets`, only the rows near a kink are solved for.
    Smoothing { working_sets: bool },
    /// The method of multipliers: as `Smoothing`, but each row has a Lagrange multiplier that
    /// centres its smoothing.
    Multipliers,
    /// The quasisecant method.
    Quasisecant(Method),
    /// Proximal Newton steps, for an elastic net.
    Proximal,
}

impl<'a> Plan<'a> {
    /// Plans a fit on the rows of `context`. `in_memory` is the number of them that this process
    /// holds, and so can draw samples from.
    pub fn new(
        context: &Context<'_>,
        in_memory: usize,
        settings: &'a Settings,
        is_rough: bool,
    ) -> Self {
        let few = settings.thresholds.block_columns as usize;
        let is_table = settings.net.is_ridge() && context.columns.is_table(few);
        let profile = settings.loss.profile();
        // The margins of a hinge gather at its kink, where smoothing of width μ gives the curvature
        // 1 / (2μ).
        let kink_curvature = 0.5 / Estimate::OTHER_LOSS;
        let curvature =
            if profile.convex && !profile.smooth() { kink_curvature } else { LOGISTIC_CURVATURE };
        // Only a table gets the smaller count, which allows more samples. Other wide data goes to
        // the dual, which cannot warm-start from a sample's model.
        let freedom = match is_table {
            true => context.degrees_of_freedom(curvature),
            false => context.shape.unknowns(),
        };
        Self { is_table, is_rough, ..Self::of_shape(context.shape, freedom, in_memory, settings) }
    }

    /// The part of the plan that needs no column statistics beyond the degrees of `freedom`.
    fn of_shape(shape: Shape, freedom: usize, in_memory: usize, settings: &'a Settings) -> Self {
        let thresholds = &settings.thresholds;
        let (is_automatic, is_ridge) = (settings.solver == Solver::Auto, settings.net.is_ridge());
        // The default solver finds the starts, whichever solver goes on from them on all rows.
        let has_starts = settings.init == Init::Auto && !settings.loss.profile().convex;
        let rows_per_entry = shape.rows as f64 / shape.entries.max(1) as f64;
        let fewest = thresholds
            .sample_rows
            .max(thresholds.sample_rows_per_unknown * freedom as f64)
            .max(thresholds.sample_entries_per_column * shape.columns as f64 * rows_per_entry);
        let sizes = std::iter::successors(Some(in_memory / SAMPLE_GROWTH), |size| {
            Some(size / SAMPLE_GROWTH)
        });
        let is_useful = |&size: &usize| {
            (is_automatic || has_starts) && is_ridge && size as f64 >= fewest.max(1.0)
        };
        let samples: Vec<_> = sizes.take_while(is_useful).collect();

        let ranking_rows = if is_automatic { thresholds.rows_to_rank(freedom) } else { usize::MAX };
        let stages = samples.iter().rev().chain([&in_memory]);
        let ranked = stages.copied().find(|&rows| rows >= ranking_rows).unwrap_or(shape.rows);
        let ranking_pass = cost::pass(shape) * ranked as f64 / shape.rows as f64;
        let is_small = is_small(shape, thresholds);
        let tries_every_start =
            is_ridge && (is_small || ranking_pass <= thresholds.small_sample_pass);

        let can_estimate =
            matches!(settings.solver, Solver::Auto | Solver::Plain(Method::Variable));
        let is_exact = settings.loss.profile().convex || !can_estimate || is_small;
        let multiple = if is_exact {
            1.0
        } else {
            LOCAL_TOLERANCE_FACTORS[usize::from(shape.classes > 2 && is_automatic)]
        };
        Self {
            settings,
            shape,
            freedom,
            is_table: false,
            is_rough: false,
            trusts_estimates: !is_exact && settings.tol >= thresholds.estimated_tol,
            samples,
            ranking_rows,
            tries_every_start,
            tries_hinge_start: tries_every_start && ranked == shape.rows,
            tolerance: tolerance(settings).times(multiple),
        }
    }

    /// How closely to solve all rows, or a sample of this many.
    pub fn tolerance(&self, sample: Option<usize>) -> Tolerance {
        let error = sample.map_or(0.0, |rows| self.freedom as f64 / rows as f64);
        self.tolerance.at_least(SAMPLE_PRECISION * error)
    }

    /// The routes to try in order, among those that the head supports. Each starts from the model
    /// at which the previous one stalled.
    pub fn routes(&self, profile: &Profile, solver: Solver, support: Support) -> Vec<Route> {
        let (shape, lam, thresholds) = (self.shape, self.settings.lam, &self.settings.thresholds);
        let has_dual = dual_obstacle(profile, shape, support.dual, (solver, lam)).is_none();
        match solver {
            _ if !self.settings.net.is_ridge() => return vec![Route::Proximal],
            Solver::Plain(method) => return vec![Route::Quasisecant(method)],
            Solver::Dual if has_dual => return vec![Route::Dual { patience: usize::MAX }],
            Solver::Auto | Solver::Dual => {}
        }
        let has_joint_dual = support.dual
            && lam > 0.0
            && profile.convex_from().is_some()
            && suits_joint_dual(shape, thresholds);
        let is_text = !thresholds.allows_hessian(shape.unknowns()) && !self.is_table;
        let patience = match profile.smooth() {
            true => thresholds.smooth_dual_epochs as usize,
            false => thresholds.kinked_dual_epochs as usize,
        };
        // A table stays in the primal, however wide it is, in two cases. If it has samples, its
        // degrees of freedom are few. And if it has enough rows to estimate the block
        // preconditioner, a smooth loss of one score takes a fifth of the dual's passes.
        let fills_block = shape.rows as f64 >= thresholds.sample_rows && shape.scores() == 1;
        let suits_primal = !self.samples.is_empty() || (profile.smooth() && fills_block);
        let is_wide = shape.columns > shape.rows && !(self.is_table && suits_primal);
        let suits_dual = (is_wide || is_text) && patience > 0;
        let dual = (suits_dual && (has_dual || has_joint_dual)).then_some(Route::Dual { patience });
        // Without multipliers the smoothing must become very narrow, which is so ill-conditioned
        // that only steps with the Hessian make progress. A descent that stops on an estimate ends
        // before the smoothing is that narrow, so it needs neither.
        let has_newton_steps = support.working_sets && has_cheap_hessian(shape, thresholds);
        let is_estimated = self.trusts_estimates && !profile.convex;
        let primal = if profile.smooth() {
            Route::QuasiNewton
        } else if support.multipliers && !has_newton_steps && !is_estimated {
            Route::Multipliers
        } else {
            let is_large = shape.entries as f64 >= thresholds.working_set_entries;
            let is_smooth_enough = is_estimated && is_as_good_as_smooth(shape, thresholds);
            let pays = is_large && !is_smooth_enough && (has_newton_steps || !support.multipliers);
            Route::Smoothing { working_sets: support.working_sets && pays }
        };
        dual.into_iter().chain([primal, Route::Quasisecant(Method::Variable)]).collect()
    }
}

/// The tolerance that the user asked for.
pub(super) fn tolerance(settings: &Settings) -> Tolerance {
    Tolerance { relative: settings.tol, floor: NEGLIGIBLE_OBJECTIVE }
}

/// Whether data of this shape is so small that trying every start on all its rows is cheap.
fn is_small(shape: Shape, thresholds: &Thresholds) -> bool {
    let is_slow = shape.is_sparse() && !has_cheap_hessian(shape, thresholds);
    cost::pass(shape) * if is_slow { SPARSE_SLOWDOWN } else { 1.0 } <= thresholds.small_pass
}

/// Whether the quasisecant method can afford thousands of steps that each cost a pass and a product
/// with a full BFGS matrix (unknowns × unknowns).
pub(super) fn affords_thorough_runs(shape: Shape, thresholds: &Thresholds) -> bool {
    cost::pass(shape) + (shape.unknowns() as f64).powi(2) <= thresholds.thorough_step
}

/// Whether so many rows lie near each kink that no single one matters to a step.
pub(super) fn is_as_good_as_smooth(shape: Shape, thresholds: &Thresholds) -> bool {
    shape.rows as f64 >= thresholds.smooth_rows_per_unknown * shape.unknowns() as f64
}

/// Whether the rows are so few and so long that it pays to rewrite them in a basis of their span,
/// where they form a dense square matrix.
pub(super) fn has_small_row_space(shape: Shape, thresholds: &Thresholds) -> bool {
    shape.rows as f64 <= thresholds.row_space_rows && 2 * shape.rows * shape.rows <= shape.entries
}

/// Whether to look for repeated rows and merge them. The search costs a sort, which is negligible
/// only beside the passes of a large fit with many classes.
pub(super) fn merges_repeats(shape: Shape, settings: &Settings) -> bool {
    settings.solver == Solver::Auto && shape.scores() > 1 && !is_small(shape, &settings.thresholds)
}

/// Chooses the precision of the products with X. Single precision needs several scores per row,
/// dense centred rows whose entries `f32` holds exactly (`narrow`), column variances from `least`
/// to `greatest` within its range, and a tolerance above its rounding errors.
pub(super) fn precision(
    shape: Shape,
    narrow: bool,
    (least, greatest): (f64, f64),
    settings: &Settings,
) -> Precision {
    let centred = settings.fit_intercept && shape.entries == shape.rows * shape.columns;
    let in_range = 1e-16 < least && greatest < 1e16;
    let suits = shape.scores() > 1
        && settings.solver == Solver::Auto
        && settings.net.is_ridge()
        && settings.tol >= settings.thresholds.single_precision_tol;
    if narrow && centred && in_range && suits { Precision::Single } else { Precision::Double }
}

/// The first requirement of the two-class dual solver that this problem does not meet, worded for
/// an error message, or `None`. Only `Solver::Auto` uses the dual for `logistic`, because it can
/// turn to the primal when the ascent is slow.
pub(super) fn dual_obstacle(
    profile: &Profile,
    shape: Shape,
    local: bool,
    (solver, lam): (Solver, f64),
) -> Option<&'static str> {
    let known = |form| form != Conjugate::Logistic || solver == Solver::Auto;
    let needs = [
        (profile.conjugate.is_some_and(known), "the loss 'hinge', 'squared_hinge' or 'ramp'"),
        (lam > 0.0, "lam > 0"),
        (shape.classes == 2, "two classes"),
        (local, "all rows in one process"),
    ];
    needs.into_iter().find(|&(met, _)| !met).map(|(_, need)| need)
}

/// Whether to try the multiclass dual: the rows are sparse, the model is too large for a Hessian,
/// and there are at most a few dual variables for each weight.
pub(super) fn suits_joint_dual(shape: Shape, thresholds: &Thresholds) -> bool {
    shape.scores() > 1
        && shape.is_sparse()
        && !thresholds.allows_hessian(shape.unknowns())
        && shape.rows as f64 <= thresholds.joint_dual_rows_per_column * shape.columns as f64
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::loss::Loss;

    fn settings(loss: &str) -> Settings {
        Settings::new(Loss::new(loss, &[]).unwrap(), 1e-3)
    }

    fn dense(rows: usize, columns: usize, classes: usize) -> Shape {
        Shape { rows, columns, classes, entries: rows * columns }
    }

    const BINARY: Support = Support { dual: true, working_sets: true, multipliers: true };
    const JOINT: Support = Support { working_sets: false, ..BINARY };
    const REMOTE: Support = Support { dual: false, working_sets: false, multipliers: false };

    fn first_route(settings: &Settings, shape: Shape, support: Support) -> Route {
        local_plan(shape, settings).routes(&settings.loss.profile(), settings.solver, support)[0]
    }

    fn local_plan(shape: Shape, settings: &Settings) -> Plan<'_> {
        Plan::of_shape(shape, shape.unknowns(), shape.rows, settings)
    }

    #[test]
    fn samples_shrink_by_four_while_they_outnumber_the_unknowns() {
        let samples = |shape| local_plan(shape, &settings("hinge")).samples;
        assert_eq!(samples(dense(160_000, 10, 2)), [40_000, 10_000, 2500]);
        assert_eq!(samples(dense(160_000, 99, 10)), [40_000]);
        assert_eq!(samples(dense(7999, 10, 2)), []);
    }

    #[test]
    fn only_the_automatic_solver_takes_samples() {
        let plain = Settings { solver: Solver::Plain(Method::Classic), ..settings("hinge") };
        assert_eq!(local_plan(dense(160_000, 10, 2), &plain).samples, []);
    }

    #[test]
    fn every_start_is_tried_on_few_rows_or_on_a_small_sample_of_many() {
        let ramp = settings("ramp");
        let tried = |shape| {
            let plan = local_plan(shape, &ramp);
            (plan.tries_every_start, plan.tries_hinge_start)
        };
        assert_eq!(tried(dense(500, 999, 2)), (true, true));
        assert_eq!(tried(dense(1_000_000, 20, 2)), (true, false));
        assert_eq!(tried(dense(60_000, 784, 2)), (false, false));
    }

    #[test]
    fn a_sample_is_solved_less_closely_than_all_rows() {
        let hinge = settings("hinge");
        let plan = local_plan(dense(1_000_000, 99, 2), &hinge);
        assert_eq!(plan.tolerance(None).relative, 1e-6);
        assert!((plan.tolerance(Some(10_000)).relative - 3e-4).abs() < 1e-12);
    }

    #[test]
    fn wide_local_rows_go_to_the_dual_if_the_loss_has_one() {
        let (wide, tall) = (dense(100, 5000, 2), dense(5000, 100, 2));
        let smoothing = |working_sets| Route::Smoothing { working_sets };
        assert!(matches!(first_route(&settings("hinge"), wide, BINARY), Route::Dual { .. }));
        assert_eq!(first_route(&settings("hinge"), tall, BINARY), smoothing(true));
        assert_eq!(first_route(&settings("hinge"), wide, REMOTE), smoothing(false));
        assert_eq!(first_route(&settings("smoothed_01"), wide, BINARY), Route::QuasiNewton);
    }

    #[test]
    fn a_tall_table_stays_in_the_primal_and_a_tall_text_does_not() {
        let (shape, hinge) =
            (Shape { entries: 2_000_000, ..dense(100_000, 5000, 2) }, settings("hinge"));
        let first = |is_table| {
            let plan = Plan { is_table, ..local_plan(shape, &hinge) };
            plan.routes(&hinge.loss.profile(), Solver::Auto, BINARY)[0]
        };
        assert_eq!(first(true), Route::Multipliers);
        assert!(matches!(first(false), Route::Dual { .. }));
    }

    #[test]
    fn many_classes_go_to_the_dual_on_wide_sparse_rows() {
        let (text, vectors) =
            (Shape { entries: 20_000, ..dense(1000, 5000, 10) }, dense(1000, 5000, 10));
        assert!(matches!(first_route(&settings("smoothed_01"), text, JOINT), Route::Dual { .. }));
        assert_eq!(first_route(&settings("psi"), text, JOINT), Route::Multipliers);
        assert!(matches!(first_route(&settings("hinge"), text, REMOTE), Route::Smoothing { .. }));
        assert_eq!(first_route(&settings("hinge"), vectors, JOINT), Route::Multipliers);
    }

    #[test]
    fn single_precision_needs_narrow_centred_rows_and_a_tolerance_that_it_can_meet() {
        let single = |classes, narrow, settings| {
            precision(dense(500, 9, classes), narrow, (1.0, 1.0), &settings) == Precision::Single
        };
        assert!(single(3, true, settings("logistic")));
        assert!(!single(2, true, settings("logistic")));
        assert!(!single(3, false, settings("logistic")));
        assert!(!single(3, true, Settings { fit_intercept: false, ..settings("logistic") }));
        assert!(!single(3, true, Settings { tol: 1e-8, ..settings("logistic") }));
    }

    #[test]
    fn under_the_dual_solver_a_start_without_a_dual_is_still_solved() {
        let dual = Settings { solver: Solver::Dual, ..settings("normalized_sigmoid") };
        assert_eq!(first_route(&dual, dense(100, 10, 2), BINARY), Route::QuasiNewton);
    }
}
