"""Columns of dates and times, as a trend and their cycles."""

import warnings
from collections import Counter
from collections.abc import Callable
from itertools import pairwise
from math import isnan
from typing import Annotated, ClassVar, Literal, Self

import msgspec
import numpy as np
from numpy.typing import NDArray

from quasisecant._data.scale import mean_and_scale
from quasisecant._data.types import Codes, Floats, Indices, Mask
from quasisecant._encoder import instants
from quasisecant._encoder.column import Column, Effects, Entry, Features, Kind, Notes, Reading
from quasisecant._encoder.curves import Curve
from quasisecant._files.cells import Cells, Levels
from quasisecant._files.spelling import brief

Cycle = Literal["month", "weekday", "hour"]
PHASES: dict[Cycle, list[str]] = {
    "month": ["Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec"],
    "weekday": ["Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun"],
    "hour": [f"{hour:02}" for hour in range(24)],
}
# The share of the distinct texts that must be dates. The others count as missing, with a warning.
_MOST = 0.9
# Dates in the other order are slips if they are at most this share of those that show their order.
# More would mean that the dates which do not show it are mixed too.
_SLIPS = 0.05
_DAY = 86_400
# Two-digit years are placed so that the latest is no later than this. Outside the range, they may
# well be of another century.
_LAST_YEAR, _SURE_YEARS = 2049, (1970, 2035)
_ISO = "write dates as 2024-03-01, or as 2024-03-01 14:30+01:00"


