"""A y in which some rows have no label."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.metrics import accuracy_score
from sklearn.utils import column_or_1d

from quasisecant._data import matrix
from quasisecant._data.labels import label_array
from quasisecant._data.missing import find_missing
from quasisecant._data.types import Mask
from quasisecant._data.weights import sample_weights


def known_labels(y: Any, rows: int, missing_label: Any) -> tuple[NDArray[Any], Mask]:
    """The labels that there are, and which rows have them."""
    if y is None:
        raise ValueError("training requires y to be passed, but the target y is None")
    if np.ndim(missing_label):
        raise ValueError(f"missing_label must be one label, got {missing_label!r}")
    values, missing = find_missing(y.toarray() if matrix.is_sparse(y) else y)
    values, known = column_or_1d(values, warn=True), ~missing.ravel()
    if len(values) != rows:
        raise ValueError(f"X and y have inconsistent numbers of samples: {rows} and {len(values)}")
    if missing_label is not None:
        if values.dtype.kind not in "UT":
            known[known] = values[known] != missing_label
        if values.dtype.kind in "UTO":  # Among text, NumPy or a CSV reader has spelt it out too.
            known[known] = values[known] != str(missing_label)
    elif values.dtype == object:
        present = values[known]
        if (present == -1).any() and any(isinstance(label, str) for label in present):
            raise ValueError(
                "y has -1 among its names. If it means no label, pass missing_label=-1."
            )
    if not known.any():
        raise ValueError("y has no label at all")
    return label_array(values[known]), known


def accuracy_on_known(y: Any, predicted: Any, sample_weight: Any, missing_label: Any) -> float:
    labels, known = known_labels(y, len(predicted), missing_label)
    weights = sample_weights(sample_weight, len(predicted))
    weights = None if weights is None else weights[known]
    return float(accuracy_score(labels, predicted[known], sample_weight=weights))
