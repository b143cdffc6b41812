//! Elemental starts, as in FAST-LTS (Rousseeuw and Van Driessen 2006).
//!
//! A cluster of wrong rows drags any fit to all rows. But one random row of each class is often clean,
//! in any dimension, and the classifier by the nearest of those rows tends to put the cluster on the
//! wrong side. *Concentration steps* then replace each class's row by the mean of the half of the class
//! that this classifier fits best. They take a few passes over a small sample, and no descent.

use super::convex::Weights;
use crate::data::{Poll, Rows, sampling_rates};
use crate::error::Result;
use crate::risk::{cost, cross_products, map_scores};
use crate::train::stage::Stage;
use crate::vector::{dot, largest};

/// The draws of one row for each class. If half of a class is wrong, all of them miss once in 256 fits.
const DRAWS: usize = 8;
/// More steps make each draw a better classifier, and let more of them drift to the cluster.
const CONCENTRATION_STEPS: usize = 2;

/// The rows that the best elemental classifier gets right. `None` if it is no better than the classifier
/// by the means of all rows, unless the plan tries every start.
pub(super) fn trusted_rows(stage: &Stage<'_>) -> Result<Option<Weights>> {
    let (rows, context) = (stage.problem.source.in_memory(), stage.problem.context);
    let (thresholds, poll) = (&context.thresholds, &|| context.monitor.poll());
    let mut random = fastrand::Rng::with_seed(stage.settings.seed);
    let size = thresholds.sample_rows as usize;
    let sample = match rows.shape.rows > size {
        true => rows.thinned(&sampling_rates(&rows.class_weights(), size), random.u64(..)),
        false => rows.clone(),
    };
    let nearest = NearestMean { precisions: context.columns.precisions(context.shape), poll };
    let classes = positions_by_class(&sample);
    let weights = Vec::from_iter(sample.members().map(|(_, weight)| weight));
    let accuracy = |model: &[f64]| -> Result<f64> {
        let is_right = nearest.margins(&sample, model)?.into_iter().map(|t| f64::from(t > 0.0));
        Ok(dot(&weights, &Vec::from_iter(is_right)) / weights.iter().sum::<f64>())
    };
    let weighted = |positions: Vec<usize>| sample.subset(&Vec::from_iter(positions.into_iter().map(|i| (i, weights[i]))));

    // A model can be so large that the draws would cost more than a few passes over all rows.
    let passes = CONCENTRATION_STEPS + 1;
    let budget = 2.0 * cost::pass(context.shape) + (DRAWS * passes) as f64 * thresholds.small_pass;
    let draws = DRAWS.min((budget / (passes as f64 * cost::pass(sample.shape))) as usize);
    let (mut best, mut to_beat) = (None, f64::NEG_INFINITY);
    if !stage.plan.tries_every_start && draws > 0 {
        to_beat = accuracy(&nearest.fit(&sample)?)? + thresholds.elemental_gain;
    }
    for _ in 0..draws {
        let one_of_each = classes.iter().filter_map(|positions| random.choice(positions).copied());
        let mut model = nearest.fit(&weighted(one_of_each.collect()))?;
        for _ in 0..CONCENTRATION_STEPS {
            let margins = nearest.margins(&sample, &model)?;
            let halves = classes.iter().flat_map(|positions| better_half(positions, &margins));
            model = nearest.fit(&weighted(halves.collect()))?;
        }
        context.monitor.read(passes * sample.shape.rows, 0.0)?;
        let accuracy = accuracy(&model)?;
        if accuracy > to_beat {
            (best, to_beat) = (Some(model), accuracy);
        }
    }
    let Some(model) = best else { return Ok(None) };
    context.monitor.took("elemental start");
    // A class of which it gets no row right keeps them all, so that the convex fit still has it.
    let margins = nearest.margins(rows, &model)?;
    let is_right = |positions: &Vec<usize>| positions.iter().any(|&i| margins[i] > 0.0);
    let is_found = Vec::from_iter(positions_by_class(rows).iter().map(is_right));
    let is_trusted = |i: usize| margins[i] > 0.0 || !is_found[rows.labels[i] as usize];
    Ok(Some(rows.select(|i| is_trusted(i).then(|| rows.weight(i)))))
}

fn positions_by_class(rows: &Rows<'_>) -> Vec<Vec<usize>> {
    let mut classes = vec![Vec::new(); rows.shape.classes];
    rows.labels.iter().enumerate().for_each(|(position, &label)| classes[label as usize].push(position));
    classes
}

/// The half of these positions that has the larger margins.
fn better_half(positions: &[usize], margins: &[f64]) -> Vec<usize> {
    let mut ranked = positions.to_vec();
    if !ranked.is_empty() {
        ranked.select_nth_unstable_by(positions.len() / 2, |&a, &b| margins[b].total_cmp(&margins[a]));
    }
    ranked.truncate(positions.len().div_ceil(2));
    ranked
}

/// The linear classifier that gives a row the class whose mean is nearest.
struct NearestMean<'a> {
    /// The weight of each column in the distance.
    precisions: Vec<f64>,
    poll: Poll<'a>,
}

impl NearestMean<'_> {
    /// The model for the weighted class means of these rows.
    fn fit(&self, rows: &Rows<'_>) -> Result<Vec<f64>> {
        let classes = rows.shape.classes;
        let mut factors = vec![0.0; rows.shape.rows * classes];
        for (position, &label) in rows.labels.iter().enumerate() {
            factors[position * classes + label as usize] = rows.weight(position);
        }
        // Class k scores −½‖x − mₖ‖², which is x·mₖ − ½‖mₖ‖² and a term that all classes share.
        let mut model = cross_products(rows, &factors, classes, self.poll)?;
        let (sums, totals) = model.split_at_mut(rows.shape.columns * classes);
        let mut squares = vec![0.0; classes];
        for (sums, precision) in sums.chunks_exact_mut(classes).zip(&self.precisions) {
            for ((entry, total), square) in sums.iter_mut().zip(&*totals).zip(&mut squares) {
                let mean = *entry / total.max(f64::MIN_POSITIVE);
                *entry = precision * mean;
                *square += *entry * mean;
            }
        }
        for (intercept, square) in totals.iter_mut().zip(squares) {
            *intercept = if *intercept > 0.0 { -0.5 * square } else { f64::MIN };
        }
        Ok(if classes > 2 { model } else { model.chunks_exact(2).map(|w| w[1] - w[0]).collect() })
    }

    /// Each row's score for its own class, less its highest for another.
    fn margins(&self, rows: &Rows<'_>, model: &[f64]) -> Result<Vec<f64>> {
        map_scores(rows, model, self.poll, 1, |block, scores, margins| {
            let by_row = block.zip(scores.chunks_exact(rows.shape.scores())).zip(margins);
            for ((position, scores), margin) in by_row {
                let label = rows.labels[position] as usize;
                *margin = match scores {
                    [score] => rows.sign(position) * score,
                    _ => scores[label] - largest(&scores[..label]).max(largest(&scores[label + 1..])),
                };
            }
        })
    }
}
