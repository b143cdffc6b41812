"""Scores of held-out rows, each with its 95% confidence interval.

All intervals follow one rule, the delta method. A row's *influence* is how far the score moves with
that row's weight, and the variance is the sum of the squared influences of independent units. For
the AUC that is DeLong's estimate. A score between 0 and 1 then gets Wilson's interval, for the
number of coin tosses that has the same variance.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import ndtri, stdtrit

from quasisecant._data.types import Floats, Mask
from quasisecant._data.weights import effective_rows

_UPPER_TAIL = 0.975
# A few rows of a class can rank well by luck, and then show no variance. So a score counts as at
# most this many tosses for each row of that class.
_TOSSES_FOR_AUC, _TOSSES_FOR_PRECISION = 3, 1


class Estimate(NamedTuple):
    value: float
    low: float
    high: float


class Sample(NamedTuple):
    """How much each row counts, and which rows depend on each other."""

    weights: Floats
    counts: NDArray[Any] | None = None
    """If given, each row sums so many independent observations."""
    units: NDArray[Any] | None = None
    """Else, rows with one number here are one observation, as copies and groups are."""
    variance_factor: float = 1.0
    """Above 1 if the rows trained the models that score each other, as in cross-validation."""

    def effective_rows(self, rows: Mask | slice = slice(None)) -> float:
        counts = None if self.counts is None else self.counts[rows]
        return effective_rows(self.weights[rows], counts)

    def most_tosses(self, value: float, rows: Mask | slice = slice(None)) -> float:
        """How many independent observations these rows are at best, for a score of this value.

        A score of 0 or 1 has no variance to show how alike a unit's rows are, so each counts once.
        """
        if self.units is None or self.counts is not None or not _is_at_an_end(value):
            return self.effective_rows(rows)
        units = np.unique(self.units[rows], return_inverse=True)[1]
        totals: NDArray[Any] = np.bincount(units, self.weights[rows])
        return effective_rows(totals, None)

    def margin(self, influences: Floats) -> float:
        """Half the width of a symmetric interval."""
        parts: NDArray[Any] = self.weights * influences
        observations = int(np.count_nonzero(self.weights))
        if self.counts is not None:
            counts = np.maximum(self.counts, 1)
            parts, observations = parts / np.sqrt(counts), int(counts[self.weights > 0].sum())
        elif self.units is not None:
            units = np.unique(self.units, return_inverse=True)[1]
            parts = np.bincount(units, parts)
            observations = int(np.count_nonzero(np.bincount(units, self.weights)))
        freedom = max(observations - 1, 1)
        variance = self.variance_factor * np.square(parts).sum() * observations / freedom
        return float(stdtrit(freedom, _UPPER_TAIL) * np.sqrt(variance))


def log_loss(losses: Floats, sample: Sample) -> Estimate:
    value = float(np.average(losses, weights=sample.weights))
    margin = sample.margin((losses - value) / sample.weights.sum())
    return Estimate(value, max(value - margin, 0.0), value + margin)


def accuracy(is_right: Mask, sample: Sample) -> Estimate:
    value = float(np.average(is_right, weights=sample.weights))
    margin = sample.margin((is_right - value) / sample.weights.sum())
    return _wilson(value, margin, sample.most_tosses(value))


def auc(is_positive: Mask, scores: Floats, sample: Sample) -> Estimate:
    ranks, positives, negatives = _by_rank(is_positive, scores, sample.weights)
    positives_above = (np.cumsum(positives) - positives / 2) / positives.sum()
    negatives_below = 1 - (np.cumsum(negatives) - negatives / 2) / negatives.sum()
    value = float(np.average(negatives_below, weights=positives))
    influences = np.where(
        is_positive,
        (negatives_below[ranks] - value) / positives.sum(),
        (positives_above[ranks] - value) / negatives.sum(),
    )
    rarer = min(sample.most_tosses(value, own) for own in (is_positive, ~is_positive))
    return _wilson(
        value, sample.margin(influences), _TOSSES_FOR_AUC * rarer / sample.variance_factor
    )


def average_precision(is_positive: Mask, scores: Floats, sample: Sample) -> Estimate:
    ranks, positives, negatives = _by_rank(is_positive, scores, sample.weights)
    predicted = np.maximum(np.cumsum(positives + negatives), np.finfo(float).tiny)
    precisions = np.cumsum(positives) / predicted
    value = float(np.average(precisions, weights=positives))

    def at_or_below(by_rank: Floats) -> Floats:
        """A row changes the precision at each positive row that does not rank above it."""
        return np.asarray(np.cumsum((by_rank * positives / predicted)[::-1])[::-1][ranks])

    influences = np.where(
        is_positive,
        precisions[ranks] - value + at_or_below(1 - precisions),
        -at_or_below(precisions),
    )
    margin = sample.margin(influences / positives.sum())
    tosses = _TOSSES_FOR_PRECISION * sample.most_tosses(value, is_positive)
    return _wilson(value, margin, tosses / sample.variance_factor)


def _by_rank(is_positive: Mask, scores: Floats, weights: Floats) -> tuple[Any, Any, Any]:
    """Each row's rank among the distinct scores, highest first; and each class's weight by rank."""
    ranks = np.unique(-scores, return_inverse=True)[1]
    positives, negatives = (
        np.bincount(ranks, weights * own) for own in (is_positive, ~is_positive)
    )
    return ranks, positives, negatives


def _is_at_an_end(value: float) -> bool:
    """Whether a score is 0 or 1, but for rounding."""
    return bool(value * (1 - value) <= np.finfo(float).eps)


def _wilson(value: float, margin: float, most_tosses: float) -> Estimate:
    z, value = float(ndtri(_UPPER_TAIL)), min(max(value, 0.0), 1.0)
    spread, pull = value * (1 - value), z**2 / most_tosses  # The pull is z² over the tosses.
    if not _is_at_an_end(value):
        pull = max(pull, margin**2 / spread)
    centre, half = value + pull / 2, np.sqrt(pull * spread + pull**2 / 4)
    low, high = float(centre - half) / (1 + pull), float(centre + half) / (1 + pull)
    return Estimate(value, min(max(low, 0.0), value), max(min(high, 1.0), value))
