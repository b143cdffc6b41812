"""Labels from any container as a NumPy array."""

from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import NDArray

from quasisecant._data.matrix import is_sparse
from quasisecant._data.missing import find_missing


def label_array(y: Any) -> NDArray[Any]:
    """Numbers and booleans get their own dtype, even from an object or a nullable column."""
    labels: NDArray[Any] = y.toarray() if is_sparse(y) else np.asarray(y)
    kind = labels.dtype.kind
    if not labels.ndim:
        return labels
    if np.ma.is_masked(y):
        _require_present(y, "masked")
    elif kind in "OTUSmM":  # Among numbers, scikit-learn's checks name a NaN.
        _require_present(y, "NaT" if kind in "mM" else "NaN, None or NA")
    if labels.dtype == np.float16 and labels.ndim == 2:  # Metrics cannot read such columns.
        return labels.astype(np.float32)
    if kind in "OT":
        labels = labels.astype(object, copy=False)
        if all(issubclass(each, Real | np.bool_) for each in set(map(type, labels.flat))):
            return np.array(labels.tolist())
    return labels


def _require_present(y: Any, spelling: str) -> None:
    if (missing := find_missing(y)[1]).any():
        row, *column = np.argwhere(missing)[0].tolist()
        place = f"row {row}" + (f" and column {column[0]}" if column else "")
        raise ValueError(
            f"y has missing labels ({spelling}): {missing.sum():,} of them, the first at {place}"
        )
