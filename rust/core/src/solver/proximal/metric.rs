//! The matrix that stands in for the loss's Hessian: a measured one, with BFGS updates on top.

use std::collections::{HashMap, VecDeque};

use crate::vector::{add_scaled, dot};

/// More pairs save steps, and each makes a sweep over the unknowns dearer.
pub(super) const MOST_PAIRS: usize = 12;
/// What a step costs besides its pass, in the units of the cost model: for each unknown, and under a
/// dense metric for each entry.
const COST_PER_UNKNOWN: f64 = 500.0;
const COST_PER_ENTRY: f64 = 4.0;
/// What factoring a dense metric costs, over the cube of its side.
const COST_OF_FACTORING: f64 = 0.03;
/// A dense metric may cost each step this fraction of all the work that a fit has needed so far.
const EFFORT_FRACTION: f64 = 0.05;

/// What a dense metric adds to a step: a few sweeps, and a factorisation.
fn dense_cost(side: f64) -> f64 {
    side * side * (COST_PER_ENTRY + COST_OF_FACTORING * side)
}

/// The curvature as it was measured or guessed.
#[derive(Clone)]
pub(crate) enum Hessian {
    Diagonal(Vec<f64>),
    /// A symmetric matrix, in full.
    Dense(Vec<f64>),
}

/// A step, and the change of the gradient over it.
type Pair = (Vec<f64>, Vec<f64>);

/// It outlives a working set and a λ. Unknowns are known by their numbers in the whole model.
pub(crate) struct Metric {
    unknowns: Vec<usize>,
    /// A dense one already holds the updates.
    pub(super) hessian: Hessian,
    pairs: VecDeque<Pair>,
    /// The multiple of a typical curvature that is added to the diagonal (Levenberg and Marquardt).
    pub(super) damping: f64,
    /// The work that steps have cost since a dense Hessian was built.
    spent: f64,
    /// The work that all steps have cost at this λ.
    effort: f64,
    /// The steps since the curvature was last measured. At a few, a diagonal is measured again.
    pub(super) age: usize,
    /// Whether the last step met more curvature than it expected.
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
    /// A new fit begins, which may be an easy one.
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

    /// Turns to these unknowns. It keeps what it knows of each, and else takes `guess(place)` as the
    /// curvature. Of a dense metric that is too dear beside a `pass`, only the diagonal is kept.
    pub fn cover(&mut self, unknowns: &[usize], pass: f64, guess: impl Fn(usize) -> f64) {
        if unknowns == self.unknowns {
            return;
        }
        let (old, side) = (self.unknowns.len(), unknowns.len());
        let known: HashMap<usize, usize> = self.unknowns.iter().copied().zip(0..).collect();
        let places = Vec::from_iter(unknowns.iter().map(|unknown| known.get(unknown).copied()));
        let moved =
            |all: &[f64]| Vec::from_iter(places.iter().map(|at| at.map_or(0.0, |i| all[i])));
        let diagonal = (0..side).map(|j| places[j].map_or_else(|| guess(j), |i| self.diagonal(i)));
        self.hessian = match &self.hessian {
            Hessian::Dense(matrix) if self.affords(side, pass) => {
                let mut square = Vec::with_capacity(side * side);
                for (j, entry) in diagonal.enumerate() {
                    square.extend(places[j].map_or(vec![0.0; side], |i| moved(&matrix[i * old..])));
                    square[j * side + j] = entry;
                }
                Hessian::Dense(square)
            }
            _ => Hessian::Diagonal(diagonal.collect()),
        };
        // A step that moved an unknown which has left says nothing of the others.
        let moving = |step: &[f64]| step.iter().filter(|&&entry| entry != 0.0).count();
        let kept = self.pairs.iter().map(|(step, change)| (step, (moved(step), moved(change))));
        let is_dense = matches!(self.hessian, Hessian::Dense(_));
        self.pairs = kept
            .filter(|(step, pair)| !is_dense || moving(step) == moving(&pair.0))
            .map(|(_, pair)| pair)
            .filter(is_curved)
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

    /// Takes a new measurement. The pairs correct it, unless it `is_exact`.
    pub(super) fn replace(&mut self, hessian: Hessian, is_exact: bool) {
        if is_exact {
            self.pairs.clear();
        }
        let old = std::mem::replace(&mut self.hessian, hessian);
        // Rows that have just lost their curvature are the ones that would block the next step too.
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

    pub(super) fn learn(&mut self, pair: Pair, work: f64) {
        (self.age, self.spent, self.effort) = (self.age + 1, self.spent + work, self.effort + work);
        if !is_curved(&pair) {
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

    /// Limited-memory BFGS from this diagonal, scaled to the last pair: the diagonal, and the vectors
    /// v whose v·vᵀ are added to it and taken from it in turn (Nocedal and Wright 2006, 7.6).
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

/// Whether the gradient rose along the step by more than the cancellation of its terms could feign.
fn is_curved((step, change): &Pair) -> bool {
    let sizes: f64 = step.iter().zip(change).map(|(s, y)| (s * y).abs()).sum();
    dot(step, change) > 1e-4 * sizes && sizes.is_finite()
}

/// The BFGS update of a dense matrix.
fn update(matrix: &mut [f64], (step, change): &Pair) {
    let image = Vec::from_iter(matrix.chunks_exact(step.len()).map(|line| dot(line, step)));
    let (before, after) = (dot(&image, step), dot(change, step));
    for (i, line) in matrix.chunks_exact_mut(step.len()).enumerate() {
        add_scaled(line, change[i] / after, change);
        if before > f64::EPSILON.sqrt() * after {
            add_scaled(line, -image[i] / before, &image);
        }
    }
}
