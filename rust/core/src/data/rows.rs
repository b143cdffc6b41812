//! Labelled, weighted rows: a view by index into a matrix.

use std::borrow::Cow;
use std::ops::Range;
use std::sync::Arc;

use super::pool::{Schedule, chunk_count, even_chunks};
use super::{AHEAD, Matrix, Origin, Pool};
use crate::error::{Error, Result, require};
use crate::model::Layout;
use crate::vector::{add_scaled, total};

/// The most rows in a [`Run`].
const LONGEST_RUN: usize = 64;
/// Entries in a [`Run`]: few, so that memory is never left idle for long while they are worked on.
const RUN_ENTRIES: usize = 1600;
/// What a row costs besides its entries, in entries.
const ROW_OVERHEAD: usize = 8;
/// Rows with more than one stored entry in this many are multiplied as dense ones.
const DENSE_ENOUGH: usize = 5;

/// The size of a problem.
#[derive(Clone, Copy, Debug)]
pub struct Shape {
    /// Rows of positive weight.
    pub rows: usize,
    /// Columns.
    pub columns: usize,
    /// Classes, two or more.
    pub classes: usize,
    /// Stored entries in those rows.
    pub entries: usize,
}

impl Shape {
    /// Scores for each row: one for two classes, else one for each class.
    pub fn scores(&self) -> usize {
        if self.classes == 2 { 1 } else { self.classes }
    }

    /// Where a model for these rows keeps its numbers.
    pub fn layout(&self) -> Layout {
        Layout { columns: self.columns, scores: self.scores() }
    }

    /// The number of weights and intercepts.
    pub fn unknowns(&self) -> usize {
        self.layout().unknowns()
    }

    /// Whether so few entries are stored that loops over them beat dense matrix products.
    pub(crate) fn is_sparse(&self) -> bool {
        DENSE_ENOUGH * self.entries < self.rows.saturating_mul(self.columns)
    }
}

/// Rows with their classes and positive weights. A row's *position* is its place in this view.
#[derive(Clone)]
pub struct Rows<'a> {
    pub(crate) matrix: Arc<dyn Matrix + 'a>,
    pub(crate) origin: Arc<Origin>,
    pub(crate) pool: Arc<Pool>,
    pub(crate) shape: Shape,
    pub(crate) labels: Cow<'a, [u32]>,
    /// Soft labels on more than two classes, by matrix row. `labels` then only stratifies samples.
    pub(super) shares: Option<&'a [f64]>,
    /// `None` stands for all ones.
    weights: Option<Cow<'a, [f64]>>,
    /// The matrix row at each position. `None` stands for all rows.
    index: Option<Vec<usize>>,
    /// For a [part](Rows::part), each position's place in the whole.
    places: Option<Vec<usize>>,
    /// Ranges of positions with about equal numbers of entries.
    pub(crate) chunks: Vec<Range<usize>>,
}

/// A few neighbouring positions, which a pass takes through all of its steps together.
pub(crate) struct Run<'r> {
    pub positions: Range<usize>,
    /// The matrix rows at `positions`, and then a few that come next.
    pub rows: &'r [usize],
    pub weights: &'r [f64],
}

impl<'a> Rows<'a> {
    /// Labels count from 0; of two classes, 1 is the positive one. Rows of weight 0 are left out.
    pub fn new(
        matrix: Arc<dyn Matrix + 'a>,
        labels: &'a [u32],
        classes: usize,
        weights: Option<&'a [f64]>,
        pool: Arc<Pool>,
    ) -> Result<Self> {
        let (rows, columns) = matrix.shape();
        for (what, length) in
            [("labels", labels.len()), ("weights", weights.map_or(rows, <[f64]>::len))]
        {
            if length != rows {
                return Err(Error::Data(format!(
                    "X has {rows} rows, but there are {length} {what}"
                )));
            }
        }
        require("the number of classes", classes as f64, classes >= 2, "at least 2")?;
        let highest = labels.iter().copied().max().unwrap_or(0);
        require(
            "each label",
            highest.into(),
            (highest as usize) < classes,
            "below the number of classes",
        )?;
        let mut any_zero = false;
        for &weight in weights.unwrap_or_default() {
            require("each weight", weight, weight >= 0.0, "finite and not negative")?;
            any_zero |= weight == 0.0;
        }
        let (origin, shape) =
            (Arc::new(Origin::zero(columns)), Shape { rows, columns, classes, entries: 0 });
        let all = Self {
            matrix,
            origin,
            pool,
            shape,
            labels: labels.into(),
            shares: None,
            weights: weights.map(Cow::from),
            index: None,
            places: None,
            chunks: Vec::new(),
        };
        if any_zero {
            let kept: Vec<_> = (0..rows)
                .map(|row| (row, all.weight(row)))
                .filter(|&(_, weight)| weight > 0.0)
                .collect();
            return Ok(all.subset(&kept));
        }
        Ok(all.chunked())
    }

    /// The same rows, read relative to `origin`.
    pub fn with_origin(self, origin: Origin) -> Self {
        Self { origin: Arc::new(origin), ..self }
    }

    /// The same labels and weights over another matrix of the same shape.
    pub(super) fn with_matrix(&self, matrix: Arc<dyn Matrix + 'a>) -> Self {
        Self { matrix, ..self.clone() }.chunked()
    }

