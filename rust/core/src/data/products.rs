//! The two matrix products of a pass with several scores, fused over batches of rows.

use std::ops::Range;

use faer::linalg::matmul::matmul;
use faer::{Accum, MatMut, MatRef, Par};
use serde::{Deserialize, Serialize};

use super::{Batch, Rows};
use crate::loss::BLOCK;
use crate::model::Layout;
use crate::vector::{pieces, sum, vectorised};

/// The most rows whose gradient is summed in single precision, before it joins the sum in double.
const SINGLE_SUM_ROWS: usize = 1024;
/// A smaller residual counts as zero in single precision. Its products would be subnormal, and slow.
const NEGLIGIBLE: f64 = 1e-20;

/// The arithmetic of the matrix products. All else is done in double precision.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Precision {
    /// Twice as fast, for dense rows that are centred and that `f32` holds exactly.
    Single,
    /// For any rows.
    Double,
}

/// A model, ready to multiply rows by.
pub(crate) struct Products<'a> {
    rows: &'a Rows<'a>,
    layout: Layout,
    model: &'a [f64],
    /// The model and the origin, if the products are in single precision.
    single: Option<(Vec<f32>, Vec<f32>)>,
}

impl<'a> Products<'a> {
    pub fn new(rows: &'a Rows<'a>, model: &'a [f64], precision: Precision) -> Self {
        let narrowed = |values: &[f64]| values.iter().map(|&value| value as f32).collect();
        let single = (precision == Precision::Single)
            .then(|| (narrowed(model), narrowed(rows.origin.point())));
        Self { rows, layout: rows.shape.layout(), model, single }
    }

    /// Calls `each` with the positions and the scores of every block of `chunk`. What it leaves in
    /// their place, times the rows, is added to `gradient`, unless that is empty.
    pub fn run(
        &self,
        chunk: Range<usize>,
        gradient: &mut [f64],
        mut each: impl FnMut(Range<usize>, &mut [f64]),
    ) {
        if let Some((model, origin)) = &self.single {
            return self.run_single(model, origin, chunk, gradient, each);
        }
        let (layout, mut scores) = (self.layout, Vec::new());
        self.rows.batches(chunk, self.rows.shape.is_sparse(), |positions, batch| {
            scores.resize(positions.len() * layout.scores, 0.0);
            batch.scores(layout, self.model, &mut scores);
            let blocks = pieces(positions, BLOCK).zip(scores.chunks_mut(BLOCK * layout.scores));
            blocks.for_each(|(block, scores)| each(block, scores));
            if !gradient.is_empty() {
                batch.add_gradient(layout, &scores, gradient);
            }
        });
    }

    /// Adds these rows of the matrix, times their `residuals`, to `gradient`.
    pub fn add_rows(&self, members: &[usize], residuals: &[f64], gradient: &mut [f64]) {
        let (Rows { matrix, origin, shape, .. }, layout) = (self.rows, self.layout);
        let (side, count) = (layout.side(), layout.scores);
        if count == 1 {
            let (w, b) = layout.split_mut(gradient);
            matrix.add_rows(members, origin, residuals, w);
            b[0] += sum(residuals);
        } else if let Some((_, origin)) = &self.single {
            let (mut z, mut narrowed) =
                (vec![1.0; members.len() * side], vec![0.0; residuals.len()]);
            for (&row, z) in members.iter().zip(z.chunks_exact_mut(side)) {
                matrix.copy_single(row, origin, &mut z[..side - 1]);
            }
            narrow(residuals, &mut narrowed);
            let mut sums = vec![0.0; gradient.len()];
            let product = MatMut::from_row_major_slice_mut(&mut sums, side, count);
            let (z, residuals) = (
                leading_rows(&z, members.len(), side),
                leading_rows(&narrowed, members.len(), count),
            );
            matmul(product, Accum::Replace, z.transpose(), residuals, 1.0, Par::Seq);
            widen(&sums, gradient, |total, sum| total + sum);
        } else {
            let mut batch = Batch::new(&**matrix, origin, shape.is_sparse());
            batch.load(members.iter().copied());
            batch.add_gradient(layout, residuals, gradient);
        }
    }

