//! A start that is the fit of a convex loss, under some weights of the rows.

use super::constant;
use crate::error::Result;
use crate::loss::Loss;
use crate::train::elastic_net::Memory;
use crate::train::settings::Solver;
use crate::train::stage::Stage;
use crate::train::task::{Estimate, START_TOLERANCE, Task};
use crate::vector::scaled;

/// The tolerance of a convex fit that a sigmoid goes on from. It only points the way.
const LOOSE_TOLERANCE: f64 = 1e-2;
/// Label noise shrinks a convex fit until no wrong row reaches a bounded loss's plateau. This multiple
/// of it is a start from which they do.
const ENLARGEMENT: f64 = 4.0;

/// Positions among the rows that a stage has in memory, with their new weights.
pub(super) type Weights = Vec<(usize, f64)>;

pub(super) struct ConvexStart {
    pub name: &'static str,
    /// They belong to the first stage. `None` leaves the rows as they are.
    weights: Option<Weights>,
    /// The convex fit, and what its next descent under an elastic net can use.
    pub convex: Estimate,
    pub memory: Memory,
    /// The model that the fit's loss would start from.
    pub model: Vec<f64>,
}

impl ConvexStart {
    pub fn new(name: &'static str, weights: Option<Weights>) -> Self {
        let (convex, memory, model) = Default::default();
        Self { name, weights, convex, memory, model }
    }

    /// The start in which rows count the less, the further out they lie.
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

    /// The same, with the λ of an elastic net times `factor`.
    fn fit_under(&mut self, stage: &Stage<'_>, factor: f64) -> Result<f64> {
        let (context, settings) = (stage.problem.context, stage.settings);
        let rows =
            self.weights.as_ref().map(|weights| stage.problem.source.in_memory().subset(weights));
        let weighted = rows.as_ref().map(|rows| Stage::of_sample(rows, context, stage.plan));
        let (stage, loss) = (weighted.as_ref().unwrap_or(stage), Loss::new("logistic", &[])?);
        if self.convex.x.is_empty() {
            self.convex = constant::convex_start(context, &loss);
        }
        // The first weight enters an elastic net where the loss's slope outweighs the penalty's.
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

    /// A model with larger weights than the convex fit has. Zero has no multiple, so an elastic net is
    /// fitted under a weaker penalty.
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

    /// Whatever solver minimises the fit's loss, the default one finds its starts.
    fn task<'t>(&self, stage: &'t Stage<'_>, loss: &'t Loss, tolerance: f64) -> Task<'t> {
        Task { solver: Solver::Auto, ..stage.task(loss).at_least(tolerance).for_start(self.name) }
    }
}

/// The loss that leads from `logistic` to the fit's own, if any does.
fn second_loss(stage: &Stage<'_>) -> Option<&'static str> {
    let (profile, shape) = (stage.settings.loss.profile(), stage.problem.context.shape);
    // A sigmoid aims at the boundary, which is of no use to a ranking. On wide rows it would give up
    // rows that a plane can still reach, and under an elastic net it would drop weights.
    match (profile.pairwise || !stage.settings.net.is_ridge(), shape.columns > shape.rows) {
        (false, false) => Some("normalized_sigmoid"),
        (false, true) if !profile.smooth() => Some("hinge"),
        _ => None,
    }
}
