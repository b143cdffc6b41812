//! Elemental starts, as in FAST-LTS (Rousseeuw and Van Driessen 2006).
//!
//! A cluster of wrong rows distorts any fit to all rows. But one random row of each class is often
//! clean, in any dimension, and the classifier by the nearest of those rows tends to put the
//! cluster on the wrong side. *Concentration steps* then replace each class's row by the mean of
//! the half of the class that this classifier fits best. They take a few passes over a small
//! sample, and no descent.

use super::convex::Weights;
use crate::data::{Poll, Rows, sampling_rates};
use crate::error::Result;
use crate::risk::{cross_products, map_scores};
use crate::train::stage::Stage;
use crate::vector::largest;

/// The number of random draws of one row from each class. If half of one class is wrong, every draw
/// picks a wrong row in one fit of 256. Each draw costs a few passes over a small sample.
const DRAWS: usize = 8;
/// The concentration steps after each draw. More make each draw a better classifier, but let more
/// of the draws drift towards the cluster.
const CONCENTRATION_STEPS: usize = 2;

/// The rows for the elemental start's convex fit: those that the best elemental classifier gets
/// right. `None` if the start is not worth trying: it is not cheap, and that classifier shows no
/// cluster of wrong rows or is too inaccurate. `fitted` is the model of the convex start.
pub(super) fn trusted_rows(
    stage: &Stage<'_>,
    robust_variances: &[f64],
    fitted: &[f64],
) -> Result<Option<Weights>> {
    let (rows, context) = (stage.problem.source.in_memory(), stage.problem.context);
    let (thresholds, poll) = (&context.thresholds, &|| context.monitor.poll());
    let mut random = fastrand::Rng::with_seed(stage.settings.seed);
    let size = thresholds.sample_rows as usize;
    // Thinning also drops rows of negligible weight, which would use up the draws.
    let mut sample = rows.thinned(&sampling_rates(&rows.class_weights(), size), random.u64(..));
    let convex_outcome = Outcome::of(&sample, &margins(&sample, fitted, poll)?);
    // On wide sparse rows, keep only the columns of largest variance: a model of the whole
    // vocabulary would cost more than the sample's rows do. The words of a cluster are frequent,
    // and so are among those kept.
    let (variances, mut columns) =
        (&context.columns.variance, Vec::from_iter(0..rows.shape.columns));
    if rows.shape.is_sparse() && columns.len() > size {
        columns.select_nth_unstable_by(size, |&a, &b| variances[b].total_cmp(&variances[a]));
        columns.truncate(size);
        columns.sort_unstable();
        sample = sample.extracted(&columns);
    }
    let precisions = rows.precisions(robust_variances);
    let nearest =
        NearestMean { precisions: columns.iter().map(|&j| precisions[j]).collect(), poll };
    let (model, best) = best_of_draws(&sample, &nearest, &mut random)?;
    context.monitor.read(DRAWS * (CONCENTRATION_STEPS + 1) * sample.shape.rows, 0.0)?;

    // The first sign of a cluster is that the wrong rows lie further from the boundary than the
    // right ones (depth > 1). The tails of skewed columns do so too, but they are just as deep
    // under `plain`, the classifier by the means of all rows. A cluster pulls those means towards
    // itself, so that `plain` leaves it shallower and gets more of the other rows wrong.
    let plain = Outcome::of(&sample, &margins(&sample, &nearest.fit(&sample)?, poll)?);
    let is_deep = best.depth > (thresholds.cluster_depth * plain.depth).max(1.0);
    // Among many irrelevant columns a draw is too crude for that test. The second sign is that even
    // so crude a classifier is nearly as accurate as the convex start, which suggests that a
    // cluster has distorted that start.
    let rivals_the_fit =
        1.0 - best.accuracy <= thresholds.elemental_errors * (1.0 - convex_outcome.accuracy);
    let has_cluster =
        is_deep && best.accuracy > plain.accuracy || best.depth > 1.0 && rivals_the_fit;
    let is_cheap = stage.plan.tries_every_start && rows.shape.rows > rows.shape.columns;
    if !(has_cluster || is_cheap) {
        return Ok(None);
    }
    let (layout, mut whole) = (rows.shape.layout(), vec![0.0; rows.shape.unknowns()]);
    for (&column, weights) in
        columns.iter().chain([&layout.columns]).zip(model.chunks(layout.scores))
    {
        whole[layout.of_column(column)].copy_from_slice(weights);
    }
    let margins = margins(rows, &whole, poll)?;
    if !is_cheap && Outcome::of(rows, &margins).accuracy < thresholds.elemental_accuracy {
        return Ok(None);
    }
    context.monitor.took("elemental start");
    // If the classifier gets no row of a class right, all of them are kept, so that the convex fit
    // still sees that class.
    let is_right = |positions: &Vec<usize>| positions.iter().any(|&i| margins[i] > 0.0);
    let has_right_row = Vec::from_iter(positions_by_class(rows).iter().map(is_right));
    let is_trusted = |i: usize| margins[i] > 0.0 || !has_right_row[rows.labels[i] as usize];
    Ok(Some(rows.select(|i| is_trusted(i).then(|| rows.weight(i)))))
}

