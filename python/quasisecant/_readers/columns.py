"""Whether a column holds numbers, categories or ids, and the features that it then gives.

A column gives each row one entry: a value, and the offset of the feature that holds it.
"""

import re
import unicodedata
import warnings
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from quasisecant._readers.cells import MISSING, Levels, brief
from quasisecant._readers.table import Table

Entries = tuple[NDArray[np.float64], NDArray[Any]]

# What people write for a number: grouped digits, either decimal mark, a currency, a percentage.
# With the semicolon, it covers numbers that were split at their decimal commas.
_NUMBER_LIKE = re.compile(r"[-+−–(]*[$€£¥]?\s?-?[.,]?\d[\d\s.,;'’_]*([eE][-+]?\d+)?[%$€£¥)-]?")
# What a typed export appends to a whole number or a date.
_SUFFIX = re.compile(r"(-?[0-9]+)\.0|([0-9]{4}-[0-9]{2}-[0-9]{2}) 00:00:00")
# Text is an id if it has more levels than the first count, and fewer cells each than the second.
_ID_RULES = (2, 2), (100, 5)
# A larger share of values that training never saw is worth a warning.
_MANY = 0.05
# So is a number this many training ranges outside that range: a total, or another unit.
_FAR = 10


@dataclass(frozen=True)
class Number:
    """A standardised number. A missing one counts as the mean, and may have its own feature."""

    name: str
    mean: float
    scale: float
    minimum: float
    maximum: float
    marks_missing: bool

    def __post_init__(self) -> None:
        sizes = [self.mean, self.scale, self.minimum, self.maximum]
        if not (np.isfinite(sizes).all() and self.scale > 0):
            raise ValueError(f"the numbers of column {self.name!r} have no finite, positive scale")

    @property
    def width(self) -> int:
        return 1 + self.marks_missing

    def entries(self, table: Table, column: int) -> Entries:
        values = numbers(table, column)
        missing = np.isnan(values)
        if not self.marks_missing and missing.mean() > _MANY:
            _warn(self.name, missing.mean(), "are missing, and in training none was")
        reach = _FAR * (self.maximum - self.minimum)
        if (
            reach
            and (far := (values < self.minimum - reach) | (values > self.maximum + reach)).any()
        ):
            warnings.warn(
                f"row {far.argmax() + 1}, column {self.name!r}: {values[far.argmax()]:g} is far "
                f"outside the training range, {self.minimum:g} to {self.maximum:g}. "
                f"Such rows: {far.sum():,}",
                stacklevel=2,
            )
        standard = (values - self.mean) / self.scale
        return np.where(missing, float(self.marks_missing), standard), missing & self.marks_missing


@dataclass(frozen=True)
class Category:
    """A 0/1 feature for each level. A level is a cell as `_level` normalises it."""

    name: str
    levels: list[str]

    @property
    def width(self) -> int:
        return len(self.levels)

    def entries(self, table: Table, column: int) -> Entries:
        cells, index = table.levels(column), {key: i for i, key in enumerate(self.levels)}
        offsets = np.array([index.get(_level(text), -1) for text in cells.texts])[cells.codes]
        unseen = offsets < 0
        if unseen.mean() > _MANY:
            example = brief(cells.texts[cells.codes[unseen.argmax()]])
            _warn(self.name, unseen.mean(), f"hold categories unseen in training, like {example}")
        return (~unseen).astype(np.float64), np.maximum(offsets, 0)


Column = Number | Category
KINDS: dict[str, type[Column]] = {"number": Number, "category": Category}


