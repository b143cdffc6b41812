//! Rows far from the bulk of the data: weighting them down, or leaving them out.

use super::{Columns, Poll, Rows, SURVEYED_ROWS};
use crate::error::Result;
use crate::parallel;
use crate::vector::{accumulator, dot, largest_size, lower_median, reciprocal};

/// Where no weight would fall below this, the rows have no outliers worth a second fit.
const NOTABLE: f64 = 0.25;

impl Rows<'_> {
    /// Each row's weight times min(1, median(r)/r)², where r is its distance from the column medians
    /// in standard deviations. `None` if that changes little. `robust` has the columns'
    /// [robust variances](Rows::robust_variances).
    pub(crate) fn bounded_influence(
        &self,
        columns: &Columns,
        robust: &[f64],
        poll: Poll<'_>,
    ) -> Result<Option<Vec<(usize, f64)>>> {
        let medians = self.medians();
        let mut excess = self.excess(&medians, &self.precisions(&columns.variance), poll)?;
        // Rows that inflate a variance hide in it. Without it a whole class may lie far out, so each
        // row is then compared with its own class.
        if robust != columns.variance {
            let unmasked = self.excess(&medians, &self.precisions(robust), poll)?;
            let mut by_class = vec![Vec::new(); self.shape.classes];
            for (&label, &each) in self.labels.iter().zip(&unmasked) {
                by_class[label as usize].push(each);
            }
            let medians = Vec::from_iter(by_class.iter_mut().map(|all| lower_median(all)));
            for ((excess, unmasked), &label) in excess.iter_mut().zip(unmasked).zip(&*self.labels) {
                *excess = excess.max(unmasked / medians[label as usize].unwrap_or(1.0));
            }
        }
        let weights = || self.select(|i| Some(self.weight(i) / excess[i]));
        Ok((NOTABLE * largest_size(&excess) > 1.0).then(weights))
    }

    /// These rows without those whose squared distance is `extreme` times the median. `None` if there
    /// are none, or if a class has no others.
    pub(crate) fn without_extremes(
        &self,
        columns: &Columns,
        extreme: f64,
        poll: Poll<'_>,
    ) -> Result<Option<Self>> {
        // One such row is enough to inflate a column's variance this much.
        let inflation = (extreme / self.shape.rows as f64).max(extreme.sqrt());
        if !columns
            .variance
            .iter()
            .zip(&columns.typical)
            .any(|(all, typical)| *all > inflation * typical)
        {
            return Ok(None);
        }
        let precisions = Vec::from_iter(columns.typical.iter().map(|&v| reciprocal(v)));
        let excess = self.excess(&self.medians(), &precisions, poll)?;
        let bulk = self.subset(&self.select(|i| (excess[i] < extreme).then(|| self.weight(i))));
        let classes =
            |rows: &Self| rows.class_weights().iter().filter(|&&weight| weight > 0.0).count();
        Ok((bulk.shape.rows < self.shape.rows && classes(&bulk) == classes(self)).then_some(bulk))
    }

    /// Σ scale · (x − point)² for each row x, and for a row of zeros.
    pub fn squared_distances(
        &self,
        point: &[f64],
        scales: &[f64],
        poll: Poll<'_>,
    ) -> Result<(Vec<f64>, f64)> {
        // A sparse row differs from the zero row in its stored entries only.
        let of_zero: f64 = point.iter().zip(scales).map(|(at, scale)| scale * at * at).sum();
        let (mut squares, is_sparse) = (accumulator(self.shape.rows), self.shape.is_sparse());
        let roots = Vec::from_iter(scales.iter().map(|scale| scale.sqrt()));
        let add = |(): &mut (), chunk: std::ops::Range<usize>, squares: &mut [f64]| {
            let mut row = vec![0.0; if is_sparse { 0 } else { point.len() }];
            for (position, sum) in chunk.zip(squares) {
                if is_sparse {
                    *sum = of_zero;
                    self.matrix.visit(self.row(position), &self.origin, &mut |j, x| {
                        *sum += scales[j] * x * (x - 2.0 * point[j])
                    });
                } else {
                    self.matrix.copy_row(self.row(position), &self.origin, &mut row);
                    row.iter_mut()
                        .zip(point)
                        .zip(&roots)
                        .for_each(|((x, at), root)| *x = root * (*x - at));
                    *sum = dot(&row, &row);
                }
            }
        };
        let work = 4 * self.shape.entries;
        let schedule = self.schedule(work as f64, parallel::chunk_count(work, 0));
        self.pool.sweep(&schedule, poll, (&mut squares, 1), || (), add)?;
        Ok((squares, of_zero))
    }

    /// Each row's squared distance from the column `medians`, over the median of those, and at least 1.
    fn excess(&self, medians: &[f64], scales: &[f64], poll: Poll<'_>) -> Result<Vec<f64>> {
        let (squares, of_zero) = self.squared_distances(medians, scales, poll)?;
        // Rows that sit on the medians are left out, or they could make every other row an outlier.
        let drawn = squares.iter().step_by(squares.len().div_ceil(SURVEYED_ROWS).max(1));
        let mut apart: Vec<f64> =
            drawn.copied().filter(|&square| square > 1e-9 * of_zero).collect();
        let median = lower_median(&mut apart).unwrap_or(f64::INFINITY);
        let excess = |square: &f64| (square / median).max(1.0);
        Ok(parallel::collect(squares.len(), |range| squares[range].iter().map(excess)))
    }
}
