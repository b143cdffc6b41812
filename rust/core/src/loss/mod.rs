//! Losses: functions of the margin that know nothing of the data.

mod augmented;
mod block;
pub(crate) mod elementary;
mod formula;
mod majorant;
mod polyline;
mod registry;

use std::sync::Arc;

pub(crate) use augmented::Augmented;
use block::Curve;
pub(crate) use block::{BLOCK, Block};
use formula::AnyFormula;
pub use formula::{Conjugate, Profile};
pub(crate) use majorant::Majorant;
pub(crate) use polyline::Polyline;
pub use registry::{Entry, Parameter, REGISTRY};

use serde::{Deserialize, Serialize};

use crate::error::{Error, Result, choose, require};

/// How a piecewise linear loss is smoothed while it is being minimised.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Smoothing {
    /// The length of the line that stands in for a jump.
    pub bridge: f64,
    /// The smoothing parameter: each kink becomes a parabola over this distance to either side.
    pub mu: f64,
}

/// A loss from the [`REGISTRY`] with checked parameters. It is cheap to clone.
#[derive(Clone, Serialize, Deserialize)]
#[serde(into = "Recipe", try_from = "Recipe")]
pub struct Loss {
    entry: &'static Entry,
    parameters: Vec<f64>,
    smoothing: Option<Smoothing>,
    formula: Arc<dyn AnyFormula>,
    curve: Arc<dyn Curve>,
    /// If there is one, it takes the place of `curve`. It belongs to rows in this process.
    augmented: Option<Arc<Augmented>>,
}

impl Loss {
    /// Looks a loss up by name. Parameters that are left out take their defaults.
    pub fn new(name: &str, given: &[(&str, f64)]) -> Result<Self> {
        let entry = choose("loss", name, REGISTRY.iter().map(|entry| (entry.name, entry)))?;
        let mut parameters: Vec<f64> = entry.parameters.iter().map(|p| p.default).collect();
        for &(name, value) in given {
            let known = entry.parameters.iter().enumerate().map(|(i, p)| (p.name, (i, p)));
            let (i, parameter) = choose("loss parameter", name, known)?;
            require(parameter.name, value, (parameter.accepts)(value), parameter.requirement)?;
            parameters[i] = value;
        }
        let formula = (entry.build)(&parameters);
        Ok(Self {
            entry,
            parameters,
            smoothing: None,
            curve: formula.clone(),
            formula,
            augmented: None,
        })
    }

    /// The name in the registry.
    pub fn name(&self) -> &'static str {
        self.entry.name
    }

    /// Each parameter's name and value.
    pub fn parameters(&self) -> impl Iterator<Item = (&'static str, f64)> {
        self.entry.parameters.iter().map(|p| p.name).zip(self.parameters.iter().copied())
    }

    /// The declared properties of the loss, before any smoothing.
    pub fn profile(&self) -> Profile {
        self.formula.profile()
    }

    /// Whether more than two classes can share one margin under this loss.
    pub fn has_joint_margin(&self) -> bool {
        let profile = self.profile();
        profile.decreasing && !profile.pairwise
    }

    /// The loss at each margin.
    pub fn values(&self, margins: &[f64]) -> Vec<f64> {
        self.map(margins, |block| &block.value)
    }

    /// A subgradient at each margin.
    pub fn slopes(&self, margins: &[f64]) -> Vec<f64> {
        self.map(margins, |block| &block.slope)
    }

    /// This loss with its kinks smoothed. A loss that is not piecewise linear stays as it is.
    pub fn smoothed(&self, smoothing: Smoothing) -> Self {
        match self.polyline(smoothing.bridge) {
            Some(polyline) => Self {
                smoothing: Some(smoothing),
                curve: polyline.smoothed(smoothing.mu),
                ..self.clone()
            },
            None => self.clone(),
        }
    }

    pub(crate) fn polyline(&self, bridge: f64) -> Option<Polyline> {
        self.formula.polyline(bridge)
    }

    pub(crate) fn with_multipliers(&self, augmented: Arc<Augmented>) -> Self {
        Self { augmented: Some(augmented), ..self.clone() }
    }

    /// Like [`Loss::fill`], for the margins of these rows of the matrix.
    pub(crate) fn fill_rows(
        &self,
        rows: impl Iterator<Item = usize>,
        margins: &[f64],
        block: &mut Block,
    ) {
        match &self.augmented {
            Some(augmented) => augmented.fill(rows, margins, block),
            None => self.fill(margins, block),
        }
    }

    /// Evaluates up to [`BLOCK`] margins.
    pub(crate) fn fill(&self, margins: &[f64], block: &mut Block) {
        self.curve.fill(margins, block);
    }

    fn map(&self, margins: &[f64], pick: impl Fn(&Block) -> &[f64; BLOCK]) -> Vec<f64> {
        let (mut block, mut picked) = (Block::new(), Vec::with_capacity(margins.len()));
        for margins in margins.chunks(BLOCK) {
            self.fill(margins, &mut block);
            picked.extend_from_slice(&pick(&block)[..margins.len()]);
        }
        picked
    }
}

impl PartialEq for Loss {
    fn eq(&self, other: &Self) -> bool {
        let identity =
            |loss: &Self| (loss.name(), loss.smoothing, loss.augmented.as_ref().map(Arc::as_ptr));
        identity(self) == identity(other) && self.parameters == other.parameters
    }
}

/// A loss as it travels to another process.
#[derive(Serialize, Deserialize)]
struct Recipe {
    name: String,
    parameters: Vec<(String, f64)>,
    smoothing: Option<Smoothing>,
}

impl From<Loss> for Recipe {
    fn from(loss: Loss) -> Self {
        let parameters = loss.parameters().map(|(name, value)| (name.into(), value)).collect();
        Self { name: loss.name().into(), parameters, smoothing: loss.smoothing }
    }
}

impl TryFrom<Recipe> for Loss {
    type Error = Error;

    fn try_from(recipe: Recipe) -> Result<Self> {
        let given: Vec<_> =
            recipe.parameters.iter().map(|(name, value)| (name.as_str(), *value)).collect();
        let loss = Self::new(&recipe.name, &given)?;
        Ok(match recipe.smoothing {
            Some(smoothing) => loss.smoothed(smoothing),
            None => loss,
        })
    }
}

#[cfg(test)]
mod tests;
