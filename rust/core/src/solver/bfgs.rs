//! Estimates H of the inverse Hessian, updated by BFGS (Nocedal and Wright 2006, 6.1 and 7.2).

use std::collections::VecDeque;

use crate::objective::{Iterate, Preconditioner};
use crate::vector::{add_scaled, difference, dot, scale};

/// The numbers that limited memory may hold. More pairs save passes, and each costs four sweeps.
const MEMORY: usize = 1 << 22;
const FEWEST_PAIRS: usize = 4;

/// The pairs that fit in limited memory.
pub(super) fn affordable_pairs(unknowns: usize) -> usize {
    (MEMORY / (2 * unknowns.max(1))).max(FEWEST_PAIRS)
}

pub(crate) trait InverseHessian {
    /// H times `vector`.
    fn apply(&self, vector: &[f64]) -> Vec<f64>;

    /// Updates H from two points, unless the curvature between them is not positive.
    fn update(&mut self, from: &Iterate, to: &Iterate);
}

/// A step s, the change y of the subgradient along it, and sᵀy.
struct Pair {
    step: Vec<f64>,
    change: Vec<f64>,
    curvature: f64,
}

impl Pair {
    fn between(from: &Iterate, to: &Iterate) -> Option<Self> {
        let (step, change) =
            (difference(&to.x, &from.x), difference(&to.subgradient, &from.subgradient));
        let curvature = dot(&step, &change);
        (curvature > 1e-10 * dot(&step, &from.subgradient).abs() && curvature.is_normal())
            .then_some(Self { step, change, curvature })
    }
}

/// H itself, by rows.
pub(super) struct Bfgs(Vec<f64>);

impl Bfgs {
    /// Starts from a multiple of a preconditioner.
    pub fn new(initial: &dyn Preconditioner, multiple: f64, unknowns: usize) -> Self {
        let mut matrix = vec![0.0; unknowns * unknowns];
        for (i, row) in matrix.chunks_exact_mut(unknowns.max(1)).enumerate() {
            row[i] = multiple;
            initial.apply(row);
        }
        Self(matrix)
    }
}

impl InverseHessian for Bfgs {
    fn apply(&self, vector: &[f64]) -> Vec<f64> {
        self.0.chunks_exact(vector.len().max(1)).map(|row| dot(row, vector)).collect()
    }

    fn update(&mut self, from: &Iterate, to: &Iterate) {
        let Some(Pair { step, change, curvature }) = Pair::between(from, to) else { return };
        // H ← H + s·uᵀ + u·sᵀ is the BFGS update for this u.
        let mut u = self.apply(&change);
        scale(&mut u, -1.0 / curvature);
        let along = 0.5 * (1.0 - dot(&u, &change)) / curvature;
        add_scaled(&mut u, along, &step);
        for (i, row) in self.0.chunks_exact_mut(step.len()).enumerate() {
            add_scaled(row, step[i], &u);
            add_scaled(row, u[i], &step);
        }
    }
}

/// L-BFGS: the latest pairs, over a multiple of a preconditioner.
pub(crate) struct Lbfgs {
    initial: Box<dyn Preconditioner>,
    multiple: f64,
    /// Whether each pair sets the multiple anew, which suits a preconditioner that is only rough.
    rescales: bool,
    pairs: VecDeque<Pair>,
    most_pairs: usize,
}

impl Lbfgs {
    pub fn new(
        initial: Box<dyn Preconditioner>,
        multiple: f64,
        rescales: bool,
        most_pairs: usize,
    ) -> Self {
        Self { initial, multiple, rescales, pairs: VecDeque::new(), most_pairs }
    }

    /// Takes over the pairs of an earlier estimate.
    pub fn inherit(&mut self, earlier: Self) {
        self.pairs = earlier.pairs;
    }
}

impl InverseHessian for Lbfgs {
    /// The two-loop recursion.
    fn apply(&self, vector: &[f64]) -> Vec<f64> {
        let mut result = vector.to_vec();
        let mut shares = Vec::with_capacity(self.pairs.len());
        for pair in self.pairs.iter().rev() {
            let share = dot(&pair.step, &result) / pair.curvature;
            add_scaled(&mut result, -share, &pair.change);
            shares.push(share);
        }
        self.initial.apply(&mut result);
        scale(&mut result, self.multiple);
        for (pair, share) in self.pairs.iter().zip(shares.iter().rev()) {
            let correction = share - dot(&pair.change, &result) / pair.curvature;
            add_scaled(&mut result, correction, &pair.step);
        }
        result
    }

    fn update(&mut self, from: &Iterate, to: &Iterate) {
        let Some(pair) = Pair::between(from, to) else { return };
        if self.rescales {
            let multiple = pair.curvature / self.initial.squared_norm(&pair.change);
            self.multiple = if multiple.is_normal() { multiple } else { self.multiple };
        }
        if self.pairs.len() >= affordable_pairs(pair.step.len()).min(self.most_pairs) {
            self.pairs.pop_front();
        }
        self.pairs.push_back(pair);
    }
}
