//! One descent: a loss, a set of rows, and the solver that suits them.

use super::rounding::Rounding;
use super::{Position, ROUGH, Settings, Solver, WARM_WIDTH, dual, stage_name};
use crate::error::Result;
use crate::loss::Loss;
use crate::risk::{MOST_FULL, Risk};
use crate::solver::{self, Method, Stop, Tolerance, smooth};

/// The lengths of the line that bridges a jump, from the easiest to the most faithful.
const BRIDGES: [f64; 6] = [1.0, 0.3, 0.1, 0.03, 0.01, 0.001];
/// The rounding with which a descent is retried after a wider one led it uphill.
const CAUTIOUS_WIDTH: f64 = 1e-3;

#[derive(Clone, Copy)]
pub(super) struct Descent<'a> {
    pub loss: &'a Loss,
    pub settings: &'a Settings,
    pub tolerance: Tolerance,
    /// The rows, as the history names them.
    pub rows: &'a str,
}

impl Descent<'_> {
    /// Moves `at` to a minimum. For a loss that is not convex it is a local one, no higher than `at`.
    pub fn run(&self, risk: &mut Risk<'_>, at: &mut Position) -> Result<Stop> {
        let profile = self.loss.profile();
        if profile.convex || profile.smooth() {
            return self.continuous(risk, at, 1.0);
        }
        // Rounding and bridging change the objective, so only its true values pick the result.
        let mut lowest = self.value_before(risk, at)?;
        let (mut trial, mut stop) = (at.clone(), Stop::Converged);
        for &bridge in &BRIDGES[..if profile.jumps.is_empty() { 1 } else { BRIDGES.len() }] {
            if bridge < 1.0 {
                trial.width = 0.1 * bridge;
            }
            let last = profile.jumps.is_empty() || bridge == BRIDGES[BRIDGES.len() - 1];
            let tolerance = self.tolerance.at_least(if last { 0.0 } else { ROUGH });
            stop = Descent { tolerance, ..*self }.continuous(risk, &mut trial, bridge)?;
            let mut value = self.value(risk, &trial.x)?;
            if profile.jumps.is_empty() && value > lowest + self.tolerance.gap(lowest) {
                trial = Position { width: CAUTIOUS_WIDTH, ..at.clone() };
                stop = self.continuous(risk, &mut trial, bridge)?;
                value = self.value(risk, &trial.x)?;
            }
            if value < lowest {
                (*at, lowest) = (trial.clone(), value);
            }
        }
        Ok(stop)
    }

    /// The true objective.
    pub fn value(&self, risk: &mut Risk<'_>, x: &[f64]) -> Result<f64> {
        risk.loss = self.loss.clone();
        risk.value(x)
    }

    /// The same, from a pass that the first level of rounding can use again.
    fn value_before(&self, risk: &mut Risk<'_>, at: &Position) -> Result<f64> {
        if risk.linear_rows().is_some() {
            risk.loss = self.rounding(1.0).softened(at.width);
            risk.margins(&at.x)?;
        }
        self.value(risk, &at.x)
    }

    fn rounding(&self, bridge: f64) -> Rounding<'_> {
        let rough = self.tolerance.relative > self.settings.tol;
        Rounding { loss: self.loss, bridge, tolerance: self.tolerance, rough, rows: self.rows }
    }

    /// Minimises the loss with any jump bridged.
    fn continuous(&self, risk: &mut Risk<'_>, at: &mut Position, bridge: f64) -> Result<Stop> {
        let monitor = risk.problem.monitor;
        if monitor.exhausted() {
            return Ok(Stop::Limit);
        }
        let rounding = self.rounding(bridge);
        let method = match self.settings.solver {
            Solver::Plain(method) => method,
            Solver::Dual => return dual::descend(self, risk, at, usize::MAX),
            Solver::Auto => match self.automatic(risk, at, &rounding)? {
                Stop::Stalled => Method::Variable,
                stop => return Ok(stop),
            },
        };
        monitor.enter(stage_name(self.loss, &[self.rows]));
        risk.loss =
            if self.loss.profile().jumps.is_empty() { self.loss.clone() } else { rounding.sharp() };
        self.avoid_overflow(risk, at)?;
        let (end, stop) =
            solver::minimize(risk, std::mem::take(&mut at.x), method, self.tolerance)?;
        at.x = end.x;
        Ok(stop)
    }

    /// The fast strategies. Where they stall, the plain solver takes over from their last point.
    fn automatic(
        &self,
        risk: &mut Risk<'_>,
        at: &mut Position,
        rounding: &Rounding<'_>,
    ) -> Result<Stop> {
        let shape = risk.source.shape();
        let wide = shape.unknowns() > MOST_FULL || shape.columns > shape.rows;
        if wide && dual::obstacle(self.loss, self.settings, risk.source).is_none() {
            // The better the primal would do, the sooner the dual is given up.
            let patience = match (self.loss.profile().smooth(), shape.unknowns() <= MOST_FULL) {
                (true, _) => 10,
                (false, true) => 100,
                (false, false) => 2000,
            };
            match dual::descend(self, risk, at, patience)? {
                Stop::Stalled => at.width = at.width.max(WARM_WIDTH),
                stop => return Ok(stop),
            }
        }
        if self.loss.polyline(rounding.bridge).is_some() {
            return rounding.descend(risk, at);
        }
        risk.problem.monitor.enter(stage_name(self.loss, &[self.rows]));
        risk.loss = self.loss.clone();
        self.avoid_overflow(risk, at)?;
        let descent = smooth::descend(risk, std::mem::take(&mut at.x), self.tolerance, false)?;
        at.x = descent.at.x;
        Ok(descent.stop)
    }

    /// A model from other rows can make a steep loss overflow. A convex fit then starts from zero.
    fn avoid_overflow(&self, risk: &mut Risk<'_>, at: &mut Position) -> Result<()> {
        /// No convex loss comes near this at zero.
        const ABSURD: f64 = 1e6;
        if self.loss.profile().convex && !(risk.value(&at.x)? < ABSURD) {
            at.x.fill(0.0);
        }
        Ok(())
    }
}
