//! Weighted Gram matrices Σ weight · z zᵀ of many rows, several at once.

use std::ops::Range;

use faer::MatMut;

use super::{Batch, Matrix, Origin, Poll, Pool, Rows};
use crate::error::Result;
use crate::parallel::{BUFFER, MOST_IN_PARTIAL, Schedule, TASKS, partial_count, tiles};
use crate::vector::{accumulator, pieces, total};

/// The least side of a dense tile. A smaller one spends more on reading its factors than on products.
const LEAST_SIDE: usize = 64;

/// A request for `count` squares in row order, of which only the entries `[a][b]` with `a ≤ b` count.
pub(crate) struct Grams<'a> {
    pub matrix: &'a dyn Matrix,
    pub origin: &'a Origin,
    pub sparse: bool,
    pub rows: usize,
    pub count: usize,
    pub side: usize,
    /// In the units of the cost model.
    pub work: f64,
}

impl Grams<'_> {
    /// `load` fills a batch with a range of the rows, and returns their weights for each square in turn.
    pub fn sum(
        &self,
        pool: &Pool,
        poll: Poll<'_>,
        load: impl Fn(Range<usize>, &mut Batch<'_>) -> Vec<f64> + Sync,
    ) -> Result<Vec<f64>> {
        let (side, size) = (self.side, self.count * self.side * self.side);
        let loaded = |range, batch: &mut Batch<'_>| {
            let weights = load(range, batch);
            batch.prepare_grams(&weights);
            weights
        };
        let batch = || Batch::new(self.matrix, self.origin, self.sparse);
        // Every tile reads all the rows, so even half as many partial sums as tasks are faster.
        if size <= 2 * MOST_IN_PARTIAL {
            let add = |grams: &mut Vec<f64>, chunk, _: &mut [f64]| {
                let mut batch = batch();
                for range in pieces(chunk, Batch::ROWS) {
                    let weights = loaded(range.clone(), &mut batch);
                    for (square, weights) in self.squares(grams).zip(weights.chunks(range.len())) {
                        batch.add_gram(weights, (0..side, 0..side, square));
                    }
                }
            };
            let schedule = Schedule::even(self.rows, self.work, partial_count(self.work, size));
            return Ok(total(pool.sweep(
                &schedule,
                poll,
                (&mut [], 0),
                || accumulator(size),
                add,
            )?));
        }

        // The batches of a slab are loaded first. Then each task owns a tile, and takes it through all.
        let stored = if self.sparse { side.min(BUFFER / TASKS / Batch::ROWS) } else { side };
        let (mut grams, slab) = (accumulator(size), (BUFFER / stored).max(Batch::ROWS));
        for slab in pieces(0..self.rows, slab) {
            poll()?;
            let batches = pool.map(pieces(slab, Batch::ROWS).collect(), |range| {
                let mut batch = batch();
                (range.len(), loaded(range, &mut batch), batch)
            });
            let of_square = |(k, square)| {
                tiles::grid(square, self.grid()).into_iter().map(move |tile| (k, tile))
            };
            let all = self.squares(&mut grams).enumerate().flat_map(of_square);
            let upper = all.filter(|(_, (lines, columns, _))| lines.start < columns.end).collect();
            pool.map(upper, |(k, (lines, columns, mut tile)): (usize, tiles::Tile<'_, f64>)| {
                for (rows, weights, batch) in &batches {
                    batch.add_gram(
                        &weights[k * rows..][..*rows],
                        (lines.clone(), columns.clone(), tile.as_mut()),
                    );
                }
            });
        }
        Ok(grams)
    }

    fn squares<'g>(&self, grams: &'g mut [f64]) -> impl Iterator<Item = MatMut<'g, f64>> + use<'g> {
        let side = self.side;
        grams
            .chunks_exact_mut(side * side)
            .map(move |own| MatMut::from_row_major_slice_mut(own, side, side))
    }

    /// The bands of lines in a square, and the tiles across each. Half of those are below the diagonal.
    fn grid(&self) -> (usize, usize) {
        let wanted = TASKS.div_ceil(self.count);
        if self.sparse {
            return (wanted.min(self.side), 1);
        }
        let across = (1..).find(|n| n * (n + 1) / 2 >= wanted).unwrap_or(1);
        let across = across.min(self.side.div_ceil(LEAST_SIDE));
        (across, across)
    }
}

impl Rows<'_> {
    /// `count` Gram matrices in `side` columns. Given a loaded batch, `prepare` returns the weights.
    pub(crate) fn grams(
        &self,
        (count, side): (usize, usize),
        (sparse, work): (bool, f64),
        poll: Poll<'_>,
        prepare: impl Fn(Range<usize>, &mut Batch<'_>) -> Vec<f64> + Sync,
    ) -> Result<Vec<f64>> {
        let (matrix, origin, rows) = (&*self.matrix, &*self.origin, self.shape.rows);
        Grams { matrix, origin, sparse, rows, count, side, work }.sum(
            &self.pool,
            poll,
            |positions, batch| {
                batch.load(positions.clone().map(|position| self.row(position)));
                prepare(positions, batch)
            },
        )
    }
}
