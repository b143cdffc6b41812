//! The dual variables of one row with many classes, and their best values given all other rows.
//!
//! The row adds α·x to the weights of its class, and takes αq_k·x from those of each other class k.
//! At the minimum q is the softmax among the other classes, and α the row's cost times the size of
//! the loss's slope.

use crate::loss::Majorant;
use crate::loss::elementary::exp;
use crate::vector::{dot, largest, scale, sum, vectorised};

/// A row's update repeats while it moves the row's scores for the other classes by more than this
/// in total. A smaller value solves each row more exactly, at more cost per epoch.
const SETTLED_SCORE_CHANGE: f64 = 0.1;
/// The error in a margin that a proximal step may leave.
const PRECISION: f64 = 1e-7;
/// The most iterations of a row's update, and of the search for φ within it.
const MOST_REPEATS: usize = 8;
/// Smaller variables count as zero. Their products would be subnormal, and slow.
const NEGLIGIBLE: f64 = 1e-100;

/// What an update needs to know of a row, besides its dual variables and its scores.
#[derive(Clone, Copy)]
pub(super) struct Row {
    pub label: usize,
    /// The row's sample weight, divided by 2λ times the total weight of all rows.
    pub cost: f64,
    /// The multiple of the convex majorant that stands in for the row's loss.
    pub multiple: f64,
    /// The row's squared norm plus the intercepts' augmentation, which is how far a unit of a dual
    /// variable moves the row's score for that class.
    pub norm: f64,
    /// The margin that corresponds to α: there, the majorant's slope is −α / (`cost` · `multiple`).
    pub anchor: f64,
}

/// Returns the joint margin, and writes the softmax among the other classes, with zero for the
/// label.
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
    /// Maximises the dual over this row's `variables`, which are αq, and updates its `scores` to
    /// match. It alternates between a Newton step in q and a proximal step in α. The last argument
    /// is scratch space.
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
                    self.update_shares(variables, alpha, softmax, shares);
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
                    if !(sum(shares) > SETTLED_SCORE_CHANGE) {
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
    fn update_shares(&self, variables: &[f64], alpha: f64, softmax: &[f64], shares: &mut [f64]) {
        let total = self.norm * alpha;
        if !(total > 1e-9) {
            return shares.copy_from_slice(softmax);
        }
        let mut phi = 1.0 / total;
        for _ in 0..MOST_REPEATS {
            for ((share, p), variable) in shares.iter_mut().zip(softmax).zip(variables) {
                *share = p * (1.0 + self.norm * variable) / (phi + p);
            }
            let share_sum = sum(shares);
            if (share_sum - total).abs() <= 0.03 * total.min(1.0) {
                break;
            }
            let steepness: f64 = shares.iter().zip(softmax).map(|(u, p)| u / (phi + p)).sum();
            phi = (phi + (share_sum / total - 1.0) * share_sum / steepness).max(0.1 * phi);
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
