"""Labels and weights, checked and encoded."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.utils import assert_all_finite, check_array, column_or_1d
from sklearn.utils.multiclass import check_classification_targets, type_of_target

from quasisecant._matrix import is_sparse, without_duplicates
from quasisecant._threads import thread_count

Weights = NDArray[np.float64] | None


@dataclass(frozen=True)
class Targets:
    """The classes, and each row's index among them. Multilabel codes have a 0/1 column a label."""

    classes: NDArray[Any]
    codes: NDArray[np.uint32]

    @property
    def multilabel(self) -> bool:
        return self.codes.ndim == 2

    @property
    def labels(self) -> NDArray[Any]:
        """The labels as the user gave them."""
        return self.classes[self.codes]


@dataclass(frozen=True)
class TrainingSet:
    """Checked rows with their labels and sample weights."""

    X: Any
    targets: Targets
    weights: Weights

    @classmethod
    def of(cls, X: Any, y: Any, sample_weight: Any, n_jobs: int | None) -> Self:
        """From an X that has passed `_matrix.checked`."""
        targets, weights = encode(y, X.shape[0]), sample_weights(sample_weight, X.shape[0])
        return cls(without_duplicates(X, thread_count(n_jobs)), targets, weights)

    @property
    def layout(self) -> tuple[NDArray[Any], int, bool]:
        """What a warm start must match: the classes, the columns, and whether it is multilabel."""
        return self.targets.classes, self.X.shape[1], self.targets.multilabel

    def restricted(self, rows: NDArray[np.intp]) -> Self:
        """These rows alone. The others get weight 0, so X is not copied."""
        counts = np.bincount(rows, minlength=self.X.shape[0]).astype(np.float64)
        return replace(self, weights=counts if self.weights is None else counts * self.weights)


def encode(y: Any, rows: int) -> Targets:
    """Check `y` against the number of rows, and number its classes."""
    if isinstance(y, Targets):  # The command line orders its labels itself.
        return y
    if y is None:
        raise ValueError("training requires y to be passed, but the target y is None")
    y = y.toarray() if is_sparse(y) else np.asarray(y)
    if y.ndim == 0 or len(y) != rows:
        raise ValueError(
            f"X and y have inconsistent numbers of samples: {rows} and shape {y.shape}"
        )
    if y.ndim == 2 and y.shape[1] > 1:
        assert_all_finite(y, input_name="y")
        if type_of_target(y) != "multilabel-indicator" or not np.isin(y, (0, 1)).all():
            raise ValueError("a y with several columns must hold only 0 and 1, one column a label")
        if constant := np.flatnonzero((y == y[0]).all(axis=0)).tolist():
            raise ValueError(f"the columns {constant} of y hold one class only; training needs two")
        return Targets(np.arange(y.shape[1]), y.astype(np.uint32))
    classes, codes = number_classes(y if y.ndim == 1 else column_or_1d(y, warn=True))
    if len(classes) < 2:
        raise ValueError(f"y holds one class only, {classes.tolist()[0]!r}; training needs two")
    return Targets(classes, codes.astype(np.uint32))


def number_classes(y: NDArray[Any]) -> tuple[NDArray[Any], NDArray[Any]]:
    """The distinct labels in ascending order, and each row's index among them."""
    if y.dtype.kind in "biuf":
        # Sorting a million labels takes as long as two passes, and two classes need no sort.
        low, high = y.min(), y.max()
        positive = y == high
        whole = np.isfinite([low, high]).all() and low == int(low) and high == int(high)
        if whole and np.count_nonzero(positive) + np.count_nonzero(y == low) == len(y):
            return np.array([low, high]), positive
    try:
        assert_all_finite(y, input_name="y")
        check_classification_targets(y)
        return np.unique(y, return_inverse=True)
    except TypeError as error:
        raise ValueError(f"y has missing labels, or labels of several types: {error}") from error


def sample_weights(sample_weight: Any, rows: int) -> Weights:
    """One weight a row, scaled so that the largest is 1. Only their ratios matter."""
    if sample_weight is None:
        return None
    if np.isscalar(sample_weight):
        sample_weight = np.full(rows, sample_weight)
    weights = checked_weights(sample_weight, rows)
    return scaled_weights(weights, weights.max())


def checked_weights(sample_weight: Any, rows: int) -> NDArray[np.float64]:
    weights: NDArray[np.float64] = check_array(
        sample_weight, ensure_2d=False, dtype=np.float64, input_name="sample_weight"
    )
    if weights.shape != (rows,):
        raise ValueError(f"sample_weight has shape {weights.shape}, but X has {rows} rows")
    if weights.min() < 0:
        raise ValueError(f"sample_weight must not be negative, got {weights.min()}")
    return weights


def scaled_weights(weights: NDArray[np.float64], largest: float) -> NDArray[np.float64]:
    if largest == 0:
        raise ValueError("sample_weight is zero in every row; some weight must be positive")
    scaled = weights / largest
    # Smaller weights cannot change a sum, and their reciprocals would overflow.
    return np.where(scaled < 1e-150, 0.0, scaled)


def with_class_weights(weights: Weights, class_weight: Any, targets: Targets) -> Weights:
    """Multiply in `class_weight`: None, "balanced", or a mapping from label to weight."""
    if class_weight is None:
        return weights
    totals = np.bincount(targets.codes, weights, minlength=len(targets.classes))
    by_class = class_factors(class_weight, targets.classes, totals)[targets.codes]
    return by_class if weights is None else weights * by_class


def class_factors(
    class_weight: Any, classes: NDArray[Any], totals: NDArray[Any]
) -> NDArray[np.float64]:
    """The factor on each class's rows, at most 1, given the weight that each class has."""
    labels = classes.tolist()
    if class_weight is None:
        factors = np.ones(len(labels))
    elif isinstance(class_weight, Mapping):
        unknown = [label for label in class_weight if label not in labels]
        # A fold may lack a class, so a spare key is an error only if some class has none.
        if unknown and any(label not in class_weight for label in labels):
            raise ValueError(f"class_weight names {unknown}, but the classes are {labels}")
        factors = np.array([class_weight.get(label, 1.0) for label in labels], dtype=np.float64)
        if not (np.isfinite(factors).all() and factors.min() >= 0 and factors.max() > 0):
            raise ValueError(
                f"class_weight must be finite, not negative and not all zero, got {class_weight}"
            )
    elif isinstance(class_weight, str) and class_weight == "balanced":
        factors = 1 / np.where(totals > 0, totals, np.inf)
    else:
        raise ValueError(f"class_weight must be None, 'balanced' or a dict, got {class_weight!r}")
    return np.asarray(factors / factors.max())
