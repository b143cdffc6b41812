//! Minimises a loss with kinks, such as `hinge` or `ramp`, through a sequence of smoothed losses.
//!
//! The `driver` chooses each smoothed loss, and hands it to a smooth solver: the one in `ridge`,
//! that of the elastic net, or that for unlabelled rows. `multipliers` holds the state of the
//! method of multipliers, and `working_set` restricts the rounds to the rows near a kink.

mod driver;
mod multipliers;
mod ridge;
pub(super) mod working_set;

pub(super) use driver::{CERTIFIED_FRACTION, Driver, EXACT, Level, Minimum, SmoothSolver, bridged};
pub(super) use ridge::QuasiNewton;
