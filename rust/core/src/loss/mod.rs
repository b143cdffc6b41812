//! Losses: functions of the margin that know nothing of the data.

mod augmented;
mod block;
pub(crate) mod elementary;
mod formula;
mod majorant;
mod polyline;
mod recipe;
mod registry;
mod stretch;
mod table;

use std::sync::Arc;

pub(crate) use augmented::Augmented;
pub(crate) use block::{BLOCK, Block, Curve};
use formula::AnyFormula;
pub use formula::{Conjugate, Profile};
pub(crate) use majorant::Majorant;
pub(crate) use polyline::Polyline;
use recipe::Recipe;
pub use registry::{Entry, Parameter, REGISTRY};
use table::Tabulated;
pub use table::{Piece, Table};

use serde::{Deserialize, Serialize};

use crate::error::{Result, choose, require};

/// How far below the empty model's margin a plateau begins. Under a strong penalty a smaller distance
/// gives up classes, and a larger one ignores fewer wrong rows.
const CLEARANCE: f64 = 0.5;

/// The margin at which a bounded loss levels off, with its default parameters.
fn plateau_edge(classes: usize) -> f64 {
    (-CLEARANCE - ((classes - 1) as f64).ln()).min(-1.0)
}

/// How a loss with kinks is smoothed while it is being minimised.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Smoothing {
    /// The length of the line that stands in for a jump.
    pub bridge: f64,
    /// The smoothing parameter: each kink becomes a parabola over this distance to either side.
    pub mu: f64,
}

/// Where a loss comes from.
#[derive(Clone)]
enum Definition {
    /// An entry of the registry, and its checked parameters.
    Registered(&'static Entry, Vec<f64>),
    Tabulated(Arc<Tabulated>),
}

/// A loss from the [`REGISTRY`] or from a [`Table`]. It is cheap to clone.
#[derive(Clone, Serialize, Deserialize)]
#[serde(into = "Recipe", try_from = "Recipe")]
pub struct Loss {
    definition: Definition,
    /// Whether no parameter was given, so that the defaults may follow the number of classes.
    follows_classes: bool,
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
        Ok(Self { follows_classes: given.is_empty(), ..Self::registered(entry, parameters) })
    }

    fn registered(entry: &'static Entry, parameters: Vec<f64>) -> Self {
        let formula = (entry.build)(&parameters);
        Self::of(Definition::Registered(entry, parameters), formula)
    }

    /// The loss that a fit of this many classes minimises.
    ///
    /// The empty model has the margin −ln(classes − 1), and a bounded loss moves its plateau to below
    /// that. A loss that was given any parameter stays as it is, and so does any loss of two classes.
    pub fn for_classes(&self, classes: usize) -> Self {
        match self.definition {
            Definition::Registered(entry, _) if self.follows_classes && classes > 2 => {
                let edge = plateau_edge(classes);
                let value = |p: &Parameter| p.for_plateau.map_or(p.default, |value| value(edge));
                Self::registered(entry, entry.parameters.iter().map(value).collect())
            }
            _ => self.clone(),
        }
    }

    /// The sigmoid that leads a fit of this many classes towards this loss. Its plateau is as low as
    /// this loss's, down to that of the defaults.
    pub(crate) fn leading_sigmoid(&self, classes: usize) -> Result<Self> {
        let edges = self.described().filter_map(|(parameter, given)| {
            let value = parameter.for_plateau?;
            Some((given - value(0.0)) / (value(1.0) - value(0.0)))
        });
        let edge = edges.fold(-1.0, f64::min).max(plateau_edge(classes));
        Self::new("normalized_sigmoid", &[("stretch", 0.5 * (1.0 - edge))])
    }

    /// The name and the value of each parameter.
    pub fn parameters(&self) -> Vec<(&'static str, f64)> {
        self.described().map(|(parameter, value)| (parameter.name, value)).collect()
    }

    fn described(&self) -> impl Iterator<Item = (&'static Parameter, f64)> {
        let (parameters, values) = match &self.definition {
            Definition::Registered(entry, values) => (entry.parameters, &values[..]),
            Definition::Tabulated(_) => Default::default(),
        };
        parameters.iter().zip(values.iter().copied())
    }

    /// The loss that a table describes, less its [`Loss::offset`].
    pub fn tabulated(table: Table) -> Result<Self> {
        let formula = Arc::new(Tabulated::new(table)?);
        Ok(Self::of(Definition::Tabulated(formula.clone()), formula))
    }

    fn of(definition: Definition, formula: Arc<dyn AnyFormula>) -> Self {
        let (follows_classes, smoothing, augmented) = (false, None, None);
        Self { definition, follows_classes, smoothing, curve: formula.clone(), formula, augmented }
    }

    /// The name in the registry, or "custom".
    pub fn name(&self) -> &'static str {
        match self.definition {
            Definition::Registered(entry, _) => entry.name,
            Definition::Tabulated(_) => "custom",
        }
    }

    /// What its values lack. The solvers never see it, and a reported objective includes it.
    pub fn offset(&self) -> f64 {
        match &self.definition {
            Definition::Registered(..) => 0.0,
            Definition::Tabulated(formula) => formula.table.bounds.0,
        }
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

    /// This loss with its kinks smoothed. A smooth loss stays as it is.
    pub fn smoothed(&self, smoothing: Smoothing) -> Self {
        let curve = match (self.polyline(smoothing.bridge), &self.definition) {
            (Some(polyline), _) => polyline.smoothed(smoothing.mu),
            (None, Definition::Tabulated(formula)) if !formula.table.kinks.is_empty() => {
                formula.smoothed(smoothing.mu)
            }
            (None, _) => return self.clone(),
        };
        Self { smoothing: Some(smoothing), curve, ..self.clone() }
    }

    /// This loss with its kinks smoothed over `mu`. Any jump keeps its bridge.
    pub(crate) fn resmoothed(&self, mu: f64) -> Self {
        self.smoothed(Smoothing { bridge: self.smoothing.map_or(1.0, |own| own.bridge), mu })
    }

    /// This smoothed loss, with its parabolas wider by a factor.
    pub(crate) fn widened(&self, factor: f64) -> Self {
        let wider = |smoothing: Smoothing| Smoothing { mu: factor * smoothing.mu, ..smoothing };
        self.smoothing.map_or_else(|| self.clone(), |smoothing| self.smoothed(wider(smoothing)))
    }

    pub(crate) fn polyline(&self, bridge: f64) -> Option<Polyline> {
        self.formula.polyline(bridge)
    }

    pub(crate) fn with_multipliers(&self, augmented: Arc<Augmented>) -> Self {
        Self { augmented: Some(augmented), ..self.clone() }
    }

    /// Like [`Loss::fill`], for the margins that have these numbers among the multipliers.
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
        let same_function = match (&self.definition, &other.definition) {
            (Definition::Registered(a, of_a), Definition::Registered(b, of_b)) => {
                a.name == b.name && of_a == of_b
            }
            (Definition::Tabulated(a), Definition::Tabulated(b)) => Arc::ptr_eq(a, b),
            _ => false,
        };
        let form = |loss: &Self| (loss.smoothing, loss.augmented.as_ref().map(Arc::as_ptr));
        same_function && form(self) == form(other)
    }
}

#[cfg(test)]
mod tests;
