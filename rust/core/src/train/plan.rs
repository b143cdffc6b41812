//! The strategy of a fit, as pure functions of the shape, the loss and the settings.
//!
//! The thresholds that pick samples, starts and solvers stand here. A solver keeps those of its steps.

use super::settings::{Init, Settings, Solver};
use crate::data::{Precision, Shape};
use crate::head::Support;
use crate::loss::{Conjugate, Profile};
use crate::risk::{MOST_FULL, cost, has_cheap_hessian};
use crate::solver::{Method, Tolerance};

/// Each sample holds this many times the rows of the one before.
const GROWTH: usize = 4;
/// The smallest sample worth solving, in rows and in rows for each unknown.
const LEAST_ROWS: usize = 2000;
const LEAST_ROWS_PER_UNKNOWN: usize = 15;
/// A sample's optimum is off by about unknowns / rows. It is solved to this share of that.
const SAMPLE_PRECISION: f64 = 0.01;
/// Objectives below this count as zero, as on separable data without a penalty.
const NEGLIGIBLE: f64 = 1e-9;
/// The tolerance of a descent whose end is one of several to be compared.
pub(super) const ROUGH: f64 = 1e-4;
/// That of a descent whose end is a start for another loss.
pub(super) const OF_START: f64 = 1e-3;
/// The cost of a pass up to which the few hundred of a race take about a second.
const CHEAP_PASS: f64 = 3e6;
/// The same for a sample of larger data, whose fit should not wait for steps too short to spread.
const CHEAP_SAMPLE: f64 = 4e5;
/// On sparse rows without a cheap Hessian, a race takes this many times the passes.
const SPARSE_RACE: f64 = 8.0;
/// On large data, local minima differ by a thousand times the default tolerance, and the last digits
/// of one cost most of a fit. So it is solved to this multiple of the tolerance, with two classes and
/// with more.
const LOCAL_MULTIPLES: [f64; 2] = [3.0, 20.0];
/// With many classes, each row has a dual variable for each. This bounds their memory.
const ROWS_PER_DUAL_COLUMN: usize = 8;
/// The epochs in which a dual must halve its gap. The better the primal would do, the fewer.
const SMOOTH_PATIENCE: usize = 15;
const KINKED_PATIENCE: usize = 100;

/// The rows from which a sample ranks local minima as all rows would.
pub fn race_rows(unknowns: usize) -> usize {
    unknowns.saturating_mul(50).max(10_000)
}

/// The stages of a fit, and where it begins.
#[derive(Debug, PartialEq)]
pub(super) struct Plan {
    /// The sizes of nested samples to solve before all rows, the largest first.
    pub samples: Vec<usize>,
    pub start: Start,
    /// The fit's own loss takes over from its start on the first stage with this many rows.
    pub start_rows: usize,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Start {
    Zero,
    /// The hinge solution.
    Hinge,
    /// The hinge solution and the other starts, of which the lowest end goes on.
    Race,
    /// One path through ever less convex losses.
    Continuation,
}

/// `in_memory` is the shape of the rows that samples can be drawn from, and `all` that of all rows.
pub(super) fn plan(in_memory: Shape, all: Shape, settings: &Settings) -> Plan {
    let (automatic, unknowns) = (settings.solver == Solver::Auto, in_memory.unknowns());
    let least = LEAST_ROWS.max(LEAST_ROWS_PER_UNKNOWN * unknowns);
    let sizes = std::iter::successors(Some(in_memory.rows / GROWTH), |size| Some(size / GROWTH));
    let samples: Vec<_> = sizes.take_while(|&size| automatic && size >= least).collect();
    let start_rows = if settings.init == Init::Hinge { usize::MAX } else { race_rows(unknowns) };
    let stages = samples.iter().rev().chain([&in_memory.rows]);
    let raced = stages.copied().find(|&rows| rows >= start_rows).unwrap_or(all.rows);
    let share = raced as f64 / all.rows as f64;
    let cheap = is_small(all) || share * cost::pass(all) <= CHEAP_SAMPLE;
    let start = match settings.init {
        Init::Zero => Start::Zero,
        Init::Hinge => Start::Hinge,
        Init::Auto if settings.loss.profile().convex => Start::Zero,
        Init::Auto if cheap || !automatic => Start::Race,
        Init::Auto => Start::Continuation,
    };
    Plan { samples, start, start_rows }
}

/// The least tolerance of any descent in a fit of this shape.
pub(super) fn local_tolerance(all: Shape, settings: &Settings) -> f64 {
    let exact = settings.loss.profile().convex || settings.solver != Solver::Auto;
    let multiple = LOCAL_MULTIPLES[usize::from(all.classes > 2)];
    settings.tol * if exact || is_small(all) { 1.0 } else { multiple }
}

/// Whether to look for repeated rows. That costs a sort, which only passes with many classes dwarf.
pub(super) fn merges_repeats(all: Shape, settings: &Settings) -> bool {
    settings.solver == Solver::Auto && all.scores() > 1 && !is_small(all)
}

/// Whether a race on all such rows is soon over.
fn is_small(all: Shape) -> bool {
    let slow = all.is_sparse() && !has_cheap_hessian(all);
    cost::pass(all) * if slow { SPARSE_RACE } else { 1.0 } <= CHEAP_PASS
}

/// How closely to solve all rows, or a sample of this shape.
pub(super) fn tolerance(settings: &Settings, sample: Option<Shape>) -> Tolerance {
    let error = sample.map_or(0.0, |shape| shape.unknowns() as f64 / shape.rows as f64);
    Tolerance { relative: settings.tol, floor: NEGLIGIBLE }.at_least(SAMPLE_PRECISION * error)
}

/// The loosest tolerance at which the hinge solution serves as a start.
pub(super) fn hinge_start_tolerance(shape: Shape) -> f64 {
    // Two classes have working sets, which make the last digits cheap.
    if shape.classes > 2 { OF_START } else { 0.0 }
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
        && settings.tol >= 5.0 * f64::from(f32::EPSILON);
    if narrow && centred && in_range && suits { Precision::Single } else { Precision::Double }
}

/// A way to minimise one loss on one set of rows.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Route {
    /// Dual coordinate ascent, until `patience` epochs fail to halve the gap.
    Dual {
        patience: usize,
    },
    /// Quasi-Newton steps on a smooth loss.
    QuasiNewton,
    /// The same on a sequence of smoothed losses.
    Smoothing {
        working_sets: bool,
    },
    /// The same on a sequence of augmented Lagrangians.
    Multipliers,
    Bundle(Method),
}

