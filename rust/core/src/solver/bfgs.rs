//! Estimates H of the inverse Hessian, updated by BFGS, as a full matrix or in limited memory
//! (Nocedal and Wright 2006, 6.1 and 7.2).
//!
//! A *pair* is a step s with the change y of the subgradient over it. An update makes H satisfy the
//! secant equation H·y = s.

use std::collections::VecDeque;
use std::ops::Range;

use crate::objective::{Iterate, Preconditioner};
use crate::parallel::{self, BUFFER};
use crate::vector::{add_scaled, copied, difference, dot, moved, scale};

/// The floor of [`affordable_pairs`], which holds however many unknowns there are. More pairs save
/// passes over the data, and each costs four sweeps over the unknowns in a product with H.
const FEWEST_PAIRS: usize = 4;
/// A function counts as smooth along a pair if the parabola through the slopes at both ends
/// predicts the change of its value to within this fraction of sᵀy. Across a kink the error is up
/// to half of sᵀy.
const SMOOTHNESS_TOLERANCE: f64 = 0.1;

/// The number of pairs that fit in [`BUFFER`] numbers, but at least [`FEWEST_PAIRS`].
pub(super) fn affordable_pairs(unknowns: usize) -> usize {
    (BUFFER / (2 * unknowns.max(1))).max(FEWEST_PAIRS)
}

/// An estimate H of the inverse Hessian.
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
    /// For L-BFGS only: the inner product of this y with the step s of each older pair that was
    /// stored when this pair was added, the oldest first.
    overlaps: Vec<f64>,
}

impl Pair {
    /// The pair from one point to another, or `None` if sᵀy is not safely positive.
    fn between(from: &Iterate, to: &Iterate) -> Option<Self> {
        let (step, change) =
            (difference(&to.x, &from.x), difference(&to.subgradient, &from.subgradient));
        let curvature = dot(&step, &change);
        (curvature > 1e-10 * dot(&step, &from.subgradient).abs() && curvature.is_normal())
            .then_some(Self { step, change, curvature, overlaps: Vec::new() })
    }

    /// The overlaps with the `count` pairs just before this one. Older ones have been dropped.
    fn overlaps_with_latest(&self, count: usize) -> &[f64] {
        &self.overlaps[self.overlaps.len() - count..]
    }

    /// Whether the values at the two ends of the step agree with the parabola that the slopes there
    /// define.
    fn is_smooth(&self, from: &Iterate, to: &Iterate) -> bool {
        let parabola_rise = dot(&self.step, &from.subgradient) + 0.5 * self.curvature;
        (to.value - from.value - parabola_rise).abs() <= SMOOTHNESS_TOLERANCE * self.curvature
    }
}

/// BFGS with the full matrix H, stored by rows.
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

/// When L-BFGS rescales its initial matrix, the preconditioner P, by sᵀy / yᵀPy of a new pair.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Rescaling {
    /// Keep the scale, which suits a preconditioner that is a Hessian.
    Never,
    /// Rescale at every pair, which suits a preconditioner that is only rough.
    Always,
    /// Rescale at the first pair. Later pairs may raise the scale, but lower it only if the
    /// function is smooth along them. A pair across a kink has unbounded curvature, and would
    /// shrink the steps in all directions to nothing.
    WhereSmooth,
}

/// L-BFGS: the updates from the latest pairs, applied to `multiple` times the preconditioner
/// `initial`.
pub(crate) struct Lbfgs {
    initial: Box<dyn Preconditioner>,
    multiple: f64,
    rescaling: Rescaling,
    pairs: VecDeque<Pair>,
    most_pairs: usize,
}

impl Lbfgs {
    pub fn new(
        initial: Box<dyn Preconditioner>,
        multiple: f64,
        rescaling: Rescaling,
        most_pairs: usize,
    ) -> Self {
        Self { initial, multiple, rescaling, pairs: VecDeque::new(), most_pairs }
    }

    /// Takes over the pairs of an earlier estimate.
    pub fn inherit(&mut self, earlier: Self) {
        self.pairs = earlier.pairs;
    }
}

impl InverseHessian for Lbfgs {
    /// The two-loop recursion. Each loop finds its coefficients from the
    /// [overlaps](Pair::overlaps), so it needs only one batch of inner products and one linear
    /// combination of the long vectors, however many pairs there are.
    fn apply(&self, vector: &[f64]) -> Vec<f64> {
        let (steps, changes): (Vec<_>, Vec<_>) =
            self.pairs.iter().map(|pair| (&pair.step[..], &pair.change[..])).unzip();
        let mut factors = dots(&steps, vector);
        for (i, pair) in self.pairs.iter().enumerate().rev() {
            let factor = -factors[i] / pair.curvature;
            factors[i] = factor;
            add_scaled(&mut factors[..i], factor, pair.overlaps_with_latest(i));
        }
        let mut result = copied(vector);
        combine(&mut result, 1.0, &factors, &changes);
        self.initial.apply(&mut result);
        let mut corrections = dots(&changes, &result);
        for (i, pair) in self.pairs.iter().enumerate() {
            let added = dot(pair.overlaps_with_latest(i), &corrections[..i]);
            corrections[i] =
                -factors[i] - (self.multiple * corrections[i] + added) / pair.curvature;
        }
        combine(&mut result, self.multiple, &corrections, &steps);
        result
    }

