//! Solves A·x = b for a symmetric positive semidefinite A, by Cholesky factorisation.
//!
//! A is first scaled to a unit diagonal, and a small shift is added to that diagonal. An unknown
//! whose diagonal entry is zero gets zero in the solution.

use faer::dyn_stack::{MemBuffer, MemStack};
use faer::linalg::cholesky::llt::factor::{cholesky_in_place, cholesky_in_place_scratch};
use faer::{MatMut, Par};

use crate::vector::{add_scaled, dot};

/// The shifts of the unit diagonal, tried in turn until the factorisation succeeds. A larger one
/// distorts the solution more, and one below the first would drown in the rounding errors of a Gram
/// matrix.
const SHIFTS: [f64; 4] = [1e-13, 1e-10, 1e-6, 1.0];
/// The matrix counts as well conditioned if every pivot exceeds this multiple of the shift. Such a
/// pivot owes nothing to the shift or to rounding.
const WELL_CONDITIONED_PIVOT: f64 = 1e4;

/// The factors of A ≈ S⁻¹·L·Lᵀ·S⁻¹. The diagonal of S is `scales`, and `lower` holds L by columns.
pub(crate) struct Cholesky {
    scales: Vec<f64>,
    lower: Vec<f64>,
    /// Whether solutions are accurate in every direction.
    pub well_conditioned: bool,
}

impl Cholesky {
    /// Factors `matrix`, or gives `None` if the smallest shift does not make it positive definite.
    /// Only its entries `[a][b]` with `a ≤ b` are read.
    pub fn of_definite(matrix: Vec<f64>) -> Option<Self> {
        Self::shifted(matrix, SHIFTS[0])
    }

    /// Factors a matrix that only rounding errors can make indefinite, with the smallest shift that
    /// works. `None` if none does, or if a diagonal entry is negative or not finite.
    pub fn of_semidefinite(matrix: &[f64]) -> Option<Self> {
        SHIFTS.into_iter().find_map(|shift| Self::shifted(matrix.to_vec(), shift))
    }

    fn shifted(mut matrix: Vec<f64>, shift: f64) -> Option<Self> {
        let side = matrix.len().isqrt();
        let diagonal = || matrix.iter().step_by(side + 1);
        if !diagonal().all(|&entry| entry >= 0.0 && entry.is_finite()) {
            return None;
        }
        let scales: Vec<f64> =
            diagonal().map(|&entry| if entry > 0.0 { entry.sqrt().recip() } else { 0.0 }).collect();
        for (j, column) in matrix.chunks_exact_mut(side).enumerate() {
            for (entry, scale) in column[j..].iter_mut().zip(&scales[j..]) {
                *entry = *entry * scale * scales[j];
            }
            column[j] = 1.0 + shift;
        }
        let mut scratch =
            MemBuffer::new(cholesky_in_place_scratch::<f64>(side, Par::Seq, Default::default()));
        let (square, stack) = (
            MatMut::from_column_major_slice_mut(&mut matrix, side, side),
            MemStack::new(&mut scratch),
        );
        cholesky_in_place(square, Default::default(), Par::Seq, stack, Default::default()).ok()?;
        let well_conditioned = matrix
            .iter()
            .step_by(side + 1)
            .all(|root| root * root > WELL_CONDITIONED_PIVOT * shift);
        Some(Self { scales, lower: matrix, well_conditioned })
    }

    /// Whether `vector` is zero wherever the matrix has a zero diagonal entry, so that
    /// [`Self::solve`] ignores none of it.
    pub fn reaches(&self, vector: &[f64]) -> bool {
        vector.iter().zip(&self.scales).all(|(&entry, &scale)| entry == 0.0 || scale > 0.0)
    }

    /// Overwrites the right-hand side `vector` with the solution.
    pub fn solve(&self, vector: &mut [f64]) {
        let columns = || self.lower.chunks_exact(self.scales.len()).enumerate();
        vector.iter_mut().zip(&self.scales).for_each(|(v, scale)| *v *= scale);
        for (j, column) in columns() {
            vector[j] /= column[j];
            let solved = vector[j];
            add_scaled(&mut vector[j + 1..], -solved, &column[j + 1..]);
        }
        for (j, column) in columns().rev() {
            vector[j] = (vector[j] - dot(&column[j + 1..], &vector[j + 1..])) / column[j];
        }
        vector.iter_mut().zip(&self.scales).for_each(|(v, scale)| *v *= scale);
    }
}
