//! The loss's curvature in the model, summed over a choice of rows in memory.

use std::ops::Range;

use faer::MatRef;
use serde::{Deserialize, Serialize};

use super::{cost, pass};
use crate::data::{Batch, Poll, Precision, Products, Rows, Shape, draw, partial_count};
use crate::error::Result;
use crate::head::{Head, Hessians};
use crate::loss::BLOCK;
use crate::vector::{accumulator, pieces, scale, sum, total};

/// Which curvature to sum.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct CurvatureRequest {
    pub(super) form: Form,
    /// Whether to keep negative curvature.
    pub(super) signed: bool,
    pub(super) rows: Selection,
}

/// With z = (x, 1) a row and H its Hessian in the scores:
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) enum Form {
    /// Nothing but the number of rows.
    Count,
    /// Σ z ⊗ diag H and then Σ z² ⊗ diag H, each laid out as a model.
    Diagonal,
    /// Σ z ⊗ diag H, laid out as a model. If `coupled`, then also Σ H over some of the rows.
    Kronecker { coupled: bool, precision: Precision },
    /// The Gram matrix Σ H_kl z zᵀ for each pair of scores k ≤ l. With a basis T, z becomes Tᵀz.
    Full { basis: Option<Vec<f64>> },
    /// The Gram matrix Σ H_kk z zᵀ for each score k, in these ascending `columns` and the 1. Then,
    /// for each column of the `border` and each score, the line that it would add to that matrix.
    Blocks { columns: Vec<usize>, border: Vec<usize> },
}

/// Which rows to sum over. Unless all are asked for, those without curvature are not read.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) enum Selection {
    /// Every row, with several scores each.
    All,
    /// About `budget` rows, drawn by their curvature and weighted to stand for all. Fewer than
    /// `fewest` make no useful estimate.
    Sampled { budget: usize, fewest: usize },
    /// Every `stride`th row at its own weight, if its curvature stays within a factor of two at each
    /// of the models `probes`. The sum is then a lower bound.
    Stable { stride: usize, probes: Vec<Vec<f64>> },
}

/// The loss's curvature, summed over rows.
pub struct CurvatureSums {
    pub(super) sums: Vec<f64>,
    /// The rows that were read.
    pub(super) rows: usize,
    /// Whether every row with curvature was read, and nothing of it left out.
    pub(super) complete: bool,
}

/// `scores` are those at `model`, if they are cached.
pub(super) fn sums(
    rows: &Rows<'_>,
    head: &dyn Head,
    (model, scores): (&[f64], Option<&[f64]>),
    request: &CurvatureRequest,
    poll: Poll<'_>,
) -> Result<CurvatureSums> {
    let (signed, subset) = (request.signed, choose(rows, head, (model, scores), request, poll)?);
    let (chosen, complete) =
        subset.as_ref().map_or((rows, true), |(rows, complete)| (rows, *complete));
    let sums = match &request.form {
        Form::Count => Vec::new(),
        Form::Diagonal => diagonal(chosen, head, model, signed, poll)?,
        Form::Kronecker { coupled, precision } => {
            kronecker(chosen, head, (model, *precision), *coupled, poll)?
        }
        Form::Full { basis } => full(chosen, head, model, signed, basis.as_deref(), poll)?,
        Form::Blocks { columns, border } => {
            let places = places(rows.shape, &[columns, &[rows.shape.columns][..]].concat());
            let mut sums = blocks(chosen, head, model, (&places, columns.len() + 1), poll)?;
            sums.extend(lines(chosen, head, model, (&places, columns.len() + 1), border, poll)?);
            sums
        }
    };
    let whole = !head.couples_rows() && (signed || head.loss().profile().convex);
    Ok(CurvatureSums { sums, rows: chosen.shape.rows, complete: complete && whole })
}

