//! Borrowed rows, dense or CSR, and the kernels that turn weights into scores and residuals into
//! a gradient.

mod batch;
mod columns;
mod covariance;
mod dense;
mod element;
mod gram;
mod influence;
mod kernels;
mod matrix;
mod products;
mod repeats;
mod rotation;
mod row_space;
mod rows;
mod sample;
mod shares;
mod sparse;
mod spread;

pub(crate) use batch::Batch;
pub use columns::{Columns, Moments};
pub(crate) use covariance::Axes;
pub use covariance::Covariance;
pub use dense::Dense;
pub use element::Element;
pub(crate) use gram::Grams;
pub(crate) use matrix::AHEAD;
pub use matrix::{Matrix, Origin};
pub use products::Precision;
pub(crate) use products::{Caller, Products, Summed};
pub(crate) use rotation::Rotation;
pub(crate) use row_space::RowSpace;
pub use rows::{Rows, Shape};
pub use sample::sampling_rates;
pub(crate) use sample::{SURVEYED_ROWS, draw};
pub use sparse::{Csr, Index};

pub use crate::parallel::{Poll, Pool};
