//! The sum of each [form](super::Form) of curvature. With one score it is in the rows' weights.

use std::ops::Range;

use crate::data::{AHEAD, Batch, Poll, Precision, Rows, Shape, Summed};
use crate::error::Result;
use crate::head::Head;
use crate::loss::BLOCK;
use crate::parallel;
use crate::risk::{cost, pass};
use crate::vector::{accumulator, pieces, scale};

/// With one score: the rows and their squares, each times its weight and its curvature.
pub(super) fn weighted_moments(
    rows: &Rows<'_>,
    curvatures: &[f64],
    poll: Poll<'_>,
) -> Result<Vec<f64>> {
    pass::products(rows, Summed::WithSquares).of_factors(poll, |block, factors| {
        let each = rows.weights(block.clone()).iter().zip(&curvatures[block]);
        factors.iter_mut().zip(each).for_each(|(factor, (weight, own))| *factor = weight * own);
    })
}

/// With several scores: the rows, or their squares too, times the diagonals of their Hessians.
pub(super) fn diagonal(
    rows: &Rows<'_>,
    head: &dyn Head,
    (model, cached): (&[f64], Option<&[f64]>),
    (summed, precision): (Summed, Precision),
    poll: Poll<'_>,
) -> Result<Vec<f64>> {
    let (mut pass, count) = (pass::products(rows, summed), rows.shape.scores());
    (pass.model, pass.precision) = (cached.is_none().then_some(model), precision);
    pass.of_factors(poll, |block, factors| {
        let scores = cached.map_or(&*factors, |all| &all[block.start * count..block.end * count]);
        let diagonals = head.hessians(rows, block.clone(), scores, false).diagonals();
        factors.copy_from_slice(&diagonals);
        let by_row = factors.chunks_exact_mut(count).zip(rows.weights(block));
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

pub(super) fn blocks(
    rows: &Rows<'_>,
    head: &dyn Head,
    model: &[f64],
    (columns, border): (&[usize], &[usize]),
    poll: Poll<'_>,
) -> Result<Vec<f64>> {
    let (shape, side) = (rows.shape, columns.len() + 1);
    let places = places(shape, &[columns, &[shape.columns]].concat());
    let pairs: Vec<_> = (0..shape.scores()).map(|k| (k, k)).collect();
    let grams = among(rows, head, model, (columns, &pairs), poll)?;
    let lines = lines(rows, head, model, (&places, side), border, poll)?;
    let all = |span: Range<usize>| grams.iter().chain(&lines).skip(span.start).copied();
    Ok(parallel::collect(grams.len() + lines.len(), all))
}

/// For each column of X and the 1, its place among `columns`, or else their number.
fn places(shape: Shape, columns: &[usize]) -> Vec<u32> {
    let mut places = vec![columns.len() as u32; shape.layout().side()];
    (0..).zip(columns).for_each(|(place, &column)| places[column] = place);
    places
}

/// The lines of the `border` against the `side` columns that have these `places`.
///
/// They are too many for partial sums. So the rows are first listed by the band of lines that they add
/// to, and then each band is summed by one task.
fn lines(
    rows: &Rows<'_>,
    head: &dyn Head,
    model: &[f64],
    (places, side): (&[u32], usize),
    border: &[usize],
    poll: Poll<'_>,
) -> Result<Vec<f64>> {
    const BAND: usize = 16;
    if border.is_empty() {
        return Ok(Vec::new());
    }
    let (count, of_border) = (rows.shape.scores(), self::places(rows.shape, border));
    let bands = Vec::from_iter(pieces(0..border.len(), BAND));
    let curvatures = match count {
        1 => parallel::collect(rows.shape.rows, |span| span.map(|_| 1.0)),
        _ => pass::map_scores(rows, model, poll, count, |block, scores, curvatures| {
            curvatures.copy_from_slice(&head.hessians(rows, block, scores, false).diagonals())
        })?,
    };
    let listed = rows.pool.map(
        parallel::even_chunks(rows.shape.rows, parallel::chunk_count(4 * rows.shape.entries, 0)),
        |chunk| {
            let (mut lists, mut entries) = (vec![Vec::new(); bands.len()], Vec::new());
            for position in chunk {
                rows.matrix.prefetch(rows.row((position + AHEAD).min(rows.shape.rows - 1)));
                entries.clear();
                rows.matrix.append_row(rows.row(position), &rows.origin, &mut entries);
                for &(column, x) in &entries {
                    let line = of_border[column] as usize;
                    if line < border.len() {
                        lists[line / BAND].push((line % BAND, position, x));
                    }
                }
            }
            lists
        },
    );
    poll()?;
    let mut sums = accumulator(border.len() * count * side);
    rows.pool.fill(&bands, &mut sums, count * side, |band, sums| {
        let (mut entries, list) = (Vec::new(), listed.iter().map(|all| &all[band.start / BAND]));
        let list = Vec::from_iter(list.flatten().map(|own| (own, rows.row(own.1))));
        for (i, &(&(line, position, x), row)) in list.iter().enumerate() {
            rows.matrix.prefetch(list[(i + AHEAD).min(list.len() - 1)].1);
            entries.clear();
            rows.matrix.append_row(row, &rows.origin, &mut entries);
            let lines = sums[line * count * side..].chunks_exact_mut(side);
            for (line, curvature) in lines.zip(&curvatures[position * count..][..count]) {
                let factor = rows.weight(position) * curvature * x;
                line[side - 1] += factor;
                for &(column, x) in &entries {
                    if let Some(sum) = line.get_mut(places[column] as usize) {
                        *sum += factor * x;
                    }
                }
            }
        }
    });
    Ok(sums)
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
