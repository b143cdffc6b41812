//! Working sets: solving on the rows near a kink, with the rest frozen into a linear term.
//!
//! The frozen objective equals the true one until a frozen row crosses a kink. So a solution is
//! checked against all rows, and only that check can end a run.

use std::sync::Arc;

use super::driver::Driver;
use super::ridge::QuasiNewton;
use crate::data::{Rows, SURVEYED_ROWS};
use crate::error::Result;
use crate::loss::Polyline;
use crate::objective::Objective;
use crate::risk::{Affine, Problem};
use crate::solver::{Stop, line};
use crate::train::task::Estimate;
use crate::vector::{difference, dot};

/// The fraction of the rows in the first working set. It doubles after each failure. A smaller set
/// is cheaper to solve, but the model leaves its trust region sooner.
const FIRST_FRACTION: f64 = 0.04;
/// A working set with more than this fraction of the rows saves too little, so all rows are used.
const LARGEST_FRACTION: f64 = 0.4;
/// A working set holds all rows whose margins lie within this many times μ of a kink, so that the
/// frozen rows are clear of the smoothing.
const RADIUS_IN_MU: f64 = 3.0;
/// A working set aims to hold at least this many rows for each column. Fewer could not determine
/// the model.
const ROWS_PER_COLUMN: f64 = 3.0;
/// The rounds on a working set end once the root mean square change of its margins exceeds this
/// fraction of its radius. Beyond that, frozen rows are likely to have crossed a kink.
const TRUST_REGION: f64 = 0.4;

/// Takes the driver's rounds, on a working set wherever one pays.
pub(in crate::train) fn descend(
    mut driver: Driver<'_>,
    problem: &Problem<'_>,
    at: &mut Estimate,
) -> Result<Stop> {
    let mut selector = Selector::default();
    loop {
        let stop = match selector.select(&driver, problem, at)? {
            Some(set) => selector.solve(&mut driver, problem, set, at)?,
            None => driver.round(&mut QuasiNewton::new(driver.task, problem), at)?,
        };
        if let Some(stop) = stop {
            return Ok(stop);
        }
    }
}

/// The rows near a kink.
struct WorkingSet<'a> {
    all: &'a Rows<'a>,
    near: Rows<'a>,
    polyline: Polyline,
    /// The distance from a kink, in units of the margin, within which every row is in the set.
    radius: f64,
    /// The scores of all rows when the set was chosen.
    scores: Arc<Vec<f64>>,
}

/// Chooses working sets, and learns from those that prove too small.
#[derive(Default)]
struct Selector {
    /// How many sets have failed the check on all rows. Each doubles the size of the next.
    failures: i32,
    /// Positions that crossed a kink while frozen, in ascending order. They are never frozen again.
    crossed: Vec<usize>,
}

