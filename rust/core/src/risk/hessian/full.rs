//! The whole Hessian, factored.

use super::terms::Terms;
use crate::model::Layout;
use crate::objective::Preconditioner;
use crate::risk::curvature::pairs;
use crate::solver::Cholesky;
use crate::vector::{add_scaled, scale};

pub(in crate::risk) struct Full {
    layout: Layout,
    factor: Cholesky,
}

impl Full {
    /// From Gram matrices of signed curvature. `None` unless the Hessian is safely positive definite.
    pub fn if_definite(terms: Terms<'_>, grams: Vec<f64>) -> Option<Self> {
        let factor = Cholesky::of_definite(Blocks::new(terms, grams).whole())?;
        factor.well_conditioned.then_some(Self { layout: terms.penalty.layout, factor })
    }

    /// From Gram matrices without negative curvature. `None` if they overflow.
    pub fn new(terms: Terms<'_>, grams: Vec<f64>) -> Option<Self> {
        let factor = Cholesky::of_semidefinite(&Blocks::new(terms, grams).whole())?;
        Some(Self { layout: terms.penalty.layout, factor })
    }

    /// Whether [`Preconditioner::apply`] solves for this gradient, and does not just estimate.
    pub fn can_solve(&self, gradient: &[f64]) -> bool {
        self.factor.well_conditioned && self.factor.reaches(gradient)
    }
}

impl Preconditioner for Full {
    fn apply(&self, vector: &mut [f64]) {
        self.factor.solve(vector);
        self.layout.centre_scores(vector);
    }
}

/// The objective's Hessian, as a square for each pair of scores. Only `[a][b]` with `a ≤ b` count.
struct Blocks {
    layout: Layout,
    squares: Vec<f64>,
}

impl Blocks {
    fn new(terms: Terms<'_>, mut squares: Vec<f64>) -> Self {
        let (penalty, side) = (terms.penalty, terms.penalty.layout.side());
        scale(&mut squares, 1.0 / terms.weight);
        for ((k, l), square) in
            pairs(penalty.layout.scores).zip(squares.chunks_exact_mut(side * side))
        {
            for (a, line) in square.chunks_exact_mut(side).enumerate() {
                if k == l {
                    line[a] += terms.added(a);
                }
                if !penalty.fit_intercept {
                    line[side - 1] = 0.0;
                }
            }
        }
        Self { layout: penalty.layout, squares }
    }

    fn each(&self) -> impl Iterator<Item = ((usize, usize), &[f64])> {
        pairs(self.layout.scores).zip(self.squares.chunks_exact(self.layout.side().pow(2)))
    }

    /// The mean of the squares on the diagonal.
    fn pooled(&self) -> Vec<f64> {
        let mut mean = vec![0.0; self.layout.side().pow(2)];
        for (_, square) in self.each().filter(|((k, l), _)| k == l) {
            add_scaled(&mut mean, 1.0 / self.layout.scores as f64, square);
        }
        mean
    }

    /// The matrix over all unknowns, in their layout.
    fn whole(self) -> Vec<f64> {
        let (layout, side, unknowns) = (self.layout, self.layout.side(), self.layout.unknowns());
        if layout.scores == 1 {
            return self.squares;
        }
        // Moving all scores alike changes no loss, and no gradient points that way. Curvature along
        // it changes no step, and keeps the matrix definite.
        let (pooled, share) = (self.pooled(), 1.0 / layout.scores as f64);
        let mut matrix = vec![0.0; unknowns * unknowns];
        for ((k, l), square) in self.each() {
            for (a, b) in (0..side).flat_map(|a| (a..side).map(move |b| (a, b))) {
                let entry = square[a * side + b] + share * pooled[a * side + b];
                let (first, second) = (layout.of_column(a).start, layout.of_column(b).start);
                matrix[(first + k) * unknowns + second + l] = entry;
                matrix[(first + l) * unknowns + second + k] = entry;
            }
        }
        matrix
    }
}
