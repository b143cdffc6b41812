//! Minimisers that know nothing of rows or losses. They see only an
//! [`Objective`](crate::objective::Objective), or for proximal Newton a `Composite`.
//!
//! - `quasi_newton`: preconditioned L-BFGS, for a smooth objective.
//! - `proximal`: proximal Newton, for a smooth loss plus an L1 penalty or sign constraints.
//! - `quasisecant`: the quasisecant method, for nonsmooth and nonconvex functions.
//! - `stationary`: L-BFGS on the intercepts alone, for duality gaps.
//!
//! The other modules are their parts: BFGS updates, the line search, the Cholesky factorisation and
//! the stopping rule.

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