/// The most accurate of the elemental classifiers, after their concentration steps.
fn best_of_draws(
    sample: &Rows<'_>,
    nearest: &NearestMean<'_>,
    random: &mut fastrand::Rng,
) -> Result<(Vec<f64>, Outcome)> {
    let classes = positions_by_class(sample);
    let draw = |_| {
        let one_of_each = classes.iter().filter_map(|positions| random.choice(positions).copied());
        let (mut chosen, mut model, mut margins) =
            (Vec::from_iter(one_of_each), Vec::new(), Vec::new());
        for _ in 0..=CONCENTRATION_STEPS {
            model = nearest.fit(
                &sample.subset(&Vec::from_iter(chosen.iter().map(|&i| (i, sample.weight(i))))),
            )?;
            margins = self::margins(sample, &model, nearest.poll)?;
            chosen =
                classes.iter().flat_map(|positions| better_half(positions, &margins)).collect();
        }
        Ok((model, Outcome::of(sample, &margins)))
    };
    let draws = (0..DRAWS).map(draw).collect::<Result<Vec<_>>>()?;
    Ok(draws
        .into_iter()
        .max_by(|a, b| a.1.accuracy.total_cmp(&b.1.accuracy))
        .expect("there are draws"))
}

/// How a classifier fares on some rows.
struct Outcome {
    accuracy: f64,
    /// The mean size of the wrong rows' margins, over that of the right rows'.
    depth: f64,
}

impl Outcome {
    fn of(rows: &Rows<'_>, margins: &[f64]) -> Self {
        let (mut weights, mut sizes) = ([0.0; 2], [0.0; 2]);
        for (position, &margin) in margins.iter().enumerate() {
            weights[usize::from(margin > 0.0)] += rows.weight(position);
            sizes[usize::from(margin > 0.0)] += rows.weight(position) * margin.abs();
        }
        let [wrong, right] = [0, 1].map(|side| sizes[side] / weights[side]);
        Self { accuracy: weights[1] / (weights[0] + weights[1]), depth: wrong / right }
    }
}

fn positions_by_class(rows: &Rows<'_>) -> Vec<Vec<usize>> {
    let mut classes = vec![Vec::new(); rows.shape.classes];
    rows.labels
        .iter()
        .enumerate()
        .for_each(|(position, &label)| classes[label as usize].push(position));
    classes
}

/// The half of these positions that has the larger margins.
fn better_half(positions: &[usize], margins: &[f64]) -> Vec<usize> {
    let mut ranked = positions.to_vec();
    if !ranked.is_empty() {
        ranked.select_nth_unstable_by(positions.len() / 2, |&a, &b| {
            margins[b].total_cmp(&margins[a])
        });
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
}

/// Each row's score for its own class, less its highest for another.
fn margins(rows: &Rows<'_>, model: &[f64], poll: Poll<'_>) -> Result<Vec<f64>> {
    map_scores(rows, model, poll, 1, |block, scores, margins| {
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
