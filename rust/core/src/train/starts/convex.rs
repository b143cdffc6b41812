//! One start for a bounded loss: logistic regression on reweighted rows, followed where it helps by
//! a descent on a sigmoid loss or the hinge.

use super::constant;
use crate::error::Result;
use crate::loss::Loss;
use crate::train::elastic_net::Memory;
use crate::train::settings::Solver;
use crate::train::stage::Stage;
use crate::train::task::{Estimate, START_TOLERANCE, Task};
use crate::vector::scaled;

/// The relative tolerance of a logistic fit that a second loss continues from. That descent moves
/// the model anyway, so more digits would be wasted.
const LOOSE_TOLERANCE: f64 = 1e-2;
/// The factor on the convex fit that gives the enlarged start. Label noise shrinks a convex fit
/// until no wrong row reaches a bounded loss's plateau, and scaling it up puts them there.
const ENLARGEMENT: f64 = 4.0;

/// Positions among the rows that a stage has in memory, with their new weights.
pub(super) type Weights = Vec<(usize, f64)>;

pub(super) struct ConvexStart {
    pub name: &'static str,
    /// The rows and weights of the convex fit, by position in the first stage. `None` uses all rows
    /// with their own weights.
    weights: Option<Weights>,
    /// The model of the convex fit.
    pub convex: Estimate,
    /// What the next convex fit can reuse of the last one, under an elastic net.
    pub memory: Memory,
    /// The start itself: the convex fit, after any descent on the sigmoid.
    pub model: Vec<f64>,
}

impl ConvexStart {
    pub fn new(name: &'static str, weights: Option<Weights>) -> Self {
        let (convex, memory, model) = Default::default();
        Self { name, weights, convex, memory, model }
    }

    /// The "convex" start, which weights rows down the further out they lie, to bound their
    /// influence.
    pub fn with_bounded_influence(stage: &Stage<'_>, robust_variances: &[f64]) -> Result<Self> {
        let (rows, context) = (stage.problem.source.in_memory(), stage.problem.context);
        Ok(Self::new(
            "convex",
            rows.bounded_influence(&context.columns, robust_variances, &|| context.monitor.poll())?,
        ))
    }

    /// Fits the convex loss on the first stage. Returns the ratio of its λ to that of the fit.
    pub fn fit(&mut self, stage: &Stage<'_>) -> Result<f64> {
        let ratio = self.fit_under(stage, 1.0)?;
        self.model = self.convex.x.clone();
        Ok(ratio)
    }

    /// Fits the convex loss with the λ of an elastic net multiplied by `factor`. Returns the ratio
    /// of that λ to the fit's.
    fn fit_under(&mut self, stage: &Stage<'_>, factor: f64) -> Result<f64> {
        let (context, settings) = (stage.problem.context, stage.settings);
        let rows =
            self.weights.as_ref().map(|weights| stage.problem.source.in_memory().subset(weights));
        let weighted = rows.as_ref().map(|rows| Stage::of_sample(rows, context, stage.plan));
        let (stage, loss) = (weighted.as_ref().unwrap_or(stage), Loss::new("logistic", &[])?);
        if self.convex.x.is_empty() {
            self.convex = constant::convex_start(context, &loss);
        }
        // Under an elastic net a weight becomes nonzero once the loss's slope exceeds the
        // penalty's. So λ is scaled by the ratio of the two losses' slopes, to give about the same
        // sparsity.
        let steepness = |loss: &Loss| (loss.values(&[0.01])[0] - loss.values(&[0.51])[0]).max(0.01);
        let ratio = factor * steepness(&loss) / steepness(&settings.loss);
        let tolerance =
            if second_loss(stage).is_some() { LOOSE_TOLERANCE } else { START_TOLERANCE };
        let task = Task { net_lam: ratio * settings.lam, ..self.task(stage, &loss, tolerance) };
        std::mem::swap(&mut self.memory, &mut stage.memory.borrow_mut());
        stage.descend(task, &mut self.convex)?;
        std::mem::swap(&mut self.memory, &mut stage.memory.borrow_mut());
        if second_loss(stage) == Some("hinge") {
            stage.descend(
                self.task(stage, &Loss::new("hinge", &[])?, START_TOLERANCE),
                &mut self.convex,
            )?;
        }
        Ok(ratio)
    }

    /// Moves the model to the minimum of a sigmoid on this stage, where one is of use.
    pub fn follow_sigmoid(&mut self, stage: &Stage<'_>) -> Result<()> {
        if second_loss(stage) == Some("normalized_sigmoid") {
            let model = std::mem::take(&mut self.model);
            self.model = self.sigmoid_minimum(stage, model)?;
        }
        Ok(())
    }

    /// The "enlarged" start, which has larger weights than the convex fit. Under an elastic net,
    /// scaling would leave zero weights at zero, so the convex loss is refitted at a smaller λ
    /// instead.
    pub fn enlarged(&mut self, stage: &Stage<'_>) -> Result<Vec<f64>> {
        if stage.settings.net.is_ridge() {
            // A sigmoid is nowhere flat, so rows that begin on the plateau still have a residual.
            return self.sigmoid_minimum(stage, scaled(ENLARGEMENT, &self.convex.x));
        }
        self.fit_under(stage, 1.0 / ENLARGEMENT)?;
        Ok(self.convex.x.clone())
    }

    fn sigmoid_minimum(&self, stage: &Stage<'_>, x: Vec<f64>) -> Result<Vec<f64>> {
        let sigmoid = stage.settings.loss.leading_sigmoid(stage.problem.context.shape.classes)?;
        let mut at = Estimate::of_other_loss(x);
        stage.descend(self.task(stage, &sigmoid, START_TOLERANCE), &mut at)?;
        Ok(at.x)
    }

    /// A rough task for fitting this start. It uses the default solver, whichever solver minimises
    /// the fit's loss.
    fn task<'t>(&self, stage: &'t Stage<'_>, loss: &'t Loss, tolerance: f64) -> Task<'t> {
        Task { solver: Solver::Auto, ..stage.task(loss).at_least(tolerance).for_start(self.name) }
    }
}

/// The name of the loss to minimise between `logistic` and the fit's own loss, if there is one.
fn second_loss(stage: &Stage<'_>) -> Option<&'static str> {
    let (profile, shape) = (stage.settings.loss.profile(), stage.problem.context.shape);
    // A sigmoid concentrates on the decision boundary, which is of no use to a pairwise loss. On
    // wide data it would give up rows that a hyperplane can still classify correctly, and under an
    // elastic net it would set weights to zero.
    match (profile.pairwise || !stage.settings.net.is_ridge(), shape.columns > shape.rows) {
        (false, false) => Some("normalized_sigmoid"),
        (false, true) if !profile.smooth() => Some("hinge"),
        _ => None,
    }
}
