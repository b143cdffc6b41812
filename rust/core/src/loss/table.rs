//! A loss that the registry does not have, as a piecewise polynomial.
//!
//! Whoever builds a table has checked it against the function that it stands for, and has measured
//! that function's shape. Here it is only evaluated.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::block::{Block, Curve, Point, step};
use super::formula::{Conjugate, Formula, Profile};
use super::polyline::{Knot, MOST_KNOTS, Polyline};
use crate::error::{Error, Result};

/// Margins within this distance of zero find their piece through an index, and others by bisection.
const INDEXED: f64 = 32.0;
/// A power of two, so that a margin's bucket is found without rounding.
const BUCKETS_PER_UNIT: f64 = 64.0;
const HALF_THE_BUCKETS: i32 = (INDEXED * BUCKETS_PER_UNIT) as i32;

/// A polynomial in u = (t − origin) · scale.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Piece {
    /// The margin at which u is 0.
    pub origin: f64,
    /// The change of u for each unit of margin.
    pub scale: f64,
    /// From the constant upwards.
    pub coefficients: [f64; 6],
}

impl Piece {
    #[inline(always)]
    fn at(&self, t: f64) -> Point {
        let u = (t - self.origin) * self.scale;
        // Horner's rule, for the polynomial and two derivatives at once.
        let (mut value, mut first, mut half_second) = (self.coefficients[5], 0.0, 0.0);
        for coefficient in self.coefficients[..5].iter().rev() {
            half_second = half_second * u + first;
            first = first * u + value;
            value = value * u + coefficient;
        }
        let curvature = 2.0 * half_second * self.scale * self.scale;
        Point { value, slope: first * self.scale, curvature }
    }
}

/// A continuous function that is bounded below, in pieces.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Table {
    /// By ascending origin. Each holds from its origin to the next, but the first holds to the left
    /// of its origin, which is also that of the second. The first and the last are lines.
    pub pieces: Vec<Piece>,
    /// The least and the greatest value. The pieces hold the function less the first, because the
    /// solvers measure their tolerances from zero.
    pub bounds: (f64, f64),
    /// The origins at which the slope jumps, each with its rise.
    pub kinks: Vec<(f64, f64)>,
    /// Whether it is straight between its kinks.
    pub straight: bool,
    /// As in [`Profile`].
    pub convex: bool,
    /// As in [`Profile`].
    pub decreasing: bool,
    /// As in [`Profile`].
    pub inflection: Option<f64>,
}

/// A [`Table`] with an index of its pieces.
pub(super) struct Tabulated {
    pub table: Table,
    /// The piece at each bucket's left edge, and at the right edge of the last.
    index: Vec<u32>,
}

impl Tabulated {
    pub fn new(table: Table) -> Result<Self> {
        let pieces = &table.pieces;
        if pieces.len() < 2 || !pieces.is_sorted_by(|a, b| a.origin <= b.origin) {
            return Err(Error::Data("a table needs two or more pieces, in order".into()));
        }
        let edges = (-HALF_THE_BUCKETS..=HALF_THE_BUCKETS).map(|i| f64::from(i) / BUCKETS_PER_UNIT);
        let index = edges.map(|edge| begun(&pieces[1..], edge) as u32).collect();
        Ok(Self { table, index })
    }

    #[inline(always)]
    fn piece(&self, t: f64) -> &Piece {
        let pieces = &self.table.pieces;
        if !(t.abs() < INDEXED) {
            return &pieces[begun(&pieces[1..], t)];
        }
        let scaled = t * BUCKETS_PER_UNIT;
        let floor = scaled as i32 - i32::from(f64::from(scaled as i32) > scaled);
        let bucket = (floor + HALF_THE_BUCKETS) as usize;
        let (first, last) = (self.index[bucket] as usize, self.index[bucket + 1] as usize);
        &pieces[first + begun(&pieces[first + 1..last + 1], t)]
    }

    fn knots(&self) -> impl Iterator<Item = Knot> {
        self.table.kinks.iter().map(|&(at, slope_change)| Knot { at, slope_change })
    }

    /// The hinge and the ramp keep their dual solver, whoever spells them.
    fn conjugate(&self) -> Option<Conjugate> {
        self.polyline(0.0)?;
        match self.table.kinks[..] {
            [(1.0, 1.0)] => Some(Conjugate::Hinge { plateau: f64::NEG_INFINITY }),
            [(plateau, -1.0), (1.0, 1.0)] if plateau <= 0.0 => Some(Conjugate::Hinge { plateau }),
            _ => None,
        }
    }

    /// The same function, with a parabola over `mu` to either side of each kink.
    pub fn smoothed(self: &Arc<Self>, mu: f64) -> Arc<dyn Curve> {
        Arc::new(Smoothed { exact: self.clone(), mu })
    }
}

