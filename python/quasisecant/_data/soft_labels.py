"""Soft labels: each row's share in each class."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from quasisecant._data.matrix import header, is_sparse
from quasisecant._data.targets import Targets, number_classes
from quasisecant._data.types import Floats

# How far a row's sum may lie from 1. It lets in shares that were rounded to two decimals.
_ROUNDING = 0.025


def soft_targets(classes: NDArray[Any], shares: Floats) -> Targets:
    """From rows that sum to 1."""
    return Targets(classes, shares.argmax(axis=1).astype(np.uint32), np.ascontiguousarray(shares))


def encode_soft(soft_labels: Any, rows: int) -> Targets:
    """Check a table of rows × classes. A frame's columns name the classes, and else 0, 1, ..."""
    try:
        shares = np.asarray(soft_labels.toarray() if is_sparse(soft_labels) else soft_labels, float)
    except (TypeError, ValueError) as error:
        raise ValueError(f"soft_labels must be a table of numbers: {error}") from error
    if shares.ndim != 2 or shares.shape[1] < 2:
        raise ValueError(
            f"soft_labels needs a column for each of two or more classes, got shape {shares.shape}"
        )
    if len(shares) != rows:
        raise ValueError(f"soft_labels has {len(shares)} rows, but X has {rows}")
    if np.ma.is_masked(soft_labels):
        raise ValueError("soft_labels has masked entries; every share must be given")
    if (bad := ~(shares >= 0) | np.isinf(shares)).any():
        row, column = np.argwhere(bad)[0]
        raise ValueError(
            f"soft_labels must hold shares from 0 to 1, but row {row} has {shares[row, column]}"
        )
    sums = shares.sum(axis=1)
    if (off := np.flatnonzero(np.abs(sums - 1) > _ROUNDING)).size:
        raise ValueError(
            f"each row of soft_labels must sum to 1, but row {off[0]} sums to {sums[off[0]]:g}; "
            "divide counts by their sum, and pass that as sample_weight"
        )
    names = header(soft_labels) or list(range(shares.shape[1]))
    classes, places = number_classes(np.array(names, object))
    if len(set(names)) < len(names):
        raise ValueError(f"the columns of soft_labels name a class twice: {names}")
    return soft_targets(classes, shares[:, np.argsort(places)] / sums[:, None])
