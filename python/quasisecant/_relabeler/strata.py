"""Verified rows as a stratified sample: what they estimate, and which rows to check next.

People check suspect rows first, so verified rows are seldom a fair sample. The rows are therefore
cut into strata by how suspect they looked before any was verified, and each speaks for itself.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import betaincinv

from quasisecant._data.types import Codes, Floats, Indices, Mask, Weights

CONFIDENCE = 0.95
# Where strata end, as shares of the labelled rows from the most suspect down. Rows without a label
# make one more.
_EDGES = 0.03, 0.1, 0.25, 0.5
_UNLABELLED = len(_EDGES) + 1
# Rows above these multiples of the mean weight make further ones. A few of them can decide a
# weighted share, and a draw among all rows would miss them.
_HEAVY = 3, 10, 30
_COUNT = _UNLABELLED + 1 + len(_HEAVY)
# The share of the rows to check that is drawn evenly. The rest follows the model's uncertainty.
_EVEN = 0.5
_SURROGATES = 500
# Surrogates fill the verified rows up to this many, or a handful would overrule all labels.
_FEW = 50

Strata = NDArray[np.int8]


class Estimate(NamedTuple):
    value: float
    low: float
    high: float


def cut(suspicion: Floats, weights: Floats) -> Strata:
    """Each row's stratum, or −1 for a row of weight 0. A missing label's is NaN."""
    labelled = np.flatnonzero(~np.isnan(suspicion) & (weights > 0))
    ranks = np.argsort(np.argsort(-suspicion[labelled], kind="stable"))
    strata = np.where(weights > 0, _UNLABELLED, -1).astype(np.int8)
    strata[labelled] = np.searchsorted(_EDGES, (ranks + 0.5) / len(labelled))
    heavy = np.searchsorted(_HEAVY, weights / weights[weights > 0].mean())
    return np.where(heavy, _UNLABELLED + heavy, strata).astype(np.int8)


@dataclass(frozen=True)
class Sample:
    strata: Strata
    weights: Floats
    """The user's weight of every row."""
    rows: Indices
    """The verified rows of positive weight."""

    def _coverage(self, drawn: int) -> tuple[Floats, Floats, Floats]:
        """For each stratum: its verified rows, and the range that a random draw would give it."""
        sizes = _counts(self.strata)
        fair = sizes * drawn / sizes.sum()
        return _counts(self.strata[self.rows]), fair - np.sqrt(fair), fair + np.sqrt(fair)

    def fair_weights(self) -> Floats:
        """A weight for each verified row, below 1 in a stratum that has more than its share."""
        have, _, most = self._coverage(len(self.rows))
        return np.asarray(np.minimum(1, most / np.maximum(have, 1))[self.strata[self.rows]])

    def surrogates(self, seed: int) -> tuple[Indices, Floats]:
        """Random rows, with weights that fill up the strata that have less than their share."""
        have, least, _ = self._coverage(max(len(self.rows), _FEW))
        lack = np.maximum(least - have, 0)
        open_ = np.setdiff1d(
            np.flatnonzero((self.strata >= 0) & (lack[self.strata] > 0)), self.rows
        )
        rows = np.random.default_rng(seed).permutation(open_)[:_SURROGATES]
        return rows, (lack / np.maximum(_counts(self.strata[rows]), 1))[self.strata[rows]]

    def estimate(
        self, expected: Floats, observed: Mask, among: Mask, *, new_rows: bool = False
    ) -> Estimate:
        """The weighted share of the rows `among` that have some property, and its interval.

        `expected` is a model's chance of it for every row, and `observed` the fact for the verified
        ones. Each stratum's mean chance is corrected by the mean error on its verified rows. That
        is the difference estimator of survey sampling, in which a wrong model only adds variance.
        With `new_rows`, the interval is for more rows like these, of which all are just a sample.
        """
        weights = self.weights * among
        value = variance = unknown_below = unknown_above = 0.0
        for stratum in np.unique(self.strata[weights > 0]):
            members = (self.strata == stratum) & among
            share, own = weights[members].sum() / weights.sum(), members[self.rows]
            chance = np.average(expected[members], weights=weights[members])
            if not own.any():  # Nothing is known of it, so it could be anything.
                value += share * chance
                unknown_below += share * chance
                unknown_above += share * (1 - chance)
                continue
            errors, sampled = observed[own] - expected[self.rows[own]], weights[self.rows[own]]
            size = sampled.sum() ** 2 / (sampled @ sampled)
            bias = np.average(errors, weights=sampled)
            # One more row of the largest variance keeps a few rows that agree from looking sure.
            squares = size * np.average((errors - bias) ** 2, weights=sampled) + 1 / 4
            unchecked = 1 - own.sum() / members.sum()
            value += share * np.clip(chance + bias, 0, 1)
            variance += share**2 * unchecked * squares / (size - 0.5) / size
        value = min(float(value), 1.0)
        if new_rows:
            variance += value * (1 - value) * (weights @ weights) / weights.sum() ** 2
        low, high = _interval(value, variance)
        return Estimate(value, max(0.0, low - unknown_below), min(1.0, high + unknown_above))