def learn(table: Table, column: int, rows: Any, category: bool) -> tuple[Column | None, str]:
    """How to read a column, or None to leave it out, and the same in words.

    `rows` masks the training rows, and `category` overrides the rule.
    """
    name = table.names[column]
    values, others = table.numbers(column)
    if not category and _is_numeric(values, others):
        return _number(name, _without_strays(table, column, values, others)[rows])
    cells = others if np.isnan(values).all() else table.levels(column)
    counts = np.bincount(cells.codes[rows], minlength=len(cells.texts))
    levels = sorted({_level(cells.texts[i]) for i in np.flatnonzero(counts)})
    spellings = counts[cells.present]
    filled, distinct = spellings.sum(), len(levels) - ("" in levels)
    if not filled:
        return None, "left out: empty"
    if not category and any(distinct > max(few, filled / each) for few, each in _ID_RULES):
        return None, f"left out: an id or free text, with {distinct:,} values in {filled:,} cells"
    words = f"category, {distinct:,} level{'s' * (distinct > 1)}" + _missing(counts.sum() - filled)
    if distinct < np.count_nonzero(spellings):
        words += ", spellings merged"
    return Category(name, levels), words


def numbers(table: Table, column: int) -> NDArray[np.float64]:
    """The numbers of a column, with NaN for a missing one. Any other cell is an error."""
    return _without_strays(table, column, *table.numbers(column))


def _is_numeric(values: NDArray[np.float64], others: Levels) -> bool:
    """Whether most of the filled cells, or most of the distinct values, look like numbers."""
    parsed, present = values[~np.isnan(values)], others.present
    if not present.any():
        return len(parsed) > 0
    alike = np.array([bool(_NUMBER_LIKE.fullmatch(text)) for text in others.texts])
    words = present & ~alike
    by_cell = len(parsed) + others.counts[alike].sum() > others.counts[words].sum()
    return bool(by_cell or len(np.unique(parsed)) + alike.sum() > words.sum())


def _without_strays(
    table: Table, column: int, values: NDArray[np.float64], others: Levels
) -> NDArray[np.float64]:
    strays = np.flatnonzero(others.present[others.codes])
    if not len(strays):
        return values
    row, text = np.flatnonzero(np.isnan(values))[strays[0]], others.texts[others.codes[strays[0]]]
    mark = "," if table.decimal == "." else "."
    if ";" in text:
        advice = "If ';' is the separator, give --sep ';'. Else train with --category or --ignore."
    elif re.search(rf"\d[{mark}]\d", text):
        advice = (
            f"If {mark!r} is the decimal mark, give --decimal {mark!r}. Digits may not be grouped."
        )
    else:
        advice = "Correct or empty the cell, or train with --category or --ignore for the column."
    if text == table.names[column] or (row == 0 and len(strays) == 1):
        advice += " If the row is a header, see --header and --skip."
    more = f" (one of {len(strays):,} such cells)" * (len(strays) > 1)
    raise ValueError(
        f"row {row + 1}, column {table.names[column]!r}: {brief(text)} is not a number{more}. "
        + advice
    )


def _number(name: str, values: NDArray[np.float64]) -> tuple[Column | None, str]:
    known = values[~np.isnan(values)]
    if not len(known):
        return None, "left out: empty"
    low, high = float(known.min()), float(known.max())
    constant = low == high
    with np.errstate(all="ignore"):
        mean, scale = (known[0], 1.0) if constant else (known.mean(), known.std())
    words = "number" + ", constant" * constant + _missing(len(values) - len(known))
    if len(known) > 2 and (np.diff(known) == 1).all():
        words += "; it counts the rows, so --ignore it if it is an id"
    return Number(name, float(mean), float(scale), low, high, len(known) < len(values)), words


def _level(text: str) -> str:
    """Stored models hold these, so a change here needs a new format version."""
    if text.lower() in MISSING:
        return ""
    if typed := _SUFFIX.fullmatch(text):
        return typed[1] or typed[2]
    return unicodedata.normalize("NFC", text.casefold())


def _missing(count: int) -> str:
    return f", {count:,} missing" if count else ""


def _warn(name: str, share: float, what: str) -> None:
    warnings.warn(f"in column {name!r}, {share:.1%} of the rows {what}", stacklevel=2)
