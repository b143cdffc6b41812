//! Wide rows in an orthonormal basis of their own span.
//!
//! Under the penalty ‖w‖² every minimum lies in that span (the representer theorem), so n rows need at
//! most n weights. With X Xᵀ = U Λ Uᵀ, the rows become U √Λ, and the weights v stand for Xᵀ U v / √Λ.

use std::sync::Arc;

use faer::{Mat, MatRef, Side};

use super::{Caller, Dense, Origin, Poll, Products, Rows, Summed};
use crate::error::Result;
use crate::loss::BLOCK;
use crate::vector::pieces;

/// An eigenvalue below this fraction of the largest is mostly rounding error.
const NOISE: f64 = 1e-13;

pub(crate) struct RowSpace {
    /// The rows in the new basis.
    matrix: Arc<Dense<'static, f64>>,
    /// U / √Λ.
    basis: Mat<f64>,
}

impl RowSpace {
    /// `None` if the rows span nothing, or if their products overflow.
    pub fn of(wide: &Rows<'_>, poll: Poll<'_>) -> Result<Option<Self>> {
        let (count, gram) = (wide.shape.rows, inner_products(wide, poll)?);
        let eigen = gram.is_all_finite().then(|| gram.self_adjoint_eigen(Side::Lower).ok());
        let Some(eigen) = eigen.flatten() else { return Ok(None) };
        let (values, vectors) = (eigen.S().column_vector(), eigen.U());
        let first =
            values.iter().take_while(|&&value| !(value > NOISE * values[count - 1])).count();
        let (columns, height) = (count - first, wide.matrix.shape().0);
        if columns == 0 {
            return Ok(None);
        }
        let root = |j: usize| values[first + j].sqrt();
        let mut entries = vec![0.0; height * columns];
        for position in 0..count {
            let row = entries[wide.row(position) * columns..].iter_mut().take(columns).enumerate();
            row.for_each(|(j, entry)| *entry = vectors[(position, first + j)] * root(j));
        }
        let matrix = Arc::new(Dense::owned(entries, height, columns));
        let basis = Mat::from_fn(count, columns, |i, j| vectors[(i, first + j)] / root(j));
        Ok(Some(Self { matrix, basis }))
    }

    /// The `wide` rows that it was made of, in the new basis.
    pub fn rows<'a>(&self, wide: &Rows<'a>) -> Rows<'a> {
        wide.with_matrix(self.matrix.clone()).with_origin(Origin::zero(self.basis.ncols()))
    }

    /// The least model in the new basis that gives the `wide` rows the scores that `x` does.
    pub fn enter(&self, wide: &Rows<'_>, x: &[f64], poll: Poll<'_>) -> Result<Vec<f64>> {
        let (layout, mut without) = (wide.shape.layout(), x.to_vec());
        layout.intercepts_mut(&mut without).fill(0.0);
        let scores = products(wide, &without, layout.scores, poll)?;
        let weights = self.basis.transpose() * in_rows(&scores, layout.scores);
        let by_row = weights.row_iter().flat_map(|row| row.iter().copied());
        Ok(by_row.chain(layout.split(x).1.iter().copied()).collect())
    }

    /// The model of the `wide` rows that `x`, in the new basis, stands for.
    pub fn leave(&self, wide: &Rows<'_>, x: &[f64], poll: Poll<'_>) -> Result<Vec<f64>> {
        let count = wide.shape.scores();
        let (weights, intercepts) = x.split_at(x.len() - count);
        let factors = &self.basis * in_rows(weights, count);
        let pass = Products::new(wide, count, Summed::Rows, (wide.shape.entries * count) as f64);
        let mut model = pass.of_factors(poll, |block, own| {
            let by_row = block.flat_map(|position| factors.row(position).iter());
            own.iter_mut().zip(by_row).for_each(|(own, factor)| *own = *factor);
        })?;
        wide.shape.layout().intercepts_mut(&mut model).copy_from_slice(intercepts);
        Ok(model)
    }
}

fn in_rows(entries: &[f64], width: usize) -> MatRef<'_, f64> {
    MatRef::from_row_major_slice(entries, entries.len() / width, width)
}

/// X Xᵀ. A block of rows at a time serves as the model of a pass.
fn inner_products(rows: &Rows<'_>, poll: Poll<'_>) -> Result<Mat<f64>> {
    let mut gram = Mat::zeros(rows.shape.rows, rows.shape.rows);
    let at_once = (crate::parallel::BUFFER / 4 / rows.shape.columns).clamp(1, BLOCK);
    for block in pieces(0..rows.shape.rows, at_once) {
        let (count, mut model) = (block.len(), vec![0.0; (rows.shape.columns + 1) * block.len()]);
        for (k, position) in block.clone().enumerate() {
            let mut place = |column, x| model[column * count + k] = x;
            rows.matrix.visit(rows.row(position), &rows.origin, &mut place);
        }
        let products = products(rows, &model, count, poll)?;
        gram.subcols_mut(block.start, count).copy_from(in_rows(&products, count));
    }
    Ok(gram)
}

/// The `count` scores of each row in turn.
fn products(rows: &Rows<'_>, model: &[f64], count: usize, poll: Poll<'_>) -> Result<Vec<f64>> {
    let mut pass = Products::new(rows, count, Summed::Nothing, (rows.shape.entries * count) as f64);
    let mut output = vec![0.0; rows.shape.rows * count];
    pass.model = Some(model);
    let each =
        |(): &mut (), _, scores: &mut [f64], output: &mut [f64]| output.copy_from_slice(scores);
    pass.run(poll, Caller { output: (&mut output, count), zero: || (), each, done: drop })?;
    Ok(output)
}
