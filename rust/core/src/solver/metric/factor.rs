//! The inverse of a curvature, ready to apply.

use faer::dyn_stack::{MemBuffer, MemStack};
use faer::linalg::cholesky::llt::factor::{cholesky_in_place, cholesky_in_place_scratch};
use faer::{MatMut, Par};

use crate::objective::{Curvature, DiagonalBlock};
use crate::vector::{add_scaled, dot};

/// Added to a unit diagonal. Less would drown in the rounding errors of a Gram matrix.
const RIDGE: f64 = 1e-13;

/// Multiplies by the inverse of a [`Curvature`]. An unknown without curvature is never moved.
pub(crate) enum Factor {
    Identity,
    Diagonal(Vec<DiagonalBlock>),
    /// The curvature is S⁻¹·L·Lᵀ·S⁻¹, with S = `scales`, and the columns of L in `lower`.
    Cholesky {
        scales: Vec<f64>,
        lower: Vec<f64>,
    },
}

impl Factor {
    /// `None` if the curvature is not positive definite.
    pub fn new(curvature: Curvature) -> Option<Self> {
        match curvature {
            Curvature::Diagonal(blocks) => Some(Self::Diagonal(blocks)),
            Curvature::Full(matrix) => cholesky(matrix, RIDGE),
        }
    }

    /// For a curvature that only rounding errors can make indefinite.
    pub fn of_semidefinite(curvature: Curvature) -> Self {
        match curvature {
            Curvature::Diagonal(blocks) => Self::Diagonal(blocks),
            Curvature::Full(matrix) => [RIDGE, 1e-10, 1e-6, 1.0]
                .into_iter()
                .find_map(|ridge| cholesky(matrix.clone(), ridge))
                .unwrap_or(Self::Identity),
        }
    }

    pub fn is_full(&self) -> bool {
        matches!(self, Self::Cholesky { .. })
    }

    pub fn apply(&self, vector: &mut [f64]) {
        match self {
            Self::Identity => {}
            Self::Diagonal(blocks) => {
                let divide = |g: f64, by: f64| if by > 0.0 { g / by } else { 0.0 };
                for (DiagonalBlock { diagonal, centre }, part) in
                    blocks.iter().zip(vector.chunks_mut(blocks[0].diagonal.len()))
                {
                    let (w, b) = part.split_at_mut(centre.len());
                    let pull = b[0];
                    for ((w, &curvature), centre) in w.iter_mut().zip(diagonal).zip(centre) {
                        *w = divide(*w - centre * pull, curvature);
                    }
                    b[0] = divide(pull, diagonal[centre.len()]) - dot(centre, w);
                }
            }
            Self::Cholesky { scales, lower } => {
                let columns = || lower.chunks_exact(scales.len()).enumerate();
                vector.iter_mut().zip(scales).for_each(|(v, scale)| *v *= scale);
                for (j, column) in columns() {
                    vector[j] /= column[j];
                    let solved = vector[j];
                    add_scaled(&mut vector[j + 1..], -solved, &column[j + 1..]);
                }
                for (j, column) in columns().rev() {
                    vector[j] = (vector[j] - dot(&column[j + 1..], &vector[j + 1..])) / column[j];
                }
                vector.iter_mut().zip(scales).for_each(|(v, scale)| *v *= scale);
            }
        }
    }
}

/// Scales to a unit diagonal first, so that the ridge means the same in every column.
fn cholesky(mut matrix: Vec<f64>, ridge: f64) -> Option<Factor> {
    let side = matrix.len().isqrt();
    let diagonal = || matrix.iter().step_by(side + 1);
    if !diagonal().all(|&entry| entry >= 0.0 && entry.is_finite()) {
        return None;
    }
    let scales: Vec<f64> =
        diagonal().map(|&entry| if entry > 0.0 { entry.sqrt().recip() } else { 0.0 }).collect();
    for (j, column) in matrix.chunks_exact_mut(side).enumerate() {
        column[j..]
            .iter_mut()
            .zip(&scales[j..])
            .for_each(|(entry, scale)| *entry = *entry * scale * scales[j]);
        column[j] = 1.0 + ridge;
    }
    let mut scratch =
        MemBuffer::new(cholesky_in_place_scratch::<f64>(side, Par::Seq, Default::default()));
    let square = MatMut::from_column_major_slice_mut(&mut matrix, side, side);
    cholesky_in_place(
        square,
        Default::default(),
        Par::Seq,
        MemStack::new(&mut scratch),
        Default::default(),
    )
    .ok()?;
    Some(Factor::Cholesky { scales, lower: matrix })
}
