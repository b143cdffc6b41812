//! The Lagrange multipliers of the driver's method of multipliers.
//!
//! There is one in [0, 1] for each margin and each kink (a *knot* of the loss's polyline). It
//! estimates where the slope at the minimum lies between the two slopes at that kink, and shifts
//! the margin's smoothing to match. `loss/augmented.rs` has the formula.

use std::sync::Arc;

use crate::error::Result;
use crate::loss::{Augmented, Loss, Polyline};
use crate::parallel;
use crate::risk::Problem;
use crate::vector::{accumulator, largest_size, total};

/// The widest μ of a round with multipliers. A wider one makes each round easier, but moves the
/// multipliers less.
const WIDEST: f64 = 0.5;

pub(super) struct Multipliers<'a> {
    problem: &'a Problem<'a>,
    polyline: Polyline,
    /// The multipliers: for each margin in turn, one for each knot. During a round the augmented
    /// Lagrangian owns them, and this is empty.
    pub values: Vec<f64>,
    /// A factor on the driver's μ. On separable rows every multiplier is tiny, and μ must be that
    /// much wider for a change of a multiplier to move a margin.
    pub unit: f64,
}

impl<'a> Multipliers<'a> {
    /// Starts from the `earlier` multipliers, if any. Otherwise each is ½, which gives Huber
    /// smoothing less a constant.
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

    /// Moves the multipliers into a round's augmented Lagrangian. [`Multipliers::update`] must
    /// follow the round, to fill them in again.
    pub fn lagrangian(&mut self, mu: f64, exact: bool) -> Arc<Augmented> {
        let (polyline, multipliers) = (self.polyline.clone(), std::mem::take(&mut self.values));
        Arc::new(Augmented { polyline, mu: mu * self.unit, multipliers, exact })
    }

    /// The multiplier update: sets the multipliers from the slopes of `loss`, which has this
    /// `lagrangian`, at its minimum `x`. Returns the true mean loss there, and how far that lies
    /// from the tangents that the new multipliers select.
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

    /// Adds momentum: extrapolates the multipliers away from the `previous` ones, and stores the
    /// unextrapolated ones in `previous`. Rounds are proximal steps in the dual, and this is their
    /// acceleration (Güler 1992). The momentum grows with the number of `rounds` under one μ. The
    /// lower bound stays valid, since it holds for any multipliers in [0, 1].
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

    /// Sets the [unit](Multipliers::unit) to a power of ten that grows as the largest multiplier
    /// and the `objective` both become tiny.
    pub fn rescale(&mut self, objective: f64) {
        let size = largest_size(&self.values).max(objective);
        self.unit = 10f64.powf((-size.log10() - 1.0).floor().clamp(0.0, 12.0));
    }
}
