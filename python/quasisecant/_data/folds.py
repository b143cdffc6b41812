"""The folds of every cross-validation.

Copies of a row, and the rows of one group, form a *unit*. A unit that stays in one fold cannot
confirm its own label.
"""

from numbers import Integral
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from scipy.sparse.csgraph import connected_components
from sklearn.model_selection import GroupKFold, StratifiedGroupKFold, check_cv

from quasisecant._data.missing import NO_LABEL, find_missing
from quasisecant._data.types import Floats, Indices

# The share of the labels that may be of classes that lie in one fold, as the rarest always do.
_MOST_UNSEEN = 0.05
# NumPy deals out fewer than 10⁹ rows, so larger counts are scaled down to this total.
_MOST_DEALT = 5e8


class Fold(NamedTuple):
    train: Indices
    test: Indices


def make_folds(
    cv: Any, X: Any, y: Any, *, units: Indices | None = None, seed: int = 0, **for_splitter: Any
) -> list[Fold]:
    """scikit-learn's folds for `cv`, except that a number of folds keeps units or groups whole."""
    if isinstance(cv, Integral) and units is not None:
        numbers = _fold_numbers(units, y, int(cv), seed)
        tested = (numbers == number for number in np.unique(numbers))
        return [Fold(np.flatnonzero(~test), np.flatnonzero(test)) for test in tested]
    if isinstance(cv, Integral) and for_splitter.get("groups") is not None:
        cv = (GroupKFold if np.ndim(y) == 2 else StratifiedGroupKFold)(cv)
    rows, folds = np.arange(np.shape(y)[0]), list[Fold]()
    for train, test in check_cv(cv, y, classifier=True).split(X, y, **for_splitter):
        if not (len(train) and len(test)):
            raise ValueError(f"fold {len(folds)} of cv has no training rows or no test rows")
        folds.append(Fold(rows[train], rows[test]))
    if not folds:
        raise ValueError("cv gives no folds; a generator of them can be used only once")
    return folds


def folds_of_originals(count: int, y: Any, originals: Indices) -> list[Fold]:
    """scikit-learn's folds of one row for each original, and its copies beside that row."""
    if y.ndim == 1:
        _, codes, rows = np.unique(y, return_inverse=True, return_counts=True)
        # Of copies with several labels, the rarest is chosen, so that its class is spread out.
        order = np.lexsort((codes, rows[codes]))
        chosen = np.sort(order[np.unique(originals[order], return_index=True)[1]])
        # A class that has rows enough for all folds only by its copies makes the folds fewer.
        distinct = np.bincount(codes[chosen], minlength=len(rows))
        count = distinct[(rows >= count) & (distinct > 1)].min(initial=count)
    else:
        chosen = np.sort(np.unique(originals, return_index=True)[1])
    folds = make_folds(count, chosen, y[chosen])
    tested = (np.isin(originals, originals[chosen[fold.test]]) for fold in folds)
    return [Fold(np.flatnonzero(~test), np.flatnonzero(test)) for test in tested]


def _fold_numbers(units: Indices, y: Any, count: int, seed: int) -> Indices:
    """The folds take units in turn, class by class and the largest first."""
    _, first, unit, sizes = np.unique(units, True, True, True)
    luck = np.random.default_rng(seed).random(len(units))[first]
    order = np.lexsort((luck, -sizes, y[first]))
    return np.asarray((np.argsort(order) % count)[unit])


def dealt_out(counts: Indices, strata: NDArray[Any], folds: int) -> Indices:
    """For each fold, how many it gets of the observations that each row counts.

    They fall as if they had been rows of their own in stratified folds. A count of 0 is taken as 1.
    """
    counts = np.maximum(counts / max(counts.sum(dtype=float) / _MOST_DEALT, 1), 1).astype(np.intp)
    rng, dealt = np.random.default_rng(0), np.zeros((folds, len(counts)), np.intp)
    for stratum in np.unique(strata):
        left = counts[rows := np.flatnonzero(strata == stratum)]
        for fold in range(folds):
            dealt[fold, rows] = rng.multivariate_hypergeometric(left, left.sum() // (folds - fold))
            left = left - dealt[fold, rows]
    return dealt


def units_of(copies: Indices, groups: Any) -> Indices:
    """The number of each row's unit, from a number that its copies share."""
    if groups is None:
        return copies
    rows = len(copies)
    groups, missing = find_missing(groups)
    if groups.shape != (rows,):
        raise ValueError(f"groups has shape {groups.shape}, but X has {rows} rows")
    if missing.any():
        raise ValueError(f"groups is missing at row {missing.argmax()}; give every row a group")
    try:
        numbers = np.unique(groups, return_inverse=True)[1]
    except TypeError as error:
        raise ValueError(f"groups has values of several types: {error}") from error
    links = sparse.coo_array((np.ones(rows), (copies, rows + numbers)), (2 * rows, 2 * rows))
    return np.unique(connected_components(links, directed=False)[1][copies], return_inverse=True)[1]


def require_known_classes(folds: list[Fold], codes: NDArray[Any], weights: Floats) -> None:
    """A model disputes every label of a class that it has never seen."""
    weights = weights * (codes != NO_LABEL)
    known = (np.isin(codes[test], codes[train][weights[train] > 0]) for train, test in folds)
    unseen = sum(weights[fold.test] @ ~own for fold, own in zip(folds, known, strict=True))
    if (share := unseen / weights.sum()) > _MOST_UNSEEN:
        raise ValueError(
            f"{share:.0%} of the labels cannot be judged, because all rows of their class fall in "
            "one fold; give groups or folds that spread each class over several"
        )
