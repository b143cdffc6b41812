"""The labels and weights of a fold's rows."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import entr

from quasisecant._data.folds import Fold
from quasisecant._data.types import Floats, Indices, Weights
from quasisecant._data.weights import effective_rows, with_class_weights
from quasisecant._trainer.intervals import Sample
from quasisecant._trainer.probabilities import log_losses
from quasisecant._trainer.training_set import TrainingSet


class HeldOutLabels(NamedTuple):
    """The labels and weights of all test rows, fold after fold."""

    codes: NDArray[np.uint32]
    weights: Weights
    shares: Floats | None = None
    """Of soft labels, each row's share in each class."""
    counts: Indices | Floats | None = None
    """Of a table of counts, how many observations each row sums."""

    @property
    def effective_rows(self) -> float:
        """The number of unweighted rows that would tell as much."""
        return (
            len(self.codes) if self.weights is None else effective_rows(self.weights, self.counts)
        )

    @property
    def entropy(self) -> float:
        """The log loss of the best constant probabilities."""
        totals = (
            np.bincount(self.codes, self.weights)
            if self.shares is None
            else np.average(self.shares, 0, self.weights)
        )
        return float(entr(totals / totals.sum()).sum())

    @property
    def base_error(self) -> float:
        """That of the best constant answer. Of several labels, that of answering no to all."""
        if self.codes.ndim > 1:
            return float(np.average(self.codes.any(axis=1), weights=self.weights))
        totals = np.bincount(self.codes, self.weights)
        return float(1 - totals.max() / totals.sum())

    def sample(self, units: NDArray[Any] | None = None, variance_factor: float = 1.0) -> Sample:
        weights = np.ones(len(self.codes)) if self.weights is None else self.weights
        return Sample(weights, self.counts, units, variance_factor)

    def first(self, rows: int) -> "HeldOutLabels":
        fields: list[Any] = [None if each is None else each[:rows] for each in self]
        return HeldOutLabels(*fields)

    def stratified(self, totals: Floats | None) -> "HeldOutLabels":
        """Reweighted so that the classes are in these proportions, if any are given."""
        if totals is None:
            return self
        weights = np.ones(len(self.codes)) if self.weights is None else self.weights
        own = np.bincount(self.codes, weights)[self.codes]
        return self._replace(weights=weights * totals[self.codes] / np.where(own > 0, own, 1))

    def without(self, factors: Floats) -> "HeldOutLabels":
        """With the weights as they were before each class's were multiplied by its factor."""
        if self.weights is None:
            return self
        return self._replace(weights=self.weights / np.where(factors > 0, factors, 1)[self.codes])

    def log_loss(self, logits: Floats) -> float:
        return float(np.average(log_losses(logits, self.codes), weights=self.weights))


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


def all_labels(
    data: TrainingSet, folds: Sequence[Fold], class_weight: Any, counts: Indices | None = None
) -> HeldOutLabels:
    weights, rows = scoring_weights(data, class_weight), np.concatenate([f.test for f in folds])
    own = (None if each is None else each[rows] for each in (weights, data.targets.shares, counts))
    return HeldOutLabels(data.targets.codes[rows], *own)


def held_out_labels(
    data: TrainingSet, folds: Sequence[Fold], class_weight: Any, counts: Indices | None = None
) -> HeldOutLabels:
    """The test rows as the calibration sees them.

    A row whose class its fold never trained on gets no weight. Its scores are hopeless by
    construction, and one stray label would flatten every probability.
    """
    weights, codes = scoring_weights(data, class_weight), data.targets.codes
    plain = all_labels(data, folds, class_weight, counts)
    if data.targets.multilabel or data.is_soft or len(data.targets.classes) == 2:
        return plain
    known = [np.isin(codes[test], codes[_weighted(train, weights)]) for train, test in folds]
    kept = np.where(np.concatenate(known), 1.0 if plain.weights is None else plain.weights, 0.0)
    return plain._replace(weights=kept) if kept.any() else plain


def _weighted(rows: Indices, weights: Weights) -> Indices:
    return rows if weights is None else rows[weights[rows] > 0]
