//! L-BFGS: an estimate H of the inverse Hessian, in limited memory (Nocedal and Wright 2006, 7.2).

use std::collections::VecDeque;
use std::ops::Range;

use crate::objective::{Iterate, Preconditioner};
use crate::parallel::{self, BUFFER};
use crate::vector::{add_scaled, copied, difference, dot, moved, scale};

/// More pairs save passes, and each costs four sweeps over the unknowns.
const FEWEST_PAIRS: usize = 4;
/// A function is smooth along a pair if a parabola misses its rise by at most this fraction of sᵀy. A
/// kink makes it miss by up to a half.
const SMOOTH: f64 = 0.1;

/// The pairs that fit in limited memory.
pub(super) fn affordable_pairs(unknowns: usize) -> usize {
    (BUFFER / (2 * unknowns.max(1))).max(FEWEST_PAIRS)
}

/// A step s, the change y of the subgradient along it, and sᵀy.
struct Pair {
    step: Vec<f64>,
    change: Vec<f64>,
    curvature: f64,
    /// y times the step of each pair that was kept when this one came, the oldest first.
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

    fn overlaps_with_latest(&self, count: usize) -> &[f64] {
        &self.overlaps[self.overlaps.len() - count..]
    }

    /// Whether the values at its ends agree with the parabola that its slopes give.
    fn is_smooth(&self, from: &Iterate, to: &Iterate) -> bool {
        let of_parabola = dot(&self.step, &from.subgradient) + 0.5 * self.curvature;
        (to.value - from.value - of_parabola).abs() <= SMOOTH * self.curvature
    }
}

/// How the pairs set the multiple of the preconditioner.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Rescaling {
    /// They do not, which suits a Hessian.
    Never,
    /// Each sets it anew, which suits a preconditioner that is only rough.
    Always,
    /// After the first, only one along which the function is smooth may lower it. A pair across a kink
    /// has a curvature without bound, and would shrink the steps in all directions to nothing.
    WhereSmooth,
}

/// The latest pairs, over a multiple of a preconditioner.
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

    /// H times `vector`, by the two-loop recursion. Each loop finds its coefficients from the
    /// [overlaps](Pair::overlaps), so that it sweeps the long vectors twice, however many pairs there are.
    pub fn apply(&self, vector: &[f64]) -> Vec<f64> {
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

    /// Updates H from two points, unless the curvature between them is not positive.
    pub fn update(&mut self, from: &Iterate, to: &Iterate) {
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
