//! Where each column lies and how far it spreads.

use super::{Matrix, Origin, Poll, Products, Rows, Shape, Summed};
use crate::error::{Error, Result};
use crate::model::Layout;
use crate::parallel::each_range;
use crate::vector::sum;

/// Rows from which a column's median is taken. A rough centre will do if outliers cannot move it.
const PROBE_ROWS: usize = 31;

/// A column is centred if its median lies this many typical deviations from zero.
const FAR_OFF: f64 = 16.0;
/// It is not if some entry is less than this fraction of the median.
const DWARFED: f64 = 1e-9;

/// Unnormalised sums over rows, which add across sets of rows that share an origin.
#[derive(Clone, Debug)]
pub struct Moments {
    /// The weight of each class.
    pub class_weights: Vec<f64>,
    /// Σ weight · x for each column.
    pub first: Vec<f64>,
    /// Σ weight · x² for each column.
    pub second: Vec<f64>,
}

/// The location and spread of each column, relative to the origin of the rows.
#[derive(Clone)]
pub struct Columns {
    /// The weighted mean, held among the typical entries so that outliers cannot carry it off.
    /// Zero without an intercept, which alone could absorb it.
    pub(crate) centre: Vec<f64>,
    /// The weighted mean square around the mean. Infinite if the squares overflow.
    pub(crate) variance: Vec<f64>,
    /// The variance as it would be without outliers. Never above `variance`.
    pub(crate) typical: Vec<f64>,
}

impl Columns {
    /// `sample` is a set of rows with the same origin as those behind `moments`.
    pub fn new(moments: &Moments, sample: &Rows<'_>, centred: bool) -> Self {
        let rows = sample.probe_rows().map(|position| sample.row(position));
        let mut columns = Self::plain(moments, centred);
        columns.resist_outliers(&*sample.matrix, &sample.origin, rows);
        columns
    }

    /// Whether `few` columns hold most of the variance, as a table's numbers and frequent levels do.
    pub(crate) fn is_table(&self, few: usize) -> bool {
        let (mut ranked, count) = (self.variance.clone(), few.min(self.variance.len() / 8));
        if count > 0 {
            ranked.select_nth_unstable_by(count, |a, b| b.total_cmp(a));
        }
        2.0 * sum(&ranked[..count]) > sum(&self.variance)
    }

    /// From the moments alone, which outliers can carry off. On wide rows it is far cheaper.
    pub(crate) fn plain(moments: &Moments, centred: bool) -> Self {
        let weight: f64 = moments.class_weights.iter().sum();
        let mean: Vec<f64> = moments
            .first
            .iter()
            .map(|sum| if centred && sum.is_finite() { sum / weight } else { 0.0 })
            .collect();
        let variance: Vec<f64> = moments
            .second
            .iter()
            .zip(&mean)
            .map(|(&sum, mean)| {
                if sum.is_finite() { (sum / weight - mean * mean).max(0.0) } else { f64::INFINITY }
            })
            .collect();
        Self { centre: mean, typical: variance.clone(), variance }
    }

    /// Some of the [plain](Columns::plain) columns of `sample`, made robust. Also returns the share of
    /// the stored entries that they hold.
    pub(crate) fn among(&self, columns: &[usize], sample: &Rows<'_>) -> (Self, f64) {
        let pick = |all: &[f64]| Vec::from_iter(columns.iter().map(|&column| all[column]));
        let (centre, variance) = (pick(&self.centre), pick(&self.variance));
        let mut few = Self { centre, typical: variance.clone(), variance };
        let probe = sample.matrix.narrowed(columns, sample.matrix.shape().0.div_ceil(PROBE_ROWS));
        let rows = probe.shape().0;
        few.resist_outliers(&*probe, &sample.origin.among(columns), 0..rows);
        let each = probe.stored_in(0..rows).unwrap_or(rows * columns.len()) as f64 / rows as f64;
        (few, (each * sample.shape.rows as f64 / sample.shape.entries.max(1) as f64).min(1.0))
    }

    fn resist_outliers(
        &mut self,
        matrix: &dyn Matrix,
        origin: &Origin,
        rows: impl Iterator<Item = usize>,
    ) {
        // Zeros are left out: a rare column is not a heavy-tailed one.
        let square = |x: f64| (x != 0.0).then_some(x * x);
        lower_medians((matrix, origin, rows), square, |column, median| {
            self.typical[column] = self.variance[column].min(median);
            let reach = 2.0 * median.sqrt();
            self.centre[column] = self.centre[column].clamp(-reach, reach);
        });
    }

