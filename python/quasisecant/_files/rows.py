"""The rows of a sheet or a delimited file that are no data: headers, and rows of empty cells."""

import warnings
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np
import pyarrow.compute as pc

from quasisecant._data.types import Indices, Mask
from quasisecant._files.cells import Cells
from quasisecant._files.spelling import Dialect, as_number, spell
from quasisecant._files.table import Batch, Table, unnamed


def tables(batches: Iterable[Batch], header_rows: int, keeps_blank: bool) -> Iterator[Table]:
    """Under the names in the first row, and without the header's rows wherever they recur.

    If it `keeps_blank` rows, it still drops those at the end, which spreadsheets leave behind.
    """
    header, names, waiting, skipped = list[list[str]](), list[str](), list[Batch](), 0
    for batch in batches:
        is_filled, is_data = ~_equal(batch, [""] * len(batch)), np.ones(len(batch[0]), bool)
        for row in np.flatnonzero(is_filled)[: header_rows - len(header)].tolist():
            header.append([cell_text(column, row) for column in batch])
            is_data[: row + 1] = False
        if len(header) < header_rows:
            continue
        skipped += int(is_data.sum())
        # A row of data may well equal a header of one name, or of numbers.
        if header and len(batch) > 1 and None in map(as_number, header[0]):
            may_follow = np.ones(len(is_data), bool)
            for cells in header:
                is_data &= ~(repeats := _equal(batch, cells) & may_follow)
                may_follow = np.append(True, repeats[:-1])
        rows = np.flatnonzero(is_data & (is_filled | keeps_blank))
        end = np.flatnonzero(is_filled[rows]).max(initial=-1) + 1
        ready, waiting = ([*waiting, _taken(batch, rows[:end])], []) if end else ([], waiting)
        if end < len(rows):
            waiting.append(_taken(batch, rows[end:]))
        if not names:
            first = header[0] if header else list(map(unnamed, range(len(batch))))
            names = Cells("", first, Dialect(separator=","), 0).levels.cells.tolist()
        for each in ready:
            skipped -= len(each[0])
            yield Table(names, len(each[0]), each.__getitem__)
    if skipped:
        message = f"rows that are blank or repeat the header, skipped and not counted: {skipped:,}"
        warnings.warn(message, stacklevel=1)


def cell_text(column: Any, row: int) -> str:
    return spell(column[row] if isinstance(column, list) else column[row].as_py()).strip()


def _equal(batch: Batch, texts: Sequence[str]) -> Mask:
    """Which rows hold these texts."""
    rows = np.arange(len(batch[0]))
    for column, text in zip(batch, texts, strict=True):
        if isinstance(column, list):
            is_equal = [cell_text(column, row) == text for row in rows.tolist()]
        else:
            cells = column.take(rows) if len(rows) < len(column) else column
            is_equal = pc.equal(pc.utf8_trim_whitespace(cells), text)
        if not len(rows := rows[np.asarray(is_equal, bool)]):
            break
    return np.bincount(rows, minlength=len(batch[0])) > 0


def _taken(batch: Batch, rows: Indices) -> Batch:
    if len(rows) == len(batch[0]):
        return batch
    return [[c[row] for row in rows] if isinstance(c, list) else c.take(rows) for c in batch]
