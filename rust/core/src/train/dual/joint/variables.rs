//! Block coordinate ascent on the dual of many classes, a row at a time (Shalev-Shwartz and Zhang
//! 2013). Free intercepts enter through an augmented Lagrangian, as they do for two classes.

use super::row::{Row, margin};
use crate::data::{Batch, Poll, Rows};
use crate::error::Result;
use crate::loss::Majorant;
use crate::risk::Penalty;
use crate::risk::cost::rows_between_polls;
use crate::vector::{accumulator, add_scaled, dot, pieces, scale, sum, vectorised};

/// The weight of the augmented Lagrangian's penalty on the classes' imbalances, as a fraction of
/// the median squared norm of a row. More holds the constraint tighter, but shortens every step.
/// A floor in λ, as for two classes, would take bounded losses to higher minima.
const AUGMENTATION: f64 = 0.02;
/// The damping of the multiplier update: the fraction of the usual step that the intercepts take
/// after an epoch. More corrects an imbalance sooner, but passes on more of the epoch's noise.
const MULTIPLIER_STEP: f64 = 0.7;

/// The result of evaluating a model on all rows.
pub(super) struct Evaluation {
    /// The true objective.
    pub value: f64,
    /// An estimate of the duality gap under the rows' present majorants.
    pub gap: f64,
    pub margins: Vec<f64>,
}

pub(super) struct Variables<'a> {
    pub rows: &'a Rows<'a>,
    pub loss: Majorant,
    pub penalty: Penalty,
    pub states: Vec<Row>,
    /// The dual variables αq, one for each class, row after row. `row.rs` defines α and q.
    pub variables: Vec<f64>,
    /// The weights that the variables give, and then the intercepts: the multipliers plus
    /// `augmentation` times `imbalance`.
    pub model: Vec<f64>,
    /// For each class, the sum of what the rows add to it. Free intercepts need it to be zero.
    imbalance: Vec<f64>,
    typical_norm: f64,
    augmentation: f64,
    order: fastrand::Rng,
}

impl<'a> Variables<'a> {
    pub fn new(
        rows: &'a Rows<'a>,
        loss: Majorant,
        (penalty, weight): (Penalty, f64),
        seed: u64,
    ) -> Self {
        let norms: Vec<f64> = (0..rows.shape.rows)
            .map(|position| rows.matrix.squared_norm(rows.row(position), &rows.origin))
            .collect();
        let mut positive: Vec<f64> = norms.iter().copied().filter(|&norm| norm > 0.0).collect();
        positive.sort_unstable_by(f64::total_cmp);
        let typical_norm = positive.get(positive.len() / 2).copied().unwrap_or(penalty.lam);
        let augmentation = if penalty.fit_intercept { AUGMENTATION * typical_norm } else { 0.0 };
        let state = |(position, norm): (usize, f64)| Row {
            label: rows.labels[position] as usize,
            cost: rows.weight(position) / (penalty.curvature() * weight),
            multiple: 1.0,
            norm: (norm + augmentation).max(f64::EPSILON * typical_norm),
            anchor: 0.0,
        };
        Self {
            rows,
            loss,
            penalty,
            states: norms.into_iter().enumerate().map(state).collect(),
            variables: accumulator(rows.shape.rows * rows.shape.classes),
            model: accumulator(rows.shape.unknowns()),
            imbalance: vec![0.0; rows.shape.classes],
            typical_norm,
            augmentation,
            order: fastrand::Rng::with_seed(seed),
        }
    }

