"""Rows whose cells are all empty. Training passes over them, and a prediction must not."""

import warnings
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from quasisecant._data.types import Indices

# For each column, an Arrow array of texts, or a list of a workbook's values.
Batch = list[Any]


def handled(batches: Iterable[Batch], keeps_inner: bool, has_header: bool) -> Iterator[Batch]:
    """Without blank rows, or without those above the header and below the last filled row.

    Spreadsheets leave such rows behind.
    """
    waiting, skipped, has_begun = list[Batch](), 0, not has_header
    for batch in batches:
        rows = np.arange(len(batch[0]))
        filled = np.delete(rows, _blank(batch))
        if not keeps_inner:
            kept, last = filled, rows[:0]
        elif len(filled):
            kept, last = (
                rows[0 if has_begun else filled[0] : filled[-1] + 1],
                rows[filled[-1] + 1 :],
            )
            yield from waiting
            waiting, has_begun = [], True
        else:
            kept, last = filled, rows if has_begun else rows[:0]
        skipped += len(rows) - len(kept) - len(last)
        if len(last):
            waiting.append(_taken(batch, last))
        if len(kept):
            yield batch if len(kept) == len(rows) else _taken(batch, kept)
    if skipped := skipped + sum(len(batch[0]) for batch in waiting):
        warnings.warn(f"blank rows, skipped and not counted: {skipped:,}", stacklevel=1)


def _blank(batch: Batch) -> Indices:
    blank = np.arange(len(batch[0]))
    for column in batch:
        if isinstance(column, list):
            is_empty = [column[row] is None or not str(column[row]).strip() for row in blank]
        else:
            cells = column.take(blank) if len(blank) < len(column) else column
            is_empty = pc.equal(pc.utf8_trim_whitespace(cells), pa.scalar(""))
        if not len(blank := blank[np.asarray(is_empty, bool)]):
            break
    return blank


def _taken(batch: Batch, rows: Indices) -> Batch:
    return [[c[row] for row in rows] if isinstance(c, list) else c.take(rows) for c in batch]