def _counts(strata: Strata) -> Floats:
    return np.bincount(strata[strata >= 0], minlength=_COUNT).astype(np.float64)


def _interval(value: float, variance: float) -> tuple[float, float]:
    """Clopper and Pearson's, for the simple random sample of this variance (Korn and Graubard)."""
    if variance == 0:
        return value, value
    size = max(value * (1 - value), np.sqrt(variance)) / variance
    hits, misses, tail = size * value, size * (1 - value), (1 - CONFIDENCE) / 2
    low = betaincinv(hits, misses + 1, tail) if hits else 0.0
    high = betaincinv(hits + 1, misses, 1 - tail) if misses else 1.0
    return float(low), float(high)


def choose(
    strata: Strata,
    posterior: Floats,
    given: Codes,
    checked: Mask,
    count: int,
    seed: int,
    weights: Weights = None,
) -> Indices:
    """Up to `count` rows that are not yet `checked`, in random order.

    Uncertain strata get more than their share (Neyman's allocation), less what they already have.
    Within one, all rows have the same chance. The draw is systematic over the given and the likely
    class, so that it covers each confusion.
    """
    rng = np.random.default_rng([seed, int(np.count_nonzero(checked))])
    open_ = (strata >= 0) & ~checked
    if not open_.any():
        return np.empty(0, np.intp)
    have, room = _counts(strata[checked]), _counts(strata[open_]).astype(np.intp)
    impurity = 1 - np.einsum("ik,ik->i", posterior, posterior)
    mean_impurity = np.bincount(strata[open_], impurity[open_], _COUNT) / np.maximum(room, 1)
    sizes = np.bincount(strata + 1, weights, _COUNT + 1)[1:]
    need = sizes * np.sqrt(np.maximum(mean_impurity, 1e-12))
    shares = _EVEN * sizes / sizes.sum() + (1 - _EVEN) * need / need.sum()
    # Each row goes to the stratum that is furthest behind (Sainte-Laguë's apportionment).
    seats = np.repeat(np.arange(_COUNT), room)
    turns = have[seats] + 0.5 + np.concatenate([np.arange(left) for left in room])
    quotas = np.bincount(seats[np.argsort(turns / shares[seats])[:count]], minlength=_COUNT)
    chosen = [np.empty(0, np.intp)]
    for stratum in np.flatnonzero(quotas):
        rows, quota = np.flatnonzero(open_ & (strata == stratum)), quotas[stratum]
        order = np.lexsort((rng.random(len(rows)), posterior[rows].argmax(axis=1), given[rows]))
        places = (rng.integers(len(rows)) + np.arange(quota) * len(rows)) // quota
        chosen.append(rows[order[places]])
    return rng.permutation(np.concatenate(chosen))
