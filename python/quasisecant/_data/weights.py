"""The weights of rows and of classes."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.utils import check_array

from quasisecant._data.soft_labels import soft_targets
from quasisecant._data.targets import Targets
from quasisecant._data.types import Floats, Indices, Weights


def sample_weights(sample_weight: Any, rows: int) -> Weights:
    """One weight a row, scaled so that the largest is 1. Only their ratios matter."""
    if sample_weight is None:
        return None
    if np.isscalar(sample_weight):
        sample_weight = np.full(rows, sample_weight)
    weights = checked_weights(sample_weight, rows)
    return scaled_weights(weights, weights.max())


def checked_weights(sample_weight: Any, rows: int) -> Floats:
    try:
        weights: Floats = check_array(
            sample_weight, ensure_2d=False, dtype=np.float64, input_name="sample_weight"
        )
    except TypeError as error:
        raise ValueError(f"sample_weight must hold one number a row: {error}") from error
    if weights.shape != (rows,):
        raise ValueError(f"sample_weight has shape {weights.shape}, but X has {rows} rows")
    if weights.min() < 0:
        raise ValueError(f"sample_weight must not be negative, got {weights.min()}")
    return weights


def scaled_weights(weights: Floats, largest: float) -> Floats:
    if largest == 0:
        raise ValueError("sample_weight is zero in every row; some weight must be positive")
    scaled = weights / largest
    # Smaller weights cannot change a sum, and their reciprocals would overflow.
    return np.where(scaled < 1e-150, 0.0, scaled)


def effective_rows(weights: Floats, counts: Indices | Floats | None = None) -> float:
    """Kish's effective sample size, (Σw)² / Σw², if each weight is that of `counts` equal rows."""
    squares = np.square(weights) if counts is None else np.square(weights) / np.maximum(counts, 1)
    return float(weights.sum() ** 2 / squares.sum())


def with_class_weights(weights: Weights, class_weight: Any, targets: Targets) -> Weights:
    """Multiply in `class_weight`: None, "balanced", or a mapping from label to weight."""
    if class_weight is None:
        return weights
    factors = class_factors(class_weight, targets.classes, targets.totals(weights))
    shares = targets.shares
    by_class = factors[targets.codes] if shares is None else (shares * factors).sum(axis=1)
    return by_class if weights is None else weights * by_class


def reweighted(targets: Targets, weights: Weights, class_weight: Any) -> Targets:
    """The targets that go with `with_class_weights`: each soft share takes its class's factor."""
    if class_weight is None or targets.shares is None:
        return targets
    shares = targets.shares * class_factors(class_weight, targets.classes, targets.totals(weights))
    sums = shares.sum(axis=1, keepdims=True)
    # A row without any weighted share has weight 0, and may keep its own.
    shares = np.divide(shares, sums, out=targets.shares.copy(), where=sums > 0)
    return soft_targets(targets.classes, shares)


def class_factors(class_weight: Any, classes: NDArray[Any], totals: NDArray[Any]) -> Floats:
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
