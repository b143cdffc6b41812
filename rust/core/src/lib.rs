//! Linear classifiers with bounded losses, trained by the quasisecant method.

pub mod data;
mod error;
pub mod loss;
mod monitor;
pub mod objective;
pub mod risk;
pub mod solver;
pub mod train;
mod vector;

pub use error::{Error, Result};
pub use monitor::{Progress, Watcher};
