//! Training and predicting on ndarray views, in one call each.

use std::num::NonZero;
use std::sync::Arc;

use ndarray::{Array2, ArrayView2};

use super::fit::{Fit, FitOptions, fit};
use super::settings::Settings;
use crate::data::{Dense, Element, Pool, Rows};
use crate::error::{Error, Result};
use crate::loss::Loss;
use crate::risk;
use crate::vector::argmax;

/// Trains linear classifiers on dense rows. For sparse or weighted ones, see [`fit`].
#[derive(Clone)]
pub struct Trainer {
    /// The loss, the penalty and the solver.
    pub settings: Settings,
    /// The number of threads. The result does not depend on it.
    pub threads: usize,
}

impl Trainer {
    /// Minimises the mean of `loss` plus `lam`·‖w‖², with the default settings, on all cores.
    pub fn new(loss: Loss, lam: f64) -> Self {
        let threads = std::thread::available_parallelism().map_or(1, NonZero::get);
        Self { settings: Settings::new(loss, lam), threads }
    }

    /// Trains on the rows of `x`, which have the labels `y`.
    pub fn fit<T: Element, L: Ord + Clone>(
        &self,
        x: ArrayView2<'_, T>,
        y: &[L],
    ) -> Result<Classifier<L>> {
        let mut classes = y.to_vec();
        classes.sort_unstable();
        classes.dedup();
        let codes = Vec::from_iter(
            y.iter().map(|label| classes.partition_point(|class| class < label) as u32),
        );
        let pool = Arc::new(Pool::new(self.threads));
        let rows = Rows::new(Arc::new(Dense::new(x, &pool)), &codes, classes.len(), None, pool)?;
        let fit = fit(rows, &self.settings, FitOptions::default())?;
        Ok(Classifier { classes, fit, threads: self.threads })
    }
}

/// A trained model, with the labels that it predicts.
#[derive(Clone, Debug)]
pub struct Classifier<L> {
    /// The distinct labels, in ascending order.
    pub classes: Vec<L>,
    /// The weights, the objective, and why the fit ended.
    pub fit: Fit,
    threads: usize,
}

impl<L: Clone> Classifier<L> {
    /// The scores of each row, with a column for each class. With two classes there is a single
    /// column, and a positive score predicts the second class.
    pub fn scores<T: Element>(&self, x: ArrayView2<'_, T>) -> Result<Array2<f64>> {
        let (model, pool) = (&self.fit.model, Pool::new(self.threads));
        let mut scores = Array2::zeros((x.nrows(), model.intercept.len()));
        let output = scores.as_slice_mut().expect("a new array is in row order");
        let weights = (model.coef.view(), model.intercept.view());
        risk::scores(&Dense::new(x, &pool), weights, output, &pool, &|| Ok(()))?;
        match output.iter().position(|score| !score.is_finite()) {
            Some(i) => Err(Error::Data(format!(
                "row {} of X has no finite score",
                i / model.intercept.len()
            ))),
            None => Ok(scores),
        }
    }

    /// The label of each row.
    pub fn predict<T: Element>(&self, x: ArrayView2<'_, T>) -> Result<Vec<L>> {
        let class = |scores: &[f64]| match scores {
            [score] => usize::from(*score > 0.0),
            _ => argmax(scores),
        };
        let scores = self.scores(x)?;
        Ok(scores
            .rows()
            .into_iter()
            .map(|row| self.classes[class(&row.to_vec())].clone())
            .collect())
    }
}
