//! A fit: where it starts, on which rows, and with which solver.
//!
//! From the top down: `trainer` and `fit` are the ways in. `search` finds a minimum, from the `starts`
//! or as the `paper` does, through growing `samples`. A `stage` minimises one loss on one set of rows,
//! by a route that the `plan` gives: `kinks`, `dual`, `elastic_net` or `quasisecant`.

mod dual;
mod elastic_net;
mod fit;
mod kinks;
mod memory;
mod paper;
mod path;
mod plan;
mod quasisecant;
mod samples;
mod search;
mod settings;
mod stage;
mod starts;
mod task;
mod trainer;
mod transductive;

pub use fit::{Fit, FitOptions, WarmStart, first_lam, fit, fit_source};
pub use memory::memory;
pub use path::Path;
pub use settings::{Init, Settings, Solver};
pub use trainer::{Classifier, Trainer};
pub use transductive::fit_transductive;
