//! The sum of each [form](super::Form) of curvature. With one score it is in the rows' weights.

use std::ops::Range;

use crate::data::{Batch, Poll, Precision, Rows, Shape, Summed};
use crate::error::Result;
use crate::head::Head;
use crate::loss::BLOCK;
use crate::risk::{cost, pass};
use crate::vector::{pieces, scale};

/// The rows, or their squares too, times the diagonals of their Hessians.
pub(super) fn diagonal(
    rows: &Rows<'_>,
    head: &dyn Head,
    model: &[f64],
    (summed, precision): (Summed, Precision),
    poll: Poll<'_>,
) -> Result<Vec<f64>> {
    let mut pass = pass::products(rows, summed);
    if rows.shape.scores() == 1 {
        return pass
            .of_factors(poll, |block, factors| factors.copy_from_slice(rows.weights(block)));
    }
    (pass.model, pass.precision) = (Some(model), precision);
    pass.of_factors(poll, |block, scores| {
        scores.copy_from_slice(&head.hessians(rows, block.clone(), scores, false).diagonals());
        let by_row = scores.chunks_exact_mut(rows.shape.scores()).zip(rows.weights(block));
        by_row.for_each(|(diagonal, &weight)| scale(diagonal, weight));
    })
}

/// The pairs of scores k ≤ l, in the order of the Gram matrices.
pub(in crate::risk) fn pairs(scores: usize) -> impl Iterator<Item = (usize, usize)> {
    (0..scores).flat_map(move |k| (k..scores).map(move |l| (k, l)))
}

pub(super) fn full(
    rows: &Rows<'_>,
    head: &dyn Head,
    model: &[f64],
    signed: bool,
    poll: Poll<'_>,
) -> Result<Vec<f64>> {
    let (side, pairs) = (rows.shape.layout().side(), Vec::from_iter(pairs(rows.shape.scores())));
    let how = (rows.shape.is_sparse(), cost::gram(rows.shape, rows.shape.rows));
    rows.grams((pairs.len(), side), how, poll, |positions, batch| {
        gram_weights(rows, head, (model, signed), &pairs, (positions, batch))
    })
}

/// The Gram matrices of these `pairs` of scores, in some columns and the 1.
pub(super) fn among(
    rows: &Rows<'_>,
    head: &dyn Head,
    model: &[f64],
    (columns, pairs): (&[usize], &[(usize, usize)]),
    poll: Poll<'_>,
) -> Result<Vec<f64>> {
    let (shape, side) = (rows.shape, columns.len() + 1);
    let places = places(shape, &[columns, &[shape.columns]].concat());
    let how = (shape.is_sparse(), pairs.len() as f64 * cost::square(shape, side, shape.rows));
    rows.grams((pairs.len(), side), how, poll, |positions, batch| {
        let weights = gram_weights(rows, head, (model, false), pairs, (positions, batch));
        batch.keep_columns(&places, side);
        weights
    })
}

/// For each column of X and the 1, its place among `columns`, or else their number.
fn places(shape: Shape, columns: &[usize]) -> Vec<u32> {
    let mut places = vec![columns.len() as u32; shape.layout().side()];
    (0..).zip(columns).for_each(|(place, &column)| places[column] = place);
    places
}

/// For each pair of scores in turn, the weight of each row of a batch in that Gram matrix.
fn gram_weights(
    rows: &Rows<'_>,
    head: &dyn Head,
    (model, signed): (&[f64], bool),
    pairs: &[(usize, usize)],
    (positions, batch): (Range<usize>, &Batch<'_>),
) -> Vec<f64> {
    let weights: Vec<f64> = positions.clone().map(|i| rows.weight(i)).collect();
    if rows.shape.scores() == 1 {
        return weights;
    }
    let (layout, count) = (rows.shape.layout(), rows.shape.scores());
    let mut scores = vec![0.0; positions.len() * count];
    batch.scores(layout, model, &mut scores);
    let blocks = pieces(positions, BLOCK).zip(scores.chunks(BLOCK * count));
    let blocks =
        &Vec::from_iter(blocks.map(|(block, scores)| head.hessians(rows, block, scores, signed)));
    let of_pair = |&(k, l)| {
        let entry = move |i: usize| blocks[i / BLOCK].entry(i % BLOCK, k, l);
        weights.iter().enumerate().map(move |(i, weight)| weight * entry(i))
    };
    pairs.iter().flat_map(of_pair).collect()
}
