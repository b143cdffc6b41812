//! The strategy of a fit, as pure functions of the shape, the loss and the settings.
//!
//! The thresholds that pick samples, starts and solvers stand here. A solver keeps those of its steps.

use super::settings::{Init, Settings, Solver};
use crate::data::{Precision, Shape};
use crate::loss::{Conjugate, Profile};
use crate::risk::MOST_FULL;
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
/// The tolerance of a descent whose end is only a start, or one of several to be compared.
pub(super) const ROUGH: f64 = 1e-4;
/// Label noise shrinks the hinge solution until no wrong row reaches a bounded loss's plateau.
/// This multiple of it is a start from which they do.
const ENLARGEMENT: f64 = 4.0;

/// With many classes, each row has a dual variable for each. This bounds their memory.
const ROWS_PER_DUAL_COLUMN: usize = 8;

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
}

#[derive(Debug, PartialEq)]
pub(super) enum Start {
    Zero,
    /// The hinge solution, on the first stage with `rows` rows. The `rivals` are tried there too,
    /// and the lowest end goes on.
    Hinge {
        rows: usize,
        rivals: Vec<Rival>,
    },
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Rival {
    /// The minimum of a smooth `loss`, from a multiple of the hinge solution.
    Detour { name: &'static str, loss: &'static str, multiple: f64 },
    /// The hinge solution with far rows weighted down.
    BoundedInfluence,
}

/// `in_memory` is the shape of the rows that samples can be drawn from.
pub(super) fn plan(in_memory: Shape, settings: &Settings) -> Plan {
    let (profile, unknowns) = (settings.loss.profile(), in_memory.unknowns());
    let least = LEAST_ROWS.max(LEAST_ROWS_PER_UNKNOWN * unknowns);
    let sizes = std::iter::successors(Some(in_memory.rows / GROWTH), |size| Some(size / GROWTH));
    let samples =
        sizes.take_while(|&size| settings.solver == Solver::Auto && size >= least).collect();
    let start = match settings.init {
        Init::Zero => Start::Zero,
        Init::Auto if profile.convex => Start::Zero,
        Init::Auto => Start::Hinge { rows: race_rows(unknowns), rivals: rivals(&profile) },
        Init::Hinge => Start::Hinge { rows: usize::MAX, rivals: Vec::new() },
    };
    Plan { samples, start }
}

fn rivals(profile: &Profile) -> Vec<Rival> {
    let detour = |name, loss, multiple| Rival::Detour { name, loss, multiple };
    if profile.pairwise {
        return vec![detour("logistic", "logistic", 0.0)];
    }
    // A sigmoid is nowhere flat, so rows that begin on the plateau still have a residual. A smooth
    // loss slides past the local minima that kinks make.
    let second = match profile.smooth() {
        true => detour("zero", "normalized_sigmoid", 0.0),
        false => detour("smoothed", "smoothed_01", 1.0),
    };
    vec![detour("enlarged", "normalized_sigmoid", ENLARGEMENT), second, Rival::BoundedInfluence]
}

/// How closely to solve all rows, or a sample of this shape.
pub(super) fn tolerance(settings: &Settings, sample: Option<Shape>) -> Tolerance {
    let error = sample.map_or(0.0, |shape| shape.unknowns() as f64 / shape.rows as f64);
    Tolerance { relative: settings.tol, floor: NEGLIGIBLE }.at_least(SAMPLE_PRECISION * error)
}

/// The loosest tolerance at which the hinge solution serves as a start.
pub(super) fn hinge_start_tolerance(shape: Shape) -> f64 {
    // Two classes have a dual solver and working sets, which make the last digits cheap.
    if shape.classes > 2 { 10.0 * ROUGH } else { 0.0 }
}

/// The same for the minimum of a rival's detour.
pub(super) fn detour_tolerance(shape: Shape) -> f64 {
    hinge_start_tolerance(shape).max(ROUGH)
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
    /// Quasi-Newton steps, on a sequence of smoothed losses if there are kinks.
    Primal,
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

/// The routes to try. Each goes on from where the last one stalled.
pub(super) fn routes(
    profile: &Profile,
    shape: Shape,
    local: bool,
    settings: &Settings,
) -> Vec<Route> {
    let has_dual = dual_obstacle(profile, shape, local, settings).is_none();
    let mut routes = vec![Route::Primal, Route::Bundle(Method::Variable)];
    let too_many = shape.unknowns() > MOST_FULL;
    match settings.solver {
        Solver::Plain(method) => return vec![Route::Bundle(method)],
        Solver::Dual if has_dual => return vec![Route::Dual { patience: usize::MAX }],
        Solver::Auto if has_dual && (too_many || shape.columns > shape.rows) => {
            // The better the primal would do, the sooner the dual is given up.
            let patience = match (profile.smooth(), too_many) {
                (true, _) => 10,
                (false, false) => 100,
                (false, true) => 2000,
            };
            routes.insert(0, Route::Dual { patience });
        }
        Solver::Auto
            if local
                && settings.lam > 0.0
                && profile.convex_from().is_some()
                && suits_joint_dual(shape) =>
        {
            routes.insert(0, Route::Dual { patience: if profile.smooth() { 15 } else { 90 } });
        }
        Solver::Auto | Solver::Dual => {}
    }
    routes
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

    fn first_route(settings: &Settings, shape: Shape, local: bool) -> Route {
        routes(&settings.loss.profile(), shape, local, settings)[0]
    }

    #[test]
    fn samples_shrink_by_four_while_they_outnumber_the_unknowns() {
        let samples = |shape| plan(shape, &settings("hinge")).samples;
        assert_eq!(samples(dense(160_000, 10, 2)), [40_000, 10_000, 2500]);
        assert_eq!(samples(dense(160_000, 99, 10)), [40_000]);
        assert_eq!(samples(dense(7999, 10, 2)), []);
    }

    #[test]
    fn only_the_automatic_solver_takes_samples() {
        let plain = Settings { solver: Solver::Plain(Method::Classic), ..settings("hinge") };
        assert_eq!(plan(dense(160_000, 10, 2), &plain).samples, []);
    }

    #[test]
    fn only_a_loss_with_local_minima_races_starts() {
        let start = |settings| plan(dense(500, 999, 2), &settings).start;
        assert_eq!(start(settings("logistic")), Start::Zero);
        assert!(
            matches!(start(settings("ramp")), Start::Hinge { rows: 50_000, rivals } if rivals.len() == 3)
        );
        let papers = start(Settings { init: Init::Hinge, ..settings("ramp") });
        assert_eq!(papers, Start::Hinge { rows: usize::MAX, rivals: vec![] });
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
        assert!(matches!(first_route(&settings("hinge"), wide, true), Route::Dual { .. }));
        assert_eq!(first_route(&settings("hinge"), tall, true), Route::Primal);
        assert_eq!(first_route(&settings("hinge"), wide, false), Route::Primal);
        assert_eq!(first_route(&settings("smoothed_01"), wide, true), Route::Primal);
    }

    #[test]
    fn many_classes_go_to_the_dual_on_wide_sparse_rows() {
        let text = Shape { entries: 20_000, ..dense(1000, 5000, 10) };
        assert!(matches!(first_route(&settings("smoothed_01"), text, true), Route::Dual { .. }));
        assert_eq!(first_route(&settings("psi"), text, true), Route::Primal);
        assert_eq!(first_route(&settings("hinge"), text, false), Route::Primal);
        assert_eq!(first_route(&settings("hinge"), dense(1000, 5000, 10), true), Route::Primal);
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
        assert_eq!(first_route(&dual, dense(100, 10, 2), true), Route::Primal);
    }
}
