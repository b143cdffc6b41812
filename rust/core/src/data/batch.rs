//! A few hundred rows, copied out so that they stay in cache through several matrix products.

use std::ops::Range;

use faer::linalg::matmul::triangular::BlockStructure::{Rectangular, TriangularLower};
use faer::linalg::matmul::{matmul, triangular};
use faer::{Accum, MatMut, MatRef, Par};

use super::{Matrix, Origin};
use crate::model::Layout;
use crate::parallel::tiles::Tile;
use crate::vector::{dot, vectorised};

/// Rows less the origin, each followed by a 1 for the intercept. Below, Z is their matrix.
pub(crate) struct Batch<'r> {
    matrix: &'r dyn Matrix,
    origin: &'r Origin,
    /// The length of a row of Z.
    side: usize,
    rows: usize,
    entries: Entries,
    /// Dense rows times their weights, if they make only one Gram matrix.
    weighted: Vec<f64>,
}

enum Entries {
    Dense(Vec<f64>),
    /// Each row's columns and values, and where each row ends.
    Sparse {
        stored: Vec<(usize, f64)>,
        ends: Vec<usize>,
    },
}

impl<'r> Batch<'r> {
    /// The most rows to load. More spread the cost of a product's result, and leave the cache.
    pub const ROWS: usize = 192;

    /// An empty batch, to be loaded any number of times.
    pub fn new(matrix: &'r dyn Matrix, origin: &'r Origin, sparse: bool) -> Self {
        let entries = match sparse {
            true => Entries::Sparse { stored: Vec::new(), ends: Vec::new() },
            false => Entries::Dense(Vec::new()),
        };
        Self { matrix, origin, side: matrix.shape().1 + 1, rows: 0, entries, weighted: Vec::new() }
    }

    /// Replaces the contents by these rows of the matrix.
    pub fn load(&mut self, members: impl ExactSizeIterator<Item = usize> + Clone) {
        let (matrix, origin, columns) = (self.matrix, self.origin, self.origin.point().len());
        (self.rows, self.side) = (members.len(), columns + 1);
        match &mut self.entries {
            Entries::Dense(values) => {
                values.resize(self.rows * self.side, 0.0);
                for (row, z) in members.zip(values.chunks_exact_mut(self.side)) {
                    matrix.copy_row(row, origin, &mut z[..columns]);
                    z[columns] = 1.0;
                }
            }
            Entries::Sparse { stored, ends } => {
                stored.clear();
                ends.clear();
                members.clone().for_each(|row| matrix.prefetch(row));
                for row in members {
                    matrix.append_row(row, origin, stored);
                    stored.push((columns, 1.0));
                    ends.push(stored.len());
                }
            }
        }
    }

    /// `scores = Z · model`, row by row.
    pub fn scores(&self, layout: Layout, model: &[f64], scores: &mut [f64]) {
        let count = layout.scores;
        match &self.entries {
            Entries::Dense(values) => {
                let output = MatMut::from_row_major_slice_mut(scores, self.rows, count);
                let z = MatRef::from_row_major_slice(values, self.rows, self.side);
                matmul(output, Accum::Replace, z, layout.matrix(model), 1.0, Par::Seq);
            }
            Entries::Sparse { stored, ends } => vectorised(
                #[inline(always)]
                || {
                    scores.fill(0.0);
                    for (span, scores) in spans(ends).zip(scores.chunks_exact_mut(count)) {
                        for &(column, x) in &stored[span] {
                            let weights = &model[layout.of_column(column)];
                            scores.iter_mut().zip(weights).for_each(|(f, w)| *f += x * w);
                        }
                    }
                },
            ),
        }
    }

    /// `gradient += Zᵀ · residuals`.
    pub fn add_gradient(&self, layout: Layout, residuals: &[f64], gradient: &mut [f64]) {
        let count = layout.scores;
        match &self.entries {
            Entries::Dense(values) => {
                let z = MatRef::from_row_major_slice(values, self.rows, self.side);
                let residuals = MatRef::from_row_major_slice(residuals, self.rows, count);
                let gradient = layout.matrix_mut(gradient);
                matmul(gradient, Accum::Add, z.transpose(), residuals, 1.0, Par::Seq);
            }
            Entries::Sparse { stored, ends } => vectorised(
                #[inline(always)]
                || {
                    for (span, residuals) in spans(ends).zip(residuals.chunks_exact(count)) {
                        for &(column, x) in &stored[span] {
                            let sums = &mut gradient[layout.of_column(column)];
                            sums.iter_mut().zip(residuals).for_each(|(g, r)| *g += x * r);
                        }
                    }
                },
            ),
        }
    }

