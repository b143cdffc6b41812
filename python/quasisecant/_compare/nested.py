"""Nested cross-validation: the inner folds, and intervals over the outer ones."""

from typing import Any

import numpy as np
from scipy import stats

from quasisecant._data.folds import Fold, folds_of_originals, make_folds
from quasisecant._data.types import Floats, Indices
from quasisecant._search.held_out import require_classes
from quasisecant._trainer.training_set import TrainingSet

CONFIDENCE = 0.95
_INNER_FOLDS = 3


def mean_and_half_width(differences: Floats, overlap: float) -> tuple[Floats, Floats]:
    """Of each row's t interval. A column is a fold, and `overlap` is test rows a training row."""
    folds = differences.shape[1]
    # Training sets overlap, so the folds vary less than fresh data would (Nadeau and Bengio).
    error = np.sqrt((1 / folds + overlap) * differences.var(axis=1, ddof=1))
    return differences.mean(axis=1), stats.t.interval(CONFIDENCE, folds - 1)[1] * error


def inner_folds(
    training: TrainingSet, groups: Any, originals: Indices | None, number: int
) -> list[Fold]:
    """The folds that choose λ. The user did not ask for them, so an error says what they are."""
    count = _INNER_FOLDS if groups is None else min(_INNER_FOLDS, len(np.unique(groups)))
    try:
        if originals is None:
            folds = make_folds(count, training.X, training.targets.labels, groups=groups)
        else:
            folds = folds_of_originals(count, training.targets.labels, originals)
        for inner, fold in enumerate(folds):
            require_classes(training, fold, inner)
    except ValueError as error:
        rows = "rows" if originals is None else "distinct rows"
        lacking = rows if groups is None else f"groups, or too few {rows}"
        raise ValueError(
            f"the training rows of fold {number} of cv cannot be split again to choose lam: "
            f"they hold too few {lacking} of some class (in that split, {error})"
        ) from error
    return folds
