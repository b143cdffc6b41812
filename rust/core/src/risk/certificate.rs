//! Duality gaps: proofs that a convex objective is near its minimum.
//!
//! Any residuals r give a dual point, and the gap to its value is
//!
//! ```text
//! Σ pᵢ·(the Fenchel-Young gap of rᵢ at row i's scores) + ‖Xᵀr + 2λw‖² / 4λ.
//! ```
//!
//! The loss's own residuals make the first term zero, and leave ‖gradient‖² / 4λ. That is free,
//! but loose where columns are large. Moving the residuals as a Newton step would makes the second
//! term zero instead. The first is then at most twice the Newton decrement, provided that each row
//! keeps its curvature, to a factor of two, over twice the step.

use super::cost;
use super::curvature::{CurvatureRequest, Form, Selection};
use super::evaluator::Evaluator;
use super::hessian::{Full, MOST_FULL, Terms};
use super::preconditioning::ROWS_PER_UNKNOWN;
use crate::error::Result;
use crate::objective::{Assessment, Iterate, Preconditioner, Proof};
use crate::vector::{dot, moved};

/// How often rows that lose their curvature are set aside before a proof is given up.
const ATTEMPTS: usize = 3;

/// The gap at the loss's own residuals, and the other estimates that the gradient alone gives.
pub(super) fn assess(objective: &Evaluator<'_>, at: &Iterate) -> Result<Assessment> {
    let (context, weight, sums) =
        (objective.context, objective.risk.weight, objective.pass(&at.x)?.sums);
    let (typical, gradient) = (&context.columns.typical, &at.subgradient);
    // Where no row has curvature, the value sets the scale on which a slope matters.
    let curvature = (sums.curvature / weight).max(1e-3 * at.value.abs());
    let shares = context.class_shares.iter().copied().filter(|&share| share > 0.0);
    let of_intercept = match objective.shape().scores() {
        1 => curvature,
        _ => curvature * shares.fold(1.0, f64::min),
    };
    // Residuals must sum to zero to be a dual point. Making them do so costs what a step in the
    // intercept gains, and moves Xᵀr by as much as a typical row would.
    let of_row = context.penalty.curvature() / typical.iter().sum::<f64>();
    let of_balance = if of_row.is_nan() { of_intercept } else { of_intercept.min(of_row) };
    Ok(Assessment {
        duality_gap: context.decrement(gradient, typical, 0.0, of_balance),
        typical_decrement: context.decrement(gradient, typical, curvature, curvature),
        slack: sums.slack / weight,
    })
}

/// The gap at residuals that a Newton step has moved. Moving those of only every `stride`th row
/// costs less, and multiplies the gap by about `stride`.
pub(super) fn by_newton_step(
    objective: &Evaluator<'_>,
    at: &Iterate,
    decrement: f64,
    limit: f64,
    budget: f64,
) -> Result<Proof> {
    let (shape, context) = (objective.shape(), objective.context);
    let affordable = budget * (cost::pass(shape) + cost::solve(shape)) - cost::factor(shape);
    if shape.unknowns() > MOST_FULL || affordable <= 0.0 {
        return Ok(Proof::OverBudget);
    }
    let measure = |form, stride, probes: &[Vec<f64>]| {
        let rows = Selection::Stable { stride, probes: probes.to_vec() };
        objective.curvature(&at.x, &CurvatureRequest { form, signed: false, rows })
    };
    let curved = measure(Form::Count, 1, &[])?.rows;
    let stride = (cost::gram(shape, curved) / affordable).ceil().max(1.0);
    let longest =
        (0.25 * limit / decrement).min((curved / (ROWS_PER_UNKNOWN * shape.unknowns())) as f64);
    if stride > longest.max(1.0) {
        return Ok(Proof::OverBudget);
    }

    let (stride, mut probes) = (stride as usize, Vec::new());
    for _ in 0..ATTEMPTS {
        let (mut used, terms) = (0, Terms { context, weight: objective.risk.weight, damping: 0.0 });
        let hessian = Full::refined(terms, |basis| {
            let sums = measure(Form::Full { basis }, stride, &probes)?;
            used = sums.rows;
            Ok(sums.sums)
        })?;
        let Some(hessian) = hessian.filter(|hessian| hessian.can_solve(&at.subgradient)) else {
            break;
        };
        let mut ascent = at.subgradient.clone();
        hessian.apply(&mut ascent);
        let gap = dot(&ascent, &at.subgradient);
        if !(gap <= limit) {
            break;
        }
        // A joint margin is curved, which can mask the step's effect in one direction.
        let signs = &[-1.0, 1.0][..shape.scores().min(2)];
        let at_length =
            |length: f64| signs.iter().map(|sign| moved(&at.x, sign * length, &ascent)).collect();
        if measure(Form::Count, stride, &[probes.clone(), at_length(2.0)].concat())?.rows == used {
            return Ok(Proof::Bound(gap.max(0.0)));
        }
        // The next step will be much like this one. Rows must hold out well beyond it.
        probes.extend::<Vec<_>>(at_length(4.0));
    }
    Ok(Proof::Failed)
}
