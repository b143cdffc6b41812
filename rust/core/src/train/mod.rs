//! Training: minimises the mean loss plus the penalty, choosing the start, the rows and the solver.
//!
//! A fit flows through these files:
//!
//! 1. `trainer` wraps ndarray views as rows. `fit` checks the `settings`, centres the columns,
//!    reads the rows once for their moments, and at the end assembles the result.
//! 2. `plan` chooses the sample sizes, the tolerances and the solvers from the shape of the data.
//! 3. `path` passes on a warm start or the model of the previous λ, if there is one.
//! 4. `search` otherwise picks a start: zero or a constant model for a convex loss, the best of the
//!    `starts` for a bounded one, or the start that the `paper` prescribes. It solves growing
//!    `samples` of the rows, and then all rows.
//! 5. A `stage` is one of those sets of rows. It minimises a `task` (a loss and a tolerance) by
//!    L-BFGS if the loss is smooth, by smoothing its `kinks`, through its `dual`, by proximal
//!    Newton steps under an `elastic_net`, or by the `quasisecant` method.
//!
//! `transductive` is a separate entry point, for rows of which some have no label. `memory`
//! estimates the size of a fit before it runs.
//!
//! Words used throughout:
//!
//! - A *descent* is one minimisation of one loss on one set of rows. Its *end* is the model
//!   reached.
//! - A *pass* reads every row once. The *unknowns* are the weights and the intercepts.
//! - A *route* is one of the methods in step 5.
//! - A *rough* descent needs no confirmation that it has converged. A *certified* one ends only on
//!   a duality gap, its *certificate*.
//! - A *kink* is a margin at which the loss's slope is discontinuous, and a *jump* one at which its
//!   value is. A *bridge* is the straight line that replaces a jump to make the loss continuous.
//! - The *plateau* is the range of very wrong margins over which a bounded loss is flat.

mod dual;
mod elastic_net;
mod fit;
mod kinks;
mod memory;
mod paper;
mod path;
mod plan;
mod quasisecant;
mod saddle;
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
