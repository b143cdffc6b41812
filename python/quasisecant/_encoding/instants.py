"""Cells as points in time: seconds since 1970 in UTC. A time without a zone counts as UTC."""

import re
from contextlib import suppress
from datetime import UTC, datetime
from functools import lru_cache
from math import nan
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from quasisecant._readers.cells import Cells, floats

_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_DAY, _YEAR = r"\d\d?(?:st|nd|rd|th|\.)?", r"(?:\d{4}|\d\d)"
# A short year needs slashes or a month's name, or version numbers would be dates.
_DATE = re.compile(
    rf"""(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,?\s+)?
    (?P<day>
        (?P<first>\d\d?)(?:[./-](?=\d+[./-]\d{{4}})|/)(?P<second>\d\d?)[./-]{_YEAR}
      | \d{{4}}[./-]\d\d?[./-]\d\d?
      | {_DAY}[\s-]{_MONTH}[\s,-]+{_YEAR}
      | {_MONTH}\s+{_DAY},?\s+{_YEAR}
    )
    (?:[T,\s]+(?P<clock>\d\d?:\d\d[\d:.]*\s*(?:[ap]m)?\s*(?:z|utc|gmt|[+-][\d:]+)?))?""",
    re.IGNORECASE | re.VERBOSE | re.ASCII,
)
_ISO = re.compile(r"\d{4}-\d\d-\d\d")
_EPOCH = datetime(1970, 1, 1)


def typed(cells: Cells) -> NDArray[np.float64] | None:
    """The instants of a column whose type is a date or a timestamp, with NaN for null."""
    kind: Any = getattr(cells.values, "type", pa.null())
    if not (pa.types.is_timestamp(kind) or pa.types.is_date(kind)):
        return None
    in_utc = cells.values.cast(pa.timestamp("us", getattr(kind, "tz", None)), safe=False)
    return floats(in_utc.cast(pa.int64())) / 1e6


def is_date(text: str) -> bool:
    return bool(_DATE.fullmatch(text))


def orders(text: str) -> set[bool] | None:
    """The values of `day_first` under which it is a date. None if they make no difference."""
    found = _DATE.fullmatch(text)
    if not found or not found["first"] or int(found["first"]) == int(found["second"]):
        return None
    return {
        order for order, month in ((True, "second"), (False, "first")) if int(found[month]) < 13
    }


def instant(text: str, day_first: bool | None) -> float:
    """NaN if it is no date in this order. Without an order, only a date that shows its own is."""
    if _ISO.match(text):
        with suppress(ValueError):
            return _seconds(datetime.fromisoformat(text))
    if not (found := _DATE.fullmatch(text)):
        return nan
    possible = orders(text)
    if possible is not None and day_first is not None:
        possible &= {day_first}
    if possible is not None and len(possible) != 1:
        return nan
    day = _parsed(found["day"], possible == {True})
    return day + _parsed(found["clock"], False) if found["clock"] else day


@lru_cache(maxsize=1 << 17)
def _parsed(part: str, day_first: bool) -> float:
    """A day, or a time of the first day. Parsed apart, they repeat and are parsed seldom."""
    from dateutil import parser

    try:
        return _seconds(parser.parse(part.upper(), dayfirst=day_first, default=_EPOCH))
    except (ValueError, OverflowError):
        return nan


def _seconds(time: datetime) -> float:
    return (time if time.tzinfo else time.replace(tzinfo=UTC)).timestamp()
