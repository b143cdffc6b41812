//! Estimates H of the inverse Hessian, updated by BFGS (Nocedal and Wright 2006, 6.1 and 7.2).

use std::collections::VecDeque;
use std::ops::Range;

use crate::objective::{Iterate, Preconditioner};
use crate::parallel::{self, BUFFER};
use crate::vector::{add_scaled, copied, difference, dot, moved, scale};

/// More pairs save passes, and each costs four sweeps over the unknowns.
const FEWEST_PAIRS: usize = 4;

/// The pairs that fit in limited memory.
pub(super) fn affordable_pairs(unknowns: usize) -> usize {
    (BUFFER / (2 * unknowns.max(1))).max(FEWEST_PAIRS)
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
    /// In limited memory: y times the step of each older pair, the latest first.
    overlaps: Vec<f64>,
}

impl Pair {
    fn between(from: &Iterate, to: &Iterate) -> Option<Self> {
        let (step, change) =
            (difference(&to.x, &from.x), difference(&to.subgradient, &from.subgradient));
        let curvature = dot(&step, &change);
        (curvature > 1e-10 * dot(&step, &from.subgradient).abs() && curvature.is_normal())
            .then_some(Self { step, change, curvature, overlaps: Vec::new() })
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
        let Some(Pair { step, change, curvature, .. }) = Pair::between(from, to) else { return };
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

/// Each of `vectors` times `other`.
fn dots(vectors: &[&[f64]], other: &[f64]) -> Vec<f64> {
    let of_span = |span: Range<usize>| {
        vectors.iter().map(|own| dot(&own[span.clone()], &other[span.clone()])).collect()
    };
    parallel::each_range((other.len(), vectors.len()), of_span, |a: Vec<f64>, b| moved(&a, 1.0, &b))
}

/// `target = multiple · target + Σ factor · vector`.
fn combine(target: &mut [f64], multiple: f64, factors: &[f64], vectors: &[&[f64]]) {
    parallel::each(target, (1, 1 + vectors.len()), |span, target| {
        scale(target, multiple);
        factors
            .iter()
            .zip(vectors)
            .for_each(|(&factor, own)| add_scaled(target, factor, &own[span.clone()]));
    });
}

impl InverseHessian for Lbfgs {
    /// The two-loop recursion. Each loop finds its coefficients from the [overlaps](Pair::overlaps), so
    /// that it sweeps the long vectors twice, however many pairs there are.
    fn apply(&self, vector: &[f64]) -> Vec<f64> {
        let (pairs, count) = (&self.pairs, self.pairs.len());
        let overlap = |older: usize, newer: usize| pairs[newer].overlaps[newer - older - 1];
        let (steps, changes): (Vec<_>, Vec<_>) =
            pairs.iter().map(|pair| (&pair.step[..], &pair.change[..])).unzip();
        let mut shares = dots(&steps, vector);
        for i in (0..count).rev() {
            let taken: f64 = (i + 1..count).map(|j| shares[j] * overlap(i, j)).sum();
            shares[i] = -(shares[i] + taken) / pairs[i].curvature;
        }
        let mut result = copied(vector);
        combine(&mut result, 1.0, &shares, &changes);
        self.initial.apply(&mut result);
        let mut corrections = dots(&changes, &result);
        for i in 0..count {
            let added: f64 = (0..i).map(|j| corrections[j] * overlap(j, i)).sum();
            corrections[i] =
                -shares[i] - (self.multiple * corrections[i] + added) / pairs[i].curvature;
        }
        combine(&mut result, self.multiple, &corrections, &steps);
        result
    }

    fn update(&mut self, from: &Iterate, to: &Iterate) {
        let Some(mut pair) = Pair::between(from, to) else { return };
        if self.rescales {
            let multiple = pair.curvature / self.initial.squared_norm(&pair.change);
            self.multiple = if multiple.is_normal() { multiple } else { self.multiple };
        }
        if self.pairs.len() >= affordable_pairs(pair.step.len()).min(self.most_pairs) {
            self.pairs.pop_front();
        }
        pair.overlaps = dots(
            &Vec::from_iter(self.pairs.iter().rev().map(|older| &older.step[..])),
            &pair.change,
        );
        self.pairs.push_back(pair);
    }
}
