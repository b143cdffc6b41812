//! How far the labels support a weight for each cell of a grid.
//!
//! Let G and H be the sums, over a cell's rows, of the log likelihood's slope and curvature in one
//! score. If the cell's weight has a normal prior of precision μ, Laplace's approximation gives
//!
//! ```text
//! ½ Σ (G² / (H + μ) − ln(1 + H / μ))
//! ```
//!
//! over all cells and scores as the logarithm of the Bayes factor against weights of zero.

use crate::error::{Error, Result};
use crate::parallel::{Poll, Pool, TASKS, even_chunks};

/// A product of factors 1 + H/μ goes into the logarithm once it passes this, long before it overflows.
const LARGEST_PRODUCT: f64 = 1e150;
/// A task holds four bytes for each cell of its grid.
const MOST_CELLS: usize = 1 << 26;
/// The rows times grids between two polls.
const ROUND: usize = 1 << 26;

/// For each row in turn, the slope and then the curvature of each of its scores.
#[derive(Clone, Copy)]
pub struct Derivatives<'a> {
    /// Twice `scores` numbers a row.
    pub values: &'a [f32],
    /// The number of scores.
    pub scores: usize,
}

/// The log Bayes factor of each grid at each precision, grid after grid.
///
/// `codes` has each row's code on each axis, and a grid is the places of two of those, or of one
/// twice. Tasks share out the grids and not the rows, so any number of threads gives the same bits.
pub fn evidence(
    codes: &[&[u32]],
    grids: &[[usize; 2]],
    derivatives: Derivatives<'_>,
    precisions: &[f64],
    (pool, poll): (&Pool, Poll<'_>),
) -> Result<Vec<f64>> {
    let rows = derivatives.values.len() / (2 * derivatives.scores).max(1);
    let is_whole = derivatives.scores > 0 && codes.iter().all(|axis| axis.len() == rows);
    if !is_whole || grids.iter().flatten().any(|&axis| axis >= codes.len()) {
        return Err(Error::Data("each axis of a grid needs a code for each row".into()));
    }
    let sizes =
        Vec::from_iter(codes.iter().map(|axis| axis.iter().max().map_or(0, |&c| c as usize + 1)));
    let stride = |[first, second]: [usize; 2]| if first == second { 0 } else { sizes[second] };
    let size = |grid: [usize; 2]| sizes[grid[0]].saturating_mul(stride(grid)).max(sizes[grid[1]]);
    if grids.iter().any(|&grid| size(grid) > MOST_CELLS) {
        return Err(Error::Data(format!("a grid has more than {MOST_CELLS} cells")));
    }
    let mut found = Vec::with_capacity(grids.len() * precisions.len());
    for round in grids.chunks((ROUND / rows.max(1)).max(TASKS)) {
        poll()?;
        let parts = pool.map(even_chunks(round.len(), TASKS.min(round.len())), |chunk| {
            let (mut cells, mut own) = (Cells::default(), Vec::new());
            for &[first, second] in &round[chunk] {
                let pairs = codes[first].iter().zip(codes[second]);
                let stride = stride([first, second]);
                let places = pairs.map(|(&a, &b)| a as usize * stride + b as usize);
                cells.count(places, size([first, second]), derivatives);
                own.extend(precisions.iter().map(|&precision| cells.log_bayes_factor(precision)));
            }
            own
        });
        found.extend(parts.into_iter().flatten());
    }
    Ok(found)
}

/// The sums of the cells that have rows. A grid of two long axes has far more cells than that.
#[derive(Default)]
struct Cells {
    /// One more than each cell's place among `occupied`, or 0. All are 0 between two counts.
    slots: Vec<u32>,
    occupied: Vec<usize>,
    /// G and H, for each score of each occupied cell.
    sums: Vec<f64>,
}

impl Cells {
    fn count(&mut self, cells: impl Iterator<Item = usize>, size: usize, of: Derivatives<'_>) {
        if self.slots.len() < size {
            self.slots = vec![0; size];
        }
        self.sums.clear();
        // As a constant, the usual width compiles to a loop of its own.
        match 2 * of.scores {
            2 => self.add(cells, of.values, 2),
            width => self.add(cells, of.values, width),
        }
        self.occupied.drain(..).for_each(|cell| self.slots[cell] = 0);
    }

    #[inline(always)]
    fn add(&mut self, cells: impl Iterator<Item = usize>, values: &[f32], width: usize) {
        for (cell, row) in cells.zip(values.chunks_exact(width)) {
            if self.slots[cell] == 0 {
                self.occupied.push(cell);
                self.slots[cell] = self.occupied.len() as u32;
                self.sums.resize(self.sums.len() + width, 0.0);
            }
            let sums = &mut self.sums[(self.slots[cell] as usize - 1) * width..][..width];
            sums.iter_mut().zip(row).for_each(|(sum, &value)| *sum += f64::from(value));
        }
    }

    fn log_bayes_factor(&self, precision: f64) -> f64 {
        // A logarithm for each cell would take longer than the counting.
        let (mut total, mut product, variance) = (0.0, 1.0, 1.0 / precision);
        for &[slope, curvature] in self.sums.as_chunks().0 {
            total += slope * slope / (curvature + precision);
            product *= 1.0 + curvature * variance;
            if product > LARGEST_PRODUCT {
                total -= std::mem::replace(&mut product, 1.0).ln();
            }
        }
        0.5 * (total - product.ln())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_is_the_stated_sum_over_cells_and_scores() {
        let (first, second) = ([0, 0, 1, 1], [2, 2, 2, 0]);
        let values = [[1., 0.5, -1., 1.], [2., 0.5, 0., 1.], [-1., 2., 3., 2.], [0., 1., 1., 4.]];
        let derivatives = Derivatives { values: values.as_flattened(), scores: 2 };
        let means = (&Pool::new(2), &(|| Ok(())) as Poll<'_>);
        let found = evidence(&[&first, &second], &[[0, 1], [1, 0]], derivatives, &[2.0], means);
        let cells = [(3., 1.), (-1., 2.), (-1., 2.), (3., 2.), (0., 1.), (1., 4.)];
        let term = |(g, h): (f64, f64)| 0.5 * (g * g / (h + 2.0) - (1.0 + h / 2.0).ln());
        let expected: f64 = cells.into_iter().map(term).sum();
        assert!(found.unwrap().iter().all(|found| (found - expected).abs() < 1e-12));
    }

    #[test]
    fn a_long_axis_is_counted_alone_and_refused_beside_another() {
        let (codes, values) = ([0, 1_000_000], [1.0; 4]);
        let counted = |grid| {
            let derivatives = Derivatives { values: &values, scores: 1 };
            evidence(&[&codes, &codes], &[grid], derivatives, &[1.0], (&Pool::new(1), &|| Ok(())))
        };
        assert!((counted([0, 0]).unwrap()[0] - (0.5 - 2f64.ln())).abs() < 1e-12);
        assert!(counted([0, 1]).is_err());
    }
}
