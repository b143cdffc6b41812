"""Columns of numbers."""

import re
from collections.abc import Callable
from datetime import timedelta
from functools import cached_property
from itertools import chain, pairwise
from math import isfinite
from typing import ClassVar, Self

import msgspec
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from quasisecant._data.digits import rounded_outward
from quasisecant._data.missing import is_missing
from quasisecant._data.scale import mean_and_scale, usual_values
from quasisecant._data.types import Codes, Floats, Indices, Mask
from quasisecant._encoder import amounts
from quasisecant._encoder.amounts import PLAIN, Mark, Notation
from quasisecant._encoder.column import FEWEST_ROWS, Column, Effects, Features, Kind, Notes, Reading
from quasisecant._encoder.curves import Curve, ends
from quasisecant._files.cells import Cells
from quasisecant._files.spelling import brief

# What people write for a number: grouped digits, either decimal mark, a currency, a percentage.
# With the semicolon, it covers numbers that were split at their decimal commas.
_NUMBER_LIKE = re.compile(
    r"['\u200e\u200f]?[-+−–(]*[$€£¥]?\s?-?[.,]?\d[\d\s.,;'’_]*([eE][-+]?\d+)?([%$€£¥)+–-]|[/:]-)?"
)
# A version or an address has several points, and they do not group thousands.
_VERSION = re.compile(r"(?![1-9]\d{0,2}(\.\d{3})+$)\d+(\.\d+){2,}")
# A column with a larger share of those holds no numbers. With less, they are slips.
_VERSIONS = 0.1
# A code such as V57, "PC 17599" or "K1A 0B1". If several stand among numbers, all are codes.
_CODE = re.compile(r"[a-z]\d[\d.]*|[A-Z][^a-z$€£¥]*\d[^a-z]*")
# They must be so many, and such a share of the distinct values. Fewer are marks such as ERR1.
_ENOUGH_CODES = (2, 0.1), (5, 0.01)
# A number this many training ranges outside that range may be a total, or in another unit.
_FAR = 10
# A lone word in so early a row may be the header, below a title.
_TITLE_ROWS = 5
# So many whole numbers among decimals may be marks or caps, such as 999 and 100.
_MOST_MARKS = 2


class Number(Column, tag="number"):
    """A standardised number, or a curve. A missing one is 0 in either, and may set a feature."""

    mean: float
    scale: float
    minimum: float
    maximum: float
    marks_missing: bool
    duration: bool = False
    """Whether it counts the seconds of durations, whatever unit they come in."""
    curve: Curve | None = None
    missing_share: float = 0.0
    bounds: tuple[float, float] | None = None
    """If given, a straight line is flat beyond these values."""
    notation: Notation = PLAIN

    has_positions: ClassVar[bool] = True

    def __post_init__(self) -> None:
        sizes = self.mean, self.scale, self.minimum, self.maximum
        if not (all(map(isfinite, sizes)) and self.scale > 0):
            raise ValueError(f"the numbers of column {self.name!r} have no finite, positive scale")
        if self.bounds and not self.bounds[0] <= self.bounds[1]:
            raise ValueError(f"the bounds of column {self.name!r} are not in order")

    @property
    def _value_width(self) -> int:
        return self.curve.steps if self.curve else 1

    @cached_property
    def width(self) -> int:
        return self._value_width + self.marks_missing

    @property
    def stored(self) -> int:
        return self.curve.stored if self.curve else 1

    @property
    def is_curved(self) -> bool:
        return self.curve is not None

    @property
    def learned_missing(self) -> bool:
        return self.marks_missing

    def feature_names(self) -> list[str]:
        names = [self.name]
        if self.curve:
            names = [
                f"{self.name}: {_spelled(low)} to {_spelled(high)}"
                for low, high in pairwise(self.curve.knots)
            ]
        return [*names, f"{self.name} is missing"][: self.width]

    def reason_names(self) -> list[str]:
        return [self.name] * self._value_width + self.feature_names()[self._value_width :]

    def with_curve(self, cells: Cells, rows: Mask | Indices, classes: Codes | None) -> Self:
        return msgspec.structs.replace(self, curve=Curve.of(self.values(cells), rows, classes))

    def rescaled(self, factor: float) -> Self:
        return msgspec.structs.replace(self, curve=self.curve and self.curve.rescaled(factor))

    def clipped(self, cells: Cells, rows: Indices, is_always: bool) -> Self:
        """With a line that is flat where a curve would be; or else only over extreme cells."""
        values = self.values(cells)[rows]
        if not len(values := values[~np.isnan(values)]):
            return self
        usual, has_extremes = usual_values(values, self.minimum, self.maximum)
        if not (is_always or has_extremes) or not np.ptp(usual):
            return self
        low, high = ends(usual) if is_always else (usual.min(), usual.max())
        return msgspec.structs.replace(self, bounds=rounded_outward(float(low), float(high)))

    def mean_effect(self, weights: Floats) -> float:
        known = self.curve.moments(weights)[0] if self.curve else 0.0
        return float((1 - self.missing_share) * known + self.missing_share * weights[-1])

    def variance(self, weights: Floats) -> float:
        share = self.missing_share
        known = (
            self.curve.moments(weights)[1]
            if self.curve
            else weights[0] ** 2 * (self.minimum < self.maximum)
        )
        return float((1 - share) * (known + share * weights[-1] ** 2))

    def in_own_units(self, weights: Floats) -> Effects:
        missing, own = weights[self.width - self.marks_missing :], self.feature_names()
        if self.curve:
            names = [f"{self.name}={_spelled(knot)}" for knot in self.curve.knots] + own[
                self.curve.steps :
            ]
            effects = np.concatenate([self.curve.heights(weights), missing])
            return Effects(names, effects, effects, knots=self.curve.knots)
        slope = weights[0] / self.scale
        return Effects(
            own, weights, np.array([slope, *missing + slope * self.mean]), -slope * self.mean
        )

    def values(self, cells: Cells) -> Floats:
        values = seconds(cells) if self.duration else None
        return numbers(cells, self.notation) if values is None else values

    @property
    def support(self) -> tuple[Floats, Floats] | None:
        return self.curve.support if self.curve else None

    def positions(self, cells: Cells) -> Floats:
        return self.values(cells)

    def spelled(self, position: float) -> str:
        return _spelled(position)

    def features(self, cells: Cells, notes: Notes) -> Features:
        values, reach = self.values(cells), _FAR * (self.maximum - self.minimum)
        with np.errstate(over="ignore"):  # A curve has no use for it, and a fit names an infinity.
            standard = (values - self.mean) / self.scale
        # The common case, in few calls for the sake of a single record. NaN fails the test.
        is_common = np.maximum.reduce(np.abs(standard)) * self.scale <= reach
        if self.bounds:
            standard = (values.clip(*self.bounds) - self.mean) / self.scale
        if is_common:
            return self.curve.features(values, self.width) if self.curve else [(standard, 0)]
        far = (values < self.minimum - reach) | (values > self.maximum + reach)
        if reach and far.any():
            span = f"the training range, {self.minimum:g} to {self.maximum:g}"
            notes.each(cells, far, "far", f"{values[far.argmax()]:g} is far outside {span}")
        missing = np.isnan(values)
        if not self.marks_missing:
            notes.many(cells, missing, "missing", "are missing, and in training none was")
        elif self.missing_share:  # The earliest model files lack it.
            self.note_learned_gaps(cells, missing, notes, self.missing_share)
        if self.curve:
            block = self.curve.features(values, self.width)
            block[missing, self.curve.steps :] = 1
            return block
        standard[missing] = self.marks_missing
        return [(standard, missing & self.marks_missing)]


