//! The fused pass for more than two classes, on the joint margin t = f_y − log Σ_{k≠y} exp f_k.

use std::ops::Range;

use super::Sums;
use super::tally::{Tally, keep};
use crate::data::{Rows, Run};
use crate::loss::elementary::exp;
use crate::loss::{BLOCK, Loss};
use crate::vector::vectorised;

/// The joint margins of a run, and how they move with the scores.
pub(super) struct Joint {
    pub margins: [f64; BLOCK],
    /// For each class, ∂t/∂f_k: 1 for the row's own, and minus the softmax among the rest.
    pub rates: Vec<[f64; BLOCK]>,
    /// The class with the highest score.
    predicted: [usize; BLOCK],
}

impl Joint {
    pub fn new(classes: usize) -> Self {
        Self { margins: [0.0; BLOCK], rates: vec![[0.0; BLOCK]; classes], predicted: [0; BLOCK] }
    }

    pub fn compute(&mut self, rows: &Rows<'_>, run: &Run<'_>, model: &[f64]) {
        let (count, columns) = (run.positions.len().min(BLOCK), rows.shape.columns);
        let mut highest = [f64::NEG_INFINITY; BLOCK];
        for (k, (scores, class)) in self.rates.iter_mut().zip(model.chunks(columns + 1)).enumerate()
        {
            rows.matrix.dots(run.rows, &rows.origin, &class[..columns], &mut scores[..count]);
            for i in 0..count {
                scores[i] += class[columns];
                self.predicted[i] = if scores[i] > highest[i] { k } else { self.predicted[i] };
                highest[i] = highest[i].max(scores[i]);
            }
        }
        for (i, &label) in run.labels.iter().enumerate() {
            self.margins[i] =
                std::mem::replace(&mut self.rates[label as usize][i], f64::NEG_INFINITY);
        }
        let (mut rival, mut sum) = ([f64::NEG_INFINITY; BLOCK], [0.0; BLOCK]);
        vectorised(
            #[inline(always)]
            || {
                for scores in &self.rates {
                    for i in 0..count {
                        rival[i] = rival[i].max(scores[i]);
                    }
                }
                for scores in &mut self.rates {
                    for i in 0..count {
                        scores[i] = exp(scores[i] - rival[i]);
                        sum[i] += scores[i];
                    }
                }
                for scores in &mut self.rates {
                    for i in 0..count {
                        scores[i] /= -sum[i];
                    }
                }
            },
        );
        for (i, &label) in run.labels.iter().enumerate() {
            self.margins[i] -= rival[i] + sum[i].ln();
            self.rates[label as usize][i] = 1.0;
        }
    }

    /// ∂²V/∂f_k∂f_l for row `i`, given the slope and the curvature of V at its margin.
    pub fn bend(&self, i: usize, (k, l): (usize, usize), slope: f64, curvature: f64) -> f64 {
        let (a, b) = (self.rates[k][i], self.rates[l][i]);
        let (p, q) = ((-a).max(0.0), (-b).max(0.0));
        curvature * a * b - slope * (if k == l { p } else { 0.0 } - p * q)
    }
}

pub(super) fn sums(
    rows: &Rows<'_>,
    chunk: Range<usize>,
    loss: &Loss,
    model: &[f64],
    kept: &mut [f64],
) -> Sums {
    let (mut sums, mut tally) = (Sums::zero(rows.shape), Tally::new());
    let (mut joint, mut pulls) = (Joint::new(rows.shape.classes), [0.0; BLOCK]);
    rows.runs(chunk.clone(), |run| {
        let count = run.positions.len();
        joint.compute(rows, &run, model);
        tally.add_losses(loss, &joint.margins[..count], run.weights);
        for (&class, weight) in joint.predicted.iter().zip(run.weights) {
            sums.predicted[class] += weight;
        }
        for (rates, subgradient) in
            joint.rates.iter().zip(sums.subgradient.chunks_mut(rows.shape.columns + 1))
        {
            for (((pull, slope), weight), rate) in
                pulls.iter_mut().zip(&tally.block.slope).zip(run.weights).zip(rates)
            {
                *pull = slope * weight * rate;
            }
            tally.add_pulls(rows, &run, &pulls[..count], subgradient);
        }
        keep(kept, run.positions.start - chunk.start, &joint.margins[..count]);
    });
    tally.finish(sums)
}
