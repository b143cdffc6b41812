//! The scores of a finished model.

use std::ops::Range;

use ndarray::{ArrayView1, ArrayView2};

use super::cost;
use crate::data::{AHEAD, Batch, Matrix, Origin, Poll, Pool, Shape};
use crate::error::{Error, Result};
use crate::loss::BLOCK;
use crate::model::Layout;
use crate::parallel::{Schedule, chunk_count};
use crate::vector::pieces;

/// Writes `coef · x + intercept` for each row x into `output`, in one parallel pass.
pub fn scores(
    matrix: &dyn Matrix,
    (coef, intercept): (ArrayView2<'_, f64>, ArrayView1<'_, f64>),
    output: &mut [f64],
    pool: &Pool,
    poll: Poll<'_>,
) -> Result<()> {
    let ((rows, columns), count) = (matrix.shape(), intercept.len());
    if coef.dim() != (count, columns) || output.len() != rows * count || count == 0 {
        return Err(Error::Data(format!("the model does not fit the {columns} columns of X")));
    }
    let stored = matrix.stored_in(0..rows);
    let shape = Shape {
        rows,
        columns,
        classes: count + usize::from(count == 1),
        entries: stored.unwrap_or(rows * columns),
    };
    let (layout, origin) = (Layout { columns, scores: count }, Origin::zero(columns));
    // Each part of a round reads the whole model, so it needs enough rows to be worth that.
    let work = cost::pass(shape);
    let most_parts = rows.div_ceil(Schedule::round_count(rows, work) * BLOCK).max(1);
    let parts = chunk_count(shape.entries * count, 0).min(most_parts);
    let schedule = Schedule::even(rows, work, parts);
    let mut run = |score: &(dyn Fn(Range<usize>, &mut [f64]) + Sync)| {
        let add = |(): &mut (), chunk, output: &mut [f64]| score(chunk, output);
        pool.sweep(&schedule, poll, (output, count), || (), add).map(drop)
    };

    if let (1, Some(w)) = (count, coef.to_slice()) {
        return run(&|chunk, output| {
            for (start, output) in chunk.step_by(BLOCK).zip(output.chunks_mut(BLOCK)) {
                let members: [usize; BLOCK + AHEAD] =
                    std::array::from_fn(|i| (start + i).min(rows - 1));
                matrix.dots(&members, &origin, w, output);
                output.iter_mut().for_each(|score| *score += intercept[0]);
            }
        });
    }
    // A few sparse rows meet fewer weights than it would take to lay the model out.
    if shape.entries < columns {
        return run(&|chunk, output| {
            for (row, scores) in chunk.zip(output.chunks_exact_mut(count)) {
                scores.fill(0.0);
                matrix.visit(row, &origin, &mut |column, x| {
                    scores
                        .iter_mut()
                        .zip(coef.column(column))
                        .for_each(|(score, w)| *score += x * w);
                });
                scores.iter_mut().zip(intercept).for_each(|(score, b)| *score += b);
            }
        });
    }
    let model = layout.flatten(coef, intercept).unwrap_or_default();
    run(&|chunk, output| {
        let mut batch = Batch::new(matrix, &origin, shape.is_sparse());
        for (members, output) in
            pieces(chunk, Batch::ROWS).zip(output.chunks_mut(Batch::ROWS * count))
        {
            batch.load(members);
            batch.scores(layout, &model, output);
        }
    })
}
