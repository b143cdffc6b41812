"""Marks that tie an answer to the content of its row, and that a spreadsheet leaves alone.

A mark has a part for each of some cells of the row: a tag of the column's name, and a hash of the
cell. Together those cells tell the row from every other that is not its copy. The data may gain or
move columns, or change its format. A renamed column is found by its cells.
"""

import re
import zlib
from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import cache
from typing import Any

import numpy as np

from quasisecant import _migrations
from quasisecant._data.types import Indices, Mask
from quasisecant._encoder.levels import level
from quasisecant._encoder.vectors import holds_lists
from quasisecant._files.spelling import as_number
from quasisecant._files.table import Table

COLUMN = "fingerprint"
# A mark has at least this many parts, so that it also tells its row from those of other data.
_FEWEST = 3
# A prefix keeps a mark from looking like a number or a date. With each go the hexadecimal digits of
# a tag.
_PREFIX = "r"
_TAG = {_PREFIX: 4, _migrations.UNNAMED_PREFIX: _migrations.UNNAMED_TAG_DIGITS}
_HASH = 6
_LONG_ID = re.compile(r"[1-9][0-9]{12,}(\.0)?")


def of(table: Table, features: Sequence[int], rows: Indices, among: Indices) -> list[str]:
    """Marks that tell each of the rows from the others `among` which it stands.

    A column that is no feature enters only the marks of rows whose features it has to tell apart.
    """
    hashes = {column: _hashes(table, column, rows) for column in features}
    best = sorted(hashes, key=lambda column: -len(set(hashes[column])))
    others = [column for column in range(len(table.names)) if column not in hashes]
    needed = dict(_separating(table, best + others, rows, among))
    marks = np.full(len(rows), _PREFIX, object)
    for column in dict.fromkeys([*best[:_FEWEST], *needed]):
        own = slice(None) if column in hashes else needed[column]
        parts = [_tag(table.names[column]) + each for each in _hashes(table, column, rows[own])]
        marks[own] += np.array(parts, object)
    return list(marks)


def _separating(
    table: Table, columns: list[int], rows: Indices, alike: Indices
) -> Iterator[tuple[int, Mask]]:
    """Each column that tells some of the rows from others that no earlier one does, and which."""
    kinds, copies = np.zeros(len(alike), np.intp), np.full(len(rows), len(alike))
    for column in columns:
        if (copies == 1).all():
            return
        if holds_lists(table.cells(column).take(rows)):  # It would take long to spell them all.
            yield column, copies > 1
            continue
        cells = table.cells(column).take(alike).levels
        codes = np.unique([_hash(text) for text in cells.texts], return_inverse=True)[1][
            cells.codes
        ]
        kinds = np.unique(kinds * len(codes) + codes, return_inverse=True)[1]
        own = kinds[np.searchsorted(alike, rows)]
        before, copies = copies, np.bincount(kinds)[own]
        if (copies < before).any():
            yield column, copies < before
        remaining = np.isin(kinds, own)
        alike, kinds = alike[remaining], kinds[remaining]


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
    found = cache(lambda column, exact: _hashes(table, column, rows, exact))
    for (_, tag), hashes in expected.items():
        is_new = len(tag) == _TAG[_PREFIX]
        named = [column for column, each in enumerate(tags) if each == tag]
        columns = named or [column for column, each in enumerate(tags) if each not in used]
        misses = [
            [i for i, each in hashes.items() if each != found(at, is_new)[i]] for at in columns
        ]
        fitting = [at for at, missed in zip(columns, misses, strict=True) if not missed]
        # If unlike columns could be the renamed one, a fit may be chance.
        if not named and is_new and not _are_copies(table, fitting):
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


def _hashes(table: Table, column: int, rows: Indices, exact: bool = True) -> list[str]:
    cells = table.cells(column).take(rows).levels
    hashes = [_hash(text, exact) for text in cells.texts]
    return [hashes[code] for code in cells.codes]


def _hash(text: str, exact: bool = True) -> str:
    """Numbers count to 12 digits. If `exact`, a longer whole one is an id, and counts in full."""
    number = None if exact and _LONG_ID.fullmatch(text) else as_number(text)
    plain = " ".join(level(text).split()) if number is None else f"{number:.12g}"
    return f"{zlib.crc32(plain.encode(errors='replace')):08x}"[:_HASH]
