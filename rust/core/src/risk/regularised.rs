//! The objective: the weighted mean loss of a set of rows, plus λ‖w‖².

use super::{Affine, CurvatureRequest, Problem, RowSource, Sums, binary, cost};
use crate::data::Rows;
use crate::error::Result;
use crate::loss::Loss;
use crate::objective::{Assessment, Curvature, Curved, Iterate, Line, Measured, Objective};
use crate::vector::{add_scaled, difference, dot, scale};

/// Beyond this many unknowns, no square matrix of them is ever built.
pub(crate) const MOST_FULL: usize = 2048;
/// A full metric is built once it costs no more than the work so far and this many passes.
const FULL_ADVANCE: f64 = 30.0;
/// Rows in a sampled Gram matrix, for each column. Its error falls with their square root.
const ROWS_PER_COLUMN: usize = 8;
/// Damping keeps a step from promising more than this many times the whole value.
const BOLDEST: f64 = 10.0;

/// An evaluation that is kept.
#[derive(Default)]
struct Seen {
    x: Vec<f64>,
    loss: Option<Loss>,
    sums: Sums,
    /// Empty unless the rows are local.
    margins: Vec<f64>,
}

pub(crate) struct Risk<'a> {
    pub source: &'a dyn RowSource,
    pub problem: &'a Problem<'a>,
    pub loss: Loss,
    /// The weight that the sums are divided by.
    pub weight: f64,
    /// Stands in for rows that are not in the source.
    pub frozen: Option<Affine>,
    /// The last two points, the latest first: the ends of a line search.
    seen: [Seen; 2],
}

impl<'a> Risk<'a> {
    pub fn new(
        source: &'a dyn RowSource,
        weight: f64,
        problem: &'a Problem<'a>,
        loss: Loss,
    ) -> Self {
        Self { source, problem, loss, weight, frozen: None, seen: Default::default() }
    }

    /// Makes `x` the latest point. It is read again if it is new or, with `this_loss`, if the loss is.
    fn visit(&mut self, x: &[f64], this_loss: bool) -> Result<&Seen> {
        if self.seen[0].x != x {
            self.seen.swap(0, 1);
        }
        // What a pairwise loss leaves in place of margins is of no use to another loss, and the reverse.
        let unlike = |loss: &Loss| {
            loss != &self.loss
                && (this_loss || loss.profile().pairwise || self.loss.profile().pairwise)
        };
        let (seen, shape) = (&mut self.seen[0], self.source.shape());
        if seen.x != x || seen.loss.as_ref().is_none_or(unlike) {
            self.problem.monitor.read(shape.rows, cost::pass(shape))?;
            seen.margins.resize(self.source.local().map_or(0, |_| shape.rows), 0.0);
            seen.sums = self.source.sums(&self.loss, x, &mut seen.margins)?;
            x.clone_into(&mut seen.x);
            seen.loss = Some(self.loss.clone());
        }
        Ok(&self.seen[0])
    }

    /// The rows, if each one's loss depends on its own margin alone, and that linearly on the model.
    pub fn linear_rows(&self) -> Option<&'a Rows<'a>> {
        self.source.local().filter(|rows| rows.shape.classes == 2 && !self.loss.profile().pairwise)
    }

    /// The margins of local rows at `x`.
    pub fn margins(&mut self, x: &[f64]) -> Result<&[f64]> {
        Ok(&self.visit(x, false)?.margins)
    }

    /// The share of the weight that the model `x` puts in each class.
    pub fn predicted(&mut self, x: &[f64]) -> Result<Vec<f64>> {
        let weight = self.weight;
        Ok(self.visit(x, false)?.sums.predicted.iter().map(|sum| sum / weight).collect())
    }

    /// The value at `x`, from cached margins where they serve.
    pub fn value(&mut self, x: &[f64]) -> Result<f64> {
        let fresh = self.seen[0].x == x && self.seen[0].loss.as_ref() != Some(&self.loss);
        if fresh && let Some(mut line) = self.line(x, x)? {
            return Ok(line(0.0)?.0);
        }
        Ok(self.evaluate(x.to_vec())?.value)
    }

