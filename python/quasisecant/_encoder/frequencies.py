"""The rows that a weighted table stands for, from which its encoding is learned."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from quasisecant._data.repeats import COMMON
from quasisecant._data.types import Floats, Indices, Mask
from quasisecant._encoder import amounts
from quasisecant._files.cells import Cells

# The rows that are drawn to stand for a table, unless it has more itself; and the most for each.
_DRAWN, _DRAWN_FOR_ROW = 50_000, 20
# In a table of counts, at least this fraction of the summed rows occurs under several labels, and
# at most this fraction as many occur twice under one.
_UNDER_SEVERAL, _TWICE = 0.1, 0.1
# A row is one item if it has this many measured values: those of numbers that hardly repeat among
# at least this many kinds of row. One alone is too few for a model to know the row by.
_MEASURED_VALUES, _FEWEST_KINDS = 2, 50
# A larger count could overflow a sum, and says no more.
_LARGEST_COUNT = 1e12


def resample(weights: Floats) -> Indices:
    """Rows in proportion to their weight, at even steps, so no order of the rows can bias it."""
    ends, rows = np.cumsum(weights / weights.max()), int(np.count_nonzero(weights))
    size = max(rows, min(_DRAWN, _DRAWN_FOR_ROW * rows))
    return np.asarray(np.searchsorted(ends, (np.arange(size) + 0.5) * ends[-1] / size))


def replicas(counts: Indices) -> Indices:
    """Each row as often as it was counted, or in that proportion, but at least once."""
    repeats = np.ceil(counts * min(1.0, _DRAWN / counts.sum(dtype=np.float64)))
    return np.repeat(np.arange(len(counts)), repeats.astype(np.intp))


def counts(columns: Sequence[Cells], codes: NDArray[Any], weights: Floats) -> Indices | None:
    """The weights as whole numbers, if the table sums rows that were equal in these columns.

    It then has one row for each label that such rows had, or a few rows that outweigh all others.
    Other weights, such as a survey's, say how much one observation matters, and must not be
    mistaken for many. Nor must the votes on one item, which no new row will equal.
    """
    rows, are_whole = np.flatnonzero(weights), not (weights % 1).any()
    unit = 1.0 if are_whole else weights[rows].min()
    whole = np.rint(np.minimum(weights, _LARGEST_COUNT * unit) / unit).astype(np.intp)
    kinds = np.zeros(len(rows), np.intp)
    for cells in columns:
        identities = cells.identities()[rows]
        kinds = np.unique(kinds * (identities.max() + 1) + identities, return_inverse=True)[1]
        if kinds.max() + 1 == len(rows):
            break
    labels = codes[rows] - codes[rows].min()
    labelled_kinds = np.unique(kinds * (labels.max() + 1) + labels)
    under_several = np.count_nonzero(np.bincount(labelled_kinds // (labels.max() + 1)) > 1)
    if len(rows) - len(labelled_kinds) > _TWICE * under_several:
        return None
    totals = np.bincount(kinds, whole[rows])
    summed = totals[totals > 1]
    of_items = totals[np.unique(kinds[_are_items(columns, rows, kinds)])]
    if 2 * of_items[of_items > 1].sum() > summed.sum():
        return None
    common = summed[summed > max(COMMON * totals.sum(), 1 / COMMON)]
    is_outweighed = are_whole and 2 * common.sum() > summed.sum()
    return whole if under_several > _UNDER_SEVERAL * len(summed) or is_outweighed else None


def _are_items(columns: Sequence[Cells], rows: Indices, kinds: Indices) -> Mask:
    """Which of these rows are described too finely to be equal to another by chance."""
    measured = np.zeros(len(rows), np.intp)
    for cells in columns:
        values = np.nan_to_num(amounts.read(cells).values[rows])
        if 2 * len(np.unique(values)) > len(np.unique(kinds[values != 0])) >= _FEWEST_KINDS:
            measured += values != 0
    return measured >= _MEASURED_VALUES
