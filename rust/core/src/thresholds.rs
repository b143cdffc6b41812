//! The thresholds that pick a route through a fit.
//!
//! No route changes the objective, though a bounded loss may end in another local minimum. Tests move
//! these to send small problems down the routes of large ones.
//! A *cost* is in the unit of `risk/cost.rs`, about a
//! nanosecond of one core.

use serde::Deserialize;
use serde::de::value::{self, MapDeserializer};

use crate::error::{Error, Result};

/// The sizes and costs at which a fit changes its method.
#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Thresholds {
    /// The fewest rows in a sample. Elemental starts are screened on one of this size.
    pub sample_rows: f64,
    /// A sample is solved before all rows only if it has this many rows for each unknown.
    /// Of a table's unknowns, those that the penalty holds near zero do not count.
    pub sample_rows_per_unknown: f64,
    /// It must also store this many entries for each column, since each step sweeps all weights.
    pub sample_entries_per_column: f64,
    /// A sample ranks local minima as all rows would if it has this many rows,
    pub ranking_rows: f64,
    /// and this many for each unknown.
    pub ranking_rows_per_unknown: f64,
    /// Data is small if a pass costs at most this. Trying every start then takes about a second.
    pub small_pass: f64,
    /// Every start is also tried on a sample of larger data whose pass costs at most this. The limit
    /// is lower, since such short steps do not spread over threads.
    pub small_sample_pass: f64,
    /// On other data an elemental start is tried if the rows that it gets wrong lie this many times as
    /// deep on the wrong side as those of the class means do.
    pub cluster_depth: f64,
    /// So is one with deep wrong rows that makes at most this many times the convex start's errors.
    pub elemental_errors: f64,
    /// Either must also get this fraction of the weight right. A weaker classifier cannot tell a cluster
    /// from its own errors.
    pub elemental_accuracy: f64,
    /// A path of a bounded loss searches afresh until a model has this many weights. One with fewer may
    /// still be held by the constant classifier.
    pub grown_weights: f64,
    /// A row is extreme if its squared distance is this many times the median. Its curvature then
    /// takes half the digits of any sum, so the other rows are fitted first.
    pub extreme_distance: f64,
    /// Equal rows are merged if this fraction of the rows repeats another.
    pub repeated_fraction: f64,
    /// Large columns are rotated apart if their Gram matrix has this condition number.
    pub rotation_condition: f64,
    /// Narrow rows of many classes are multiplied in single precision from this tolerance up.
    pub single_precision_tol: f64,
    /// On large data a bounded loss ends on an estimate from this tolerance up. Below it, kinks get
    /// multipliers or working sets, and strict rounds confirm the end.
    pub estimated_tol: f64,
    /// Scores are cached if there are at most this many, or if they are few beside the entries of X.
    pub cached_scores: f64,
    /// A preconditioner is built once it costs no more than the work so far and this many passes.
    pub preconditioner_passes: f64,
    /// The most unknowns for which the whole Hessian is built. Beyond it, texts go to the dual.
    pub hessian_unknowns: f64,
    /// The most columns whose Hessian is kept as a block. Twice as many save a table a fifth of its
    /// passes, and cost more than that.
    pub block_columns: f64,
    /// The most columns for the Kronecker preconditioner. The eigendecomposition of more could not be
    /// interrupted for over a second.
    pub kronecker_columns: f64,
    /// The epochs in which the dual of a smooth loss must halve its gap. With none, it is not tried.
    pub smooth_dual_epochs: f64,
    /// The same for a loss with kinks, on which the primal would be slower.
    pub kinked_dual_epochs: f64,
    /// The dual of many classes has a variable for each row and class. It is tried on at most this
    /// many rows for each column, which bounds its memory.
    pub joint_dual_rows_per_column: f64,
    /// From this many entries of X on, only the rows near a kink are solved for.
    pub working_set_entries: f64,
    /// With this many rows for each unknown, so many lie near each kink of a bounded loss that the
    /// objective is as good as smooth. Its few steps would not pay for a working set.
    pub smooth_rows_per_unknown: f64,
    /// The quasisecant method seeks the last digits of a local minimum if a step costs at most this.
    pub thorough_step: f64,
    /// The quasisecant method works in the span of wide rows if there are at most this many. The cost of
    /// its basis grows with their cube.
    pub row_space_rows: f64,
    /// A sparse model's columns are copied out of a tall X if they are at most this fraction of it,
    /// which bounds the memory,
    pub copied_fraction_of_tall: f64,
    /// and out of a wide X up to this fraction, beyond which passes over the copy save too little.
    pub copied_fraction_of_wide: f64,
}

impl Default for Thresholds {
    fn default() -> Self {
        Self {
            sample_rows: 2000.0,
            sample_rows_per_unknown: 15.0,
            sample_entries_per_column: 4.0,
            ranking_rows: 10_000.0,
            ranking_rows_per_unknown: 50.0,
            small_pass: 3e6,
            small_sample_pass: 4e5,
            cluster_depth: 1.25,
            elemental_errors: 1.25,
            elemental_accuracy: 0.25,
            grown_weights: 32.0,
            extreme_distance: 1e8,
            repeated_fraction: 0.25,
            rotation_condition: 1e8,
            single_precision_tol: 5.0 * f64::from(f32::EPSILON),
            estimated_tol: 1e-6,
            cached_scores: crate::parallel::BUFFER as f64,
            preconditioner_passes: 30.0,
            hessian_unknowns: 2048.0,
            block_columns: 256.0,
            kronecker_columns: 1536.0,
            smooth_dual_epochs: 15.0,
            kinked_dual_epochs: 100.0,
            joint_dual_rows_per_column: 8.0,
            working_set_entries: 65_536.0,
            smooth_rows_per_unknown: 1000.0,
            thorough_step: 1e5,
            row_space_rows: 1024.0,
            copied_fraction_of_tall: 0.125,
            copied_fraction_of_wide: 0.75,
        }
    }
}

impl Thresholds {
    /// The defaults, but for the fields that are named.
    pub fn with(named: impl IntoIterator<Item = (String, f64)>) -> Result<Self> {
        Self::deserialize(MapDeserializer::new(named.into_iter()))
            .map_err(|error: value::Error| Error::Incompatible(error.to_string()))
    }

    /// The rows from which a sample ranks local minima as all rows would.
    pub fn rows_to_rank(&self, unknowns: usize) -> usize {
        self.ranking_rows.max(self.ranking_rows_per_unknown * unknowns as f64) as usize
    }

    /// Whether the whole Hessian of this many unknowns may be built.
    pub(crate) fn allows_hessian(&self, unknowns: usize) -> bool {
        unknowns as f64 <= self.hessian_unknowns
    }
}
