//! Steps off the saddle points that a concave kink makes.
//!
//! A row whose columns all have a weight of zero is scored by the intercept alone, so such rows can
//! lie on a kink together. Without an intercept their margin is 0. And where the intercept holds
//! one class on the ramp's convex kink at 1, it holds the other on the concave kink at −1.
//!
//! If two rows on a concave kink pull a weight in opposite directions, their slopes cancel under
//! any smoothing. Yet under the true loss the row whose margin rises gains more than the other
//! loses.

use super::stage::{CAUTIOUS_SMOOTHING, Stage};
use super::task::{Estimate, RANKING_TOLERANCE};
use crate::error::Result;
use crate::loss::BLOCK;

/// A step moves no margin by more than this. That is within the pieces of the loss beside the kink,
/// yet outside its smoothing.
const LONGEST_STEP: f64 = 100.0 * CAUTIOUS_SMOOTHING;

/// The model `x` with one weight moved, if the one-sided slopes of the true loss show that this
/// gains enough to tell two minima apart. The gain at the kink is convex in the direction of the
/// step, so for a given L1 norm it is largest along an axis.
pub(super) fn step_off(stage: &Stage<'_>, x: &[f64]) -> Result<Option<Estimate>> {
    let (settings, loss) = (stage.settings, &stage.settings.loss);
    let rows = stage.problem.source.in_memory();
    if !is_worth_a_pass(stage, x) {
        return Ok(None);
    }
    let margins = match stage.problem.source.local() {
        Some(_) => stage.problem.objective(loss).margins(rows, x)?,
        None => vec![0.0; rows.shape.rows],
    };
    // A descent leaves a row only about on its kink, so the slopes are taken a little to each side.
    let slopes = [-CAUTIOUS_SMOOTHING, CAUTIOUS_SMOOTHING]
        .map(|side| loss.slopes(&Vec::from_iter(margins.iter().map(|margin| margin + side))));
    let weight: f64 = rows.class_weights().iter().sum();
    // For each column: the directional derivatives of the mean loss as its weight rises and as it
    // falls, and its largest absolute entry.
    let (mut derivatives, mut sizes) =
        (vec![[0.0; 2]; rows.shape.columns], vec![0.0_f64; rows.shape.columns]);
    for (position, (&below, &above)) in slopes[0].iter().zip(&slopes[1]).enumerate() {
        if position % BLOCK == 0 {
            stage.problem.context.monitor.poll()?;
        }
        rows.matrix.visit(rows.row(position), &rows.origin, &mut |column, entry| {
            sizes[column] = sizes[column].max(entry.abs());
            for (sum, sign) in derivatives[column].iter_mut().zip([1.0, -1.0]) {
                let rate = sign * rows.sign(position) * entry;
                let slope = if rate > 0.0 { above } else { below };
                *sum += rows.weight(position) / weight * rate * slope;
            }
        });
    }
    let along = |(column, side): (usize, usize)| {
        let (term, from) = (settings.net.term(settings.lam, column), x[column]);
        let (sign, slope) = ([1.0, -1.0][side], derivatives[column][side]);
        let of_penalty = if from == 0.0 { term.l1 } else { sign * term.slope(from) };
        let size = (LONGEST_STEP / sizes[column]).min(-(slope + of_penalty) / (2.0 * term.l2));
        let to = term.allowed(from + sign * size.max(0.0));
        (slope * (to - from).abs() + term.rise(from, to), column, to)
    };
    let least_gain = stage.task(loss).at_least(RANKING_TOLERANCE).tolerance.gap(stage.value(x)?);
    let axes = (0..rows.shape.columns).flat_map(|column| [(column, 0), (column, 1)]);
    let steps = axes.map(along).filter(|step| step.0 < -least_gain);
    let Some((_, column, to)) = steps.min_by(|a, b| a.0.total_cmp(&b.0)) else { return Ok(None) };
    let mut x = x.to_vec();
    x[column] = to;
    Ok(Some(Estimate { x, margin_error: CAUTIOUS_SMOOTHING }))
}

/// Whether `x` may be a saddle that is worth a pass over the rows to find.
fn is_worth_a_pass(stage: &Stage<'_>, x: &[f64]) -> bool {
    let (source, profile) = (stage.problem.source, stage.settings.loss.profile());
    let has_margins = source.local().is_some() || x.iter().all(|&w| w == 0.0);
    // Large data has some rows on every kink. Moving those gains about 1e-5 of the objective for
    // several times the work, which a fit that trusts estimates forgoes. But a kink at 0 can hold
    // all rows.
    let kinks_matter = match stage.plan.trusts_estimates {
        true => profile.kinks.contains(&0.0),
        false => !profile.kinks.is_empty(),
    };
    source.shape().classes == 2 && has_margins && kinks_matter && profile.jumps.is_empty()
}
