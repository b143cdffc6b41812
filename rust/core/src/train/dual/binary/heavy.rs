//! *Heavy* columns, whose scale dwarfs all others, such as raw numbers beside the words of a text.
//!
//! They make all rows nearly parallel, which slows coordinate ascent to a crawl. So they are
//! treated as the intercept is: for these columns the equation w = Σαᵢyᵢxᵢ enters through an
//! augmented Lagrangian whose multiplier is the weight. A change of α then moves that weight by
//! only a small fraction of what the equation asks.

use faer::linalg::solvers::Solve;
use faer::{Col, Mat, Side};

use crate::data::Rows;
use crate::risk::Context;

pub(super) struct Heavy {
    /// The indices of the heavy columns, in ascending order.
    columns: Vec<usize>,
    /// For each heavy column, the fraction of a change in Σαᵢyᵢxᵢ that reaches its weight at once.
    shares: Vec<f64>,
    /// The model's weight for each heavy column.
    weights: Vec<f64>,
    /// For each heavy column, the residual of its equation: Σαᵢyᵢxᵢ less its weight.
    imbalances: Vec<f64>,
    /// Each row's entries in the heavy columns, row after row.
    entries: Vec<f64>,
}

impl Heavy {
    /// Finds the columns whose variance (without outliers) exceeds that of all light columns
    /// together. The light ones are all but the largest `block_columns`, and at least the smaller
    /// half. Each heavy column is scaled to add only `augmentation` times that sum to a typical
    /// row's squared norm.
    pub fn find(rows: &Rows<'_>, context: &Context<'_>, augmentation: f64) -> Self {
        let (typical, mut light) = (&context.columns.typical, f64::INFINITY);
        // Each such column costs a number for every row, so there may be only a few.
        let most = context.thresholds.block_columns as usize;
        // Unless this test holds, no column can be heavy, which spares most data the copy and the
        // selection.
        let largest = typical.iter().copied().fold(0.0, f64::max);
        if (most + 1) as f64 * largest > typical.iter().sum() {
            let mut spreads: Vec<f64> =
                typical.iter().copied().filter(|&spread| spread > 0.0).collect();
            let last = spreads.len() - 1 - most.min(spreads.len() / 2);
            let (smaller, last, _) = spreads.select_nth_unstable_by(last, f64::total_cmp);
            light = smaller.iter().sum::<f64>() + *last;
        }
        let columns: Vec<usize> = (0..typical.len()).filter(|&j| typical[j] > light).collect();
        let (count, mut entries) = (columns.len(), vec![0.0; rows.shape.rows * columns.len()]);
        for (position, entries) in entries.chunks_exact_mut(count.max(1)).enumerate() {
            rows.matrix.visit(rows.row(position), &rows.origin, &mut |column, x| {
                if let Ok(place) = columns.binary_search(&column) {
                    entries[place] = x;
                }
            });
        }
        let shares = columns.iter().map(|&j| augmentation * light / typical[j]).collect();
        Self { columns, shares, weights: vec![0.0; count], imbalances: vec![0.0; count], entries }
    }

    pub fn is_empty(&self) -> bool {
        self.columns.is_empty()
    }

    fn of_row(&self, position: usize) -> &[f64] {
        &self.entries[position * self.columns.len()..][..self.columns.len()]
    }

    /// A row's squared norm with the heavy columns scaled down, which is how far a unit of its α
    /// moves its own margin through the weights.
    pub fn squared_norm(&self, rows: &Rows<'_>, position: usize) -> f64 {
        if self.is_empty() {
            return rows.matrix.squared_norm(rows.row(position), &rows.origin);
        }
        let mut sum = 0.0;
        rows.matrix.visit(rows.row(position), &rows.origin, &mut |column, x| {
            sum +=
                x * x * self.columns.binary_search(&column).map_or(1.0, |place| self.shares[place])
        });
        sum
    }

    /// Records that a row's αy has moved by `change`, and overwrites the heavy columns' entries of
    /// `w` with their damped weights.
    pub fn add(&mut self, position: usize, change: f64, w: &mut [f64]) {
        for place in 0..self.columns.len() {
            let asked = change * self.of_row(position)[place];
            self.imbalances[place] += asked;
            self.shift(place, self.shares[place] * asked, w);
        }
    }

    /// Moves the multipliers by `step` times the gradient of their penalties.
    pub fn update_multipliers(&mut self, step: f64, w: &mut [f64]) {
        for place in 0..self.columns.len() {
            self.shift(place, step * self.shares[place] * self.imbalances[place], w);
        }
    }

    /// Takes these columns' weights from `start`.
    pub fn resume(&mut self, start: &[f64], w: &mut [f64]) {
        for place in 0..self.columns.len() {
            self.shift(place, start[self.columns[place]] - self.weights[place], w);
        }
    }

    fn shift(&mut self, place: usize, by: f64, w: &mut [f64]) {
        self.weights[place] += by;
        self.imbalances[place] -= by;
        w[self.columns[place]] = self.weights[place];
    }

    /// Each column, with Σαᵢyᵢxᵢ less its weight.
    pub fn imbalances(&self) -> impl Iterator<Item = (usize, f64)> {
        self.columns.iter().copied().zip(self.imbalances.iter().copied())
    }

    /// The smallest changes of αᵢyᵢ, by weighted least squares, that cancel the heavy columns'
    /// imbalances and that of the intercept, if there is one. Each is clipped to its row's entry of
    /// `rooms`, the distance to the nearer limit, which may leave some imbalance. Empty if the
    /// system is singular.
    pub fn rebalance(&self, rooms: &[f64], of_intercept: Option<f64>) -> Vec<f64> {
        let excess: Vec<f64> = self.imbalances.iter().copied().chain(of_intercept).collect();
        let z = Mat::from_fn(rooms.len(), excess.len(), |i, j| {
            self.of_row(i).get(j).copied().unwrap_or(1.0)
        });
        let weighted = Mat::from_fn(z.nrows(), z.ncols(), |i, j| rooms[i] * z[(i, j)]);
        let Ok(gram) = (z.transpose() * weighted).llt(Side::Lower) else { return Vec::new() };
        let shares = z * gram.solve(Col::from_iter(excess));
        rooms
            .iter()
            .zip(shares.iter())
            .map(|(room, share)| -room * share.clamp(-1.0, 1.0))
            .collect()
    }
}
