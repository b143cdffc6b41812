//! Minimisers that see only an [`Objective`](crate::objective::Objective).

mod bfgs;
mod cholesky;
pub(crate) mod line;
pub(crate) mod proximal;
pub(crate) mod quasi_newton;
mod quasisecant;
mod stationary;
mod stopping;

pub(crate) use bfgs::InverseHessian;
pub(crate) use cholesky::Cholesky;
pub(crate) use quasi_newton::pair_count;
pub(crate) use quasisecant::approach;
pub use quasisecant::{Method, least_norm, minimize};
pub(crate) use stationary::stationary_point;
pub(crate) use stopping::{CERTIFIED_MULTIPLE, ConvergenceCheck, Rule, SLACK_FRACTION};
pub use stopping::{Stop, Tolerance};
