"""Folds in which a wrong label cannot confirm itself: copies and groups of rows stay together."""

from numbers import Integral
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from scipy.sparse.csgraph import connected_components
from sklearn.model_selection import check_cv

from quasisecant._labels.reading import with_gaps
from quasisecant._relabel.evidence import Codes
from quasisecant._relabel.features import Features
from quasisecant._selection.copies import deal, patterns


def units(features: Features, groups: Any) -> NDArray[np.intp]:
    """A number for each row, which it shares with its copies and the other rows of its group."""
    rows, copies = features.X.shape[0], patterns(features.X, features.origin, features.threads)
    if groups is None:
        return copies
    groups, missing = with_gaps(groups)
    if groups.shape != (rows,):
        raise ValueError(f"groups has shape {groups.shape}, but X has {rows} rows")
    if missing.any():
        raise ValueError(f"groups has a gap at row {missing.argmax()}; give every row a group")
    try:
        numbers = np.unique(groups, return_inverse=True)[1]
    except TypeError as error:
        raise ValueError(f"groups has values of several types: {error}") from error
    links = sparse.coo_array((np.ones(rows), (copies, rows + numbers)), (2 * rows, 2 * rows))
    return np.unique(connected_components(links, directed=False)[1][copies], return_inverse=True)[1]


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
