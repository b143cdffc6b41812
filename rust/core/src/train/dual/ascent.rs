//! Dual coordinate ascent with shrinking (Hsieh, Chang, Lin, Keerthi and Sundararajan 2008).
//!
//! With Cᵢ = sᵢ / (2λ Σs) and w = Σ αᵢyᵢxᵢ, it maximises Σαᵢ − ½‖w‖² over 0 ≤ αᵢ ≤ Cᵢ for the
//! hinge. The squared hinge has no upper limit and the further term −Σαᵢ²/(4Cᵢ). A row on the
//! plateau of the ramp has −Cᵢ ≤ αᵢ ≤ 0.
//!
//! A free intercept adds the constraint Σαᵢyᵢ = 0, which no single coordinate can keep. It enters
//! through an augmented Lagrangian whose multiplier is the intercept.

use super::Form;
use crate::data::Rows;
use crate::risk::Problem;
use crate::vector::dot;

/// The weight of the constraint's penalty, as a share of a typical row's squared norm.
/// More holds the constraint tighter, and shortens every step.
const STIFFNESS: f64 = 0.1;

/// A row's dual variable, with all that an update needs beside it in memory.
#[derive(Clone, Copy)]
struct Coordinate {
    alpha: f64,
    cost: f64,
    norm: f64,
    sign: f64,
    on_plateau: bool,
}

impl Coordinate {
    fn limits(&self, form: Form) -> (f64, f64) {
        match (form.squared, self.on_plateau) {
            (true, _) => (0.0, f64::INFINITY),
            (_, true) => (-self.cost, 0.0),
            _ => (0.0, self.cost),
        }
    }

    /// The second derivative of the row's own term.
    fn ridge(&self, form: Form) -> f64 {
        if form.squared { 0.5 / self.cost } else { 0.0 }
    }

    /// The row's own term of the dual objective.
    fn gain(&self, form: Form) -> f64 {
        let level = if self.on_plateau { self.cost * (1.0 - form.plateau) } else { 0.0 };
        level + self.alpha * (1.0 - 0.5 * self.ridge(form) * self.alpha)
    }

    /// The row's share of the duality gap, at the margin `t`.
    fn gap(&self, form: Form, t: f64) -> f64 {
        let (shortfall, (low, high)) = (1.0 - t, self.limits(form));
        if form.squared {
            self.cost * shortfall.max(0.0).powi(2)
                - self.alpha * (shortfall - 0.5 * self.ridge(form) * self.alpha)
        } else {
            shortfall * (if shortfall > 0.0 { high } else { low } - self.alpha)
        }
    }

    /// Whether the variable is at a limit, and pressed against it by more than `by`.
    fn pinned(&self, form: Form, t: f64, by: f64) -> bool {
        let (low, high) = self.limits(form);
        self.alpha <= low && t - 1.0 > by || self.alpha >= high && 1.0 - t > by
    }
}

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
    /// The largest projected gradient of the last epoch.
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
            model: vec![0.0; rows.shape.unknowns()],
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
        self.model[columns] += self.stiffness * self.imbalance;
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
                let ((low, high), ridge) = (coordinate.limits(form), coordinate.ridge(form));
                let slope = 1.0 - t - ridge * coordinate.alpha;
                (gap, violation) = (gap + coordinate.gap(form, t), violation.max(slope.abs()));
                let curvature = (coordinate.norm + ridge + self.stiffness).max(f64::MIN_POSITIVE);
                self.set(position, (coordinate.alpha + slope / curvature).clamp(low, high));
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
        let mut shift = vec![0.0; rows.shape.columns];
        if self.stiffness > 0.0 {
            // The rows that can give way share the imbalance, those strictly within their limits first.
            let mut excess = self.imbalance;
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
        let of_rows: f64 = feasible.iter().zip(margins).map(|(c, &t)| c.gap(form, t)).sum();
        self.lam * (2.0 * of_rows + dot(&shift, &shift))
    }

    /// Marks the rows that these margins put on the plateau, and returns whether any changed.
    pub fn linearise(&mut self, margins: &[f64]) -> bool {
        let mut changed = false;
        for (position, &t) in margins.iter().enumerate() {
            let coordinate = &mut self.coordinates[position];
            if coordinate.on_plateau != (t < self.form.plateau) {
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
