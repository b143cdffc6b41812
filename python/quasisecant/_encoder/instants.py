"""Cells as points in time: seconds since 1970 in UTC. A time without a zone counts as UTC."""

import re
import unicodedata
from collections.abc import Iterable
from contextlib import suppress
from datetime import UTC, datetime
from functools import cache, lru_cache
from math import isnan, nan
from typing import Any, Literal
from zoneinfo import ZoneInfo

import pyarrow as pa
from dateutil import parser

from quasisecant._data.types import Floats
from quasisecant._files.cells import Cells, floats

_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_DAY, _YEAR = r"\d\d?(?:st|nd|rd|th|\.)?", r"(?:\d{4}|\d\d)"
_CLOCK = r"\d\d?:\d\d[\d:.]*\s*(?:[ap]m)?\s*(?:z|(?:utc|gmt)?[+-][\d:]+|utc|gmt)?"
_WEEKDAY = r"(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,?\s+"
_FLAGS = re.IGNORECASE | re.VERBOSE | re.ASCII
# A short year needs slashes, a month's name or six digits, or version numbers would be dates.
_DATE = re.compile(
    rf"""(?:{_WEEKDAY})?
    (?P<day>
        (?=\d+/|\d+[.-]\d+[.-]\d{{4}}|\d\d[.-]\d\d)
        (?P<first>\d\d?)[./-](?P<second>\d\d?)[./-](?P<year>{_YEAR})
      | \d{{4}}[./-]\d\d?[./-]\d\d?
      | {_DAY}[\s/-]?{_MONTH}[\s,/-]*{_YEAR}
      | {_MONTH}\s+{_DAY},?\s+{_YEAR}
    )
    (?:[T:,\s]+(?P<clock>{_CLOCK})
        (?:\s\([^()]+\)|\s(?P<region>[a-z]+/[\w/+-]+)|\s?(?P<zone>[a-z]{{3,5}}))?
    )?""",
    _FLAGS,
)
# Spellings that are put into one of the above: C's and Twitter's, East Asia's, those with
# spaces after their points, and ISO's basic one. Then those of databases: points in the clock, as
# in Oracle and Db2; a colon or a comma before its fraction; and a zone's name beside its offset.
_RESPELLED = [
    (re.compile(pattern, _FLAGS), template)
    for pattern, template in {
        rf"{_WEEKDAY}({_MONTH}\s+\d\d?)\s+({_CLOCK}(?:\s[a-z]{{3,5}})?)\s+(\d{{4}})": r"\1 \3 \2",
        r"(\d{4})[年년]\s?(\d\d?)[月월]\s?(\d\d?)[日일](.*)": r"\1/\2/\3\4",
        r"(\d{1,4})\.\s?(\d\d?)\.\s?(\d{4}|\d\d?)\.?(\s.*|)": r"\1.\2.\3\4",
        r"(\d{4})(\d\d)(\d\d)[T\ ](\d\d):?(\d\d):?(\d\d)(.*)": r"\1-\2-\3T\4:\5:\6\7",
        r"(\d.{6,9}\d)[\ -](\d\d?)\.(\d\d)\.(\d\d)(.*)": r"\1 \2:\3:\4\5",
        r"(.*[\ T]\d\d?:\d\d:\d\d)[:,](\d+.*)": r"\1.\2",
        r"(.*:[\d.]+\ ?[+-]\d\d:?\d\d)(\ [a-z]{3,5}|\[[\w/+-]+\])": r"\1",
    }.items()
]
# A first field with so few values may be the years of a short history.
_FEW_YEARS = 8
_ISO = re.compile(r"\d{4}-\d\d-\d\d")
_TIME = re.compile(r"\d\d?:\d\d(:\d\d(\.\d+)?)?\s*([ap]m)?", _FLAGS)
_EPOCH, _SECONDS_A_DAY = datetime(1970, 1, 1), 86_400
# dateutil would take them for the machine's own zone, if that has the name.
_ZONES = {"UTC": 0, "GMT": 0}
# The first of the hundred years that two digits name, where training did not show which. Model
# files that name no year rely on this value.
FIRST_YEAR = 1976

# Times have no zone, are marked as UTC, or have some other offset.
Zoning = Literal["none", "utc", "local"]
_NAMES_OF_UTC = "UTC", "Etc/UTC", "GMT", "+00:00"
# A column's zoning is read from every so many of its probed texts.
_STRIDE = 10


def typed(cells: Cells) -> Floats | None:
    """The instants of a column whose type is a date or a timestamp, with NaN for null."""
    kind: Any = getattr(cells.values, "type", pa.null())
    if not (pa.types.is_timestamp(kind) or pa.types.is_date(kind)):
        return None
    in_utc = cells.values.cast(pa.timestamp("us", getattr(kind, "tz", None)), safe=False)
    return floats(in_utc.cast(pa.int64())) / 1e6


