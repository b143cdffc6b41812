//! The bundle: the quasisecants gathered at one point, and the shortest vector in their convex
//! hull.

use ndarray::Array2;

use super::least_norm::improve;
use crate::objective::Iterate;
use crate::parallel::BUFFER;
use crate::vector::{add_scaled, dot, scaled};

/// The most quasisecants to keep. Goffin's problem needs one for each of its 50 unknowns.
const MOST_MEMBERS: usize = 64;

/// Quasisecants, with the convex weights of the last shortest combination of them.
pub(super) struct Bundle {
    members: Vec<Vec<f64>>,
    weights: Vec<f64>,
    /// How many quasisecants were added, including those since dropped or aggregated.
    pub added: usize,
}

impl Bundle {
    /// Begins with the subgradient at the point.
    pub fn new(at: &Iterate) -> Self {
        Self { members: vec![at.subgradient.clone()], weights: vec![1.0], added: 0 }
    }

    /// The most members that a bundle keeps for a problem with this many unknowns.
    pub fn capacity(unknowns: usize) -> usize {
        (unknowns + 3).min(MOST_MEMBERS).min((BUFFER / unknowns.max(1)).max(4))
    }

    pub fn members(&self) -> &[Vec<f64>] {
        &self.members
    }

    /// Adds the quasisecant of a failed `probe`, which lies at `step` times −H·`shortest` from
    /// `at`. `squared_norm` is the squared length of `shortest` in the metric H.
    pub fn add(
        &mut self,
        at: &Iterate,
        probe: Iterate,
        step: f64,
        shortest: &[f64],
        squared_norm: f64,
    ) {
        let mut quasisecant = probe.subgradient;
        let predicted: f64 = quasisecant
            .iter()
            .zip(&probe.x)
            .zip(&at.x)
            .map(|((v, to), from)| v * (to - from))
            .sum();
        // Where the function is not convex, the probe's subgradient v can violate the quasisecant
        // inequality f(probe) − f(at) ≤ ⟨v, step vector⟩. Subtracting a multiple of `shortest`,
        // which is H⁻¹ times the direction up to sign, makes it hold with equality.
        let excess = (probe.value - at.value - predicted).max(0.0);
        add_scaled(&mut quasisecant, -excess / (step * squared_norm), shortest);
        self.limit(Self::capacity(at.x.len()));
        self.members.push(quasisecant);
        self.weights.push(0.0);
        self.added += 1;
    }

    /// Makes room for a new member if the bundle already has `most`. It drops a member of zero
    /// weight or, failing that, replaces all members by their weighted sum (aggregation).
    pub fn limit(&mut self, most: usize) {
        if self.members.len() < most {
            return;
        }
        if let Some(unused) = self.weights.iter().position(|&weight| weight == 0.0) {
            self.members.remove(unused);
            self.weights.remove(unused);
        } else {
            (self.members, self.weights) = (vec![self.combine(&self.members)], vec![1.0]);
        }
    }

    /// Sets the weights to those of the convex combination that is shortest in a metric H. `images`
    /// holds H times each member.
    pub fn weigh(&mut self, images: &[Vec<f64>]) {
        let size = self.members.len();
        if size > 1 {
            let mut gram = Array2::zeros((size, size));
            for (a, b) in (0..size).flat_map(|a| (0..=a).map(move |b| (a, b))) {
                gram[(a, b)] = dot(&self.members[a], &images[b]);
                gram[(b, a)] = gram[(a, b)];
            }
            improve(gram.view(), &mut self.weights);
        }
    }

    /// The sum of `vectors`, one for each member, weighted by the members' weights.
    pub fn combine(&self, vectors: &[Vec<f64>]) -> Vec<f64> {
        let mut sum = scaled(self.weights[0], &vectors[0]);
        for (vector, &weight) in vectors.iter().zip(&self.weights).skip(1) {
            add_scaled(&mut sum, weight, vector);
        }
        sum
    }
}

#[cfg(test)]
mod tests {
    use proptest::collection::vec;
    use proptest::prelude::*;
    use proptest::test_runner::{Config, RngSeed};

    use super::*;
    use crate::vector::moved;

    /// The highest of three planes less the highest of three others, which is not convex.
    fn kinked(planes: &[Vec<f64>], x: Vec<f64>) -> Iterate {
        let highest = |among: &[Vec<f64>]| {
            let values = among.iter().map(|plane| (dot(&plane[1..], &x) + plane[0], plane.clone()));
            values.max_by(|a, b| a.0.total_cmp(&b.0)).unwrap()
        };
        let (up, down) = (highest(&planes[..3]), highest(&planes[3..]));
        Iterate { x, value: up.0 - down.0, subgradient: moved(&up.1[1..], -1.0, &down.1[1..]) }
    }

    proptest! {
        #![proptest_config(Config {
            cases: 2000,
            rng_seed: RngSeed::Fixed(0),
            ..Config::default()
        })]

        /// A quasisecant v at x, for a step d, is defined by f(x + d) − f(x) ≤ ⟨v, d⟩.
        #[test]
        fn every_member_is_a_quasisecant_in_any_metric(
            planes in vec(vec(-3.0..3.0, 5), 6),
            x in vec(-3.0..3.0, 4),
            shortest in vec(0.1..3.0, 4),
            metric in vec(0.01..100.0, 4),
            exponent in -6.0..2.0,
        ) {
            let image = Vec::from_iter(shortest.iter().zip(&metric).map(|(v, h)| v * h));
            let (at, step) = (kinked(&planes, x), 10_f64.powf(exponent));
            let probe = kinked(&planes, moved(&at.x, -step, &image));
            let (rise, subgradient) = (probe.value - at.value, probe.subgradient.clone());
            let mut bundle = Bundle::new(&at);
            bundle.add(&at, probe, step, &shortest, dot(&shortest, &image));

            let claimed = -step * dot(&bundle.members()[1], &image);
            // The new member is the probe's subgradient if that is a quasisecant, and else predicts
            // exactly the rise that the probe found.
            let least = rise.max(-step * dot(&subgradient, &image));
            prop_assert!((claimed - least).abs() <= 1e-10 * (1.0 + least.abs()));
        }
    }
}
