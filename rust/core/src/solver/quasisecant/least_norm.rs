//! The point of least norm in a convex hull.
//!
//! Minimises aᵀGa over weights a ≥ 0 with Σa = 1, where G is the Gram matrix of the vectors, by the
//! algorithm of Wolfe, "Finding the nearest point in a polytope", Mathematical Programming 11
//! (1976). Wolfe's *corral* is the set of vectors that may have positive weight.

use faer::linalg::solvers::Solve;
use faer::{Mat, Side};
use ndarray::ArrayView2;

/// The convex weights of the shortest point in the hull of vectors with the Gram matrix `gram`.
pub fn least_norm(gram: ArrayView2<'_, f64>) -> Vec<f64> {
    let mut weights = vec![0.0; gram.nrows()];
    if let Some(shortest) = argmin(gram.diag().iter().copied()) {
        weights[shortest] = 1.0;
        improve(gram, &mut weights);
    }
    weights
}

/// Moves any convex `weights` to those of the shortest point. Each round, Wolfe's major cycle, adds
/// to the corral the vector whose inner product with the current point is least.
pub(super) fn improve(gram: ArrayView2<'_, f64>, weights: &mut Vec<f64>) {
    let norm_and_products = |weights: &[f64]| {
        let products: Vec<f64> = gram
            .rows()
            .into_iter()
            .map(|row| row.iter().zip(weights).map(|(g, a)| g * a).sum())
            .collect();
        (crate::vector::dot(&products, weights), products)
    };
    *weights = minor_cycle(gram, weights.clone(), None);
    let (mut norm, mut products) = norm_and_products(weights);
    while let Some(entering) = argmin(products.iter().copied()) {
        if !(products[entering] < norm) || weights[entering] > 0.0 {
            return;
        }
        let next = minor_cycle(gram, weights.clone(), Some(entering));
        let (next_norm, next_products) = norm_and_products(&next);
        // The norm falls in exact arithmetic. Insisting on it ends the loop at rounding level.
        if !(next_norm < norm) {
            return;
        }
        (*weights, norm, products) = (next, next_norm, next_products);
    }
}

/// Wolfe's minor cycle. It moves `weights` towards the shortest point in the affine hull of the
/// vectors with positive weight and `entering`, and drops each vector whose weight reaches zero on
/// the way.
fn minor_cycle(
    gram: ArrayView2<'_, f64>,
    mut weights: Vec<f64>,
    entering: Option<usize>,
) -> Vec<f64> {
    let mut corral: Vec<usize> =
        (0..weights.len()).filter(|&i| weights[i] > 0.0).chain(entering).collect();
    while let Some(target) = affine_minimum(gram, &corral) {
        let step_to_zero =
            |(&i, &to): (&usize, &f64)| if to < 0.0 { weights[i] / (weights[i] - to) } else { 1.0 };
        let steps_to_zero: Vec<f64> = corral.iter().zip(&target).map(step_to_zero).collect();
        let Some(blocking) = argmin(steps_to_zero.iter().copied()) else { break };
        for (&i, to) in corral.iter().zip(&target) {
            weights[i] = (weights[i] + steps_to_zero[blocking] * (to - weights[i])).max(0.0);
        }
        if steps_to_zero[blocking] >= 1.0 {
            break;
        }
        weights[corral.remove(blocking)] = 0.0;
    }
    weights
}

/// The weights of the shortest point in the affine hull of the `corral`, or `None` if the solve
/// fails. They sum to 1, and are proportional to (G + c·11ᵀ)⁻¹·1 for any c > 0.
fn affine_minimum(gram: ArrayView2<'_, f64>, corral: &[usize]) -> Option<Vec<f64>> {
    /// The factor on the diagonal that lets the factorisation succeed when the vectors are affinely
    /// dependent up to rounding.
    const DIAGONAL_INFLATION: f64 = 1.0 + 8.0 * f64::EPSILON;
    let size = corral.len();
    if size == 1 {
        return Some(vec![1.0]);
    }
    let c = corral.iter().map(|&i| gram[(i, i)]).fold(f64::INFINITY, f64::min);
    let system = Mat::from_fn(size, size, |a, b| {
        (gram[(corral[a], corral[b])] + c) * if a == b { DIAGONAL_INFLATION } else { 1.0 }
    });
    let solution = system.llt(Side::Lower).ok()?.solve(Mat::<f64>::ones(size, 1));
    let sum = solution.sum();
    (sum > 0.0 && sum.is_finite()).then(|| solution.col(0).iter().map(|a| a / sum).collect())
}

fn argmin(values: impl Iterator<Item = f64>) -> Option<usize> {
    values.enumerate().min_by(|a, b| a.1.total_cmp(&b.1)).map(|(i, _)| i)
}
