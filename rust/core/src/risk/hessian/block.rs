//! A block preconditioner: for each score, the Hessian of a few columns and a diagonal for the rest.
//!
//! A table has numbers and frequent levels that all its rows share, and that depend on each other.
//! They make the block. A rare level or word seldom meets another, so a diagonal serves it, once it is
//! centred. With no column in the block this is the Jacobi preconditioner.

use super::cholesky::Cholesky;
use super::terms::Terms;
use crate::model::Layout;
use crate::objective::Preconditioner;
use crate::risk::context::Context;
use crate::risk::penalty::Penalty;
use crate::vector::{add_scaled, dot, scale, vectorised};

/// A sample may miss the few rows that give a column its curvature. So the block credits each column
/// with at least this share of what all rows give it.
const LEAST_SHARE: f64 = 0.5;

/// A matrix that is block diagonal once each intercept b is replaced by `b + centre · w`.
pub(in crate::risk) struct Block {
    layout: Layout,
    /// One over each unknown's curvature. It is zero if there is none, and in the block.
    inverse: Vec<f64>,
    /// For each weight, the centre of its column. It is zero in the block.
    centres: Vec<f64>,
    /// The columns of the block, and last the intercept's. It is empty if there are no factors.
    columns: Vec<usize>,
    /// One for each score.
    factors: Vec<Cholesky>,
    /// The columns that are centred on the whole block, and not just on the intercept.
    border: Vec<usize>,
    /// For each of them and each score, its line of the Hessian in the block's columns.
    lines: Vec<f32>,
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

impl Block {
    /// From the first and second moments of the columns over `rows` rows, weighted by curvature.
    pub fn diagonal(terms: Terms<'_>, mut first: Vec<f64>, rows: usize) -> Self {
        let Penalty { layout, fit_intercept, .. } = terms.penalty;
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
        let (columns, factors, border, lines) = Default::default();
        Self { layout, inverse, centres: first, columns, factors, border, lines }
    }

    /// Up to `count` columns, by falling curvature, if that of some score exceeds `least`.
    pub fn most_curved(&self, count: usize, least: f64) -> Vec<usize> {
        let of_columns = self.layout.weights(&self.inverse).chunks_exact(self.layout.scores);
        let curvature =
            |inverse: &[f64]| inverse.iter().map(|&i| reciprocal(i)).fold(0.0, f64::max);
        let mut ranked: Vec<(f64, usize)> = of_columns
            .map(curvature)
            .zip(0..)
            .filter(|&(curvature, _)| curvature > least)
            .collect();
        if count < ranked.len() {
            ranked.select_nth_unstable_by(count, |a, b| b.0.total_cmp(&a.0));
        }
        ranked.truncate(count);
        ranked.sort_by(|a, b| b.0.total_cmp(&a.0));
        ranked.into_iter().map(|(_, column)| column).collect()
    }

    /// Moves `columns` into the block, and sets a `border` around it, given the sums of their `Form`.
    pub fn with_block(
        mut self,
        terms: Terms<'_>,
        (columns, border): (&[usize], Vec<usize>),
        mut sums: Vec<f64>,
    ) -> Self {
        let (layout, side) = (self.layout, columns.len() + 1);
        let (grams, lines) = sums.split_at_mut(layout.scores * side * side);
        let lines: Vec<f32> = lines.iter().map(|sum| (sum / terms.weight) as f32).collect();
        if !lines.iter().all(|entry| entry.is_finite()) {
            return self;
        }
        let columns = [columns, &[layout.columns]].concat();
        let factor = |(k, gram): (usize, &mut [f64])| {
            scale(gram, 1.0 / terms.weight);
            let mass = gram[side * side - 1] + terms.damping;
            for (a, (line, &column)) in gram.chunks_exact_mut(side).zip(&columns).enumerate() {
                if !terms.penalty.fit_intercept {
                    line[side - 1] = 0.0;
                }
                let least =
                    LEAST_SHARE * reciprocal(self.inverse[layout.of_column(column).start + k]);
                let of_mean =
                    if a + 1 < side { line[side - 1].powi(2) * reciprocal(mass) } else { 0.0 };
                line[a] = (line[a] + terms.added(column)).max(least + of_mean);
            }
            Cholesky::of_semidefinite(gram)
        };
        let grams = grams.chunks_exact_mut(side * side).enumerate().collect();
        let Some(factors) = terms.pool.map(grams, factor).into_iter().collect() else {
            return self;
        };
        for &column in &columns {
            self.inverse[layout.of_column(column)].fill(0.0);
        }
        for &column in columns.iter().chain(&border) {
            self.centres.get_mut(layout.of_column(column)).unwrap_or_default().fill(0.0);
        }
        Self { columns, factors, border, lines, ..self }
    }

    /// The places of a score's weights in these columns.
    fn places(&self, columns: &[usize], k: usize) -> impl Iterator<Item = usize> {
        columns.iter().map(move |&column| self.layout.of_column(column).start + k)
    }

    /// The place and the line of each weight that a score has in the border.
    fn lines(&self, k: usize) -> impl Iterator<Item = (usize, &[f32])> {
        let lines = self.lines.chunks_exact(self.columns.len()).skip(k).step_by(self.layout.scores);
        self.places(&self.border, k).zip(lines)
    }

    /// What typical rows would give if the loss had this curvature everywhere.
    pub fn typical(context: &Context<'_>, curvature: f64) -> Self {
        let nothing = vec![0.0; 2 * context.penalty.layout.unknowns()];
        Self::diagonal(Terms::new(context, 1.0, curvature), nothing, 0)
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

impl Preconditioner for Block {
    /// A symmetric Gauss-Seidel sweep: the block, the other columns, and the block again.
    fn apply(&self, vector: &mut [f64]) {
        let mut gradients = Vec::new();
        for (k, factor) in self.factors.iter().enumerate() {
            gradients.push(Vec::from_iter(self.places(&self.columns, k).map(|i| vector[i])));
            let mut step = gradients[k].clone();
            factor.solve(&mut step);
            self.lines(k).for_each(|(place, line)| vector[place] -= dot(line, &step));
        }
        vectorised(
            #[inline(always)]
            || match self.layout.scores {
                // As a constant, the count compiles to a loop of its own.
                1 => self.solve(1, vector),
                scores => self.solve(scores, vector),
            },
        );
        for (k, (factor, mut step)) in self.factors.iter().zip(gradients).enumerate() {
            self.lines(k).for_each(|(place, line)| add_scaled(&mut step, -vector[place], line));
            factor.solve(&mut step);
            self.places(&self.columns, k).zip(step).for_each(|(place, step)| vector[place] += step);
        }
        self.layout.centre_scores(vector);
    }
}
