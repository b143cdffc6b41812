//! A certified duality gap for the multiclass dual, when intercepts are fitted.
//!
//! With intercepts, the dual variables are feasible only if they are *balanced*: for each class,
//! the rows add as much to it as they take from it. The ascent reaches that only in the limit. So
//! the variables are moved as a shift of the intercepts would move them, and the shift that
//! balances them is solved for.

use super::row::Row;
use super::variables::Variables;
use crate::data::Poll;
use crate::error::Result;
use crate::objective::{Iterate, Objective, ROUNDING};
use crate::solver::stationary_point;
use crate::vector::{accumulator, add_scaled, dot, scale, sum, total};

/// The sum of the Moreau envelopes of the rows' losses, as a function of the shift of the
/// intercepts. Its gradient is each class's imbalance, up to sign, so its minimum balances the
/// variables.
struct Shifted<'a>(&'a Variables<'a>, Poll<'a>);

impl Objective for Shifted<'_> {
    fn evaluate(&self, shift: Vec<f64>) -> Result<Iterate> {
        self.1()?;
        let (dual, classes) = (self.0, shift.len());
        let factors: Vec<f64> = shift.iter().map(|shift| shift.exp()).collect();
        let of_chunk = |chunk| {
            let (mut sums, mut moved) = (vec![0.0; classes + 1], vec![0.0; classes]);
            for position in chunk {
                let (row, envelope) = dual.shifted(position, (&shift, &factors), &mut moved);
                moved[row.label] = -sum(&moved);
                add_scaled(&mut sums, 1.0, &moved);
                sums[classes] += envelope;
            }
            sums
        };
        let mut subgradient = total(dual.rows.pool.map(dual.rows.chunks.clone(), of_chunk));
        Ok(Iterate { value: subgradient.pop().unwrap_or(0.0), subgradient, x: shift })
    }

    fn stepped(&self, _: &Iterate) -> Result<bool> {
        Ok(true)
    }
}

impl Variables<'_> {
    /// Writes to `moved` a row's variables under this `shift` of the intercepts, and returns the
    /// row's new state and its Moreau envelope. `factors` is exp(shift).
    fn shifted(
        &self,
        position: usize,
        (shift, factors): (&[f64], &[f64]),
        moved: &mut [f64],
    ) -> (Row, f64) {
        let row = self.states[position];
        let variables = &self.variables[self.of_row(position)];
        moved.iter_mut().zip(variables.iter().zip(factors)).for_each(|(m, (v, f))| *m = v * f);
        let (alpha, others, reach) = (sum(variables), sum(moved), row.norm * row.cost);
        if alpha == 0.0 {
            return (row, 0.0);
        }
        let free = row.anchor - row.norm * alpha + shift[row.label] - (others / alpha).ln();
        let (anchor, slope) = self.loss.proximal(free, reach, row.anchor, 0.0);
        scale(moved, -row.cost * slope / others);
        (
            Row { anchor, ..row },
            row.cost * (self.loss.at(anchor).value + 0.5 * reach * slope * slope),
        )
    }

    /// The duality gap between the model and the balanced variables, for a convex loss. `None` if
    /// no shift was found that balances them.
    pub fn certified_gap(&self, poll: Poll<'_>) -> Result<Option<f64>> {
        if !self.penalty.fit_intercept {
            return Ok(Some(self.evaluate(&self.model, poll)?.gap));
        }
        let (shifted, masses, layout) = (Shifted(self, poll), self.masses(), self.penalty.layout);
        let scales = masses.iter().map(|mass| 1.0 / mass).collect();
        let Some(shift) = stationary_point(
            &shifted,
            &self.rows.class_weights(),
            scales,
            ROUNDING * sum(&masses),
        )?
        else {
            return Ok(None);
        };
        let factors: Vec<f64> = shift.iter().map(|shift| shift.exp()).collect();
        let gaps = self.map(&self.model, poll, |position, t, softmax| {
            let mut moved = vec![0.0; layout.scores];
            let (row, _) = self.shifted(position, (&shift, &factors), &mut moved);
            row.gap(&self.loss, &moved, t, softmax)
        })?;
        // The weights that the balanced variables give, less those of the model.
        let (mut drift, mut change) = (accumulator(layout.unknowns()), vec![0.0; layout.scores]);
        let mut batch = self.batch();
        for position in 0..self.states.len() {
            let (row, _) = self.shifted(position, (&shift, &factors), &mut change);
            add_scaled(&mut change, -1.0, &self.variables[self.of_row(position)]);
            change[row.label] = -sum(&change);
            batch.load([self.rows.row(position)].into_iter());
            batch.add_gradient(layout, &change, &mut drift);
        }
        let drift = layout.weights(&drift);
        Ok(Some(self.penalty.curvature() * (sum(&gaps) + 0.5 * dot(drift, drift))))
    }
}
