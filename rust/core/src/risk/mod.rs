//! Rows, a head and a penalty, joined into an objective.

mod as_objective;
mod cache;
mod certificate;
mod context;
pub(crate) mod cost;
mod curvature;
mod evaluator;
mod held_mean;
mod hessian;
mod memory;
mod partitioned;
mod pass;
mod penalty;
mod preconditioning;
mod predict;
mod problem;
mod regularised;
mod source;
mod statistics;

pub(crate) use context::Context;
pub use curvature::{CurvatureRequest, CurvatureSums};
pub(crate) use evaluator::Evaluator;
pub(crate) use held_mean::{HeldMean, Projection};
pub(crate) use hessian::MOST_FULL;
pub(crate) use memory::memory;
pub use partitioned::{Ask, Partitioned, Question};
pub use pass::{PassOptions, Sums};
pub(crate) use penalty::Penalty;
pub(crate) use preconditioning::has_cheap_hessian;
pub use predict::scores;
pub(crate) use problem::Problem;
pub(crate) use regularised::Affine;
pub use regularised::evaluate;
pub use source::RowSource;
pub use statistics::{cross_products, gram};
