//! What every objective of one fit shares.

use std::ops::Range;

use super::penalty::Penalty;
use super::source::RowSource;
use crate::data::{Columns, Covariance, Moments, Precision, Shape};
use crate::error::{Error, Result};
use crate::monitor::Monitor;
use crate::parallel::each_range;
use crate::thresholds::Thresholds;

/// The logistic loss's curvature at zero.
pub(crate) const LOGISTIC_CURVATURE: f64 = 0.25;

/// The parts of a fit that stay the same from stage to stage.
#[derive(Clone)]
pub(crate) struct Context<'a> {
    /// The shape of all rows.
    pub shape: Shape,
    pub penalty: Penalty,
    pub columns: Columns,
    /// The share of the weight that each class has.
    pub class_shares: Vec<f64>,
    /// The weight of all rows.
    pub weight: f64,
    pub covariance: &'a Covariance,
    pub thresholds: Thresholds,
    pub precision: Precision,
    pub monitor: &'a Monitor<'a>,
}

impl<'a> Context<'a> {
    /// The moments of the rows, from which a context is made.
    pub fn first_pass(source: &dyn RowSource, monitor: &Monitor<'_>) -> Result<Moments> {
        monitor.read(source.shape().rows, 0.0)?;
        let moments = source.moments(&|| monitor.poll())?;
        if moments.class_weights.iter().filter(|&&weight| weight > 0.0).count() < 2 {
            return Err(Error::Data(
                "only one class has rows of positive weight; training needs two".into(),
            ));
        }
        Ok(moments)
    }

    /// For rows with these `moments`, in double precision.
    pub fn new(
        (source, moments): (&dyn RowSource, &Moments),
        penalty: Penalty,
        covariance: &'a Covariance,
        thresholds: Thresholds,
        monitor: &'a Monitor<'a>,
    ) -> Self {
        // Under the elastic net, only the columns of each working set are made robust.
        let columns = match penalty.is_ridge {
            true => Columns::new(moments, source.in_memory(), penalty.fit_intercept),
            false => Columns::plain(moments, penalty.fit_intercept),
        };
        let weight: f64 = moments.class_weights.iter().sum();
        Self {
            shape: source.shape(),
            penalty,
            columns,
            class_shares: moments.class_weights.iter().map(|class| class / weight).collect(),
            weight,
            covariance,
            thresholds,
            precision: Precision::Double,
            monitor,
        }
    }

    /// The effective degrees of freedom of a ridge fit under a loss of this `curvature`: each column
    /// counts by how far its curvature exceeds the penalty's. Correlated columns would only lower it.
    pub fn degrees_of_freedom(&self, curvature: f64) -> usize {
        let of_penalty = self.penalty.curvature() / curvature;
        // A column that overflows, or that is constant without a penalty, counts whole.
        let of_column = |variance: &f64| (variance / (variance + of_penalty)).min(1.0);
        let columns: f64 = self.columns.variance.iter().map(of_column).sum();
        (columns.ceil() as usize + 1) * self.shape.scores()
    }

    /// ½·gᵀD⁻¹g, for a matrix D that is diagonal once the columns are centred. It holds the
    /// penalty's curvature plus `of_rows · spread` for the weights, and `of_intercept`.
    pub(super) fn decrement(
        &self,
        gradient: &[f64],
        spread: &[f64],
        of_rows: f64,
        of_intercept: f64,
    ) -> f64 {
        let (weights, intercepts) = self.penalty.layout.split(gradient);
        let share = |squares: f64, by: f64| if squares == 0.0 { 0.0 } else { 0.5 * squares / by };
        let (count, centres, penalty) =
            (intercepts.len(), &self.columns.centre, self.penalty.curvature());
        let of_column = |j: usize| {
            let own = weights[j * count..][..count].iter().zip(intercepts);
            share(
                own.map(|(g, b)| (g - centres[j] * b).powi(2)).sum(),
                of_rows * spread[j] + penalty,
            )
        };
        let of_span = |span: Range<usize>| match intercepts {
            // With one score, a loop over slices spares the indexing.
            [b] => {
                let own =
                    weights[span.clone()].iter().zip(&centres[span.clone()]).zip(&spread[span]);
                own.map(|((g, centre), spread)| {
                    share((g - centre * b).powi(2), of_rows * spread + penalty)
                })
                .sum::<f64>()
            }
            _ => span.map(of_column).sum(),
        };
        let of_weights = each_range((centres.len(), 2 + count), of_span, |a, b| a + b);
        of_weights + share(intercepts.iter().map(|b| b * b).sum(), of_intercept)
    }
}
