//! The Jacobi preconditioner, over columns that are centred for each score.

use super::terms::Terms;
use crate::model::Layout;
use crate::objective::Preconditioner;
use crate::risk::context::Context;
use crate::risk::penalty::Penalty;
use crate::vector::vectorised;

/// A matrix that is diagonal once each intercept b is replaced by `b + centre · w`.
pub(in crate::risk) struct Diagonal {
    layout: Layout,
    /// One over each unknown's curvature, or zero if it has none.
    inverse: Vec<f64>,
    /// For each weight, the centre of its column.
    centres: Vec<f64>,
}

fn reciprocal(curvature: f64) -> f64 {
    if curvature >= f64::MIN_POSITIVE { 1.0 / curvature } else { 0.0 }
}

/// The least curvature to credit a weight with: zero unless the weights outnumber `rank`.
///
/// The loss's Hessian then has only `rank` eigenvalues, far above its small diagonal entries. Steps
/// that scale those weights alike stay in the span of the rows, and never meet the other directions.
/// The floor is the mean eigenvalue once the entries above it are counted as equal to it.
fn floor(diagonal: &[f64], rank: usize) -> f64 {
    if diagonal.iter().filter(|&&entry| entry > 0.0).count() <= rank {
        return 0.0;
    }
    let mut floor = f64::INFINITY;
    loop {
        let lower = diagonal.iter().map(|entry| entry.min(floor)).sum::<f64>() / rank.max(1) as f64;
        if !(lower < 0.7 * floor) {
            return lower;
        }
        floor = lower;
    }
}

impl Diagonal {
    /// From the first and second moments of the columns over `rows` rows, weighted by curvature.
    pub fn new(terms: Terms<'_>, mut first: Vec<f64>, rows: usize) -> Self {
        let Penalty { layout, fit_intercept, .. } = terms.context.penalty;
        let mut inverse = first.split_off(layout.unknowns());
        let masses = first.split_off(layout.weights(&inverse).len());
        let (spreads, of_intercepts) = layout.split_mut(&mut inverse);
        for (of_intercept, mass) in of_intercepts.iter_mut().zip(masses) {
            *of_intercept =
                if fit_intercept { reciprocal(mass / terms.weight + terms.damping) } else { 0.0 };
        }
        for ((first, second), of_intercept) in
            first.iter_mut().zip(&mut *spreads).zip(of_intercepts.iter().cycle())
        {
            let centre = *first / terms.weight * of_intercept;
            (*first, *second) = (centre, (*second - *first * centre).max(0.0) / terms.weight);
        }
        let floor = floor(spreads, rows * layout.scores);
        for (column, spreads) in spreads.chunks_exact_mut(layout.scores).enumerate() {
            let added = terms.added(column);
            spreads.iter_mut().for_each(|spread| *spread = reciprocal(spread.max(floor) + added));
        }
        Self { layout, inverse, centres: first }
    }

    /// What typical rows would give if the loss had this curvature everywhere.
    pub fn typical(context: &Context<'_>, curvature: f64) -> Self {
        let nothing = vec![0.0; 2 * context.penalty.layout.unknowns()];
        Self::new(Terms { context, weight: 1.0, damping: curvature }, nothing, 0)
    }

    #[inline(always)]
    fn solve(&self, scores: usize, vector: &mut [f64]) {
        let (weights, intercepts) = self.layout.split_mut(vector);
        let (of_weights, of_intercepts) = self.layout.split(&self.inverse);
        let mut shifts = vec![0.0; scores];
        let known = of_weights.chunks_exact(scores).zip(self.centres.chunks_exact(scores));
        for (w, (inverse, centres)) in weights.chunks_exact_mut(scores).zip(known) {
            for k in 0..scores {
                w[k] = (w[k] - centres[k] * intercepts[k]) * inverse[k];
                shifts[k] += centres[k] * w[k];
            }
        }
        for ((b, inverse), shift) in intercepts.iter_mut().zip(of_intercepts).zip(shifts) {
            *b = *b * inverse - shift;
        }
    }
}

impl Preconditioner for Diagonal {
    fn apply(&self, vector: &mut [f64]) {
        vectorised(
            #[inline(always)]
            || match self.layout.scores {
                // As a constant, the count compiles to a loop of its own.
                1 => self.solve(1, vector),
                scores => self.solve(scores, vector),
            },
        );
        self.layout.centre_scores(vector);
    }
}
