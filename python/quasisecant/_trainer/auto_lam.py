"""``lam="auto"``: a penalty from the rows' spread, their count and the classes."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from quasisecant._data.columns import KeptColumns
from quasisecant._data.scale import bulk, without_extreme_cells
from quasisecant._data.targets import Targets
from quasisecant._data.types import Floats, Indices, Weights
from quasisecant._data.weights import class_factors, effective_rows, with_class_weights
from quasisecant._trainer.mixed_units import small_variance
from quasisecant._trainer.settings import Settings
from quasisecant._trainer.training_set import TrainingSet

# The sample that the spread is measured on: this many rows, or fewer if they are long.
_MOST_ROWS, _FEWEST_ROWS = 1000, 50
# Long rows give it this fraction of all entries, which keeps its cost small beside the fit's, but
# at least this many.
_OF_ENTRIES, _FEWEST_ENTRIES = 0.02, 150_000
# A larger divisor suits clean labels, and a smaller one noisy labels.
_DIVISOR = 30
# A column counts the less, the further its standard deviation exceeds this many times the unit's.
_FAR_LARGER = 10
# At 1, hardly a useless column would enter. Less lets weak columns in, and predicts better.
_OF_CHANCE = 0.4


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

    The spread is the number of columns that vary, times their median variance or that of smaller
    ones that matter. If most are far larger, those hardly count, since no such penalty could hold
    them. The spread makes the model independent of the unit of X. The root is the rate at which a
    mean loss nears its expectation. A class's weights answer to its own share of the rows only, so
    they need a penalty that falls with that share.

    Under an L1 penalty, λ is instead a share of the steepest slope that chance gives any of the
    columns, sd · √(2 ln(columns) / rows) / classes. Between the two, their reciprocals are mixed.
    """
    X = sample.X if (kept := KeptColumns.of(sample.X)) is None else kept.narrow(sample.X)
    with np.errstate(all="ignore"):  # The fit itself names a value that is not finite.
        usual = bulk(without_extreme_cells(X), sample.weights, standardised=False)
        varying, unit, scale = usual.variances[usual.variances > 0], 0.0, 0.0
        if len(varying):
            load = len(varying) * (np.count_nonzero(totals) - 1) / rows
            small = small_variance(usual, sample.codes, sample.weights, load)
            unit, scale = _unit_and_spread(varying, small)
    shares = totals[totals > 0] / totals.sum()
    # The reciprocal of the geometric mean share: K for K equal classes, and more if some are rare.
    classes = np.exp(-np.log(shares).mean())
    count = max(len(varying), 2)
    if not 0 < scale < np.inf:
        unit, scale = 1 / count, 1.0
    ridge = scale / (_DIVISOR * classes * np.sqrt(rows))
    lasso = _OF_CHANCE * np.sqrt(unit * 2 * np.log(count) / rows) / classes
    return float(1 / ((1 - l1_ratio) / ridge + l1_ratio / lasso) if l1_ratio else ridge)


def _unit_and_spread(variances: Floats, small: float) -> tuple[float, float]:
    """The variance of a typical column, and that times the number of columns that count."""
    unit = min(float(np.median(variances)), small)
    counts = np.minimum(1, _FAR_LARGER * np.sqrt(unit / variances))
    # The median already passes over a minority of large columns.
    are_most_larger = np.median(counts) < 1
    return unit, unit * float(counts.sum() if are_most_larger else len(variances))


def sample_points(rows: int, entries: int) -> Floats | None:
    """Where a sample falls in the rows' cumulative share of the weight. None takes every row.

    There is one point at random in each equal interval, so no period in the rows can bias it.
    """
    fraction = max(_OF_ENTRIES, _FEWEST_ENTRIES / max(entries, 1))
    size = int(np.clip(fraction * rows, _FEWEST_ROWS, _MOST_ROWS))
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
    rows = effective_rows(weights)
    return rule(sample(data.solved, targets.codes, weights, points), rows, totals, l1_ratio)


def _answer_totals(targets: Targets, weights: Floats, class_weight: Any) -> Floats:
    """The weight of the answers 0 and 1, over all the labels of a multilabel y."""
    ones = np.sum(weights * targets.codes.mean(axis=1))
    totals = np.array([weights.sum() - ones, ones])
    return np.asarray(totals * class_factors(class_weight, np.arange(2), totals))
