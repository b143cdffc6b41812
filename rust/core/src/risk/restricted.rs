//! The mean loss as a function of a working set of unknowns, with all others held.
//!
//! Its intercepts are those of centred columns, which makes them nearly independent of the weights.
//! Where the set's columns are a small part of X, they are copied out, and passes read the copy.

use std::cell::{OnceCell, RefCell};
use std::rc::Rc;
use std::sync::Arc;

use super::cache::ScoreCache;
use super::context::Context;
use super::cost;
use super::curvature::{CurvatureRequest, Form, Selection, pairs};
use super::evaluator::Evaluator;
use super::penalty::Penalty;
use super::problem::Problem;
use crate::data::{Columns, Matrix, Rows, Shape};
use crate::error::Result;
use crate::loss::Loss;
use crate::model::Layout;
use crate::solver::proximal::{Composite, Hessian, Metric, Point, Term};

/// The Hessian of dense rows is taken from at least this many for each column.
const ROWS_PER_COLUMN: usize = 25;
/// A column whose rows have no curvature now may meet some in a step. It keeps this fraction of the mean.
const LEAST_CURVATURE: f64 = 1e-3;

/// A few times the width of a bounded loss's slope. Beyond that it is flat, so a step that overshot by
/// any length would still be accepted, and leave scores of any size.
const REACH: f64 = 4.0;

/// A copy of some ascending columns of X. It outlives a working set and a λ.
#[derive(Clone)]
pub(crate) struct CopiedColumns {
    columns: Vec<usize>,
    matrix: Arc<dyn Matrix>,
    statistics: Columns,
}

/// The latest copy, with all that passes over it need. It serves every working set within its columns.
#[derive(Default)]
pub(crate) struct Narrowing<'a> {
    latest: RefCell<Option<Rc<Narrow<'a>>>>,
    /// What an earlier descent on the same rows left, until the first pass takes it over.
    inherited: RefCell<Option<CopiedColumns>>,
}

impl Narrowing<'_> {
    pub fn inherit(&self, copy: Option<CopiedColumns>) {
        self.inherited.replace(copy);
    }

    /// The copy, for a later descent.
    pub fn bequeath(&self) -> Option<CopiedColumns> {
        self.latest.take().map(|narrow| narrow.copy.clone()).or(self.inherited.take())
    }
}

struct Narrow<'a> {
    copy: CopiedColumns,
    rows: Rows<'a>,
    context: Context<'a>,
    cache: ScoreCache,
}

pub(crate) struct Restricted<'a, 'p> {
    problem: &'p Problem<'a>,
    narrowing: &'p Narrowing<'a>,
    loss: &'p Loss,
    /// About the share of the rows that have curvature.
    curved: f64,
    /// Their numbers in the model, ascending.
    unknowns: Vec<usize>,
    terms: Vec<Term>,
    centres: Vec<f64>,
    spreads: Vec<f64>,
    /// The columns that have an unknown or a weight, their statistics, and their share of X.
    columns: Vec<usize>,
    statistics: (Columns, f64),
    /// Further columns for a copy to hold, since later sets are likely to need them.
    pub reserve: Vec<usize>,
    /// The weights that are held, and are not zero. Their penalty counts towards the loss.
    held: Vec<(usize, f64)>,
    held_penalty: f64,
    /// It is made only once a pass needs it.
    frame: OnceCell<Frame<'a>>,
}

/// The matrix that passes read, and the place of each unknown and held weight in a model for it.
struct Frame<'a> {
    narrow: Option<Rc<Narrow<'a>>>,
    layout: Layout,
    places: Vec<usize>,
    held: Vec<usize>,
}

