//! Choosing and building a preconditioner, by what it costs.

use super::context::Context;
use super::cost;
use super::curvature::{CurvatureRequest, Form, Selection};
use super::evaluator::Evaluator;
use super::hessian::{Block, Full, Kronecker, MOST_FULL, Terms};
use crate::data::{Covariance, FEW_COLUMNS, Shape};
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
/// The most numbers in a block's border, which each step reads twice.
pub(super) const MOST_IN_BORDER: usize = 1 << 20;
/// The passes that a block may cost.
const BLOCK_COST: f64 = 3.0;
/// What a diagonal is said to cost, in evaluations. It changes little, and replacing it upsets the
/// quasi-Newton pairs that were gathered on top of it.
const DIAGONAL_COST: f64 = 10.0;
/// The same with several scores, whose centres move as the classes draw apart.
const PER_CLASS_COST: f64 = 5.0;
/// What their blocks add to that.
const PER_CLASS_BLOCK_COST: f64 = 15.0;

/// The multiple of typical rows' curvature to add, as in the Levenberg-Marquardt method.
pub(super) fn damping(context: &Context<'_>, at: &Iterate) -> f64 {
    let decrement = context.decrement(&at.subgradient, &context.columns.variance, 1.0, 1.0);
    Some(decrement / (LARGEST_DECREASE * at.value.abs())).filter(|d| d.is_finite()).unwrap_or(0.0)
}

/// The rows of a sampled Gram matrix of `side` unknowns, and the fewest that would do. A quarter of a
/// pass is always affordable.
fn sample_size(shape: Shape, side: usize, cost_of_row: f64) -> [usize; 2] {
    let fewest = (ROWS_PER_UNKNOWN * side).max(1000);
    let budget = fewest.max((0.25 * cost::pass(shape) / cost_of_row) as usize);
    [budget, fewest].map(|rows| rows.min(shape.rows))
}

/// The work of sampling and factoring the whole Hessian, unless it is too large to hold.
fn cost_of_full(shape: Shape) -> Option<f64> {
    let [rows, _] = sample_size(shape, shape.unknowns(), cost::gram(shape, 1));
    (shape.unknowns() <= MOST_FULL)
        .then(|| cost::gram(shape, rows) + cost::factor(shape.unknowns()))
}

/// Whether descents on such rows take Newton steps from the first.
pub(crate) fn has_cheap_hessian(shape: Shape) -> bool {
    cost_of_full(shape).is_some_and(|cost| cost <= ADVANCE * cost::pass(shape))
}

/// The first of these that is worth its cost: the Hessian, a block of every column for each score,
/// a Kronecker product, and a block of some columns.
pub(super) fn build(
    objective: &Evaluator<'_>,
    x: &[f64],
    effort: usize,
    damping: f64,
) -> Result<Preconditioned> {
    let (shape, context) = (objective.shape(), objective.context);
    let terms = Terms::new(context, objective.risk.weight, damping);
    let allowance = context.monitor.work() + ADVANCE * cost::pass(shape);
    if cost_of_full(shape).is_some_and(|cost| cost <= allowance || effort == UTMOST)
        && let Some(full) = full(objective, x, terms, effort)?
    {
        return Ok(full);
    }
    if block_size(shape) < shape.columns
        && let Some(kronecker) = kronecker(objective, x, terms)?
    {
        return Ok(kronecker);
    }
    block(objective, x, terms)
}

/// `None` if the Hessian overflows.
fn full(
    objective: &Evaluator<'_>,
    x: &[f64],
    terms: Terms<'_>,
    effort: usize,
) -> Result<Option<Preconditioned>> {
    let shape = objective.shape();
    let [budget, fewest] = sample_size(shape, shape.unknowns(), cost::gram(shape, 1))
        .map(|rows| rows.saturating_mul(effort).min(shape.rows));
    let (mut work, mut exact) = (0.0, false);
    let mut measure = |signed, basis| {
        let (form, rows) = (Form::Full { basis }, Selection::Sampled { budget, fewest });
        let sums = objective.curvature(x, &CurvatureRequest { form, signed, rows })?;
        work += cost::gram(shape, sums.rows) + cost::factor(shape.unknowns());
        exact = sums.complete;
        Ok(sums.sums)
    };
    // Near a local minimum the Hessian is positive definite, whatever single rows are.
    let convex = objective.risk.head.loss().profile().convex;
    let mut full = if convex { None } else { Full::if_definite(terms, measure(true, None)?) };
    if full.is_none() {
        full = Full::refined(terms, |basis| measure(false, basis))?;
    }
    objective.context.monitor.read(0, work)?;
    let fidelity = if exact { Fidelity::Exact } else { Fidelity::Sampled };
    let cost = work / (cost::pass(shape) + cost::solve(shape));
    Ok(full.map(|full| Preconditioned { inverse: Box::new(full), fidelity, cost }))
}

/// The most columns for a block: it is halved until its Gram matrices and factors are cheap.
fn block_size(shape: Shape) -> usize {
    let cost = |columns: usize| {
        cost::blocks(shape, columns, shape.rows.min(ROWS_PER_UNKNOWN * columns))
            + shape.scores() as f64 * cost::factor(columns)
    };
    let most = FEW_COLUMNS.min(shape.columns);
    let mut sizes = std::iter::successors(Some(most), |size| Some(size / 2));
    sizes.find(|&size| cost(size) <= BLOCK_COST * cost::pass(shape)).unwrap_or(0)
}

fn block(objective: &Evaluator<'_>, x: &[f64], terms: Terms<'_>) -> Result<Preconditioned> {
    let (shape, context) = (objective.shape(), objective.context);
    let measure =
        |form, rows| objective.curvature(x, &CurvatureRequest { form, signed: false, rows });
    let (rows, mut cost) = match shape.scores() {
        1 => (Selection::Sampled { budget: shape.rows, fewest: shape.rows }, DIAGONAL_COST),
        _ => (Selection::All, PER_CLASS_COST),
    };
    let moments = measure(Form::Diagonal, rows)?;
    context.monitor.read(0, cost::pass(shape))?;
    let mut inverse = Block::diagonal(terms, moments.sums, moments.rows);

    let size = block_size(shape);
    let affordable = |of_row: f64| (BLOCK_COST * cost::pass(shape) / of_row) as usize;
    let bordered = (affordable(cost::blocks(shape, shape.columns, 1)).min(shape.rows)
        / ROWS_PER_UNKNOWN)
        .min(MOST_IN_BORDER / (shape.scores() * (size + 1)));
    let bordered = if shape.is_sparse() { bordered } else { 0 };
    let mut columns = inverse.most_curved(size + bordered, 2.0 * context.penalty.curvature());
    let border = columns.split_off(size.min(columns.len()));
    if columns.len() > 1 {
        columns.sort_unstable();
        let fewest = (ROWS_PER_UNKNOWN * (columns.len() + border.len())).max(1000).min(shape.rows);
        let budget = fewest.max(affordable(cost::blocks(shape, columns.len(), 1)));
        let form = Form::Blocks { columns: columns.clone(), border: border.clone() };
        let sums = measure(form, Selection::Sampled { budget, fewest })?.sums;
        inverse = inverse.with_block(terms, (&columns, border), sums);
        cost += if shape.scores() > 1 { PER_CLASS_BLOCK_COST } else { 0.0 };
    }
    Ok(Preconditioned { inverse: Box::new(inverse), fidelity: Fidelity::Structured, cost })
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
