"""Marks that tie an answer to the content of its row, and that a spreadsheet leaves alone.

A mark has a part for each of some cells of the row: a tag of the column's name, and a hash of the
cell. Together those cells tell the row from every other that is not its copy. The data may gain or
move columns, or change its format. A renamed column is found by its cells.
"""

import zlib
from collections import defaultdict
from collections.abc import Sequence
from functools import cache
from typing import Any

import numpy as np

from quasisecant._data.types import Indices, Mask
from quasisecant._encoder.categories import level
from quasisecant._encoder.vectors import holds_lists
from quasisecant._files.spelling import as_number
from quasisecant._files.table import Table

COLUMN = "fingerprint"
# A mark has at least this many parts, so that it also tells its row from those of other data.
_FEWEST = 3
# A prefix keeps a mark from looking like a number or a date. With each go the hexadecimal digits of
# a tag. The tags of release 0.2 name no column.
_PREFIX, _OLD_PREFIX = "r", "q"
_TAG = {_PREFIX: 4, _OLD_PREFIX: 2}
_HASH = 6


def of(table: Table, features: Sequence[int], rows: Indices) -> list[str]:
    """The other columns come in only where rows have equal features."""
    hashes = {column: _hashes(table, column, rows) for column in features}
    best = sorted(hashes, key=lambda column: -len(set(hashes[column])))
    others = [column for column in range(len(table.names)) if column not in hashes]
    chosen = dict.fromkeys([*best[:_FEWEST], *_separating(table, best + others, rows)])
    parts = [[_tag(table.names[i]) + each for each in _hashes(table, i, rows)] for i in chosen]
    return [_PREFIX + "".join(of_row) for of_row in zip(*parts, strict=True)]


def _separating(table: Table, columns: list[int], rows: Indices) -> list[int]:
    """Those of the columns that tell one of the rows from another that no earlier column does."""
    alike, kinds, chosen = np.arange(len(table)), np.zeros(len(table), np.intp), []
    for column in columns:
        if (count := len(np.unique(kinds))) == len(alike):
            break
        if holds_lists(table.cells(column).take(rows)):  # It would take long to spell them all.
            chosen.append(column)
            continue
        cells = table.cells(column).take(alike).levels
        codes = np.unique([_hash(text) for text in cells.texts], return_inverse=True)[1][
            cells.codes
        ]
        kinds = np.unique(kinds * len(codes) + codes, return_inverse=True)[1]
        if kinds.max() + 1 > count:
            chosen.append(column)
        remaining = np.isin(kinds, kinds[np.searchsorted(alike, rows)])
        alike, kinds = alike[remaining], kinds[remaining]
    return chosen


def match(marks: Sequence[str] | Any, table: Table, rows: Indices) -> Mask:
    """An empty mark, as on a row that a person has added, matches."""
    # For each tag, at each place in a mark: the hash that each answer expects.
    expected: dict[tuple[int, str], dict[int, str]] = defaultdict(dict)
    matches = np.ones(len(rows), bool)
    for answer, mark in enumerate(map(str.lower, marks)):
        digits = _TAG.get(mark[:1], 0)
        matches[answer] = not mark or (digits > 0 and len(mark) > 1)
        for start in range(1, len(mark) if digits else 0, digits + _HASH):
            part = mark[start : start + digits + _HASH]
            expected[start, part[:digits]][answer] = part[digits:]

    tags, used = list(map(_tag, table.names)), {tag for _, tag in expected}
    found = cache(lambda column: _hashes(table, column, rows))
    for (_, tag), hashes in expected.items():
        named = [column for column, each in enumerate(tags) if each == tag]
        columns = named or [column for column, each in enumerate(tags) if each not in used]
        misses = [[i for i, each in hashes.items() if each != found(at)[i]] for at in columns]
        fitting = [at for at, missed in zip(columns, misses, strict=True) if not missed]
        # If unlike columns could be the renamed one, a fit may be chance.
        if not named and len(tag) == _TAG[_PREFIX] and not _are_copies(table, fitting):
            misses = []
        matches[min(misses, key=len, default=list(hashes))] = False
    return matches


def _are_copies(table: Table, columns: list[int]) -> bool:
    first, *others = columns or [0]
    return all(
        (table.cells(at).levels.cells == table.cells(first).levels.cells).all() for at in others
    )


def _tag(name: str) -> str:
    return _hash(name)[: _TAG[_PREFIX]]


def _hashes(table: Table, column: int, rows: Indices) -> list[str]:
    cells = table.cells(column).take(rows).levels
    hashes = [_hash(text) for text in cells.texts]
    return [hashes[code] for code in cells.codes]


def _hash(text: str) -> str:
    number = as_number(text)
    plain = " ".join(level(text).split()) if number is None else f"{number:.12g}"
    return f"{zlib.crc32(plain.encode(errors='replace')):08x}"[:_HASH]
