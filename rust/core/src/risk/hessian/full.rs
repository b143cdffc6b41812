//! The whole Hessian, factored.
//!
//! A Gram matrix squares the condition number, so columns that nearly cancel lose their difference
//! to rounding. Then the rows are read again in the basis that the first factor gives, where the
//! difference is a column of its own. That is shifted CholeskyQR (Fukaya et al. 2020).

use faer::{Mat, MatRef};

use super::terms::Terms;
use crate::error::Result;
use crate::model::Layout;
use crate::objective::Preconditioner;
use crate::risk::curvature::pairs;
use crate::solver::Cholesky;
use crate::vector::{add_scaled, scale};

/// Beyond this many unknowns, no square matrix of them is ever built.
pub(crate) const MOST_FULL: usize = 2048;
/// Each change of basis gains about six digits, and the rows have only sixteen.
const MOST_BASES: usize = 3;

pub(in crate::risk) struct Full {
    layout: Layout,
    factor: Cholesky,
    /// T, in row order, if the factor is that of the unknowns u with `model = T·u`.
    basis: Option<Vec<f64>>,
}

impl Full {
    /// From Gram matrices of signed curvature. `None` unless the Hessian is safely positive definite.
    pub fn if_definite(terms: Terms<'_>, grams: Vec<f64>) -> Option<Self> {
        let layout = terms.penalty.layout;
        let factor = Cholesky::of_definite(Blocks::new(terms, grams, None).whole())?;
        factor.well_conditioned.then_some(Self { layout, factor, basis: None })
    }

    /// From Gram matrices without negative curvature, which `measure` sums in a given basis.
    /// `None` if they overflow.
    pub fn refined(
        terms: Terms<'_>,
        mut measure: impl FnMut(Option<Vec<f64>>) -> Result<Vec<f64>>,
    ) -> Result<Option<Self>> {
        let (penalty, mut basis) = (terms.penalty, None);
        // Without a penalty, equal columns would be told apart by their rounding errors.
        let mut changes_left = if penalty.lam > 0.0 { MOST_BASES } else { 0 };
        loop {
            let blocks = Blocks::new(terms, measure(basis.clone())?, basis.as_deref());
            let Some(pooled) = Cholesky::of_semidefinite(&blocks.pooled()) else { return Ok(None) };
            if pooled.well_conditioned || changes_left == 0 {
                let layout = penalty.layout;
                let factor = if layout.scores == 1 {
                    Some(pooled)
                } else {
                    Cholesky::of_semidefinite(&blocks.whole())
                };
                return Ok(factor.map(|factor| Self { layout, factor, basis }));
            }
            (basis, changes_left) = (Some(pooled.whiten(basis)), changes_left - 1);
        }
    }

    /// Whether [`Preconditioner::apply`] solves for this gradient, and does not just estimate.
    pub fn can_solve(&self, gradient: &[f64]) -> bool {
        let reached = match &self.basis {
            None => self.factor.reaches(gradient),
            Some(basis) => (basis.iter().step_by(self.layout.side() + 1).enumerate()).all(
                |(column, &entry)| {
                    entry != 0.0
                        || gradient[self.layout.of_column(column)].iter().all(|&g| g == 0.0)
                },
            ),
        };
        self.factor.well_conditioned && reached
    }
}

impl Preconditioner for Full {
    fn apply(&self, vector: &mut [f64]) {
        let (layout, side) = (self.layout, self.layout.side());
        let basis =
            self.basis.as_ref().map(|basis| MatRef::from_row_major_slice(basis, side, side));
        let multiply = |by: MatRef<'_, f64>, vector: &mut [f64]| {
            let product = by * layout.matrix(vector);
            layout.matrix_mut(vector).copy_from(product);
        };
        basis.iter().for_each(|basis| multiply(basis.transpose(), vector));
        self.factor.solve(vector);
        basis.iter().for_each(|&basis| multiply(basis, vector));
        layout.centre_scores(vector);
    }
}

/// The objective's Hessian, as a square for each pair of scores. Only `[a][b]` with `a ≤ b` count.
struct Blocks {
    layout: Layout,
    squares: Vec<f64>,
}

impl Blocks {
    fn new(terms: Terms<'_>, mut squares: Vec<f64>, basis: Option<&[f64]>) -> Self {
        let (penalty, side) = (terms.penalty, terms.penalty.layout.side());
        let added = basis.map(|basis| {
            let basis = MatRef::from_row_major_slice(basis, side, side);
            basis.transpose() * Mat::from_fn(side, side, |a, b| terms.added(a) * basis[(a, b)])
        });
        scale(&mut squares, 1.0 / terms.weight);
        for ((k, l), square) in
            pairs(penalty.layout.scores).zip(squares.chunks_exact_mut(side * side))
        {
            for (a, line) in square.chunks_exact_mut(side).enumerate() {
                match &added {
                    Some(added) if k == l => add_scaled(line, 1.0, added.col_as_slice(a)),
                    None if k == l => line[a] += terms.added(a),
                    _ => {}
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
