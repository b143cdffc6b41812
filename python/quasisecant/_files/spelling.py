"""Values as text, and what a text stands for."""

import re
import reprlib
import unicodedata
from dataclasses import dataclass
from datetime import UTC, datetime, time
from decimal import Decimal
from functools import cached_property
from typing import Any, Literal

import numpy as np

from quasisecant._data.missing import EXPORTED_MARKS, MISSING_TEXTS, is_missing

NUMBER = r"[+-]?(\d+(\.\d*)?|\.\d+)([eE][+-]?\d+)?"


@dataclass(frozen=True)
class Dialect:
    """How a file writes its values. None stands for an option that was not given."""

    decimal: Literal[".", ","] | None = None
    day_first: bool | None = None
    missing: tuple[str, ...] = ()
    """The marks of a missing value that the user has added."""
    known_marks: frozenset[str] = EXPORTED_MARKS
    """Those that a model knows besides `MISSING_TEXTS`."""
    separator: str | None = None
    """That of a delimited file, where apostrophes around a whole cell are quotes."""
    has_options: bool = False
    """Whether the command line reads it, so that a message may advise its options."""

    @cached_property
    def marks(self) -> frozenset[str]:
        """All that a missing value may be, in lower case."""
        return MISSING_TEXTS | self.known_marks | {mark.strip().lower() for mark in self.missing}


def spell(value: Any) -> str:
    """The text of a cell. Stored models hold such texts as levels, so the spelling is fixed."""
    if isinstance(value, str):
        # JSON can hold half of a surrogate pair, which UTF-8 and so Arrow cannot.
        return value if value.isascii() else value.encode(errors="backslashreplace").decode()
    if isinstance(value, bool | np.bool_):
        return "true" if value else "false"
    if isinstance(value, list | tuple | np.ndarray):
        return f"[{', '.join(map(spell, value))}]"
    if isinstance(value, bytes):
        return value.decode(errors="backslashreplace")
    if is_missing(value):
        return ""
    if isinstance(value, np.datetime64):
        value = value.astype("datetime64[us]").item()
    if isinstance(value, datetime):
        utc = value.astimezone(UTC) if value.tzinfo else value
        fraction = f".{utc.microsecond:06}".rstrip("0.")
        return f"{utc.date()} {utc:%H:%M:%S}{fraction}{'+00' if value.tzinfo else ''}"
    if isinstance(value, time) and value.microsecond:
        return f"{value:%H:%M:%S.%f}".rstrip("0")
    return f"{value:f}" if isinstance(value, Decimal) else str(value)


def folded(text: str) -> str:
    """What all spellings of a level, a label or an answer share. Stored models rest on it."""
    return unicodedata.normalize("NFC", text.casefold())


def as_number(text: str) -> float | None:
    """The value of a label or a name that is a plain number."""
    return float(text) if re.fullmatch(NUMBER, text, re.ASCII) else None


def brief(value: Any) -> str:
    """A user's text, or a list of them, cut to a length that suits a message."""
    short = reprlib.Repr()
    short.maxlist, short.maxstring = 25, 80
    return short.repr(value)