    pub fn batch(&self) -> Batch<'a> {
        Batch::new(&*self.rows.matrix, &self.rows.origin, true)
    }

    /// Calls `map` in parallel with each row's position, its joint margin under `model` and its
    /// softmax among the other classes, and collects the results in order.
    pub fn map<R: Send>(
        &self,
        model: &[f64],
        poll: Poll<'_>,
        map: impl Fn(usize, f64, &[f64]) -> R + Sync,
    ) -> Result<Vec<R>> {
        let (rows, layout) = (self.rows, self.penalty.layout);
        let of_chunk = |chunk: std::ops::Range<usize>| {
            let (mut scores, mut softmax) = (vec![0.0; layout.scores], vec![0.0; layout.scores]);
            let mut batch = self.batch();
            let of_row = |position| {
                batch.load([rows.row(position)].into_iter());
                batch.scores(layout, model, &mut scores);
                let t = vectorised(
                    #[inline(always)]
                    || margin(&scores, self.states[position].label, &mut softmax),
                );
                map(position, t, &softmax)
            };
            chunk.map(of_row).collect::<Vec<_>>()
        };
        let mut all = Vec::with_capacity(rows.shape.rows);
        for round in pieces(0..rows.shape.rows, rows_between_polls(self.rows.shape)) {
            poll()?;
            all.extend(
                rows.pool.map(pieces(round, Batch::ROWS).collect(), of_chunk).into_iter().flatten(),
            );
        }
        Ok(all)
    }

    /// The range of a row's entries in `variables`.
    pub fn of_row(&self, position: usize) -> std::ops::Range<usize> {
        position * self.rows.shape.classes..(position + 1) * self.rows.shape.classes
    }

    /// Warm-starts from the `earlier` variables, or if there are none from the loss's slopes at the
    /// model `start`. Away from the minimum those slopes can be far too large, so they are scaled
    /// down until the weights that they give are nearest to those of `start`.
    pub fn resume(&mut self, earlier: Vec<f64>, start: &[f64], poll: Poll<'_>) -> Result<()> {
        let (layout, guessed) = (self.penalty.layout, earlier.is_empty());
        if guessed && layout.weights(start).iter().all(|&w| w == 0.0) {
            return Ok(());
        }
        let of_slope = |position: usize, t, softmax: &[f64]| -> Vec<f64> {
            let Row { cost, multiple, .. } = self.states[position];
            let alpha = -cost * multiple * self.loss.at(t).slope;
            softmax.iter().map(|p| alpha * p).collect()
        };
        self.variables = if guessed { self.map(start, poll, of_slope)?.concat() } else { earlier };
        let (mut batch, mut change) = (self.batch(), vec![0.0; layout.scores]);
        for position in 0..self.states.len() {
            self.poll_at(position, poll)?;
            batch.load([self.rows.row(position)].into_iter());
            change.fill(0.0);
            self.add(position, &batch, &mut change);
        }
        let (found, wanted) = (layout.weights(&self.model), layout.weights(start));
        let share = if guessed { dot(found, wanted) / dot(found, found) } else { 1.0 };
        for values in [&mut self.variables, &mut self.model, &mut self.imbalance] {
            if share > 0.0 { scale(values, share.min(1.0)) } else { values.fill(0.0) }
        }
        layout.intercepts_mut(&mut self.model).copy_from_slice(layout.split(start).1);
        Ok(())
    }

    fn poll_at(&self, done: usize, poll: Poll<'_>) -> Result<()> {
        if (done + 1).is_multiple_of(rows_between_polls(self.rows.shape)) { poll() } else { Ok(()) }
    }

    /// Brings the model up to date with a row's variables, which were `before`.
    fn add(&mut self, position: usize, batch: &Batch<'_>, before: &mut [f64]) {
        let (layout, change) = (self.penalty.layout, before);
        add_scaled(change, -1.0, &self.variables[self.of_row(position)]);
        change[self.states[position].label] = -sum(change);
        if change.iter().any(|&change| change != 0.0) {
            batch.add_gradient(layout, change, &mut self.model);
            add_scaled(layout.intercepts_mut(&mut self.model), self.augmentation - 1.0, change);
            add_scaled(&mut self.imbalance, 1.0, change);
        }
    }

    /// Updates each row once, in random order.
    pub fn epoch(&mut self, poll: Poll<'_>) -> Result<()> {
        let (layout, mut batch) = (self.penalty.layout, self.batch());
        let step = MULTIPLIER_STEP * self.augmentation;
        add_scaled(layout.intercepts_mut(&mut self.model), step, &self.imbalance);
        let mut positions: Vec<usize> = (0..self.states.len()).collect();
        self.order.shuffle(&mut positions);
        let [mut scores, mut before, softmax, shares] = [(); 4].map(|()| vec![0.0; layout.scores]);
        let mut scratch = [softmax, shares];
        for (done, position) in positions.into_iter().enumerate() {
            self.poll_at(done, poll)?;
            batch.load([self.rows.row(position)].into_iter());
            batch.scores(layout, &self.model, &mut scores);
            let span = self.of_row(position);
            let variables = &mut self.variables[span];
            before.copy_from_slice(variables);
            self.states[position].update(&self.loss, (variables, &mut scores), &mut scratch);
            self.add(position, &batch, &mut before);
        }
        // Rounding errors must not move intercepts that are held at zero.
        if !self.penalty.fit_intercept {
            layout.intercepts_mut(&mut self.model).fill(0.0);
        }
        Ok(())
    }

    /// Evaluates any model on all rows. The gap is meaningful only for the ascent's own model,
    /// after an epoch.
    pub fn evaluate(&self, model: &[f64], poll: Poll<'_>) -> Result<Evaluation> {
        let found = self.map(model, poll, |position, t, softmax| {
            let variables = &self.variables[self.of_row(position)];
            (t, self.states[position].gap(&self.loss, variables, t, softmax))
        })?;
        let losses =
            found.iter().zip(&self.states).map(|((t, _), row)| row.cost * self.loss.loss(*t));
        let gaps = found.iter().map(|(_, gap)| gap).sum::<f64>() + self.cost_of_balance();
        Ok(Evaluation {
            value: self.penalty.curvature() * losses.sum::<f64>()
                + self.penalty.product(model, model),
            gap: self.penalty.curvature() * gaps,
            margins: found.into_iter().map(|(t, _)| t).collect(),
        })
    }

    /// For each class, the sum of the variables that add to it or take from it.
    pub fn masses(&self) -> Vec<f64> {
        let mut masses = vec![f64::MIN_POSITIVE; self.imbalance.len()];
        for (variables, row) in self.variables.chunks_exact(masses.len()).zip(&self.states) {
            add_scaled(&mut masses, 1.0, variables);
            masses[row.label] += sum(variables);
        }
        masses
    }

    /// About how much the duality gap would grow if each class's imbalance were removed by
    /// spreading it over the rows. That moves the weights by at most the imbalance times a typical
    /// row, and each variable in proportion to its size.
    fn cost_of_balance(&self) -> f64 {
        if !self.penalty.fit_intercept {
            return 0.0;
        }
        let of_class = |(off, mass): (&f64, f64)| {
            0.5 * off * off * (self.typical_norm + 1.0 / mass.max(off.abs()))
        };
        self.imbalance.iter().zip(self.masses()).map(of_class).sum()
    }

    /// Replaces each row's majorant by the one that touches the loss at its margin. Returns about
    /// how much further the objective can fall because of that change.
    pub fn majorise(&mut self, margins: &[f64]) -> f64 {
        let mut gain = 0.0;
        for (row, &t) in self.states.iter_mut().zip(margins) {
            let before = std::mem::replace(&mut row.multiple, self.loss.multiple(t));
            let change = row.cost * (row.multiple - before) * self.loss.at(t).slope;
            gain += row.norm * change * change;
        }
        self.penalty.curvature() * gain
    }
}