/// The rows that a request selects, and whether none with curvature is left out. `None` is all.
fn choose<'a>(
    rows: &Rows<'a>,
    head: &dyn Head,
    (model, scores): (&[f64], Option<&[f64]>),
    request: &CurvatureRequest,
    poll: Poll<'_>,
) -> Result<Option<(Rows<'a>, bool)>> {
    let mut here = Vec::new();
    if !matches!(request.rows, Selection::All) {
        here = sizes(rows, head, (model, scores), request.signed, poll)?;
    }
    let (mut chosen, complete) = match &request.rows {
        Selection::All => return Ok(None),
        Selection::Sampled { budget, .. } => sample(rows, &here, *budget),
        Selection::Stable { stride, probes } => {
            let curved = (0..here.len()).filter(|&position| here[position] != 0.0);
            let mut kept: Vec<_> = curved.step_by(*stride).map(|i| (i, rows.weight(i))).collect();
            for probe in probes {
                let mut holds =
                    keeps_curvature(&rows.part(&kept), head, model, probe, poll)?.into_iter();
                kept.retain(|_| holds.next() == Some(1.0));
            }
            (kept, false)
        }
    };
    // With one score a row's Hessian is a number, and goes into its weight.
    if rows.shape.scores() == 1 {
        chosen.iter_mut().for_each(|(position, weight)| *weight *= here[*position]);
    }
    drop(here);
    Ok(Some((rows.part(&chosen), complete)))
}

/// Each row's curvature as one number: with one score that itself, and else its diagonal's size.
fn sizes(
    rows: &Rows<'_>,
    head: &dyn Head,
    (model, scores): (&[f64], Option<&[f64]>),
    signed: bool,
    poll: Poll<'_>,
) -> Result<Vec<f64>> {
    let count = rows.shape.scores();
    let measure = |block: Range<usize>, scores: &[f64], sizes: &mut [f64]| {
        let diagonals = head.hessians(rows, block, scores, signed).diagonals();
        if count == 1 {
            return sizes.copy_from_slice(&diagonals);
        }
        for (size, diagonal) in sizes.iter_mut().zip(diagonals.chunks_exact(count)) {
            *size = diagonal.iter().map(|entry| entry.abs()).sum();
        }
    };
    pass::map_rows(rows, head, (model, scores), poll, 1, measure)
}

/// 1 for each row whose curvature at `probe` is within a factor of two of that at `model`, else 0.
fn keeps_curvature(
    rows: &Rows<'_>,
    head: &dyn Head,
    model: &[f64],
    probe: &[f64],
    poll: Poll<'_>,
) -> Result<Vec<f64>> {
    let count = rows.shape.scores();
    let before =
        pass::map_scores(rows, model, poll, count, |_, scores, out| out.copy_from_slice(scores))?;
    pass::map_scores(rows, probe, poll, 1, |block, after, holds| {
        let before = &before[block.start * count..block.end * count];
        let [before, after] =
            [before, after].map(|scores| head.hessians(rows, block.clone(), scores, false));
        for (holds, (before, after)) in holds.iter_mut().zip(before.parts().zip(after.parts())) {
            *holds =
                f64::from(before.zip(after).all(|(before, after)| {
                    before == 0.0 || (0.5..=2.0).contains(&(after / before))
                }));
        }
    })
}

/// About `budget` positions, drawn in proportion to weight times size, each with its weight over
/// its chance. Also tells whether none was left out.
fn sample(rows: &Rows<'_>, sizes: &[f64], budget: usize) -> (Vec<(usize, f64)>, bool) {
    let importance = |position: usize| rows.weight(position) * sizes[position].abs();
    let totals = total(rows.scan(|chunk| {
        let count = sizes[chunk.clone()].iter().filter(|&&size| size != 0.0).count();
        vec![count as f64, chunk.map(importance).sum()]
    }));
    let rate = if totals[0] > budget as f64 { budget as f64 / totals[1] } else { f64::INFINITY };
    let choose = |position| {
        let chance = rate * importance(position);
        (sizes[position] != 0.0 && (chance >= 1.0 || draw(budget as u64, position) < chance))
            .then(|| (position, rows.weight(position) / chance.min(1.0)))
    };
    (rows.scan(|chunk| chunk.filter_map(choose).collect::<Vec<_>>()).concat(), rate.is_infinite())
}

