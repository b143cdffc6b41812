//! Linear classifiers with bounded losses.
//!
//! [`train::fit`] minimises the mean of a [`loss::Loss`] over some [`data::Rows`], plus λ‖w‖².
//! [`solver::minimize`] is the quasisecant method, for any [`objective::Objective`].
//!
//! Here the last row has the wrong label, and lies far out. It misleads the hinge but not the ramp.
//!
//! ```
//! use std::sync::Arc;
//!
//! use ndarray::array;
//! use quasisecant::data::{Dense, Pool, Rows};
//! use quasisecant::loss::Loss;
//! use quasisecant::train::{Settings, fit};
//!
//! let x = array![[-3.0], [-2.0], [-1.0], [1.0], [2.0], [3.0], [40.0]];
//! let labels = [0, 0, 0, 1, 1, 1, 0];
//! let pool = Arc::new(Pool::new(2));
//! let rows = Rows::new(Arc::new(Dense::new(x.view(), &pool)), &labels, 2, None, pool)?;
//!
//! let slope = |loss| -> quasisecant::Result<f64> {
//!     let settings = Settings::new(Loss::new(loss, &[])?, 0.01);
//!     // No warm start, and a watcher that never cancels.
//!     let trained = fit(rows.clone(), &settings, None, &|_| Ok(()))?;
//!     Ok(trained.model.coef[(0, 0)])
//! };
//! assert!(slope("hinge")? < 0.01);
//! assert!(slope("ramp")? > 0.99);
//! # Ok::<(), quasisecant::Error>(())
//! ```

pub mod data;
mod error;
pub mod head;
pub mod loss;
pub mod model;
mod monitor;
pub mod objective;
pub mod parallel;
pub mod risk;
pub mod solver;
pub mod train;
mod vector;

pub use error::{Error, Result};
pub use monitor::{Progress, StageName, Watcher};
