//! Choosing and building a preconditioner, by what it costs.

use super::cost;
use super::curvature::{CurvatureRequest, Form, Selection};
use super::evaluator::Evaluator;
use super::hessian::{Block, Full, Kronecker, Terms};
use crate::data::{Covariance, Shape};
use crate::error::{Error, Result};
use crate::loss::Conjugate;
use crate::objective::{Fidelity, Iterate, Preconditioned, UTMOST};
use crate::thresholds::Thresholds;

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
pub(super) fn damping(objective: &Evaluator<'_>, at: &Iterate) -> f64 {
    let (context, profile) = (objective.context, objective.risk.head.loss().profile());
    let decrement = context.decrement(&at.subgradient, &context.columns.variance, 1.0, 1.0);
    let damping = decrement / (LARGEST_DECREASE * at.value.abs());
    match (damping.is_finite(), profile.conjugate) {
        (false, _) => 0.0,
        // This loss's curvature is below its value. One very heavy row leaves the columns almost no
        // variance, which would ask for far more damping than that, and stall the fit.
        (true, Some(Conjugate::Logistic)) => damping.min(at.value),
        (true, _) => damping,
    }
}

/// The rows of a sampled Gram matrix of `side` unknowns, and the fewest that would do. A quarter of a
/// pass is always affordable.
fn sample_size(shape: Shape, side: usize, cost_of_row: f64) -> [usize; 2] {
    let fewest = (ROWS_PER_UNKNOWN * side).max(1000);
    let budget = fewest.max((0.25 * cost::pass(shape) / cost_of_row) as usize);
    [budget, fewest].map(|rows| rows.min(shape.rows))
}

/// The work of sampling and factoring the whole Hessian, unless it is too large to hold.
fn cost_of_full(shape: Shape, thresholds: &Thresholds) -> Option<f64> {
    let [rows, _] = sample_size(shape, shape.unknowns(), cost::gram(shape, 1));
    thresholds
        .allows_hessian(shape.unknowns())
        .then(|| cost::gram(shape, rows) + cost::factor(shape.unknowns()))
}

/// Whether descents on such rows take Newton steps from the first.
pub(crate) fn has_cheap_hessian(shape: Shape, thresholds: &Thresholds) -> bool {
    let allowance = thresholds.preconditioner_passes * cost::pass(shape);
    cost_of_full(shape, thresholds).is_some_and(|cost| cost <= allowance)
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
    let thresholds = &context.thresholds;
    let allowance = context.monitor.work() + thresholds.preconditioner_passes * cost::pass(shape);
    if cost_of_full(shape, thresholds).is_some_and(|cost| cost <= allowance || effort == UTMOST)
        && let Some(full) = full(objective, x, terms, effort)?
    {
        context.monitor.took("hessian");
        return Ok(full);
    }
    if block_size(shape, thresholds) < shape.columns
        && let Some(kronecker) = kronecker(objective, x, terms)?
    {
        context.monitor.took("kronecker");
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
    let mut measure = |signed| {
        let (form, rows) = (Form::Full, Selection::Sampled { budget, fewest });
        let sums = objective.curvature(x, &CurvatureRequest { form, signed, rows })?;
        work += cost::gram(shape, sums.rows) + cost::factor(shape.unknowns());
        exact = sums.complete;
        Ok::<_, Error>(sums.sums)
    };
    // Near a local minimum the Hessian is positive definite, whatever single rows are.
    let convex = objective.risk.head.loss().profile().convex;
    let mut full = if convex { None } else { Full::if_definite(terms, measure(true)?) };
    if full.is_none() {
        full = Full::new(terms, measure(false)?);
    }
    objective.context.monitor.read(0, work)?;
    let fidelity = if exact { Fidelity::Exact } else { Fidelity::Sampled };
    let cost = work / (cost::pass(shape) + cost::solve(shape));
    Ok(full.map(|full| Preconditioned { inverse: Box::new(full), fidelity, cost }))
}

/// The most columns for a block: it is halved until its Gram matrices and factors are cheap.
fn block_size(shape: Shape, thresholds: &Thresholds) -> usize {
    let cost = |columns: usize| {
        cost::blocks(shape, columns, shape.rows.min(ROWS_PER_UNKNOWN * columns))
            + shape.scores() as f64 * cost::factor(columns)
    };
    let most = (thresholds.block_columns as usize).min(shape.columns);
    let mut sizes = std::iter::successors(Some(most), |size| Some(size / 2));
    sizes.find(|&size| cost(size) <= BLOCK_COST * cost::pass(shape)).unwrap_or(0)
}

fn block(objective: &Evaluator<'_>, x: &[f64], terms: Terms<'_>) -> Result<Preconditioned> {
    let (shape, context) = (objective.shape(), objective.context);
    let measure =
        |form, rows| objective.curvature(x, &CurvatureRequest { form, signed: false, rows });
    let mut cost = if shape.scores() == 1 { DIAGONAL_COST } else { PER_CLASS_COST };
    let moments = measure(Form::Diagonal, Selection::All)?;
    context.monitor.read(0, cost::pass(shape))?;
    let mut inverse = Block::diagonal(terms, moments.sums, moments.rows);

    let size = block_size(shape, &context.thresholds);
    let affordable = BLOCK_COST * cost::pass(shape) / cost::blocks(shape, shape.columns, 1);
    let bordered = ((affordable as usize).min(shape.rows) / ROWS_PER_UNKNOWN)
        .min(MOST_IN_BORDER / (shape.scores() * (size + 1)));
    let bordered = if shape.is_sparse() { bordered } else { 0 };
    let mut columns = inverse.most_curved(size + bordered, 2.0 * context.penalty.curvature());
    let border = columns.split_off(size.min(columns.len()));
    context.monitor.took(if columns.len() > 1 { "block" } else { "diagonal" });
    if columns.len() > 1 {
        columns.sort_unstable();
        let fewest = (ROWS_PER_UNKNOWN * (columns.len() + border.len())).max(1000).min(shape.rows);
        let in_a_pass = cost::pass(shape) / cost::blocks(shape, columns.len(), 1);
        let budget = fewest.max(in_a_pass as usize);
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
    let (least, greatest) = context.columns.variance_range();
    // The axes serve every later stage too, so it is passes over all rows that they save.
    let advance = context.thresholds.preconditioner_passes * cost::pass(context.shape);
    let of_this_fit = cost::axes(shape, Covariance::sample_size(rows)) / context.covariance.fits();
    let affordable = of_this_fit <= context.monitor.work() + advance;
    let resolved = greatest <= WIDEST_RANGE * least.max(context.penalty.curvature());
    if shape.scores() == 1
        || shape.is_sparse()
        || shape.columns as f64 > context.thresholds.kronecker_columns
        || !affordable
        || !resolved
    {
        return Ok(None);
    }
    let Some(axes) =
        context.covariance.axes(rows, context.penalty.fit_intercept, &|| context.monitor.poll())?
    else {
        return Ok(None);
    };
    let form = Form::Centres(objective.risk.precision);
    let sums =
        objective.curvature(x, &CurvatureRequest { form, signed: false, rows: Selection::All })?;
    context.monitor.read(0, cost::pass(shape))?;
    let inverse = Box::new(Kronecker::new(terms, axes, sums.sums));
    Ok(Some(Preconditioned { inverse, fidelity: Fidelity::Structured, cost: PER_CLASS_COST }))
}