impl Selector {
    /// Chooses the working set around `at`. `None` if there can be none, or it would be too large
    /// to save time.
    fn select<'a>(
        &self,
        driver: &Driver<'_>,
        problem: &Problem<'a>,
        at: &Estimate,
    ) -> Result<Option<WorkingSet<'a>>> {
        let polyline = driver.task.loss.polyline(driver.bridge);
        let (Some(all), Some(polyline)) = (problem.source.local(), polyline) else {
            return Ok(None);
        };
        let count = all.shape.rows;
        let fraction = FIRST_FRACTION
            .max(ROWS_PER_COLUMN * all.shape.columns as f64 / count as f64)
            * 2f64.powi(self.failures);
        if fraction > LARGEST_FRACTION {
            return Ok(None);
        }
        let scores = problem.objective(&driver.smoothed(at.margin_error)).scores(&at.x)?;
        let distance = |i: usize| polyline.distance(all.sign(i) * scores[i]);
        let mut distances: Vec<f64> =
            (0..count).step_by(count.div_ceil(SURVEYED_ROWS)).map(distance).collect();
        let rank = (fraction * distances.len() as f64) as usize;
        let radius = distances
            .select_nth_unstable_by(rank, f64::total_cmp)
            .1
            .max(RADIUS_IN_MU * at.margin_error);
        let within = distances.iter().filter(|&&distance| distance <= radius).count();
        if within as f64 > LARGEST_FRACTION * distances.len() as f64 {
            return Ok(None);
        }
        let mut crossed = vec![false; if self.crossed.is_empty() { 0 } else { count }];
        self.crossed.iter().for_each(|&position| crossed[position] = true);
        let near = all.select(|i| {
            (distance(i) <= radius || crossed.get(i) == Some(&true)).then(|| all.weight(i))
        });
        Ok(Some(WorkingSet { all, near: all.subset(&near), polyline, radius, scores }))
    }

    /// Takes rounds on `set` for as long as it can be trusted, and checks the result on all rows.
    fn solve(
        &mut self,
        driver: &mut Driver<'_>,
        problem: &Problem<'_>,
        set: WorkingSet<'_>,
        at: &mut Estimate,
    ) -> Result<Option<Stop>> {
        problem.context.monitor.took("working sets");
        let (start, loss) = (at.clone(), driver.smoothed(at.margin_error));
        let whole = problem.objective(&loss).evaluate(at.x.clone())?;
        let near = Problem::new(&set.near, problem.weight, problem.context);
        let part = near.objective(&loss).evaluate(at.x.clone())?;
        let slope = difference(&whole.subgradient, &part.subgradient);
        let near = near
            .with_frozen(Affine { constant: whole.value - part.value - dot(&slope, &at.x), slope });

        let first_scores = near.objective(&loss).scores(&at.x)?;
        let mut solver = QuasiNewton::new(driver.task, &near);
        let (stop, last_mu) = loop {
            let mu = at.margin_error;
            let stop = driver.round(&mut solver, at)?;
            let scores = near.objective(&driver.smoothed(at.margin_error)).scores(&at.x)?;
            let shift = difference(&scores, &first_scores);
            let trusted =
                dot(&shift, &shift) <= (TRUST_REGION * set.radius).powi(2) * shift.len() as f64;
            if stop.is_some() || !trusted {
                break (stop, mu);
            }
        };

        let objective = problem.objective(&driver.smoothed(at.margin_error));
        let value = objective.evaluate(at.x.clone())?.value;
        let error = self.freezing_error(&set, &objective.scores(&at.x)?) / problem.weight;
        if driver.task.tolerance.times(0.5).accepts(error, value) {
            return Ok(stop);
        }
        // If the error from freezing is small beside the decrease of the objective, the next round
        // corrects it at no extra cost. Otherwise the step is cut back by a line search.
        let misled = !(error <= 0.1 * (whole.value - value));
        self.failures += i32::from(misled || stop.is_some());
        if misled {
            at.margin_error = (start.margin_error * last_mu).sqrt();
            let objective = problem.objective(&driver.smoothed(at.margin_error));
            at.x = line::lowest(&objective, &start.x, &at.x)?;
        }
        Ok(stop.filter(|&stop| stop == Stop::Limit))
    }

    /// The weighted error in the loss of the frozen rows that have crossed a kink, given the new
    /// `scores` of all rows. It also records those rows, so that they are not frozen again.
    fn freezing_error(&mut self, set: &WorkingSet<'_>, scores: &[f64]) -> f64 {
        let before = |i: usize| set.all.sign(i) * set.scores[i];
        let departure = |i: usize| set.polyline.departure(before(i), set.all.sign(i) * scores[i]);
        let frozen = |&i: &usize| {
            set.polyline.distance(before(i)) > set.radius && self.crossed.binary_search(&i).is_err()
        };
        let crossed = set
            .all
            .scan(|chunk| chunk.filter(|&i| departure(i) != 0.0).filter(frozen).collect::<Vec<_>>())
            .concat();
        // If more rows crossed than the set holds, the step was too long, and a crossing does not
        // show that a row belongs near a kink.
        if crossed.len() <= set.near.shape.rows {
            self.crossed.extend(&crossed);
            self.crossed.sort();
        }
        crossed.into_iter().map(|i| set.all.weight(i) * departure(i)).sum()
    }
}
