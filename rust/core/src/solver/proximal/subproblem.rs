//! The subproblem of a proximal Newton step: minimise gᵀd + ½·dᵀBd + penalty(x + d) over the step
//! d, for the loss's gradient g and the damped metric B. No row of X is read.
//!
//! Coordinate descent finds which weights are zero. A *sweep* updates each unknown once. Sweeps are
//! slow where columns are correlated, so under a dense metric they alternate with Newton steps on
//! the nonzero weights.

use super::metric::{Hessian, MOST_PAIRS, Metric};
use super::{Point, Term};
use crate::solver::Cholesky;
use crate::vector::{add_scaled, dot, sum, vectorised};

/// Under a dense metric, which is worth a close solution, the sweeps end when one gains less than
/// this fraction of the total decrease so far.
const DENSE_PRECISION: f64 = 1e-4;
/// As [`DENSE_PRECISION`], under a limited-memory metric.
const LIMITED_PRECISION: f64 = 2e-3;
/// The most sweeps under a limited-memory metric.
const MOST_SWEEPS: usize = 15;
/// A factorisation costs about one sweep for every this many unknowns. That many sweeps come before
/// each factorisation, so that the two cost about the same.
const UNKNOWNS_PER_SWEEP: usize = 16;
/// The most factorisations for one subproblem. More would refine a step that the line search then
/// overrules.
const MOST_FACTORISATIONS: usize = 6;
/// The factorisations for one subproblem cover about this many matrix entries at most, but one is
/// always allowed. Under a large metric, a further proximal Newton step costs less than a closer
/// solution.
const FACTORED_ENTRIES: usize = 1 << 20;
/// The sweeps before each factorisation read about this many matrix entries at most, for the same
/// reason as [`FACTORED_ENTRIES`].
const SWEPT_ENTRIES: usize = 1 << 23;

/// The best point found for the subproblem, and how much lower the model plus the penalty is there
/// than at the start.
pub(super) struct Solution {
    pub x: Vec<f64>,
    pub decrease: f64,
}

/// Approximately solves the subproblem at `at`, with `damping` added to the metric's diagonal.
pub(super) fn solve(metric: &Metric, damping: &[f64], terms: &[Term], at: &Point) -> Solution {
    let mut solution = Solution { x: at.x.clone(), decrease: 0.0 };
    match &metric.hessian {
        Hessian::Dense(matrix) => {
            Dense { matrix, damping, terms, slopes: at.gradient.clone() }.solve(&mut solution)
        }
        Hessian::Diagonal(diagonal) => {
            let damped = diagonal.iter().zip(damping).map(|(entry, added)| entry + added).collect();
            solve_limited_memory(metric.unrolled(damped), terms, at, &mut solution)
        }
    }
    solution
}

/// The sum of the decreases that each unknown could gain alone, if its curvature were `scale` times
/// the variance of its column. This estimate does not depend on the metric.
pub(super) fn coordinatewise_decrease(
    spreads: &[f64],
    scale: f64,
    terms: &[Term],
    at: &Point,
) -> f64 {
    let mut solution = Solution { x: at.x.clone(), decrease: 0.0 };
    for (j, &term) in terms.iter().enumerate() {
        solution.coordinate_step(j, term, at.gradient[j], scale * spreads[j]);
    }
    solution.decrease
}

impl Solution {
    /// Minimises over one unknown, given the model's slope and curvature there. Returns its change.
    #[inline(always)]
    fn coordinate_step(&mut self, j: usize, term: Term, slope: f64, curvature: f64) -> f64 {
        let (old, new) = (self.x[j], term.minimiser(slope - curvature * self.x[j], curvature));
        let change = new - old;
        if change == 0.0 || !change.is_finite() {
            return 0.0;
        }
        self.decrease -= change * (slope + 0.5 * curvature * change) + term.rise(old, new);
        self.x[j] = new;
        change
    }
}

/// Coordinate descent in random order, under the diagonal plus low-rank matrix of
/// [`Metric::unrolled`].
fn solve_limited_memory(
    (diagonal, vectors): (Vec<f64>, Vec<Vec<f64>>),
    terms: &[Term],
    at: &Point,
    solution: &mut Solution,
) {
    // `rows[j]` holds entry j of every vector. Rows of a fixed length, padded with zeros, compile
    // to a few SIMD instructions.
    const RANK: usize = 2 * MOST_PAIRS;
    const LANES: usize = 8;
    let signs: [f64; RANK] = std::array::from_fn(|k| [1.0, -1.0][k % 2]);
    let (mut rows, mut curvatures) = (vec![[0.0; RANK]; terms.len()], diagonal.clone());
    for (k, vector) in vectors.iter().enumerate() {
        for ((row, curvature), entry) in rows.iter_mut().zip(&mut curvatures).zip(vector) {
            row[k] = *entry;
            *curvature += signs[k] * entry * entry;
        }
    }
    // Each vector's inner product with the step so far, times the vector's sign.
    let mut products = [0.0; RANK];
    // The order is shuffled, since in a fixed order a few directions of high curvature make
    // coordinate descent crawl.
    let (mut order, mut rng) = (Vec::from_iter(0..terms.len()), fastrand::Rng::with_seed(0));
    for _ in 0..MOST_SWEEPS {
        let before = solution.decrease;
        rng.shuffle(&mut order);
        vectorised(
            #[inline(always)]
            || {
                for &j in order.iter().filter(|&&j| curvatures[j] > 0.0) {
                    let row = &rows[j];
                    let mut lanes = [0.0; LANES];
                    for k in 0..RANK {
                        lanes[k % LANES] += row[k] * products[k];
                    }
                    let low_rank_slope = sum(&lanes);
                    let slope =
                        at.gradient[j] + diagonal[j] * (solution.x[j] - at.x[j]) + low_rank_slope;
                    let change = solution.coordinate_step(j, terms[j], slope, curvatures[j]);
                    if change != 0.0 {
                        for k in 0..RANK {
                            products[k] += change * signs[k] * row[k];
                        }
                    }
                }
            },
        );
        if !(solution.decrease - before > LIMITED_PRECISION * solution.decrease) {
            return;
        }
    }
}

