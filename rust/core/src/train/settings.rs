//! The choices that a user makes, and their checks.

use std::str::FromStr;

use crate::data::Shape;
use crate::error::{Error, Result, choose, require};
use crate::loss::Loss;
use crate::risk::{ElasticNet, Penalty};
use crate::solver::Method;
use crate::thresholds::Thresholds;

/// How the objective is minimised.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Solver {
    /// Picks strategies by the loss and the shape of the data.
    Auto,
    /// One form of the quasisecant method, on all rows at every step.
    Plain(Method),
    /// Dual coordinate ascent.
    Dual,
}

impl FromStr for Solver {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        let (variable, classic) = (Self::Plain(Method::Variable), Self::Plain(Method::Classic));
        choose(
            "solver",
            name,
            [
                ("auto", Self::Auto),
                ("quasisecant", variable),
                ("classic", classic),
                ("dual", Self::Dual),
            ],
        )
    }
}

/// Where a fit begins.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Init {
    /// Zero for a convex loss, and otherwise the best of several starts.
    Auto,
    /// Zero: the paper's Algorithm 2.
    Zero,
    /// The hinge solution: the paper's Algorithm 3.
    Hinge,
}

impl FromStr for Init {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        choose("init", name, [("auto", Self::Auto), ("zero", Self::Zero), ("hinge", Self::Hinge)])
    }
}

/// All that defines a fit, besides the rows.
#[derive(Clone)]
pub struct Settings {
    /// The loss. A fit [adapts it to the number of classes](Loss::for_classes).
    pub loss: Loss,
    /// The weight λ of the penalty.
    pub lam: f64,
    /// The form of the penalty: ‖w‖² by default, or else an elastic net.
    pub net: ElasticNet,
    /// Whether to fit an intercept, which is never penalised.
    pub fit_intercept: bool,
    /// The solver.
    pub solver: Solver,
    /// The start.
    pub init: Init,
    /// The relative gap in the objective to aim at.
    pub tol: f64,
    /// The most iterations, over all stages.
    pub max_iter: usize,
    /// The random seed for the samples, the elemental starts and the order of dual updates.
    pub seed: u64,
    /// The sizes and costs at which the fit switches method. They do not change the objective.
    pub thresholds: Thresholds,
}

impl Settings {
    /// The defaults, for a loss and a penalty.
    pub fn new(loss: Loss, lam: f64) -> Self {
        Self {
            loss,
            lam,
            net: ElasticNet::default(),
            fit_intercept: true,
            solver: Solver::Auto,
            init: Init::Auto,
            tol: 1e-6,
            max_iter: 10_000,
            seed: 0,
            thresholds: Thresholds::default(),
        }
    }

    /// These settings, with the loss adapted to the number of classes in `shape`.
    pub(super) fn for_classes(&self, shape: Shape) -> Self {
        Self { loss: self.loss.for_classes(shape.classes), ..self.clone() }
    }

    /// The ridge term that is evaluated together with the loss. Under any other elastic net its λ
    /// is zero, because the proximal solver adds the whole penalty itself.
    pub(super) fn penalty(&self, shape: Shape) -> Penalty {
        let is_ridge = self.net.is_ridge();
        let lam = if is_ridge { self.lam } else { 0.0 };
        Penalty { lam, fit_intercept: self.fit_intercept, is_ridge, layout: shape.layout() }
    }

    /// Checks every setting that does not depend on the rows. Each fit also calls this.
    pub fn check(&self) -> Result<()> {
        require("lam", self.lam, self.lam >= 0.0, "finite and not negative")?;
        require("lam", self.lam, self.lam <= 1e100, "at most 1e100")?;
        require("tol", self.tol, self.tol > 0.0, "finite and positive")?;
        require("max_iter", self.max_iter as f64, self.max_iter > 0, "at least 1")?;
        self.net.check()?;
        if self.solver == Solver::Dual && !self.net.is_ridge() {
            return Err(Error::Incompatible(
                "solver='dual' takes no l1_ratio, penalty_factor or signs; use solver='auto'"
                    .into(),
            ));
        }
        self.loss.profile().refusal.map_or(Ok(()), |reason| {
            let name = self.loss.name();
            Err(Error::Incompatible(format!("loss '{name}' cannot be trained: {reason}")))
        })
    }
}