/// How many of these pieces begin at or before `t`.
#[inline(always)]
fn begun(pieces: &[Piece], t: f64) -> usize {
    pieces.partition_point(|piece| piece.origin <= t)
}

impl Formula for Tabulated {
    #[inline(always)]
    fn at(&self, t: f64) -> Point {
        self.piece(t).at(t)
    }

    fn profile(&self) -> Profile {
        let Table { bounds, convex, decreasing, inflection, .. } = self.table;
        let (kinks, conjugate) = (self.knots().map(|knot| knot.at).collect(), self.conjugate());
        Profile { bounds, convex, decreasing, inflection, kinks, conjugate, ..Profile::convex() }
    }

    /// A polyline ends at zero, and is flat on the left unless it is convex.
    fn polyline(&self, _bridge: f64) -> Option<Polyline> {
        let Table { pieces, kinks, straight, convex, .. } = &self.table;
        let (left, right) = (pieces[0].coefficients, pieces[pieces.len() - 1].coefficients);
        let ends_suit = right == [0.0; 6] && (*convex || left[1] == 0.0);
        (*straight && ends_suit && (1..=MOST_KNOTS).contains(&kinks.len()))
            .then(|| Polyline { knots: self.knots().collect() })
    }
}

/// The function is a smooth one plus a hinge at each kink. This trades each hinge for Huber's.
struct Smoothed {
    exact: Arc<Tabulated>,
    mu: f64,
}

impl Curve for Smoothed {
    fn fill(&self, margins: &[f64], block: &mut Block) {
        self.exact.fill(margins, block);
        let (mu, density) = (self.mu, 0.5 / self.mu);
        for Knot { at, slope_change } in self.exact.knots() {
            for (i, &t) in margins.iter().enumerate() {
                let inside = (mu - (at - t).abs()).max(0.0);
                let side = if t < at { 1.0 } else { -1.0 };
                block.value[i] += slope_change * 0.5 * density * inside * inside;
                block.slope[i] += slope_change * density * inside * side;
                block.curvature[i] += slope_change * density * step(inside > 0.0);
                block.slack[i] += slope_change.abs() * 0.5 * density * inside * (2.0 * mu - inside);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::loss::{BLOCK, Loss, Smoothing};

    fn line(origin: f64, value: f64, slope: f64) -> Piece {
        Piece { origin, scale: 1.0, coefficients: [value, slope, 0.0, 0.0, 0.0, 0.0] }
    }

    fn table(pieces: Vec<Piece>, kinks: Vec<(f64, f64)>, straight: bool) -> Table {
        let (convex, decreasing, inflection) = (false, true, None);
        Table { pieces, bounds: (0.0, 1.3), kinks, straight, convex, decreasing, inflection }
    }

    #[test]
    fn a_margin_finds_its_piece_in_and_beyond_the_index() {
        let origins = [-100.0, -32.0, -1e-9, 0.0, 0.001, 0.002, 0.5, 31.999, 32.0, 1e9];
        let steps = origins.iter().zip(1..).map(|(&origin, i)| line(origin, f64::from(i), 0.0));
        let pieces = std::iter::once(line(origins[0], 0.0, 0.0)).chain(steps).collect();
        let stairs = Tabulated::new(table(pieces, vec![], false)).unwrap();
        for (origin, i) in origins.into_iter().zip(1..) {
            assert_eq!(stairs.at(origin).value, f64::from(i));
            assert_eq!(stairs.at(origin.next_down()).value, f64::from(i - 1));
        }
    }

    #[test]
    fn a_tabulated_ramp_is_smoothed_as_the_ramp_is_with_or_without_its_polyline() {
        let smoothing = Smoothing { bridge: 1.0, mu: 0.2 };
        let margins: Vec<f64> = (0..BLOCK).map(|i| -1.013 + 0.04 * i as f64).collect();
        let filled = |loss: Loss| {
            let mut block = Block::new();
            loss.smoothed(smoothing).fill(&margins, &mut block);
            [block.value, block.slope, block.curvature, block.slack].concat()
        };
        let expected = filled(Loss::new("ramp", &[("s", -0.3)]).unwrap());
        for straight in [true, false] {
            let pieces = vec![line(-0.3, 1.3, 0.0), line(-0.3, 1.3, -1.0), line(1.0, 0.0, 0.0)];
            let ramp = table(pieces, vec![(-0.3, -1.0), (1.0, 1.0)], straight);
            let loss = Loss::tabulated(ramp).unwrap();
            assert_eq!(loss.polyline(1.0).is_some(), straight);
            assert!(filled(loss).iter().zip(&expected).all(|(a, b)| (a - b).abs() < 1e-12));
        }
    }
}
