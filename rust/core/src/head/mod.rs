//! Heads: from the scores and the targets of rows to the loss, and its derivatives in the scores.
//!
//! A head never sees X, the weights of the model or the penalty.

mod binary;
mod interface;
mod joint;
mod pairwise;

pub use interface::{Head, Hessians, Tally};
pub(crate) use joint::joint_margins;
pub(crate) use pairwise::balanced_intercept;

use crate::loss::Loss;

/// The head that applies `loss` to labels of this many classes.
pub fn for_labels(loss: Loss, classes: usize) -> Box<dyn Head> {
    if loss.profile().pairwise {
        Box::new(pairwise::Pairwise { loss })
    } else if classes == 2 {
        Box::new(binary::Binary { loss })
    } else {
        Box::new(joint::Joint { loss })
    }
}

#[cfg(test)]
mod tests;