    /// The typical size of the largest score of the model `x`, if its terms do not cancel.
    pub(crate) fn largest_score(&self, layout: Layout, x: &[f64]) -> f64 {
        let (weights, intercepts) = layout.split(x);
        let mut squares = Vec::from_iter(intercepts.iter().map(|b| b * b));
        for (weights, variance) in weights.chunks_exact(layout.scores).zip(&self.variance) {
            squares.iter_mut().zip(weights).for_each(|(sum, w)| *sum += variance * w * w);
        }
        squares.into_iter().fold(0.0, f64::max).sqrt()
    }

    /// The least and the greatest variance among the columns that vary.
    pub(crate) fn variance_range(&self) -> (f64, f64) {
        let varying = self.variance.iter().zip(&self.typical).filter(|(all, _)| **all > 0.0);
        varying.fold((f64::INFINITY, 0.0), |(low, high), (all, typical)| {
            (low.min(*typical), high.max(*all))
        })
    }

    /// Fails if the squares of some column overflow.
    pub(crate) fn require_squares(&self) -> Result<()> {
        match self.variance.iter().position(|variance| variance.is_infinite()) {
            Some(column) => Err(Error::TooLarge { column }),
            None => Ok(()),
        }
    }
}

/// Calls `report` with each column's lower median of `measure`, over a few rows.
fn lower_medians(
    (matrix, origin, rows): (&dyn Matrix, &Origin, impl Iterator<Item = usize>),
    measure: impl Fn(f64) -> Option<f64>,
    mut report: impl FnMut(usize, f64),
) {
    let mut entries = Vec::new();
    for row in rows {
        matrix.visit(row, origin, &mut |column, x| entries.extend(measure(x).map(|x| (column, x))));
    }
    // The stable sort merges the rows, which are each in order already.
    entries.sort_by_key(|&(column, _)| column);
    for column in entries.chunk_by_mut(|a, b| a.0 == b.0) {
        let (_, &mut (column, median), _) =
            column.select_nth_unstable_by((column.len() - 1) / 2, |a, b| a.1.total_cmp(&b.1));
        report(column, median);
    }
}

