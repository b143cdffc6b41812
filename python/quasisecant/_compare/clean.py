"""A clean test set, and how much a difference in scores owes to the draw of its rows.

A model's score comes with its *influences*: a number for each test row, or block of rows, whose
mean varies from one test set to another as the score does. They can be averaged over folds and
subtracted between models, which keeps the comparison paired.
"""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from scipy import stats
from sklearn.utils import assert_all_finite

from quasisecant._compare.nested import CONFIDENCE
from quasisecant._data import matrix
from quasisecant._data.labels import label_array
from quasisecant._data.targets import Targets
from quasisecant._data.types import Floats
from quasisecant._data.weights import with_class_weights
from quasisecant._search.inputs import Inputs
from quasisecant._search.scoring import score

# The jackknife of a scorer leaves out one of this many blocks at a time. Each costs a prediction of
# the test set, and fewer would widen the interval through its degrees of freedom.
_BLOCKS = 20


@dataclass(frozen=True)
class CleanSet:
    """Test rows that every fold's model is scored on."""

    checked: Any
    inputs: Inputs
    weights: Floats
    """The class weights, with a mean of 1."""

    @classmethod
    def of(cls, X_test: Any, y_test: Any, training: Inputs, width: int, class_weight: Any) -> Self:
        if X_test is None or y_test is None:
            missing = "X_test" if X_test is None else "y_test"
            raise ValueError(f"a test set needs both X_test and y_test, and {missing} is missing")
        checked = _checked_rows(X_test, matrix.header(training.X), width)
        targets = _targets(y_test, training.targets, checked.shape[0])
        weights = None if targets.multilabel else with_class_weights(None, class_weight, targets)
        weights = np.ones(checked.shape[0]) if weights is None else weights
        if not weights.any():
            raise ValueError("class_weight gives weight 0 to every row of y_test")
        return cls(checked, Inputs(X_test, targets, targets), weights / weights.mean())

    def accuracy(self, predicted: Any) -> tuple[float, Floats]:
        """The weighted accuracy, and each row's influence."""
        labels = self.inputs.targets.labels
        right = (label_array(predicted).reshape(labels.shape) == labels).reshape(len(labels), -1)
        hits = right.all(axis=1)
        accuracy = float(np.average(hits, weights=self.weights))
        return accuracy, self.weights * (hits - accuracy)

    def score(self, scorer: Any, model: Any) -> tuple[float, Floats]:
        """Any scorer's value, and each block's influence, by the delete-a-group jackknife."""
        rows = len(self.weights)
        count = min(_BLOCKS, rows)
        blocks = np.random.default_rng(0).permutation(rows) % count
        whole = score(scorer, model, self.inputs.subset(np.arange(rows)))
        rests = (self.inputs.subset(np.flatnonzero(blocks != block)) for block in range(count))
        without = np.array([score(scorer, model, rest) for rest in rests])
        if not np.isfinite([whole, *without]).all():
            raise ValueError(
                "scoring gave a value that is not finite on the test set, or on a part of it; "
                "y_test may hold too few rows of some class"
            )
        return whole, (count - 1) * (whole - without)


def half_widths(influences: Floats) -> Floats:
    """Of the t interval of each model's difference from the first. A row is a model."""
    count = influences.shape[1]
    error = (influences - influences[0]).std(axis=1, ddof=1) / np.sqrt(count)
    return np.asarray(stats.t.interval(CONFIDENCE, count - 1)[1] * error)


def _checked_rows(X_test: Any, names: list[Any], width: int) -> Any:
    try:
        checked = matrix.checked(X_test)
        assert_all_finite(checked, input_name="X_test")
    except ValueError as error:
        raise ValueError(f"X_test cannot be used: {error}") from error
    if checked.shape[1] != width:
        raise ValueError(f"X_test has {checked.shape[1]} columns, and X has {width}")
    for name, given in zip(names, matrix.header(X_test), strict=False):
        if name != given:
            raise ValueError(f"X_test has the column {given!r} where X has {name!r}")
    if checked.shape[0] < 2:
        raise ValueError("X_test has one row, and an interval needs at least two")
    return checked


def _targets(y_test: Any, training: Targets, rows: int) -> Targets:
    """The test labels, numbered as the training labels are."""
    try:
        labels = y_test.labels if isinstance(y_test, Targets) else label_array(y_test)
    except ValueError as error:
        raise ValueError(f"y_test cannot be used: {error}") from error
    shape = (rows, *training.codes.shape[1:])
    if labels.shape not in (shape, (*shape, 1)):
        raise ValueError(f"y_test has shape {labels.shape}, where X_test and y call for {shape}")
    known = [0, 1] if training.multilabel else training.classes.tolist()
    code_of, listed = {label: code for code, label in enumerate(known)}, labels.ravel().tolist()
    if unseen := [label for label in dict.fromkeys(listed) if label not in code_of]:
        raise ValueError(
            f"y_test holds labels that y never has, such as {unseen[:5]}; y has {known[:10]}"
            + (" and more" if len(known) > 10 else "")
        )
    codes = np.array([code_of[label] for label in listed], dtype=np.uint32)
    return Targets(training.classes, codes.reshape(shape))
