//! The minimum of a quadratic model of the loss plus the penalty. No row is read.
//!
//! Coordinate descent finds which weights are zero. It is slow where columns are alike, so under a
//! dense metric it alternates with Newton steps on the weights that are not.

use super::metric::{Hessian, MOST_PAIRS, Metric};
use super::{Point, Term};
use crate::solver::Cholesky;
use crate::vector::{add_scaled, dot, sum, vectorised};

/// Sweeps end when one gains less than this fraction of what all have: under a dense metric, which is
/// worth a close solution, and under a limited one.
const DENSE_PRECISION: f64 = 1e-4;
const LIMITED_PRECISION: f64 = 2e-3;
const MOST_SWEEPS: usize = 15;
/// A factorisation costs about a sweep for each so many unknowns.
const UNKNOWNS_PER_SWEEP: usize = 16;
/// More would solve more closely a model that the line search then overrules.
const MOST_FACTORISATIONS: usize = 6;
/// Under a large metric a further step costs less than a closer solution. So one step factors about this
/// many entries at most, and the sweeps before each factorisation read about this many.
const FACTORED_ENTRIES: usize = 1 << 20;
const SWEPT_ENTRIES: usize = 1 << 23;

/// Where the model is lowest, and by how much it is lower there.
pub(super) struct Solution {
    pub x: Vec<f64>,
    pub decrease: f64,
}

/// `damping` is added to the metric's diagonal.
pub(super) fn solve(metric: &Metric, damping: &[f64], terms: &[Term], at: &Point) -> Solution {
    let mut solution = Solution { x: at.x.clone(), decrease: 0.0 };
    match &metric.hessian {
        Hessian::Dense(matrix) => {
            Dense { matrix, damping, terms, slopes: at.gradient.clone() }.solve(&mut solution)
        }
        Hessian::Diagonal(diagonal) => {
            let damped = diagonal.iter().zip(damping).map(|(entry, more)| entry + more).collect();
            limited(metric.unrolled(damped), terms, at, &mut solution)
        }
    }
    solution
}

/// The sum of what each unknown could gain alone, if its curvature were `scale` times its spread.
pub(super) fn by_coordinates(spreads: &[f64], scale: f64, terms: &[Term], at: &Point) -> f64 {
    let mut solution = Solution { x: at.x.clone(), decrease: 0.0 };
    for (j, &term) in terms.iter().enumerate() {
        solution.relax(j, term, at.gradient[j], scale * spreads[j]);
    }
    solution.decrease
}