def _spelled(knot: float) -> str:
    """In full, or the names of two close knots would be the same."""
    return repr(knot).removesuffix(".0")


def is_numeric(cells: Cells) -> bool:
    """Whether most of the filled cells, or most of the distinct values, look like numbers."""
    values, strays = cells.numbers
    parsed = values[~np.isnan(values)]
    if not strays.any():
        return len(parsed) > 0
    if amounts.have_units(cells):
        return True
    others = cells.levels.take(strays)
    versions = sum(bool(_VERSION.fullmatch(text)) for text in others.texts)
    if versions > _VERSIONS * (len(np.unique(parsed)) + len(others.texts)):
        return False
    codes = sum(bool(_CODE.fullmatch(text)) for text in others.texts)
    share = codes / (len(np.unique(parsed)) + len(others.texts))
    if 2 * codes > len(others.texts) and any(codes >= n and share >= s for n, s in _ENOUGH_CODES):
        return False
    alike = np.array([bool(_NUMBER_LIKE.fullmatch(text)) for text in others.texts])
    by_cell = len(parsed) + others.counts[alike].sum() > others.counts[~alike].sum()
    return bool(by_cell or len(np.unique(parsed)) + alike.sum() > (~alike).sum())


def _ambiguity(cells: Cells, row: int) -> str:
    advice = "Give --decimal '.' or ','" if cells.dialect.has_options else "Convert it to numbers"
    text = brief(cells.texts[row].as_py())
    return f"{cells.place(row)}: {text} is ambiguous, since its mark may group thousands. {advice}."


def refuse_ambiguous(columns: list[Cells], notes: Notes) -> None:
    """For new cells, where training gave no decimal mark to go by."""
    faults = [
        _ambiguity(cells, row)
        for cells in columns
        if (row := amounts.ambiguous_cell(cells)) is not None and _may_group_by_points(cells)
    ]
    if faults and amounts.common_mark(map(amounts.mark_shown, columns)) != ".":
        notes.refuse(faults[0])


