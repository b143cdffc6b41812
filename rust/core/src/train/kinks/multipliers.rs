//! The method of multipliers (Nocedal and Wright 2006, 17.3), for kinks that no Hessian follows.
//!
//! Each round minimises the augmented Lagrangian a little way, and moves the multipliers to the
//! slopes that it found. That removes the smoothing's error, so μ narrows only while the rounds stay
//! short. The slopes are dual variables, and the gap to their bound ends the run. For a loss that is
//! not convex the bound is local.
//!
//! The bound needs a small gradient, which is slow to reach under a narrow μ. But the model and the
//! bound need not come from one round, so a proof takes rounds of its own at the widest μ.

use std::sync::Arc;

use super::smoothing::CERTIFIED_SHARE;
use crate::data::Rows;
use crate::error::Result;
use crate::loss::{Augmented, Polyline};
use crate::monitor::StageName;
use crate::objective::Smooth;
use crate::parallel;
use crate::risk::Problem;
use crate::solver::quasi_newton::{self, Descent, QuadraticModel};
use crate::solver::{ConvergenceCheck, Rule, Stop};
use crate::train::task::{Estimate, Task};
use crate::vector::{accumulator, largest_size, total};

/// The widest μ. A wider one makes each round easier, and moves the multipliers less.
const WIDEST: f64 = 0.5;
const NARROWEST: f64 = 1e-11;
/// μ narrows in proportion as a round takes fewer steps than this, but to no less than this share.
const STEPS: usize = 12;
const SHRINK: f64 = 0.3;
/// A short round counts only if its gradient bounds its error by this many times the gap. Otherwise it
/// may just have overlooked directions in which only the penalty is curved.
const LOOSEST: f64 = 1000.0;
/// Long rounds halve μ all the same if this many leave more than [`SHRINK`] of the gap.
const PATIENCE: usize = 3;
/// A kink makes an error in the margins count at first order, so a round uses only this share of
/// the tolerance. Until the end, the multipliers' own movement allows it far more.
const ROUND_SHARE: f64 = 0.05;
/// The most by which the margins are taken to be off at the end.
const FINAL_ERROR: f64 = 0.125;

pub(in crate::train) fn descend(
    task: Task<'_>,
    polyline: Polyline,
    (problem, rows): (&Problem<'_>, &Rows<'_>),
    at: &mut Estimate,
) -> Result<Stop> {
    let (rounds, widest) = (Rounds { task, problem, rows }, widest(&polyline));
    let margins = rows.shape.rows * rows.margins_per_row();
    let (mut mu, mut unit) = (at.margin_error.min(widest), 1.0);
    let mut lagrangian = Augmented::new(polyline, mu, margins);
    let (mut x, mut model, mut gaps) = (at.x.clone(), None, Vec::new());
    let (mut lowest, mut proven) = (f64::INFINITY, f64::NEG_INFINITY);
    loop {
        let mut round = rounds.take(lagrangian, x, model.take())?;
        x = std::mem::take(&mut round.descent.at.x);
        if !(lowest <= round.value) {
            (*at, lowest) =
                (Estimate { x: x.clone(), margin_error: mu.min(FINAL_ERROR) }, round.value);
        }
        let (gap, certified) =
            (round.value - round.bound, task.convergence_check() == ConvergenceCheck::Certified);
        let share = if certified { 1.0 - CERTIFIED_SHARE } else { 1.0 };
        let close = task.tolerance.times(share).accepts(gap, round.value);
        let done = if certified { task.tolerance.accepts(lowest - proven, lowest) } else { close };
        if round.descent.stop != Stop::Converged || done {
            return Ok(round.descent.stop);
        }
        if !problem.context.monitor.step(round.value) {
            return Ok(Stop::Limit);
        }
        gaps.push(gap);
        let (before, mut next) = (mu * unit, mu * narrowing(&round, &gaps));
        // On rows that can be separated every multiplier is tiny, and μ must be that much wider for
        // its changes to move a margin.
        unit = 10f64.powf((-round.largest.max(lowest).log10() - 1.0).floor().clamp(0.0, 12.0));
        if close {
            round = rounds.prove(Augmented { mu: widest * unit, ..round.next }, &x, lowest)?;
            proven = proven.max(round.bound);
            if round.descent.stop == Stop::Converged {
                task.prove(problem.context, round.bound);
            }
            if round.descent.stop != Stop::Converged
                || task.tolerance.accepts(lowest - proven, lowest)
            {
                return Ok(round.descent.stop);
            }
            // The rounds were further from their minima than they seemed.
            next = widest.min(mu / SHRINK);
        } else if next * unit == before {
            model = Some(round.descent.model);
        }
        if next < NARROWEST {
            return Ok(Stop::Stalled);
        }
        if model.is_none() {
            gaps.clear();
        }
        (mu, lagrangian) = (next, Augmented { mu: next * unit, ..round.next });
    }
}

/// The widest μ for this loss, at which its parabolas stay apart.
pub(in crate::train) fn widest(polyline: &Polyline) -> f64 {
    WIDEST.min(0.25 * polyline.shortest_piece())
}

