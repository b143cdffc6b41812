//! Single passes with a finished model.

use super::RowSource;
use crate::data::{AHEAD, Matrix, Origin, Pool, Rows, chunk_count, even_chunks};
use crate::error::{Error, Result, require};
use crate::loss::{BLOCK, Loss};
use crate::vector::{add_scaled, dot, scale};

/// Writes the scores of `model` into `output`, row by row, in one parallel pass.
pub fn scores(matrix: &dyn Matrix, model: &[f64], output: &mut [f64], pool: &Pool) -> Result<()> {
    let (rows, columns) = matrix.shape();
    let count = model.len() / (columns + 1);
    if model.len() != count * (columns + 1) || output.len() != rows * count {
        return Err(Error::Data(format!("the model does not fit the {columns} columns of X")));
    }
    let origin = Origin::zero(columns);
    let entries: usize =
        (0..rows).map(|row| matrix.stored(row)).sum::<Option<usize>>().unwrap_or(rows * columns);
    pool.fill(
        &even_chunks(rows, chunk_count(entries * count, 0)),
        output,
        count,
        |chunk, output| {
            let mut products = [0.0; BLOCK];
            for (start, output) in chunk.step_by(BLOCK).zip(output.chunks_mut(BLOCK * count.max(1)))
            {
                let members: [usize; BLOCK + AHEAD] =
                    std::array::from_fn(|i| (start + i).min(rows - 1));
                let products = &mut products[..output.len() / count];
                for (k, score) in model.chunks(columns + 1).enumerate() {
                    matrix.dots(&members, &origin, &score[..columns], products);
                    output[k..]
                        .iter_mut()
                        .step_by(count)
                        .zip(&*products)
                        .for_each(|(out, product)| *out = product + score[columns]);
                }
            }
        },
    );
    Ok(())
}

/// The objective at `model` and a subgradient, in one fused pass.
pub fn evaluate(rows: &Rows<'_>, loss: &Loss, lam: f64, model: &[f64]) -> Result<(f64, Vec<f64>)> {
    require("lam", lam, lam >= 0.0, "finite and not negative")?;
    let columns = rows.shape.columns;
    if model.len() != rows.shape.unknowns() {
        return Err(Error::Data(format!(
            "w has {} entries, but X has {columns} columns",
            model.len().saturating_sub(1)
        )));
    }
    model.iter().try_for_each(|&entry| require("each entry of w and b", entry, true, "finite"))?;
    let sums = rows.sums(loss, model, &mut [])?;
    rows.require_finite_if_left_out()?;
    if sums.value.is_nan() {
        rows.require_finite()?;
        return Err(Error::Data("the scores overflow; rescale X or w".into()));
    }
    let weight: f64 = sums.predicted.iter().sum();
    require("the total weight", weight, weight > 0.0, "finite and positive")?;
    let (mut value, mut subgradient) = (sums.value / weight, sums.subgradient);
    scale(&mut subgradient, 1.0 / weight);
    for (score, part) in model.chunks(columns + 1).zip(subgradient.chunks_mut(columns + 1)) {
        let w = &score[..columns];
        value += lam * dot(w, w);
        add_scaled(part, 2.0 * lam, w);
    }
    Ok((value, subgradient))
}
