//! The dual variables of one row with many classes, and their best values given all other rows.
//!
//! The row adds α·x to the weights of its class, and takes αq_k·x from those of each other class k. At the
//! minimum q is the softmax among the other classes, and α the row's cost times the size of its slope.

use crate::loss::Majorant;
use crate::loss::elementary::exp;
use crate::vector::{dot, largest, scale, sum, vectorised};

/// An update repeats while it moves the row's own scores by more than this.
const SETTLED: f64 = 0.1;
/// The error in a margin that a proximal step may leave.
const PRECISION: f64 = 1e-7;
const MOST_REPEATS: usize = 8;
/// Smaller variables count as zero. Their products would be subnormal, and slow.
const NEGLIGIBLE: f64 = 1e-100;

#[derive(Clone, Copy)]
pub(super) struct Row {
    pub label: usize,
    /// The row's weight over 2λ times the weight of all.
    pub cost: f64,
    /// The multiple of the convex majorant that stands in for the row's loss.
    pub multiple: f64,
    /// How far a unit of a variable moves the row's own score.
    pub norm: f64,
    /// A margin at which the majorant has the slope that α stands for.
    pub anchor: f64,
}

/// Returns the joint margin, and writes the softmax among the other classes, with zero for the label.
#[inline(always)]
pub(super) fn margin(scores: &[f64], label: usize, softmax: &mut [f64]) -> f64 {
    softmax.copy_from_slice(scores);
    softmax[label] = f64::NEG_INFINITY;
    let best_other = largest(softmax);
    softmax.iter_mut().for_each(|score| *score = exp(*score - best_other));
    let total = sum(softmax);
    scale(softmax, 1.0 / total);
    scores[label] - best_other - total.ln()
}

impl Row {
    /// Moves `variables`, which are αq, and `scores` with them. It alternates between a Newton step
    /// in q and a proximal step in α.
    pub fn update(
        &mut self,
        loss: &Majorant,
        (variables, scores): (&mut [f64], &mut [f64]),
        [softmax, shares]: &mut [Vec<f64>; 2],
    ) {
        vectorised(
            #[inline(always)]
            || {
                for _ in 0..MOST_REPEATS {
                    let (alpha, t) = (sum(variables), margin(scores, self.label, softmax));
                    self.share_out(variables, alpha, softmax, shares);
                    let overlap = dot(softmax, shares);
                    let t = t + self.norm * (alpha * overlap - dot(softmax, variables));
                    let (rate, cost) = (self.norm * (1.0 + overlap), self.cost * self.multiple);
                    let (anchor, slope) =
                        loss.proximal(t - rate * alpha, rate * cost, t, PRECISION);
                    let next = -cost * slope;
                    for ((variable, score), share) in
                        variables.iter_mut().zip(&mut *scores).zip(&mut *shares)
                    {
                        let new = if next * *share > NEGLIGIBLE { next * *share } else { 0.0 };
                        let change = self.norm * (new - std::mem::replace(variable, new));
                        (*score, *share) = (*score - change, change.abs());
                    }
                    scores[self.label] += self.norm * (next - alpha);
                    self.anchor = anchor;
                    if !(sum(shares) > SETTLED) {
                        break;
                    }
                }
            },
        );
    }

    /// Writes the next q for a fixed α. With u = norm·αq, each u_k should be a common multiple of
    /// the softmax p_k, which itself falls as exp(−u_k). Newton's step for that is
    /// p_k·(1 + u_k) / (φ + p_k), and φ comes from the secular equation that keeps the sum.
    #[inline(always)]
    fn share_out(&self, variables: &[f64], alpha: f64, softmax: &[f64], shares: &mut [f64]) {
        let total = self.norm * alpha;
        if !(total > 1e-9) {
            return shares.copy_from_slice(softmax);
        }
        let mut phi = 1.0 / total;
        for _ in 0..MOST_REPEATS {
            for ((share, p), variable) in shares.iter_mut().zip(softmax).zip(variables) {
                *share = p * (1.0 + self.norm * variable) / (phi + p);
            }
            let found = sum(shares);
            if (found - total).abs() <= 0.03 * total.min(1.0) {
                break;
            }
            let steepness: f64 = shares.iter().zip(softmax).map(|(u, p)| u / (phi + p)).sum();
            phi = (phi + (found / total - 1.0) * found / steepness).max(0.1 * phi);
        }
        scale(shares, 1.0 / sum(shares));
    }

    /// The Fenchel-Young gap of the variables, at the margin `t` with its `softmax`.
    pub fn gap(&self, loss: &Majorant, variables: &[f64], t: f64, softmax: &[f64]) -> f64 {
        let (alpha, cost) = (sum(variables), self.cost * self.multiple);
        let used = variables.iter().zip(softmax).filter(|(variable, _)| **variable > 0.0);
        let divergence: f64 = used.map(|(v, p)| v * (v / (alpha * p).max(NEGLIGIBLE)).ln()).sum();
        let rise = loss.at(t).value - loss.at(self.anchor).value;
        cost * rise + alpha * (t - self.anchor) + divergence
    }
}
