//! The starts of a bounded loss, and their ranking.
//!
//! Each start is the fit of a convex loss under some weights of the rows, which a sigmoid then leads to
//! a basin of the bounded loss.
//!
//! | Start     | Its convex fit                     | What it is for                          |
//! |-----------|------------------------------------|-----------------------------------------|
//! | convex    | has far rows weighted down         | Scattered outliers                      |
//! | elemental | has only the rows that agree       | A cluster of wrong rows                 |
//! | enlarged  | is scaled up                       | Noise that has shrunk the convex fit    |
//! | shrunk    | is scaled down, and has no sigmoid | A rare class that the sigmoid gives up  |
//!
//! The search adds the paper's hinge start on small data, and the best [`constant`] classifier.

pub(super) mod constant;
mod convex;
mod elemental;

use convex::ConvexStart;

use super::elastic_net::Penalised;
use super::stage::Stage;
use super::task::{End, Estimate, RANKING_TOLERANCE, START_TOLERANCE};
use crate::error::Result;
use crate::solver::Stop;
use crate::vector::{largest, scaled};

/// The convex fit puts the rarer of two classes on the plateau already. This multiple of it does not.
const SHRINKAGE: f64 = 0.5;
/// A class is given up if it is predicted for less than this fraction of its weight. That matters if such
/// classes have more than this fraction of the weight outside the largest.
const GIVEN_UP: f64 = 0.05;

/// The convex start and any elemental one. They last for a whole path of λ.
#[derive(Default)]
pub(super) struct Starts(Vec<ConvexStart>);

impl Starts {
    /// Takes the starts to their models on this stage.
    pub fn advance(&mut self, stage: &Stage<'_>, is_first_stage: bool) -> Result<()> {
        if self.0.is_empty() {
            return self.begin(stage);
        }
        for start in &mut self.0 {
            if is_first_stage {
                start.fit(stage)?;
            }
            start.follow_sigmoid(stage)?;
        }
        Ok(())
    }

    /// Fits the convex start, and then an elemental one if that may have been dragged.
    fn begin(&mut self, stage: &Stage<'_>) -> Result<()> {
        let fitted = |mut start: ConvexStart| {
            start.fit(stage)?;
            start.follow_sigmoid(stage).map(|()| start)
        };
        let variances = robust_variances(stage);
        self.0.push(fitted(ConvexStart::with_bounded_influence(stage, &variances)?)?);
        if let Some(weights) = elemental::trusted_rows(stage, &variances, &self.0[0].model)? {
            self.0.push(fitted(ConvexStart::new("elemental", Some(weights)))?);
        }
        Ok(())
    }

    /// The lowest minimum of the fit's loss that a start leads to on this stage, or an `earlier` one.
    pub fn best_end(&mut self, stage: &Stage<'_>, earlier: Option<End>) -> Result<End> {
        let mut ranking = Ranking::new(stage, earlier)?;
        // The most promising start goes first, since only the first is solved closely at once.
        let has_rival = self.0.len() > 1;
        if has_rival && stage.value(&self.0[1].model)? < stage.value(&self.0[0].model)? {
            self.0.swap(0, 1);
        }
        for start in &self.0 {
            ranking.try_start(start.name, start.model.clone())?;
        }
        // Where the penalty makes a bounded loss give up classes, the minima differ in which those are.
        let (is_contested, is_ridge) = (ranking.gives_up_classes()?, stage.settings.net.is_ridge());
        let classes = stage.problem.context.shape.classes;
        // Of two classes, a larger model could only give up the same one.
        let may_grow = is_contested && (classes > 2 || !is_ridge);
        for start in &mut self.0 {
            if is_contested && is_ridge {
                let multiple = if classes == 2 { SHRINKAGE } else { 1.0 };
                ranking.try_start("shrunk", scaled(multiple, &start.convex.x))?;
            }
            if stage.plan.tries_every_start || has_rival || may_grow {
                ranking.try_start("enlarged", start.enlarged(stage)?)?;
            }
        }
        ranking.finish()
    }
}

/// The lowest end so far. The first start is solved closely, and the others only as far as it takes to
/// tell whether they end lower.
struct Ranking<'s, 'a> {
    stage: &'s Stage<'a>,
    best: Option<End>,
    /// The value that another end must be below.
    to_beat: f64,
    is_finished: bool,
    /// The objective at each start that was tried.
    tried: Vec<f64>,
}

