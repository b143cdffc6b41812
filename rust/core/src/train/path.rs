//! A regularisation path under an elastic net: fits at one λ after another, each warm-started from
//! the last. Every call of `fit` runs through [`PathState::advance`], on a path or not.

use std::sync::{Mutex, MutexGuard, PoisonError};

use super::elastic_net::Memory;
use super::search;
use super::stage::{ABSURD, Stage};
use super::starts::Starts;
use super::task::{End, Estimate};
use crate::data::{Moments, Origin};
use crate::error::Result;

/// When a path asks whether it has many rows, this many nonzero weights count as one unknown. So it
/// needs fewer rows to trust a warm start than a sample needs to rank the starts.
const WEIGHTS_PER_UNKNOWN: usize = 8;

/// Lets each fit of a regularisation path reuse the model, the gradient and the curvature of the
/// previous fit. The rows and all settings but λ and the tolerance must stay the same. Such fits
/// carry no duality gap.
#[derive(Default)]
pub struct Path {
    state: Mutex<PathState>,
    /// Whether other paths are held in memory at the same time. To save memory, this one then drops
    /// its copy of the working set's columns after each fit.
    pub(super) is_one_of_many: bool,
}

impl Path {
    /// A path that is one of several advancing in turns, as the folds of a cross-validation do.
    pub fn one_of_many() -> Self {
        Self { is_one_of_many: true, ..Self::default() }
    }

    pub(super) fn state(&self) -> MutexGuard<'_, PathState> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// What one fit of a path leaves for the next. A fit outside a path begins with the default.
#[derive(Default)]
pub(super) struct PathState {
    /// The point that the rows are read relative to, and their moments about it.
    pub origin: Option<Origin>,
    pub moments: Option<Moments>,
    /// The model of the previous fit.
    last: Option<Estimate>,
    pub memory: Memory,
    starts: Starts,
    /// The number of nonzero unknowns in the model of the last search from scratch.
    weights_after_search: usize,
}

impl PathState {
    /// Finds the minimum on `all` rows: from a given `start`, from the last fit, or by a search.
    pub fn advance(&mut self, all: &Stage<'_>, start: Option<Vec<f64>>) -> Result<End> {
        let last = self.last.take().filter(|last| self.can_warm_start(all, &last.x));
        all.memory.replace(std::mem::take(&mut self.memory));
        let start = match start {
            Some(x) if all.value(&x)? < ABSURD => Some(x),
            _ => None,
        };
        let (at, stop) = if let Some(x) = start {
            search::resume(all, Estimate { x, margin_error: Estimate::WARM }, &mut self.starts)?
        } else if let Some(last) = last {
            search::resume(all, last, &mut self.starts)?
        } else {
            let (at, stop) = search::search(all, &mut self.starts)?;
            self.weights_after_search = nonzeros(&at.x);
            (at, stop)
        };
        (self.last, self.memory) = (all.plan.is_rough.then(|| at.clone()), all.memory.take());
        Ok((at, stop))
    }

    /// Whether the fit at the next λ may warm-start from the model `x`. A convex loss always may.
    ///
    /// A bounded loss would stay in the basin of `x`. That is the basin which a fresh search would
    /// find only if there are many rows and the last search already found many nonzero weights. The
    /// search is also repeated once their number has more than doubled.
    fn can_warm_start(&self, all: &Stage<'_>, x: &[f64]) -> bool {
        let (weights, searched) = (nonzeros(x), self.weights_after_search);
        let needed = all.settings.thresholds.rows_to_rank(weights / WEIGHTS_PER_UNKNOWN);
        let has_many_rows = all.problem.source.shape().rows >= needed;
        let is_grown = searched as f64 >= all.settings.thresholds.grown_weights;
        all.settings.loss.profile().convex || has_many_rows && is_grown && weights <= 2 * searched
    }
}

fn nonzeros(x: &[f64]) -> usize {
    x.iter().filter(|&&w| w != 0.0).count()
}
