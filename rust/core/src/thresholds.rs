//! The thresholds that pick a route through a fit: which solver, samples, starts and preconditioner
//! it uses.
//!
//! No route changes the objective, though a bounded loss may end in another local minimum. Tests
//! change the thresholds to send small problems down the routes of large ones.
//!
//! A *pass* reads every row of X once. A *cost* is in the unit of `risk/cost.rs`, about a
//! nanosecond of one core. An *elemental start* comes from a nearest-mean classifier that is grown
//! from one random row of each class (`train/starts/elemental.rs`).

use serde::Deserialize;
use serde::de::value::{self, MapDeserializer};

use crate::error::{Error, Result};

/// The sizes and costs at which a fit changes its method.
#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Thresholds {
    /// The fewest rows in a sample. Elemental starts are screened on one of this size.
    pub sample_rows: f64,
    /// A sample is solved before all rows only if it has this many rows for each unknown. For
    /// tabular data, the unknowns that the penalty holds near zero do not count.
    pub sample_rows_per_unknown: f64,
    /// A sample is solved before all rows only if it stores this many entries of X for each column,
    /// since each step costs a sweep over all weights, however few the rows.
    pub sample_entries_per_column: f64,
    /// The fewest rows with which a sample is trusted to rank local minima as all rows would.
    pub ranking_rows: f64,
    /// The fewest rows for each unknown with which a sample is trusted to rank local minima.
    pub ranking_rows_per_unknown: f64,
    /// Data counts as small if a pass costs at most this. Trying every start then takes about a
    /// second.
    pub small_pass: f64,
    /// On data that is not small, every start is still tried if a pass over the sample that ranks
    /// them costs at most this. It is below `small_pass`, since such short steps do not spread over
    /// threads.
    pub small_sample_pass: f64,
    /// Where not every start is tried, an elemental start needs a sign of a cluster of wrong rows.
    /// One sign is that its classifier is more accurate than that of the class means, and has this
    /// many times the *depth*: the mean size of the misclassified rows' margins, over that of the
    /// other rows' margins. The depth must also exceed 1.
    pub cluster_depth: f64,
    /// An elemental classifier also shows a cluster if its depth (see `cluster_depth`) exceeds 1,
    /// and its error rate is at most this many times that of the convex start.
    pub elemental_errors: f64,
    /// An elemental start that is tried only for a sign of a cluster needs this weighted accuracy
    /// on all rows. A weaker classifier cannot tell a cluster from its own errors.
    pub elemental_accuracy: f64,
    /// On the regularisation path of a bounded loss, each λ gets its own search over the starts
    /// until such a search finds a model with this many nonzero weights. A model with fewer may
    /// still lie in the basin of the constant classifier, so it is no warm start for the next λ.
    pub grown_weights: f64,
    /// A row is extreme if its squared distance from the columns' medians is this many times a
    /// typical row's. Its curvature then takes half the digits of any sum, so the other rows are
    /// fitted first.
    pub extreme_distance: f64,
    /// Equal rows are merged if this fraction of the rows repeats another.
    pub repeated_fraction: f64,
    /// Large columns are rotated apart if their Gram matrix has this condition number.
    pub rotation_condition: f64,
    /// The smallest `tol` at which rows of float32 or 8-bit integers with many classes are
    /// multiplied in single precision.
    pub single_precision_tol: f64,
    /// The smallest `tol` at which the fit of a bounded loss on large data may end on an estimate
    /// of its distance from a local minimum. Below it, the kinks of the loss get multipliers or
    /// working sets, and strict rounds (`Level::is_strict`) confirm the end.
    pub estimated_tol: f64,
    /// With several scores for each row, the scores are cached if there are at most this many in
    /// all, or if they are few beside the entries of X. One score for each row is always cached.
    pub cached_scores: f64,
    /// A preconditioner is built once it costs no more than the fit's work so far plus this many
    /// passes.
    pub preconditioner_passes: f64,
    /// The most unknowns for which the whole Hessian is built. Beyond it, texts go to the dual.
    pub hessian_unknowns: f64,
    /// The most columns in the dense block of the block preconditioner. On tabular data, twice as
    /// many save a fifth of the passes, but cost more than they save.
    pub block_columns: f64,
    /// The most columns for the Kronecker preconditioner. With more, its eigendecomposition, which
    /// cannot be interrupted, would take over a second.
    pub kronecker_columns: f64,
    /// Dual coordinate ascent on a smooth loss hands over to the primal solver if this many epochs
    /// fail to halve the duality gap. At 0 the dual is not tried.
    pub smooth_dual_epochs: f64,
    /// As `smooth_dual_epochs`, for a loss with kinks. It is larger, since the primal solver is
    /// slower on such a loss.
    pub kinked_dual_epochs: f64,
    /// The dual of many classes has a variable for each row and class. It is tried on at most this
    /// many rows for each column, which bounds its memory.
    pub joint_dual_rows_per_column: f64,
    /// The fewest entries of X at which a loss with kinks is solved on a working set: the rows
    /// whose margins lie near a kink.
    pub working_set_entries: f64,
    /// With this many rows for each unknown, so many lie near each kink of a bounded loss that the
    /// objective is as good as smooth. Its few steps would not pay for a working set.
    pub smooth_rows_per_unknown: f64,
    /// The quasisecant method goes on to its thorough runs, which seek the last digits of a local
    /// minimum, if a step with the full BFGS matrix costs at most this.
    pub thorough_step: f64,
    /// The most rows of a wide X for which the quasisecant method works in a basis of the row
    /// space. The cost of that basis grows with the cube of the number of rows.
    pub row_space_rows: f64,
    /// The columns in a sparse model's working set are copied out of a tall X if they are at most
    /// this fraction of it. The limit bounds the memory.
    pub copied_fraction_of_tall: f64,
    /// As `copied_fraction_of_tall`, for an X with more columns than rows. Beyond this fraction,
    /// passes over the copy save too little.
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
    /// The default thresholds, with the named fields overridden. An unknown name is an error.
    pub fn with(named: impl IntoIterator<Item = (String, f64)>) -> Result<Self> {
        Self::deserialize(MapDeserializer::new(named.into_iter()))
            .map_err(|error: value::Error| Error::Incompatible(error.to_string()))
    }

    /// The fewest rows with which a sample is trusted to rank local minima as all rows would.
    pub fn rows_to_rank(&self, unknowns: usize) -> usize {
        self.ranking_rows.max(self.ranking_rows_per_unknown * unknowns as f64) as usize
    }

    /// Whether the whole Hessian of this many unknowns may be built.
    pub(crate) fn allows_hessian(&self, unknowns: usize) -> bool {
        unknowns as f64 <= self.hessian_unknowns
    }
}
