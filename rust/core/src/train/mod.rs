//! The strategy of a fit: where it starts, on which rows, and with which solver.

mod descent;
mod dual;
mod ladder;
mod rounding;
mod settings;
mod starts;
mod working_set;

pub use settings::{Init, Settings, Solver};

use crate::data::{Columns, Rows};
use crate::error::{Error, Result, require};
use crate::loss::Loss;
use crate::monitor::{Monitor, Progress, Watcher};
use crate::risk::{Problem, RowSource, balanced_intercept};
use crate::solver::Stop;
use crate::vector::dot;
use ladder::Ladder;

/// The width at which kinks are first rounded from a cold start. Every margin is then in the bend.
const COLD_WIDTH: f64 = 2.0;
/// The same from a model that is thought to be close.
const WARM_WIDTH: f64 = 0.05;
/// The tolerance of a descent whose end is only a start, or one of several to be compared.
const ROUGH: f64 = 1e-4;

/// A trained model, and how it was found.
#[derive(Clone, Debug)]
pub struct Fit {
    /// For each score, the weights and then the intercept. Two classes have one score.
    pub model: Vec<f64>,
    /// The objective at `model`.
    pub objective: f64,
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

/// All that one stage hands to the next.
#[derive(Clone)]
struct Position {
    x: Vec<f64>,
    /// The width at which to go on rounding kinks.
    width: f64,
    /// The dual variables behind `x`, if it came from the dual solver on the same rows.
    multipliers: Vec<f64>,
}

impl Position {
    fn new(x: Vec<f64>, width: f64) -> Self {
        Self { x, width, multipliers: Vec::new() }
    }
}

/// Trains on rows in memory. A `start` is a model to go on from, and overrides [`Settings::init`].
pub fn fit(
    rows: Rows<'_>,
    settings: &Settings,
    start: Option<&[f64]>,
    watcher: Watcher<'_>,
) -> Result<Fit> {
    if !settings.fit_intercept {
        return fit_source(&rows, settings, start, watcher);
    }
    let centre = rows.centre();
    fit_source(&rows.with_origin(centre), settings, start, watcher)
}

/// Trains on any source of rows, whose origin must be zero if no intercept is fitted.
pub fn fit_source(
    source: &dyn RowSource,
    settings: &Settings,
    start: Option<&[f64]>,
    watcher: Watcher<'_>,
) -> Result<Fit> {
    settings.check_for(source)?;
    let (shape, origin) = (source.shape(), source.at_hand().origin.point());
    let monitor = Monitor::new(shape.rows.max(1), settings.max_iter, watcher);
    monitor.read(shape.rows, 0.0)?;
    let moments = source.moments()?;
    if moments.class_weights.iter().filter(|&&weight| weight > 0.0).count() < 2 {
        return Err(Error::Data(
            "only one class has rows of positive weight; training needs two".into(),
        ));
    }
    let columns = Columns::new(&moments, source.at_hand(), settings.fit_intercept);
    let problem = Problem {
        lam: settings.lam,
        intercept: settings.fit_intercept,
        columns,
        monitor: &monitor,
    };
    let weight: f64 = moments.class_weights.iter().sum();

    let samples = if start.is_none() && settings.solver == Solver::Auto {
        ladder::samples(source, settings.seed)
    } else {
        Vec::new()
    };
    let mut ladder = Ladder::new(&samples, source, weight, &problem, settings);
    let (mut at, stop) = match start {
        Some(model) => {
            if model.len() != shape.unknowns() {
                return Err(Error::Data(
                    "the warm start has other columns or classes than the data".into(),
                ));
            }
            model.iter().try_for_each(|&entry| {
                require("each entry of the warm start", entry, true, "finite")
            })?;
            let mut x = model.to_vec();
            for score in x.chunks_mut(shape.columns + 1) {
                let moved = score[shape.columns] + dot(&score[..shape.columns], origin);
                score[shape.columns] = if settings.fit_intercept { moved } else { 0.0 };
            }
            starts::resume(&mut ladder, Position::new(x, WARM_WIDTH))?
        }
        None => starts::search(&mut ladder)?,
    };

    let all = ladder.top();
    all.risk.loss = settings.loss.clone();
    if settings.loss.profile().pairwise && settings.fit_intercept {
        at.x[shape.columns] = balanced_intercept(source.at_hand(), &at.x);
    }
    let (objective, predicted_shares) = (all.risk.value(&at.x)?, all.risk.predicted(&at.x)?);
    restore_intercepts(&mut at.x, origin);
    let (passes, history) = monitor.conclude(settings.loss.name(), objective);
    let class_shares = moments.class_weights.iter().map(|class| class / weight).collect();
    Ok(Fit { model: at.x, objective, stop, passes, history, class_shares, predicted_shares })
}

/// Makes a model that is relative to `origin` apply to the rows as they are. Several intercepts
/// are only fixed up to a common term, which is chosen so that they sum to zero.
fn restore_intercepts(model: &mut [f64], origin: &[f64]) {
    let (columns, scores) = (origin.len(), model.len() / (origin.len() + 1));
    let mut sum = 0.0;
    for score in model.chunks_mut(columns + 1) {
        score[columns] -= dot(&score[..columns], origin);
        sum += score[columns];
    }
    if scores > 1 {
        model.chunks_mut(columns + 1).for_each(|score| score[columns] -= sum / scores as f64);
    }
}

/// The name of a stage in the history: the loss, and each detail that is not empty.
fn stage_name(loss: &Loss, details: &[&str]) -> String {
    let details = details.iter().copied().filter(|detail| !detail.is_empty());
    std::iter::once(loss.name()).chain(details).collect::<Vec<_>>().join(", ")
}
