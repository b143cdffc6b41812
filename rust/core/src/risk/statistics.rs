//! Sums over rows from which Gaussian classes are fitted. Below, z is a row less the origin, and then 1.

use super::cost;
use crate::data::{Poll, Rows, Shape, partial_count};
use crate::error::{Error, Result};
use crate::model::Layout;
use crate::vector::{accumulator, total};

/// Σ z fᵀ, laid out as a model. `factors` holds the `count` numbers f of each position in turn.
pub fn cross_products(
    rows: &Rows<'_>,
    factors: &[f64],
    count: usize,
    poll: Poll<'_>,
) -> Result<Vec<f64>> {
    if count == 0 || factors.len() != rows.shape.rows * count {
        return Err(Error::Data(format!("{} rows need {count} factors each", rows.shape.rows)));
    }
    let layout = Layout { columns: rows.shape.columns, scores: count };
    let work = cost::pass(Shape { classes: count.max(3), ..rows.shape });
    let add = |sums: &mut Vec<f64>, chunk, _: &mut [f64]| {
        rows.batches(chunk, rows.shape.is_sparse(), |positions, batch| {
            batch.add_gradient(
                layout,
                &factors[positions.start * count..positions.end * count],
                sums,
            )
        })
    };
    let schedule = rows.schedule(work, partial_count(work, layout.unknowns()));
    let zero = || accumulator(layout.unknowns());
    Ok(total(rows.pool.sweep(&schedule, poll, (&mut [], 0), zero, add)?))
}

/// The upper triangle of Σ weight · z zᵀ, in a square.
pub fn gram(rows: &Rows<'_>, poll: Poll<'_>) -> Result<Vec<f64>> {
    let size = (rows.shape.columns + 1).pow(2);
    let work = cost::gram(Shape { classes: 2, ..rows.shape }, rows.shape.rows);
    let add = |gram: &mut Vec<f64>, chunk, _: &mut [f64]| {
        rows.batches(chunk, rows.shape.is_sparse(), |positions, batch| {
            batch.add_grams(&positions.map(|i| rows.weight(i)).collect::<Vec<_>>(), gram)
        })
    };
    let schedule = rows.schedule(work, partial_count(work, 16 * size));
    Ok(total(rows.pool.sweep(&schedule, poll, (&mut [], 0), || accumulator(size), add)?))
}
