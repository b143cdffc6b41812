//! The point of least norm in a convex hull.
//!
//! Minimises aᵀGa over a ≥ 0 with Σa = 1, by the algorithm of Wolfe, "Finding the nearest point
//! in a polytope", Mathematical Programming 11 (1976).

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

/// Moves any convex `weights` to those of the shortest point.
pub(super) fn improve(gram: ArrayView2<'_, f64>, weights: &mut Vec<f64>) {
    let measure = |weights: &[f64]| {
        let products: Vec<f64> = gram
            .rows()
            .into_iter()
            .map(|row| row.iter().zip(weights).map(|(g, a)| g * a).sum())
            .collect();
        (crate::vector::dot(&products, weights), products)
    };
    *weights = settle(gram, weights.clone(), None);
    let (mut norm, mut products) = measure(weights);
    while let Some(entering) = argmin(products.iter().copied()) {
        if !(products[entering] < norm) || weights[entering] > 0.0 {
            return;
        }
        let next = settle(gram, weights.clone(), Some(entering));
        let (next_norm, next_products) = measure(&next);
        // The norm falls in exact arithmetic. Insisting on it ends the loop at rounding level.
        if !(next_norm < norm) {
            return;
        }
        (*weights, norm, products) = (next, next_norm, next_products);
    }
}

/// Walks towards the shortest point of the affine hull of the weighted vectors and `entering`,
/// and drops each vector whose weight reaches zero on the way.
fn settle(gram: ArrayView2<'_, f64>, mut weights: Vec<f64>, entering: Option<usize>) -> Vec<f64> {
    let mut corral: Vec<usize> =
        (0..weights.len()).filter(|&i| weights[i] > 0.0).chain(entering).collect();
    while let Some(target) = affine_minimum(gram, &corral) {
        let reach =
            |(&i, &to): (&usize, &f64)| if to < 0.0 { weights[i] / (weights[i] - to) } else { 1.0 };
        let reaches: Vec<f64> = corral.iter().zip(&target).map(reach).collect();
        let Some(blocking) = argmin(reaches.iter().copied()) else { break };
        for (&i, to) in corral.iter().zip(&target) {
            weights[i] = (weights[i] + reaches[blocking] * (to - weights[i])).max(0.0);
        }
        if reaches[blocking] >= 1.0 {
            break;
        }
        weights[corral.remove(blocking)] = 0.0;
    }
    weights
}

/// Weights that sum to 1 are proportional to (G + c·11ᵀ)⁻¹·1 at the minimum, for any c > 0.
fn affine_minimum(gram: ArrayView2<'_, f64>, corral: &[usize]) -> Option<Vec<f64>> {
    /// Lets the factorisation through when the vectors are affinely dependent up to rounding.
    const RIDGE: f64 = 1.0 + 8.0 * f64::EPSILON;
    let size = corral.len();
    if size == 1 {
        return Some(vec![1.0]);
    }
    let lift = corral.iter().map(|&i| gram[(i, i)]).fold(f64::INFINITY, f64::min);
    let system = Mat::from_fn(size, size, |a, b| {
        (gram[(corral[a], corral[b])] + lift) * if a == b { RIDGE } else { 1.0 }
    });
    let solution = system.llt(Side::Lower).ok()?.solve(Mat::<f64>::ones(size, 1));
    let sum = solution.sum();
    (sum > 0.0 && sum.is_finite()).then(|| solution.col(0).iter().map(|a| a / sum).collect())
}

fn argmin(values: impl Iterator<Item = f64>) -> Option<usize> {
    values.enumerate().min_by(|a, b| a.1.total_cmp(&b.1)).map(|(i, _)| i)
}
