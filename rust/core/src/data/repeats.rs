//! Rows that repeat, as those of logs and of tables with few levels do.

use super::{Rows, SURVEYED_ROWS};
use crate::parallel;

impl Rows<'_> {
    /// These rows with each set of equal ones merged into its first, which takes their weight. That
    /// leaves the objective as it is. `None` unless at least the fraction `common` of the rows repeat.
    pub(crate) fn without_repeats(&self, common: f64) -> Option<Self> {
        let (count, probes) = (self.shape.rows, self.shape.rows.min(SURVEYED_ROWS));
        let probed = self.by_key(&Vec::from_iter((0..probes).map(|i| i * count / probes)));
        let repeats = probed.windows(2).filter(|pair| pair[0].0 == pair[1].0).count();
        if self.is_soft() || (repeats as f64) < common * probes as f64 {
            return None;
        }
        let keyed = self.by_key(&Vec::from_iter(0..count));
        // Equal keys only make it likely that two rows are equal.
        let entries = |position: usize| {
            let mut own = Vec::new();
            self.matrix.visit(self.row(position), &self.origin, &mut |j, x| own.push((j, x)));
            own
        };
        let follows = |i: usize| {
            i > 0 && keyed[i - 1].0 == keyed[i].0 && entries(keyed[i - 1].1) == entries(keyed[i].1)
        };
        let is_repeat = parallel::collect(count, |span| span.map(follows));
        let (mut weights, mut first) = (vec![0.0; count], 0);
        for (&(_, position), is_repeat) in keyed.iter().zip(is_repeat) {
            first = if is_repeat { first } else { position };
            weights[first] += self.weight(position);
        }
        Some(self.subset(
            &self.select(|position| Some(weights[position]).filter(|&weight| weight > 0.0)),
        ))
    }

    /// These positions, sorted by their class and a fixed projection of their rows.
    fn by_key(&self, positions: &[usize]) -> Vec<((u32, u64), usize)> {
        let direction =
            Vec::from_iter((0..self.shape.columns).map(|column| 1.0 + super::draw(0, column)));
        let mut keyed = parallel::collect(positions.len(), |span| {
            let members = Vec::from_iter(positions[span.clone()].iter().map(|&i| self.row(i)));
            let mut products = vec![0.0; members.len()];
            self.matrix.dots(&members, &self.origin, &direction, &mut products);
            positions[span]
                .iter()
                .zip(products)
                .map(|(&i, product)| ((self.labels[i], product.to_bits()), i))
        });
        keyed.sort_unstable();
        keyed
    }
}
