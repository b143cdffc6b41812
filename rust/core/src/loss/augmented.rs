//! The augmented Lagrangian of a piecewise linear loss, with a multiplier for each row and knot.
//!
//! A hinge is max αu over α in [0, 1], with u the margin's shortfall from the knot. Here α also pays
//! μ(α − a)² for leaving its multiplier a. That rounds the kink as smoothing does, but it is exact
//! wherever α = a, so μ need not shrink to zero.

use super::block::Block;
use super::polyline::{Knot, Polyline};

/// The multipliers correct an inexact round, so a round may end this many times as far from its
/// minimum as a level of plain smoothing.
const LENIENCE: f64 = 4.0;

pub(crate) struct Augmented {
    polyline: Polyline,
    mu: f64,
    /// For each row of the matrix, one for each knot. With soft labels, a row counts once a class.
    multipliers: Vec<f64>,
}

impl Augmented {
    /// With every multiplier at ½, which is plain smoothing less a constant.
    pub fn new(polyline: Polyline, mu: f64, rows: usize) -> Self {
        Self { multipliers: vec![0.5; rows * polyline.knots.len()], polyline, mu }
    }

    fn of_row(&self, row: usize) -> std::ops::Range<usize> {
        row * self.polyline.knots.len()..(row + 1) * self.polyline.knots.len()
    }

    /// The slack follows what the α pay for leaving their multipliers.
    pub fn fill(&self, rows: impl Iterator<Item = usize>, margins: &[f64], block: &mut Block) {
        let density = 0.5 / self.mu;
        // Far down a plateau, the hinges of a bounded loss would cancel.
        let lowest = self.polyline.plateau(2.0 * self.mu);
        for (i, (row, t)) in rows.zip(margins).enumerate() {
            let (mut value, mut slope, mut curvature, mut slack) = (0.0, 0.0, 0.0, 0.0);
            for (knot, a) in self.polyline.knots.iter().zip(&self.multipliers[self.of_row(row)]) {
                let u = knot.at - t.max(lowest);
                let alpha = (a + density * u).clamp(0.0, 1.0);
                value += knot.slope_change * (alpha * u - self.mu * (alpha - a).powi(2));
                slope -= knot.slope_change * alpha;
                curvature +=
                    if 0.0 < alpha && alpha < 1.0 { knot.slope_change * density } else { 0.0 };
                slack += knot.slope_change.abs() * self.mu * (alpha - a).powi(2);
            }
            (block.value[i], block.slope[i]) = (value, slope);
            (block.curvature[i], block.slack[i]) = (curvature, LENIENCE * slack);
        }
    }

    /// How far a row's true loss at the margin `t` lies from the tangent that its α select.
    pub fn duality_gap(&self, row: usize, t: f64) -> f64 {
        let of_knot = |(knot, a): (&Knot, &f64)| {
            let u = knot.at - t;
            knot.slope_change.abs() * (u.max(0.0) - (a + 0.5 * u / self.mu).clamp(0.0, 1.0) * u)
        };
        self.polyline.knots.iter().zip(&self.multipliers[self.of_row(row)]).map(of_knot).sum()
    }

    /// The next one, with the parameter `mu`, given each row and its margin at the minimum of this one.
    ///
    /// A concave knot takes the side that its row is on, as in the concave-convex procedure.
    pub fn updated(&self, margins: impl Iterator<Item = (usize, f64)>, mu: f64) -> Self {
        let mut multipliers = self.multipliers.clone();
        for (row, t) in margins {
            for (knot, a) in self.polyline.knots.iter().zip(&mut multipliers[self.of_row(row)]) {
                *a = match knot.slope_change > 0.0 {
                    true => (*a + 0.5 * (knot.at - t) / self.mu).clamp(0.0, 1.0),
                    false => f64::from(t < knot.at),
                };
            }
        }
        Self { polyline: self.polyline.clone(), mu, multipliers }
    }
}
