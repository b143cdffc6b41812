//! Solves growing samples before all rows. Most of the way to a minimum is found on few rows, and
//! only the last steps read them all.

use super::settings::Solver;
use super::stage::Stage;
use crate::data::{Rows, sampling_rates};
use crate::error::Result;
use crate::solver::Stop;

/// Calls `solve` on each of the plan's samples, the smallest first, and last on `all` rows. Its
/// second argument is true on that last call.
pub(super) fn in_turn(
    all: &Stage<'_>,
    mut solve: impl FnMut(&Stage<'_>, bool) -> Result<Stop>,
) -> Result<Stop> {
    let context = all.problem.context;
    // Each sample is dropped, with its scores, once it is solved.
    for sample in draw(all).into_iter().rev() {
        context.monitor.took("samples");
        solve(&Stage::of_sample(&sample, context, all.plan), false)?;
    }
    solve(all, true)
}

/// Draws nested random samples, the largest first. If the rows are spread over processes, the
/// sample that this process holds heads the list, under the default solver and ‖w‖².
fn draw<'a>(all: &Stage<'a>) -> Vec<Rows<'a>> {
    let (source, sizes, settings) = (all.problem.source, &all.plan.samples, all.settings);
    let mut seeds = fastrand::Rng::with_seed(settings.seed);
    let is_remote = source.local().is_none() && settings.solver == Solver::Auto;
    let is_solved_first = is_remote && settings.net.is_ridge();
    let mut samples = Vec::from_iter(is_solved_first.then(|| source.in_memory().clone()));
    for &size in sizes {
        let larger = samples.last().unwrap_or(source.in_memory());
        let sample = larger.thinned(&sampling_rates(&larger.class_weights(), size), seeds.u64(..));
        // If a few rows carry nearly all the weight, the sample holds little else, and is too small
        // to be of use.
        if sample.shape.rows <= sizes[sizes.len() - 1] / 4 {
            break;
        }
        samples.push(sample);
    }
    samples
}
