//! A fit: where it starts, on which rows, and with which solver.

mod descent;
mod dual;
mod fit;
mod kinks;
mod memory;
mod plan;
mod settings;
mod sparse;
mod starts;
mod task;
mod transductive;

pub use fit::{Fit, WarmStart, first_lam, fit, fit_source};
pub use memory::memory;
pub use plan::race_rows;
pub use settings::{Init, Settings, Solver};
pub use sparse::Path;
pub use transductive::fit_transductive;
