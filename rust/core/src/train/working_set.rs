//! Working sets: solving on the rows near a kink, with the rest frozen into a linear term.
//!
//! The frozen objective equals the true one until a frozen row crosses a kink. So a solution is
//! checked against all rows, and only that check can end a run.

use super::Position;
use super::rounding::Rounding;
use crate::data::Rows;
use crate::error::Result;
use crate::loss::Polyline;
use crate::objective::Objective;
use crate::risk::{Affine, Risk};
use crate::solver::{Stop, line};
use crate::vector::{difference, dot};

/// Below this many entries, a pass costs less than choosing rows does.
const LEAST_ENTRIES: usize = 1 << 16;
/// The share of the rows in the first set. A smaller one is cheaper, and is left sooner.
const FIRST_SHARE: f64 = 0.04;
/// A set with a larger share saves too little.
const LARGEST_SHARE: f64 = 0.4;
/// A set reaches at least this many widths from a kink, and holds this many rows for each column.
const REACH: f64 = 3.0;
/// The trust region: the root mean square of the margins' change, as a share of the set's radius.
const LEASH: f64 = 0.4;
/// Rows from which the radius is estimated.
const PROBE_ROWS: usize = 4096;

/// The rows near a kink.
pub(super) struct WorkingSet<'a> {
    all: &'a Rows<'a>,
    near: Rows<'a>,
    polyline: Polyline,
    radius: f64,
    /// The margins of all rows when the set was chosen.
    margins: Vec<f64>,
}

/// Chooses working sets, and learns from those that prove too small.
#[derive(Default)]
pub(super) struct Selector {
    failures: i32,
    /// Positions that crossed a kink while frozen, in ascending order. They are never frozen again.
    restless: Vec<usize>,
}

impl Selector {
    /// `None` where working on all rows is as good.
    pub fn select<'a>(
        &self,
        rounding: &Rounding<'_>,
        risk: &mut Risk<'a>,
        at: &Position,
    ) -> Result<Option<WorkingSet<'a>>> {
        let (Some(all), Some(polyline)) =
            (risk.linear_rows(), rounding.loss.polyline(rounding.bridge))
        else {
            return Ok(None);
        };
        let count = all.shape.rows;
        let share = FIRST_SHARE.max(REACH * all.shape.columns as f64 / count as f64)
            * 2f64.powi(self.failures);
        if all.shape.entries < LEAST_ENTRIES || share > LARGEST_SHARE {
            return Ok(None);
        }
        risk.evaluate(at.x.clone())?;
        let margins = risk.margins(&at.x)?;
        let mut distances: Vec<f64> = margins
            .iter()
            .step_by(count.div_ceil(PROBE_ROWS))
            .map(|&t| polyline.distance(t))
            .collect();
        let rank = (share * distances.len() as f64) as usize;
        let radius = distances.select_nth_unstable_by(rank, f64::total_cmp).1.max(REACH * at.width);
        if distances.iter().filter(|&&distance| distance <= radius).count() as f64
            > LARGEST_SHARE * distances.len() as f64
        {
            return Ok(None);
        }
        let mut near = all
            .scan(|chunk| {
                chunk.filter(|&i| polyline.distance(margins[i]) <= radius).collect::<Vec<_>>()
            })
            .concat();
        near.extend(&self.restless);
        near.sort();
        near.dedup();
        let near: Vec<_> =
            near.into_iter().map(|position| (position, all.weight(position))).collect();
        Ok(Some(WorkingSet {
            all,
            near: all.subset(&near),
            polyline,
            radius,
            margins: margins.to_vec(),
        }))
    }

    /// Takes levels on `set` for as long as it can be trusted, and checks the result on all rows.
    pub fn solve(
        &mut self,
        rounding: &Rounding<'_>,
        risk: &mut Risk<'_>,
        set: WorkingSet<'_>,
        at: &mut Position,
    ) -> Result<Option<Stop>> {
        let start = at.clone();
        let whole = risk.evaluate(at.x.clone())?;
        let mut frozen = Risk::new(&set.near, risk.weight, risk.problem, risk.loss.clone());
        let part = frozen.evaluate(at.x.clone())?;
        let slope = difference(&whole.subgradient, &part.subgradient);
        frozen.frozen =
            Some(Affine { constant: whole.value - part.value - dot(&slope, &at.x), slope });

        let first_margins = frozen.margins(&at.x)?.to_vec();
        let (stop, last_width) = loop {
            let width = at.width;
            let stop = rounding.level(&mut frozen, at)?;
            let shift = difference(frozen.margins(&at.x)?, &first_margins);
            if stop.is_some()
                || !(dot(&shift, &shift) <= (LEASH * set.radius).powi(2) * shift.len() as f64)
            {
                break (stop, width);
            }
        };

        risk.loss = rounding.softened(at.width);
        let value = risk.evaluate(at.x.clone())?.value;
        let error = self.misjudged(&set, risk.margins(&at.x)?) / risk.weight;
        if error <= 0.5 * rounding.goal(value) {
            return Ok(stop);
        }
        // An error that is small beside the gain is mended by the next level at no extra cost.
        let misled = !(error <= 0.1 * (whole.value - value));
        self.failures += i32::from(misled || stop.is_some());
        if misled {
            at.width = (start.width * last_width).sqrt();
            risk.loss = rounding.softened(at.width);
            at.x = line::lowest(risk, &start.x, &at.x)?;
        }
        Ok(stop.filter(|&stop| stop == Stop::Limit))
    }

    /// The weighted loss by which freezing misjudged the rows, now that they have these margins.
    fn misjudged(&mut self, set: &WorkingSet<'_>, margins: &[f64]) -> f64 {
        let crossed = set.all.scan(|chunk| {
            let frozen = |&i: &usize| {
                set.polyline.distance(set.margins[i]) > set.radius
                    && self.restless.binary_search(&i).is_err()
            };
            let departure = |i: usize| set.polyline.departure(set.margins[i], margins[i]);
            chunk
                .filter(|&i| departure(i) != 0.0)
                .filter(frozen)
                .map(|i| (i, set.all.weight(i) * departure(i)))
                .collect::<Vec<_>>()
        });
        let crossed = crossed.concat();
        // After a wild step, crossing says nothing about a row.
        if crossed.len() <= set.near.shape.rows {
            self.restless.extend(crossed.iter().map(|&(position, _)| position));
            self.restless.sort();
        }
        crossed.iter().map(|&(_, error)| error).sum()
    }
}
