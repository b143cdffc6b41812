"""Folds in which a wrong label cannot confirm itself: copies and groups of rows stay together."""

from numbers import Integral
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from scipy.sparse.csgraph import connected_components
from sklearn.model_selection import check_cv

from quasisecant._relabel.evidence import Codes
from quasisecant._relabel.features import Features, Scorer


def units(features: Features, groups: Any) -> NDArray[np.intp]:
    """A number for each row, which it shares with its copies and the other rows of its group."""
    rows, columns = features.X.shape
    direction = np.random.default_rng(0).standard_normal((1, columns))
    projection = features.scores(Scorer(direction, -direction @ features.origin))
    # Copies have one projection, up to the last bits, which depend on the order of the sums.
    copies = np.unique(projection.view(np.int64) >> 12, return_inverse=True)[1]
    if groups is None:
        return copies
    groups = np.asarray(groups)
    if groups.shape != (rows,):
        raise ValueError(f"groups has shape {groups.shape}, but X has {rows} rows")
    try:
        numbers = np.unique(groups, return_inverse=True)[1]
    except TypeError as error:
        raise ValueError(f"groups has gaps, or values of several types: {error}") from error
    links = sparse.coo_array((np.ones(rows), (copies, rows + numbers)), (2 * rows, 2 * rows))
    return np.unique(connected_components(links, directed=False)[1][copies], return_inverse=True)[1]


def deal(units: NDArray[np.intp], strata: Codes, count: int, seed: int) -> NDArray[np.intp]:
    """Each row's fold. Units are dealt in turn, stratum by stratum and the largest first."""
    _, first, unit, sizes = np.unique(units, True, True, True)
    order = np.lexsort((np.random.default_rng(seed).random(len(first)), -sizes, strata[first]))
    return np.asarray((np.argsort(order) % count)[unit])


def assign(
    cv: Any, X: Any, given: Codes, groups: Any, units: NDArray[np.intp], seed: int
) -> NDArray[np.intp]:
    """Each row's fold under `cv`. A splitter is followed as it is."""
    if isinstance(cv, Integral):
        if int(cv) < 2:
            raise ValueError(f"cv must be at least 2, got {cv}")
        if groups is not None and not units.any():
            raise ValueError("all rows are in one group, so none can be held out")
        return deal(units, given, int(cv), seed)
    folds, times = np.zeros(len(given), np.intp), np.zeros(len(given), np.intp)
    for number, (_, test) in enumerate(check_cv(cv).split(X, given, groups)):
        folds[test] = number
        np.add.at(times, test, 1)
    if (times != 1).any():
        raise ValueError("cv must hold out every row exactly once, as KFold does")
    return folds
