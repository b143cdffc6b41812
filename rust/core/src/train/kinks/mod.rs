//! Minimises a loss with kinks through a sequence of smooth ones.
//!
//! The `driver` chooses those, and hands each to a smooth solver: the one in `ridge`, that of the
//! elastic net, or that for unlabelled rows.

mod driver;
mod multipliers;
mod ridge;
pub(super) mod working_set;

pub(super) use driver::{CERTIFIED_FRACTION, Driver, EXACT, Level, Minimum, SmoothSolver, bridged};
pub(super) use ridge::QuasiNewton;