    fn update(&mut self, from: &Iterate, to: &Iterate) {
        let Some(mut pair) = Pair::between(from, to) else { return };
        if self.rescaling != Rescaling::Never {
            let multiple = pair.curvature / self.initial.squared_norm(&pair.change);
            let may_fall = self.rescaling == Rescaling::Always
                || self.pairs.is_empty()
                || pair.is_smooth(from, to);
            if multiple.is_normal() && (may_fall || multiple > self.multiple) {
                self.multiple = multiple;
            }
        }
        if self.pairs.len() >= affordable_pairs(pair.step.len()).min(self.most_pairs) {
            self.pairs.pop_front();
        }
        let steps = Vec::from_iter(self.pairs.iter().map(|older| &older.step[..]));
        pair.overlaps = dots(&steps, &pair.change);
        self.pairs.push_back(pair);
    }
}

/// The inner product of each of `vectors` with `other`.
fn dots(vectors: &[&[f64]], other: &[f64]) -> Vec<f64> {
    let dots_in_span = |span: Range<usize>| {
        vectors.iter().map(|vector| dot(&vector[span.clone()], &other[span.clone()])).collect()
    };
    parallel::each_range((other.len(), vectors.len()), dots_in_span, |a: Vec<f64>, b| {
        moved(&a, 1.0, &b)
    })
}

/// `target = multiple · target + Σ factor · vector`.
fn combine(target: &mut [f64], multiple: f64, factors: &[f64], vectors: &[&[f64]]) {
    parallel::each(target, (1, 1 + vectors.len()), |span, target| {
        scale(target, multiple);
        factors
            .iter()
            .zip(vectors)
            .for_each(|(&factor, vector)| add_scaled(target, factor, &vector[span.clone()]));
    });
}

#[cfg(test)]
mod tests {
    use ndarray::{Array1, Array2, Axis};

    use super::*;
    use crate::objective::Identity;

    /// Σ (j + 1) xⱼ⁴ / 4, at a random point.
    fn quartic(random: &mut fastrand::Rng) -> Iterate {
        let x = Vec::from_iter((0..5).map(|_| random.f64() - 0.5));
        let subgradient = Vec::from_iter(x.iter().zip(1..).map(|(x, j)| f64::from(j) * x.powi(3)));
        Iterate { value: 0.25 * dot(&x, &subgradient), x, subgradient }
    }

    #[test]
    fn it_equals_the_bfgs_updates_of_the_pairs_that_it_keeps() {
        let mut random = fastrand::Rng::with_seed(0);
        let points = Vec::from_iter((0..8).map(|_| quartic(&mut random)));
        let mut inverse = Lbfgs::new(Box::new(Identity), 2.0, Rescaling::Never, 4);
        points.windows(2).for_each(|ends| inverse.update(&ends[0], &ends[1]));

        let column = |entries: Vec<f64>| Array1::from(entries).insert_axis(Axis(1));
        let mut matrix = 2.0 * Array2::<f64>::eye(5);
        for ends in points[3..].windows(2) {
            let s = column(difference(&ends[1].x, &ends[0].x));
            let y = column(difference(&ends[1].subgradient, &ends[0].subgradient));
            let curvature = s.t().dot(&y)[(0, 0)];
            let projection = Array2::<f64>::eye(5) - s.dot(&y.t()) / curvature;
            matrix = projection.dot(&matrix).dot(&projection.t()) + s.dot(&s.t()) / curvature;
        }
        let expected = matrix.dot(&Array1::from(points[0].x.clone()));
        for (ours, expected) in inverse.apply(&points[0].x).iter().zip(expected) {
            assert!((ours - expected).abs() <= 1e-10 * expected.abs().max(1.0));
        }
    }

    #[test]
    fn a_pair_across_a_kink_does_not_shrink_the_other_directions() {
        let of_abs = |x: f64| Iterate {
            x: vec![x, 0.0],
            value: x.abs(),
            subgradient: vec![x.signum(), 0.0],
        };
        let across = |rescaling| {
            let mut inverse = Lbfgs::new(Box::new(Identity), 1.0, rescaling, 4);
            inverse.update(&of_abs(-1.0), &of_abs(3.0));
            inverse.update(&of_abs(3e-6), &of_abs(-1e-6));
            inverse.apply(&[0.0, 1.0])[1]
        };
        assert_eq!(across(Rescaling::WhereSmooth), 2.0);
        assert!(across(Rescaling::Always) < 1e-5);
    }
}
