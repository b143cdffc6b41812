//! The steps that the binary and the multiclass pass share.

use super::Sums;
use crate::data::{AHEAD, Rows, Run};
use crate::loss::{BLOCK, Block, Loss};
use crate::vector::short_dot;

/// Running sums over runs. Each place in a run has its own, so that adding to them vectorises.
pub(super) struct Tally {
    /// The loss at the margins of the latest run.
    pub block: Block,
    totals: Block,
    /// The rows that pull, and then some that the next runs will read.
    active: [usize; BLOCK + AHEAD],
    factors: [f64; BLOCK],
}

impl Tally {
    pub fn new() -> Self {
        Self {
            block: Block::new(),
            totals: Block::new(),
            active: [0; BLOCK + AHEAD],
            factors: [0.0; BLOCK],
        }
    }

    /// Evaluates the loss, and adds all but the subgradient.
    #[inline(always)]
    pub fn add_losses(&mut self, loss: &Loss, margins: &[f64], weights: &[f64]) {
        loss.fill(margins, &mut self.block);
        let (block, totals) = (&self.block, &mut self.totals);
        for (i, (t, weight)) in margins.iter().zip(weights).enumerate().take(BLOCK) {
            // A bounded loss would hide a margin that is not finite. Zero times it is NaN.
            totals.value[i] += weight * block.value[i] + 0.0 * t;
            totals.slack[i] += weight * block.slack[i];
            totals.curvature[i] += weight * block.curvature[i].abs();
        }
    }

    /// Adds each row times its pull to one score's subgradient. Rows that do not pull are not read.
    #[inline(always)]
    pub fn add_pulls(
        &mut self,
        rows: &Rows<'_>,
        run: &Run<'_>,
        pulls: &[f64],
        subgradient: &mut [f64],
    ) {
        let mut count = 0;
        for (&row, &pull) in run.rows.iter().zip(pulls) {
            (self.active[count % BLOCK], self.factors[count % BLOCK]) = (row, pull);
            count += usize::from(pull != 0.0);
        }
        // The rows that the products have not asked for yet keep the memory busy meanwhile.
        let later = run.rows.get(pulls.len() + AHEAD..).unwrap_or_default();
        self.active[count..count + later.len()].copy_from_slice(later);
        let (w, b) = subgradient.split_at_mut(rows.shape.columns);
        rows.matrix.add_rows(
            &self.active[..count + later.len()],
            &rows.origin,
            &self.factors[..count],
            w,
        );
        b[0] += short_dot(pulls, &[1.0; BLOCK][..pulls.len()]);
    }

    pub fn finish(self, sums: Sums) -> Sums {
        let [value, slack, curvature] =
            [self.totals.value, self.totals.slack, self.totals.curvature]
                .map(|places| places.iter().sum());
        Sums { value, slack, curvature, ..sums }
    }
}

/// Copies `margins` into `kept`, unless the caller left that empty.
pub(super) fn keep(kept: &mut [f64], at: usize, margins: &[f64]) {
    if let Some(kept) = kept.get_mut(at..at + margins.len()) {
        kept.copy_from_slice(margins);
    }
}
