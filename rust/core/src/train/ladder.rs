//! Growing samples: most of the way is found on few rows, and only the last steps read them all.

use std::ops::Range;

use super::descent::Descent;
use super::{Position, Settings};
use crate::data::{Rows, sampling_rates};
use crate::error::Result;
use crate::loss::Loss;
use crate::risk::{Problem, Risk, RowSource};
use crate::solver::{Stop, Tolerance};

/// Each sample holds this many times the rows of the one before.
const GROWTH: usize = 4;
/// The smallest sample worth solving, in rows and in rows for each unknown.
const LEAST_ROWS: usize = 2000;
const LEAST_ROWS_PER_UNKNOWN: usize = 15;
/// A sample's optimum is off by about unknowns / rows. It is solved to this share of that.
const SAMPLE_PRECISION: f64 = 0.01;
/// Objectives below this count as zero, as on separable data without a penalty.
const NEGLIGIBLE: f64 = 1e-9;

/// Nested random samples, the smallest first. That of a source which is not local is the largest.
pub(super) fn samples(source: &dyn RowSource, seed: u64) -> Vec<Rows<'_>> {
    let least = LEAST_ROWS.max(LEAST_ROWS_PER_UNKNOWN * source.shape().unknowns());
    let mut seeds = fastrand::Rng::with_seed(seed);
    let mut samples = Vec::from_iter(source.local().is_none().then(|| source.at_hand().clone()));
    loop {
        let larger = samples.last().unwrap_or(source.at_hand());
        let size = larger.shape.rows / GROWTH;
        if size < least {
            break;
        }
        let sample = larger.thinned(&sampling_rates(&larger.class_weights(), size), seeds.u64(..));
        // A few heavy rows can carry all the weight, and then they are the whole sample.
        if sample.shape.rows < least / 2 {
            break;
        }
        samples.push(sample);
    }
    samples.reverse();
    samples
}

/// One set of rows, and how closely it is worth solving.
pub(super) struct Rung<'a> {
    pub risk: Risk<'a>,
    pub tolerance: Tolerance,
    /// Empty for all rows.
    pub name: String,
}

/// The samples, and above them all rows.
pub(super) struct Ladder<'a> {
    pub rungs: Vec<Rung<'a>>,
    pub settings: &'a Settings,
}

impl<'a> Ladder<'a> {
    pub fn new(
        samples: &'a [Rows<'a>],
        all: &'a dyn RowSource,
        weight: f64,
        problem: &'a Problem<'a>,
        settings: &'a Settings,
    ) -> Self {
        let tolerance = Tolerance { relative: settings.tol, floor: NEGLIGIBLE };
        let sample = |rows: &'a Rows<'a>| Rung {
            risk: Risk::new(
                rows,
                rows.class_weights().iter().sum(),
                problem,
                settings.loss.clone(),
            ),
            tolerance: tolerance
                .at_least(SAMPLE_PRECISION * rows.shape.unknowns() as f64 / rows.shape.rows as f64),
            name: format!("{} rows", rows.shape.rows),
        };
        let top = Rung {
            risk: Risk::new(all, weight, problem, settings.loss.clone()),
            tolerance,
            name: String::new(),
        };
        Self { rungs: samples.iter().map(sample).chain([top]).collect(), settings }
    }

    /// The rung of all rows.
    pub fn top(&mut self) -> &mut Rung<'a> {
        self.rungs.last_mut().expect("a ladder always has the rung of all rows")
    }

    /// Minimises `loss` on each of `rungs` in turn. The last one says why it stopped.
    pub fn climb(&mut self, rungs: Range<usize>, loss: &Loss, at: &mut Position) -> Result<Stop> {
        let mut stop = Stop::Converged;
        for rung in &mut self.rungs[rungs] {
            let descent = Descent {
                loss,
                settings: self.settings,
                tolerance: rung.tolerance,
                rows: &rung.name,
            };
            stop = descent.run(&mut rung.risk, at)?;
        }
        Ok(stop)
    }
}
