//! Choosing and building a preconditioner, by what it costs.

use super::context::Context;
use super::cost;
use super::curvature::{CurvatureRequest, Form, Selection};
use super::evaluator::Evaluator;
use super::hessian::{Diagonal, Full, Kronecker, MOST_FULL, Terms};
use crate::data::Covariance;
use crate::error::Result;
use crate::objective::{Fidelity, Iterate, Preconditioned, UTMOST};

/// A preconditioner is built once it costs no more than the work so far and this many passes.
const ADVANCE: f64 = 30.0;
/// The fits that are taken to share the cost of shared axes.
const SHARED_FITS: f64 = 20.0;
/// The eigendecomposition of more columns could not be interrupted for over a second.
pub(super) const MOST_AXES: usize = 1536;
/// The widest range of variances that axes in single precision resolve.
const WIDEST_RANGE: f64 = 1e10;
/// Rows in a sampled Hessian, for each unknown. Its error falls with their square root.
pub(super) const ROWS_PER_UNKNOWN: usize = 8;
/// Damping keeps the predicted decrease of a step below this many times the whole value.
const LARGEST_DECREASE: f64 = 10.0;
/// What a diagonal is said to cost, in evaluations. It changes little, and replacing it upsets the
/// quasi-Newton pairs that were gathered on top of it.
const DIAGONAL_COST: f64 = 40.0;
/// The same with several scores, whose centres move as the classes draw apart.
const PER_CLASS_COST: f64 = 5.0;

/// The multiple of typical rows' curvature to add, as in the Levenberg-Marquardt method.
pub(super) fn damping(context: &Context<'_>, at: &Iterate) -> f64 {
    let decrement = context.decrement(&at.subgradient, &context.columns.variance, 1.0, 1.0);
    Some(decrement / (LARGEST_DECREASE * at.value.abs())).filter(|d| d.is_finite()).unwrap_or(0.0)
}

pub(super) fn build(
    objective: &Evaluator<'_>,
    x: &[f64],
    effort: usize,
    damping: f64,
) -> Result<Preconditioned> {
    let (shape, context) = (objective.shape(), objective.context);
    let (pass, terms) =
        (cost::pass(shape), Terms { context, weight: objective.risk.weight, damping });
    // A quarter of a pass is always affordable.
    let fewest = (ROWS_PER_UNKNOWN * shape.unknowns()).max(1000);
    let budget = fewest.max((0.25 * pass / cost::gram(shape, 1)) as usize);
    let building = |rows: usize| cost::gram(shape, rows.min(shape.rows)) + cost::factor(shape);
    let affordable = building(budget) <= context.monitor.work() + ADVANCE * pass;

    if shape.unknowns() <= MOST_FULL && (affordable || effort == UTMOST) {
        let [budget, fewest] =
            [budget, fewest].map(|rows| rows.saturating_mul(effort).min(shape.rows));
        let (mut work, mut exact) = (0.0, false);
        let mut measure = |signed, basis| {
            let rows = Selection::Sampled { budget, fewest };
            let sums = objective
                .curvature(x, &CurvatureRequest { form: Form::Full { basis }, signed, rows })?;
            (work, exact) = (work + building(sums.rows), sums.complete);
            Ok(sums.sums)
        };
        // Near a local minimum the Hessian is positive definite, whatever single rows are.
        let convex = objective.risk.head.loss().profile().convex;
        let mut full = if convex { None } else { Full::if_definite(terms, measure(true, None)?) };
        if full.is_none() {
            full = Full::refined(terms, |basis| measure(false, basis))?;
        }
        context.monitor.read(0, work)?;
        if let Some(full) = full {
            let fidelity = if exact { Fidelity::Exact } else { Fidelity::Sampled };
            let cost = work / (pass + cost::solve(shape));
            return Ok(Preconditioned { inverse: Box::new(full), fidelity, cost });
        }
    }
    if let Some(kronecker) = kronecker(objective, x, terms)? {
        return Ok(kronecker);
    }
    let (rows, cost) = match shape.scores() {
        1 => (Selection::Sampled { budget: shape.rows, fewest: shape.rows }, DIAGONAL_COST),
        _ => (Selection::All, PER_CLASS_COST),
    };
    let sums =
        objective.curvature(x, &CurvatureRequest { form: Form::Diagonal, signed: false, rows })?;
    context.monitor.read(0, pass)?;
    let inverse = Box::new(Diagonal::new(terms, sums.sums, sums.rows));
    Ok(Preconditioned { inverse, fidelity: Fidelity::Structured, cost })
}

/// `None` unless there are several scores on dense rows whose principal axes are worth their cost.
fn kronecker(
    objective: &Evaluator<'_>,
    x: &[f64],
    terms: Terms<'_>,
) -> Result<Option<Preconditioned>> {
    let (shape, context, rows) =
        (objective.shape(), objective.context, objective.risk.source.in_memory());
    let ((covariance, shared), (least, greatest)) =
        (context.covariance, context.columns.variance_range());
    // The axes serve every later stage too, so it is passes over all rows that they save.
    let advance = ADVANCE * cost::pass(context.shape) * if shared { SHARED_FITS } else { 1.0 };
    let affordable =
        cost::axes(shape, Covariance::sample_size(rows)) <= context.monitor.work() + advance;
    let resolved = greatest <= WIDEST_RANGE * least.max(context.penalty.curvature());
    if shape.scores() == 1
        || shape.is_sparse()
        || shape.columns > MOST_AXES
        || !affordable
        || !resolved
    {
        return Ok(None);
    }
    let Some(axes) =
        covariance.axes(rows, context.penalty.fit_intercept, &|| context.monitor.poll())?
    else {
        return Ok(None);
    };
    let coupled = cost::eigen(shape.scores()) <= 0.5 * cost::pass(shape);
    let form = Form::Kronecker { coupled, precision: objective.risk.precision };
    let sums =
        objective.curvature(x, &CurvatureRequest { form, signed: false, rows: Selection::All })?;
    context.monitor.read(0, cost::pass(shape))?;
    let inverse = Box::new(Kronecker::new(terms, axes, sums.sums));
    Ok(Some(Preconditioned { inverse, fidelity: Fidelity::Structured, cost: PER_CLASS_COST }))
}