impl Solution {
    /// Minimises over one unknown, given the model's slope and curvature there. Returns its change.
    #[inline(always)]
    fn relax(&mut self, j: usize, term: Term, slope: f64, curvature: f64) -> f64 {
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

fn limited(
    (diagonal, vectors): (Vec<f64>, Vec<Vec<f64>>),
    terms: &[Term],
    at: &Point,
    solution: &mut Solution,
) {
    // Lines of one length, padded with zeros, compile to a few vector instructions.
    const RANK: usize = 2 * MOST_PAIRS;
    const LANES: usize = 8;
    let signs: [f64; RANK] = std::array::from_fn(|k| [1.0, -1.0][k % 2]);
    let (mut lines, mut curvatures) = (vec![[0.0; RANK]; terms.len()], diagonal.clone());
    for (k, vector) in vectors.iter().enumerate() {
        for ((line, curvature), entry) in lines.iter_mut().zip(&mut curvatures).zip(vector) {
            line[k] = *entry;
            *curvature += signs[k] * entry * entry;
        }
    }
    // Each vector's product with the step so far, and its sign.
    let mut products = [0.0; RANK];
    // In a fixed order, a few strong directions make the sweeps crawl.
    let (mut order, mut rng) = (Vec::from_iter(0..terms.len()), fastrand::Rng::with_seed(0));
    for _ in 0..MOST_SWEEPS {
        let before = solution.decrease;
        rng.shuffle(&mut order);
        vectorised(
            #[inline(always)]
            || {
                for &j in order.iter().filter(|&&j| curvatures[j] > 0.0) {
                    let line = &lines[j];
                    let mut lanes = [0.0; LANES];
                    for k in 0..RANK {
                        lanes[k % LANES] += line[k] * products[k];
                    }
                    let of_pairs = sum(&lanes);
                    let slope = at.gradient[j] + diagonal[j] * (solution.x[j] - at.x[j]) + of_pairs;
                    let change = solution.relax(j, terms[j], slope, curvatures[j]);
                    if change != 0.0 {
                        for k in 0..RANK {
                            products[k] += change * signs[k] * line[k];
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
        let within = |entries: usize| entries / self.matrix.len().max(1);
        let most = within(FACTORED_ENTRIES).clamp(1, MOST_FACTORISATIONS);
        let sweeps = 2 + (self.terms.len() / UNKNOWNS_PER_SWEEP).min(within(SWEPT_ENTRIES));
        while factorisations < most {
            for _ in 0..sweeps {
                let before = solution.decrease;
                self.sweep(solution);
                if !(solution.decrease - before > DENSE_PRECISION * solution.decrease) {
                    return;
                }
            }
            factorisations += 1;
            while self.newton(solution) && factorisations < most {
                factorisations += 1;
            }
        }
    }

    fn line(&self, j: usize) -> &[f64] {
        &self.matrix[j * self.terms.len()..][..self.terms.len()]
    }

    /// Adds the effect of a `change` of unknown `j` to `slopes`.
    #[inline(always)]
    fn spread(&self, j: usize, change: f64, slopes: &mut [f64]) {
        slopes.iter_mut().zip(self.line(j)).for_each(|(slope, entry)| *slope += change * entry);
        slopes[j] += change * self.damping[j];
    }

    fn sweep(&mut self, solution: &mut Solution) {
        let mut slopes = std::mem::take(&mut self.slopes);
        vectorised(
            #[inline(always)]
            || {
                for (j, &term) in self.terms.iter().enumerate() {
                    let curvature = self.line(j)[j].max(0.0) + self.damping[j];
                    let change = solution.relax(j, term, slopes[j], curvature);
                    if change != 0.0 {
                        self.spread(j, change, &mut slopes);
                    }
                }
            },
        );
        self.slopes = slopes;
    }

    /// A Newton step on the weights that are not held at zero. Returns whether it sent some there.
    fn newton(&mut self, solution: &mut Solution) -> bool {
        let (terms, x) = (self.terms, solution.x.clone());
        let face = Vec::from_iter((0..x.len()).filter(|&j| x[j] != 0.0 || !terms[j].is_kinked()));
        let mut square = Vec::with_capacity(face.len() * face.len());
        for (place, &j) in face.iter().enumerate() {
            square.extend(face.iter().map(|&other| self.line(j)[other]));
            square[place * (face.len() + 1)] += self.damping[j] + 2.0 * terms[j].l2;
        }
        let Some(factor) = (!face.is_empty()).then(|| Cholesky::of_semidefinite(&square)).flatten()
        else {
            return false;
        };
        let mut step = Vec::from_iter(face.iter().map(|&j| -self.slopes[j] - terms[j].slope(x[j])));
        factor.solve(&mut step);

        // The length at which each weight would reach zero, and stay there.
        let reach = |(&j, step): (&usize, &f64)| match terms[j].is_kinked() && x[j] * step < 0.0 {
            true => -x[j] / step,
            false => f64::INFINITY,
        };
        let reaches = Vec::from_iter(face.iter().zip(&step).map(reach));
        let first = reaches.iter().copied().fold(1.0, f64::min);
        // Up to the first of those the model falls. A longer step may drop many weights at once.
        let longer = [1.0, 0.3, 0.1].into_iter().filter(|&length| length > first);
        for length in longer.chain([first]) {
            let (mut end, mut effect, mut rise) = (x.clone(), vec![0.0; x.len()], 0.0);
            for ((&j, step), &reach) in face.iter().zip(&step).zip(&reaches) {
                end[j] = if reach <= length { 0.0 } else { x[j] + length * step };
                self.spread(j, end[j] - x[j], &mut effect);
                rise += terms[j].rise(x[j], end[j]);
            }
            let change = Vec::from_iter(end.iter().zip(&x).map(|(end, x)| end - x));
            rise += dot(&change, &self.slopes) + 0.5 * dot(&change, &effect);
            if rise < 0.0 {
                add_scaled(&mut self.slopes, 1.0, &effect);
                *solution = Solution { x: end, decrease: solution.decrease - rise };
                return first < 1.0;
            }
        }
        false
    }
}
