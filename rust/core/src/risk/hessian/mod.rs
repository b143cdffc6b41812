//! Sums of curvature, assembled into matrices that approximate the Hessian, and inverted.

mod block;
mod full;
mod kronecker;
mod terms;

pub(super) use block::Block;
pub(super) use full::Full;
pub(super) use kronecker::Kronecker;
pub(super) use terms::Terms;
