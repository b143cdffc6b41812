//! The strategy of a fit: its samples, its starts and its solvers.
//!
//! This module compares the problem with the [`Thresholds`], and reads no row. The rest runs the plan.

use super::settings::{Init, Settings, Solver};
use super::task::Estimate;
use crate::data::{Precision, Shape};
use crate::head::Support;
use crate::loss::{Conjugate, Profile};
use crate::risk::{Context, LOGISTIC_CURVATURE, cost, has_cheap_hessian};
use crate::solver::{Method, Tolerance};
use crate::thresholds::Thresholds;

/// Each sample holds this many times the rows of the one before.
const GROWTH: usize = 4;
/// A sample's optimum is off by about its degrees of freedom over its rows. It is solved to this fraction of that.
const SAMPLE_PRECISION: f64 = 0.03;
/// Objectives below this count as zero, as on separable data without a penalty.
const NEGLIGIBLE: f64 = 1e-9;
/// Without a cheap Hessian, sparse rows take this many times the passes to try every start.
const SPARSE_SLOWDOWN: f64 = 8.0;
/// On large data, local minima differ by a thousand times the default tolerance, and the last digits
/// of one cost most of a fit. So it is solved to this multiple of the tolerance, with two classes and
/// with more. The quasisecant method understates what is left, and always takes the first.
const LOCAL_MULTIPLES: [f64; 2] = [3.0, 20.0];

/// How one fit goes about its work.
pub(super) struct Plan<'a> {
    pub settings: &'a Settings,
    /// The shape of all rows.
    shape: Shape,
    /// The unknowns that the rows decide, rather than the penalty.
    freedom: usize,
    /// Whether a few columns hold most of the variance. They make all rows look alike to a dual, and
    /// a block preconditioner takes them out.
    is_table: bool,
    /// Whether the fit is one of a path of λ, whose ends need no certificate.
    pub is_rough: bool,
    /// Whether an estimate of its distance from a local minimum may end a bounded loss's descent.
    pub trusts_estimates: bool,
    /// The sizes of nested samples to solve before all rows, the largest first.
    pub samples: Vec<usize>,
    /// The starts are ranked on the first sample that has this many rows, or else on all rows.
    pub ranking_rows: usize,
    /// Whether that is cheap enough to try each start, whatever the others have found.
    pub tries_every_start: bool,
    /// Whether the starts include the paper's, which is found on all rows.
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
    /// The same on a loss whose kinks are smoothed ever less.
    Smoothing { working_sets: bool },
    /// The same with a multiplier for each row, which centres its smoothing.
    Multipliers,
    /// The quasisecant method.
    Quasisecant(Method),
    /// Proximal Newton steps, for an elastic net.
    Proximal,
}

impl<'a> Plan<'a> {
    /// For the rows of a context, of which `in_memory` are in this process for samples to be drawn from.
    pub fn new(
        context: &Context<'_>,
        in_memory: usize,
        settings: &'a Settings,
        is_rough: bool,
    ) -> Self {
        let few = settings.thresholds.block_columns as usize;
        let is_table = settings.net.is_ridge() && context.columns.is_table(few);
        let profile = settings.loss.profile();
        // The rows of a hinge gather on its kink. Smoothed, it is curved as much as this there.
        let of_kink = 0.5 / Estimate::OTHER_LOSS;
        let curvature =
            if profile.convex && !profile.smooth() { of_kink } else { LOGISTIC_CURVATURE };
        // Other wide data goes to the dual, which cannot go on from a sample's model.
        let freedom = match is_table {
            true => context.degrees_of_freedom(curvature),
            false => context.shape.unknowns(),
        };
        Self { is_table, is_rough, ..Self::of_shape(context.shape, freedom, in_memory, settings) }
    }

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
        let sizes = std::iter::successors(Some(in_memory / GROWTH), |size| Some(size / GROWTH));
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
            LOCAL_MULTIPLES[usize::from(shape.classes > 2 && is_automatic)]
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

    /// The routes to try, among those that the head supports. Each goes on from where the last stalled.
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
        // However wide a table is, samples show that few of its weights are free. And with rows
        // enough for its block, one smooth score takes a fifth of the dual's passes.
        let fills_block = shape.rows as f64 >= thresholds.sample_rows && shape.scores() == 1;
        let suits_primal = !self.samples.is_empty() || (profile.smooth() && fills_block);
        let is_wide = shape.columns > shape.rows && !(self.is_table && suits_primal);
        let suits_dual = (is_wide || is_text) && patience > 0;
        let dual = (suits_dual && (has_dual || has_joint_dual)).then_some(Route::Dual { patience });
        // Only Newton steps can follow the narrow parabolas of smoothing without multipliers. But a
        // descent that ends on an estimate needs none so narrow.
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
    Tolerance { relative: settings.tol, floor: NEGLIGIBLE }
}

/// Whether trying every start on all such rows is soon over.
fn is_small(shape: Shape, thresholds: &Thresholds) -> bool {
    let is_slow = shape.is_sparse() && !has_cheap_hessian(shape, thresholds);
    cost::pass(shape) * if is_slow { SPARSE_SLOWDOWN } else { 1.0 } <= thresholds.small_pass
}

/// Whether the quasisecant method can take thousands of steps in a metric of every pair of unknowns.
pub(super) fn affords_thorough_runs(shape: Shape, thresholds: &Thresholds) -> bool {
    cost::pass(shape) + (shape.unknowns() as f64).powi(2) <= thresholds.thorough_step
}

/// Whether so many rows lie near each kink that no single one matters to a step.
pub(super) fn is_as_good_as_smooth(shape: Shape, thresholds: &Thresholds) -> bool {
    shape.rows as f64 >= thresholds.smooth_rows_per_unknown * shape.unknowns() as f64
}

/// Whether such rows are few enough to be worth a basis of their span, in which they are dense.
pub(super) fn has_small_row_space(shape: Shape, thresholds: &Thresholds) -> bool {
    shape.rows as f64 <= thresholds.row_space_rows && 2 * shape.rows * shape.rows <= shape.entries
}

/// Whether to look for repeated rows. That costs a sort, which only passes with many classes dwarf.
pub(super) fn merges_repeats(shape: Shape, settings: &Settings) -> bool {
    settings.solver == Solver::Auto && shape.scores() > 1 && !is_small(shape, &settings.thresholds)
}

/// Single precision serves several scores on dense, centred rows that it holds exactly, if their
/// variances lie within its range and the tolerance is above its rounding errors.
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

/// What the dual solver needs and this problem lacks. Only the automatic choice sends `logistic`
/// there, because it can turn to the primal when the ascent is slow.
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

/// Whether many classes have sparse rows, and at most a few dual variables for each weight.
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