    fn run_single(
        &self,
        model: &[f32],
        origin: &[f32],
        chunk: Range<usize>,
        gradient: &mut [f64],
        mut each: impl FnMut(Range<usize>, &mut [f64]),
    ) {
        let (rows, side, count) = (self.rows, self.layout.side(), self.layout.scores);
        let model = MatRef::from_row_major_slice(model, side, count);
        // A model that does not stay in cache is read once for a longer batch.
        let length =
            if side * count > 1 << 17 { 2 * Batch::ROWS } else { Batch::ROWS }.min(chunk.len());
        let (mut z, mut scores) = (vec![1.0_f32; length * side], vec![0.0_f32; length * count]);
        let (mut wide, mut sums) = (vec![0.0; BLOCK * count], vec![0.0_f32; gradient.len()]);
        for span in pieces(chunk, SINGLE_SUM_ROWS / length.max(1) * length.max(1)) {
            let mut accumulation = Accum::Replace;
            for batch in pieces(span, length) {
                for (position, z) in batch.clone().zip(z.chunks_exact_mut(side)) {
                    rows.matrix.copy_single(rows.row(position), origin, &mut z[..side - 1]);
                }
                let output = MatMut::from_row_major_slice_mut(
                    &mut scores[..batch.len() * count],
                    batch.len(),
                    count,
                );
                matmul(
                    output,
                    Accum::Replace,
                    leading_rows(&z, batch.len(), side),
                    model,
                    1.0,
                    Par::Seq,
                );

                // Rows without a residual are left out of the second product.
                let mut active = 0;
                for block in pieces(batch.clone(), BLOCK) {
                    let (first, wide) =
                        (block.start - batch.start, &mut wide[..block.len() * count]);
                    widen(&scores[first * count..], wide, |_, score| score);
                    each(block, wide);
                    for (row, residuals) in
                        (first..).zip(wide.chunks_exact(count)).filter(|_| !sums.is_empty())
                    {
                        if narrow(residuals, &mut scores[active * count..]) {
                            if active < row {
                                z.copy_within(row * side..(row + 1) * side, active * side);
                            }
                            active += 1;
                        }
                    }
                }
                if active > 0 {
                    let (z, residuals) =
                        (leading_rows(&z, active, side), leading_rows(&scores, active, count));
                    let sums = MatMut::from_row_major_slice_mut(&mut sums, side, count);
                    matmul(sums, accumulation, z.transpose(), residuals, 1.0, Par::Seq);
                    accumulation = Accum::Add;
                }
            }
            if accumulation == Accum::Add {
                widen(&sums, gradient, |total, sum| total + sum);
            }
        }
    }
}

fn leading_rows(entries: &[f32], rows: usize, columns: usize) -> MatRef<'_, f32> {
    MatRef::from_row_major_slice(&entries[..rows * columns], rows, columns)
}

/// `target = combine(target, source)`, entry by entry.
#[inline(always)]
fn widen(source: &[f32], target: &mut [f64], combine: impl Fn(f64, f64) -> f64) {
    vectorised(
        #[inline(always)]
        || target.iter_mut().zip(source).for_each(|(t, &s)| *t = combine(*t, s.into())),
    );
}

/// Copies residuals, and returns whether any is not zero.
fn narrow(source: &[f64], target: &mut [f32]) -> bool {
    vectorised(
        #[inline(always)]
        || {
            target.iter_mut().zip(source).fold(false, |any, (target, &residual)| {
                let negligible = residual.abs() < NEGLIGIBLE;
                *target = if negligible { 0.0 } else { residual as f32 };
                any | !negligible
            })
        },
    )
}
