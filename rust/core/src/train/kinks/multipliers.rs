//! The method of multipliers (Nocedal and Wright 2006, 17.3), for kinks on the joint margin.
//!
//! Each round minimises the augmented Lagrangian a little way, and moves the multipliers to the
//! slopes that it found. μ stays wide, so every round is well conditioned and much like the last, and
//! one quasi-Newton model serves them all. The slopes are dual variables, and the gap to their bound
//! ends the run. For a loss that is not convex the bound is local.

use std::sync::Arc;

use super::smoothing::CERTIFIED_SHARE;
use crate::data::Rows;
use crate::error::Result;
use crate::loss::{Augmented, Polyline};
use crate::monitor::StageName;
use crate::risk::Problem;
use crate::solver::{Rigour, Rule, Stop, quasi_newton};
use crate::train::task::{Estimate, Task};

/// The widest μ. A wider one makes each round easier, and moves the multipliers less.
const WIDEST: f64 = 0.5;
/// The first round has no multipliers, so it keeps μ near the start's error. The second widens it.
const WIDENING: f64 = 4.0;
/// μ is halved when this many rounds leave more than this share of the duality gap.
const PATIENCE: usize = 3;
const SLOW: f64 = 0.3;
const NARROWEST: f64 = 1e-9;
/// A kink makes an error in the margins count at first order, so a round uses only this share of
/// the tolerance. Until the end, the multipliers' own movement allows it far more.
const ROUND_SHARE: f64 = 0.05;
/// The most by which the margins are taken to be off at the end.
const FINAL_ERROR: f64 = 0.125;

pub(super) fn descend(
    task: Task<'_>,
    polyline: Polyline,
    (problem, rows): (&Problem<'_>, &Rows<'_>),
    at: &mut Estimate,
) -> Result<Stop> {
    let (monitor, mut mu) = (problem.context.monitor, at.margin_error);
    let widest = WIDEST.min(0.25 * polyline.shortest_piece());
    let slots = rows.matrix.shape().0 * rows.margins_per_row();
    let mut augmented = Arc::new(Augmented::new(polyline, mu, slots));
    let (mut model, mut slacks) = (None, Vec::new());
    let mut first = true;
    loop {
        monitor.enter(StageName { smoothing: Some(mu), ..task.name() });
        let objective = problem.objective(&task.loss.with_multipliers(augmented.clone()));
        let round = |x, rule, model| -> Result<_> {
            let descent = quasi_newton::descend(&objective, x, rule, model)?;
            let margins = objective.joint_margins(rows, &descent.at.x)?;
            let gap = |((slot, weight), &t): ((_, f64), _)| weight * augmented.duality_gap(slot, t);
            let slack = rows.margin_slots().zip(&margins).map(gap).sum::<f64>() / problem.weight;
            Ok((descent, margins, slack))
        };
        let closely = task.tolerance.times(ROUND_SHARE);
        let mut rule = Rule { tolerance: closely, rigour: Rigour::Rough, strict: false };
        let (mut descent, mut margins, mut slack) =
            round(std::mem::take(&mut at.x), rule, model.take())?;
        let proven_gap = task.tolerance.proven_gap(descent.at.value);
        if slack <= (1.0 - CERTIFIED_SHARE) * proven_gap
            && descent.stop == Stop::Converged
            && task.rigour() == Rigour::Certified
        {
            rule.rigour = Rigour::Certified;
            rule.tolerance = task.tolerance.times(CERTIFIED_SHARE);
            (descent, margins, slack) = round(descent.at.x, rule, Some(descent.model))?;
        }
        at.x = descent.at.x;
        if descent.stop != Stop::Converged {
            return Ok(descent.stop);
        }
        let sure = task.rigour() != Rigour::Certified || rule.rigour == Rigour::Certified;
        if sure && slack + descent.gap <= proven_gap {
            at.margin_error = mu.min(FINAL_ERROR);
            return Ok(Stop::Converged);
        }
        if !monitor.step(descent.at.value) {
            return Ok(Stop::Limit);
        }
        slacks.push(slack);
        let slow = slacks.len() > PATIENCE && slack > SLOW * slacks[slacks.len() - 1 - PATIENCE];
        let next = if first {
            widest.min(WIDENING * mu)
        } else if slow {
            0.5 * mu
        } else {
            mu
        };
        first = false;
        if next < NARROWEST {
            return Ok(Stop::Stalled);
        }
        if next == mu {
            model = Some(descent.model);
        } else {
            slacks.clear();
        }
        let margins = rows.margin_slots().map(|(slot, _)| slot).zip(margins);
        (augmented, mu) = (Arc::new(augmented.updated(margins, next)), next);
    }
}