    /// The curvature at the latest point, with `damping` times that of typical rows added.
    fn measure(&mut self, effort: usize, signed: bool, damping: f64) -> Result<Measured> {
        let (shape, monitor) = (self.source.shape(), self.problem.monitor);
        let pass = cost::pass(shape);
        // A quarter of a pass is always affordable.
        let affordable = (0.25 * pass / cost::gram(shape, 1)) as usize;
        let fewest = effort * (ROWS_PER_COLUMN * shape.unknowns()).max(1000);
        let budget = fewest.max(effort * affordable);
        let building = |rows: usize| cost::gram(shape, rows.min(shape.rows)) + cost::factor(shape);
        let full = shape.unknowns() <= MOST_FULL
            && building(budget / effort) <= monitor.work() + FULL_ADVANCE * pass;
        let request = CurvatureRequest {
            full,
            signed: signed && full,
            budget: if full { budget } else { shape.rows },
            fewest,
        };

        let Seen { x, margins, .. } = &self.seen[0];
        let sums =
            self.source.curvature(&self.loss, x, margins, request, &|| monitor.read(0, 0.0))?;
        let (work, step) =
            if full { (building(sums.rows), pass + cost::solve(shape)) } else { (pass, pass) };
        monitor.read(sums.rows, work)?;
        Ok(Measured {
            curvature: self.problem.assemble(&sums, full, shape.scores(), self.weight, damping),
            exact: full && sums.complete,
            // A diagonal changes little, and replacing it upsets what was learned on top of it.
            cost: if full { work / step } else { 40.0 },
        })
    }
}

impl Objective for Risk<'_> {
    fn evaluate(&mut self, x: Vec<f64>) -> Result<Iterate> {
        let sums = &self.visit(&x, true)?.sums;
        let (value, mut subgradient) = (sums.value, sums.subgradient.clone());
        let mut value = value / self.weight + self.problem.penalty(&x, &x);
        scale(&mut subgradient, 1.0 / self.weight);
        if let Some(frozen) = &self.frozen {
            value += frozen.constant + dot(&frozen.slope, &x);
            add_scaled(&mut subgradient, 1.0, &frozen.slope);
        }
        self.problem.penalise(&x, &mut subgradient);
        Ok(Iterate { x, value, subgradient })
    }

    fn stepped(&mut self, to: &Iterate) -> Result<bool> {
        Ok(self.problem.monitor.step(to.value))
    }

    fn line(&mut self, from: &[f64], to: &[f64]) -> Result<Option<Line<'_>>> {
        let Some(rows) = self.linear_rows() else { return Ok(None) };
        self.visit(from, false)?;
        self.visit(to, false)?;
        let (start, end) = (&self.seen[usize::from(from != to)].margins, &self.seen[0].margins);
        // All that is not the rows' loss is a parabola in the step.
        let (problem, direction) = (self.problem, difference(to, from));
        let (mut constant, mut linear) =
            (problem.penalty(from, from), 2.0 * problem.penalty(from, &direction));
        let quadratic = problem.penalty(&direction, &direction);
        if let Some(frozen) = &self.frozen {
            constant += frozen.constant + dot(&frozen.slope, from);
            linear += dot(&frozen.slope, &direction);
        }
        let (loss, weight) = (&self.loss, self.weight);
        Ok(Some(Box::new(move |step| {
            problem.monitor.read(0, 0.0)?;
            let (value, slope) = binary::along(rows, loss, start, end, step);
            Ok((
                value / weight + constant + step * (linear + step * quadratic),
                slope / weight + linear + 2.0 * step * quadratic,
            ))
        })))
    }

    /// Alternates between the Gram matrix, which outliers can dominate, and typical spreads.
    fn scaling(&mut self, attempt: usize) -> Result<Option<Curvature>> {
        let shape = self.source.shape();
        if attempt % 2 == 1 {
            return Ok(Some(self.problem.typical_curvature(shape.scores(), 0.25)));
        }
        // At zero, the logistic loss bends alike in every row.
        let mut flat =
            Risk::new(self.source, self.weight, self.problem, Loss::new("logistic", &[])?);
        flat.visit(&vec![0.0; shape.unknowns()], true)?;
        Ok(Some(flat.measure(1, true, 1e-12)?.curvature))
    }
}

impl Curved for Risk<'_> {
    fn curvature(&mut self, at: &Iterate, effort: usize, signed: bool) -> Result<Measured> {
        self.visit(&at.x, false)?;
        let promise =
            self.problem.promise(&at.subgradient, &self.problem.columns.variance, 1.0, 1.0);
        let damping = promise / (BOLDEST * at.value.abs());
        self.measure(effort, signed, if damping.is_finite() { damping } else { 0.0 })
    }

    fn assess(&mut self, at: &Iterate) -> Result<Assessment> {
        let (problem, weight) = (self.problem, self.weight);
        let Sums { curvature, slack, .. } = self.visit(&at.x, true)?.sums;
        // Where no row bends, the value sets the scale on which a slope matters.
        let curvature = (curvature / weight).max(1e-3 * at.value.abs());
        let promise = |of_rows| {
            problem.promise(&at.subgradient, &problem.columns.typical, of_rows, curvature)
        };
        Ok(Assessment { bound: promise(0.0), typical: promise(curvature), slack: slack / weight })
    }
}
