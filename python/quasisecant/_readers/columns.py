"""Whether a column holds numbers, categories or ids, and the features that it then gives.

A column gives each row one entry: a value, and the offset of the feature that holds it.
"""

import re
import warnings
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from quasisecant._readers.table import MISSING, Levels, Table

Entries = tuple[NDArray[np.float64], NDArray[Any]]

# What people write for a number: grouped digits, either decimal mark, a currency, a percentage.
_NUMBER_LIKE = re.compile(r"[-+−–(]*[$€£¥]?\s?-?[.,]?\d[\d\s.,'’_]*([eE][-+]?\d+)?[%$€£¥)-]?")
# A larger share of values that training never saw is worth a warning.
_MANY = 0.05


@dataclass(frozen=True)
class Number:
    """A standardised number. A missing one counts as the mean, and may have its own feature."""

    name: str
    mean: float
    scale: float
    marks_missing: bool

    def __post_init__(self) -> None:
        if not (np.isfinite([self.mean, self.scale]).all() and self.scale > 0):
            raise ValueError(f"the column {self.name!r} has no finite mean and positive scale")

    @property
    def width(self) -> int:
        return 1 + self.marks_missing

    def entries(self, table: Table, column: int) -> Entries:
        values = numbers(table, column)
        missing = np.isnan(values)
        if not self.marks_missing and missing.mean() > _MANY:
            _warn(self.name, missing.mean(), "are missing, and in training none was")
        standard = (values - self.mean) / self.scale
        return np.where(missing, float(self.marks_missing), standard), missing & self.marks_missing


@dataclass(frozen=True)
class Category:
    """A 0/1 feature for each level. Levels are case-folded, and "" stands for a missing value."""

    name: str
    levels: list[str]

    @property
    def width(self) -> int:
        return len(self.levels)

    def entries(self, table: Table, column: int) -> Entries:
        cells, index = Levels.of(table.texts(column)), {key: i for i, key in enumerate(self.levels)}
        offsets = np.array([index.get(_level(text), -1) for text in cells.texts])[cells.codes]
        unseen = offsets < 0
        if unseen.mean() > _MANY:
            example = cells.texts[cells.codes[unseen.argmax()]]
            _warn(self.name, unseen.mean(), f"hold categories unseen in training, like {example!r}")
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
    cells = Levels.of(table.texts(column)[rows])
    levels, present = sorted(set(map(_level, cells.texts))), cells.present
    filled, distinct = cells.counts[present].sum(), len(levels) - ("" in levels)
    if not filled:
        return None, "left out: empty"
    if not category and distinct > max(2, filled / 2):
        return None, f"left out: an id or free text, with {distinct:,} values in {filled:,} cells"
    words = f"category, {distinct:,} levels" + _missing(len(cells.codes) - filled)
    if distinct < present.sum():
        words += ", letter case merged"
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
    if re.search(rf"\d[{mark}]\d", text):
        advice = (
            f"If {mark!r} is the decimal mark, give --decimal {mark!r}. Digits may not be grouped."
        )
    elif text == table.names[column] or (row == 0 and len(strays) == 1):
        advice = "If that row is a header, remove it, or see --header and --skip."
    else:
        advice = "Correct or empty the cell, or train with --category or --ignore for the column."
    more = f", nor are {len(strays) - 1:,} more of its cells" * (len(strays) > 1)
    raise ValueError(
        f"row {row + 1}, column {table.names[column]!r}: {text!r} is not a number{more}. {advice}"
    )


def _number(name: str, values: NDArray[np.float64]) -> tuple[Column | None, str]:
    known = values[~np.isnan(values)]
    if not len(known):
        return None, "left out: empty"
    constant = known.min() == known.max()
    with np.errstate(over="ignore"):
        mean, scale = (known[0], 1.0) if constant else (known.mean(), known.std())
    words = "number" + ", constant" * bool(constant) + _missing(len(values) - len(known))
    if len(known) > 2 and (np.diff(known) == 1).all():
        words += "; it counts the rows, so --ignore it if it is an id"
    return Number(name, float(mean), float(scale), len(known) < len(values)), words


def _level(text: str) -> str:
    return "" if text.lower() in MISSING else text.casefold()


def _missing(count: int) -> str:
    return f", {count:,} missing" if count else ""


def _warn(name: str, share: float, what: str) -> None:
    warnings.warn(f"in column {name!r}, {share:.1%} of the rows {what}", stacklevel=2)
