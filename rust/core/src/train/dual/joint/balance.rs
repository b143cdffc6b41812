//! A duality gap that is a bound, with free intercepts.
//!
//! Those need each class to gain from the rows as much as it loses, which the ascent only nears. So the
//! variables are moved as a shift of the intercepts would move them, and the shift is solved for.

use super::row::Row;
use super::variables::Variables;
use crate::data::Poll;
use crate::error::Result;
use crate::objective::{Iterate, Objective, ROUNDING};
use crate::solver::stationary_point;
use crate::vector::{accumulator, add_scaled, dot, scale, sum, total};

/// The Moreau envelopes of the rows' losses, as a function of the shift. Its gradient is the imbalance.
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
    /// Writes a row's shifted variables, and returns its state and its envelope. `factors` is exp(shift).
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

    /// The gap between the model and balanced variables of a convex loss. `None` if none were found.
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
