"""How far rows lie from their mean, in a way that outliers and unscaled columns do not move."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from quasisecant._data import matrix
from quasisecant._fitting.columns import KeptColumns

Floats = NDArray[np.float64]

# A row is an outlier beyond this many times the median squared distance from the mean.
_FAR = 10
# The far outliers move the mean and hide the nearer ones, so rows are dropped in rounds.
_ROUNDS = 5
# A variance below this share of the squared mean is the rounding error of a constant column.
_CONSTANT = 1e-20


def spread(X: Any, weights: Floats) -> float:
    """The median variance of the columns that vary, times their number; 0 if none does.

    On columns of one scale, that is the mean squared distance of a row from the mean. X is a
    checked matrix of finite values, small enough to copy, and the weights are positive.
    """
    if matrix.is_sparse(X) and (kept := KeptColumns.of(X)) is not None:
        X = kept.narrow(X)
    X, found = X.astype(np.float64, copy=False), 0.0
    moments = _sparse_moments if matrix.is_sparse(X) else _dense_moments
    for _ in range(_ROUNDS):
        mean, variances, distances = moments(X, weights / weights.sum())
        varying = variances[variances > _CONSTANT * mean**2]
        if not len(varying):  # The rows that were dropped held all the variation.
            break
        found = float(np.median(varying)) * len(varying)
        near = distances <= _FAR * _median(distances, weights)
        if near.all() or not near.any():
            break
        X, weights = X[near], weights[near]
    return found


def _dense_moments(X: Floats, shares: Floats) -> tuple[Floats, Floats, Floats]:
    """Each column's mean and variance, and each row's squared distance from the mean.

    `einsum` keeps BLAS out of it, whose sums depend on the number of threads.
    """
    X = np.ascontiguousarray(X)
    mean = np.einsum("i,ij->j", shares, X)
    squares = X - mean
    squares *= squares
    return mean, np.einsum("i,ij->j", shares, squares), squares.sum(axis=1)


def _sparse_moments(X: Any, shares: Floats) -> tuple[Floats, Floats, Floats]:
    """The same, from the stored entries and the share of each column that is not stored."""
    (count, width), columns = X.shape, X.indices
    rows = np.repeat(np.arange(count), np.diff(X.indptr))
    by_entry = shares[rows]
    mean = np.bincount(columns, by_entry * X.data, width).astype(np.float64)
    squares = (X.data - mean[columns]) ** 2
    gapped = np.bincount(columns, minlength=width) < count
    at_zero, unstored = gapped * mean**2, 1 - np.bincount(columns, by_entry, width)
    variances = np.bincount(columns, by_entry * squares, width) + unstored * at_zero
    distances = np.bincount(rows, squares - at_zero[columns], count) + at_zero.sum()
    return mean, variances, distances


def _median(values: Floats, weights: Floats) -> float:
    order = np.argsort(values)
    below = np.cumsum(weights[order])
    return float(values[order[np.searchsorted(below, below[-1] / 2)]])
