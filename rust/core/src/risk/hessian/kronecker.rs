//! A Kronecker product in place of the Hessian of many classes.
//!
//! The Hessian is Σ z zᵀ ⊗ H over the rows, with H a row's Hessian in its scores. Taking the two
//! factors as independent gives (covariance of the rows) ⊗ (mean diagonal of H) + 2λ, which the
//! covariance's eigenvectors invert (Martens and Grosse 2015). The worst of the dependence is that a class
//! has its curvature in rows of its own, so each class's columns are first centred on those.

use std::sync::Arc;

use faer::{Mat, MatRef};

use super::terms::Terms;
use crate::data::Axes;
use crate::model::Layout;
use crate::objective::Preconditioner;
use crate::parallel;
use crate::parallel::tiles::{multiply, product};
use crate::vector::{add_scaled, largest_size, sum, total};

/// The least curvature of a class, as a fraction of the mean.
const FLOOR: f64 = 0.02;

pub(in crate::risk) struct Kronecker {
    layout: Layout,
    axes: Arc<Axes>,
    /// For each weight, the centre of its column.
    centres: Vec<f64>,
    /// One over the curvature along each axis for each class, and last that of the intercepts, in
    /// units of `unit`. Single precision is plenty for a preconditioner, within a small range.
    inverse: Mat<f32>,
    unit: f64,
}

impl Kronecker {
    /// From Σ z ⊗ diag H.
    pub fn new(terms: Terms<'_>, axes: Arc<Axes>, mut centres: Vec<f64>) -> Self {
        let penalty = terms.penalty;
        let layout = penalty.layout;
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
        let curvature = |k: usize| (masses[k] + least) / terms.weight;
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
        Self { layout, axes, centres, inverse, unit }
    }

    /// A gradient's coordinates in the eigenvectors, a row for each class, over the given size.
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
        (along, size)
    }
}

impl Preconditioner for Kronecker {
    fn apply(&self, vector: &mut [f64]) {
        let (layout, (mut along, size)) = (self.layout, self.coordinates(vector));
        faer::zip!(&mut along, &self.inverse)
            .for_each(|faer::unzip!(along, inverse)| *along *= *inverse);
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
