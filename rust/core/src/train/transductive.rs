//! A descent on rows of which some have no label (Collobert, Sinz, Weston and Bottou 2006).
//!
//! The objective has many local minima, so the start decides where it ends. Kinks are smoothed, and
//! the smoothing shrinks until it hardly changes the value.

use std::sync::Arc;

use super::fit::{self, Fit, FitOptions, Solution, WarmStart};
use super::kinks::{Driver, EXACT, Level, Minimum, SmoothSolver};
use super::plan;
use super::settings::Settings;
use super::task::{Estimate, Task};
use crate::data::{Covariance, Rows};
use crate::error::{Error, Result};
use crate::head::{self, UNDECIDED};
use crate::loss::{Loss, Smoothing};
use crate::monitor::Monitor;
use crate::objective::Smooth;
use crate::risk::{Context, Evaluator, HeldMean, Problem, Projection};
use crate::solver::{ConvergenceCheck, Rule, Tolerance, quasi_newton};
use crate::vector::scale;

/// The first and widest smoothing width μ. It is below [`UNDECIDED`], so an unlabelled row's loss
/// stays flat where two classes tie, and a change of its predicted class makes no kink.
const WIDEST: f64 = 0.8 * UNDECIDED;

/// Descends from `start`, keeping the unlabelled rows' weighted mean scores at their values under
/// `start`.
///
/// `is_unlabelled` has an entry for each row of the matrix, and those rows' labels are not read.
/// The objective is the weighted sum of all losses over the weight of the labelled rows, plus the
/// penalty. `settings.solver`, `settings.init`, `options.start` and `options.path` are ignored.
pub fn fit_transductive(
    rows: Rows<'_>,
    is_unlabelled: Arc<[bool]>,
    settings: &Settings,
    start: WarmStart<'_>,
    options: FitOptions<'_>,
) -> Result<Fit> {
    let settings = &settings.for_classes(rows.shape);
    check(&rows, &is_unlabelled, settings)?;
    let _pool = rows.pool.enter();
    let rows = fit::centred(rows, settings);
    let (layout, origin) = (rows.shape.layout(), rows.origin.point());
    let monitor = Monitor::new(rows.shape.rows, settings.max_iter, options.watcher);
    let (moments, unshared) = (Context::first_pass(&rows, &monitor)?, Covariance::for_fits(1));
    let covariance = options.covariance.unwrap_or(&unshared);
    let context = fit::context((&rows, &moments), settings, covariance, &monitor);
    context.columns.require_squares()?;

    let members = rows.members().enumerate().filter(|(_, (row, _))| is_unlabelled[*row]);
    let unlabelled: Vec<_> = members.map(|(position, (_, weight))| (position, weight)).collect();
    let moments = rows.subset(&unlabelled).moments(&|| monitor.poll())?;
    let unlabelled_weight: f64 = moments.class_weights.iter().sum();
    let point = moments.first.iter().map(|sum| sum / unlabelled_weight).collect();
    let mut solver = Solver {
        rows: &rows,
        is_unlabelled,
        labelled_weight: context.weight - unlabelled_weight,
        projection: Projection { layout, point },
        context: &context,
        loss: &settings.loss,
        tolerance: plan::tolerance(settings),
        smoothed_value: f64::NAN,
    };
    // The objective is not convex, whatever the labelled rows' loss is, so no certificate ends it.
    let task = Task { rough: true, ..Task::new(&settings.loss, settings, solver.tolerance) };
    let x = fit::flattened(start, context.penalty, origin)?;
    let mut at = Estimate { x, margin_error: WIDEST };
    let stop = Driver::new(task, 1.0, &monitor).descend(&mut solver, &mut at)?;

    let problem = solver.problem();
    let exact = solver.objective(&problem, settings.loss.clone(), EXACT);
    let mut predicted_shares = exact.predicted(&at.x)?;
    scale(&mut predicted_shares, solver.labelled_weight / context.weight);
    let solution =
        Solution { objective: exact.exact_value(&at.x)?, predicted_shares, x: at.x, stop };
    Ok(fit::conclude(solution, origin, settings, &context))
}

fn check(rows: &Rows<'_>, is_unlabelled: &[bool], settings: &Settings) -> Result<()> {
    settings.check()?;
    let loss = &settings.loss;
    let any = |kind: bool| rows.members().any(|(row, _)| is_unlabelled[row] == kind);
    let need = if is_unlabelled.len() != rows.matrix.shape().0 || !any(true) || !any(false) {
        "rows of both kinds, each marked as labelled or not"
    } else if !settings.net.is_ridge() {
        "the penalty ‖w‖²"
    } else if !settings.fit_intercept {
        "an intercept, with which it holds the classes' shares"
    } else if loss.profile().pairwise || rows.shape.classes > 2 && !loss.has_joint_margin() {
        "a loss with one margin for each row"
    } else {
        return Ok(());
    };
    Err(Error::Incompatible(format!("learning from unlabelled rows needs {need}")))
}

/// Solves each smoothed problem by quasi-Newton steps that keep the unlabelled rows' mean scores
/// fixed.
struct Solver<'a> {
    rows: &'a Rows<'a>,
    is_unlabelled: Arc<[bool]>,
    labelled_weight: f64,
    projection: Projection,
    context: &'a Context<'a>,
    loss: &'a Loss,
    tolerance: Tolerance,
    /// The objective at the end of the last descent.
    smoothed_value: f64,
}

impl Solver<'_> {
    /// A new problem, with an empty cache. The cache is keyed by the labelled rows' loss alone,
    /// which need not change with μ, so each μ must have its own.
    fn problem(&self) -> Problem<'_> {
        Problem::new(self.rows, self.labelled_weight, self.context)
    }

    fn objective<'p>(&self, problem: &'p Problem<'_>, labelled: Loss, mu: f64) -> Evaluator<'p> {
        problem.objective_under(head::transductive(
            labelled,
            self.is_unlabelled.clone(),
            mu,
            self.rows,
        ))
    }
}

impl SmoothSolver for Solver<'_> {
    fn minimise(&mut self, level: &Level, x: &mut Vec<f64>) -> Result<Minimum> {
        // The bridge over any jump narrows along with the smoothing.
        let loss = self.loss.smoothed(Smoothing { bridge: level.mu / WIDEST, mu: level.mu });
        let rule =
            Rule { tolerance: self.tolerance, check: ConvergenceCheck::Final, strict: false };
        let minimum = {
            let problem = self.problem();
            let free = self.objective(&problem, loss, level.mu);
            let objective = HeldMean { free, projection: &self.projection };
            let descent = quasi_newton::descend(&objective, std::mem::take(x), rule, None)?;
            let slack = objective.assess(&descent.at)?.slack;
            *x = descent.at.x;
            Minimum { slack, ..Minimum::at(descent.at.value, descent.stop) }
        };
        self.smoothed_value = minimum.value;
        Ok(minimum)
    }

    /// Returns `x` with its smoothed objective in place of the true one. The two differ by at most
    /// the [slack](Minimum::slack).
    fn best_point(&mut self, _: &Loss, x: &[f64]) -> Result<(f64, Vec<f64>)> {
        Ok((self.smoothed_value, x.to_vec()))
    }
}