/// The subproblem under a dense metric.
struct Dense<'a> {
    matrix: &'a [f64],
    damping: &'a [f64],
    terms: &'a [Term],
    /// The gradient of the model, without the penalty, at the solution so far.
    slopes: Vec<f64>,
}

impl Dense<'_> {
    fn solve(mut self, solution: &mut Solution) {
        let mut factorisations = 0;
        let matrices_within = |entries: usize| entries / self.matrix.len().max(1);
        let most_factorisations = matrices_within(FACTORED_ENTRIES).clamp(1, MOST_FACTORISATIONS);
        let sweeps =
            2 + (self.terms.len() / UNKNOWNS_PER_SWEEP).min(matrices_within(SWEPT_ENTRIES));
        while factorisations < most_factorisations {
            for _ in 0..sweeps {
                let before = solution.decrease;
                self.sweep(solution);
                if !(solution.decrease - before > DENSE_PRECISION * solution.decrease) {
                    return;
                }
            }
            factorisations += 1;
            while self.newton(solution) && factorisations < most_factorisations {
                factorisations += 1;
            }
        }
    }

    fn row(&self, j: usize) -> &[f64] {
        &self.matrix[j * self.terms.len()..][..self.terms.len()]
    }

    /// Updates the model's gradient `slopes` for a `change` of unknown `j`.
    #[inline(always)]
    fn add_gradient_change(&self, j: usize, change: f64, slopes: &mut [f64]) {
        slopes.iter_mut().zip(self.row(j)).for_each(|(slope, entry)| *slope += change * entry);
        slopes[j] += change * self.damping[j];
    }

    fn sweep(&mut self, solution: &mut Solution) {
        let mut slopes = std::mem::take(&mut self.slopes);
        vectorised(
            #[inline(always)]
            || {
                for (j, &term) in self.terms.iter().enumerate() {
                    let curvature = self.row(j)[j].max(0.0) + self.damping[j];
                    let change = solution.coordinate_step(j, term, slopes[j], curvature);
                    if change != 0.0 {
                        self.add_gradient_change(j, change, &mut slopes);
                    }
                }
            },
        );
        self.slopes = slopes;
    }

    /// A Newton step on the active weights: those that are nonzero, or whose penalty has no kink at
    /// zero. Returns whether the step set any of them to zero.
    fn newton(&mut self, solution: &mut Solution) -> bool {
        let (terms, x) = (self.terms, solution.x.clone());
        let active = Vec::from_iter((0..x.len()).filter(|&j| x[j] != 0.0 || !terms[j].is_kinked()));
        let mut square = Vec::with_capacity(active.len() * active.len());
        for (place, &j) in active.iter().enumerate() {
            square.extend(active.iter().map(|&other| self.row(j)[other]));
            square[place * (active.len() + 1)] += self.damping[j] + 2.0 * terms[j].l2;
        }
        let Some(factor) =
            (!active.is_empty()).then(|| Cholesky::of_semidefinite(&square)).flatten()
        else {
            return false;
        };
        let mut step =
            Vec::from_iter(active.iter().map(|&j| -self.slopes[j] - terms[j].slope(x[j])));
        factor.solve(&mut step);

        // The step length at which each weight would reach a kink at zero, where it then stays.
        let length_to_zero =
            |(&j, step): (&usize, &f64)| match terms[j].is_kinked() && x[j] * step < 0.0 {
                true => -x[j] / step,
                false => f64::INFINITY,
            };
        let lengths_to_zero = Vec::from_iter(active.iter().zip(&step).map(length_to_zero));
        let first_zero = lengths_to_zero.iter().copied().fold(1.0, f64::min);
        // The model is sure to fall until the first weight reaches zero. Longer steps are tried
        // before that one, since they may set many weights to zero at once.
        let longer = [1.0, 0.3, 0.1].into_iter().filter(|&length| length > first_zero);
        for length in longer.chain([first_zero]) {
            let (mut end, mut gradient_change, mut rise) = (x.clone(), vec![0.0; x.len()], 0.0);
            for ((&j, step), &length_to_zero) in active.iter().zip(&step).zip(&lengths_to_zero) {
                end[j] = if length_to_zero <= length { 0.0 } else { x[j] + length * step };
                self.add_gradient_change(j, end[j] - x[j], &mut gradient_change);
                rise += terms[j].rise(x[j], end[j]);
            }
            let change = Vec::from_iter(end.iter().zip(&x).map(|(end, x)| end - x));
            rise += dot(&change, &self.slopes) + 0.5 * dot(&change, &gradient_change);
            if rise < 0.0 {
                add_scaled(&mut self.slopes, 1.0, &gradient_change);
                *solution = Solution { x: end, decrease: solution.decrease - rise };
                return first_zero < 1.0;
            }
        }
        false
    }
}
