//! A block preconditioner: for each score, the Hessian of a few columns and a diagonal for the rest.
//!
//! A table has numbers and frequent levels that all its rows share, and that depend on each other.
//! They make the block. A rare level or word seldom meets another, so a diagonal serves it, once it is
//! centred. With no column in the block this is the Jacobi preconditioner.

use std::ops::Range;

use super::terms::Terms;
use crate::model::Layout;
use crate::objective::Preconditioner;
use crate::parallel;
use crate::risk::context::Context;
use crate::risk::penalty::Penalty;
use crate::solver::Cholesky;
use crate::vector::{add_scaled, copied, dot, largest_size, reciprocal, scale, total, vectorised};

/// A sample may miss the few rows that give a column its curvature. So the block credits each column
/// with at least this fraction of what all rows give it.
const LEAST_FRACTION: f64 = 0.5;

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

/// The least curvature to credit a weight with: zero unless the weights outnumber `rank`.
///
/// The loss's Hessian then has only `rank` eigenvalues, far above its small diagonal entries. Steps
/// that scale those weights alike stay in the span of the rows, and never meet the other directions.
/// The floor is the mean eigenvalue once the entries above it are counted as equal to it.
fn floor(diagonal: &[f64], rank: usize) -> f64 {
    let summed = |term: &(dyn Fn(&[f64]) -> f64 + Sync)| {
        parallel::each_range((diagonal.len(), 2), |span| term(&diagonal[span]), |a, b| a + b)
    };
    if diagonal.len() <= rank
        || summed(&|own| own.iter().filter(|&&entry| entry > 0.0).count() as f64) <= rank as f64
    {
        return 0.0;
    }
    let mut floor = f64::INFINITY;
    loop {
        let lower =
            summed(&|own| own.iter().map(|entry| entry.min(floor)).sum()) / rank.max(1) as f64;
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
        let mut inverse = copied(&first[layout.unknowns()..]);
        first.truncate(layout.unknowns());
        let masses = first.split_off(layout.weights(&inverse).len());
        let (spreads, of_intercepts) = layout.split_mut(&mut inverse);
        for (of_intercept, mass) in of_intercepts.iter_mut().zip(masses) {
            *of_intercept =
                if fit_intercept { reciprocal(mass / terms.weight + terms.damping) } else { 0.0 };
        }
        let (scores, of_intercepts) = (layout.scores, &*of_intercepts);
        parallel::each(&mut first, (scores, 4 * scores), |_, centres| {
            let each = centres.iter_mut().zip(of_intercepts.iter().cycle());
            each.for_each(|(centre, of_intercept)| *centre *= of_intercept / terms.weight);
        });
        parallel::each(spreads, (scores, 4 * scores), |columns, spreads| {
            let centres = first[columns.start * scores..].iter().zip(of_intercepts.iter().cycle());
            for (second, (centre, &of_intercept)) in spreads.iter_mut().zip(centres) {
                *second = (*second / terms.weight - centre * (centre * reciprocal(of_intercept)))
                    .max(0.0);
            }
        });
        let floor = floor(spreads, rows * scores);
        parallel::each(spreads, (scores, 4 * scores), |columns, spreads| {
            for (column, spreads) in columns.zip(spreads.chunks_exact_mut(scores)) {
                let added = terms.added(column);
                spreads
                    .iter_mut()
                    .for_each(|spread| *spread = reciprocal(spread.max(floor) + added));
            }
        });
        let (columns, factors, border, lines) = Default::default();
        Self { layout, inverse, centres: first, columns, factors, border, lines }
    }

    /// Up to `count` columns, by falling curvature, if that of some score exceeds `least`.
    pub fn most_curved(&self, count: usize, least: f64) -> Vec<usize> {
        let of_column = |column: usize| {
            let own = self.inverse[self.layout.of_column(column)].iter();
            Some((own.map(|&inverse| reciprocal(inverse)).fold(0.0, f64::max), column))
                .filter(|own| own.0 > least)
        };
        let of_span = |span: Range<usize>| span.filter_map(of_column).collect::<Vec<_>>();
        let mut ranked = parallel::each_range(
            (self.layout.columns, 2 * self.layout.scores),
            of_span,
            |mut a, b| {
                a.extend(b);
                a
            },
        );
        if count < ranked.len() {
            ranked.select_nth_unstable_by(count, |a, b| b.0.total_cmp(&a.0));
        }
        ranked.truncate(count);
        ranked.sort_unstable_by(|a, b| b.0.total_cmp(&a.0));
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
        let lines = &*lines;
        if !(largest_size(lines) / terms.weight < f32::MAX.into()) {
            return self;
        }
        let lines = parallel::collect(lines.len(), |span| {
            lines[span].iter().map(|sum| (sum / terms.weight) as f32)
        });
        let columns = [columns, &[layout.columns]].concat();
        let factor = |(k, gram): (usize, &mut [f64])| {
            scale(gram, 1.0 / terms.weight);
            let mass = gram[side * side - 1] + terms.damping;
            for (a, (line, &column)) in gram.chunks_exact_mut(side).zip(&columns).enumerate() {
                if !terms.penalty.fit_intercept {
                    line[side - 1] = 0.0;
                }
                let least =
                    LEAST_FRACTION * reciprocal(self.inverse[layout.of_column(column).start + k]);
                let of_mean =
                    if a + 1 < side { line[side - 1].powi(2) * reciprocal(mass) } else { 0.0 };
                line[a] = (line[a] + terms.added(column)).max(least + of_mean);
            }
            Cholesky::of_semidefinite(gram)
        };
        let grams = grams.chunks_exact_mut(side * side).enumerate().collect();
        let Some(factors) = parallel::map(grams, factor).into_iter().collect() else {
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

    /// The line of a score's weight at a place in the border.
    fn line(&self, place: usize, k: usize) -> &[f32] {
        let side = self.columns.len();
        &self.lines[(place * self.layout.scores + k) * side..][..side]
    }

    /// What typical rows would give if the loss had this curvature everywhere.
    pub fn typical(context: &Context<'_>, curvature: f64) -> Self {
        let nothing = vec![0.0; 2 * context.penalty.layout.unknowns()];
        Self::diagonal(Terms::new(context, 1.0, curvature), nothing, 0)
    }

    /// Solves with the diagonal, for the weights of some columns. Returns what that shifts the intercepts by.
    #[inline(always)]
    fn solve(
        &self,
        scores: usize,
        columns: Range<usize>,
        weights: &mut [f64],
        intercepts: &[f64],
    ) -> Vec<f64> {
        let (span, mut shifts) = (columns.start * scores..columns.end * scores, vec![0.0; scores]);
        let known = self.inverse[span.clone()]
            .chunks_exact(scores)
            .zip(self.centres[span].chunks_exact(scores));
        for (w, (inverse, centres)) in weights.chunks_exact_mut(scores).zip(known) {
            for k in 0..scores {
                w[k] = (w[k] - centres[k] * intercepts[k]) * inverse[k];
                shifts[k] += centres[k] * w[k];
            }
        }
        shifts
    }

    fn apply_diagonal(&self, vector: &mut [f64]) {
        let ((weights, intercepts), scores) = (self.layout.split_mut(vector), self.layout.scores);
        let shifts = total(parallel::each(weights, (scores, 2 * scores), |columns, weights| {
            vectorised(
                #[inline(always)]
                || match scores {
                    // As a constant, the count compiles to a loop of its own.
                    1 => self.solve(1, columns, weights, intercepts),
                    _ => self.solve(scores, columns, weights, intercepts),
                },
            )
        }));
        for ((b, inverse), shift) in
            intercepts.iter_mut().zip(self.layout.split(&self.inverse).1).zip(shifts)
        {
            *b = *b * inverse - shift;
        }
    }

    /// Solves with each score's block. `parts` has their entries in turn.
    fn apply_blocks(&self, parts: &mut [f64]) {
        let side = self.columns.len();
        parallel::each(parts, (side, side * side), |scores, parts| {
            self.factors[scores]
                .iter()
                .zip(parts.chunks_exact_mut(side))
                .for_each(|(factor, part)| factor.solve(part))
        });
    }
}

impl Preconditioner for Block {
    /// A symmetric Gauss-Seidel sweep: the block, the other columns, and the block again.
    fn apply(&self, vector: &mut [f64]) {
        if self.factors.is_empty() {
            self.apply_diagonal(vector);
            return self.layout.centre_scores(vector);
        }
        let (layout, side) = (self.layout, self.columns.len());
        let places = || (0..layout.scores).flat_map(|k| self.places(&self.columns, k));
        let mut parts: Vec<f64> = places().map(|place| vector[place]).collect();
        let (mut steps, cost) = (parts.clone(), layout.scores * side / 2);
        if !self.border.is_empty() {
            self.apply_blocks(&mut steps);
            let mut taken = vec![0.0; self.border.len() * layout.scores];
            parallel::each(&mut taken, (layout.scores, cost), |span, taken| {
                for (place, taken) in span.zip(taken.chunks_exact_mut(layout.scores)) {
                    for (k, (taken, step)) in
                        taken.iter_mut().zip(steps.chunks_exact(side)).enumerate()
                    {
                        *taken = dot(self.line(place, k), step);
                    }
                }
            });
            let of_border = self.border.iter().flat_map(|&column| layout.of_column(column));
            of_border.zip(taken).for_each(|(place, taken)| vector[place] -= taken);
        }
        self.apply_diagonal(vector);
        let of_span = |span: Range<usize>| {
            let mut sums = vec![0.0; parts.len()];
            for place in span {
                let steps = &vector[layout.of_column(self.border[place])];
                for (k, (sums, &step)) in sums.chunks_exact_mut(side).zip(steps).enumerate() {
                    add_scaled(sums, step, self.line(place, k));
                }
            }
            sums
        };
        let given = parallel::each_range((self.border.len(), cost), of_span, |a, b| total([a, b]));
        add_scaled(&mut parts, -1.0, &given);
        self.apply_blocks(&mut parts);
        places().zip(parts).for_each(|(place, step)| vector[place] += step);
        layout.centre_scores(vector);
    }
}
