//! `quasisecant._core`: the crate, as the Python package sees it. Nothing here is public API.

mod assembly;
mod error;
mod input;
mod lookup;
mod loss;
mod minimize;
mod partitions;
mod passes;
#[cfg(feature = "span")]
mod span;
mod statistics;
mod terms;
mod trainer;
mod watch;

#[pyo3::pymodule]
mod _core {
    #[pymodule_export]
    use crate::assembly::compressed;
    #[pymodule_export]
    use crate::lookup::Lookup;
    #[pymodule_export]
    use crate::loss::{Loss, loss_registry};
    #[pymodule_export]
    use crate::minimize::{least_norm, minimize};
    #[pymodule_export]
    use crate::partitions::{answer, draw_sample};
    #[pymodule_export]
    use crate::passes::{has_duplicates, objective, scores, used_columns};
    #[cfg(feature = "span")]
    #[pymodule_export]
    use crate::span::record_steps;
    #[pymodule_export]
    use crate::statistics::{cross_products, gram, squared_distances};
    #[pymodule_export]
    use crate::terms::{Grids, evidence};
    #[pymodule_export]
    use crate::trainer::{Covariance, Fit, Path, Trainer, rows_to_rank};

    #[pymodule_export]
    #[allow(non_upper_case_globals)]
    const __version__: &str = env!("CARGO_PKG_VERSION");
}
