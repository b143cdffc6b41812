"""The folds of a cross-validation, and the labels and weights of their rows."""

from collections.abc import Sequence
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from sklearn.model_selection import GroupKFold, StratifiedGroupKFold, check_cv
from sklearn.utils import indexable

from quasisecant._fitting.training_set import TrainingSet
from quasisecant._labels.weights import Weights, with_class_weights
from quasisecant._selection.inputs import Inputs


class Fold(NamedTuple):
    train: NDArray[np.intp]
    test: NDArray[np.intp]


class HeldOutLabels(NamedTuple):
    """The labels and weights of all test rows, fold after fold."""

    codes: NDArray[np.uint32]
    weights: Weights


def split(cv: Any, inputs: Inputs) -> list[Fold]:
    """scikit-learn's folds for `cv`, except that a number of folds keeps groups whole."""
    targets, keywords = inputs.targets, inputs.for_splitter
    rows = np.arange(len(targets.codes))
    if hasattr(cv, "split") and not isinstance(cv, str):
        X, y = indexable(inputs.X, inputs.labels)
    else:
        X, y = rows, targets.labels
    if keywords.get("groups") is not None and isinstance(cv, Integral):
        cv = (GroupKFold if targets.multilabel else StratifiedGroupKFold)(cv)
    pairs = check_cv(cv, y, classifier=True).split(X, y, **keywords)
    folds = []
    for number, (train, test) in enumerate(pairs):
        if not (len(train) and len(test)):
            raise ValueError(f"fold {number} of cv has no training rows or no test rows")
        folds.append(Fold(rows[train], rows[test]))
    if not folds:
        raise ValueError("cv gives no folds; a generator of them can be used only once")
    return folds


def require_classes(data: TrainingSet, fold: Fold, number: int, class_weight: Any = None) -> None:
    weights = scoring_weights(data, class_weight)
    train, test = (_weighted(rows, weights) for rows in fold)
    codes = data.targets.codes[train]
    if not len(train):
        raise ValueError(f"the training rows of fold {number} of cv all have weight 0")
    constant = (codes == codes[0]).all(axis=0)
    if data.targets.multilabel and constant.any():
        raise ValueError(
            f"fold {number} of cv trains on one class only in the columns "
            f"{np.flatnonzero(constant).tolist()} of y; use shuffled folds, or leave out labels "
            "this rare"
        )
    if constant.any():
        raise ValueError(
            f"fold {number} of cv trains on one class only, "
            f"{data.targets.classes.tolist()[codes[0]]!r}; use fewer folds, or stratified ones"
        )
    if not len(test):
        raise ValueError(f"the test rows of fold {number} of cv all have weight 0")


def scoring_weights(data: TrainingSet, class_weight: Any) -> Weights:
    """The rows' weights in a fit. Multilabel class weights differ by label, and are left out."""
    if data.targets.multilabel:
        return data.weights
    return with_class_weights(data.weights, class_weight, data.targets)


def held_out_labels(data: TrainingSet, folds: Sequence[Fold], class_weight: Any) -> HeldOutLabels:
    """The test rows as the calibration sees them.

    A row whose class its fold never trained on gets no weight. Its scores are hopeless by
    construction, and one stray label would flatten every probability.
    """
    weights, codes = scoring_weights(data, class_weight), data.targets.codes
    rows = np.concatenate([fold.test for fold in folds])
    plain = HeldOutLabels(codes[rows], None if weights is None else weights[rows])
    if data.targets.multilabel or len(data.targets.classes) == 2:
        return plain
    known = [np.isin(codes[test], codes[_weighted(train, weights)]) for train, test in folds]
    kept = np.where(np.concatenate(known), 1.0 if plain.weights is None else plain.weights, 0.0)
    return plain._replace(weights=kept) if kept.any() else plain


def _weighted(rows: NDArray[np.intp], weights: Weights) -> NDArray[np.intp]:
    return rows if weights is None else rows[weights[rows] > 0]
