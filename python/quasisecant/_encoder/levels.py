"""The level that a cell of a category stands for, and how many rows each level has."""

import re
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from quasisecant._data.missing import MISSING_TEXTS
from quasisecant._data.types import Indices
from quasisecant._files.cells import Cells, Levels, is_text
from quasisecant._files.spelling import folded

# What a typed export appends to a whole number or a date.
_SUFFIX = re.compile(r"(-?[0-9]+)\.0|([0-9]{4}-[0-9]{2}-[0-9]{2}) 00:00:00")
# The level of a text is its lower case, unless it is padded, quoted, beyond ASCII, or has a suffix.
_UNUSUAL = r"^[ ']|[^ -~]|( |\.0|:00)$"


def level(text: str) -> str:
    """Stored models hold these, so a change here needs a new format version."""
    if text.lower() in MISSING_TEXTS:
        return ""
    if typed := _SUFFIX.fullmatch(text):
        return typed[1] or typed[2]
    return folded(text)


def levels_of(cells: Cells) -> tuple[Any, Indices]:
    """The `level` of each distinct text, as an Arrow array; and each cell's place in that.

    Arrow does the usual texts, so a column of many levels costs few calls of Python.
    """
    values = cells.values
    if isinstance(values, list) or not (is_text(values.type) or pa.types.is_integer(values.type)):
        return _each_level(cells.levels), cells.levels.codes
    encoded = pa.chunked_array(values.dictionary_encode("encode")).combine_chunks()
    texts = encoded.dictionary.cast(pa.large_string()).fill_null("")
    keys = pc.ascii_lower(texts)
    if (unusual := are_unusual(keys, cells.dialect.marks)).true_count:
        found = replace(cells, values=texts.filter(unusual)).levels
        keys = pc.replace_with_mask(keys, unusual, _each_level(found).take(found.codes))
    return keys, encoded.indices.to_numpy()


def are_unusual(texts: Any, marks: frozenset[str] = MISSING_TEXTS) -> Any:
    """Which of these lower-case texts may stand for another level than they spell."""
    is_mark = pc.is_in(texts, pa.array(list(marks), pa.large_string()))
    return pc.or_(pc.match_substring_regex(texts, _UNUSUAL), is_mark)


def each_level(found: Levels) -> list[str]:
    """A mark such as -999 is also missing where a typed export has made it -999.0."""
    pairs = zip(map(level, found.texts), found.present, strict=True)
    return [key if is_present and key not in found.marks else "" for key, is_present in pairs]


def _each_level(found: Levels) -> Any:
    return pa.array(each_level(found), pa.large_string())


class Counts(NamedTuple):
    levels: Any
    """An Arrow array of distinct levels. The empty one is that of missing values."""
    rows: Indices
    total: int
    """All rows, with those of any levels that were dropped."""

    @classmethod
    def of(cls, found: Levels) -> Self:
        return cls.merged([cls(_each_level(found), found.counts, len(found.codes))])

    @classmethod
    def merged(cls, parts: Sequence[Self]) -> Self:
        """Levels may repeat in the parts."""
        encoded = pa.concat_arrays([part.levels for part in parts]).dictionary_encode()
        rows = np.bincount(encoded.indices, np.concatenate([part.rows for part in parts]))
        return cls(encoded.dictionary, rows.astype(np.intp), sum(part.total for part in parts))

    @property
    def missing(self) -> int:
        return int(self.rows[np.asarray(pc.equal(self.levels, ""), bool)].sum())

    @property
    def distinct(self) -> int:
        """Without the missing level."""
        return len(self.levels) - bool(self.missing)

    @property
    def are_mostly_unique(self) -> bool:
        """Whether most filled cells have a level of their own, as most new cells then will."""
        singles = np.count_nonzero(self.rows == 1) - (self.missing == 1)
        return bool(self.distinct > 2 and 2 * singles > self.total - self.missing)

    def among(self, places: Indices) -> Self:
        return self._replace(levels=self.levels.take(places), rows=self.rows[places])
