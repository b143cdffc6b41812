//! The regularised risk: the weighted mean loss of a set of rows, plus the penalty.

use super::penalty::Penalty;
use super::source::RowSource;
use super::subgradient_sum::{PassOptions, Sums};
use crate::data::{Precision, Rows};
use crate::error::{Error, Result, require};
use crate::head::{self, Head};
use crate::loss::Loss;
use crate::objective::Iterate;
use crate::vector::{add_scaled, difference, dot, scaled};

/// The function `constant + slope · model`.
pub(crate) struct Affine {
    pub constant: f64,
    pub slope: Vec<f64>,
}

/// A function of the model. It never changes, and keeps nothing from one evaluation to the next.
pub(crate) struct Risk<'a> {
    pub source: &'a dyn RowSource,
    pub head: Box<dyn Head>,
    pub penalty: Penalty,
    /// The weight that the sums over rows are divided by.
    pub weight: f64,
    pub precision: Precision,
    /// Stands in for rows that are not in the source.
    pub frozen: Option<&'a Affine>,
}

impl Risk<'_> {
    /// The value at `x`, given the summed loss of the source there.
    pub fn value(&self, x: &[f64], loss: f64) -> f64 {
        let frozen = self.frozen.map_or(0.0, |frozen| frozen.constant + dot(&frozen.slope, x));
        loss / self.weight + self.penalty.product(x, x) + frozen
    }

    /// The value and a subgradient at `x`, given the source's sums there.
    pub fn iterate(&self, x: Vec<f64>, sums: &Sums) -> Iterate {
        let share = 1.0 / self.weight;
        let mut subgradient = scaled(share, &sums.subgradient);
        if let Some(frozen) = self.frozen {
            add_scaled(&mut subgradient, 1.0, &frozen.slope);
        }
        self.penalty.add_gradient(&x, &mut subgradient);
        Iterate { value: self.value(&x, sums.value), x, subgradient }
    }

    /// Along a line, all but the source's loss is a parabola. These are its coefficients, ascending.
    pub fn parabola(&self, from: &[f64], to: &[f64]) -> [f64; 3] {
        let direction = difference(to, from);
        let frozen = self.frozen.map_or(0.0, |frozen| dot(&frozen.slope, &direction));
        let slope = 2.0 * self.penalty.product(from, &direction) + frozen;
        [self.value(from, 0.0), slope, self.penalty.product(&direction, &direction)]
    }
}

/// The objective and a subgradient, in one fused pass. `model` is laid out as [`Rows`] say.
pub fn evaluate(rows: &Rows<'_>, loss: &Loss, lam: f64, model: &[f64]) -> Result<Iterate> {
    require("lam", lam, lam >= 0.0, "finite and not negative")?;
    let layout = rows.shape.layout();
    if model.len() != layout.unknowns() {
        let (entries, columns) = (model.len().saturating_sub(1), layout.columns);
        return Err(Error::Data(format!("w has {entries} entries, but X has {columns} columns")));
    }
    model.iter().try_for_each(|&entry| require("each entry of w and b", entry, true, "finite"))?;
    if loss.profile().pairwise && rows.class_weights().contains(&0.0) {
        let name = loss.name();
        return Err(Error::Data(format!(
            "the loss '{name}' needs rows of both classes, but there is only one class"
        )));
    }
    let (head, _pool) = (head::for_rows(loss.clone(), rows), rows.pool.enter());
    let sums = rows.sums(&*head, (model, &mut []), PassOptions::FULL, &|| Ok(()))?;
    rows.require_finite_if_left_out()?;
    if sums.value.is_nan() {
        rows.require_finite()?;
        return Err(Error::Data("the scores overflow; rescale X or w".into()));
    }
    let weight: f64 = sums.predicted.iter().sum();
    require("the total weight", weight, weight > 0.0, "finite and positive")?;
    let penalty = Penalty { lam, fit_intercept: true, is_ridge: true, layout };
    let risk =
        Risk { source: rows, head, penalty, weight, precision: Precision::Double, frozen: None };
    let at = risk.iterate(model.to_vec(), &sums);
    Ok(Iterate { value: at.value + loss.offset(), ..at })
}
