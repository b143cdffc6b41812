"""Labels from any container as a NumPy array, and where they are missing."""

from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import NDArray

from quasisecant._data.matrix import is_sparse


def label_array(y: Any) -> NDArray[Any]:
    """Numbers and booleans get their own dtype, even from an object or a nullable column."""
    if np.ma.is_masked(y):
        _require_present(np.ma.getmaskarray(y), "masked")
    labels: NDArray[Any] = y.toarray() if is_sparse(y) else np.asarray(y)
    kind = labels.dtype.kind
    if not labels.ndim:
        return labels
    if kind in "US" and not isinstance(y, np.ndarray):
        # Beside text, NumPy would spell NaN as "nan".
        if (labels == labels.dtype.type("nan")).any():
            _require_objects_present(np.asarray(y, dtype=object))
    elif labels.dtype == np.float16 and labels.ndim == 2:  # Metrics cannot read such columns.
        return labels.astype(np.float32)
    elif kind in "mM":
        _require_present(np.isnat(labels), "NaT")
    elif kind in "OT":
        labels = labels.astype(object, copy=False)
        types = set(map(type, labels.flat))
        if types != {str}:
            _require_objects_present(labels)
        if all(issubclass(each, Real | np.bool_) for each in types):
            return np.array(labels.tolist())
    return labels


def with_gaps(cells: Any) -> tuple[NDArray[Any], NDArray[np.bool_]]:
    """Labels of any shape, and which of them are None, NaN, NA, NaT or masked."""
    values: NDArray[Any] = np.asarray(cells)
    if values.dtype.kind in "UST" and not isinstance(cells, np.ndarray):
        values = np.asarray(cells, dtype=object)  # Beside text, NumPy would spell NaN as "nan".
    if values.dtype.kind in "OT":
        missing = np.fromiter(map(_is_missing, values.flat), bool).reshape(values.shape)
    else:
        missing = np.asarray(values != values)
    return values, missing | np.ma.getmask(cells)


def _require_objects_present(labels: NDArray[Any]) -> None:
    missing = np.fromiter(map(_is_missing, labels.flat), bool).reshape(labels.shape)
    _require_present(missing, "NaN, None or NA")


def _is_missing(label: Any) -> bool:
    try:
        return label is None or bool(label != label)
    except TypeError:  # pandas' NA is neither equal nor unequal to itself.
        return True


def _require_present(missing: NDArray[np.bool_], spelling: str) -> None:
    if missing.any():
        row, *column = np.argwhere(missing)[0].tolist()
        place = f"row {row}" + (f" and column {column[0]}" if column else "")
        raise ValueError(
            f"y has missing labels ({spelling}): {missing.sum():,} of them, the first at {place}"
        )
