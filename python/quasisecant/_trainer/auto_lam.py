"""``lam="auto"``: a penalty from the rows' spread, their count and the classes."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from sklearn.utils import gen_batches

from quasisecant._data.columns import KeptColumns
from quasisecant._data.scale import Bulk, bulk, quantile
from quasisecant._data.targets import Targets
from quasisecant._data.types import Floats, Indices, Weights
from quasisecant._data.weights import class_factors, with_class_weights
from quasisecant._trainer.settings import Settings
from quasisecant._trainer.training_set import TrainingSet

# The sample that the spread is measured on: this many rows, or fewer if they are long.
_MOST_ROWS, _FEWEST_ROWS, _ENTRIES = 1000, 50, 500_000
# A larger divisor suits clean labels, and a smaller one noisy labels.
_DIVISOR = 30
# At 1, hardly a useless column would enter. Less lets weak columns in, and predicts better.
_OF_CHANCE = 0.4
# The penalty may silence the smallest columns, up to this fraction of what all tell of the labels.
_SILENCED = 0.1


class Sample(NamedTuple):
    """Some rows, their labels as in `Targets`, and the weight that each has among them."""

    X: Any
    codes: NDArray[np.uint32]
    weights: Floats


def is_auto(lam: object) -> bool:
    return isinstance(lam, str) and lam == "auto"


def settings_before(estimator: Any) -> Settings:
    """A `Trainer`'s checked settings. For "auto", λ is a placeholder until the rows are read."""
    lam = estimator.lam
    if isinstance(lam, str) and not is_auto(lam):
        raise ValueError(f"lam must be a number or 'auto', got {lam!r}")
    return Settings.of(estimator, estimator.loss, 1.0 if is_auto(lam) else lam)


def rule(sample: Sample, rows: float, totals: Floats, l1_ratio: float) -> float:
    """λ = spread / (30 · classes · √rows), from a sample of the rows and the weight of each class.

    The spread is the variance of a typical column, times the number of columns that vary. It makes
    the model independent of the unit of X. The root is the rate at which a mean loss nears its
    expectation. A class's weights answer to its own share of the rows only, so they need a penalty
    that falls with that share.

    Under an L1 penalty, λ is instead a share of the steepest slope that chance gives any of the
    columns, sd · √(2 ln(columns) / rows) / classes. Between the two, their reciprocals are mixed.
    """
    X = sample.X if (kept := KeptColumns.of(sample.X)) is None else kept.narrow(sample.X)
    with np.errstate(all="ignore"):  # The fit itself names a value that is not finite.
        usual = bulk(X, sample.weights, standardised=False)
        varying = np.count_nonzero(usual.variances)
        scale = _typical_variance(usual, sample) * varying if varying else 0.0
    shares = totals[totals > 0] / totals.sum()
    # The reciprocal of the geometric mean share: K for K equal classes, and more if some are rare.
    classes = np.exp(-np.log(shares).mean())
    scale, count = scale if 0 < scale < np.inf else 1.0, max(varying, 2)
    ridge = scale / (_DIVISOR * classes * np.sqrt(rows))
    lasso = _OF_CHANCE * np.sqrt(scale / count * 2 * np.log(count) / rows) / classes
    return float(1 / ((1 - l1_ratio) / ridge + l1_ratio / lasso) if l1_ratio else ridge)


def _typical_variance(usual: Bulk, sample: Sample) -> float:
    """The median over the columns, unless columns that tell of the labels are smaller.

    A penalty that is too weak for a large column costs little, but one that is too strong for a
    small column loses it.
    """
    varies, weights = usual.variances > 0, sample.weights[usual.rows]
    relevance = _relevance(usual, sample.codes[usual.rows], weights / weights.sum())[varies]
    variances = usual.variances[varies]
    return min(float(np.median(variances)), quantile(variances, relevance, _SILENCED))


