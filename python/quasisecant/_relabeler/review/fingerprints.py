"""Marks that tie an answer to the content of its row, and that a spreadsheet leaves alone.

A mark has a part for each of a few of the row's cells: a tag of the column, and a hash of the cell.
The parts with one tag must all be found in one column, but that may be any column. So the data may
gain, move or rename columns, or change its format.
"""

import zlib
from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import numpy as np

from quasisecant._data.types import Indices, Mask
from quasisecant._encoder.categories import level
from quasisecant._files.spelling import as_number
from quasisecant._files.table import Table

COLUMN = "fingerprint"
_CELLS = 3
# The hexadecimal digits of a part.
_TAG, _HASH = 2, 6
# It keeps a mark from looking like a number or a date.
_PREFIX = "q"


def of(table: Table, columns: Sequence[int], rows: Indices) -> list[str]:
    """From those of the columns that tell the rows apart best."""
    parts = [
        [f"{column % 16**_TAG:0{_TAG}x}{each}" for each in _hashes(table, column, rows)]
        for column in columns
    ]
    best = sorted(parts, key=lambda of_column: -len(set(of_column)))[:_CELLS]
    return [_PREFIX + "".join(each[row] for each in best) for row in range(len(rows))]


def match(marks: Sequence[str] | Any, table: Table, rows: Indices) -> Mask:
    """An empty mark, as on a row that a person has added, matches."""
    # For each tag, at each place in a mark: the hash that each answer expects.
    expected: dict[tuple[int, str], dict[int, str]] = defaultdict(dict)
    for answer, mark in enumerate(marks):
        for start in range(len(_PREFIX), len(mark), _TAG + _HASH):
            part = mark[start : start + _TAG + _HASH].lower()
            expected[start, part[:_TAG]][answer] = part[_TAG:]
    # The answers that the best column so far does not bear out.
    misses = {tag: list(hashes) for tag, hashes in expected.items()}
    for column in range(len(table.names)):
        if not any(misses.values()):
            break
        found = _hashes(table, column, rows)
        for tag, hashes in expected.items():
            here = [answer for answer, each in hashes.items() if each != found[answer]]
            misses[tag] = min(misses[tag], here, key=len)
    return ~np.isin(np.arange(len(rows)), [each for some in misses.values() for each in some])


def _hashes(table: Table, column: int, rows: Indices) -> list[str]:
    cells = table.cells(column).take(rows).levels
    hashes = [_hash(text) for text in cells.texts]
    return [hashes[code] for code in cells.codes]


def _hash(text: str) -> str:
    number = as_number(text)
    plain = " ".join(level(text).split()) if number is None else f"{number:.12g}"
    return f"{zlib.crc32(plain.encode(errors='replace')):08x}"[:_HASH]
