//! The duality gap at residuals that have been made to sum to zero.
//!
//! A convex loss lies above its tangent at any scores. Some rows take theirs at shifted intercepts, and
//! the shift is solved for so that the slopes of all tangents cancel in the intercepts. The tangents
//! and the penalty then have a minimum in closed form, which bounds that of the objective.

use std::rc::Rc;

use crate::data::{Precision, Rows, draw};
use crate::error::Result;
use crate::head;
use crate::objective::{Iterate, Objective, ROUNDING};
use crate::risk::cache::ScoreCache;
use crate::risk::curvature::{CurvatureRequest, Form, Selection};
use crate::risk::evaluator::Evaluator;
use crate::risk::pass;
use crate::risk::regularised::Risk;
use crate::risk::source::RowSource;
use crate::risk::subgradient_sum::Sums;
use crate::solver::stationary_point;
use crate::vector::{add_scaled, dot, largest_size, sum};

/// The fewest rows to shift of each class. Fewer may have no curvature to give way with.
const LEAST_CLASS_ROWS: f64 = 8.0;
/// The fraction of the limit that the shift may be expected to cost.
const SHIFT_FRACTION: f64 = 0.05;

/// `None` if the residuals could not be balanced.
pub(super) fn gap(objective: &Evaluator<'_>, at: &Iterate, limit: f64) -> Result<Option<f64>> {
    if !objective.context.penalty.fit_intercept {
        return Ok(Some(of_weights(objective, &at.subgradient)));
    }
    if let Some(rows) = few_rows(objective, at, limit)?
        && let Some((of_shift, of_weights)) = shifting(objective, Some(&rows), at)?
        && of_shift <= 0.5 * limit
    {
        return Ok(Some(of_shift + of_weights));
    }
    Ok(shifting(objective, None, at)?.map(|(of_shift, of_weights)| of_shift + of_weights))
}

/// ‖gradient‖² / 4λ, for a gradient whose intercepts are zero up to rounding.
fn of_weights(objective: &Evaluator<'_>, gradient: &[f64]) -> f64 {
    objective.context.decrement(gradient, &objective.context.columns.typical, 0.0, f64::INFINITY)
}

/// A share of the rows that can balance all. The shift's cost grows as that share falls.
fn few_rows<'a>(objective: &Evaluator<'a>, at: &Iterate, limit: f64) -> Result<Option<Rows<'a>>> {
    let (shares, layout) = (&objective.context.class_shares, objective.context.penalty.layout);
    let Some(rows) = objective.risk.source.local().filter(|_| !shares.contains(&0.0)) else {
        return Ok(None);
    };
    let curvature = objective.pass(&at.x)?.sums.curvature / objective.risk.weight;
    let imbalance = layout.split(&at.subgradient).1;
    let cost = 0.5 * dot(imbalance, imbalance) * layout.scores as f64 / curvature;
    let count = rows.shape.rows as f64;
    let share =
        (objective.context.thresholds.sample_rows / count).max(cost / (SHIFT_FRACTION * limit));
    let weight = |position: usize| {
        let of_class = count * shares[rows.labels[position] as usize];
        (draw(0, position) < share.max(LEAST_CLASS_ROWS / of_class)).then(|| rows.weight(position))
    };
    Ok((share < 0.5).then(|| rows.part(&rows.select(weight))))
}

/// The two terms of the gap, if the tangents of these rows are shifted. `None` stands for all.
fn shifting(
    objective: &Evaluator<'_>,
    rows: Option<&Rows<'_>>,
    at: &Iterate,
) -> Result<Option<(f64, f64)>> {
    let (context, cache) = (objective.context, &ScoreCache::default());
    if rows.is_none() && objective.risk.precision == Precision::Double {
        cache.insert(objective.pass(&at.x)?);
    }
    let source = rows.map_or(objective.risk.source, |rows| rows as &dyn RowSource);
    let head = head::for_rows(objective.risk.head.loss().clone(), source.in_memory());
    let risk = Risk { source, head, precision: Precision::Double, ..objective.risk };
    let (part, layout) = (Evaluator { risk, cache, context }, context.penalty.layout);

    let (before, weight) = (part.pass(&at.x)?.sums, part.risk.weight);
    let mut gradient = at.subgradient.clone();
    add_scaled(&mut gradient, -1.0 / weight, &before.subgradient);
    // Several slopes sum to zero by themselves, but for the rounding errors of single precision.
    let mut others = layout.split(&gradient).1.to_vec();
    if layout.scores > 1 {
        let excess = sum(&others);
        add_scaled(&mut others, -excess, &context.class_shares);
    }
    let shifted = Shifted { part, x: &at.x, others };
    // An intercept has only so many digits, and the curvature turns its last into a slope.
    let resolution = (1.0 + largest_size(layout.split(&at.x).1)) * before.curvature / weight;
    let negligible = ROUNDING * (at.value.abs() + resolution);
    let Some(shift) =
        stationary_point(&shifted, &context.class_shares, shifted.scales()?, negligible)?
    else {
        return Ok(None);
    };

    let after = shifted.sums(&shift)?;
    add_scaled(&mut gradient, 1.0 / weight, &after.subgradient);
    let tangent = after.value - dot(layout.split(&after.subgradient).1, &shift);
    Ok(Some((((before.value - tangent) / weight).max(0.0), of_weights(objective, &gradient))))
}

/// The loss of some rows as a function of a shift of the intercepts, plus the tangents of the others.
struct Shifted<'a> {
    part: Evaluator<'a>,
    x: &'a [f64],
    /// The slope that the other rows give each intercept.
    others: Vec<f64>,
}

impl Shifted<'_> {
    fn sums(&self, shift: &[f64]) -> Result<Rc<Sums>> {
        let mut x = self.x.to_vec();
        add_scaled(self.part.shape().layout().intercepts_mut(&mut x), 1.0, shift);
        Ok(self.part.pass(&x)?.sums)
    }

    /// One over the curvature of each intercept.
    fn scales(&self) -> Result<Vec<f64>> {
        let (part, layout) = (&self.part, self.part.shape().layout());
        let curvatures = if layout.scores == 1 {
            vec![part.pass(self.x)?.sums.curvature]
        } else {
            let request =
                CurvatureRequest { form: Form::Diagonal, signed: false, rows: Selection::All };
            part.curvature(self.x, &request)?.sums[layout.of_column(layout.columns)].to_vec()
        };
        let scale = |curvature: &f64| Some(part.risk.weight / curvature).filter(|s| s.is_finite());
        Ok(curvatures.iter().map(|curvature| scale(curvature).unwrap_or(1.0)).collect())
    }
}

impl Objective for Shifted<'_> {
    fn evaluate(&self, shift: Vec<f64>) -> Result<Iterate> {
        let (part, mut slopes) = (&self.part, self.others.clone());
        let (loss, own) = match part.risk.source.local().filter(|_| part.keeps_scores()) {
            Some(rows) => {
                let poll = || part.context.monitor.poll();
                pass::shifted(rows, &*part.risk.head, &part.scores(self.x)?, &shift, &poll)?
            }
            None => {
                let sums = self.sums(&shift)?;
                (sums.value, part.shape().layout().split(&sums.subgradient).1.to_vec())
            }
        };
        add_scaled(&mut slopes, 1.0 / part.risk.weight, &own);
        let value = loss / part.risk.weight + dot(&self.others, &shift);
        Ok(Iterate { x: shift, value, subgradient: slopes })
    }

    fn stepped(&self, _: &Iterate) -> Result<bool> {
        Ok(true)
    }
}
