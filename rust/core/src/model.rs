//! A linear model, and the one flat vector that the solvers see in its place.

use std::ops::Range;

use faer::{MatMut, MatRef};
use ndarray::{Array1, Array2, ArrayView1, ArrayView2};

use crate::parallel;
use crate::vector::{add_scaled, sum};

/// The scores of a row x are `coef · x + intercept`. Two classes have one score.
#[derive(Clone, Debug)]
pub struct Model {
    /// One row of weights for each score.
    pub coef: Array2<f64>,
    /// One number for each score.
    pub intercept: Array1<f64>,
}

/// Where a flat model, or its gradient, keeps each number.
///
/// It is a matrix in row order, with a row for each column of X and a last one for the intercepts.
/// The score is the fast index, so an entry of a sparse row meets its weights side by side.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Layout {
    /// The columns of X.
    pub columns: usize,
    /// The scores of a row.
    pub scores: usize,
}

impl Layout {
    /// The number of weights and intercepts.
    pub fn unknowns(self) -> usize {
        self.side() * self.scores
    }

    /// The unknowns of one score.
    pub(crate) fn side(self) -> usize {
        self.columns + 1
    }

    /// The places of a column's weights. One past the last column are the intercepts.
    #[inline(always)]
    pub(crate) fn of_column(self, column: usize) -> Range<usize> {
        column * self.scores..(column + 1) * self.scores
    }

    /// The weights, and the intercepts.
    pub(crate) fn split(self, x: &[f64]) -> (&[f64], &[f64]) {
        x.split_at(self.columns * self.scores)
    }

    pub(crate) fn split_mut(self, x: &mut [f64]) -> (&mut [f64], &mut [f64]) {
        x.split_at_mut(self.columns * self.scores)
    }

    pub(crate) fn weights(self, x: &[f64]) -> &[f64] {
        self.split(x).0
    }

    pub(crate) fn intercepts_mut(self, x: &mut [f64]) -> &mut [f64] {
        self.split_mut(x).1
    }

    pub(crate) fn matrix(self, x: &[f64]) -> MatRef<'_, f64> {
        MatRef::from_row_major_slice(x, self.side(), self.scores)
    }

    pub(crate) fn matrix_mut(self, x: &mut [f64]) -> MatMut<'_, f64> {
        MatMut::from_row_major_slice_mut(x, self.side(), self.scores)
    }

    /// Adds `factor · point · w` to the intercepts. With a factor of 1 the model then applies to
    /// rows less `point`, and −1 undoes that.
    pub(crate) fn move_origin(self, x: &mut [f64], factor: f64, point: &[f64]) {
        let (weights, intercepts) = self.split_mut(x);
        let mut shift = vec![0.0; self.scores];
        for (weights, at) in weights.chunks_exact(self.scores).zip(point) {
            shift.iter_mut().zip(weights).for_each(|(shift, w)| *shift += at * w);
        }
        add_scaled(intercepts, factor, &shift);
    }

    /// Several scores matter only by their differences. This makes them sum to zero for every row,
    /// which is also where the penalty is least.
    pub(crate) fn centre_scores(self, x: &mut [f64]) {
        if self.scores > 1 {
            parallel::each(x, (self.scores, self.scores), |_, x| {
                for weights in x.chunks_exact_mut(self.scores) {
                    let mean = sum(weights) / self.scores as f64;
                    weights.iter_mut().for_each(|w| *w -= mean);
                }
            });
        }
    }

    /// `None` if the model has another shape.
    pub(crate) fn flatten(
        self,
        coef: ArrayView2<'_, f64>,
        intercept: ArrayView1<'_, f64>,
    ) -> Option<Vec<f64>> {
        (coef.dim() == (self.scores, self.columns) && intercept.len() == self.scores)
            .then(|| coef.t().iter().chain(&intercept).copied().collect())
    }

    pub(crate) fn unflatten(self, x: &[f64]) -> Model {
        let (weights, intercepts) = self.split(x);
        let weight = |(score, column)| weights[column * self.scores + score];
        Model {
            coef: Array2::from_shape_fn((self.scores, self.columns), weight),
            intercept: intercepts.iter().copied().collect(),
        }
    }
}

#[cfg(test)]
mod tests {
    use ndarray::array;

    use super::*;

    #[test]
    fn moving_the_origin_keeps_the_scores() {
        let layout = Layout { columns: 2, scores: 3 };
        let (coef, intercept) =
            (array![[1.0, 2.0], [3.0, -4.0], [0.5, 0.0]], array![1.0, 0.0, -2.0]);
        let mut x = layout.flatten(coef.view(), intercept.view()).unwrap();
        layout.move_origin(&mut x, 1.0, &[10.0, -3.0]);
        let moved = layout.unflatten(&x);
        assert_eq!(
            moved.coef.dot(&array![2.0, 4.0]) + moved.intercept,
            coef.dot(&array![12.0, 1.0]) + intercept
        );
    }
}