impl<'s, 'a> Ranking<'s, 'a> {
    fn new(stage: &'s Stage<'a>, earlier: Option<End>) -> Result<Self> {
        let mut ranking = Self {
            stage,
            best: None,
            to_beat: f64::INFINITY,
            is_finished: true,
            tried: Vec::new(),
        };
        if let Some(end) = earlier {
            ranking.offer(end)?;
        }
        Ok(ranking)
    }

    /// Keeps an end if it is the first or the lowest, and returns whether it is.
    fn offer(&mut self, end: End) -> Result<bool> {
        let value = self.stage.value(&end.0.x)?;
        let wins = self.best.is_none() || value < self.to_beat;
        if wins {
            let gap = self.stage.task(&self.stage.settings.loss).tolerance.gap(value);
            (self.best, self.to_beat) = (Some(end), value - gap);
        }
        Ok(wins)
    }

    fn try_start(&mut self, name: &'static str, x: Vec<f64>) -> Result<()> {
        let (stage, is_first) = (self.stage, self.best.is_none());
        let mut task = stage.task(&stage.settings.loss);
        if stage.plan.tries_every_start || !is_first {
            // Starts that a sigmoid has led to one basin have one value, up to their tolerance.
            let value = stage.value(&x)?;
            if self.tried.iter().any(|tried| (value - tried).abs() <= START_TOLERANCE * value) {
                return Ok(());
            }
            self.tried.push(value);
        }
        if !is_first {
            task = task.at_least(RANKING_TOLERANCE).for_start(name);
        }
        let mut at = Estimate::of_other_loss(x);
        let stop = stage.descend(task, &mut at)?;
        if self.offer((at, stop))? {
            self.is_finished = is_first;
        }
        Ok(())
    }

    /// Whether the best model gives up classes that matter, or under an elastic net all its weights.
    fn gives_up_classes(&self) -> Result<bool> {
        let (stage, x) = (self.stage, &self.best.as_ref().expect("a start was tried").0.x);
        if !stage.settings.net.is_ridge() {
            return is_constant(stage, x);
        }
        let (shares, predicted) = (&stage.problem.context.class_shares, stage.predicted(x)?);
        let lost = shares.iter().zip(predicted).filter(|(share, kept)| *kept < GIVEN_UP * *share);
        let matters =
            lost.map(|(share, _)| share).sum::<f64>() > GIVEN_UP * (1.0 - largest(shares));
        Ok(matters && !stage.settings.loss.profile().pairwise)
    }

    fn finish(self) -> Result<End> {
        let (stage, (mut at, mut stop)) = (self.stage, self.best.expect("a start was tried"));
        let task = stage.task(&stage.settings.loss);
        if !self.is_finished {
            stop = stage.descend(task, &mut at)?;
        }
        // A descent bridges a jump widely at first, so another one can still leave this basin.
        if stage.plan.tries_every_start && !task.loss.profile().jumps.is_empty() {
            at.margin_error = Estimate::WARM;
            stop = stage.descend(task, &mut at)?;
        }
        Ok((at, if stage.problem.context.monitor.exhausted() { Stop::Limit } else { stop }))
    }
}

/// The variances of the columns on this stage's rows, as they would be without far rows.
fn robust_variances(stage: &Stage<'_>) -> Vec<f64> {
    stage.problem.source.in_memory().robust_variances(&stage.problem.context.columns.variance)
}

/// Whether the model `x` predicts one class, or under an elastic net uses no penalised weight.
pub(super) fn is_constant(stage: &Stage<'_>, x: &[f64]) -> Result<bool> {
    match stage.penalised(stage.settings.lam) {
        Some(objective) => Ok(objective.is_empty(x)),
        None => Ok(stage.predicted(x)?.iter().filter(|&&share| share > 0.0).count() < 2),
    }
}

/// The λ of the fit at which the first weight enters its convex start.
pub(super) fn first_lam(stage: &Stage<'_>, objective: &Penalised<'_>) -> Result<f64> {
    let mut start = ConvexStart::with_bounded_influence(stage, &robust_variances(stage))?;
    let ratio = start.fit(stage)?;
    Ok(objective.holding_lam(start.memory.gradient()) / ratio)
}