impl<'a, 'p> Restricted<'a, 'p> {
    /// `set` has the ascending `unknowns` with their terms. The problem's columns must be plain.
    pub fn new(
        (problem, narrowing): (&'p Problem<'a>, &'p Narrowing<'a>),
        (loss, curved): (&'p Loss, f64),
        set: Vec<(usize, Term)>,
        (model, term): (&[f64], impl Fn(usize) -> Term),
    ) -> Self {
        let (layout, (unknowns, terms)): (_, (Vec<_>, Vec<_>)) =
            (problem.context.penalty.layout, set.into_iter().unzip());
        let is_held = |&(i, w): &(usize, f64)| w != 0.0 && unknowns.binary_search(&i).is_err();
        let held = Vec::from_iter(model.iter().copied().enumerate().filter(is_held));
        let held_penalty = held.iter().map(|&(i, w)| term(i).value(w)).sum();
        let used = unknowns.iter().chain(held.iter().map(|(i, _)| i)).map(|i| i / layout.scores);
        let mut columns = Vec::from_iter(used.filter(|&column| column < layout.columns));
        columns.sort_unstable();
        columns.dedup();
        let statistics = problem.context.columns.among(&columns, problem.source.in_memory());
        let of_unknown = |i: &usize| match columns.binary_search(&(i / layout.scores)) {
            Ok(j) => (statistics.0.centre[j], statistics.0.typical[j]),
            Err(_) => (0.0, 1.0),
        };
        let (centres, spreads) = unknowns.iter().map(of_unknown).unzip();
        Self {
            problem,
            narrowing,
            loss,
            curved,
            unknowns,
            terms,
            centres,
            spreads,
            columns,
            statistics,
            reserve: Vec::new(),
            held,
            held_penalty,
            frame: OnceCell::new(),
        }
    }

    /// This objective's view of a point of the whole. The metric turns to its unknowns.
    pub fn enter(&self, whole: &Point, metric: &mut Metric) -> Point {
        let mut x = Vec::from_iter(self.unknowns.iter().map(|&i| whole.x[i]));
        self.shift_intercepts(&mut x, 1.0);
        let gradient = self.centred(&whole.gradient, &self.unknowns);
        let at = Point { x, gradient, loss: whole.loss + self.held_penalty, ..*whole };
        let scale = at.scale(&self.terms);
        metric.cover(&self.unknowns, self.cost(), |j| scale * self.spreads[j]);
        at
    }

    /// Writes its unknowns into the whole model, and takes a pass over all columns there. A copy has
    /// the scores already, which saves half of that.
    pub fn leave(&self, mut x: Vec<f64>, model: &mut [f64]) -> Result<()> {
        let ((own, at), whole) = (self.at(&x), self.problem.objective(self.loss));
        self.shift_intercepts(&mut x, -1.0);
        self.unknowns.iter().zip(x).for_each(|(&i, w)| model[i] = w);
        if self.frame().narrow.is_some() && whole.keeps_scores() {
            whole.new_pass(model, own.cache.find(&at).and_then(|entry| entry.scores))?;
        }
        Ok(())
    }

    fn scores(&self) -> usize {
        self.problem.context.penalty.layout.scores
    }

    /// The intercepts come last. Without them, every centre is zero.
    fn shift_intercepts(&self, x: &mut [f64], factor: f64) {
        if self.problem.context.penalty.fit_intercept {
            let (weights, intercepts) = x.split_at_mut(x.len() - self.scores());
            for ((w, centre), i) in weights.iter().zip(&self.centres).zip(&self.unknowns) {
                intercepts[i % self.scores()] += factor * centre * w;
            }
        }
    }

    /// The entries at `places` of a sum over rows that is laid out as a model, for centred columns.
    fn centred(&self, sums: &[f64], places: &[usize]) -> Vec<f64> {
        let ones = &sums[sums.len() - self.scores()..];
        let each = places.iter().zip(&self.centres);
        each.map(|(&i, centre)| sums[i] - centre * ones[i % ones.len()]).collect()
    }

    fn frame(&self) -> &Frame<'a> {
        self.frame.get_or_init(|| {
            let (narrow, whole) = (self.narrow(), self.problem.context.penalty.layout);
            let layout = narrow.as_ref().map_or(whole, |narrow| narrow.context.penalty.layout);
            let place = |i: usize| match &narrow {
                Some(narrow) => {
                    let column = narrow.copy.columns.partition_point(|&j| j < i / whole.scores);
                    column * whole.scores + i % whole.scores
                }
                None => i,
            };
            let places = self.unknowns.iter().map(|&i| place(i)).collect();
            let held = self.held.iter().map(|&(i, _)| place(i)).collect();
            Frame { narrow, layout, places, held }
        })
    }

