//! What a head must define, and what it writes its results into.

use std::ops::Range;

use crate::data::Rows;
use crate::loss::{BLOCK, Block, Loss};
use crate::vector::sum;

/// The loss of rows as a function of their scores.
///
/// A call covers the rows at `positions`: at most 64 of them, or all if the head
/// [couples its rows](Head::couples_rows). `scores` holds each row's scores in turn.
pub trait Head: Send + Sync {
    /// The function of the margin that the head applies.
    fn loss(&self) -> &Loss;

    /// Whether a row's loss depends on the scores of other rows.
    fn couples_rows(&self) -> bool {
        false
    }

    /// The methods that apply besides quasi-Newton steps and the bundle, which any head can take.
    fn supports(&self) -> Support {
        Support::default()
    }

    /// Adds the rows' weighted losses to `tally`, and replaces each score by its *residual*: the
    /// derivative of that sum by the score.
    fn evaluate(
        &self,
        rows: &Rows<'_>,
        positions: Range<usize>,
        scores: &mut [f64],
        tally: &mut Tally,
    );

    /// Each row's Hessian in its own scores, for a weight of 1. Unless `signed`, negative curvature
    /// is left out.
    fn hessians(
        &self,
        rows: &Rows<'_>,
        positions: Range<usize>,
        scores: &[f64],
        signed: bool,
    ) -> Hessians;
}

/// The methods that rely on the form of a head. Each also needs all rows in one process.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Support {
    /// A row has one margin, whose dual variables are known.
    pub dual: bool,
    /// A row's margins are linear in the model, so between two kinks its loss is too.
    pub working_sets: bool,
    /// The loss is applied to a fixed list of margins, each of which can keep a multiplier.
    pub multipliers: bool,
}

/// For each row, a diagonal matrix plus a few terms `factor · v vᵀ`.
pub struct Hessians {
    pub(super) scores: usize,
    pub(super) diagonal: Vec<f64>,
    /// Each term's factor for each row, and its vector v for each row.
    pub(super) terms: Vec<(Vec<f64>, Vec<f64>)>,
    /// The loss's curvature at each of a row's several margins, which its terms mix. Else empty.
    pub(super) of_margins: Vec<f64>,
}

impl Hessians {
    /// For rows with one score.
    pub(super) fn scalar(diagonal: Vec<f64>) -> Self {
        Self { scores: 1, diagonal, terms: Vec::new(), of_margins: Vec::new() }
    }

    /// The second derivative of a row's loss by its scores `k` and `l`.
    pub(crate) fn entry(&self, row: usize, k: usize, l: usize) -> f64 {
        let first = row * self.scores;
        let of_terms =
            self.terms.iter().map(|(factors, v)| factors[row] * v[first + k] * v[first + l]);
        of_terms.sum::<f64>() + if k == l { self.diagonal[first + k] } else { 0.0 }
    }

    /// For each row, the size of every number that its Hessian is made of. Their products can hide
    /// the loss of curvature in one direction, and they cannot.
    pub(crate) fn parts(&self) -> impl Iterator<Item = impl Iterator<Item = f64>> {
        (0..self.diagonal.len() / self.scores).map(|row| {
            let span = row * self.scores..(row + 1) * self.scores;
            let diagonal = &self.diagonal[span.clone()];
            let of_margins = self.of_margins.get(span.clone()).unwrap_or_default();
            let of_terms = self.terms.iter().flat_map(move |(factors, vectors)| {
                std::iter::once(&factors[row]).chain(&vectors[span.clone()])
            });
            diagonal.iter().chain(of_margins).chain(of_terms).map(|part| part.abs())
        })
    }

    /// The diagonal of each row's Hessian in turn.
    pub(crate) fn diagonals(self) -> Vec<f64> {
        let mut all = self.diagonal;
        for (factors, vectors) in &self.terms {
            let rows = all.chunks_exact_mut(self.scores).zip(vectors.chunks_exact(self.scores));
            for ((diagonal, v), factor) in rows.zip(factors) {
                diagonal.iter_mut().zip(v).for_each(|(entry, v)| *entry += factor * v * v);
            }
        }
        all
    }
}

/// Weighted sums over rows. Each place in a block has its own, so that adding to them vectorises.
pub struct Tally {
    /// The loss at the latest margins.
    pub(super) block: Block,
    pub(super) totals: Block,
    /// The weight of the rows that the scores put in each class.
    pub(crate) predicted: Vec<f64>,
}

impl Tally {
    pub(crate) fn new(classes: usize) -> Self {
        Self { block: Block::new(), totals: Block::new(), predicted: vec![0.0; classes] }
    }

    /// Adds the losses in `block`, which are those of `margins`.
    #[inline(always)]
    pub(super) fn add_block(&mut self, margins: &[f64], weights: &[f64]) {
        let (block, totals) = (&self.block, &mut self.totals);
        for (i, (t, weight)) in margins.iter().zip(weights).enumerate().take(BLOCK) {
            // A bounded loss would hide a margin that is not finite. Zero times it is NaN.
            totals.value[i] += weight * block.value[i] + 0.0 * t;
            totals.slack[i] += weight * block.slack[i];
            totals.curvature[i] += weight * block.curvature[i].abs();
        }
    }

    /// The sum of the loss.
    pub(crate) fn value(&self) -> f64 {
        sum(&self.totals.value)
    }

    /// The sum of a smoothed loss's slack.
    pub(crate) fn slack(&self) -> f64 {
        sum(&self.totals.slack)
    }

    /// The sum of the size of the loss's curvature.
    pub(crate) fn curvature(&self) -> f64 {
        sum(&self.totals.curvature)
    }
}