class Date(Column, tag="date"):
    """The standardised time, and a 0/1 feature for each phase of a cycle. Missing sets none."""

    mean: float
    scale: Annotated[float, msgspec.Meta(gt=0)]
    cycles: list[Cycle]
    day_first: bool | None
    first_year: int = instants.FIRST_YEAR
    """The first of the hundred years that a year of two digits may be."""
    format: str | None = None
    time_of_day: bool = False
    """Whether the cells have no day, and count the seconds since midnight."""
    curve: Curve | None = None
    is_strict: bool = False
    """Whether training saw only dates, so that rows which mostly hold other things are refused."""
    zoning: instants.Zoning | None = None
    """That of training, if the hour has features."""

    has_positions: ClassVar[bool] = True

    @property
    def _trend_width(self) -> int:
        return self.curve.steps if self.curve else 1

    @property
    def is_curved(self) -> bool:
        return self.curve is not None

    @property
    def width(self) -> int:
        return self._trend_width + sum(len(PHASES[cycle]) for cycle in self.cycles)

    @property
    def stored(self) -> int:
        return (self.curve.stored if self.curve else 1) + len(self.cycles)

    def feature_names(self) -> list[str]:
        phases = (f"{cycle}={phase}" for cycle in self.cycles for phase in PHASES[cycle])
        trend = ["trend"]
        if self.curve:
            trend = [
                f"trend from {a} to {b}" for a, b in pairwise(map(self.spelled, self.curve.knots))
            ]
        return [f"{self.name}: {part}" for part in (*trend, *phases)]

    def reason_names(self) -> list[str]:
        trend = [f"{self.name}: trend"] * self._trend_width
        return trend + self.feature_names()[self._trend_width :]

    def spelled(self, position: float) -> str:
        day, _, time = str(np.datetime64(int(position), "s")).partition("T")
        return time if self.time_of_day else f"{day} {time}".removesuffix(" 00:00:00")

    def with_curve(self, cells: Cells, rows: Mask | Indices, classes: Codes | None) -> Self:
        seconds = self.read(cells, self.day_first)[0]
        return msgspec.structs.replace(self, curve=Curve.of(seconds, rows, classes))

    def rescaled(self, factor: float) -> Self:
        return msgspec.structs.replace(self, curve=self.curve and self.curve.rescaled(factor))

    def _moments(self, weights: Floats) -> Floats:
        """The mean and the variance of the effect. A cycle's phases count as equally common."""
        ends = np.cumsum([self._trend_width, *(len(PHASES[cycle]) for cycle in self.cycles)])
        trend, *cycles = np.split(weights, ends[:-1])
        of_trend = self.curve.moments(trend) if self.curve else (0, trend[0] ** 2)
        return np.asarray(np.sum([of_trend, *((each.mean(), each.var()) for each in cycles)], 0))

    def mean_effect(self, weights: Floats) -> float:
        return float(self._moments(weights)[0])

    def variance(self, weights: Floats) -> float:
        return float(self._moments(weights)[1])

    def in_own_units(self, weights: Floats) -> Effects:
        """The unit of the trend is a day, counted from 1970."""
        names, phases = self.feature_names(), weights[self._trend_width :]
        if self.curve:
            knots = [f"{self.name}: trend={self.spelled(knot)}" for knot in self.curve.knots]
            effects, days = (
                np.concatenate([self.curve.heights(weights), phases]),
                [k / _DAY for k in self.curve.knots],
            )
            return Effects(knots + names[self.curve.steps :], effects, effects, knots=days)
        slope = weights[0] / self.scale
        return Effects(names, weights, np.array([slope * _DAY, *phases]), -slope * self.mean)

    @property
    def support(self) -> tuple[Floats, Floats] | None:
        return self.curve.support if self.curve else None

    def positions(self, cells: Cells) -> Floats:
        given = cells.dialect.day_first
        return self.read(cells, self.day_first if given is None else given)[0]

    def features(self, cells: Cells, notes: Notes) -> Features:
        given = cells.dialect.day_first
        seconds, strays = self.read(cells, self.day_first if given is None else given)
        fault = ""
        if strays.any():
            text = cells.levels.texts[cells.levels.codes[row := strays.argmax()]]
            cause = "is no date"
            if instants.orders(text):
                cause += f" in the known order. {_remedy(cells)}"
            notes.each(cells, strays, "stray", f"{brief(text)} counts as missing, since it {cause}")
            fault = f"{cells.place(row)}: {brief(text)} {cause}"
        if self.is_strict:
            filled = len(seconds) - np.count_nonzero(np.isnan(seconds) & ~strays)
            notes.refuse_if_most(cells.name, int(filled), int(np.count_nonzero(strays)), fault)
        if self.is_strict and strays.any() and given is None and self.day_first is None:
            self._refuse_unordered(cells, strays, notes)
        if self.zoning and {self.zoning, instants.zoning(cells)} == {"none", "local"}:
            notes.say(
                f"the times of column {self.name!r} have a time zone either here or in training, "
                "but not in both. Those without one count as UTC, so the hours may be shifted"
            )
        known = ~np.isnan(seconds)
        self.note_gaps(cells, ~known & ~strays, notes)
        block = self.curve.features(seconds, self.width) if self.curve else None
        seconds = np.where(known, seconds, self.mean)
        entries: list[Entry] = [((seconds - self.mean) / self.scale, 0)]
        first = self._trend_width
        for cycle in self.cycles:
            entries.append((known.astype(np.float64), first + _phase(cycle, seconds)))
            first += len(PHASES[cycle])
        if block is None:
            return entries
        for values, offsets in entries[1:]:
            block[np.arange(len(block)), offsets] = values
        return block

    def _refuse_unordered(self, cells: Cells, strays: Mask, notes: Notes) -> None:
        """Training had no dates such as 01/02/2024, so a third of such a file would be missing."""
        for text in cells.levels.take(strays).texts:
            if instants.orders(text):
                place = cells.place(cells.levels.first_row(cells.levels.texts.index(text)))
                cause = f"could be day-first or month-first. {_remedy(cells)}"
                return notes.refuse(f"{place}: {brief(text)} {cause}")

    def read(self, cells: Cells, day_first: bool | None) -> tuple[Floats, Mask]:
        """The instants, and which filled cells have none."""
        if (seconds := instants.typed(cells)) is not None:
            return seconds, np.zeros(len(seconds), bool)
        found = cells.levels
        seconds = np.array([self._instant(text, day_first) for text in found.texts])
        return seconds[found.codes], (np.isnan(seconds) & found.present)[found.codes]

    def _instant(self, text: str, day_first: bool | None) -> float:
        if self.time_of_day:
            return instants.time_of_day(text)
        if self.format and not isnan(
            found := instants.formatted(text, self.format, self.first_year)
        ):
            return found
        return instants.instant(text, day_first, self.first_year)


def _mostly(found: Levels, test: Callable[[str], bool]) -> bool:
    probed = found.probe()
    return bool(probed) and sum(map(test, probed)) >= _MOST * len(probed)


def holds_dates(found: Levels) -> bool:
    return _mostly(found, instants.is_date)


def holds_times(found: Levels) -> bool:
    """A few times of day, such as those of a timetable, are as well left categories."""
    return found.present.sum() > len(PHASES["hour"]) and _mostly(found, instants.is_time_of_day)


def has_format(cells: Cells, date_format: str) -> bool:
    def fits(text: str) -> bool:
        return not isnan(instants.formatted(text, date_format, instants.FIRST_YEAR))

    return _mostly(cells.levels, fits)