/// The multipliers that these `margins` lead to. Also the rows' summed true loss, and how far that lies
/// from the tangents that the multipliers select.
pub(in crate::train) fn moved(
    lagrangian: &Augmented,
    rows: &Rows<'_>,
    margins: &[f64],
) -> (Vec<f64>, f64, f64) {
    let (count, knots) = (rows.margins_per_row(), lagrangian.polyline.knots.len());
    let mut multipliers = accumulator(lagrangian.multipliers.len());
    let sums =
        total(parallel::each(&mut multipliers, (count * knots, 4 * count), |chunk, next| {
            let weights = chunk.clone().flat_map(|position| rows.margin_weights(position));
            let (mut loss, mut gap) = (0.0, 0.0);
            for ((i, weight), next) in
                (chunk.start * count..).zip(weights).zip(next.chunks_exact_mut(knots))
            {
                let (own, slack) = lagrangian.update(i, margins[i], next);
                (loss, gap) = (loss + weight * own, gap + weight * slack);
            }
            vec![loss, gap]
        }));
    (multipliers, sums[0], sums[1])
}

/// The share of μ that is left after a round, given the gaps under this μ.
fn narrowing(round: &Round, gaps: &[f64]) -> f64 {
    let steps = if round.gradient_gap <= LOOSEST * (round.value - round.bound) {
        round.steps
    } else {
        STEPS
    };
    let share = (steps as f64 / STEPS as f64).max(SHRINK);
    let slow = matches!(gaps.last_chunk::<{ PATIENCE + 1 }>(), Some([first, .., last]) if *last > SHRINK * first);
    // A small change is not worth a new preconditioner.
    if share <= 1.0 - SHRINK {
        share
    } else if slow {
        0.5
    } else {
        1.0
    }
}

struct Rounds<'a> {
    task: Task<'a>,
    problem: &'a Problem<'a>,
    rows: &'a Rows<'a>,
}

/// Where a round ended.
struct Round {
    descent: Descent,
    steps: usize,
    /// The true objective, and the lower bound on it: an estimate unless the round was a proof.
    value: f64,
    bound: f64,
    /// What the gradient alone allows for the round's distance from its minimum.
    gradient_gap: f64,
    /// The Lagrangian with the multipliers moved, and the largest of them.
    next: Augmented,
    largest: f64,
}

impl Rounds<'_> {
    /// Takes rounds with a proof, for as long as each halves the distance from its bound to `lowest`.
    fn prove(&self, lagrangian: Augmented, x: &[f64], lowest: f64) -> Result<Round> {
        let exact = |lagrangian| Augmented { exact: true, ..lagrangian };
        let (mut round, mut before) =
            (self.take(exact(lagrangian), x.to_vec(), None)?, f64::INFINITY);
        while round.descent.stop == Stop::Converged
            && !self.task.tolerance.accepts(lowest - round.bound, lowest)
            && lowest - round.bound < 0.5 * before
        {
            before = lowest - round.bound;
            round = self.take(exact(round.next), round.descent.at.x, Some(round.descent.model))?;
        }
        Ok(round)
    }

    /// Minimises `lagrangian` from `x`. An [exact](Augmented::exact) one is minimised with a proof.
    fn take(
        &self,
        lagrangian: Augmented,
        x: Vec<f64>,
        model: Option<QuadraticModel>,
    ) -> Result<Round> {
        let (Self { task, problem, rows }, context) = (self, self.problem.context);
        context.monitor.enter(StageName { smoothing: Some(lagrangian.mu), ..task.name() });
        let (share, check) = match lagrangian.exact {
            true => (CERTIFIED_SHARE, ConvergenceCheck::Certified),
            false => (ROUND_SHARE, ConvergenceCheck::Rough),
        };
        let rule = Rule { tolerance: task.tolerance.times(share), check, strict: false };
        let (lagrangian, before) = (Arc::new(lagrangian), context.monitor.iteration());
        let objective = problem.objective(&task.loss.with_multipliers(lagrangian.clone()));
        let descent = quasi_newton::descend(&objective, x, rule, model)?;

        let margins = objective.margins(rows, &descent.at.x)?;
        let (multipliers, loss, gap) = moved(&lagrangian, rows, &margins);
        let value = loss / problem.weight + context.penalty.product(&descent.at.x, &descent.at.x);
        let (polyline, tangents) = (lagrangian.polyline.clone(), value - gap / problem.weight);
        // The tangents lie this far above the Lagrangian. Those of the gap's dual point may lie nearer.
        let above = if lagrangian.exact { (tangents - descent.at.value).max(0.0) } else { 0.0 };
        Ok(Round {
            steps: context.monitor.iteration() - before,
            gradient_gap: objective.assess(&descent.at)?.expected_gap,
            largest: largest_size(&multipliers),
            value,
            bound: tangents - descent.gap - above.min(2.0 * (above * descent.gap).sqrt()),
            next: Augmented { polyline, mu: lagrangian.mu, multipliers, exact: false },
            descent,
        })
    }
}
