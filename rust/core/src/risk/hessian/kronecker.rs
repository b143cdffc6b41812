//! A Kronecker product in place of the Hessian of many classes.
//!
//! The Hessian is Σ z zᵀ ⊗ H over the rows, with H a row's Hessian in its scores. Taking the two
//! factors as independent gives (covariance of the rows) ⊗ (mean of H) + 2λ, which their two
//! eigendecompositions invert (Martens and Grosse 2015). The worst of the dependence is that a class
//! has its curvature in rows of its own, so each class's columns are first centred on those.

use std::sync::Arc;

use faer::{Mat, MatRef, Side};

use super::terms::Terms;
use crate::data::Axes;
use crate::model::Layout;
use crate::objective::Preconditioner;
use crate::parallel;
use crate::parallel::tiles::{multiply, product};
use crate::vector::{add_scaled, largest_size, sum, total};

/// The least curvature of a class, and of a contrast of classes, as a share of the mean.
const FLOOR: f64 = 0.02;

pub(in crate::risk) struct Kronecker {
    layout: Layout,
    axes: Arc<Axes>,
    /// The eigenvectors of the mean of H, as columns. `None` if it is taken as diagonal.
    contrasts: Option<Mat<f32>>,
    /// For each weight, the centre of its column.
    centres: Vec<f64>,
    /// One over the curvature along each axis and contrast, and last that of the intercepts, in
    /// units of `unit`. Single precision is plenty for a preconditioner, within a small range.
    inverse: Mat<f32>,
    unit: f64,
}

impl Kronecker {
    /// From Σ z ⊗ diag H, and then a multiple of Σ H or nothing.
    pub fn new(terms: Terms<'_>, axes: Arc<Axes>, mut centres: Vec<f64>) -> Self {
        let penalty = terms.penalty;
        let (layout, coupling) = (penalty.layout, centres.split_off(penalty.layout.unknowns()));
        let masses = centres.split_off(layout.weights(&centres).len());
        let mean = sum(&masses) / layout.scores as f64;
        let least = FLOOR * mean + terms.damping * terms.weight + f64::MIN_POSITIVE.sqrt();
        // A class with hardly any curvature keeps the centre of all rows.
        for (centres, usual) in centres.chunks_exact_mut(layout.scores).zip(&terms.columns.centre) {
            for (centre, mass) in centres.iter_mut().zip(&masses) {
                *centre = if penalty.fit_intercept {
                    (*centre + least * usual) / (mass + least)
                } else {
                    0.0
                };
            }
        }
        let (curvatures, contrasts) = match decompose(&coupling, &masses) {
            Some((values, vectors)) => (values, Some(vectors)),
            None => (masses, None),
        };
        let curvature = |k: usize| (curvatures[k] + least) / terms.weight;
        // Eigenvalues far below the largest are rounding errors.
        let smallest = 1e-10 * largest_size(&axes.variances);
        let entry = |j: usize, k: usize| match axes.variances.get(j) {
            Some(variance) => 1.0 / (variance.max(smallest) * curvature(k) + penalty.curvature()),
            None if penalty.fit_intercept => 1.0 / curvature(k),
            None => 0.0,
        };
        let unit = entry(0, 0);
        let inverse =
            Mat::from_fn(layout.scores, layout.side(), |k, j| (entry(j, k) / unit) as f32);
        Self { layout, axes, contrasts, centres, inverse, unit }
    }

    /// A gradient's coordinates in the eigenvectors, a row for each contrast, over the given size.
    fn coordinates(&self, gradient: &[f64]) -> (Mat<f32>, f64) {
        let (layout, size) = (self.layout, largest_size(gradient).max(f64::MIN_POSITIVE));
        let ((weights, intercepts), share) = (layout.split(gradient), 1.0 / size);
        let mut centred = vec![0.0_f32; weights.len()];
        parallel::each(&mut centred, (layout.scores, 2 * layout.scores), |columns, centred| {
            for (j, centred) in columns.zip(centred.chunks_exact_mut(layout.scores)) {
                let own =
                    weights[layout.of_column(j)].iter().zip(&self.centres[layout.of_column(j)]);
                for (centred, ((g, centre), b)) in centred.iter_mut().zip(own.zip(intercepts)) {
                    *centred = ((g - centre * b) * share) as f32;
                }
            }
        });
        let mut along = Mat::zeros(layout.scores, layout.side());
        let centred = MatRef::from_column_major_slice(&centred, layout.scores, layout.columns);
        let of_weights = along.subcols_mut(0, layout.columns).transpose_mut();
        multiply(of_weights, self.axes.directions.transpose(), centred.transpose());
        let of_intercepts = along.col_as_slice_mut(layout.columns).iter_mut().zip(intercepts);
        of_intercepts.for_each(|(along, b)| *along = (b * share) as f32);
        let turned = self.contrasts.as_ref().map(|all| product(all.transpose(), along.as_ref()));
        (turned.unwrap_or(along), size)
    }
}

