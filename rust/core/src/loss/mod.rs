//! Losses: functions of the margin that know nothing of the data.

pub(crate) mod elementary;
mod formula;
mod polyline;
mod registry;

use std::sync::Arc;

pub use formula::Profile;
use formula::{AnyFormula, Curve};
pub(crate) use formula::{BLOCK, Block};
pub(crate) use polyline::Polyline;
pub use registry::{Entry, Parameter, REGISTRY};

use crate::error::{Result, choose, require};

/// How a piecewise linear loss is softened while it is being minimised.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Softening {
    /// The length of the line that stands in for a jump.
    pub bridge: f64,
    /// Each kink is rounded over this distance to either side.
    pub width: f64,
}

/// A loss from the [`REGISTRY`] with checked parameters. It is cheap to clone.
#[derive(Clone)]
pub struct Loss {
    entry: &'static Entry,
    parameters: Vec<f64>,
    softening: Option<Softening>,
    formula: Arc<dyn AnyFormula>,
    curve: Arc<dyn Curve>,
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
        Ok(Self { entry, parameters, softening: None, curve: formula.clone(), formula })
    }

    /// The name in the registry.
    pub fn name(&self) -> &'static str {
        self.entry.name
    }

    /// Each parameter's name and value.
    pub fn parameters(&self) -> impl Iterator<Item = (&'static str, f64)> {
        self.entry.parameters.iter().map(|p| p.name).zip(self.parameters.iter().copied())
    }

    /// How the loss was [softened](Self::softened), if it was.
    pub fn softening(&self) -> Option<Softening> {
        self.softening
    }

    /// The declared properties of the loss, before any softening.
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

    /// This loss with its kinks rounded. A loss that is not piecewise linear stays as it is.
    pub fn softened(&self, softening: Softening) -> Self {
        match self.polyline(softening.bridge) {
            Some(polyline) => Self {
                softening: Some(softening),
                curve: polyline.rounded(softening.width),
                ..self.clone()
            },
            None => self.clone(),
        }
    }

    pub(crate) fn polyline(&self, bridge: f64) -> Option<Polyline> {
        self.formula.polyline(bridge)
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
        (self.name(), &self.parameters, self.softening)
            == (other.name(), &other.parameters, other.softening)
    }
}

#[cfg(test)]
mod tests;
