//! Dual coordinate ascent with shrinking (Hsieh, Chang, Lin, Keerthi and Sundararajan 2008).
//!
//! A free intercept adds the constraint Σαᵢyᵢ = 0, which no single coordinate can keep. It enters
//! through an augmented Lagrangian whose multiplier is the intercept.

use super::coordinate::{Coordinate, Form};
use crate::data::Rows;
use crate::risk::Problem;
use crate::vector::{accumulator, dot};

/// The weight of the constraint's penalty, as a share of a typical row's squared norm.
/// More holds the constraint tighter, and shortens every step.
const STIFFNESS: f64 = 0.01;
/// The share of the penalty's pull that passes to the multiplier after an epoch. All of it would
/// hand on the noise of an unfinished inner problem.
const MULTIPLIER_STEP: f64 = 0.3;

/// To restore the constraint, one row in this many is asked first: each that gives way is read.
const SPARING_STRIDE: usize = 8;

/// What an epoch saw, on the scale of the objective.
pub(super) struct Epoch {
    pub rows: usize,
    /// The dual objective.
    pub value: f64,
    /// An estimate of the duality gap on the active rows.
    pub gap: f64,
}

pub(super) struct Ascent<'a> {
    rows: &'a Rows<'a>,
    form: Form,
    lam: f64,
    coordinates: Vec<Coordinate>,
    active: Vec<usize>,
    /// The weights, and the intercept with the penalty's pull included.
    pub model: Vec<f64>,
    /// Σαᵢyᵢ.
    imbalance: f64,
    /// Zero without an intercept.
    stiffness: f64,
    /// The most that an update of the last epoch moved its own margin.
    violation: f64,
    order: fastrand::Rng,
}

impl<'a> Ascent<'a> {
    pub fn new(
        rows: &'a Rows<'a>,
        form: Form,
        problem: &Problem<'_>,
        weight: f64,
        seed: u64,
    ) -> Self {
        let lam = problem.lam;
        let coordinate = |position| Coordinate {
            alpha: 0.0,
            cost: rows.weight(position) / (2.0 * lam * weight),
            norm: rows.matrix.squared_norm(rows.row(position), &rows.origin),
            sign: rows.sign(position),
            on_plateau: false,
        };
        let coordinates = rows
            .pool
            .map(rows.chunks.clone(), |chunk| chunk.map(coordinate).collect::<Vec<_>>())
            .concat();
        let mut norms: Vec<f64> =
            coordinates.iter().map(|c| c.norm).filter(|&norm| norm > 0.0).collect();
        norms.sort_unstable_by(f64::total_cmp);
        let typical = norms.get(norms.len() / 2).copied().unwrap_or(problem.lam);
        Self {
            rows,
            form,
            lam,
            active: (0..coordinates.len()).collect(),
            coordinates,
            model: accumulator(rows.shape.unknowns()),
            imbalance: 0.0,
            stiffness: if problem.intercept { STIFFNESS * typical } else { 0.0 },
            violation: f64::INFINITY,
            order: fastrand::Rng::with_seed(seed),
        }
    }

    /// Takes up earlier multipliers, if any, with the intercept and the margins of the start.
    pub fn resume(&mut self, multipliers: &[f64], intercept: f64, margins: &[f64]) {
        self.linearise(margins);
        for (position, share) in multipliers.iter().enumerate() {
            let (coordinate, (low, high)) =
                (self.coordinates[position], self.coordinates[position].limits(self.form));
            self.set(position, (low + share * coordinate.cost).clamp(low, high));
        }
        self.model[self.rows.shape.columns] = intercept;
    }

    /// How far each variable lies above its lower limit, as a share of its cost.
    pub fn multipliers(&self) -> Vec<f64> {
        self.coordinates.iter().map(|c| (c.alpha - c.limits(self.form).0) / c.cost).collect()
    }

    fn set(&mut self, position: usize, alpha: f64) {
        let (coordinate, rows) = (&mut self.coordinates[position], self.rows);
        let change = coordinate.sign * (alpha - std::mem::replace(&mut coordinate.alpha, alpha));
        if change != 0.0 {
            let (w, b) = self.model.split_at_mut(rows.shape.columns);
            rows.matrix.add_rows(&[rows.row(position)], &rows.origin, &[change], w);
            b[0] += self.stiffness * change;
            self.imbalance += change;
        }
    }

