//! Dual coordinate ascent with shrinking (Hsieh, Chang, Lin, Keerthi and Sundararajan 2008).
//!
//! A free intercept adds the constraint Σαᵢyᵢ = 0, which no single coordinate can keep. It enters
//! through an augmented Lagrangian whose multiplier is the intercept.

use super::coordinate::Coordinate;
use super::heavy::Heavy;
use crate::data::{Poll, Rows};
use crate::error::Result;
use crate::loss::Conjugate;
use crate::risk::Context;
use crate::risk::cost::rows_between_polls;
use crate::vector::{accumulator, add_scaled, dot};

/// A margin this close to the edge of the ramp's plateau counts as on it. Rows gather exactly there
/// when the intercept is ±1, and a majorant that still pulled them would hide the descent beyond.
const ON_THE_EDGE: f64 = 1e-7;

/// The weight of the augmented Lagrangian's penalty on Σαᵢyᵢ, as a fraction of the median squared
/// norm of a row. More holds the constraint tighter, but shortens every step.
const AUGMENTATION: f64 = 0.01;
/// The least such weight, as a multiple of λ. The variables sum to at most 1 / (2λ), so under a
/// strong penalty a smaller weight would move the intercept by next to nothing in an epoch.
const LEAST_AUGMENTATION: f64 = 20.0;
/// The damping of the multiplier update: the fraction of the usual step that the intercept takes
/// after an epoch. A full step would pass on the noise of an unfinished inner problem.
const MULTIPLIER_STEP: f64 = 0.3;

/// The statistics of one epoch, on the scale of the primal objective.
pub(super) struct Epoch {
    /// The number of rows that it visited.
    pub rows: usize,
    /// The dual objective.
    pub value: f64,
    /// An estimate of the duality gap on the active rows.
    pub gap: f64,
}

/// What a feasible dual point certifies.
pub(super) struct Bound {
    /// The duality gap of the ascent's own model.
    pub gap: f64,
    /// A lower bound on the minimum.
    pub dual_value: f64,
}

pub(super) struct Variables<'a> {
    rows: &'a Rows<'a>,
    form: Conjugate,
    lam: f64,
    coordinates: Vec<Coordinate>,
    /// The positions of the rows that shrinking has not set aside.
    active: Vec<usize>,
    /// The weights, and then the intercept: the multiplier plus `augmentation` times `imbalance`.
    pub model: Vec<f64>,
    heavy: Heavy,
    /// Σαᵢyᵢ, which must be zero at the solution if there is an intercept.
    imbalance: f64,
    /// The weight of the augmented Lagrangian's penalty on `imbalance`. Zero without an intercept.
    augmentation: f64,
    /// The most that an update of the last epoch moved its own row's margin. Shrinking sets aside
    /// the rows that are pressed against a limit by more than this.
    violation: f64,
    order: fastrand::Rng,
}

