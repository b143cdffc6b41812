"""Marks that tie an answer to the content of its row, and that a spreadsheet leaves alone.

A mark joins short hashes of a few of the row's cells. It matches a row that has cells with all of
those hashes, in any columns, so the data may gain or rename columns, or change its format.
"""

import zlib
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from quasisecant._encoding.categories import level
from quasisecant._readers.spelling import as_number
from quasisecant._readers.table import Table

COLUMN = "fingerprint"
_CELLS, _DIGITS = 3, 6
# It keeps a mark from looking like a number or a date.
_PREFIX = "q"


def of(table: Table, columns: Sequence[int], rows: NDArray[np.intp]) -> list[str]:
    """From those of the columns that tell the rows apart best."""
    hashes = sorted((_hashes(table, each, rows) for each in columns), key=lambda h: -len(set(h)))
    return [_PREFIX + "".join(each[row] for each in hashes[:_CELLS]) for row in range(len(rows))]


def match(marks: Sequence[str] | Any, table: Table, rows: NDArray[np.intp]) -> NDArray[np.bool_]:
    """An empty mark, as on a row that a person has added, matches."""
    unseen = [
        {mark[start : start + _DIGITS].lower() for start in range(len(_PREFIX), len(mark), _DIGITS)}
        for mark in marks
    ]
    for column in range(len(table.names)):
        if not any(unseen):
            break
        for wanted, found in zip(unseen, _hashes(table, column, rows), strict=True):
            wanted.discard(found)
    return np.array([not wanted for wanted in unseen], bool)


def _hashes(table: Table, column: int, rows: NDArray[np.intp]) -> list[str]:
    cells = table.cells(column).take(rows).levels
    hashes = [_hash(text) for text in cells.texts]
    return [hashes[code] for code in cells.codes]


def _hash(text: str) -> str:
    number = as_number(text)
    plain = " ".join(level(text).split()) if number is None else f"{number:.12g}"
    return f"{zlib.crc32(plain.encode(errors='replace')):08x}"[:_DIGITS]
