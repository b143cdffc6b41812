//! Constant classifiers, which have intercepts but no weights. Their objective follows from the
//! class frequencies alone, without a pass. They serve as the start of a convex fit, and as a
//! baseline that a bounded loss must not end above.

use crate::loss::{Conjugate, Loss};
use crate::risk::Context;
use crate::train::stage::{CAUTIOUS_SMOOTHING, Stage};
use crate::train::task::Estimate;
use crate::vector::{argmax, dot, largest, scaled};

/// Where a convex loss begins: at zero, or for `logistic` at its best model without weights. Newton
/// steps would be slow to find a rare class's intercept.
pub(in crate::train) fn convex_start(context: &Context<'_>, loss: &Loss) -> Estimate {
    let mut at = Estimate::zero(context.penalty.layout.unknowns());
    if loss.profile().conjugate == Some(Conjugate::Logistic) {
        at.x = model(context, &log_shares(context));
    }
    at
}

/// The best constant classifier, if its objective is below `value` by more than the tolerance.
///
/// It searches a grid of multiples of two score vectors: one that favours only the largest class,
/// and the logarithms of the class frequencies.
pub(in crate::train) fn below(stage: &Stage<'_>, value: f64) -> Option<Estimate> {
    let (context, loss) = (stage.problem.context, &stage.settings.loss);
    let shares = &context.class_shares;
    let largest_alone = Vec::from_iter((0..shares.len()).map(|k| f64::from(k == argmax(shares))));
    // These sizes miss the round margins at which losses have their kinks.
    let sizes =
        std::iter::successors(Some(0.1), |size| Some(1.1 * size)).take_while(|&size| size < 1e3);
    let can_shift = context.penalty.fit_intercept && !loss.profile().pairwise;
    let (directions, mut best) = ([largest_alone, log_shares(context)], None);
    let shifted = sizes.flat_map(|size| directions.iter().map(move |scores| scaled(size, scores)));
    let (tolerance, mut to_beat) = (stage.task(loss).tolerance, value);
    for scores in std::iter::once(vec![0.0; shares.len()]).chain(shifted.filter(|_| can_shift)) {
        let objective = dot(shares, &loss.values(&margins(&scores)));
        if objective < to_beat - tolerance.gap(to_beat) {
            (best, to_beat) = (Some(scores), objective);
        }
    }
    best.map(|scores| Estimate { x: model(context, &scores), margin_error: CAUTIOUS_SMOOTHING })
}

fn log_shares(context: &Context<'_>) -> Vec<f64> {
    context.class_shares.iter().map(|share| share.max(f64::EPSILON).ln()).collect()
}

/// The joint margin of a row of each class, if every row has these scores: its own class's score
/// less the log-sum-exp of the others.
fn margins(scores: &[f64]) -> Vec<f64> {
    let (top, highest) = (argmax(scores), largest(scores));
    // The top class stays out of the sum, whose other terms it could swamp.
    let others = || scores.iter().enumerate().filter(|(k, _)| *k != top).map(|(_, &score)| score);
    let second = others().fold(f64::NEG_INFINITY, f64::max);
    let log_rest = second + others().map(|score| (score - second).exp()).sum::<f64>().ln();
    let margin = |(k, &score): (usize, &f64)| match k == top {
        true => score - log_rest,
        false => score - highest - ((log_rest - highest).exp() - (score - highest).exp()).ln_1p(),
    };
    scores.iter().enumerate().map(margin).collect()
}

/// The model that gives every row these scores, one for each class, if it has intercepts.
fn model(context: &Context<'_>, scores: &[f64]) -> Vec<f64> {
    let layout = context.penalty.layout;
    let mut x = vec![0.0; layout.unknowns()];
    if context.penalty.fit_intercept {
        match layout.intercepts_mut(&mut x) {
            [intercept] => *intercept = scores[1] - scores[0],
            intercepts => intercepts.copy_from_slice(scores),
        }
    }
    layout.centre_scores(layout.intercepts_mut(&mut x));
    x
}
