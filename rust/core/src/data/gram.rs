//! Weighted Gram matrices by dense matrix products.

use faer::linalg::matmul::triangular::{BlockStructure, matmul};
use faer::{Accum, MatMut, MatRef, Par};

use super::{Matrix, Origin};

/// [`Matrix::add_grams`] on a dense copy of the rows, which the caller keeps to a few hundred.
pub(super) fn add_by_products<M: Matrix + ?Sized>(
    matrix: &M,
    rows: &[usize],
    origin: &Origin,
    weights: &[f64],
    grams: &mut [f64],
) {
    let side = matrix.shape().1 + 1;
    let mut plain = vec![1.0; rows.len() * side];
    for (&row, z) in rows.iter().zip(plain.chunks_exact_mut(side)) {
        matrix.copy_row(row, origin, &mut z[..side - 1]);
    }
    let mut weighted = Vec::with_capacity(plain.len());
    for (weights, gram) in weights.chunks(rows.len()).zip(grams.chunks_exact_mut(side * side)) {
        weighted.clear();
        for (z, weight) in plain.chunks_exact(side).zip(weights) {
            weighted.extend(z.iter().map(|z| weight * z));
        }
        matmul(
            MatMut::from_column_major_slice_mut(gram, side, side),
            BlockStructure::TriangularLower,
            Accum::Add,
            MatRef::from_column_major_slice(&weighted, side, rows.len()),
            BlockStructure::Rectangular,
            MatRef::from_row_major_slice(&plain, rows.len(), side),
            BlockStructure::Rectangular,
            1.0,
            Par::Seq,
        );
    }
}
