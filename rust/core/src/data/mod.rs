//! Borrowed rows, dense or CSR, in `f32` or `f64`, and the vector kernels over them.

mod columns;
mod dense;
mod gram;
mod influence;
mod kernels;
mod matrix;
mod pool;
mod rows;
mod sample;
mod sparse;

pub use columns::{Columns, Moments};
pub use dense::Dense;
pub(crate) use matrix::AHEAD;
pub use matrix::{Element, Matrix, Origin};
pub use pool::Pool;
pub(crate) use pool::{chunk_count, even_chunks};
pub(crate) use rows::Run;
pub use rows::{Rows, Shape};
pub(crate) use sample::draw;
pub use sample::sampling_rates;
pub use sparse::{Csr, Index};
