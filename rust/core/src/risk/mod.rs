//! Rows, a loss and a penalty, joined into an objective.
//!
//! A *model* is a flat vector that holds, for each score, the weights and then the intercept.

mod binary;
mod cost;
mod curvature;
mod multiclass;
mod pairwise;
mod partitioned;
mod penalty;
mod regularised;
mod scores;
mod source;
mod tally;

pub(crate) use pairwise::balanced_intercept;
pub use partitioned::{Ask, Partitioned, Question};
pub(crate) use penalty::{Affine, Problem};
pub(crate) use regularised::{MOST_FULL, Risk};
pub use scores::{evaluate, scores};
pub use source::{CurvatureRequest, CurvatureSums, RowSource, Sums};
