#![doc = include_str!("../README.md")]

pub mod data;
mod error;
pub mod head;
pub mod loss;
pub mod model;
mod monitor;
pub mod objective;
pub mod parallel;
pub mod risk;
pub mod solver;
pub mod terms;
mod thresholds;
pub mod train;
mod vector;

pub use error::{Error, Result};
pub use loss::Loss;
pub use monitor::{Progress, StageName, Watcher};
pub use thresholds::Thresholds;
pub use train::{Classifier, Trainer};
