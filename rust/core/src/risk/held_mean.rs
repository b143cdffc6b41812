//! An objective on the models that give one point the same scores as the start does.
//!
//! The point is the mean of some rows, so their mean scores are held. The constraint is linear: a
//! step in the weights is made good by one in the intercepts. With Π the map that does so, the
//! gradient is Πᵀg and the preconditioner ΠPΠᵀ, and every step of a descent then stays feasible.

use std::rc::Rc;

use super::evaluator::Evaluator;
use crate::error::Result;
use crate::model::Layout;
use crate::objective::{
    Assessment, Certificate, Fidelity, Iterate, Line, Objective, Preconditioned, Preconditioner,
    Smooth,
};
use crate::vector::add_scaled;

/// The map Π.
#[derive(Clone)]
pub(crate) struct Projection {
    pub layout: Layout,
    /// Relative to the origin of the rows.
    pub point: Rc<[f64]>,
}

impl Projection {
    fn apply(&self, step: &mut [f64]) {
        self.layout.intercepts_mut(step).fill(0.0);
        self.layout.move_origin(step, -1.0, &self.point);
    }

    fn apply_transposed(&self, gradient: &mut [f64]) {
        let (weights, intercepts) = self.layout.split_mut(gradient);
        for (weights, at) in weights.chunks_exact_mut(intercepts.len()).zip(&*self.point) {
            add_scaled(weights, -at, intercepts);
        }
        intercepts.fill(0.0);
    }
}

impl Preconditioner for (Projection, Box<dyn Preconditioner>) {
    fn apply(&self, vector: &mut [f64]) {
        let (projection, inverse) = self;
        projection.apply_transposed(vector);
        inverse.apply(vector);
        projection.apply(vector);
    }
}

pub(crate) struct HeldMean<'a> {
    pub free: Evaluator<'a>,
    pub projection: &'a Projection,
}

impl Objective for HeldMean<'_> {
    fn evaluate(&self, x: Vec<f64>) -> Result<Iterate> {
        let mut at = self.free.evaluate(x)?;
        self.projection.apply_transposed(&mut at.subgradient);
        Ok(at)
    }

    fn stepped(&self, to: &Iterate) -> Result<bool> {
        self.free.stepped(to)
    }

    fn rounding(&self) -> f64 {
        self.free.rounding()
    }

    fn line(&self, from: &[f64], to: &[f64]) -> Result<Option<Line<'_>>> {
        self.free.line(from, to)
    }
}

impl Smooth for HeldMean<'_> {
    /// ΠPΠᵀ is not the inverse of the constrained Hessian, even if P is that of the free one.
    fn precondition(&self, at: &Iterate, effort: usize) -> Result<Preconditioned> {
        let Preconditioned { inverse, cost, .. } = self.free.precondition(at, effort)?;
        let inverse = Box::new((self.projection.clone(), inverse));
        Ok(Preconditioned { inverse, fidelity: Fidelity::Structured, cost })
    }

    fn assess(&self, at: &Iterate) -> Result<Assessment> {
        self.free.assess(at)
    }

    /// A Newton step of the free objective says nothing of the constrained minimum.
    fn certify(&self, _: &Iterate, _: f64, _: f64, _: f64) -> Result<Certificate> {
        Ok(Certificate::Failed)
    }
}