    /// A view of the rows at the given positions, with new weights.
    pub(crate) fn subset(&self, chosen: &[(usize, f64)]) -> Self {
        let positions = || chosen.iter().map(|&(position, _)| position);
        Self {
            matrix: self.matrix.clone(),
            origin: self.origin.clone(),
            pool: self.pool.clone(),
            shape: Shape { rows: chosen.len(), ..self.shape },
            labels: positions().map(|position| self.labels[position]).collect(),
            shares: self.shares,
            weights: Some(chosen.iter().map(|&(_, weight)| weight).collect()),
            index: Some(positions().map(|position| self.row(position)).collect()),
            places: None,
            chunks: Vec::new(),
        }
        .chunked()
    }

    /// A [subset](Rows::subset) whose rows keep their [places](Rows::place).
    pub(crate) fn part(&self, chosen: &[(usize, f64)]) -> Self {
        let places = chosen.iter().map(|&(position, _)| self.place(position)).collect();
        Self { places: Some(places), ..self.subset(chosen) }
    }

    /// Where a solver keeps what it knows of the row at a position.
    #[inline]
    pub(crate) fn place(&self, position: usize) -> usize {
        self.places.as_ref().map_or(position, |places| places[position])
    }

    /// Counts the entries and cuts the chunks.
    fn chunked(mut self) -> Self {
        let Shape { rows, columns, .. } = self.shape;
        let stored = |position| self.matrix.stored(self.row(position));
        let sparse = rows > 0 && stored(0).is_some();
        let entries = if sparse { (0..rows).filter_map(stored).sum() } else { rows * columns };
        let work = entries + ROW_OVERHEAD * rows;
        let count = chunk_count(work, columns);
        let mut chunks = even_chunks(rows, count);
        if sparse {
            let (mut end, mut done) = (0, 0);
            for (i, chunk) in chunks.iter_mut().enumerate() {
                let start = end;
                while done < work * (i + 1) / count {
                    done += stored(end).unwrap_or(0) + ROW_OVERHEAD;
                    end += 1;
                }
                *chunk = start..end;
            }
        }
        (self.shape.entries, self.chunks) = (entries, chunks);
        self
    }

    /// The matrix row at a position.
    #[inline]
    pub(crate) fn row(&self, position: usize) -> usize {
        self.index.as_ref().map_or(position, |index| index[position])
    }

    #[inline]
    pub(crate) fn weight(&self, position: usize) -> f64 {
        self.weights.as_ref().map_or(1.0, |weights| weights[position])
    }

    /// +1 for a row of the positive class, −1 for the other.
    #[inline]
    pub(crate) fn sign(&self, position: usize) -> f64 {
        2.0 * f64::from(self.labels[position]) - 1.0
    }

    /// Calls `each` on the runs of `chunk`, sized for work that reads the matrix.
    #[inline(always)]
    pub(crate) fn runs(&self, chunk: Range<usize>, mut each: impl FnMut(Run<'_>)) {
        let fitting = RUN_ENTRIES * self.shape.rows / self.shape.entries.max(1);
        let length = fitting.clamp(16, LONGEST_RUN) / 4 * 4;
        let mut buffer = [0; LONGEST_RUN + 2 * AHEAD];
        for start in chunk.clone().step_by(length) {
            let positions = start..chunk.end.min(start + length);
            let reach = start..self.shape.rows.min(positions.end + 2 * AHEAD);
            let rows = match &self.index {
                Some(index) => &index[reach],
                None => {
                    buffer
                        .iter_mut()
                        .zip(reach.clone())
                        .for_each(|(row, position)| *row = position);
                    &buffer[..reach.len()]
                }
            };
            each(Run { rows, weights: self.weights(positions.clone()), positions });
        }
    }

    /// The weights at up to [`LONGEST_RUN`] positions.
    #[inline]
    pub(crate) fn weights(&self, positions: Range<usize>) -> &[f64] {
        match &self.weights {
            Some(weights) => &weights[positions],
            None => &[1.0; LONGEST_RUN][..positions.len()],
        }
    }

    /// The schedule of a pass that costs `work` and keeps `parts` partial sums.
    pub(crate) fn schedule(&self, work: f64, parts: usize) -> Schedule {
        let even = Schedule::even(self.shape.rows, work, parts);
        if even.rounds() == 1 && parts == self.chunks.len() {
            Schedule::one_round(self.chunks.clone())
        } else {
            even
        }
    }

    /// The schedule of a pass that reads each entry once and keeps a sum for each column.
    pub(crate) fn reading(&self) -> Schedule {
        self.schedule(
            (self.shape.entries + ROW_OVERHEAD * self.shape.rows) as f64,
            self.chunks.len(),
        )
    }

    /// Maps chunks of positions in parallel, for work that does not read the matrix.
    pub(crate) fn scan<R: Send>(&self, run: impl Fn(Range<usize>) -> R + Sync) -> Vec<R> {
        self.pool.map(even_chunks(self.shape.rows, chunk_count(2 * self.shape.rows, 0)), run)
    }

    /// The total weight of each class.
    pub fn class_weights(&self) -> Vec<f64> {
        total(self.scan(|chunk| {
            let mut sums = vec![0.0; self.shape.classes];
            for position in chunk {
                match self.shares(position) {
                    [] => sums[self.labels[position] as usize] += self.weight(position),
                    shares => add_scaled(&mut sums, self.weight(position), shares),
                }
            }
            sums
        }))
    }
}
