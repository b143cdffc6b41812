//! The sum of many rows' Hessians in their scores, as one matrix product.

use faer::MatRef;

use super::Hessians;
use crate::parallel::{self, tiles};
use crate::vector::{add_scaled, total};

/// Σ diag + Σ weighted · plainᵀ, before the product is taken.
#[derive(Default)]
pub(crate) struct Outer {
    diagonal: Vec<f64>,
    plain: Vec<f64>,
    weighted: Vec<f64>,
}

impl Outer {
    /// Takes the weighted Hessians of every `stride`th row.
    pub fn push(&mut self, hessians: &Hessians, weights: &[f64], stride: usize) {
        let count = hessians.scores;
        self.diagonal.resize(count, 0.0);
        for (row, weight) in weights.iter().enumerate().step_by(stride) {
            let span = row * count..(row + 1) * count;
            add_scaled(&mut self.diagonal, *weight, &hessians.diagonal[span.clone()]);
            for (factors, vectors) in
                hessians.terms.iter().filter(|(factors, _)| factors[row] != 0.0)
            {
                self.plain.extend(&vectors[span.clone()]);
                self.weighted
                    .extend(vectors[span.clone()].iter().map(|v| weight * factors[row] * v));
            }
        }
    }

    /// Adds them all to a square matrix.
    pub fn add_up(parts: Vec<Self>, square: &mut [f64]) {
        let parts = parts.into_iter().filter(|part| !part.diagonal.is_empty());
        let (diagonals, plain, weighted): (Vec<_>, Vec<_>, Vec<_>) =
            parts.map(|part| (part.diagonal, part.plain, part.weighted)).collect();
        let (diagonal, vectors) = (total(diagonals), [plain, weighted].map(parallel::joined));
        let count = diagonal.len();
        square.iter_mut().step_by(count + 1).zip(diagonal).for_each(|(sum, entry)| *sum += entry);
        if !vectors[0].is_empty() {
            let [a, b] = vectors
                .each_ref()
                .map(|all| MatRef::from_row_major_slice(all, all.len() / count, count));
            tiles::add_cross_product(square, a, b);
        }
    }
}