    fn narrow(&self) -> Option<Rc<Narrow<'a>>> {
        let (rows, context) = (self.problem.source.local()?, self.problem.context);
        let (mut latest, inherited) =
            (self.narrowing.latest.borrow_mut(), self.narrowing.inherited.take());
        let covers = |copy: &CopiedColumns| {
            self.columns.iter().all(|column| copy.columns.binary_search(column).is_ok())
        };
        // An old copy is dropped before a new one is made.
        latest.take_if(|narrow| !covers(&narrow.copy));
        if latest.is_none() {
            let copy = inherited.filter(covers).or_else(|| self.copy(rows))?;
            context.monitor.took("copied columns");
            let rows = rows.narrowed(&copy.columns, copy.matrix.clone());
            let context = Context {
                shape: rows.shape,
                penalty: Penalty { layout: rows.shape.layout(), ..context.penalty },
                columns: copy.statistics.clone(),
                class_shares: context.class_shares.clone(),
                ..*context
            };
            *latest = Some(Rc::new(Narrow { copy, rows, context, cache: ScoreCache::default() }));
        }
        latest.clone()
    }

    /// Copies the set's columns, and the reserve too if there is room. `None` if there is none for either.
    fn copy(&self, rows: &Rows<'_>) -> Option<CopiedColumns> {
        let context = self.problem.context;
        let most = match rows.shape.columns > rows.shape.rows {
            true => context.thresholds.copied_fraction_of_wide,
            false => context.thresholds.copied_fraction_of_tall,
        };
        let (mut columns, (mut statistics, fraction)) =
            (self.columns.clone(), self.statistics.clone());
        if fraction > most {
            return None;
        }
        if !self.reserve.is_empty() {
            let mut more = [&columns[..], &self.reserve].concat();
            more.sort_unstable();
            more.dedup();
            let (of_more, fraction) = context.columns.among(&more, rows);
            if fraction <= most {
                (columns, statistics) = (more, of_more);
            }
        }
        Some(CopiedColumns { matrix: rows.matrix.narrowed(&columns, 1), columns, statistics })
    }

    /// The objective that passes go through, and its model for the unknowns `x`.
    fn at(&self, x: &[f64]) -> (Evaluator<'_>, Vec<f64>) {
        let (frame, mut x) = (self.frame(), x.to_vec());
        self.shift_intercepts(&mut x, -1.0);
        let mut model = vec![0.0; frame.layout.unknowns()];
        frame.places.iter().zip(x).for_each(|(&i, w)| model[i] = w);
        frame.held.iter().zip(&self.held).for_each(|(&i, &(_, w))| model[i] = w);
        let objective = match &frame.narrow {
            Some(own) => self.problem.narrowed(self.loss, (&own.rows, &own.context, &own.cache)),
            None => self.problem.objective(self.loss),
        };
        (objective, model)
    }

    /// That of the rows that passes read, or would.
    fn shape(&self) -> Shape {
        match self.frame.get() {
            Some(Frame { narrow: Some(narrow), .. }) => narrow.rows.shape,
            _ => self.problem.source.shape(),
        }
    }
}

impl Composite for Restricted<'_, '_> {
    fn terms(&self) -> &[Term] {
        &self.terms
    }

    fn spreads(&self) -> &[f64] {
        &self.spreads
    }

    fn reach(&self) -> f64 {
        if self.loss.profile().convex { f64::INFINITY } else { REACH }
    }

