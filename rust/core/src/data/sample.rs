//! Random samples that are weighted to stand for all rows.

use super::Rows;

/// The rows, spread evenly, from which a quantile or a rate is estimated.
pub(crate) const SURVEYED_ROWS: usize = 4096;
/// However rare a class is, it gets this fraction of an even split of a sample.
const LEAST_CLASS_FRACTION: f64 = 0.2;

/// For each class, the chance for each unit of weight that puts about `size` rows in a sample.
pub fn sampling_rates(class_weights: &[f64], size: usize) -> Vec<f64> {
    let (size, weight) = (size as f64, class_weights.iter().sum::<f64>());
    let least = LEAST_CLASS_FRACTION * size / class_weights.len() as f64;
    class_weights.iter().map(|class| (size / weight).max(least / class)).collect()
}

impl Rows<'_> {
    /// Keeps each row with the chance `rates[class] · weight`, and divides its weight by that
    /// chance. With one seed, higher rates keep all that lower ones kept.
    pub fn thinned(&self, rates: &[f64], seed: u64) -> Self {
        let _pool = self.pool.enter();
        let rate = |position: usize| rates[self.labels[position] as usize];
        self.subset(&self.select_drawn(
            |position| draw(seed, position) < rate(position) * self.weight(position),
            |position| self.weight(position).max(1.0 / rate(position)),
        ))
    }

    /// Each row's place in the matrix, and its weight.
    pub fn members(&self) -> impl Iterator<Item = (usize, f64)> {
        (0..self.shape.rows).map(|position| (self.row(position), self.weight(position)))
    }
}

/// A number in [0, 1] that looks random and depends on its arguments alone.
#[inline]
pub(crate) fn draw(seed: u64, position: usize) -> f64 {
    let stream = seed.wrapping_add(position as u64).wrapping_mul(0x9E37_79B9_7F4A_7C15);
    fastrand::Rng::with_seed(stream).f64_inclusive()
}