impl<'a> Variables<'a> {
    pub fn new(
        rows: &'a Rows<'a>,
        form: Conjugate,
        context: &Context<'_>,
        weight: f64,
        seed: u64,
    ) -> Self {
        let (lam, heavy) = (context.penalty.lam, Heavy::find(rows, context, AUGMENTATION));
        let coordinate = |position| Coordinate {
            alpha: 0.0,
            cost: rows.weight(position) / (2.0 * lam * weight),
            norm: heavy.squared_norm(rows, position),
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
        let typical = norms.get(norms.len() / 2).copied().unwrap_or(0.0);
        let augmentation = (AUGMENTATION * typical).max(LEAST_AUGMENTATION * lam);
        Self {
            rows,
            form,
            lam,
            active: (0..coordinates.len()).collect(),
            coordinates,
            model: accumulator(rows.shape.unknowns()),
            heavy,
            imbalance: 0.0,
            augmentation: if context.penalty.fit_intercept { augmentation } else { 0.0 },
            violation: f64::INFINITY,
            order: fastrand::Rng::with_seed(seed),
        }
    }

    /// Warm-starts from `earlier` values of [`Self::variables`], if there are any. The model
    /// `start`, which has these `margins`, gives the intercept, the heavy columns' weights and the
    /// majorant.
    pub fn resume(&mut self, earlier: &[f64], start: &[f64], margins: &[f64]) {
        let layout = self.rows.shape.layout();
        self.linearise(margins);
        for (position, share) in earlier.iter().enumerate() {
            let coordinate = self.coordinates[position];
            let (low, high) = coordinate.limits(self.form);
            self.set(position, (low + share * coordinate.cost).clamp(low, high));
        }
        self.heavy.resume(start, &mut self.model);
        layout.intercepts_mut(&mut self.model).copy_from_slice(layout.split(start).1);
    }

    /// How far each variable lies above its lower limit, as a fraction of its cost.
    pub fn variables(&self) -> Vec<f64> {
        self.coordinates.iter().map(|c| (c.alpha - c.limits(self.form).0) / c.cost).collect()
    }

    /// Sets one row's α, and updates the model and the imbalance to match.
    fn set(&mut self, position: usize, alpha: f64) {
        let (coordinate, rows) = (&mut self.coordinates[position], self.rows);
        let change = coordinate.sign * (alpha - std::mem::replace(&mut coordinate.alpha, alpha));
        if change != 0.0 {
            let (w, b) = rows.shape.layout().split_mut(&mut self.model);
            rows.matrix.add_rows(&[rows.row(position)], &rows.origin, &[change], w);
            self.heavy.add(position, change, w);
            b[0] += self.augmentation * change;
            self.imbalance += change;
        }
    }

    /// Updates each active variable once, in random order, and sets aside those that are pinned.
    pub fn epoch(&mut self, poll: Poll<'_>) -> Result<Epoch> {
        let (rows, form, layout) = (self.rows, self.form, self.rows.shape.layout());
        let between_polls = rows_between_polls(rows.shape);
        layout.intercepts_mut(&mut self.model)[0] +=
            MULTIPLIER_STEP * self.augmentation * self.imbalance;
        self.heavy.update_multipliers(MULTIPLIER_STEP, &mut self.model);
        let mut visited = std::mem::take(&mut self.active);
        self.order.shuffle(&mut visited);
        let members: Vec<usize> = visited.iter().map(|&position| rows.row(position)).collect();
        let (mut gap, mut violation) = (0.0, 0.0_f64);
        for (i, &position) in visited.iter().enumerate() {
            let (coordinate, mut product) = (self.coordinates[position], [0.0]);
            if i % between_polls == between_polls - 1 {
                poll()?;
            }
            let (w, b) = layout.split(&self.model);
            rows.matrix.dots(&members[i..], &rows.origin, w, &mut product);
            let t = coordinate.sign * (product[0] + b[0]);
            if coordinate.pinned(form, t, self.violation) {
                continue;
            }
            self.active.push(position);
            if !coordinate.pinned(form, t, 0.0) {
                let curvature = coordinate.norm + self.augmentation;
                let alpha = coordinate.best(form, t, curvature);
                gap += coordinate.gap(form, t);
                violation = violation.max(curvature * (alpha - coordinate.alpha).abs());
                self.set(position, alpha);
            }
        }
        self.violation = violation;
        let value = self.dual_value(&self.coordinates, layout.weights(&self.model));
        Ok(Epoch { rows: visited.len(), value, gap: 2.0 * self.lam * gap })
    }

    /// The dual objective of these variables, whose weights are `w`.
    fn dual_value(&self, coordinates: &[Coordinate], w: &[f64]) -> f64 {
        let gains: f64 = coordinates.iter().map(|c| c.gain(self.form)).sum();
        self.lam * (2.0 * gains - dot(w, w))
    }

    /// Computes the duality gap of the current model, which has these `margins`. The ascent meets
    /// its equality constraints only in the limit, so a copy of the variables is first made
    /// feasible.
    pub fn bound(&self, margins: &[f64]) -> Bound {
        let (rows, form) = (self.rows, self.form);
        let mut feasible = self.coordinates.clone();
        let mut shift = accumulator(rows.shape.columns);
        let mut excess = self.imbalance;
        if !self.heavy.is_empty() {
            self.heavy.imbalances().for_each(|(column, imbalance)| shift[column] = imbalance);
            let room =
                |c: &Coordinate| (c.alpha - c.limits(form).0).min(c.limits(form).1 - c.alpha);
            let rooms: Vec<f64> = feasible.iter().map(room).collect();
            let changes = self.heavy.rebalance(&rooms, (self.augmentation > 0.0).then_some(excess));
            for (position, (c, change)) in feasible.iter_mut().zip(changes).enumerate() {
                (c.alpha, excess) = (c.alpha + c.sign * change, excess + change);
                rows.matrix.add_rows(&[rows.row(position)], &rows.origin, &[change], &mut shift);
            }
        }
        if self.augmentation > 0.0 {
            // Cancel Σαᵢyᵢ by moving each variable in proportion to its room, first using only
            // those strictly within their limits.
            for interior_only in [true, false] {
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
                let total: f64 = feasible.iter().map(room).sum();
                let share = (excess.abs() / total).min(1.0);
                for (position, c) in feasible.iter_mut().enumerate().filter(|(_, c)| room(c) > 0.0)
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
        let row_gaps: f64 = feasible.iter().zip(margins).map(|(c, &t)| c.gap(form, t)).sum();
        let gap = self.lam * (2.0 * row_gaps + dot(&shift, &shift));
        add_scaled(&mut shift, 1.0, rows.shape.layout().weights(&self.model));
        Bound { gap, dual_value: self.dual_value(&feasible, &shift) }
    }

    /// A step of the concave-convex procedure: marks the rows that these margins put on the ramp's
    /// plateau, and returns whether any mark changed.
    pub fn linearise(&mut self, margins: &[f64]) -> bool {
        let mut changed = false;
        for (position, &t) in margins.iter().enumerate() {
            let coordinate = &mut self.coordinates[position];
            if coordinate.on_plateau
                != matches!(self.form, Conjugate::Hinge { plateau } if t < plateau + ON_THE_EDGE)
            {
                coordinate.on_plateau ^= true;
                let (low, high) = coordinate.limits(self.form);
                let alpha = coordinate.alpha.clamp(low, high);
                self.set(position, alpha);
                changed = true;
            }
        }
        changed
    }

    /// Undoes shrinking: makes every row active that is not pinned to a limit at these margins.
    pub fn reactivate(&mut self, margins: &[f64]) {
        let free = |&position: &usize| {
            !self.coordinates[position].pinned(self.form, margins[position], self.violation)
        };
        self.active = (0..margins.len()).filter(free).collect();
    }
}
