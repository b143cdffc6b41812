//! The starting models for a bounded loss, which has many local minima. `search` carries them
//! through the samples, and keeps the one that leads to the lowest minimum.
//!
//! Each start is the fit of a convex loss to reweighted rows. Most then minimise a sigmoid loss,
//! which is bounded but has no kinks to stop at, and so leads into a basin of the fit's loss.
//!
//! | Start     | Its convex fit                          | What it is for                         |
//! |-----------|-----------------------------------------|----------------------------------------|
//! | convex    | has far rows weighted down              | Scattered outliers                     |
//! | elemental | omits what a robust classifier misses   | A cluster of wrong rows                |
//! | enlarged  | is scaled up                            | Noise that has shrunk the convex fit   |
//! | shrunk    | skips the sigmoid, halved for 2 classes | A rare class that the sigmoid gives up |
//!
//! A model *gives up* a class if it hardly ever predicts it. The search adds the paper's hinge
//! start on small data, and the best [`constant`] classifier.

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

/// The factor on the convex fit that gives the shrunk start of two classes. The convex fit itself
/// already puts the rarer class on the plateau, where the loss has no slope to win it back.
const SHRINKAGE: f64 = 0.5;
/// A class is given up if the weight predicted for it is below this fraction of its true weight.
/// More starts are tried if such classes together hold more than this same fraction of the weight
/// outside the largest class.
const GIVEN_UP: f64 = 0.05;

/// The convex start and, if one was found, the elemental start. They are reused along a
/// regularisation path.
#[derive(Default)]
pub(super) struct Starts(Vec<ConvexStart>);

impl Starts {
    /// Updates each start's model on the rows of this stage, and creates the starts if there are
    /// none. The convex fits are made on the first stage only.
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

    /// Fits the convex start. An elemental start follows if it is cheap, or if a cluster of wrong
    /// rows may have distorted the convex one.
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

    /// Descends on the fit's loss from each start, and returns the lowest result on this stage.
    /// `earlier` is a result that is already known, and competes with them.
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
        // If the penalty makes a bounded loss give up classes, its local minima differ in which
        // classes those are, so more starts are worth trying.
        let (is_contested, is_ridge) = (ranking.gives_up_classes()?, stage.settings.net.is_ridge());
        let classes = stage.problem.context.shape.classes;
        // With two classes under ‖w‖², an enlarged start could only give up the same class again.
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

/// Keeps the lowest local minimum that the starts have reached. The first start is solved to the
/// full tolerance, and the others only far enough to tell whether they end lower.
struct Ranking<'s, 'a> {
    stage: &'s Stage<'a>,
    best: Option<End>,
    /// The objective that another result must be below to win: the best so far, less the tolerance.
    to_beat: f64,
    /// Whether the best result has been solved to the stage's full tolerance.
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

    /// Keeps `end` if it is the first or the lowest so far, and returns whether it was kept.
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
            // Skip a duplicate: starts that the sigmoid has led into the same basin have the same
            // objective, up to their tolerance.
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

    /// Whether the best model gives up classes of enough weight (see [`GIVEN_UP`]). Under an
    /// elastic net, whether all its penalised weights are zero.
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

    /// Solves the best result to the full tolerance, and returns it.
    fn finish(self) -> Result<End> {
        let (stage, (mut at, mut stop)) = (self.stage, self.best.expect("a start was tried"));
        let task = stage.task(&stage.settings.loss);
        if !self.is_finished {
            stop = stage.descend(task, &mut at)?;
        }
        // Each descent begins with a wide bridge over the jump, so a second descent can still
        // escape from this local minimum.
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

/// The fit's λ below which the first penalised weight of the convex start becomes nonzero.
pub(super) fn first_lam(stage: &Stage<'_>, objective: &Penalised<'_>) -> Result<f64> {
    let mut start = ConvexStart::with_bounded_influence(stage, &robust_variances(stage))?;
    let ratio = start.fit(stage)?;
    Ok(objective.holding_lam(start.memory.gradient()) / ratio)
}
