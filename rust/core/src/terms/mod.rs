//! Terms of a table: a weight for each level of one column, or for each cell of a pair of columns.
//!
//! An [`Axis`] numbers a column's values, and two axes span a grid of cells. [`evidence()`] says
//! which grids the labels support, and [`Grids`] turns rows into the features of the chosen ones.

mod evidence;
mod grids;

pub use evidence::{Derivatives, evidence};
pub use grids::{Axis, Grids};
