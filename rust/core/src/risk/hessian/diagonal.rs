//! The Jacobi preconditioner, over columns that are centred for each score.

use super::terms::Terms;
use crate::model::Layout;
use crate::objective::Preconditioner;
use crate::risk::context::Context;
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

impl Diagonal {
    /// From the first and second moments of the columns, weighted by curvature.
    pub fn new(terms: Terms<'_>, mut first: Vec<f64>) -> Self {
        let penalty = terms.context.penalty;
        let (layout, mut inverse) = (penalty.layout, first.split_off(penalty.layout.unknowns()));
        let masses = first.split_off(layout.weights(&inverse).len());
        let of_intercepts: Vec<f64> = (masses.iter())
            .map(|mass| {
                if penalty.fit_intercept {
                    reciprocal(mass / terms.weight + terms.damping)
                } else {
                    0.0
                }
            })
            .collect();
        let columns =
            first.chunks_exact_mut(layout.scores).zip(inverse.chunks_exact_mut(layout.scores));
        for (column, (firsts, seconds)) in columns.enumerate() {
            for ((first, second), of_intercept) in
                firsts.iter_mut().zip(seconds).zip(&of_intercepts)
            {
                let centre = *first / terms.weight * of_intercept;
                let spread = (*second - *first * centre).max(0.0) / terms.weight;
                (*first, *second) = (centre, reciprocal(spread + terms.added(column)));
            }
        }
        layout.intercepts_mut(&mut inverse).copy_from_slice(&of_intercepts);
        Self { layout, inverse, centres: first }
    }

    /// What typical rows would give if the loss had this curvature everywhere.
    pub fn typical(context: &Context<'_>, curvature: f64) -> Self {
        let nothing = vec![0.0; 2 * context.penalty.layout.unknowns()];
        Self::new(Terms { context, weight: 1.0, damping: curvature }, nothing)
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
