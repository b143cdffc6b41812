//! Sums over rows from which Gaussian classes are fitted. Below, z is a row less the origin, and then 1.

use super::cost;
use crate::data::{Poll, Products, Rows, Shape, Summed};
use crate::error::{Error, Result};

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
    let work = cost::pass(Shape { classes: count.max(3), ..rows.shape });
    Products::new(rows, count, Summed::Rows, work).of_factors(poll, |block, own| {
        own.copy_from_slice(&factors[block.start * count..block.end * count])
    })
}

/// The upper triangle of Σ weight · z zᵀ, in a square.
pub fn gram(rows: &Rows<'_>, poll: Poll<'_>) -> Result<Vec<f64>> {
    let work = cost::gram(Shape { classes: 2, ..rows.shape }, rows.shape.rows);
    let _pool = rows.pool.enter();
    rows.grams((1, rows.shape.columns + 1), (rows.shape.is_sparse(), work), poll, |positions, _| {
        positions.map(|position| rows.weight(position)).collect()
    })
}
