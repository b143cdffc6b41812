"""The centre and the scale of columns, measured so that outliers do not move them."""

from typing import Any, NamedTuple

import numpy as np
from scipy import sparse
from sklearn.utils import gen_batches

from quasisecant._data import matrix
from quasisecant._data.types import Floats, Indices, Mask

# A row is an outlier beyond this many times the median squared distance from the mean.
_FAR = 10
# Or, in standard deviations, beyond this many times the upper quartile. That leaves room for the
# rows of a rare level.
_FAR_STANDARDISED = 25
# The far outliers move the mean and hide the nearer ones, so rows are dropped in rounds.
_ROUNDS = 5
# A variance below this share of the squared mean is the rounding error of a constant column.
_CONSTANT = 1e-20
# The rows that tell a column's centre and spread, and the quantile at which distances are clipped.
_SAMPLE, _CLIP = 2000, 0.99
# A cell is extreme beyond the second times this quantile of its column's distances. A log-normal
# column of 10,000 cells seldom has one.
_USUAL, _EXTREME = 0.9, 30
# A cell counts as at most this many spreads away, which keeps its square within float32.
_LARGEST = 1e6


class Bulk(NamedTuple):
    """The rows that are no outliers, and their moments."""

    X: Any
    means: Floats
    variances: Floats
    """0 for a constant column, and for one that is too large to square."""
    rows: Indices
    """Where they stand among all rows."""


def bulk(X: Any, weights: Floats, *, standardised: bool) -> Bulk:
    """Of a checked X that is small enough to copy, under positive weights.

    Distances are in the units of X, or else `standardised` by each column's variance.
    """
    X, rows, found = X.astype(np.float64, copy=False), np.arange(X.shape[0]), None
    # Beside many rare levels, a row in the wrong units is not far in standard deviations.
    if standardised and not (extreme := extreme_rows(X)).all():
        X, weights, rows = X[~extreme], weights[~extreme], rows[~extreme]
    for _ in range(_ROUNDS):
        means, variances = _moments(X, weights / weights.sum())
        if found is not None and not variances.any():  # The dropped rows held all the variation.
            break
        found = Bulk(X, means, variances, rows)
        if standardised:
            distances = _distances(X, means, 1 / np.where(variances > 0, variances, np.inf))
            near = distances <= _FAR_STANDARDISED * np.quantile(
                distances[_uncommon(distances)], 0.75
            )
        else:
            distances = _distances(X, means, np.ones(len(means)))
            others = _uncommon(distances, weights)
            near = distances <= _FAR * quantile(distances[others], weights[others], 0.5)
        if near.all() or not near.any():
            break
        X, weights, rows = X[near], weights[near], rows[near]
    assert found is not None
    return found


def _uncommon(distances: Floats, weights: Floats | None = None) -> Mask:
    """All rows but the repeats of one that makes up most of them, such as a row of zeros.

    That one lies so near the mean that every other row would pass for an outlier beside it.
    """
    kinds = np.unique(distances, return_inverse=True)[1]
    totals = np.bincount(kinds, weights)
    if len(totals) == 1 or 2 * totals.max() < totals.sum():
        return np.ones(len(kinds), bool)
    return np.asarray(kinds != totals.argmax())


def standardised(X: Any, rows: Indices) -> tuple[Any, Floats, Floats]:
    """A checked X in float32, less a centre and over a spread for each column; and those two.

    The centre is the median of a sample of `rows`. The spread is the root mean square distance from
    it of the cells that differ from it, so a rare level is not taken for a narrow column. The
    result is the same at any scale and offset of a column, and for a dense X as for a sparse one.
    """
    rows = np.sort(np.random.default_rng(0).permutation(rows)[:_SAMPLE])
    centre, limit, sizes = _deviations(X[rows], _CLIP)
    seen, width = limit > 0, X.shape[1]
    if matrix.is_sparse(sizes):
        squares = np.minimum(sizes.data / limit[sizes.indices], 1) ** 2
        squares, counts = (np.bincount(sizes.indices, each, width) for each in (squares, None))
    else:
        squares = np.square(np.minimum(sizes / np.where(seen, limit, 1), 1)).sum(axis=0)
        counts = np.count_nonzero(sizes, axis=0)
    spread = limit * np.sqrt(squares / np.maximum(counts, 1))
    if not seen.all():
        rest = _less(X[:, np.flatnonzero(~seen)], centre[~seen])
        largest = abs(rest).max(axis=0)
        spread[~seen] = largest.toarray().ravel() if matrix.is_sparse(rest) else largest
        spread[spread == 0] = 1
    with np.errstate(over="ignore"):
        if matrix.is_sparse(X):
            X = _less(X, centre).tocsr()
            values = (X.data / spread[X.indices]).clip(-_LARGEST, _LARGEST).astype(np.float32)
            return sparse.csr_array((values, X.indices, X.indptr), X.shape), centre, spread
        scaled = np.empty(X.shape, np.float32)
        for block in gen_batches(len(X), _SAMPLE):
            scaled[block] = ((X[block] - centre) / spread).clip(-_LARGEST, _LARGEST)
    return scaled, centre, spread


def extreme_rows(X: Any) -> Mask:
    """Those with a cell that is many times as far from its column's median as nearly all others."""
    _, limit, sizes = _deviations(X, _USUAL)
    if not matrix.is_sparse(sizes):
        return np.asarray((sizes > _EXTREME * limit).any(axis=1))
    rows = np.repeat(np.arange(X.shape[0]), np.diff(sizes.indptr))
    return np.bincount(rows[sizes.data > _EXTREME * limit[sizes.indices]], minlength=X.shape[0]) > 0


