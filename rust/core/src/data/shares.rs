//! Soft labels: rows that have a share in several classes.

use super::Rows;
use crate::error::{Error, Result, require};
use crate::vector::sum;

impl<'a> Rows<'a> {
    /// The same rows with soft labels: for each row of the matrix in turn, its share in each class.
    /// Each row's hard label should be the class of its largest share.
    ///
    /// With two classes a row simply stands once for each, so every solver of hard labels applies.
    pub fn with_shares(mut self, shares: &'a [f64]) -> Result<Self> {
        let (count, classes) = (self.matrix.shape().0, self.shape.classes);
        if shares.len() != count * classes {
            return Err(Error::Data(format!(
                "{count} rows of {classes} classes do not match {} shares",
                shares.len()
            )));
        }
        for row in shares.chunks_exact(classes) {
            row.iter().try_for_each(|&q| require("each share", q, q >= 0.0, "not negative"))?;
            let total = sum(row);
            require("the sum of a row's shares", total, (total - 1.0).abs() < 1e-9, "1")?;
        }
        if classes > 2 {
            self.shares = Some(shares);
            return Ok(self);
        }
        let (mut chosen, mut labels) = (Vec::new(), Vec::new());
        for (position, (row, weight)) in self.members().enumerate() {
            for (label, share) in (0..).zip(&shares[2 * row..][..2]) {
                if weight * share > 0.0 {
                    chosen.push((position, weight * share));
                    labels.push(label);
                }
            }
        }
        let mut repeated = self.subset(&chosen);
        repeated.labels = labels.into();
        Ok(repeated)
    }

    pub(crate) fn is_soft(&self) -> bool {
        self.shares.is_some()
    }

    /// The share of each class at a position. Empty for hard labels.
    #[inline]
    pub(crate) fn shares(&self, position: usize) -> &[f64] {
        let classes = self.shape.classes;
        self.shares.map_or(&[], |shares| &shares[self.row(position) * classes..][..classes])
    }

    /// The margins that a row has: that of its label, or one for each class.
    pub(crate) fn margins_per_row(&self) -> usize {
        if self.is_soft() { self.shape.classes } else { 1 }
    }

    /// The weight of each margin of the row at a position.
    #[inline]
    pub(crate) fn margin_weights(&self, position: usize) -> impl Iterator<Item = f64> {
        let shares = if self.is_soft() { self.shares(position) } else { &[1.0] };
        let weight = self.weight(position);
        shares.iter().map(move |share| weight * share)
    }
}