def _relevance(usual: Bulk, codes: NDArray[np.uint32], fractions: Floats) -> Floats:
    """The fraction of each column's variance that lies between the classes, beyond chance.

    It is never quite zero, so where no column shows any, all count alike.
    """
    if codes.ndim == 1:
        places = np.arange(len(codes)), np.unique(codes, return_inverse=True)[1]
        members: Any = sparse.csc_array((fractions, places))
    else:
        members = sparse.csc_array(codes[:, codes.any(axis=0)] * fractions[:, None])
    totals, between = members.sum(axis=0), np.zeros(len(usual.means))
    # A few classes at a time, since a sum for each class and column may not fit in memory.
    for some in gen_batches(max(1, len(totals)), max(1, _ENTRIES // len(between))):
        means = _column_sums(usual.X, members[:, some]) / totals[some, None]
        between += np.einsum("k,kj->j", totals[some], np.square(means - usual.means))
    chance = max(1, len(totals)) * np.square(fractions).sum()
    return np.asarray(np.maximum(between / usual.variances - chance, 1e-3 * chance))


def _column_sums(X: Any, weights: Any) -> Floats:
    """A row of sums for each column of weights. A sparse product keeps BLAS's threads out of it."""
    sums = sparse.csr_array(weights.T) @ X
    return np.asarray(sums.toarray() if sparse.issparse(sums) else sums)


def sample_points(rows: int, entries: int) -> Floats | None:
    """Where a sample falls in the rows' cumulative share of the weight. None takes every row.

    There is one point at random in each equal interval, so no period in the rows can bias it.
    """
    size = min(_MOST_ROWS, max(_FEWEST_ROWS, _ENTRIES * rows // max(entries, 1)))
    if rows <= size:
        return None
    return (np.arange(size) + np.random.default_rng(0).random(size)) / size


def sample(X: Any, codes: NDArray[np.uint32], weights: Weights, points: Floats | None) -> Sample:
    """The rows at these points."""
    count = X.shape[0]
    if weights is None and points is None:
        return Sample(X, codes, np.ones(count))
    rows: Indices
    if points is None:
        assert weights is not None
        rows = np.flatnonzero(weights)
        return Sample(X[rows], codes[rows], weights[rows])
    if weights is None:
        rows = np.minimum(points * count, count - 1).astype(np.intp)
    else:
        ends = np.cumsum(weights)
        rows = np.searchsorted(ends, points * ends[-1], side="right").clip(max=ends.argmax())
    rows, counts = np.unique(rows, return_counts=True)
    return Sample(X[rows], codes[rows], counts.astype(np.float64))


def in_memory(data: TrainingSet, class_weight: Any, l1_ratio: float = 0.0) -> float:
    """The rule's λ. The rows count as Kish's effective sample size, (Σw)² / Σw²."""
    targets, (count, entries) = data.targets, data.extent
    weights = data.weights
    if not targets.multilabel:
        weights = with_class_weights(weights, class_weight, targets)
        if weights is None:  # The common case is spared the passes over a million weights.
            drawn = sample(data.solved, targets.codes, None, sample_points(count, entries))
            return rule(drawn, count, targets.totals(None), l1_ratio)
    weights = np.ones(count) if weights is None else weights
    if not weights.any():
        return 1.0  # The fit refuses these weights.
    weights = weights / weights.max()
    if targets.multilabel:
        totals = _answer_totals(targets, weights, class_weight)
    else:
        totals = targets.totals(weights)
    counted = int(np.count_nonzero(weights))
    points = sample_points(counted, entries * counted // count)
    rows = weights.sum() ** 2 / np.square(weights).sum()
    return rule(sample(data.solved, targets.codes, weights, points), rows, totals, l1_ratio)


def _answer_totals(targets: Targets, weights: Floats, class_weight: Any) -> Floats:
    """The weight of the answers 0 and 1, over all the labels of a multilabel y."""
    ones = np.sum(weights * targets.codes.mean(axis=1))
    totals = np.array([weights.sum() - ones, ones])
    return np.asarray(totals * class_factors(class_weight, np.arange(2), totals))
