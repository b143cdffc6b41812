"""Labels, checked and numbered."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.utils import assert_all_finite, column_or_1d
from sklearn.utils.multiclass import check_classification_targets

from quasisecant._data.labels import label_array
from quasisecant._data.types import Floats, Indices

# ImageNet-21k has 21,841 classes. A y with more than this is taken for an id or a measurement.
MOST_CLASSES = 30_000


@dataclass(frozen=True)
class Targets:
    """The classes, and each row's index among them. Multilabel codes have a 0/1 column a label."""

    classes: NDArray[Any]
    codes: NDArray[np.uint32]
    shares: Floats | None = None
    """Soft labels, as rows × classes. `codes` is then the class of each row's largest share."""

    @property
    def multilabel(self) -> bool:
        return self.codes.ndim == 2

    @property
    def labels(self) -> NDArray[Any]:
        """The labels as the user gave them."""
        return self.classes[self.codes]

    def take(self, rows: Indices) -> "Targets":
        shares = None if self.shares is None else self.shares[rows]
        return Targets(self.classes, self.codes[rows], shares)

    def totals(self, weights: Floats | None) -> Floats:
        """The weight of each class."""
        if self.shares is None:
            return np.bincount(self.codes, weights, len(self.classes)).astype(np.float64)
        shares = self.shares if weights is None else self.shares * weights[:, None]
        return np.asarray(shares.sum(axis=0))


def encode(y: Any, rows: int) -> Targets:
    """Check `y` against the number of rows, and number its classes."""
    if isinstance(y, Targets):  # The command line orders its labels itself.
        return y
    if y is None:
        raise ValueError("training requires y to be passed, but the target y is None")
    y = label_array(y)
    if y.ndim == 0 or len(y) != rows:
        raise ValueError(
            f"X and y have inconsistent numbers of samples: {rows} and shape {y.shape}"
        )
    if y.ndim == 2 and y.shape[1] > 1:
        return _multilabel(y)
    classes, codes = number_classes(y if y.ndim == 1 else column_or_1d(y, warn=True))
    if len(classes) < 2:
        raise ValueError(f"y holds one class only, {classes.tolist()[0]!r}; training needs two")
    return Targets(classes, codes.astype(np.uint32))


def _multilabel(y: NDArray[Any]) -> Targets:
    assert_all_finite(y, input_name="y")
    ones = y == 1
    if others := np.flatnonzero(~(ones | (y == 0)).all(axis=0)).tolist():
        raise ValueError(
            "a y with several columns must hold only 0 and 1, one column a label; "
            f"column {others[0]} holds other values"
        )
    if constant := np.flatnonzero((ones == ones[0]).all(axis=0)).tolist():
        raise ValueError(f"the columns {constant} of y hold one class only; training needs two")
    return Targets(np.arange(y.shape[1]), ones.astype(np.uint32))


def require_few_classes(count: int, name: str) -> None:
    if count > MOST_CLASSES:
        raise ValueError(
            f"{name} has {count:,} distinct labels, and the limit is {MOST_CLASSES:,} "
            "classes; it may be an id or a continuous measurement"
        )


def number_classes(y: NDArray[Any]) -> tuple[NDArray[Any], NDArray[Any]]:
    """The distinct labels in ascending order, and each row's index among them."""
    y = label_array(y)
    if y.dtype.kind in "biuf":
        # Sorting a million labels takes as long as two passes, and two classes need no sort.
        low, high = y.min(), y.max()
        positive = y == high
        whole = np.isfinite([low, high]).all() and low == int(low) and high == int(high)
        if whole and np.count_nonzero(positive) + np.count_nonzero(y == low) == len(y):
            return np.array([low, high]), positive
    try:
        assert_all_finite(y, input_name="y")
        classes, codes = np.unique(y, return_inverse=True)
        require_few_classes(len(classes), "y")
        check_classification_targets(y)
    except TypeError as error:
        raise ValueError(f"y has labels of several types: {error}") from error
    return classes, codes
