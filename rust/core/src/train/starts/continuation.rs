//! One path to a bounded loss: `logistic`, then `normalized_sigmoid`, then the loss itself.
//!
//! On large data the starts of a race nearly always end in one basin, so one is enough. Two things
//! part them. Far rows drag a convex start, so they are weighted down in it. And where the penalty makes
//! a bounded loss give up classes, the minima differ in which those are, so there a race is run.

use super::race::{self, ENLARGED};
use super::{End, base_rates};
use crate::error::Result;
use crate::loss::Loss;
use crate::risk::Problem;
use crate::solver::Stop;
use crate::train::descent::Stage;
use crate::train::plan::{OF_START, ROUGH};
use crate::train::settings::Settings;
use crate::train::task::Estimate;
use crate::vector::{largest, scale};

/// The tolerance of the convex solution, which only points the way.
const OF_CONVEX: f64 = 1e-2;
/// The convex solution puts the rarer of two classes on the plateau already. This multiple of it does not.
const SHRINKAGE: f64 = 0.5;
/// A class is given up if it is predicted for less than this share of its weight. That matters if such
/// classes have more than this share of the weight outside the largest.
const GIVEN_UP: f64 = 0.05;

#[derive(Default)]
pub(super) struct Continuation {
    /// The `logistic` solution on the first stage.
    convex: Option<Vec<f64>>,
}

impl Continuation {
    /// Moves `at` to the start that the fit's loss would take on this stage.
    pub fn advance(
        &mut self,
        stage: &Stage<'_>,
        settings: &Settings,
        at: &mut Estimate,
    ) -> Result<Stop> {
        let context = stage.problem.context;
        if self.convex.is_none() {
            let (rows, poll) = (stage.problem.source.in_memory(), || context.monitor.poll());
            let near = rows.with_bounded_influence(&context.columns, &poll)?;
            let bounded = near
                .as_ref()
                .map(|rows| Stage::new(Problem::of_sample(rows, context), settings, true));
            at.x = base_rates(context);
            roughly(bounded.as_ref().unwrap_or(stage), "logistic", OF_CONVEX, at)?;
            self.convex = Some(at.x.clone());
        }
        roughly(stage, second_loss(stage, settings), OF_START, at)
    }

    /// Minimises the fit's loss, given the `start` that [`Continuation::advance`] left.
    pub fn finish(&mut self, stage: &Stage<'_>, settings: &Settings, start: &[f64]) -> Result<End> {
        let (task, shares) = (stage.task(&settings.loss), &stage.problem.context.class_shares);
        let mut at = Estimate { x: start.to_vec(), margin_error: Estimate::OTHER_LOSS };
        let contested =
            !settings.loss.profile().pairwise && gives_up(&stage.predicted(start)?, shares);
        if let Some(convex) = self.convex.take().filter(|_| contested) {
            at.x = convex;
            roughly(stage, "logistic", OF_CONVEX, &mut at)?;
            // Two classes of which one is given up are all that a larger start could lead to.
            let enlarged = (shares.len() > 2).then(|| race::start(stage, task, &at.x, ENLARGED));
            let starts = [Ok(("sigmoid", start.to_vec()))]
                .into_iter()
                .chain(enlarged.and_then(Result::transpose));
            let first = task.at_least(ROUGH).for_start("logistic");
            scale(&mut at.x, if shares.len() == 2 { SHRINKAGE } else { 1.0 });
            stage.descend(first, &mut at)?;
            // A constant classifier is reached exactly, so it must beat what this may still gain.
            let value = stage.value(&at.x)?;
            at = race::lowest(stage, task, starts, value - first.tolerance.proven_gap(value))?
                .unwrap_or(at);
        }
        stage.descend(task, &mut at).map(|stop| (at, stop))
    }
}

/// Whether a model that puts these shares of the weight in the classes gives up some that matter.
fn gives_up(predicted: &[f64], shares: &[f64]) -> bool {
    let lost = shares.iter().zip(predicted).filter(|(share, own)| **own < GIVEN_UP * *share);
    lost.map(|(share, _)| share).sum::<f64>() > GIVEN_UP * (1.0 - largest(shares))
}

/// The loss that leads from `logistic` to the fit's own.
fn second_loss(stage: &Stage<'_>, settings: &Settings) -> &'static str {
    let (profile, shape) = (settings.loss.profile(), stage.problem.context.shape);
    // A sigmoid aims at the boundary, which is of no use to a ranking. On wide rows it would give up
    // rows that a plane can still reach.
    match (profile.pairwise, shape.columns > shape.rows) {
        (false, false) => "normalized_sigmoid",
        (false, true) if !profile.smooth() => "hinge",
        _ => "logistic",
    }
}

fn roughly(stage: &Stage<'_>, loss: &str, tolerance: f64, at: &mut Estimate) -> Result<Stop> {
    stage.descend(stage.task(&Loss::new(loss, &[])?).at_least(tolerance), at)
}
