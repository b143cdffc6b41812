//! The metric of the proximal Newton method: the matrix B that stands in for the loss's Hessian.
//!
//! B is the Hessian or its diagonal, as computed at some earlier point, corrected by BFGS updates.
//! This module also keeps account of the work, to decide when a dense B is worth its cost. Costs
//! are in the unit of `risk/cost.rs`, and `pass` is the cost of one evaluation of the loss.

use std::collections::{HashMap, VecDeque};

use crate::vector::{add_scaled, dot};

/// The most BFGS pairs to keep. More pairs save steps, but make each sweep of coordinate descent
/// cost more.
pub(super) const MOST_PAIRS: usize = 12;
/// The cost of a step for each unknown, besides its pass over the data.
const COST_PER_UNKNOWN: f64 = 500.0;
/// The cost of a step for each entry of a dense metric.
const COST_PER_ENTRY: f64 = 4.0;
/// The cost of factoring a dense metric of n unknowns, divided by n³.
const FACTORING_COST_PER_CUBE: f64 = 0.03;
/// The allowance for a dense metric in each step includes this fraction of all the fit's work so
/// far, so a hard fit comes to afford one.
const EFFORT_FRACTION: f64 = 0.05;

/// The cost that a dense metric of `side` unknowns adds to a step: a few sweeps, and a
/// factorisation.
fn dense_cost(side: f64) -> f64 {
    side * side * (COST_PER_ENTRY + FACTORING_COST_PER_CUBE * side)
}

/// The Hessian of the loss or its diagonal, as computed or guessed.
#[derive(Clone)]
pub(crate) enum Hessian {
    Diagonal(Vec<f64>),
    /// A symmetric matrix, in full.
    Dense(Vec<f64>),
}

/// A step, and the change of the gradient over it.
type Pair = (Vec<f64>, Vec<f64>);

/// An estimate of the loss's Hessian in the unknowns of a working set. It is carried from one
/// working set to the next, and from one λ to the next.
pub(crate) struct Metric {
    /// The index in the whole model of each unknown in the working set.
    unknowns: Vec<usize>,
    /// A dense Hessian has the updates from `pairs` already applied. A diagonal one does not.
    pub(super) hessian: Hessian,
    pairs: VecDeque<Pair>,
    /// The multiple of a typical curvature that is added to the diagonal (Levenberg and Marquardt).
    pub(super) damping: f64,
    /// The work that steps have cost since a dense Hessian was built.
    spent: f64,
    /// The work that all steps have cost at this λ.
    effort: f64,
    /// The steps since `hessian` was last computed. After a few, slow progress has a diagonal one
    /// recomputed.
    pub(super) age: usize,
    /// Whether the last step had to be shortened, as when it meets more curvature than the metric
    /// predicts.
    pub(super) was_blocked: bool,
}

impl Default for Metric {
    fn default() -> Self {
        let (hessian, pairs) = (Hessian::Diagonal(Vec::new()), VecDeque::new());
        Self {
            unknowns: Vec::new(),
            hessian,
            pairs,
            damping: 1e-4,
            spent: 0.0,
            effort: 0.0,
            age: 0,
            was_blocked: false,
        }
    }
}

impl Metric {
    /// Forgets the work done so far, at the start of a new fit. That fit may be an easy one, which
    /// should not pay for a dense metric.
    pub fn rest(&mut self) {
        self.effort = 0.0;
    }

    /// The work of a step, given that of a `pass`.
    pub(super) fn step_cost(&self, pass: f64) -> f64 {
        let side = self.unknowns.len() as f64;
        pass + COST_PER_UNKNOWN * side + if self.is_dense() { dense_cost(side) } else { 0.0 }
    }

    /// Whether steps with this many unknowns can afford a dense metric.
    fn affords(&self, side: usize, pass: f64) -> bool {
        let side = side as f64;
        dense_cost(side) <= pass + 2.0 * COST_PER_UNKNOWN * side + EFFORT_FRACTION * self.effort
    }

    /// What may be spent on measuring a dense Hessian.
    pub(super) fn budget(&self, pass: f64) -> f64 {
        if self.affords(self.unknowns.len(), pass) {
            0.5 * self.spent + self.step_cost(pass)
        } else {
            0.0
        }
    }

    /// Moves the metric to a new working set of `unknowns`. Those that it already had keep their
    /// curvature, and a new one gets `guess(its position in unknowns)` on the diagonal. If a dense
    /// metric would cost too much beside a `pass`, only its diagonal is kept.
    pub fn cover(&mut self, unknowns: &[usize], pass: f64, guess: impl Fn(usize) -> f64) {
        if unknowns == self.unknowns {
            return;
        }
        let (old, side) = (self.unknowns.len(), unknowns.len());
        let known: HashMap<usize, usize> = self.unknowns.iter().copied().zip(0..).collect();
        let places = Vec::from_iter(unknowns.iter().map(|unknown| known.get(unknown).copied()));
        let reindexed =
            |all: &[f64]| Vec::from_iter(places.iter().map(|at| at.map_or(0.0, |i| all[i])));
        let diagonal = (0..side).map(|j| places[j].map_or_else(|| guess(j), |i| self.diagonal(i)));
        self.hessian = match &self.hessian {
            Hessian::Dense(matrix) if self.affords(side, pass) => {
                let mut square = Vec::with_capacity(side * side);
                for (j, entry) in diagonal.enumerate() {
                    square.extend(
                        places[j].map_or(vec![0.0; side], |i| reindexed(&matrix[i * old..])),
                    );
                    square[j * side + j] = entry;
                }
                Hessian::Dense(square)
            }
            _ => Hessian::Diagonal(diagonal.collect()),
        };
        // Under a dense metric, a pair is dropped if its step moved an unknown that has left the
        // working set, since its change of gradient then says nothing of the others alone.
        let nonzeros = |step: &[f64]| step.iter().filter(|&&entry| entry != 0.0).count();
        let kept =
            self.pairs.iter().map(|(step, change)| (step, (reindexed(step), reindexed(change))));
        let is_dense = matches!(self.hessian, Hessian::Dense(_));
        self.pairs = kept
            .filter(|(step, pair)| !is_dense || nonzeros(step) == nonzeros(&pair.0))
            .map(|(_, pair)| pair)
            .filter(has_positive_curvature)
            .collect();
        self.unknowns = unknowns.to_vec();
    }

