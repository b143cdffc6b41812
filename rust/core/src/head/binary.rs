//! Two classes: one score f, a label y = ±1, and the margin t = y·f.

use std::ops::Range;

use super::interface::{Head, Hessians, Support, Tally};
use super::supervision::Supervision;
use crate::data::Rows;
use crate::loss::{Block, Loss};
use crate::vector::{sum, vectorised};

pub(super) struct Binary<S>(pub S);

#[inline(always)]
fn sign(label: u32) -> f64 {
    2.0 * f64::from(label as i32) - 1.0
}

impl<S: Supervision> Head for Binary<S> {
    fn loss(&self) -> &Loss {
        self.0.loss()
    }

    fn supports(&self) -> Support {
        Support { dual: S::FIXED, working_sets: S::FIXED, multipliers: S::FIXED }
    }

    fn evaluate(
        &self,
        rows: &Rows<'_>,
        positions: Range<usize>,
        scores: &mut [f64],
        tally: &mut Tally,
    ) {
        let labels = &*self.0.labels(rows, positions.clone(), scores);
        let weights = rows.weights(positions.clone());
        vectorised(
            #[inline(always)]
            || {
                // The block is free until the loss fills it.
                let Block { value: positive, slope: negative, .. } = &mut tally.block;
                let sides = positive.iter_mut().zip(negative.iter_mut());
                for ((positive, negative), (score, &weight)) in
                    sides.zip(scores.iter().zip(weights))
                {
                    *positive = if *score > 0.0 { weight } else { 0.0 };
                    *negative = weight - *positive;
                }
                tally.predicted[0] += sum(&negative[..weights.len()]);
                tally.predicted[1] += sum(&positive[..weights.len()]);

                scores.iter_mut().zip(labels).for_each(|(score, &label)| *score *= sign(label));
                self.0.costs(rows, positions, scores, &mut tally.block);
                tally.add_block(scores, weights);
                let slopes = tally.block.slope.iter().zip(weights).zip(labels);
                for (residual, ((slope, weight), &label)) in scores.iter_mut().zip(slopes) {
                    *residual = slope * weight * sign(label);
                }
            },
        );
    }

    fn hessians(
        &self,
        rows: &Rows<'_>,
        positions: Range<usize>,
        scores: &[f64],
        signed: bool,
    ) -> Hessians {
        let labels = &*self.0.labels(rows, positions.clone(), scores);
        let mut values: Vec<f64> = scores.iter().zip(labels).map(|(f, &y)| f * sign(y)).collect();
        let (mut block, floor) = (Block::new(), if signed { f64::NEG_INFINITY } else { 0.0 });
        self.0.costs(rows, positions, &values, &mut block);
        values
            .iter_mut()
            .zip(block.curvature)
            .for_each(|(value, second)| *value = second.max(floor));
        Hessians::scalar(values)
    }
}
