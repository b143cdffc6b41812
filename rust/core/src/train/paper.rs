//! Algorithms 2 and 3 of Zhao, Mammadov and Yearwood (2010), for one λ.
//!
//! The paper descends by its Algorithm 1, which is `solver/quasisecant/algorithm_1.rs`. Here a
//! descent is by the solver that the settings name.

use super::samples;
use super::settings::Solver;
use super::stage::Stage;
use super::task::{End, Estimate, START_TOLERANCE};
use crate::error::Result;
use crate::loss::Loss;
use crate::vector::scaled;

/// The factor on the hinge solution that moves its rows off the kink, where the quasisecant method
/// takes tiny steps. That method first descends from the scaled model, and keeps the result if it
/// is no higher than the objective at the hinge solution.
const OFF_THE_KINK: f64 = 0.9;

/// Algorithm 2: descend from zero.
pub(super) fn algorithm_2(all: &Stage<'_>) -> Result<End> {
    let (loss, mut at) =
        (&all.settings.loss, Estimate::zero(all.problem.source.shape().unknowns()));
    if !loss.profile().convex {
        // Any wider smoothing would merge the kinks of a bounded loss.
        at.margin_error = Estimate::OTHER_LOSS;
    }
    let stop = samples::in_turn(all, |stage, _| stage.descend(stage.task(loss), &mut at))?;
    Ok((at, stop))
}

/// Algorithm 3: minimise the hinge loss by Algorithm 2, and descend from its solution.
pub(super) fn algorithm_3(all: &Stage<'_>) -> Result<End> {
    let (shape, hinge) = (all.problem.source.shape(), Loss::new("hinge", &[])?);
    // With two classes the last digits of the hinge solution are cheap.
    let loosest = if shape.classes > 2 { START_TOLERANCE } else { 0.0 };
    let mut start = Estimate::zero(shape.unknowns());
    samples::in_turn(all, |stage, _| {
        stage.descend(stage.task(&hinge).at_least(loosest), &mut start)
    })?;

    let descend = |multiple| {
        let mut at = Estimate::of_other_loss(scaled(multiple, &start.x));
        all.descend(all.task(&all.settings.loss), &mut at).map(|stop| (at, stop))
    };
    if matches!(all.settings.solver, Solver::Plain(_)) {
        let (at, stop) = descend(OFF_THE_KINK)?;
        if all.value(&at.x)? <= all.value(&start.x)? {
            return Ok((at, stop));
        }
    }
    descend(1.0)
}