/// The Hessians of a batch with several scores, a block at a time.
fn hessians(
    rows: &Rows<'_>,
    head: &dyn Head,
    model: &[f64],
    signed: bool,
    (positions, batch): (Range<usize>, &Batch<'_>),
) -> Vec<Hessians> {
    let layout = rows.shape.layout();
    let mut scores = vec![0.0; positions.len() * layout.scores];
    batch.scores(layout, model, &mut scores);
    let blocks = pieces(positions, BLOCK).zip(scores.chunks(BLOCK * layout.scores));
    blocks.map(|(block, scores)| head.hessians(rows, block, scores, signed)).collect()
}

fn accumulate(
    rows: &Rows<'_>,
    work: f64,
    size: usize,
    poll: Poll<'_>,
    add: impl Fn(&mut [f64], Range<usize>) + Sync,
) -> Result<Vec<f64>> {
    let schedule = rows.schedule(work, partial_count(work, size));
    let add = |sums: &mut Vec<f64>, chunk, _: &mut [f64]| add(sums, chunk);
    Ok(total(rows.pool.sweep(&schedule, poll, (&mut [], 0), || accumulator(size), add)?))
}

fn diagonal(
    rows: &Rows<'_>,
    head: &dyn Head,
    model: &[f64],
    signed: bool,
    poll: Poll<'_>,
) -> Result<Vec<f64>> {
    let layout = rows.shape.layout();
    accumulate(rows, 2.0 * cost::pass(rows.shape), 2 * layout.unknowns(), poll, |sums, chunk| {
        let (first, second) = sums.split_at_mut(layout.unknowns());
        if layout.scores == 1 {
            let ((first, mass), (second, _)) = (layout.split_mut(first), layout.split_mut(second));
            return rows.runs(chunk, |run| {
                rows.matrix.add_moments(run.rows, &rows.origin, run.weights, first, second);
                mass[0] += sum(run.weights);
            });
        }
        rows.batches(chunk, rows.shape.is_sparse(), |positions, batch| {
            let blocks = hessians(rows, head, model, signed, (positions.clone(), batch));
            let mut weights: Vec<f64> = blocks.into_iter().flat_map(Hessians::diagonals).collect();
            for (position, row) in positions.zip(weights.chunks_exact_mut(layout.scores)) {
                row.iter_mut().for_each(|entry| *entry *= rows.weight(position));
            }
            batch.add_gradient(layout, &weights, first);
            batch.square();
            batch.add_gradient(layout, &weights, second);
        });
    })
}

fn kronecker(
    rows: &Rows<'_>,
    head: &dyn Head,
    (model, precision): (&[f64], Precision),
    coupled: bool,
    poll: Poll<'_>,
) -> Result<Vec<f64>> {
    /// The rows, for each score, that tell well enough how the scores are coupled.
    const ROWS_PER_SCORE: usize = 60;
    let (layout, products) = (rows.shape.layout(), Products::new(rows, model, precision));
    let stride = (rows.shape.rows / (ROWS_PER_SCORE * layout.scores)).clamp(1, 8);
    let size = layout.unknowns() + if coupled { layout.scores.pow(2) } else { 0 };
    accumulate(rows, cost::pass(rows.shape), size, poll, |sums, chunk| {
        let (first, coupling) = sums.split_at_mut(layout.unknowns());
        products.run(chunk, first, |block, scores| {
            let (hessians, weights) =
                (head.hessians(rows, block.clone(), scores, false), rows.weights(block));
            if coupled {
                hessians.add_to(coupling, weights, stride);
            }
            scores.copy_from_slice(&hessians.diagonals());
            scores
                .chunks_exact_mut(layout.scores)
                .zip(weights)
                .for_each(|(row, &weight)| scale(row, weight));
        });
    })
}

/// The pairs of scores k ≤ l, in the order of the Gram matrices.
pub(super) fn pairs(scores: usize) -> impl Iterator<Item = (usize, usize)> {
    (0..scores).flat_map(move |k| (k..scores).map(move |l| (k, l)))
}

fn full(
    rows: &Rows<'_>,
    head: &dyn Head,
    model: &[f64],
    signed: bool,
    basis: Option<&[f64]>,
    poll: Poll<'_>,
) -> Result<Vec<f64>> {
    let (side, pairs) = (rows.shape.layout().side(), Vec::from_iter(pairs(rows.shape.scores())));
    let work = cost::gram(rows.shape, rows.shape.rows);
    accumulate(rows, work, pairs.len() * side * side, poll, |grams, chunk| {
        rows.batches(chunk, rows.shape.is_sparse() && basis.is_none(), |positions, batch| {
            let weights = gram_weights(rows, head, (model, signed), &pairs, (positions, batch));
            if let Some(basis) = basis {
                batch.transform(MatRef::from_row_major_slice(basis, side, side));
            }
            batch.add_grams(&weights, grams);
        });
    })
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
    const BAND: usize = 32;
    if border.is_empty() {
        return Ok(Vec::new());
    }
    let (count, of_border) = (rows.shape.scores(), self::places(rows.shape, border));
    let bands = Vec::from_iter(pieces(0..border.len(), BAND));
    let curvatures = match count {
        1 => vec![1.0; rows.shape.rows],
        _ => pass::map_scores(rows, model, poll, count, |block, scores, curvatures| {
            curvatures.copy_from_slice(&head.hessians(rows, block, scores, false).diagonals())
        })?,
    };
    let listed = rows.pool.map(rows.chunks.clone(), |chunk| {
        let mut lists = vec![Vec::new(); bands.len()];
        for position in chunk {
            rows.matrix.visit(rows.row(position), &rows.origin, &mut |column, x| {
                let line = of_border[column] as usize;
                if line < border.len() {
                    lists[line / BAND].push((line % BAND, position, x));
                }
            });
        }
        lists
    });
    poll()?;
    let mut sums = vec![0.0; border.len() * count * side];
    rows.pool.fill(&bands, &mut sums, count * side, |band, sums| {
        for &(line, position, x) in listed.iter().flat_map(|lists| &lists[band.start / BAND]) {
            let lines = sums[line * count * side..].chunks_exact_mut(side);
            for (line, curvature) in lines.zip(&curvatures[position * count..][..count]) {
                let factor = rows.weight(position) * curvature * x;
                line[side - 1] += factor;
                rows.matrix.visit(rows.row(position), &rows.origin, &mut |column, x| {
                    if let Some(sum) = line.get_mut(places[column] as usize) {
                        *sum += factor * x;
                    }
                });
            }
        }
    });
    Ok(sums)
}

fn blocks(
    rows: &Rows<'_>,
    head: &dyn Head,
    model: &[f64],
    (places, side): (&[u32], usize),
    poll: Poll<'_>,
) -> Result<Vec<f64>> {
    let shape = rows.shape;
    let pairs: Vec<_> = (0..shape.scores()).map(|k| (k, k)).collect();
    let work = cost::blocks(shape, side, shape.rows);
    accumulate(rows, work, pairs.len() * side * side, poll, |grams, chunk| {
        rows.batches(chunk, shape.is_sparse(), |positions, batch| {
            let weights = gram_weights(rows, head, (model, false), &pairs, (positions, batch));
            batch.keep_columns(places, side);
            batch.add_grams(&weights, grams);
        });
    })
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
    let blocks = &hessians(rows, head, model, signed, (positions, batch));
    let of_pair = |&(k, l)| {
        let entry = move |i: usize| blocks[i / BLOCK].entry(i % BLOCK, k, l);
        weights.iter().enumerate().map(move |(i, weight)| weight * entry(i))
    };
    pairs.iter().flat_map(of_pair).collect()
}
