"""The cells of one column, as texts or as numbers."""

import re
from collections.abc import Callable, Hashable, Iterable
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cache, cached_property
from numbers import Real
from typing import Any, NamedTuple, Self, TypeVar, cast
from unicodedata import normalize

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from quasisecant._data.missing import is_missing
from quasisecant._data.types import Floats, Indices, Mask
from quasisecant._files.csv_text import without_guards
from quasisecant._files.spelling import NUMBER, Dialect, as_number, spell

T = TypeVar("T")
_PROBED_TEXTS = 1000
_PLAIN_NUMBERS = {int, float, type(None)}
# Within apostrophes, SQL writes an apostrophe twice, and ARFF after a backslash.
_ESCAPED = r"''|\\'"
_QUOTED = f"^'((?:[^']|{_ESCAPED})*)'$"
# Arrow would convert a Python value anew for each column, at more cost than a short column has.
_EMPTY, _NULL = pa.scalar(""), pa.scalar(None, pa.string())


@dataclass(frozen=True)
class Levels:
    """The distinct texts of some cells, and each cell's index among them."""

    texts: list[str]
    codes: Indices
    repeats: Indices | None = None
    rows: Indices | None = None
    """In a summary of a column, how many rows each cell stands for, and the first of them."""
    marks: frozenset[str] = Dialect().marks

    @classmethod
    def of(cls, texts: Iterable[str]) -> Self:
        """Texts that differ only in their padding are one level."""
        index = dict[str, int]()
        codes = [index.setdefault(text.strip(), len(index)) for text in texts]
        return cls(list(index), np.array(codes, np.intp))

    @property
    def counts(self) -> Indices:
        return np.bincount(self.codes, self.repeats, len(self.texts)).astype(np.intp, copy=False)

    @cached_property
    def present(self) -> Mask:
        """For each text, whether it is more than a mark of a missing value."""
        return np.array([text.lower() not in self.marks for text in self.texts], dtype=bool)

    @property
    def missing(self) -> int:
        """The number of cells without a value."""
        return int(self.counts[~self.present].sum())

    @property
    def cells(self) -> NDArray[np.object_]:
        return np.array(self.texts, dtype=object)[self.codes]

    def probe(self) -> list[str]:
        """Evenly spaced ones of the texts that are present: enough to tell what a column holds."""
        places = np.flatnonzero(self.present)
        return [self.texts[i] for i in places[:: len(places) // _PROBED_TEXTS + 1]]

    def take(self, rows: Any) -> "Levels":
        """Those of some cells, without the texts that none of them has."""
        codes = self.codes[rows]
        used = np.bincount(codes, minlength=len(self.texts)) > 0
        texts = [self.texts[i] for i in np.flatnonzero(used)]
        return Levels(texts, (np.cumsum(used) - 1)[codes], marks=self.marks)

    def first_row(self, level: Any) -> int:
        """The place of a text's first cell, from 0."""
        return self.row((self.codes == level).argmax())

    def row(self, cell: Any) -> int:
        return int(cell if self.rows is None else self.rows[cell])

    def summary(self, offset: int) -> "Levels":
        """One cell for each text, of a batch that begins at this row."""
        codes, firsts = np.unique(self.codes, return_index=True)
        order = np.argsort(firsts)
        return Levels(self.texts, codes[order], self.counts[codes[order]], offset + firsts[order])

    def followed_by(self, later: "Levels") -> "Levels":
        """The summary of two summaries. Unicode forms take the spelling of the first."""
        found: dict[str, list[Any]] = {}
        for each in self, later:
            assert each.repeats is not None
            for cell, text in enumerate(each.cells):
                entry = found.setdefault(normalize("NFC", text), [text, 0, each.row(cell)])
                entry[1] += each.repeats[cell]
        texts, repeats, rows = zip(*found.values(), strict=True)
        return Levels(list(texts), np.arange(len(texts)), np.array(repeats), np.array(rows))


class Numbering(NamedTuple):
    """How messages name a row."""

    rows: Indices | None = None
    """For a sample, each row's place in the source."""
    files: tuple[tuple[int, str], ...] = ()
    """If there are several, the place at which each begins, and its name."""

    def name(self, row: int) -> str:
        row = row if self.rows is None else int(self.rows[row])
        if not self.files:
            return f"row {row + 1}"
        first, name = next(each for each in reversed(self.files) if each[0] <= row)
        return f"row {row - first + 1} of {name!r}"


_PLAIN = Numbering()


class Numbers(NamedTuple):
    values: Floats
    """NaN where a cell is missing or stray."""
    strays: Mask
    """The cells that hold something other than a plain, finite number."""


@dataclass(frozen=True)
class Cells:
    name: str
    values: Any
    """An Arrow array, or a list of Python objects of any types."""
    dialect: Dialect
    offset: int
    """The rows of the file that come before these."""
    numbering: Numbering = _PLAIN

    def place(self, row: Any) -> str:
        """A cell's place, for a message."""
        return f"{self.numbering.name(self.offset + row)}, column {self.name!r}"

    def take(self, rows: Indices) -> "Cells":
        if isinstance(self.values, list):
            return replace(self, values=[self.values[row] for row in rows])
        return replace(self, values=self.values.take(rows))

    @property
    def are_numbers(self) -> bool:
        """Whether their type is one of numbers or booleans, whatever a text may look like."""
        if isinstance(self.values, list):
            return all(
                isinstance(each, Real | np.bool_) or is_missing(each) for each in self.values
            )
        kinds = pa.types.is_integer, pa.types.is_floating, pa.types.is_boolean, pa.types.is_null
        return any(is_kind(self.values.type) for is_kind in kinds)

    def identities(self) -> Indices:
        """A number that equal cells share. Spelling numbers would take longer than reading them."""
        values, strays = self.numbers
        return self.levels.codes if strays.any() else np.unique(values, return_inverse=True)[1]

    def verbatim(self) -> Levels:
        """The texts, with any apostrophes around them."""
        if isinstance(self.values, list):
            return Levels.of(map(spell, self.values))
        values = comparable(self.values)
        nested = values.type.num_fields or isinstance(values.type, pa.BaseExtensionType)
        if nested or not len(values):
            return Levels.of(map(spell, values.to_pylist()))
        encoded = pa.chunked_array(values.dictionary_encode("encode")).combine_chunks()
        distinct = Levels.of(map(spell, encoded.dictionary.to_pylist()))
        return Levels(distinct.texts, distinct.codes[encoded.indices.to_numpy()])

    def remembered(self, key: Hashable, compute: Callable[[], T]) -> T:
        """Before Python 3.12, `cached_property` would let only one thread at a time parse."""
        if key not in (known := vars(self).setdefault("_remembered", {})):
            known[key] = compute()
        return cast(T, known[key])

    @property
    def levels(self) -> Levels:
        return self.remembered("levels", self._levels)

    @property
    def numbers(self) -> Numbers:
        return self.remembered("numbers", self._numbers)

    @property
    def are_texts(self) -> Mask:
        if isinstance(self.values, list):
            return np.array([isinstance(each, str) for each in self.values], bool)
        return np.full(len(self.values), is_text(self.values.type))

    @property
    def texts(self) -> Any:
        """Each cell's text, in an Arrow array."""
        if not isinstance(self.values, list) and is_text(self.values.type):
            texts = pc.utf8_trim_whitespace(self.values.fill_null(""))
            if not (self.dialect.separator and pc.any(pc.starts_with(texts, "'")).as_py()):
                return texts
        return pa.array(self.levels.texts, pa.large_string()).take(self.levels.codes)

    def _levels(self) -> Levels:
        levels = self.verbatim()
        if self.dialect.separator and any(text.startswith("'") for text in levels.texts):
            bare = Levels.of(without_guards([_unquoted(text) for text in levels.texts]))
            levels = Levels(bare.texts, bare.codes[levels.codes])
        return replace(levels, marks=self.dialect.marks)

    def _numbers(self) -> Numbers:
        if (values := self._plain_numbers()) is None:
            texts = self.texts
            values = floats(pc.if_else(pc.match_substring_regex(texts, f"^{NUMBER}$"), texts, None))
            missing = pc.is_in(pc.utf8_lower(texts), pa.array(list(self.dialect.marks), texts.type))
            values = np.where(np.isnan(values) & ~np.asarray(missing), np.inf, values)
        if marks := _numbers_among(self.dialect.marks):
            values = np.where(np.isin(values, marks), np.nan, values)
        if np.count_nonzero(strays := np.isinf(values)):
            values = np.where(strays, np.nan, values)
        return Numbers(values, strays)

    def _plain_numbers(self) -> Floats | None:
        """The values, if no cell needs more than a cast."""
        values = self.values
        with suppress(pa.ArrowInvalid, OverflowError):
            if isinstance(values, list):
                plain = set(map(type, values)) <= _PLAIN_NUMBERS
                return np.array(values, np.float64) if plain else None
            if is_text(values.type):
                return floats(pc.if_else(pc.equal(values, _EMPTY), _NULL, values))
            if pa.types.is_integer(values.type) or pa.types.is_float64(values.type):
                return floats(values)
            if pa.types.is_float32(values.type):
                return floats(comparable(values))
        return None


def _unquoted(text: str) -> str:
    return re.sub(_ESCAPED, "'", found[1]) if (found := re.match(_QUOTED, text)) else text


@cache
def _numbers_among(marks: frozenset[str]) -> list[float]:
    return [number for number in map(as_number, marks) if number is not None]


def is_text(kind: Any) -> bool:
    return bool(pa.types.is_string(kind) or pa.types.is_large_string(kind))


def floats(values: Any) -> Floats:
    """An Arrow array's numbers, with NaN for null."""
    return np.asarray(values.cast(pa.float64(), safe=False).to_numpy(zero_copy_only=False))


def comparable(values: Any) -> Any:
    """In a type whose Python values spell alike, whichever library made the array."""
    kind = values.type
    if is_text(kind) or pa.types.is_null(kind):
        return values.cast(pa.large_string())
    if pa.types.is_float32(kind):  # Through its text, 0.1 stays the 0.1 of a CSV file.
        return values.cast(pa.string()).cast(pa.float64())
    if pa.types.is_duration(kind):  # As a level, it is the count of units that Parquet stores.
        return values.cast(pa.int64())
    if pa.types.is_timestamp(kind):
        return values.cast(pa.timestamp("us", kind.tz and "UTC"), safe=False)
    return values
