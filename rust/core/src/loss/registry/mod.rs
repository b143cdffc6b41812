//! Every loss, by name. To add one, write its file beside this one and add its line below.

use std::sync::Arc;

use super::block::{Point, step};
use super::elementary::{exp, ln_1p, sigmoid, small_exprel};
use super::formula::{AnyFormula, Conjugate, Formula, Profile};
use super::polyline::{Knot, Polyline};
use super::stretch::stretched;

/// A loss as the registry lists it.
pub struct Entry {
    /// The name that users give.
    pub name: &'static str,
    /// One sentence with the formula.
    pub summary: &'static str,
    /// The parameters, in the order that `build` takes them.
    pub parameters: &'static [Parameter],
    pub(super) build: fn(&[f64]) -> Arc<dyn AnyFormula>,
}

/// A number that shapes a loss.
pub struct Parameter {
    /// The name that users give.
    pub name: &'static str,
    /// The value when none is given.
    pub default: f64,
    /// If it moves a bounded loss's plateau, the value that makes that begin at a given margin. It is
    /// linear in that margin.
    pub(super) for_plateau: Option<fn(f64) -> f64>,
    /// The valid range, in words.
    pub requirement: &'static str,
    pub(super) accepts: fn(f64) -> bool,
}

/// The factor of [`stretched`], for a bounded loss that has no other parameter to move its plateau.
const STRETCH: Parameter = Parameter {
    name: "stretch",
    default: 1.0,
    for_plateau: Some(|edge| 0.5 * (1.0 - edge)),
    requirement: "from 1 to 100",
    accepts: |factor| (1.0..=100.0).contains(&factor),
};

macro_rules! register {
    ($($loss:ident,)*) => {
        $(mod $loss;)*

        /// All losses: the paper's in the order of its equations, and then others.
        pub static REGISTRY: &[Entry] = &[$($loss::ENTRY),*];
    };
}

register! {
    zero_one,
    square,
    hinge,
    smoothed_hinge,
    squared_hinge,
    exponential,
    logistic,
    piecewise_sigmoid,
    psi,
    ramp,
    symmetric_ramp,
    normalized_sigmoid,
    two_layer,
    logistic_difference,
    smoothed_01,
    auc,
    generalized_cross_entropy,
}