    /// The squared length of each row of a dense batch, without its 1.
    pub fn squared_norms(&self) -> impl Iterator<Item = f64> {
        let values = match &self.entries {
            Entries::Dense(values) => &values[..],
            Entries::Sparse { .. } => &[],
        };
        values.chunks_exact(self.side).map(|z| dot(&z[..self.side - 1], &z[..self.side - 1]))
    }

    /// Keeps `count` columns of Z. `places` has the new place of each, in ascending order, and
    /// `count` for the others.
    pub fn keep_columns(&mut self, places: &[u32], count: usize) {
        let mut kept = 0;
        match &mut self.entries {
            Entries::Dense(values) => {
                for (i, &place) in (0..values.len()).zip(places.iter().cycle()) {
                    values[kept] = values[i];
                    kept += usize::from((place as usize) < count);
                }
                values.truncate(kept);
                values.shrink_to_fit();
            }
            Entries::Sparse { stored, ends } => {
                let mut start = 0;
                for end in ends {
                    for i in start..*end {
                        stored[kept] = (places[stored[i].0] as usize, stored[i].1);
                        kept += usize::from(stored[kept].0 < count);
                    }
                    start = std::mem::replace(end, kept);
                }
                stored.truncate(kept);
                stored.shrink_to_fit();
            }
        }
        self.side = count;
    }

    /// Does once what every [`Batch::add_gram`] with these `weights`, a run for each square, would.
    pub fn prepare_grams(&mut self, weights: &[f64]) {
        let mut weighted = std::mem::take(&mut self.weighted);
        weighted.clear();
        match &mut self.entries {
            Entries::Dense(values) if weights.len() == self.rows => {
                weigh(values, weights, 0..self.side, &mut weighted);
            }
            Entries::Dense(_) => {}
            Entries::Sparse { stored, ends } => {
                spans(ends).for_each(|span| stored[span].sort_unstable_by_key(|entry| entry.0));
            }
        }
        self.weighted = weighted;
    }

    /// Adds a tile of `Zᵀ · diag(weights) · Z`, which is on the diagonal or above it. Only the entries
    /// `[a][b]` with `a ≤ b` are kept. The tiles of sparse rows must span all columns.
    pub fn add_gram(&self, weights: &[f64], (lines, columns, mut tile): Tile<'_, f64>) {
        let (rows, side) = (self.rows, self.side);
        match &self.entries {
            Entries::Dense(values) => {
                let mut own = Vec::new();
                let weighted = if self.weighted.is_empty() {
                    weigh(values, weights, columns.clone(), &mut own);
                    MatRef::from_column_major_slice(&own, columns.len(), rows)
                } else {
                    let all = MatRef::from_column_major_slice(&self.weighted, side, rows);
                    all.subrows(columns.start, columns.len())
                };
                let z = MatRef::from_row_major_slice(values, rows, side)
                    .subcols(lines.start, lines.len());
                let part = if lines == columns { TriangularLower } else { Rectangular };
                let (tile, plain) = (tile.transpose_mut(), Rectangular);
                triangular::matmul(
                    tile,
                    part,
                    Accum::Add,
                    weighted,
                    plain,
                    z,
                    plain,
                    1.0,
                    Par::Seq,
                );
            }
            Entries::Sparse { stored, ends } => {
                for (span, weight) in spans(ends).zip(weights) {
                    let z = &stored[span];
                    let skipped = if lines.start == 0 {
                        0
                    } else {
                        z.partition_point(|entry| entry.0 < lines.start)
                    };
                    let own = z
                        .iter()
                        .enumerate()
                        .skip(skipped)
                        .take_while(|(_, entry)| entry.0 < lines.end);
                    for (first, &(a, x)) in own {
                        let line = tile.as_mut().row_mut(a - lines.start).try_as_row_major_mut();
                        let (line, factor) =
                            (line.expect("it is in row order").as_slice_mut(), weight * x);
                        z[first..].iter().for_each(|&(b, y)| line[b] += factor * y);
                    }
                }
            }
        }
    }
}

/// Appends these columns of each dense row, times its weight.
fn weigh(values: &[f64], weights: &[f64], columns: Range<usize>, weighted: &mut Vec<f64>) {
    weighted.reserve(weights.len() * columns.len());
    for (z, weight) in values.chunks_exact(values.len() / weights.len()).zip(weights) {
        weighted.extend(z[columns.clone()].iter().map(|z| weight * z));
    }
}

#[inline(always)]
fn spans(ends: &[usize]) -> impl Iterator<Item = Range<usize>> {
    ends.iter().scan(0, |start, &end| Some(std::mem::replace(start, end)..end))
}
