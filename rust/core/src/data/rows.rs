//! Labelled, weighted rows: a view by index into a matrix.

use std::borrow::Cow;
use std::ops::Range;
use std::sync::Arc;

use super::{AHEAD, Csr, Matrix, Origin, Pool};
use crate::error::{Error, Result, require};
use crate::model::Layout;
use crate::parallel::{self, Schedule, chunk_count, even_chunks};
use crate::vector::{add_scaled, total};

/// The most rows in a [`Run`].
const LONGEST_RUN: usize = 64;
/// Entries in a [`Run`]: few, so that memory is never left idle for long while they are worked on.
const RUN_ENTRIES: usize = 1600;
/// What a row costs besides its entries, in entries.
const ROW_OVERHEAD: usize = 8;
/// Sparse rows are cut into chunks at the ends of this many ranges of one length.
const GRAINS: usize = 2048;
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
}

fn at_positions<T: Copy + Send>(
    chosen: &[(usize, f64)],
    entry: impl Fn(usize) -> T + Sync,
) -> Vec<T> {
    parallel::collect(chosen.len(), |range| {
        chosen[range].iter().map(|&(position, _)| entry(position))
    })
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
        let _pool = pool.enter();
        let of_range = |range: Range<usize>| labels[range].iter().copied().max().unwrap_or(0);
        let highest = parallel::each_range((rows, 1), of_range, u32::max);
        require(
            "each label",
            highest.into(),
            (highest as usize) < classes,
            "below the number of classes",
        )?;
        let given = weights.unwrap_or_default();
        let check = |range: Range<usize>| {
            given[range].iter().try_fold(false, |any_zero, &weight| {
                require("each weight", weight, weight >= 0.0, "finite and not negative")?;
                Ok(any_zero || weight == 0.0)
            })
        };
        let any_zero =
            parallel::each_range((given.len(), 1), check, |a: Result<_>, b| Ok(a? | b?))?;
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
            return Ok(
                all.subset(&all.select(|row| Some(all.weight(row)).filter(|&weight| weight > 0.0)))
            );
        }
        Ok(all.chunked())
    }

    /// The same rows, read relative to `origin`.
    pub fn with_origin(self, origin: Origin) -> Self {
        Self { origin: Arc::new(origin), ..self }
    }

    /// The same labels and weights over another matrix of as many rows. The origin stays.
    pub(super) fn with_matrix(&self, matrix: Arc<dyn Matrix + 'a>) -> Self {
        let shape = Shape { columns: matrix.shape().1, ..self.shape };
        Self { matrix, shape, ..self.clone() }.chunked()
    }

    /// The same rows in a `copy` of these ascending columns.
    pub(crate) fn narrowed(&self, columns: &[usize], copy: Arc<dyn Matrix>) -> Self {
        self.with_matrix(copy).with_origin(self.origin.among(columns))
    }

    /// A sparse copy of just these rows, less their origin, in these ascending columns. It has their
    /// hard labels.
    pub(crate) fn extracted(&self, columns: &[usize]) -> Self {
        let mut places = vec![None; self.shape.columns];
        (0..).zip(columns).for_each(|(place, &column)| places[column] = Some(place));
        let (mut values, mut indices, mut starts) = (Vec::new(), Vec::new(), vec![0_i64]);
        for position in 0..self.shape.rows {
            self.matrix.visit(self.row(position), &self.origin, &mut |column, x| {
                indices.extend(places[column].inspect(|_| values.push(x)));
            });
            starts.push(values.len() as i64);
        }
        let matrix = Arc::new(Csr::owned(values, indices, starts, columns.len()));
        let (origin, shape) =
            (Origin::zero(columns.len()), Shape { columns: columns.len(), ..self.shape });
        Self { matrix, origin: Arc::new(origin), shape, shares: None, index: None, ..self.clone() }
            .chunked()
    }

    /// A view of the rows at the given positions, with new weights.
    pub(crate) fn subset(&self, chosen: &[(usize, f64)]) -> Self {
        let weights =
            parallel::collect(chosen.len(), |range| chosen[range].iter().map(|row| row.1));
        Self {
            matrix: self.matrix.clone(),
            origin: self.origin.clone(),
            pool: self.pool.clone(),
            shape: Shape { rows: chosen.len(), ..self.shape },
            labels: at_positions(chosen, |position| self.labels[position]).into(),
            shares: self.shares,
            weights: Some(weights.into()),
            index: Some(at_positions(chosen, |position| self.row(position))),
            places: None,
            chunks: Vec::new(),
        }
        .chunked()
    }

    /// A [subset](Rows::subset) whose rows keep their [places](Rows::place).
    pub(crate) fn part(&self, chosen: &[(usize, f64)]) -> Self {
        let places = at_positions(chosen, |position| self.place(position));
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
        if self.matrix.stored_in(0..0).is_none() {
            self.shape.entries = rows * columns;
            self.chunks = even_chunks(rows, chunk_count(rows * (columns + ROW_OVERHEAD), columns));
            return self;
        }
        let stored = |range: Range<usize>| self.matrix.stored_in(range).unwrap_or(0);
        let of_grain = |grain: &Range<usize>| match &self.index {
            None => stored(grain.clone()),
            Some(index) => index[grain.clone()].iter().map(|&row| stored(row..row + 1)).sum(),
        };
        let grains = even_chunks(rows, rows.min(GRAINS));
        let mut counts = vec![0; grains.len()];
        let cost = if self.index.is_some() { rows / GRAINS } else { 0 };
        parallel::each(&mut counts, (1, cost), |range, counts| {
            counts
                .iter_mut()
                .zip(&grains[range])
                .for_each(|(count, grain)| *count = of_grain(grain));
        });
        let entries: usize = counts.iter().sum();
        let (work, mut grains) = (entries + ROW_OVERHEAD * rows, grains.into_iter().zip(counts));
        let (count, mut end, mut done) = (chunk_count(work, columns), 0, 0);
        let chunk = |i: usize| {
            let start = end;
            while done < work * (i + 1) / count
                && let Some((grain, entries)) = grains.next()
            {
                (done, end) = (done + entries + ROW_OVERHEAD * grain.len(), grain.end);
            }
            start..end
        };
        (self.shape.entries, self.chunks) = (entries, (0..count).map(chunk).collect());
        self
    }

    /// Whether it leaves out rows of the matrix, so that the processor cannot foresee which is next.
    #[inline]
    pub(crate) fn is_scattered(&self) -> bool {
        self.index.is_some()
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
            each(Run { rows, positions });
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
        if even.rounds().len() == 1 && parts == self.chunks.len() {
            Schedule::one_round(self.chunks.clone())
        } else {
            even
        }
    }

    /// Maps chunks of positions in parallel, for work that does not read the matrix.
    pub(crate) fn scan<R: Send>(&self, run: impl Fn(Range<usize>) -> R + Sync) -> Vec<R> {
        self.pool.map(even_chunks(self.shape.rows, chunk_count(8 * self.shape.rows, 0)), run)
    }

    /// The positions that `weight` gives a weight, for a [subset](Rows::subset).
    pub(crate) fn select(&self, weight: impl Fn(usize) -> Option<f64> + Sync) -> Vec<(usize, f64)> {
        parallel::joined(self.scan(|chunk| chunk.filter_map(|i| Some((i, weight(i)?))).collect()))
    }

    /// [`Rows::select`] for rows that are drawn at random, on which a branch would be hard to predict.
    pub(crate) fn select_drawn(
        &self,
        is_drawn: impl Fn(usize) -> bool + Sync,
        weight: impl Fn(usize) -> f64 + Sync,
    ) -> Vec<(usize, f64)> {
        parallel::joined(self.scan(|chunk| {
            let (mut positions, mut count) = (vec![0; chunk.len()], 0);
            for position in chunk {
                positions[count] = position;
                count += usize::from(is_drawn(position));
            }
            positions[..count].iter().map(|&position| (position, weight(position))).collect()
        }))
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
