//! Heads: from the scores and the targets of rows to the loss, and its derivatives in the scores.
//!
//! A head never sees X, the weights of the model or the penalty.

mod binary;
mod interface;
mod joint;
mod pairwise;
mod soft;
mod supervision;

pub use interface::{Head, Hessians, Support, Tally};
pub(crate) use pairwise::balanced_intercept;
pub(crate) use supervision::UNDECIDED;

use std::ops::Range;
use std::sync::Arc;

use crate::data::Rows;
use crate::loss::{Conjugate, Loss};

/// The head that applies `loss` to the targets of rows like these.
pub fn for_rows(loss: Loss, rows: &Rows<'_>) -> Box<dyn Head> {
    let profile = loss.profile();
    if profile.pairwise {
        Box::new(pairwise::Pairwise { loss })
    } else if rows.shape.classes == 2 {
        Box::new(binary::Binary(loss))
    } else if !rows.is_soft() {
        Box::new(joint::Joint(loss))
    } else if profile.conjugate == Some(Conjugate::Logistic) {
        Box::new(soft::SoftLogistic(joint::Joint(loss)))
    } else {
        Box::new(soft::Soft { loss })
    }
}

/// The head for rows like these of which some, by matrix row, have no label. Their cost has its
/// kinks smoothed over `mu`.
pub(crate) fn transductive(
    loss: Loss,
    is_unlabelled: Arc<[bool]>,
    mu: f64,
    rows: &Rows<'_>,
) -> Box<dyn Head> {
    let supervision = supervision::Transductive::new(loss, is_unlabelled, mu);
    match rows.shape.classes {
        2 => Box::new(binary::Binary(supervision)),
        _ => Box::new(joint::Joint(supervision)),
    }
}

/// Writes the [margins](Rows::margins_per_row) of a block of labelled rows.
pub(crate) fn margins(
    rows: &Rows<'_>,
    positions: Range<usize>,
    scores: &[f64],
    output: &mut [f64],
) {
    if rows.is_soft() {
        return soft::class_margins(rows, positions, scores, output);
    }
    if rows.shape.classes == 2 {
        let signed = positions.zip(scores).map(|(position, score)| rows.sign(position) * score);
        return output.iter_mut().zip(signed).for_each(|(margin, t)| *margin = t);
    }
    let found = joint::margins(&rows.labels[positions], rows.shape.classes, &mut scores.to_vec());
    output.copy_from_slice(&found.margins[..output.len()]);
}

#[cfg(test)]
mod tests;
