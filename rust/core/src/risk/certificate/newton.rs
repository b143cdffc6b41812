//! The duality gap at residuals that a Newton step has moved.
//!
//! They cancel the whole gradient. What is left of the gap is at most twice the Newton decrement,
//! provided that each row keeps its curvature, to a factor of two, over twice the step.

use crate::error::Result;
use crate::objective::{Certificate, Iterate, Preconditioner};
use crate::risk::cost;
use crate::risk::curvature::{CurvatureRequest, Form, Selection};
use crate::risk::evaluator::Evaluator;
use crate::risk::hessian::{Full, Terms};
use crate::risk::preconditioning::ROWS_PER_UNKNOWN;
use crate::vector::{dot, moved};

/// How often rows that lose their curvature are set aside before a certificate is given up.
const ATTEMPTS: usize = 3;

/// Moving the residuals of only every `stride`th row costs less, and multiplies the gap by about that.
pub(super) fn gap(
    objective: &Evaluator<'_>,
    at: &Iterate,
    decrement: f64,
    limit: f64,
    budget: f64,
) -> Result<Certificate> {
    let (shape, context) = (objective.shape(), objective.context);
    let affordable =
        budget * (cost::pass(shape) + cost::solve(shape)) - cost::factor(shape.unknowns());
    if !context.thresholds.allows_hessian(shape.unknowns()) || affordable <= 0.0 {
        return Ok(Certificate::OverBudget);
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
        return Ok(Certificate::OverBudget);
    }

    let (stride, mut probes) = (stride as usize, Vec::new());
    for _ in 0..ATTEMPTS {
        let curvature = measure(Form::Full, stride, &probes)?;
        let hessian = Full::new(Terms::new(context, objective.risk.weight, 0.0), curvature.sums);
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
        if measure(Form::Count, stride, &[probes.clone(), at_length(2.0)].concat())?.rows
            == curvature.rows
        {
            return Ok(Certificate::Bound(gap.max(0.0)));
        }
        // The next step will be much like this one. Rows must hold out well beyond it.
        probes.extend::<Vec<_>>(at_length(4.0));
    }
    Ok(Certificate::Failed)
}