def _may_group_by_points(cells: Cells) -> bool:
    """Whether 1.200 may well be 1200: between semicolons, or beside numbers such as 950.

    No way to print decimals gives both 1.200 and 950.
    """
    if cells.dialect.separator == ";":
        return True
    whole = cells.texts.filter(pc.match_substring_regex(cells.texts, r"^[-+]?\d{3}$")).unique()
    has_zero = pc.match_substring_regex(cells.texts, r"\.\d\d0$").true_count > 0
    return bool(has_zero and len(whole) > _MOST_MARKS)


def _notation(cells: Cells, mark_of_table: Callable[[], Mark | None]) -> Notation:
    """A column whose own cells do not show its decimal mark has that of the other columns."""
    is_plain, mark = not cells.numbers.strays.any(), cells.dialect.decimal
    unit = () if is_plain else amounts.unit_in(cells)
    if mark is None and not is_plain:
        mark = amounts.mark_shown(cells)
    if mark is None and (row := amounts.ambiguous_cell(cells)) is not None:
        mark = mark_of_table()
        # A column that seems plain is read so, unless another column has decimal commas.
        seems_plain = is_plain and not _may_group_by_points(cells)
        if mark == "," if seems_plain else mark is None:
            raise ValueError(_ambiguity(cells, row))
    return Notation(unit, mark) if unit or mark else PLAIN


def learn(cells: Cells, rows: Mask, mark_of_table: Callable[[], Mark | None]) -> Reading:
    durations = seconds(cells)
    notation = _notation(cells, mark_of_table) if durations is None else PLAIN
    values = (numbers(cells, notation) if durations is None else durations)[rows]
    if len(known := values[~np.isnan(values)]) < min(FEWEST_ROWS, len(values)):
        return Reading(Kind.EMPTY)
    low, high = rounded_outward(float(known.min()), float(known.max()))
    mean, scale = mean_and_scale(known)
    missing, duration = len(values) - len(known), durations is not None
    column = Number(mean, scale, low, high, missing > 0, duration, name=cells.name)
    column.missing_share, column.notation = missing / len(values), notation
    counts_rows = len(known) > 2 and bool((np.diff(known) == 1).all())
    return Reading(
        Kind.DURATION if duration else Kind.NUMBER, column, missing, counts_rows=counts_rows
    )


def seconds(cells: Cells) -> Floats | None:
    """Those of a column of durations, with NaN for a missing one. None for any other column."""
    values = cells.values
    if isinstance(values, list):
        filled = (each for each in values if not is_missing(each))
        if not all(isinstance(each, timedelta) for each in chain([next(filled, None)], filled)):
            return None
        return np.array([np.nan if is_missing(each) else each.total_seconds() for each in values])
    if not pa.types.is_duration(values.type):
        return None
    return np.asarray(values.to_numpy(zero_copy_only=False) / np.timedelta64(1, "s"))


def numbers(cells: Cells, notation: Notation = PLAIN) -> Floats:
    """The numbers of a column, with NaN for a missing one. Any other cell is an error."""
    values, strays = amounts.read(cells, notation)
    if not (count := int(np.count_nonzero(strays))):
        return values
    row = int(strays.argmax())
    text = cells.levels.texts[cells.levels.codes[row]]
    more = f" (one of {count:,} such cells)" * (count > 1)
    unit = f" in {' '.join(notation.unit)}" * bool(notation.unit)
    fault = f"{cells.place(row)}: {brief(text)} is not a number{unit}{more}."
    if amounts.unit_of(text) not in (None, (), notation.unit):
        raise ValueError(f"{fault} It has another unit than the column; convert it.")
    if "%" in notation.unit and amounts.unit_of(text) == ():
        raise ValueError(f"{fault} Write it with its percent sign.")
    if not cells.dialect.has_options:
        raise ValueError(f"{fault} Correct it, or fit with the column in category or ignore.")
    is_header = text == cells.name or (cells.offset + row < _TITLE_ROWS and count <= 2)
    header = " If the row is a header, see --header, --header-rows and --skip." * is_header
    raise ValueError(f"{fault} {_advice(text, cells.dialect.decimal or notation.decimal)}{header}")


def as_written(cells: Cells) -> Floats:
    """The numbers of a column that no model has learned, in the notation that its cells show."""
    return numbers(cells, _notation(cells, lambda: None))


def weights(cells: Cells, rows: Mask) -> Floats:
    """Each of these rows must have one."""
    values = as_written(cells)
    if (bad := rows & ~(values >= 0)).any():
        raise ValueError(f"{cells.place(bad.argmax())}: the weight is missing or negative")
    return values


def _advice(text: str, decimal: Mark | None) -> str:
    other = "." if decimal == "," else ","
    if ";" in text:
        return "If ';' is the separator, give --sep ';'. Else train with --category or --ignore."
    if re.search(rf"\d[{other}]\d", text):
        thousands = " If it groups thousands, give --decimal '.'." * (decimal is None)
        advice = f"If {other!r} is the decimal mark, give --decimal {other!r}.{thousands}"
        return f"{advice} If the cells are no numbers, see --category."
    return (
        "If it means a missing value, give it to --missing. Else correct the cell, or train with "
        "--category or --ignore for the column."
    )