    fn evaluate(&self, x: Vec<f64>) -> Result<Point> {
        let (objective, model) = self.at(&x);
        let at = objective.point(model)?;
        let gradient = self.centred(&at.gradient, &self.frame().places);
        Ok(Point { x, gradient, loss: at.loss + self.held_penalty, ..at })
    }

    fn cost(&self) -> f64 {
        cost::pass(self.shape())
    }

    fn dense(&self, at: &Point, budget: f64) -> Result<Option<(Hessian, bool)>> {
        if budget == 0.0 {
            return Ok(None);
        }
        let (Frame { layout, places, .. }, shape, count) =
            (self.frame(), self.shape(), self.scores());
        let mut columns = Vec::from_iter(places.iter().map(|i| i / count));
        columns.dedup();
        columns.pop_if(|column| *column == layout.columns);
        let side = columns.len() + 1;
        if !self.problem.context.thresholds.allows_hessian(side * count) {
            return Ok(None);
        }
        let pairs = Vec::from_iter(pairs(count));
        let of_row = pairs.len() as f64 * cost::square(shape, side, 1)
            + 2.0 * self.cost() / shape.rows as f64;
        let affordable = (budget - cost::factor(places.len())) / of_row;
        // A sample of sparse rows would miss the rare columns.
        let fewest = if shape.is_sparse() { shape.rows } else { ROWS_PER_COLUMN * side };
        let needed = (fewest as f64).min(self.curved * shape.rows as f64);
        if affordable < needed {
            return Ok(None);
        }
        let rows = Selection::Sampled { budget: fewest.max(affordable as usize), fewest };
        let form = Form::Among { columns: columns.clone() };
        let (objective, model) = self.at(&at.x);
        let sums = objective.curvature(&model, &CurvatureRequest { form, signed: false, rows })?;

        let mut grams = vec![&[][..]; count * count];
        for (&(k, l), gram) in pairs.iter().zip(sums.sums.chunks_exact(side * side)) {
            (grams[k * count + l], grams[l * count + k]) = (gram, gram);
        }
        let line = |i: usize| columns.partition_point(|&column| column < i / count);
        let each = places.iter().zip(&self.centres);
        let unknowns = Vec::from_iter(each.map(|(&i, &centre)| (line(i), i % count, centre)));
        let mut matrix = Vec::with_capacity(places.len() * places.len());
        for &(a, k, of_a) in &unknowns {
            matrix.extend(unknowns.iter().map(|&(b, l, of_b)| {
                let entry = |a: usize, b: usize| grams[k * count + l][a.min(b) * side + a.max(b)];
                let (one, whole) = (side - 1, self.problem.weight);
                let crossed = of_a * entry(one, b) + of_b * entry(a, one);
                (entry(a, b) - crossed + of_a * of_b * entry(one, one)) / whole
            }));
        }
        // Pairs from across a kink mislead more than the curvature that is left out.
        Ok(Some((Hessian::Dense(matrix), sums.complete || !self.loss.profile().smooth())))
    }

    fn diagonal(&self, at: &Point) -> Result<Hessian> {
        let request =
            CurvatureRequest { form: Form::Diagonal, signed: false, rows: Selection::All };
        let (objective, model) = self.at(&at.x);
        let sums = objective.curvature(&model, &request)?.sums;
        let ((first, second), places) = (sums.split_at(model.len()), &self.frame().places);
        let (centred, least) =
            (self.centred(first, places), LEAST_CURVATURE * at.scale(&self.terms));
        let entry = |(j, &i): (usize, &usize)| {
            let squares = second[i] - self.centres[j] * (first[i] + centred[j]);
            (squares / self.problem.weight).max(least * self.spreads[j])
        };
        Ok(Hessian::Diagonal(places.iter().enumerate().map(entry).collect()))
    }

    fn stepped(&self, value: f64) -> bool {
        self.problem.context.monitor.step(value)
    }
}
