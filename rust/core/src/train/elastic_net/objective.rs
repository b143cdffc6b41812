//! The objective under an elastic net, over all columns: its value, the choice of working sets, and
//! the lower bound behind its duality gap. A *working set* is the unknowns that the proximal solver
//! may move, while the others stay fixed.

use crate::error::Result;
use crate::loss::Loss;
use crate::model::Layout;
use crate::objective::ROUNDING;
use crate::parallel;
use crate::risk::{ElasticNet, Narrowing, Problem, Restricted};
use crate::solver::proximal::{Point, Term};

/// A working set admits up to this many weights that are now zero, or as many as it already has in
/// use if that is more. More make each step dearer, and fewer need more passes over all columns.
const NEW_WEIGHTS: usize = 64;
/// A zero weight may join the working set if its slope exceeds this fraction of its L1 penalty, the
/// slope at which it would leave zero. The others seldom enter at the next λ of a path, as in the
/// strong rules of Tibshirani et al. (2012), and are checked all the same.
const WORKING_SET_SLOPE_FRACTION: f64 = 0.9;
/// When the working set's columns are copied out of X, the copy also takes those whose slope
/// exceeds this fraction of their L1 penalty. It is then larger, but lasts for several values of λ.
const RESERVE_SLOPE_FRACTION: f64 = 0.5;

/// A problem without a penalty, plus an elastic net at one λ.
pub(in crate::train) struct Penalised<'a> {
    pub problem: &'a Problem<'a>,
    pub net: &'a ElasticNet,
    pub lam: f64,
    /// The latest copy of a working set's columns, which passes read in place of X.
    pub narrowing: Narrowing<'a>,
}

/// Indices of unknowns in ascending order, each with its penalty term.
pub(super) type Set = Vec<(usize, Term)>;

impl<'a> Penalised<'a> {
    pub fn new(problem: &'a Problem<'a>, net: &'a ElasticNet, lam: f64) -> Self {
        Self { problem, net, lam, narrowing: Narrowing::default() }
    }

    pub fn layout(&self) -> Layout {
        self.problem.context.penalty.layout
    }

    /// The weights that can change the scores. Those of a constant column stay at zero.
    pub fn weights(&self) -> Set {
        self.select(|i, term| Some((i, term)))
    }

    /// Moves a model to the nearest one that the signs allow.
    pub fn make_allowed(&self, x: &mut [f64]) {
        let (layout, variance) = (self.layout(), &self.problem.context.columns.variance);
        for (column, weights) in x.chunks_exact_mut(layout.scores).take(layout.columns).enumerate()
        {
            let term = self.net.term(self.lam, column);
            for w in weights {
                *w = if variance[column] > 0.0 { term.allowed(*w) } else { 0.0 };
            }
        }
    }

    /// Maps the index and the penalty term of each weight through `keep`, and collects the results
    /// that are `Some`, in order. Constant columns are skipped.
    fn select<T: Copy + Send + Sync>(
        &self,
        keep: impl Fn(usize, Term) -> Option<T> + Sync,
    ) -> Vec<T> {
        let (variance, layout) = (&self.problem.context.columns.variance, self.layout());
        let (net, lam) = (self.net, self.lam);
        let of_span = |span: std::ops::Range<usize>| {
            let mut kept = Vec::new();
            for column in span.filter(|&column| variance[column] > 0.0) {
                let term = net.term(lam, column);
                kept.extend(layout.of_column(column).filter_map(|i| keep(i, term)));
            }
            kept
        };
        let count = parallel::chunk_count(layout.unknowns(), 0);
        parallel::joined(parallel::map(parallel::even_chunks(layout.columns, count), of_span))
    }

    fn with_intercepts(&self, mut set: Set) -> Set {
        if self.problem.context.penalty.fit_intercept {
            set.extend(
                self.layout().of_column(self.layout().columns).map(|i| (i, Term::default())),
            );
        }
        set
    }

    /// The whole objective under `loss`.
    pub fn value(&self, loss: &Loss, x: &[f64]) -> Result<f64> {
        Ok(self.problem.objective(loss).value(x)? + self.penalty(x))
    }

    pub fn penalty(&self, x: &[f64]) -> f64 {
        self.nonzeros(x).into_iter().map(|i| self.term(i).value(x[i])).sum()
    }

    /// The indices of the nonzero weights of `x`, outside constant columns. In a wide model they
    /// are few.
    fn nonzeros(&self, x: &[f64]) -> Vec<usize> {
        let (weights, variance) =
            (self.layout().weights(x), &self.problem.context.columns.variance);
        let scores = self.layout().scores;
        let is_used = |&i: &usize| weights[i] != 0.0 && variance[i / scores] > 0.0;
        let chunks = parallel::even_chunks(weights.len(), parallel::chunk_count(weights.len(), 0));
        parallel::joined(parallel::map(chunks, |chunk| chunk.filter(is_used).collect()))
    }

    /// The nonzero weights that have an L1 term or a sign constraint, and that each add a standard
    /// deviation of less than `spread` to the scores.
    pub fn below(&self, x: &[f64], spread: f64) -> Vec<usize> {
        let (variance, scores) = (&self.problem.context.columns.variance, self.layout().scores);
        let is_small = |i: usize| x[i].abs() * variance[i / scores].sqrt() < spread;
        self.nonzeros(x).into_iter().filter(|&i| self.term(i).is_kinked() && is_small(i)).collect()
    }