def learn(
    cells: Cells, rows: Mask, date_format: str | None = None, time_of_day: bool = False
) -> Reading | None:
    """None, with a warning, if the dates cannot be read."""
    # The first reading is in a century in which 29 February 00 exists.
    column = Date(0, 1, [], None, 2000, date_format, time_of_day, name=cells.name)
    try:
        column.day_first = None if date_format or time_of_day else _order(cells)
        seconds, strays = column.read(cells, column.day_first)
        _require_mostly_read(cells, strays)
    except _Unreadable as cause:
        warnings.warn(f"column {cells.name!r} is not read as dates: {cause}.", stacklevel=2)
        return None
    column.first_year, column.is_strict = instants.FIRST_YEAR, not strays.any()
    if instants.typed(cells) is None and not time_of_day:
        found = cells.levels
        short = np.array([instants.is_short_year(text, date_format) for text in found.texts])
        if (short := short[found.codes] & rows & ~np.isnan(seconds)).any():
            column.first_year = _first_year(cells.name, seconds[short])
            seconds = column.read(cells, column.day_first)[0]
    seconds = seconds[rows]
    if not len(known := seconds[~np.isnan(seconds)]):
        return None
    column.cycles = [cycle for cycle in PHASES if np.ptp(_phase(cycle, known))]
    column.zoning = instants.zoning(cells) if "hour" in column.cycles else None
    column.mean, column.scale = mean_and_scale(known)
    column.usual_gaps = round(1 - len(known) / len(seconds), 3)
    return Reading(Kind.TIME if time_of_day else Kind.DATE, column, len(seconds) - len(known))


def _first_year(name: str, seconds: Floats) -> int:
    """The century of two-digit years that keeps these together, and has them in its middle."""
    years = (
        np.unique(seconds.astype("datetime64[s]").astype("datetime64[Y]").astype(int) + 1970) % 100
    )
    pauses = np.diff(years := np.unique(years), append=years[0] + 100)
    last = int(_LAST_YEAR - (_LAST_YEAR - years[pauses.argmax()]) % 100)
    first = last - (100 - int(pauses.max()))
    if not (first >= _SURE_YEARS[0] and last <= _SURE_YEARS[1]):
        warnings.warn(
            f"the two-digit years of column {name!r} are read as {first} to {last}. If that is the "
            "wrong century, write them with four digits.",
            stacklevel=2,
        )
    return first - (int(pauses.max()) - 1) // 2


class _Unreadable(Exception):
    """Why a column of dates has no instants, and what to do."""


def _order(cells: Cells) -> bool | None:
    """Whether the day is first, as given or as the cells show it. None if no cell depends on it."""
    if cells.dialect.day_first is not None or instants.typed(cells) is not None:
        return cells.dialect.day_first
    # For each set of orders that some cell allows, the first such cell.
    texts = cells.levels.texts
    examples = {
        frozenset(orders): text for text in texts[::-1] if (orders := instants.orders(text))
    }
    if not examples:
        return None
    shown = [order for order in examples if len(order) == 1]
    if len(shown) == 2:
        counts = Counter(frozenset(instants.orders(text) or ()) for text in texts)
        rarer, commoner = sorted(shown, key=counts.__getitem__)
        shown = [commoner] if counts[rarer] <= _SLIPS * counts[commoner] else shown
    if len(shown) != 1:
        cause = "differ in their order" if shown else "could be day-first or month-first"
    elif True in shown[0] and instants.may_start_with_year(texts):
        cause = "could start with its day or its year"
    else:
        return True in shown[0]
    clash = " and ".join(brief(examples[order]) for order in shown or examples)
    raise _Unreadable(f"{clash} {cause}. {_remedy(cells)}")


def _require_mostly_read(cells: Cells, strays: Mask) -> None:
    if strays.any():
        unread = cells.levels.take(strays).texts
        if 2 * len(unread) > cells.levels.present.sum():
            cause = "is in another order" if instants.orders(unread[0]) else "is no known time"
            raise _Unreadable(f"{brief(unread[0])} {cause}; {_ISO}")


def _remedy(cells: Cells) -> str:
    if cells.dialect.has_options:
        return f"Give --date-order day-first or month-first, or {_ISO}"
    return f"Convert the column to datetimes, or {_ISO}"


def _phase(cycle: Cycle, seconds: Floats) -> NDArray[np.int64]:
    hours = (seconds // 3600).astype(np.int64)
    if cycle == "month":
        return hours.astype("datetime64[h]").astype("datetime64[M]").astype(np.int64) % 12
    return hours % 24 if cycle == "hour" else (hours // 24 + 3) % 7  # 1970 began on a Thursday.
