//! A multiplier for each margin and each kink, which centres that margin's smoothing.

use std::sync::Arc;

use crate::error::Result;
use crate::loss::{Augmented, Loss, Polyline};
use crate::parallel;
use crate::risk::Problem;
use crate::vector::{accumulator, largest_size, total};

/// The widest μ. A wider one makes each round easier, and moves the multipliers less.
const WIDEST: f64 = 0.5;

pub(super) struct Multipliers<'a> {
    problem: &'a Problem<'a>,
    polyline: Polyline,
    /// For each margin in turn, one for each knot. Empty during a round.
    pub values: Vec<f64>,
    /// What μ is multiplied by. On rows that can be separated every multiplier is tiny, and μ must be
    /// that much wider for its changes to move a margin.
    pub unit: f64,
}

impl<'a> Multipliers<'a> {
    /// Goes on from `earlier` values. Otherwise each is ½, which is Huber smoothing less a constant.
    pub fn new(problem: &'a Problem<'a>, polyline: Polyline, earlier: Option<Vec<f64>>) -> Self {
        let rows = problem.source.in_memory();
        let count = rows.shape.rows * rows.margins_per_row() * polyline.knots.len();
        let values = earlier.unwrap_or_else(|| parallel::collect(count, |span| span.map(|_| 0.5)));
        Self { problem, polyline, values, unit: 1.0 }
    }

    /// The widest μ at which the loss's parabolas stay apart.
    pub fn widest(&self) -> f64 {
        WIDEST.min(0.25 * self.polyline.shortest_piece())
    }

    /// Hands the values to a round's augmented Lagrangian. [`Multipliers::update`] takes the next.
    pub fn lagrangian(&mut self, mu: f64, exact: bool) -> Arc<Augmented> {
        let (polyline, multipliers) = (self.polyline.clone(), std::mem::take(&mut self.values));
        Arc::new(Augmented { polyline, mu: mu * self.unit, multipliers, exact })
    }

    /// Moves the values to the slopes of `loss`, which has this `lagrangian`, at its minimum `x`. Returns
    /// the true mean loss there, and how far that lies from the tangents that the new values select.
    pub fn update(&mut self, loss: &Loss, lagrangian: &Augmented, x: &[f64]) -> Result<(f64, f64)> {
        let (problem, rows) = (self.problem, self.problem.source.in_memory());
        let margins = problem.objective(loss).margins(rows, x)?;
        let (count, knots) = (rows.margins_per_row(), self.polyline.knots.len());
        self.values = accumulator(lagrangian.multipliers.len());
        let sums = parallel::each(&mut self.values, (count * knots, 4 * count), |chunk, next| {
            let weights = chunk.clone().flat_map(|position| rows.margin_weights(position));
            let (mut loss, mut gap) = (0.0, 0.0);
            for ((i, weight), next) in
                (chunk.start * count..).zip(weights).zip(next.chunks_exact_mut(knots))
            {
                let (row_loss, row_gap) = lagrangian.update(i, margins[i], next);
                (loss, gap) = (loss + weight * row_loss, gap + weight * row_gap);
            }
            vec![loss, gap]
        });
        let sums = total(sums);
        Ok((sums[0] / problem.weight, sums[1] / problem.weight))
    }

    /// Carries the values further the way that they have come from the `previous` ones, which they then
    /// replace. Rounds are proximal steps in the dual, and this is their acceleration (Güler 1992), after
    /// so many `rounds` under one μ. A bound holds for any values within their limits.
    pub fn extrapolate(&mut self, previous: &mut Vec<f64>, rounds: usize) {
        if rounds < 2 {
            return previous.clone_from(&self.values);
        }
        let (latest, momentum) = (&self.values, (rounds - 1) as f64 / (rounds + 2) as f64);
        parallel::each(previous, (1, 1), |span, previous| {
            for (value, latest) in previous.iter_mut().zip(&latest[span]) {
                *value = (latest + momentum * (latest - *value)).clamp(0.0, 1.0);
            }
        });
        std::mem::swap(previous, &mut self.values);
    }

    /// Sets the [unit](Multipliers::unit) by the size of the values, or of the objective if it is larger.
    pub fn rescale(&mut self, objective: f64) {
        let size = largest_size(&self.values).max(objective);
        self.unit = 10f64.powf((-size.log10() - 1.0).floor().clamp(0.0, 12.0));
    }
}