    /// The working set: the intercepts, the weights that are nonzero or whose penalty has no kink,
    /// and the zero weights that violate optimality the most. Also returns whether it includes
    /// every weight that violates optimality.
    pub fn working_set(&self, at: &Point) -> (Set, bool) {
        let (variance, scores) = (&self.problem.context.columns.variance, self.layout().scores);
        let mut ranked = self.select(|i, term| {
            let pull = term.pull(at.gradient[i]);
            if at.x[i] != 0.0 || !term.is_kinked() {
                return Some((f64::INFINITY, i, term));
            }
            (pull > WORKING_SET_SLOPE_FRACTION * term.l1)
                .then(|| ((pull - term.l1) / variance[i / scores].sqrt(), i, term))
        });
        let active = ranked.iter().filter(|(priority, ..)| *priority == f64::INFINITY).count();
        let (size, mut is_whole) = (active + active.max(NEW_WEIGHTS), true);
        if ranked.len() > size {
            is_whole = ranked.select_nth_unstable_by(size, |a, b| b.0.total_cmp(&a.0)).1.0 <= 0.0;
            ranked.truncate(size);
            ranked.sort_unstable_by_key(|&(_, i, _)| i);
        }
        (self.with_intercepts(ranked.into_iter().map(|(_, i, term)| (i, term)).collect()), is_whole)
    }

    /// The columns that the next few values of λ on a path are likely to add to the working set.
    pub fn reserve(&self, at: &Point) -> Vec<usize> {
        let (context, scores) = (self.problem.context, self.layout().scores);
        // With few rows, copying the columns again costs less than searching for these.
        if (context.shape.rows as f64) < context.thresholds.sample_rows {
            return Vec::new();
        }
        self.select(|i, term| {
            (term.pull(at.gradient[i]) > RESERVE_SLOPE_FRACTION * term.l1).then_some(i / scores)
        })
    }

    /// The unknowns that have no penalty.
    pub fn free_set(&self) -> Set {
        self.with_intercepts(self.select(|i, term| term.is_free().then_some((i, term))))
    }

    /// The objective as a function of the unknowns in `set`, with all others fixed at `x`. `loss`
    /// comes with the fraction of the rows that have curvature under it.
    pub fn restricted<'p>(
        &'p self,
        loss: (&'p Loss, f64),
        set: Set,
        x: &[f64],
    ) -> Restricted<'a, 'p> {
        Restricted::new((self.problem, &self.narrowing), loss, set, (x, |i| self.term(i)))
    }

    /// The penalty term of a weight or an intercept.
    pub fn term(&self, unknown: usize) -> Term {
        let (layout, column) = (self.layout(), unknown / self.layout().scores);
        if column < layout.columns { self.net.term(self.lam, column) } else { Term::default() }
    }

    /// Whether every penalised weight of `x` is zero.
    pub fn is_empty(&self, x: &[f64]) -> bool {
        let (net, scores) = (self.net, self.layout().scores);
        self.nonzeros(x).into_iter().all(|i| net.term(1.0, i / scores).is_free())
    }

    /// The λ that would just hold every penalised weight at zero against this gradient.
    pub fn holding_lam(&self, gradient: &[f64]) -> f64 {
        let ratios =
            self.select(|i, term| (term.l1 > 0.0).then(|| term.pull(gradient[i]) / term.l1));
        self.lam * ratios.into_iter().fold(0.0, f64::max)
    }

    /// For each unknown in `set`, the size of a gradient entry that rounding errors in a pass at
    /// `at` could explain.
    pub fn negligible_slopes(&self, at: &Point, set: &Set) -> Vec<f64> {
        let (columns, layout) = (&self.problem.context.columns, self.layout());
        let size = |i: usize| match i / layout.scores {
            j if j < layout.columns => columns.variance[j].sqrt() + columns.centre[j].abs(),
            _ => 1.0,
        };
        // A score's rounding error grows with the size of its terms, and the loss's curvature turns
        // that error into an error of the slope.
        let terms = at.x.iter().enumerate().filter(|(_, w)| **w != 0.0);
        let score: f64 = terms.map(|(i, w)| w.abs() * size(i)).sum::<f64>() / layout.scores as f64;
        let unit = ROUNDING * (at.loss.abs() + self.penalty(&at.x) + (1.0 + score) * at.curvature);
        set.iter().map(|&(i, _)| unit * size(i)).collect()
    }

    /// [`lower_bound`] over the whole model.
    pub fn lower_bound(&self, at: &Point) -> f64 {
        let matters = |i: usize, term: Term| at.x[i] != 0.0 || term.pull(at.gradient[i]) > term.l1;
        lower_bound(at, &self.select(|i, term| matters(i, term).then_some((i, term))))
    }
}

/// A lower bound on the minimum of a convex objective, provided that the gradient is zero in every
/// unpenalised unknown.
///
/// The loss lies above its tangent at `at`, and above zero. So it lies above that tangent times any
/// factor in [0, 1]. The scaled tangent plus the penalty has its minimum in closed form, which is
/// the value of a dual point. Under an L1 penalty alone, that minimum is finite only for a factor
/// that leaves no slope steeper than the penalty's.
pub(super) fn lower_bound(at: &Point, set: &[(usize, Term)]) -> f64 {
    let (mut at_zero, mut least, mut fraction) = (at.loss - at.slack, 0.0, 1.0_f64);
    for &(i, term) in set.iter().filter(|(_, term)| !term.is_free()) {
        let slope = at.gradient[i];
        at_zero -= slope * at.x[i];
        if term.pull(slope) > term.l1 {
            (least, fraction) =
                (least + term.least(slope), fraction.min(term.l1 / term.pull(slope)));
        }
    }
    (at_zero + least).max(fraction * at_zero).max(0.0)
}
