//! Weights that bound the influence of rows far from the bulk of the data.

use super::{Columns, Rows};

/// Where no weight would fall below this, the rows have no outliers worth a second fit.
const NOTABLE: f64 = 0.25;

impl Rows<'_> {
    /// These rows with each weight times min(1, median(r)/r)², where r is the row's distance from
    /// the column medians in standard deviations. `None` if that changes little.
    pub(crate) fn with_bounded_influence(&self, columns: &Columns) -> Option<Self> {
        let mut medians = vec![0.0; self.shape.columns];
        self.medians(|column, median| medians[column] = median);
        let scales: Vec<f64> =
            columns.variance.iter().map(|&v| if v > 0.0 { 1.0 / v } else { 0.0 }).collect();
        // A sparse row differs from the zero row in its stored entries only.
        let of_zero: f64 =
            medians.iter().zip(&scales).map(|(median, scale)| scale * median * median).sum();
        let squared_distance = |position| {
            let mut sum = of_zero;
            self.matrix.visit(self.row(position), &self.origin, &mut |j, x| {
                sum += scales[j] * x * (x - 2.0 * medians[j])
            });
            sum
        };
        let squares = self
            .pool
            .map(self.chunks.clone(), |chunk| chunk.map(squared_distance).collect::<Vec<_>>())
            .concat();
        // Rows that sit on the medians are left out, or they could make every other row an outlier.
        let mut apart: Vec<f64> =
            squares.iter().copied().filter(|&square| square > 1e-9 * of_zero).collect();
        let middle = apart.len().checked_sub(1)? / 2;
        let typical = *apart.select_nth_unstable_by(middle, f64::total_cmp).1;
        let factor = |square: f64| typical / square.max(typical);
        let weights: Vec<_> = squares
            .iter()
            .enumerate()
            .map(|(i, &square)| (i, self.weight(i) * factor(square)))
            .collect();
        squares.iter().any(|&square| factor(square) < NOTABLE).then(|| self.subset(&weights))
    }
}