    /// Updates each active variable once, in random order, and sets aside those that are pinned.
    pub fn epoch(&mut self) -> Epoch {
        let (rows, form, columns) = (self.rows, self.form, self.rows.shape.columns);
        self.model[columns] += MULTIPLIER_STEP * self.stiffness * self.imbalance;
        let mut visited = std::mem::take(&mut self.active);
        self.order.shuffle(&mut visited);
        let members: Vec<usize> = visited.iter().map(|&position| rows.row(position)).collect();
        let (mut gap, mut violation) = (0.0, 0.0_f64);
        for (i, &position) in visited.iter().enumerate() {
            let (coordinate, mut product) = (self.coordinates[position], [0.0]);
            rows.matrix.dots(&members[i..], &rows.origin, &self.model[..columns], &mut product);
            let t = coordinate.sign * (product[0] + self.model[columns]);
            if coordinate.pinned(form, t, self.violation) {
                continue;
            }
            self.active.push(position);
            if !coordinate.pinned(form, t, 0.0) {
                let pull = coordinate.norm + self.stiffness;
                let alpha = coordinate.best(form, t, pull);
                gap += coordinate.gap(form, t);
                violation = violation.max(pull * (alpha - coordinate.alpha).abs());
                self.set(position, alpha);
            }
        }
        self.violation = violation;
        let gains: f64 = self.coordinates.iter().map(|c| c.gain(form)).sum();
        let w = &self.model[..columns];
        Epoch {
            rows: visited.len(),
            value: self.lam * (2.0 * gains - dot(w, w)),
            gap: 2.0 * self.lam * gap,
        }
    }

    /// The duality gap, given the margins of the model, against a dual point that is feasible.
    pub fn gap(&self, margins: &[f64]) -> f64 {
        let (rows, form) = (self.rows, self.form);
        let mut feasible = self.coordinates.clone();
        let mut shift = accumulator(rows.shape.columns);
        if self.stiffness > 0.0 {
            // The rows that can give way share the imbalance, those strictly within their limits first.
            let mut excess = self.imbalance;
            for (interior_only, stride) in [(true, SPARING_STRIDE), (true, 1), (false, 1)] {
                let direction = -excess.signum();
                let room = |c: &Coordinate| {
                    let (low, high) = c.limits(form);
                    let room = if c.sign * direction > 0.0 {
                        (high - c.alpha).min(c.cost)
                    } else {
                        c.alpha - low
                    };
                    if interior_only && (c.alpha <= low || c.alpha >= high) { 0.0 } else { room }
                };
                let total: f64 = feasible.iter().step_by(stride).map(room).sum();
                let share = (excess.abs() / total).min(1.0);
                for (position, c) in
                    feasible.iter_mut().enumerate().step_by(stride).filter(|(_, c)| room(c) > 0.0)
                {
                    let change = direction * share * room(c);
                    c.alpha += c.sign * change;
                    rows.matrix.add_rows(
                        &[rows.row(position)],
                        &rows.origin,
                        &[change],
                        &mut shift,
                    );
                }
                if share < 1.0 {
                    break;
                }
                excess += direction * total;
            }
        }
        let of_rows: f64 = feasible.iter().zip(margins).map(|(c, &t)| c.gap(form, t)).sum();
        self.lam * (2.0 * of_rows + dot(&shift, &shift))
    }

    /// Marks the rows that these margins put on the plateau, and returns whether any changed.
    pub fn linearise(&mut self, margins: &[f64]) -> bool {
        let mut changed = false;
        for (position, &t) in margins.iter().enumerate() {
            let coordinate = &mut self.coordinates[position];
            if coordinate.on_plateau != self.form.on_plateau(t) {
                coordinate.on_plateau ^= true;
                let (low, high) = coordinate.limits(self.form);
                let alpha = coordinate.alpha.clamp(low, high);
                self.set(position, alpha);
                changed = true;
            }
        }
        changed
    }

    /// Makes active again every row that these margins do not pin.
    pub fn reactivate(&mut self, margins: &[f64]) {
        let free = |&position: &usize| {
            !self.coordinates[position].pinned(self.form, margins[position], self.violation)
        };
        self.active = (0..margins.len()).filter(free).collect();
    }
}
