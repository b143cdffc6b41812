"""The centre and the scale of columns, measured so that outliers do not move them."""

from typing import Any, NamedTuple

import numpy as np

from quasisecant._data import matrix
from quasisecant._data.types import Floats

# A row is an outlier beyond this many times the median squared distance from the mean.
_FAR = 10
# Or, in standard deviations, beyond this many times the upper quartile. That leaves room for the
# rows of a rare level.
_FAR_STANDARDISED = 25
# The far outliers move the mean and hide the nearer ones, so rows are dropped in rounds.
_ROUNDS = 5
# A variance below this share of the squared mean is the rounding error of a constant column.
_CONSTANT = 1e-20


class Bulk(NamedTuple):
    """The rows that are no outliers, and their moments."""

    X: Any
    means: Floats
    variances: Floats
    """0 for a constant column."""


def bulk(X: Any, weights: Floats, *, standardised: bool) -> Bulk:
    """Of a checked X that is small enough to copy, under positive weights.

    Distances are in the units of X, or else `standardised` by each column's variance.
    """
    X, found = X.astype(np.float64, copy=False), None
    for _ in range(_ROUNDS):
        means, variances = _moments(X, weights / weights.sum())
        if found is not None and not variances.any():  # The dropped rows held all the variation.
            break
        found = Bulk(X, means, variances)
        if standardised:
            distances = _distances(X, means, 1 / np.where(variances > 0, variances, np.inf))
            near = distances <= _FAR_STANDARDISED * np.quantile(distances, 0.75)
        else:
            distances = _distances(X, means, np.ones(len(means)))
            near = distances <= _FAR * quantile(distances, weights / weights.sum(), 0.5)
        if near.all() or not near.any():
            break
        X, weights = X[near], weights[near]
    assert found is not None
    return found


def quantile(values: Floats, shares: Floats, level: float) -> float:
    """The least value with this much of the weight at or below it. The shares sum to 1."""
    order = values.argsort()
    return float(values[order[np.searchsorted(np.cumsum(shares[order])[:-1], level)]])


def _moments(X: Any, shares: Floats) -> tuple[Floats, Floats]:
    """`einsum` keeps BLAS out of it, whose sums depend on the number of threads."""
    if matrix.is_sparse(X):
        (count, width), columns = X.shape, X.indices
        by_entry = np.repeat(shares, np.diff(X.indptr))
        means = np.bincount(columns, by_entry * X.data, width).astype(np.float64)
        at_zero = (np.bincount(columns, minlength=width) < count) * means**2
        variances = np.bincount(columns, by_entry * (X.data - means[columns]) ** 2, width)
        variances = variances + (1 - np.bincount(columns, by_entry, width)) * at_zero
    else:
        X = np.ascontiguousarray(X)
        means = np.einsum("i,ij->j", shares, X)
        variances = np.einsum("i,ij->j", shares, np.square(X - means))
    return means, np.where(variances > _CONSTANT * means**2, variances, 0.0)


def _distances(X: Any, means: Floats, factors: Floats) -> Floats:
    """Each row's sum of squared differences from the means, each times its column's factor."""
    if not matrix.is_sparse(X):
        return np.asarray(np.einsum("ij,j->i", np.square(X - means), factors))
    (count, width), columns = X.shape, X.indices
    at_zero = (np.bincount(columns, minlength=width) < count) * means**2 * factors
    beyond_zero = (X.data - means[columns]) ** 2 * factors[columns] - at_zero[columns]
    rows = np.repeat(np.arange(count), np.diff(X.indptr))
    return np.asarray(np.bincount(rows, beyond_zero, count) + at_zero.sum())