/// The eigenvalues and eigenvectors of `coupling`, once it is scaled to have this diagonal.
fn decompose(coupling: &[f64], diagonal: &[f64]) -> Option<(Vec<f64>, Mat<f32>)> {
    let count = diagonal.len();
    let sampled =
        (!coupling.is_empty()).then(|| MatRef::from_row_major_slice(coupling, count, count))?;
    let factor =
        |k: usize| if sampled[(k, k)] > 0.0 { (diagonal[k] / sampled[(k, k)]).sqrt() } else { 0.0 };
    // Moving all scores alike has no curvature and no gradient. It is given that of a usual contrast.
    let common = sum(diagonal) / (count * count) as f64;
    let entry = |k: usize, l: usize| {
        common + if k == l { diagonal[k] } else { factor(k) * sampled[(k, l)] * factor(l) }
    };
    // Single precision is twice as fast, and resolves far more than the floor.
    let unit = largest_size(diagonal);
    let matrix = Mat::from_fn(count, count, |k, l| (entry(k, l) / unit) as f32);
    let eigen =
        matrix.is_all_finite().then(|| matrix.self_adjoint_eigen(Side::Lower).ok()).flatten()?;
    let values =
        eigen.S().column_vector().iter().map(|value| unit * f64::from(value.max(0.0))).collect();
    Some((values, eigen.U().to_owned()))
}

impl Preconditioner for Kronecker {
    fn apply(&self, vector: &mut [f64]) {
        let (layout, (mut along, size)) = (self.layout, self.coordinates(vector));
        faer::zip!(&mut along, &self.inverse)
            .for_each(|faer::unzip!(along, inverse)| *along *= *inverse);
        let along = self
            .contrasts
            .as_ref()
            .map(|contrasts| product(contrasts.as_ref(), along.as_ref()))
            .unwrap_or(along);
        let step = product(along.subcols(0, layout.columns), self.axes.directions.transpose());

        let ((weights, intercepts), scale) = (layout.split_mut(vector), size * self.unit);
        intercepts
            .iter_mut()
            .zip(along.col_as_slice(layout.columns))
            .for_each(|(b, &step)| *b = scale * f64::from(step));
        let shifts =
            parallel::each(weights, (layout.scores, 2 * layout.scores), |columns, weights| {
                let mut shifts = vec![0.0; layout.scores];
                for (j, weights) in columns.zip(weights.chunks_exact_mut(layout.scores)) {
                    let own = step.col_as_slice(j).iter().zip(&self.centres[layout.of_column(j)]);
                    for ((w, shift), (&step, centre)) in
                        weights.iter_mut().zip(&mut shifts).zip(own)
                    {
                        *w = scale * f64::from(step);
                        *shift += centre * *w;
                    }
                }
                shifts
            });
        add_scaled(intercepts, -1.0, &total(shifts));
        layout.centre_scores(vector);
    }

    fn squared_norm(&self, vector: &[f64]) -> f64 {
        let (along, size) = self.coordinates(vector);
        let of_axis = |j| {
            along
                .col_as_slice(j)
                .iter()
                .zip(self.inverse.col_as_slice(j))
                .map(|(&x, &inverse)| f64::from(x * x * inverse))
                .sum::<f64>()
        };
        let of_axes = |axes: std::ops::Range<usize>| axes.map(of_axis).sum::<f64>();
        parallel::each_range((along.ncols(), 2 * along.nrows()), of_axes, |a, b| a + b)
            * size
            * size
            * self.unit
    }
}
