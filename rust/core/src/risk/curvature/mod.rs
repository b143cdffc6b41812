//! The loss's curvature in the model, summed over a choice of rows in memory.

mod forms;

use std::ops::Range;

pub(super) use forms::pairs;
use serde::{Deserialize, Serialize};

use super::pass;
use crate::data::{Poll, Precision, Rows, Summed, draw};
use crate::error::Result;
use crate::head::Head;
use crate::parallel;
use crate::vector::total;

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
    /// Σ z ⊗ diag H alone, in this precision.
    Centres(Precision),
    /// The Gram matrix Σ H_kl z zᵀ for each pair of scores k ≤ l.
    Full,
    /// The Gram matrix Σ H_kk z zᵀ for each score k, in these ascending `columns` and the 1. Then,
    /// for each column of the `border` and each score, the line that it would add to that matrix.
    Blocks { columns: Vec<usize>, border: Vec<usize> },
    /// As `Full`, in these ascending `columns` and the 1.
    Among { columns: Vec<usize> },
}

/// Which rows to sum over. With one score, those without curvature are never read.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) enum Selection {
    /// Every row. The diagonal and the centres are summed so, and no other form is.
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
    let is_by_column = matches!(request.form, Form::Diagonal | Form::Centres(_));
    debug_assert_eq!(is_by_column, matches!(request.rows, Selection::All));
    if is_by_column && rows.shape.scores() == 1 {
        let sizes = sizes(rows, head, (model, scores), request.signed, poll)?;
        let count = |chunk: Range<usize>| sizes[chunk].iter().filter(|&&size| size != 0.0).count();
        let (sums, rows) =
            (forms::weighted_moments(rows, &sizes, poll)?, rows.scan(count).iter().sum());
        return Ok(CurvatureSums { sums, rows, complete: false });
    }
    let (signed, subset) = (request.signed, choose(rows, head, (model, scores), request, poll)?);
    let (chosen, complete) =
        subset.as_ref().map_or((rows, true), |(rows, complete)| (rows, *complete));
    let sums = match &request.form {
        Form::Count => Vec::new(),
        Form::Diagonal => forms::diagonal(
            chosen,
            head,
            (model, scores),
            (Summed::WithSquares, Precision::Double),
            poll,
        )?,
        Form::Centres(precision) => {
            forms::diagonal(chosen, head, (model, scores), (Summed::Rows, *precision), poll)?
        }
        Form::Full => forms::full(chosen, head, model, signed, poll)?,
        Form::Among { columns } => {
            let pairs = Vec::from_iter(pairs(rows.shape.scores()));
            forms::among(chosen, head, model, (columns, &pairs), poll)?
        }
        Form::Blocks { columns, border } => {
            forms::blocks(chosen, head, model, (columns, border), poll)?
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
            let curved =
                rows.select(|position| (here[position] != 0.0).then(|| rows.weight(position)));
            let mut kept: Vec<_> = curved.into_iter().step_by(*stride).collect();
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
        parallel::each(&mut chosen, (1, 2), |_, chosen| {
            chosen.iter_mut().for_each(|(position, weight)| *weight *= here[*position])
        });
    }
    drop(here);
    // Only rows with several scores are shown to the head again.
    let chosen = if rows.shape.scores() == 1 { rows.subset(&chosen) } else { rows.part(&chosen) };
    Ok(Some((chosen, complete)))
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
    let chance = |position| rate * importance(position);
    let chosen = rows.select_drawn(
        |position| !(chance(position) < draw(budget as u64, position)) & (sizes[position] != 0.0),
        |position| rows.weight(position) / chance(position).min(1.0),
    );
    (chosen, rate.is_infinite())
}
