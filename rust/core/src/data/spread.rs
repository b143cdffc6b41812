//! The spread of each column within the classes, which far rows cannot inflate.

use super::Rows;
use crate::parallel;
use crate::vector::{lower_median, reciprocal, sum};

/// The rows from which the spreads are taken.
const PROBED_ROWS: usize = 127;
/// The median of the square of a standard normal variable.
const MEDIAN_SQUARE: f64 = 0.455;
/// A variance is inflated if it is this many times the robust one, which chance does not explain.
const INFLATED: f64 = 4.0;

impl Rows<'_> {
    /// One over each of the columns' `variances`, by which to measure distances between these rows.
    pub(crate) fn precisions(&self, variances: &[f64]) -> Vec<f64> {
        // A rare level is many of its own standard deviations from zero, and is not far for that.
        let of_entry = sum(variances) * self.shape.rows as f64 / self.shape.entries as f64;
        let least = if self.shape.is_sparse() { of_entry } else { 0.0 };
        variances.iter().map(|variance| reciprocal(variance.max(least))).collect()
    }

    /// These `variances` of the columns, with each inflated one replaced by the squared median absolute
    /// deviation from the classes' medians.
    pub(crate) fn robust_variances(&self, variances: &[f64]) -> Vec<f64> {
        let stride = self.shape.rows.div_ceil(PROBED_ROWS).max(1);
        let mut probed = Vec::from_iter((0..self.shape.rows).step_by(stride));
        probed.sort_by_key(|&position| self.labels[position]);
        let classes = probed.chunk_by(|&a, &b| self.labels[a] == self.labels[b]);
        let class_sizes = Vec::from_iter(classes.map(<[usize]>::len));

        let mut frequent = self.frequent_columns(&probed);
        let found = parallel::each(&mut frequent, (1, 8 * probed.len()), |_, columns| {
            let of_column = |(column, entries): &mut (usize, Vec<f64>)| {
                Some((*column, variance_within_classes(entries, &class_sizes)?))
            };
            Vec::from_iter(columns.iter_mut().filter_map(of_column))
        });
        let mut robust = variances.to_vec();
        for (column, variance) in found.into_iter().flatten() {
            if INFLATED * variance < variances[column] {
                robust[column] = variance;
            }
        }
        robust
    }

    /// Each column that is not zero in half of these positions, with its entries there.
    fn frequent_columns(&self, positions: &[usize]) -> Vec<(usize, Vec<f64>)> {
        let mut counts = vec![0_u8; self.shape.columns];
        for &position in positions {
            self.matrix.visit(self.row(position), &self.origin, &mut |column, entry| {
                counts[column] = counts[column].saturating_add(u8::from(entry != 0.0));
            });
        }
        let (mut frequent, mut places) = (Vec::new(), vec![usize::MAX; counts.len()]);
        for column in (0..counts.len()).filter(|&j| 2 * usize::from(counts[j]) >= positions.len()) {
            places[column] = frequent.len();
            frequent.push((column, vec![0.0; positions.len()]));
        }
        for (row, &position) in positions.iter().enumerate() {
            self.matrix.visit(self.row(position), &self.origin, &mut |column, entry| {
                if let Some((_, entries)) = frequent.get_mut(places[column]) {
                    entries[row] += entry;
                }
            });
        }
        frequent
    }
}

/// The squared median absolute deviation of `entries` from their classes' medians, scaled to a normal
/// variance. They come class by class. `None` if most are ties: a column of few levels has no tail.
fn variance_within_classes(mut entries: &mut [f64], class_sizes: &[usize]) -> Option<f64> {
    let (count, mut squares) = (entries.len(), Vec::with_capacity(entries.len()));
    for &size in class_sizes {
        let of_class = entries.split_off_mut(..size)?;
        let centre = lower_median(of_class)?;
        let apart = of_class.iter().filter(|&&entry| entry != centre);
        squares.extend(apart.map(|entry| (entry - centre).powi(2)));
    }
    let median = lower_median(&mut squares).filter(|_| 2 * squares.len() >= count)?;
    Some(median / MEDIAN_SQUARE)
}