/// What the dual solver needs and this problem lacks. Only the automatic choice sends `logistic`
/// there, because it can turn to the primal when the ascent is slow.
pub(super) fn dual_obstacle(
    profile: &Profile,
    shape: Shape,
    local: bool,
    settings: &Settings,
) -> Option<&'static str> {
    let known = |form| form != Conjugate::Logistic || settings.solver == Solver::Auto;
    let needs = [
        (profile.conjugate.is_some_and(known), "the loss 'hinge', 'squared_hinge' or 'ramp'"),
        (settings.lam > 0.0, "lam > 0"),
        (shape.classes == 2, "two classes"),
        (local, "all rows in one process"),
    ];
    needs.into_iter().find(|&(met, _)| !met).map(|(_, need)| need)
}

/// Whether many classes have sparse rows, and at most a few dual variables for each weight.
pub(super) fn suits_joint_dual(shape: Shape) -> bool {
    shape.scores() > 1
        && shape.is_sparse()
        && shape.unknowns() > MOST_FULL
        && shape.rows <= ROWS_PER_DUAL_COLUMN * shape.columns
}

/// What the choice of a route knows of all the rows.
#[derive(Clone, Copy)]
pub(super) struct Data {
    pub shape: Shape,
    /// Whether a few columns hold most of the variance. They make all rows look alike to a dual, and
    /// a block preconditioner takes them out.
    pub is_table: bool,
}

/// The routes to try, among those that the head supports. Each goes on from where the last stalled.
pub(super) fn routes(
    profile: &Profile,
    Data { shape, is_table }: Data,
    support: Support,
    settings: &Settings,
) -> Vec<Route> {
    let has_dual = dual_obstacle(profile, shape, support.dual, settings).is_none();
    match settings.solver {
        Solver::Plain(method) => return vec![Route::Bundle(method)],
        Solver::Dual if has_dual => return vec![Route::Dual { patience: usize::MAX }],
        Solver::Auto | Solver::Dual => {}
    }
    let has_joint_dual = support.dual
        && settings.lam > 0.0
        && profile.convex_from().is_some()
        && suits_joint_dual(shape);
    let wide = shape.columns > shape.rows || shape.unknowns() > MOST_FULL && !is_table;
    let dual = (wide && (has_dual || has_joint_dual)).then_some(Route::Dual {
        patience: if profile.smooth() { SMOOTH_PATIENCE } else { KINKED_PATIENCE },
    });
    // Only Newton steps can follow a narrow parabola.
    let primal = if profile.smooth() {
        Route::QuasiNewton
    } else if support.multipliers && !(support.working_sets && has_cheap_hessian(shape)) {
        Route::Multipliers
    } else {
        Route::Smoothing { working_sets: support.working_sets }
    };
    dual.into_iter().chain([primal, Route::Bundle(Method::Variable)]).collect()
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
        routes(&settings.loss.profile(), Data { shape, is_table: false }, support, settings)[0]
    }

    fn local_plan(shape: Shape, settings: &Settings) -> Plan {
        plan(shape, shape, settings)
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
    fn starts_are_raced_on_few_rows_or_on_a_small_share_of_many() {
        let start = |shape, settings| local_plan(shape, &settings).start;
        assert_eq!(start(dense(500, 999, 2), settings("logistic")), Start::Zero);
        assert_eq!(start(dense(500, 999, 2), settings("ramp")), Start::Race);
        assert_eq!(start(dense(1_000_000, 20, 2), settings("ramp")), Start::Race);
        assert_eq!(start(dense(60_000, 784, 2), settings("ramp")), Start::Continuation);
    }

    #[test]
    fn the_papers_start_is_taken_on_all_rows_at_any_size() {
        let papers = Settings { init: Init::Hinge, ..settings("ramp") };
        let Plan { start, start_rows, .. } = local_plan(dense(60_000, 784, 2), &papers);
        assert_eq!((start, start_rows), (Start::Hinge, usize::MAX));
    }

    #[test]
    fn a_sample_is_solved_less_closely_than_all_rows() {
        let relative = |sample| tolerance(&settings("hinge"), sample).relative;
        assert_eq!(relative(None), 1e-6);
        assert!((relative(Some(dense(10_000, 99, 2))) - 1e-4).abs() < 1e-12);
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
        let first =
            |is_table| routes(&hinge.loss.profile(), Data { shape, is_table }, BINARY, &hinge)[0];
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
