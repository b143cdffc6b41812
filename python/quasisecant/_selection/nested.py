"""Nested cross-validation: the inner folds, and intervals over the outer ones."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import stats

from quasisecant._fitting.training_set import TrainingSet
from quasisecant._selection.folds import Fold, require_classes, split
from quasisecant._selection.inputs import Inputs

CONFIDENCE = 0.95
_INNER_FOLDS = 3


def mean_and_half_width(
    differences: NDArray[np.float64], overlap: float
) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """Of each row's t interval. A column is a fold, and `overlap` is test rows a training row."""
    folds = differences.shape[1]
    # Training sets overlap, so the folds vary less than fresh data would (Nadeau and Bengio).
    error = np.sqrt((1 / folds + overlap) * differences.var(axis=1, ddof=1))
    return differences.mean(axis=1), stats.t.interval(CONFIDENCE, folds - 1)[1] * error


def inner_folds(training: TrainingSet, groups: Any, number: int) -> list[Fold]:
    """The folds that choose λ. The user did not ask for them, so an error says what they are."""
    count = _INNER_FOLDS if groups is None else min(_INNER_FOLDS, len(np.unique(groups)))
    try:
        targets = training.targets
        folds = split(count, Inputs(training.X, targets, targets, for_splitter={"groups": groups}))
        for inner, fold in enumerate(folds):
            require_classes(training, fold, inner)
    except ValueError as error:
        raise ValueError(
            f"the training rows of fold {number} of cv cannot be split again to choose lam: "
            f"they hold too few {'' if groups is None else 'groups, or too few '}rows of some class"
            f" (in that split, {error})"
        ) from error
    return folds