impl Rows<'_> {
    fn probe_rows(&self) -> impl Iterator<Item = usize> {
        let count = self.shape.rows.min(PROBE_ROWS);
        (0..count).map(move |i| i * self.shape.rows / count)
    }

    /// The median of each column that most of the probed rows store, and zero for the others.
    pub(super) fn medians(&self) -> Vec<f64> {
        let (mut stored, mut medians) =
            (vec![0; self.shape.columns], vec![0.0; self.shape.columns]);
        for position in self.probe_rows() {
            self.matrix
                .visit(self.row(position), &self.origin, &mut |column, _| stored[column] += 1);
        }
        let half = self.probe_rows().count() / 2;
        let rows = self.probe_rows().map(|position| self.row(position));
        lower_medians((&*self.matrix, &self.origin, rows), Some, |column, median| {
            if stored[column] > half && median.is_finite() {
                medians[column] = median;
            }
        });
        medians
    }

    /// The columns in which most of the probed rows are larger than `size`, in ascending order.
    pub(super) fn columns_beyond(&self, size: f64) -> Vec<usize> {
        let mut large = Vec::new();
        for row in self.probe_rows().map(|position| self.row(position)) {
            self.matrix.visit(row, &self.origin, &mut |column, x| {
                large.extend((x.abs() > size).then_some(column))
            });
        }
        large.sort_unstable();
        let half = self.probe_rows().count() / 2;
        large.chunk_by(usize::eq).filter(|run| run.len() > half).map(|run| run[0]).collect()
    }

    /// A point amid the rows, for use as their origin. It is zero in a column with gaps, and
    /// zero throughout if no column needs it, because subtracting it slows the kernels.
    pub fn centre(&self) -> Origin {
        let mut medians = self.medians();
        // Subtracting a fill value that most rows hold would erase the digits of the others.
        for row in self.probe_rows().map(|position| self.row(position)) {
            self.matrix.visit(row, &self.origin, &mut |column, x| {
                if x != 0.0 && x.abs() < DWARFED * medians[column].abs() {
                    medians[column] = 0.0;
                }
            });
        }
        // Coordinate ascent, which serves wide data, is slowed by any common offset.
        // Several scores copy each row anyway, and in single precision they rely on it.
        let always = self.shape.columns > self.shape.rows || self.shape.scores() > 1;
        let mut needed: Vec<bool> = medians.iter().map(|&median| always && median != 0.0).collect();
        let mut stored = vec![0; self.shape.columns];
        let mut near = stored.clone();
        for row in self.probe_rows().map(|position| self.row(position)) {
            self.matrix.visit(row, &self.origin, &mut |column, x| {
                stored[column] += 1;
                near[column] +=
                    usize::from(FAR_OFF * (x - medians[column]).abs() < medians[column].abs());
            });
        }
        let count = self.probe_rows().count();
        for (needed, (stored, near)) in needed.iter_mut().zip(stored.into_iter().zip(near)) {
            *needed = stored == count && (*needed || 2 * near >= count);
        }
        // Only now is it worth reading all rows, to see which columns have no gaps.
        let full = if needed.contains(&true) { self.matrix.full_columns() } else { Vec::new() };
        let mut point = vec![0.0; self.shape.columns];
        if full.iter().any(|&column| needed[column]) {
            full.into_iter().for_each(|j| point[j] = self.origin.point()[j] + medians[j]);
        }
        Origin::new(point)
    }

    /// [`Rows::centre`], but for wide dense rows the median of only three. There the other would cost
    /// as much as a whole sparse fit.
    pub(crate) fn rough_centre(&self) -> Origin {
        let Shape { rows, columns, .. } = self.shape;
        if rows == 0 || columns <= rows || self.matrix.stored_in(0..0).is_some() {
            return self.centre();
        }
        let [a, b, c] = [0, rows / 2, rows - 1].map(|position| {
            let mut row = vec![0.0; columns];
            self.matrix.copy_row(self.row(position), &Origin::zero(columns), &mut row);
            row
        });
        let medians = (0..columns).map(|j| a[j].min(b[j]).max(c[j].min(a[j].max(b[j]))));
        Origin::new(medians.map(|median| if median.is_finite() { median } else { 0.0 }).collect())
    }

    /// Sums the moments in one pass, which also finds any value that is not finite.
    pub fn moments(&self, poll: Poll<'_>) -> Result<Moments> {
        let columns = self.shape.columns;
        let work = (self.shape.entries + self.shape.rows) as f64;
        let pass = Products::new(self, 1, Summed::WithSquares, work);
        let mut first =
            pass.of_factors(poll, |block, factors| factors.copy_from_slice(self.weights(block)))?;
        let mut second = first.split_off(columns + 1);
        first.truncate(columns);
        second.truncate(columns);
        if !second.iter().all(|sum| sum.is_finite()) {
            self.require_finite()?;
        }
        self.require_finite_if_left_out()?;
        Ok(Moments { class_weights: self.class_weights(), first, second })
    }

    /// Names the first entry of the matrix that is not finite.
    pub(crate) fn require_finite(&self) -> Result<()> {
        self.first_not_finite(0..self.matrix.shape().0)
    }

    /// The same for the rows of weight 0, which no pass reads.
    pub(crate) fn require_finite_if_left_out(&self) -> Result<()> {
        let rows = self.matrix.shape().0;
        if self.shape.rows == rows {
            return Ok(());
        }
        let zeros = vec![0.0; self.shape.columns];
        let check = |positions: std::ops::Range<usize>| {
            // The rows before each position's own, and after the last.
            let row = |position| if position < self.shape.rows { self.row(position) } else { rows };
            let before = |i: usize| i.checked_sub(1).map_or(0, |last| row(last) + 1)..row(i);
            let left_out: Vec<usize> = positions.flat_map(before).collect();
            let mut products = vec![0.0; left_out.len()];
            self.matrix.dots(&left_out, &self.origin, &zeros, &mut products);
            let found = left_out.into_iter().zip(products).filter(|(_, product)| product.is_nan());
            self.first_not_finite(found.map(|(row, _)| row))
        };
        each_range((self.shape.rows + 1, 8), check, Result::and)
    }

    fn first_not_finite(&self, rows: impl Iterator<Item = usize>) -> Result<()> {
        for row in rows {
            let mut found = None;
            self.matrix.visit(row, &self.origin, &mut |column, x| {
                found = found.or((!x.is_finite()).then_some((column, x)))
            });
            if let Some((column, x)) = found {
                let what = if x.is_nan() { "NaN" } else { "infinity" };
                return Err(Error::NotFinite { what, row, column });
            }
        }
        Ok(())
    }
}
