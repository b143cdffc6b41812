"""Columns of categories, and when a column has too many to be one."""

import re
from collections import Counter
from contextlib import suppress
from datetime import datetime
from functools import cached_property
from typing import Annotated

import msgspec
import numpy as np

from quasisecant._data.missing import MISSING_TEXTS
from quasisecant._data.types import Floats
from quasisecant._encoder.column import Column, Features, Kind, Notes, Reading
from quasisecant._files.cells import Cells, Levels
from quasisecant._files.csv_text import without_guards
from quasisecant._files.spelling import brief, folded, spell

# What a typed export appends to a whole number or a date.
_SUFFIX = re.compile(r"(-?[0-9]+)\.0|([0-9]{4}-[0-9]{2}-[0-9]{2}) 00:00:00")
_ZONED = re.compile(r"\d{4}-\d\d-\d\d [\d:.]+[+-][\d:]+")
_BYTE = re.compile(r"\\x([0-9a-f]{2})")
MANY_LEVELS = 100
# Text is an id if it has more levels than the first count, and fewer cells each than the second.
_ID_RULES = (2, 2), (MANY_LEVELS, 5)


class Category(Column, tag="category"):
    """A 0/1 feature for each level. A level is a cell as `level` normalises it."""

    levels: Annotated[list[str], msgspec.Meta(min_length=1)]
    shares: list[float] = msgspec.field(default_factory=list)
    """Each level's share of the training rows, for the column's importance."""

    def __post_init__(self) -> None:
        if len(self.shares) not in (0, len(self.levels)):
            raise ValueError(f"the levels of column {self.name!r} do not each have a share")

    def variance(self, weights: Floats) -> float:
        shares = self.shares or None
        return float(
            np.average((weights - np.average(weights, weights=shares)) ** 2, weights=shares)
        )

    @property
    def width(self) -> int:
        return len(self.levels)

    @property
    def learned_missing(self) -> bool:
        return "" in self.levels

    def feature_names(self) -> list[str]:
        return [f"{self.name}={key}" if key else f"{self.name} is missing" for key in self.levels]

    @cached_property
    def _offsets(self) -> dict[str, int]:
        offsets = {key: offset for offset, key in enumerate(self.levels)}
        # Release 0.1 stored a zoned time in its machine's zone, and cells now come in UTC.
        for key in filter(_ZONED.fullmatch, self.levels):
            with suppress(ValueError, OverflowError):
                offsets.setdefault(spell(datetime.fromisoformat(key)), offsets[key])
        # It also stored the bytes of a binary column as escapes, even if they were UTF-8.
        for key in filter(_BYTE.search, self.levels):
            raw = _BYTE.sub(lambda byte: chr(int(byte[1], 16)), key).encode("latin-1", "replace")
            offsets.setdefault(level(spell(raw)), offsets[key])
        # Up to 0.2, a cell kept the apostrophe that guards it from a spreadsheet.
        guarded = [key for key in self.levels if key.startswith("'")]
        for key, bare in zip(guarded, without_guards(guarded), strict=True):
            offsets.setdefault(bare, offsets[key])
        return offsets

    def features(self, cells: Cells, notes: Notes) -> Features:
        found = cells.levels
        known = [self._offsets.get(level(text), -1) for text in found.texts]
        offsets = np.array(known)[found.codes]
        if -1 not in known:
            return [(np.ones(len(offsets)), offsets)]
        example, unseen = brief(found.texts[known.index(-1)]), offsets < 0
        notes.many(cells, unseen, "unseen", f"hold categories unseen in training, like {example}")
        return [((~unseen).astype(np.float64), np.maximum(offsets, 0))]


def learn(name: str, found: Levels) -> Reading:
    counts = Counter[str]()
    for text, count in zip(found.texts, found.counts.tolist(), strict=True):
        counts[level(text)] += count
    levels = sorted(counts)
    shares = [float(f"{counts[each] / len(found.codes):.3g}") for each in levels]
    column = Category(levels, shares, name=name)
    return Reading(Kind.CATEGORY, column, found.missing, distinct=int(found.present.sum()))


def is_id(distinct: int, filled: int) -> bool:
    """Whether so few cells share a value that new rows will mostly have new ones."""
    return any(distinct > max(few, filled / each) for few, each in _ID_RULES)


def level(text: str) -> str:
    """Stored models hold these, so a change here needs a new format version."""
    if text.lower() in MISSING_TEXTS:
        return ""
    if typed := _SUFFIX.fullmatch(text):
        return typed[1] or typed[2]
    return folded(text)
