//! What every objective of one fit shares: the penalty, and the geometry of the columns.

use super::CurvatureSums;
use crate::data::Columns;
use crate::monitor::Monitor;
use crate::objective::{Curvature, DiagonalBlock};
use crate::vector::{add_scaled, dot};

/// The function `constant + slope · model`.
pub(crate) struct Affine {
    pub constant: f64,
    pub slope: Vec<f64>,
}

/// The parts of a fit that stay the same from stage to stage.
pub(crate) struct Problem<'a> {
    pub lam: f64,
    pub intercept: bool,
    pub columns: Columns,
    pub monitor: &'a Monitor<'a>,
}

impl Problem<'_> {
    /// The weights and the intercept of each score.
    fn scores<'m>(&self, model: &'m [f64]) -> impl Iterator<Item = (&'m [f64], f64)> + use<'m> {
        let columns = self.columns.mean.len();
        model.chunks(columns + 1).map(move |score| (&score[..columns], score[columns]))
    }

    /// λ times the inner product of two models' weights.
    pub fn penalty(&self, a: &[f64], b: &[f64]) -> f64 {
        self.lam * self.scores(a).zip(self.scores(b)).map(|((a, _), (b, _))| dot(a, b)).sum::<f64>()
    }

    /// Adds the penalty's gradient, and pins the intercepts if they are not fitted.
    pub(super) fn penalise(&self, model: &[f64], subgradient: &mut [f64]) {
        for ((w, _), part) in
            self.scores(model).zip(subgradient.chunks_mut(self.columns.mean.len() + 1))
        {
            add_scaled(part, 2.0 * self.lam, w);
            if !self.intercept {
                part[w.len()] = 0.0;
            }
        }
    }

    /// ½·gᵀD⁻¹g, for D = `curvature · spread + 2λ` in centred columns and `intercept` for the intercepts.
    pub(super) fn promise(
        &self,
        subgradient: &[f64],
        spread: &[f64],
        curvature: f64,
        intercept: f64,
    ) -> f64 {
        let share = |g: f64, by: f64| if g == 0.0 { 0.0 } else { 0.5 * g * g / by };
        let score = |(w, b): (&[f64], f64)| {
            let columns = w.iter().zip(&self.columns.mean).zip(spread);
            share(b, intercept)
                + columns
                    .map(|((g, mean), spread)| {
                        share(g - mean * b, curvature * spread + 2.0 * self.lam)
                    })
                    .sum::<f64>()
        };
        self.scores(subgradient).map(score).sum()
    }

    /// The curvature that typical rows would give if the loss bent by `curvature` everywhere.
    pub(super) fn typical_curvature(&self, scores: usize, curvature: f64) -> Curvature {
        let weights = self.columns.typical.iter().map(|spread| curvature * spread + 2.0 * self.lam);
        let block = DiagonalBlock {
            diagonal: weights.chain([self.if_fitted(curvature)]).collect(),
            centre: vec![0.0; self.columns.mean.len()],
        };
        Curvature::Diagonal(vec![block; scores])
    }

    fn if_fitted(&self, of_intercept: f64) -> f64 {
        if self.intercept { of_intercept } else { 0.0 }
    }

    /// Divides the loss's curvature by `weight`, and adds the penalty's and `damping` times a typical row's.
    pub(super) fn assemble(
        &self,
        loss: &CurvatureSums,
        full: bool,
        scores: usize,
        weight: f64,
        damping: f64,
    ) -> Curvature {
        let columns = self.columns.mean.len();
        let added = |column: usize| 2.0 * self.lam + damping * self.columns.typical[column];
        if !full {
            let block = |sums: &[f64]| {
                let (first, second, mass) = (&sums[..columns], &sums[columns..], sums[2 * columns]);
                let inverse =
                    self.if_fitted(1.0 / (mass + damping * weight).max(f64::MIN_POSITIVE));
                let centre: Vec<f64> = first.iter().map(|sum| sum * inverse).collect();
                let weights = (0..columns)
                    .map(|j| (second[j] - first[j] * centre[j]).max(0.0) / weight + added(j));
                DiagonalBlock {
                    diagonal: weights.chain([self.if_fitted(mass / weight + damping)]).collect(),
                    centre,
                }
            };
            return Curvature::Diagonal(loss.sums.chunks(2 * columns + 1).map(block).collect());
        }
        let (side, unknowns) = (columns + 1, scores * (columns + 1));
        let mut matrix = vec![0.0; unknowns * unknowns];
        let pairs = (0..scores).flat_map(|k| (k..scores).map(move |l| (k, l)));
        for ((k, l), gram) in pairs.zip(loss.sums.chunks(side * side)) {
            let fitted = if self.intercept { side } else { columns };
            for a in 0..fitted {
                let line = &mut matrix[(k * side + a) * unknowns + l * side..][..fitted];
                add_scaled(&mut line[a..], 1.0 / weight, &gram[a * side + a..]);
                if k == l {
                    line[a] += if a < columns { added(a) } else { damping };
                } else {
                    (0..a).for_each(|b| line[b] = gram[b * side + a] / weight);
                }
            }
        }
        Curvature::Full(matrix)
    }
}