def without_extreme_cells(X: Any) -> Any:
    """With the median in place of each extreme cell, such as a −999 that stands for a gap.

    Most rows may have one, so dropping rows would not do. Only columns that are half full change.
    """
    is_sparse, count = matrix.is_sparse(X), X.shape[0]
    filled = np.bincount(X.indices, X.data != 0, X.shape[1]) if is_sparse else (X != 0).sum(axis=0)
    columns = np.flatnonzero(2 * filled >= count)
    cells = X[:, columns].toarray() if is_sparse else X[:, columns]
    centre, limit, sizes = _deviations(cells, _USUAL)
    if not (is_extreme := sizes > _EXTREME * limit).any():
        return X
    cells, others = np.where(is_extreme, centre, cells), X[:, np.flatnonzero(2 * filled < count)]
    both = (
        sparse.hstack([sparse.csr_array(cells), others], "csr")
        if is_sparse
        else np.hstack([cells, others])
    )
    return both[:, np.argsort(np.argsort(2 * filled < count, kind="stable"))]


def usual_values(values: Floats, minimum: float, maximum: float) -> tuple[Floats, bool]:
    """The sampled values that are not extreme, and whether the whole column has others."""
    with np.errstate(all="ignore"):
        (centre,), (limit,), sizes = _deviations(values[:, None], _USUAL)
        reach = _EXTREME * limit
        return values[~(sizes[:, 0] > reach)], bool(max(maximum - centre, centre - minimum) > reach)


def largest_usual_sizes(columns: Indices, values: Floats, largest: Floats) -> Floats:
    """Each sparse column's `largest` size or, if that is extreme, a sample's largest usual one."""
    columns, sizes = columns[values != 0], np.abs(values[values != 0])
    counts = np.bincount(columns, minlength=len(largest))
    places = np.cumsum(counts) - counts + (_USUAL * (counts - 1)).astype(np.intp)
    reach, usual = np.full(len(largest), np.inf), np.zeros(len(largest))
    reach[counts > 0] = _EXTREME * sizes[np.lexsort((sizes, columns))][places[counts > 0]]
    np.maximum.at(usual, columns, np.where(sizes > reach[columns], 0, sizes))
    return np.where(largest > reach, usual, largest)


def mean_and_scale(values: Floats) -> tuple[float, float]:
    """The mean and standard deviation of those that are not extreme. A constant's scale is 1."""
    with np.errstate(all="ignore"):
        usual = values[~extreme_rows(values[:, None])]
        if not np.ptp(usual):
            return float(usual[0]), 1.0
        # A power of two changes no digit, and keeps the squares of tiny numbers from vanishing.
        unit = np.ldexp(1.0, min(np.frexp(np.ptp(usual))[1], 0))
        return float(usual.mean()), float(max(unit * (usual / unit).std(), np.finfo(float).tiny))


def _deviations(X: Any, share: float) -> tuple[Floats, Floats, Any]:
    """Each column's median, a quantile of its distances that are not 0, and all distances."""
    X, (count, width) = X.astype(np.float64, copy=False), X.shape
    if not matrix.is_sparse(X):
        sizes = np.abs(X - (centre := np.median(X, axis=0)))
        counts = np.count_nonzero(sizes, axis=0)
        places = np.minimum(count - counts + (share * (counts - 1)).astype(np.intp), count - 1)
        return centre, np.sort(sizes, axis=0)[places, np.arange(width)], sizes
    centre, filled = np.zeros(width), 2 * np.bincount(X.indices, minlength=width) >= count
    centre[filled] = np.median(X[:, np.flatnonzero(filled)].toarray(), axis=0)
    sizes, limit = abs(_less(X, centre)), np.zeros(width)
    counts = np.bincount(sizes.indices, minlength=width)
    places = np.cumsum(counts) - counts + (share * (counts - 1)).astype(np.intp)
    limit[counts > 0] = sizes.data[np.lexsort((sizes.data, sizes.indices))][places[counts > 0]]
    return centre, limit, sizes


def _less(X: Any, centre: Floats) -> Any:
    """A sparse X stays sparse, since only columns that are half full have a centre."""
    if not matrix.is_sparse(X):
        return X - centre
    return sparse.csr_array(X) - sparse.csr_array(np.ones((X.shape[0], 1))) @ sparse.csr_array(
        [centre]
    )


def quantile(values: Floats, weights: Floats, share: float) -> float:
    """The least value with this share of the weight at or below it."""
    order = values.argsort()
    below = np.cumsum(weights[order])
    return float(values[order[np.searchsorted(below[:-1], share * below[-1])]])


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
    varies = (variances > _CONSTANT * means**2) & np.isfinite(variances)
    return means, np.where(varies, variances, 0.0)


def _distances(X: Any, means: Floats, factors: Floats) -> Floats:
    """Each row's sum of squared differences from the means, each times its column's factor."""
    if not matrix.is_sparse(X):
        return np.asarray(np.einsum("ij,j->i", np.square(X - means), factors))
    (count, width), columns = X.shape, X.indices
    at_zero = (np.bincount(columns, minlength=width) < count) * means**2 * factors
    beyond_zero = (X.data - means[columns]) ** 2 * factors[columns] - at_zero[columns]
    rows = np.repeat(np.arange(count), np.diff(X.indptr))
    return np.asarray(np.bincount(rows, beyond_zero, count) + at_zero.sum())