def zoning(cells: Cells) -> Zoning | None:
    """How the times of a column give their zone. None if they differ in that, or have no clock."""
    kind: Any = getattr(cells.values, "type", pa.null())
    if pa.types.is_timestamp(kind):
        return "none" if kind.tz is None else "utc" if kind.tz in _NAMES_OF_UTC else "local"
    found = set() if pa.types.is_date(kind) else set(map(_zoning, cells.levels.probe()[::_STRIDE]))
    found -= {None, "utc"} if "local" in found else {None}  # London is at UTC in winter.
    return found.pop() if len(found) == 1 else None


def _zoning(text: str) -> Zoning | None:
    if not ((found := _match(text)) and found["clock"]):
        return None
    if found["region"] or re.search(r"[+-][0:]*[1-9]", found["clock"]):
        return "local"
    return "utc" if re.search("[z+-]|utc|gmt", found["clock"].lower()) else "none"


def _match(text: str) -> re.Match[str] | None:
    found = _DATE.fullmatch(text := _spaced(text))
    if found and not found["zone"] and text.count(":") < 3:
        return found
    for pattern, template in _RESPELLED:
        if other := pattern.fullmatch(text):
            text = other.expand(template)
    return _DATE.fullmatch(text) or found


def _spaced(text: str) -> str:
    """With plain spaces and digits, in place of narrow and wide ones."""
    return text if text.isascii() else unicodedata.normalize("NFKC", text)


def is_time_of_day(text: str) -> bool:
    return not isnan(time_of_day(text))


def time_of_day(text: str) -> float:
    """The seconds since midnight, or NaN."""
    found = _TIME.fullmatch(_spaced(text))
    return _parsed(found[0], False, FIRST_YEAR) % _SECONDS_A_DAY if found else nan


def formatted(text: str, date_format: str, first_year: int) -> float:
    """NaN unless it is in this format of `strptime`."""
    try:
        time = datetime.strptime(_spaced(text), date_format)
        if (
            text.isdecimal() and time.strftime(date_format) != text
        ):  # It would take 199911 for 1999-1-1.
            return nan
        return _seconds(
            time.replace(year=_in_century(time.year, first_year)) if "%y" in date_format else time
        )
    except (ValueError, re.error):
        return nan


def is_short_year(text: str, date_format: str | None) -> bool:
    if date_format is not None:
        return "%y" in date_format
    return bool((found := _match(text)) and not re.search(r"\d{4}", found["day"]))


def _in_century(year: int, first_year: int) -> int:
    return first_year + (year - first_year) % 100


def is_date(text: str) -> bool:
    return _match(text) is not None and orders(text) != set()


def may_start_with_year(texts: Iterable[str]) -> bool:
    """Whether dates such as 24/03/15 vary as if the last field were the day."""
    found = [each for text in texts if (each := _match(text)) and each["first"]]
    firsts, lasts = ({int(each[field]) for each in found} for field in ("first", "year"))
    return len(firsts) <= _FEW_YEARS and len(firsts) < len(lasts) and max(lasts) <= 31


def orders(text: str) -> set[bool] | None:
    """The values of `day_first` under which it is a date. None if they make no difference."""
    found = _match(text)
    if not found or not found["first"] or int(found["first"]) == int(found["second"]) < 13:
        return None
    return {
        order for order, month in ((True, "second"), (False, "first")) if int(found[month]) < 13
    }


def instant(text: str, day_first: bool | None, first_year: int) -> float:
    """NaN if it is no date in this order. Without an order, only a date that shows its own is."""
    if _ISO.match(text):
        with suppress(ValueError):
            return _seconds(datetime.fromisoformat(text))
    # A zone's abbreviation is no offset: IST is in India, Ireland and Israel.
    if not (found := _match(text)) or found["zone"]:
        return nan
    possible = orders(text)
    if possible is not None and day_first is not None:
        possible &= {day_first}
    if possible is not None and len(possible) != 1:
        return nan
    day = _parsed(found["day"], possible == {True}, first_year)
    local = day + _parsed(found["clock"], False, FIRST_YEAR) if found["clock"] else day
    if not found["region"] or isnan(local):
        return local
    try:
        return _seconds(
            datetime.fromtimestamp(local, UTC).replace(tzinfo=ZoneInfo(found["region"]))
        )
    except (KeyError, ValueError, OSError):  # No zone has this name.
        return nan


@lru_cache(maxsize=1 << 17)
def _parsed(part: str, day_first: bool, first_year: int) -> float:
    """A day, or a time of the first day. Parsed apart, they repeat and are parsed seldom."""
    part = re.sub("(UTC|GMT)(?=[+-])", "", part.upper())  # dateutil would turn the sign around.
    try:
        return _seconds(_parser(first_year).parse(part, _EPOCH, tzinfos=_ZONES, dayfirst=day_first))
    except (ValueError, OverflowError):
        return nan


@cache
def _parser(first_year: int) -> parser.parser:
    """dateutil's own would take the century from today's date."""

    class Century(parser.parserinfo):
        def convertyear(self, year: int, century_specified: bool = False) -> int:
            return year if year > 99 or century_specified else _in_century(year, first_year)

    return parser.parser(Century())


def _seconds(time: datetime) -> float:
    return (time if time.tzinfo else time.replace(tzinfo=UTC)).timestamp()
