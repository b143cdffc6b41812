//! An [`Evaluator`] as the solvers see it.

use super::cache::ScoreCache;
use super::context::LOGISTIC_CURVATURE;
use super::evaluator::Evaluator;
use super::hessian::Block;
use super::regularised::Risk;
use super::{certificate, pass, preconditioning};
use crate::data::Precision;
use crate::error::Result;
use crate::head;
use crate::loss::Loss;
use crate::objective::{
    Assessment, Certificate, Iterate, Line, Objective, Preconditioned, Preconditioner, ROUNDING,
    Smooth,
};
use crate::vector::{difference, moved};

/// The least μ of a local scaling. A narrower one would miss rows that the next step takes to a kink.
const NARROWEST: f64 = 1e-4;
/// The curvature that it adds to every row, as a fraction of the value, since few rows may have any.
const DAMPING: f64 = 1e-3;

impl Objective for Evaluator<'_> {
    fn evaluate(&self, x: Vec<f64>) -> Result<Iterate> {
        let sums = self.pass(&x)?.sums;
        Ok(self.risk.iterate(x, &sums))
    }

    fn evaluate_between(&self, from: &[f64], to: &[f64], step: f64) -> Result<Iterate> {
        let x = moved(from, step, &difference(to, from));
        let sums = self.pass_between(&x, [from, to], step)?.sums;
        Ok(self.risk.iterate(x, &sums))
    }

    fn stepped(&self, to: &Iterate) -> Result<bool> {
        Ok(self.context.monitor.step(to.value))
    }

    fn rounding(&self) -> f64 {
        match self.risk.precision {
            Precision::Single => 0.5 * f64::from(f32::EPSILON),
            Precision::Double => ROUNDING,
        }
    }

    /// Scores are linear in the model, so those at the two ends give all others.
    fn line(&self, from: &[f64], to: &[f64]) -> Result<Option<Line<'_>>> {
        let Some(rows) = self.risk.source.local().filter(|_| self.keeps_scores()) else {
            return Ok(None);
        };
        let (start, end) = (self.scores(from)?, self.scores(to)?);
        let [constant, linear, quadratic] = self.risk.parabola(from, to);
        Ok(Some(Box::new(move |step| {
            let (risk, poll) = (&self.risk, || self.context.monitor.poll());
            let (value, slope) = pass::along(rows, &*risk.head, (&start, &end), step, &poll)?;
            Ok((
                value / risk.weight + constant + step * (linear + step * quadratic),
                slope / risk.weight + linear + 2.0 * step * quadratic,
            ))
        })))
    }

    /// Alternates between the Gram matrix, which outliers can dominate, and typical spreads.
    fn scaling(&self, attempt: usize) -> Result<Box<dyn Preconditioner>> {
        if attempt % 2 == 1 {
            return Ok(Box::new(Block::typical(self.context, LOGISTIC_CURVATURE)));
        }
        // At zero, the logistic loss has the same curvature in every row.
        let head = head::for_rows(Loss::new("logistic", &[])?, self.risk.source.in_memory());
        let (risk, cache) = (Risk { head, ..self.risk }, &ScoreCache::default());
        let logistic = Evaluator { risk, cache, context: self.context };
        let zero = vec![0.0; self.shape().unknowns()];
        Ok(preconditioning::build(&logistic, &zero, 1, 1e-12)?.inverse)
    }

    /// The curvature of the loss with its kinks smoothed. Steps then run along the kinks that are near.
    fn local_scaling(&self, at: &Iterate, attempt: usize) -> Result<Box<dyn Preconditioner>> {
        if at.x.iter().all(|&entry| entry == 0.0) {
            return self.scaling(0);
        }
        let mu = NARROWEST.max(0.5_f64.powf(1.0 + attempt as f64));
        let head =
            head::for_rows(self.risk.head.loss().resmoothed(mu), self.risk.source.in_memory());
        let smooth = Evaluator { risk: Risk { head, ..self.risk }, ..*self };
        Ok(preconditioning::build(&smooth, &at.x, 1, DAMPING * at.value.min(1.0))?.inverse)
    }
}

impl Smooth for Evaluator<'_> {
    fn precondition(&self, at: &Iterate, effort: usize) -> Result<Preconditioned> {
        preconditioning::build(self, &at.x, effort, preconditioning::damping(self, at))
    }

    /// Only a linear term that stands in for other rows can take a risk below zero.
    fn is_unbounded(&self, value: f64) -> bool {
        self.risk.frozen.is_some() && value < 0.0
    }

    fn assess(&self, at: &Iterate) -> Result<Assessment> {
        certificate::assess(self, at)
    }

    fn certify(
        &self,
        at: &Iterate,
        decrement: f64,
        limit: f64,
        budget: f64,
    ) -> Result<Certificate> {
        certificate::certify(self, at, decrement, limit, budget)
    }
}
