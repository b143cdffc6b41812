//! Metrics: estimates H of the inverse Hessian, updated by BFGS.

mod factor;

use std::collections::VecDeque;

pub(crate) use factor::Factor;

use crate::objective::Iterate;
use crate::vector::{add_scaled, difference, dot, scale};

/// Up to this many unknowns, a learning metric keeps its whole matrix.
const MOST_EXPLICIT: usize = 1500;
/// The numbers that limited memory may hold. More pairs save passes, and each costs four sweeps.
const MEMORY: usize = 1 << 22;
const FEWEST_PAIRS: usize = 4;
/// Enough pairs on a smooth function. At kinks, every pair that fits in memory is kept.
const SMOOTH_PAIRS: usize = 40;

/// A step, the change of the subgradient along it, and their inner product.
pub(crate) struct Pair {
    step: Vec<f64>,
    change: Vec<f64>,
    bend: f64,
}

pub(crate) enum Metric {
    /// H itself, by rows. Kinks need this: what is learned at one must not be forgotten.
    Explicit(Vec<f64>),
    /// The latest pairs, over a multiple of `factor` (Nocedal 1980).
    Limited { factor: Factor, multiple: f64, pairs: VecDeque<Pair>, most: usize },
}

impl Metric {
    pub fn limited(factor: Factor) -> Self {
        Self::Limited { factor, multiple: 1.0, pairs: VecDeque::new(), most: SMOOTH_PAIRS }
    }

    /// Starts from a multiple of `factor`, and remembers as much as the size allows.
    pub fn learning(factor: Factor, multiple: f64, unknowns: usize) -> Self {
        if unknowns > MOST_EXPLICIT {
            return Self::Limited { factor, multiple, pairs: VecDeque::new(), most: usize::MAX };
        }
        let mut matrix = vec![0.0; unknowns * unknowns];
        for (i, row) in matrix.chunks_exact_mut(unknowns.max(1)).enumerate() {
            row[i] = multiple;
            factor.apply(row);
        }
        Self::Explicit(matrix)
    }

    /// The same pairs over a new factor.
    pub fn rebased(self, factor: Factor) -> Self {
        match self {
            Self::Limited { pairs, most, .. } => {
                Self::Limited { factor, multiple: 1.0, pairs, most }
            }
            Self::Explicit(_) => Self::limited(factor),
        }
    }

    /// H times `vector`.
    pub fn apply(&self, vector: &[f64]) -> Vec<f64> {
        match self {
            Self::Explicit(matrix) => {
                matrix.chunks_exact(vector.len().max(1)).map(|row| dot(row, vector)).collect()
            }
            Self::Limited { factor, multiple, pairs, .. } => {
                let mut result = vector.to_vec();
                let mut shares = Vec::with_capacity(pairs.len());
                for pair in pairs.iter().rev() {
                    let share = dot(&pair.step, &result) / pair.bend;
                    add_scaled(&mut result, -share, &pair.change);
                    shares.push(share);
                }
                factor.apply(&mut result);
                scale(&mut result, *multiple);
                for (pair, share) in pairs.iter().zip(shares.iter().rev()) {
                    let correction = share - dot(&pair.change, &result) / pair.bend;
                    add_scaled(&mut result, correction, &pair.step);
                }
                result
            }
        }
    }

    /// Learns from two points, unless the function fails to bend upwards between them.
    pub fn learn(&mut self, from: &Iterate, to: &Iterate) {
        let (step, change) =
            (difference(&to.x, &from.x), difference(&to.subgradient, &from.subgradient));
        let bend = dot(&step, &change);
        if !(bend > 1e-10 * dot(&step, &from.subgradient).abs() && bend.is_normal()) {
            return;
        }
        match self {
            Self::Explicit(matrix) => {
                // H ← H + s·uᵀ + u·sᵀ is the BFGS update for this u.
                let mut u: Vec<f64> =
                    matrix.chunks_exact(step.len()).map(|row| -dot(row, &change) / bend).collect();
                let along = 0.5 * (1.0 - dot(&u, &change)) / bend;
                add_scaled(&mut u, along, &step);
                for (i, row) in matrix.chunks_exact_mut(step.len()).enumerate() {
                    add_scaled(row, step[i], &u);
                    add_scaled(row, u[i], &step);
                }
            }
            Self::Limited { factor, multiple, pairs, most } => {
                // A diagonal misses every correlation, so its size is best taken from the last step.
                if !factor.is_full() {
                    let mut image = change.clone();
                    factor.apply(&mut image);
                    *multiple = Some(bend / dot(&change, &image))
                        .filter(|m| m.is_normal())
                        .unwrap_or(*multiple);
                }
                if pairs.len() >= (MEMORY / (2 * step.len())).clamp(FEWEST_PAIRS, *most) {
                    pairs.pop_front();
                }
                pairs.push_back(Pair { step, change, bend });
            }
        }
    }
}