    fn diagonal(&self, place: usize) -> f64 {
        match &self.hessian {
            Hessian::Diagonal(entries) => entries[place],
            Hessian::Dense(matrix) => matrix[place * (self.unknowns.len() + 1)],
        }
    }

    pub(super) fn is_dense(&self) -> bool {
        matches!(self.hessian, Hessian::Dense(_))
    }

    /// Replaces the Hessian by a newly computed one. If that `is_exact`, the BFGS pairs are
    /// dropped, and else they correct it.
    pub(super) fn replace(&mut self, hessian: Hessian, is_exact: bool) {
        if is_exact {
            self.pairs.clear();
        }
        let old = std::mem::replace(&mut self.hessian, hessian);
        // After a shortened step, average the new Hessian with the old. Rows that have just lost
        // their curvature are the ones that would cut the next step short too.
        if let (Hessian::Dense(new), Hessian::Dense(old)) = (&mut self.hessian, old)
            && is_exact
            && self.was_blocked
        {
            new.iter_mut().zip(old).for_each(|(new, old)| *new = new.midpoint(old));
        }
        self.age = 0;
        if let Hessian::Dense(matrix) = &mut self.hessian {
            self.pairs.iter().for_each(|pair| update(matrix, pair));
            self.spent = 0.0;
        }
    }

    /// Records a step that cost `work`, and makes the BFGS update for its `pair` if the curvature
    /// along it is positive.
    pub(super) fn learn(&mut self, pair: Pair, work: f64) {
        (self.age, self.spent, self.effort) = (self.age + 1, self.spent + work, self.effort + work);
        if !has_positive_curvature(&pair) {
            return;
        }
        if let Hessian::Dense(matrix) = &mut self.hessian {
            update(matrix, &pair);
        }
        if self.pairs.len() == MOST_PAIRS {
            self.pairs.pop_front();
        }
        self.pairs.push_back(pair);
    }

    /// The unrolled form of limited-memory BFGS (Nocedal and Wright 2006, 7.6): B = D + v₀·v₀ᵀ −
    /// v₁·v₁ᵀ + v₂·v₂ᵀ − …. Returns D, which is `diagonal` rescaled to fit the last pair, and the
    /// vectors v.
    pub(super) fn unrolled(&self, mut diagonal: Vec<f64>) -> (Vec<f64>, Vec<Vec<f64>>) {
        if let Some((step, change)) = self.pairs.back() {
            let moved = step.iter().zip(change).zip(&diagonal).filter(|((s, _), _)| **s != 0.0);
            let factor = moved.map(|((_, y), d)| y * y / d).sum::<f64>() / dot(step, change);
            diagonal.iter_mut().for_each(|entry| *entry *= factor);
        }
        let mut vectors: Vec<Vec<f64>> = Vec::new();
        for (step, change) in &self.pairs {
            let mut image = Vec::from_iter(step.iter().zip(&diagonal).map(|(s, d)| s * d));
            for (vector, sign) in vectors.iter().zip([1.0, -1.0].iter().cycle()) {
                add_scaled(&mut image, sign * dot(vector, step), vector);
            }
            if dot(&image, step) > 0.0 {
                vectors.extend([change, &image].map(|vector| {
                    let length = dot(vector, step).sqrt();
                    vector.iter().map(|entry| entry / length).collect()
                }));
            }
        }
        (diagonal, vectors)
    }
}

/// Whether sᵀy is positive by a safe margin, given how much the terms of that sum cancel.
fn has_positive_curvature((step, change): &Pair) -> bool {
    let sizes: f64 = step.iter().zip(change).map(|(s, y)| (s * y).abs()).sum();
    dot(step, change) > 1e-4 * sizes && sizes.is_finite()
}

/// The BFGS update of a dense Hessian estimate B. Its negative term is left out where sᵀBs is too
/// small to divide by.
fn update(matrix: &mut [f64], (step, change): &Pair) {
    let image = Vec::from_iter(matrix.chunks_exact(step.len()).map(|row| dot(row, step)));
    let (before, after) = (dot(&image, step), dot(change, step));
    for (i, row) in matrix.chunks_exact_mut(step.len()).enumerate() {
        add_scaled(row, change[i] / after, change);
        if before > f64::EPSILON.sqrt() * after {
            add_scaled(row, -image[i] / before, &image);
        }
    }
}
