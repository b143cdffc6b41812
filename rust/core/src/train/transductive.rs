//! A descent on rows of which some have no label (Collobert, Sinz, Weston and Bottou 2006).
//!
//! The objective has many local minima, so the start decides where it ends. Kinks are smoothed, and
//! the smoothing shrinks until it hardly changes the value.

use std::sync::Arc;

use super::fit::{self, End, Fit, WarmStart};
use super::plan;
use super::settings::Settings;
use crate::data::{Covariance, Rows};
use crate::error::{Error, Result};
use crate::head::{self, UNDECIDED};
use crate::loss::Smoothing;
use crate::monitor::{Monitor, StageName, Watcher};
use crate::objective::Smooth;
use crate::risk::{Context, HeldMean, Problem, Projection};
use crate::solver::{ConvergenceCheck, Rule, Stop, quasi_newton};
use crate::vector::scale;

/// The first μ. The cost stays flat where two classes tie, so a change of winner makes no kink.
const WIDEST: f64 = 0.8 * UNDECIDED;
/// What is left of μ after a level.
const SHRINK: f64 = 0.25;
const NARROWEST: f64 = 1e-9;
/// A μ that leaves the loss as it is.
const EXACT: f64 = 1e-15;

/// Descends from `start`, and holds the unlabelled rows' weighted mean scores where it has them.
///
/// `is_unlabelled` has an entry for each row of the matrix, and those rows' labels are not read. The
/// objective is the weighted sum of all losses over the weight of the labelled rows, plus the penalty.
/// Of the settings, the solver and the start play no part.
pub fn fit_transductive(
    rows: Rows<'_>,
    is_unlabelled: Arc<[bool]>,
    settings: &Settings,
    start: WarmStart<'_>,
    watcher: Watcher<'_>,
) -> Result<Fit> {
    check(&rows, &is_unlabelled, settings)?;
    let _pool = rows.pool.enter();
    let rows = fit::centred(rows, settings);
    let (layout, origin) = (rows.shape.layout(), rows.origin.point());
    let monitor = Monitor::new(rows.shape.rows, settings.max_iter, watcher);
    let own_covariance = Covariance::default();
    let context = fit::context(&rows, settings, &own_covariance, &monitor)?;
    context.columns.require_squares()?;

    let members = rows.members().enumerate().filter(|(_, (row, _))| is_unlabelled[*row]);
    let unlabelled: Vec<_> = members.map(|(position, (_, weight))| (position, weight)).collect();
    let moments = rows.subset(&unlabelled).moments(&|| monitor.poll())?;
    let unlabelled_weight: f64 = moments.class_weights.iter().sum();
    let point = moments.first.iter().map(|sum| sum / unlabelled_weight).collect();
    let levels = Levels {
        rows: &rows,
        is_unlabelled,
        labelled_weight: context.weight - unlabelled_weight,
        projection: Projection { layout, point },
        context: &context,
        settings,
    };
    let end = levels.descend(fit::flattened(start, context.penalty, origin)?)?;
    Ok(fit::conclude(end, origin, settings, &context))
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

/// The objective at each level of smoothing.
struct Levels<'a> {
    rows: &'a Rows<'a>,
    is_unlabelled: Arc<[bool]>,
    labelled_weight: f64,
    projection: Projection,
    context: &'a Context<'a>,
    settings: &'a Settings,
}

impl Levels<'_> {
    /// A problem remembers its passes by the labelled rows' loss alone, so each level has its own.
    fn problem(&self) -> Problem<'_> {
        Problem::new(self.rows, self.labelled_weight, self.context)
    }

    fn descend(&self, mut x: Vec<f64>) -> Result<End> {
        let (loss, tolerance) = (&self.settings.loss, plan::tolerance(self.settings, None));
        let rule = Rule { tolerance, check: ConvergenceCheck::Final, strict: false };
        let head = |loss, mu| head::transductive(loss, self.is_unlabelled.clone(), mu, self.rows);
        let (stage, mut mu) = (StageName { loss: loss.name(), ..StageName::default() }, WIDEST);
        let stop = loop {
            self.context.monitor.enter(StageName { smoothing: Some(mu), ..stage });
            let (problem, smoothing) = (self.problem(), Smoothing { bridge: mu / WIDEST, mu });
            let free = problem.objective_under(head(loss.smoothed(smoothing), mu));
            let objective = HeldMean { free, projection: &self.projection };
            let descent = quasi_newton::descend(&objective, x, rule, None)?;
            let close = tolerance.accepts(objective.assess(&descent.at)?.slack, descent.at.value);
            (x, mu) = (descent.at.x, SHRINK * mu);
            if close || descent.stop == Stop::Limit {
                break descent.stop;
            } else if mu < NARROWEST {
                break Stop::Stalled;
            }
        };
        let problem = self.problem();
        let exact = problem.objective_under(head(loss.clone(), EXACT));
        let mut predicted_shares = exact.predicted(&x)?;
        scale(&mut predicted_shares, self.labelled_weight / self.context.weight);
        Ok(End { objective: exact.exact_value(&x)?, predicted_shares, x, stop })
    }
}
