//! Borrowed rows, dense or CSR, and the kernels that turn weights into scores and residuals into
//! a gradient.

mod batch;
mod columns;
mod dense;
mod influence;
mod kernels;
mod matrix;
mod pool;
mod rotation;
mod rows;
mod sample;
mod sparse;

pub(crate) use batch::Batch;
pub use columns::{Columns, Moments};
pub use dense::Dense;
pub(crate) use matrix::AHEAD;
pub use matrix::{Element, Matrix, Origin};
pub use pool::{Poll, Pool};
pub(crate) use pool::{Schedule, chunk_count, partial_count};
pub(crate) use rotation::Rotation;
pub use rows::{Rows, Shape};
pub(crate) use sample::draw;
pub use sample::sampling_rates;
pub use sparse::{Csr, Index};
