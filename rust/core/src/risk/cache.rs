//! What is remembered of the last two models that a set of rows was evaluated at.

use std::cell::RefCell;
use std::rc::Rc;
use std::sync::Arc;

use super::subgradient_sum::Sums;
use crate::loss::Loss;
use crate::vector::equal;

/// One pass.
#[derive(Clone)]
pub(super) struct Entry {
    pub x: Rc<Vec<f64>>,
    /// They do not depend on the loss, so they serve any head. `None` if they were not kept.
    pub scores: Option<Arc<Vec<f64>>>,
    /// The loss of the pass, and the sums under it.
    pub loss: Loss,
    pub sums: Rc<Sums>,
}

/// The two ends of a line search, the latest first. It changes what a call costs, never its result.
#[derive(Default)]
pub(super) struct ScoreCache(RefCell<[Option<Entry>; 2]>);

impl ScoreCache {
    /// The entry for `x`, which becomes the latest.
    pub fn find(&self, x: &[f64]) -> Option<Entry> {
        let mut entries = self.0.borrow_mut();
        let place =
            entries.iter().position(|entry| entry.as_ref().is_some_and(|e| equal(&e.x, x)))?;
        entries.swap(0, place);
        entries[0].clone()
    }

    /// Makes room for a pass at `x`, and hands back a buffer that is no longer needed, if any.
    pub fn evict(&self, x: &[f64]) -> Vec<f64> {
        let known = self.find(x).is_some();
        let mut entries = self.0.borrow_mut();
        entries.swap(0, usize::from(!known));
        let scores = entries[0].take().and_then(|entry| entry.scores);
        scores.and_then(Arc::into_inner).unwrap_or_default()
    }

    /// Fills the place that [`ScoreCache::evict`] emptied.
    pub fn insert(&self, entry: Entry) {
        self.0.borrow_mut()[0] = Some(entry);
    }
}
