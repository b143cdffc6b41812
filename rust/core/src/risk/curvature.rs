//! The loss's curvature over local rows, from a sample of those that bend.

use std::ops::Range;

use super::multiclass::Joint;
use super::{CurvatureRequest, CurvatureSums, cost};
use crate::data::{Rows, draw, even_chunks};
use crate::error::Result;
use crate::loss::{BLOCK, Block, Loss};
use crate::vector::{accumulator, total};

/// Rows in one matrix product.
const BATCH: usize = 192;
/// Work between two chances to cancel, in the units of the cost model.
const SLICE: f64 = 3e8;
/// Work below which a chunk is not worth a thread.
const LEAST_CHUNK: f64 = 1e5;
/// The most numbers that all partial sums may hold together, unless there are only two.
const PARTIAL_MEMORY: usize = 1 << 21;

pub(super) fn sums(
    rows: &Rows<'_>,
    loss: &Loss,
    model: &[f64],
    margins: &[f64],
    request: CurvatureRequest,
    poll: &dyn Fn() -> Result<()>,
) -> Result<CurvatureSums> {
    let (binary, profile) = (rows.shape.classes == 2, loss.profile());
    let keep_sign = |curvature: f64| if request.signed { curvature } else { curvature.max(0.0) };
    // With many classes the joint margin bends too, wherever the loss has a slope.
    let importance = |span: Range<usize>, block: &mut Block| {
        if profile.pairwise {
            block.curvature[..span.len()].copy_from_slice(&margins[span]);
        } else {
            loss.fill(&margins[span], block);
        }
        for (curvature, slope) in block.curvature.iter_mut().zip(&block.slope) {
            *curvature = if binary { keep_sign(*curvature) } else { curvature.abs() + slope.abs() };
        }
    };
    let (chosen, complete) = choose(rows, request.budget, binary, importance);
    let sums = accumulate(&chosen, request.full, poll, |batch, pairs| {
        if binary {
            return batch.map(|position| chosen.weight(position)).collect();
        }
        let (mut joint, mut block) = (Joint::new(rows.shape.classes), Block::new());
        let mut weights = vec![0.0; pairs.len() * batch.len()];
        chosen.runs(batch.clone(), |run| {
            joint.compute(&chosen, &run, model);
            loss.fill(&joint.margins[..run.positions.len()], &mut block);
            for (&pair, weights) in pairs.iter().zip(weights.chunks_mut(batch.len())) {
                for (i, target) in weights[run.positions.start - batch.start..]
                    .iter_mut()
                    .take(run.weights.len())
                    .enumerate()
                {
                    *target = run.weights[i]
                        * joint.bend(i, pair, block.slope[i], keep_sign(block.curvature[i]));
                }
            }
        });
        weights
    })?;
    Ok(CurvatureSums {
        sums,
        rows: chosen.shape.rows,
        complete: complete && !profile.pairwise && (request.signed || profile.convex),
    })
}

/// Samples about `budget` rows in proportion to their weight times the size of their importance,
/// which `importance` writes over a block's curvature. Also tells whether none was left out.
///
/// A row's weight is divided by its chance and, if `absorb`, multiplied by its importance.
fn choose<'a>(
    rows: &Rows<'a>,
    budget: usize,
    absorb: bool,
    importance: impl Fn(Range<usize>, &mut Block) + Sync,
) -> (Rows<'a>, bool) {
    /// Takes a block's first position, its weights and its importances.
    type Visitor<'v> = &'v mut dyn FnMut(usize, &[f64], &[f64]);
    let blocks = |chunk: Range<usize>, each: Visitor<'_>| {
        let mut block = Block::new();
        for start in chunk.clone().step_by(BLOCK) {
            let span = start..chunk.end.min(start + BLOCK);
            importance(span.clone(), &mut block);
            each(start, rows.weights(span), &block.curvature);
        }
    };
    let mut rate = f64::INFINITY;
    if rows.shape.rows > budget {
        let sums = total(rows.scan(|chunk| {
            let (mut count, mut mass) = (0, 0.0);
            blocks(chunk, &mut |_, weights, sizes| {
                count += sizes[..weights.len()].iter().filter(|&&size| size != 0.0).count();
                mass += weights
                    .iter()
                    .zip(sizes)
                    .map(|(weight, size)| weight * size.abs())
                    .sum::<f64>();
            });
            vec![count as f64, mass]
        }));
        if sums[0] > budget as f64 {
            rate = budget as f64 / sums[1];
        }
    }
    let chosen = rows.scan(|chunk| {
        let mut chosen = Vec::new();
        blocks(chunk, &mut |start, weights, sizes| {
            for (position, (&weight, &size)) in (start..).zip(weights.iter().zip(sizes)) {
                let chance = rate * weight * size.abs();
                if size != 0.0 && (chance >= 1.0 || draw(budget as u64, position) < chance) {
                    chosen.push((
                        position,
                        weight / chance.min(1.0) * if absorb { size } else { 1.0 },
                    ));
                }
            }
        });
        chosen
    });
    (rows.subset(&chosen.concat()), rate.is_infinite())
}

/// Sums Gram matrices or moments. `weigh` gives one weight a row for each listed pair of scores.
fn accumulate(
    rows: &Rows<'_>,
    full: bool,
    poll: &dyn Fn() -> Result<()>,
    weigh: impl Fn(Range<usize>, &[(usize, usize)]) -> Vec<f64> + Sync,
) -> Result<Vec<f64>> {
    let (scores, columns) = (rows.shape.scores(), rows.shape.columns);
    let pairs: Vec<_> = (0..scores)
        .flat_map(|k| (k..if full { scores } else { k + 1 }).map(move |l| (k, l)))
        .collect();
    let each = if full { (columns + 1).pow(2) } else { 2 * columns + 1 };
    let work = if full { cost::gram(rows.shape, rows.shape.rows) } else { cost::pass(rows.shape) };
    let affordable = (PARTIAL_MEMORY / (each * pairs.len())).clamp(2, 16);
    let mut partials = vec![
        accumulator(each * pairs.len());
        1 << ((work / LEAST_CHUNK) as usize).clamp(1, affordable).ilog2()
    ];
    for slice in even_chunks(rows.shape.rows, 1 + (work / SLICE) as usize) {
        poll()?;
        let tasks =
            even_chunks(slice.len(), partials.len()).into_iter().zip(&mut partials).collect();
        rows.pool.map(tasks, |(chunk, sums): (Range<usize>, &mut Vec<f64>)| {
            for start in chunk.clone().step_by(BATCH) {
                let batch = slice.start + start..slice.start + chunk.end.min(start + BATCH);
                let members: Vec<usize> =
                    batch.clone().map(|position| rows.row(position)).collect();
                let weights = weigh(batch, &pairs);
                if full {
                    rows.matrix.add_grams(&members, &rows.origin, &weights, sums);
                    continue;
                }
                for (weights, sums) in weights.chunks(members.len()).zip(sums.chunks_mut(each)) {
                    let (first, rest) = sums.split_at_mut(columns);
                    rows.matrix.add_moments(
                        &members,
                        &rows.origin,
                        weights,
                        first,
                        &mut rest[..columns],
                    );
                    rest[columns] += weights.iter().sum::<f64>();
                }
            }
        });
    }
    Ok(total(partials))
}
