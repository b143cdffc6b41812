"""Numbers as people write them: with a currency, a unit or a percent sign, and in groups of digits.

One pattern describes them all. Training finds a column's `Notation`, which fills in that pattern.
"""

import re
from collections import Counter
from collections.abc import Iterable
from functools import cache
from typing import Literal

import msgspec
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from quasisecant._files.cells import Cells, Numbers, floats
from quasisecant._files.spelling import brief

Mark = Literal[".", ","]
Unit = tuple[str, ...]

_SPACE, _SIGN = " \u00a0\u2009\u202f", "+\u2212\u2013-"
_SYMBOL = "$\u00a2-\u00a5\u058f\u060b\u09f3\u0e3f\u17db\u20a0-\u20c0\ufdfc\uff04\uffe0-\uffe6"
# Letters before a number mostly make it a code, such as V57 or "INV 42". These are currencies.
_CURRENCY = (
    f"[A-Z]{{0,3}}[{_SYMBOL}]|[A-Z]{{3}}(?= [0-9.,']+[.,][0-9]{{2}}$)|(?:Rs|Rp|RM|kr|Fr)\\.?"
    "|USD|EUR|GBP|JPY|CHF|CAD|AUD|NZD|CNY|HKD|SGD|INR|KRW|SEK|NOK|DKK|PLN|CZK|HUF|TRY|RUB|UAH|BRL"
    "|MXN|ARS|CLP|COP|ZAR|NGN|KES|EGP|AED|SAR|ILS|THB|IDR|MYR|PHP|VND|PKR|BDT|TWD"
)
_LETTER = r"[^\W\d_]"
_BEFORE = f"{_CURRENCY}|%"
_AFTER = rf"(?!(?:st|nd|rd|th)$)(?:{_LETTER}|[{_SYMBOL}%‰°/])(?:{_LETTER}|[{_SYMBOL}/.]){{0,11}}"
# Up to this many distinct values are as well left a category, if they are no plain amounts.
_FEW_VALUES = 31
# More units than this are parts of codes or of addresses, as in "1234 AB".
_MOST_UNITS = 10
# The distinct texts that tell a notation, and the share of them that must fit a decimal mark.
_PROBED, _MOST = 1000, 0.9


class Notation(msgspec.Struct, frozen=True, omit_defaults=True):
    unit: Unit = ()
    """What stands before or after the digits. With "%", a cell counts hundredths."""
    decimal: Mark | None = None
    """If given, the other of the two marks may group the digits. Else it is a point."""


PLAIN = Notation()


def _group_marks(decimal: Mark | None) -> str:
    return _SPACE + "'’" + {None: "", ".": ",", ",": "."}[decimal]


def _pattern(before: str, after: str, decimal: Mark | None) -> str:
    """Digits come in threes, or in India's pairs. A loss may be (5) or 5-, as in accounts."""
    group, point = f"[{_group_marks(decimal)}]", f"[{decimal or '.'}]"
    pair, three = f"(?:{group}[0-9]{{2}})", f"(?:{group}[0-9]{{3}})"
    whole = f"[0-9]+|[1-9][0-9]{{0,2}}{three}+|[1-9][0-9]?{pair}+{three}"
    number = f"(?:(?:{whole})(?:{point}[0-9]*)?|{point}[0-9]+)(?:[eE][+-]?[0-9]+)?"
    lead, tail = f"(?:(?:{before})[{_SPACE}]*)?", f"(?:[{_SPACE}]*(?:{after}))?"
    forms = (
        f"[{_SIGN}][{_SPACE}]*{lead}{number}{tail}",
        f"{lead}[{_SIGN}]?{number}{tail}",
        f"{lead}{number}{tail}-",
        rf"\({lead}{number}{tail}\)",
        rf"{lead}\({number}\){tail}",
    )
    return f"^(?:{'|'.join(forms)})$"


@cache
def _any_amount(decimal: Mark) -> re.Pattern[str]:
    return re.compile(_pattern(_BEFORE, _AFTER, decimal))


def _fitting_marks(text: str) -> set[Mark]:
    marks: list[Mark] = [".", ","]
    return {mark for mark in marks if _any_amount(mark).match(text)}


def unit_of(text: str) -> Unit | None:
    """None if the text is no amount. A plural counts as its singular."""
    if not _fitting_marks(text):
        return None
    before = re.match(f"[({_SPACE}{_SIGN}]*({_BEFORE})", text)
    after = re.search(f"[0-9][.,)]?[{_SPACE}]*({_AFTER})[-)]?$", text)
    return tuple(re.sub("(?<=..)s$", "", found[1]) for found in (before, after) if found)


def _probe(cells: Cells) -> list[str]:
    texts = [cells.levels.texts[i] for i in np.flatnonzero(cells.levels.present)]
    return texts[:: len(texts) // _PROBED + 1]


def _units(cells: Cells) -> tuple[dict[Unit, str], Counter[Unit | None]]:
    """An example of each unit, and the distinct texts that have each. A zero needs none."""
    units = {text: unit_of(text) for text in _probe(cells) if not re.fullmatch("0[.,]?0*", text)}
    examples = {unit: text for text, unit in units.items() if unit is not None}
    return examples, Counter(units.values())


def have_units(cells: Cells) -> bool:
    """Whether most of a column's distinct texts are amounts with a unit, and not names or codes."""
    examples, counts = _units(cells)
    if 2 * (counts[None] + counts[()]) >= counts.total() or len(examples) > _MOST_UNITS:
        return False
    if counts.total() <= _FEW_VALUES:  # Such as "4G" and "5G"; or "1 year" and "10+ years".
        return len(counts) == 1 and not any(map(str.isalnum, examples.values()))
    seats = [text for text in examples.values() if re.fullmatch("[0-9]+[A-Z]", text)]
    return len(seats) < 2 or {text[-1] for text in seats} <= set("KMB")


def unit_in(cells: Cells) -> Unit:
    """The one unit of a column that `have_units`. A bare number may stand among a currency's."""
    examples, counts = _units(cells)
    unit = max(filter(None, examples), key=counts.__getitem__)
    is_currency = len(unit) == 1 and bool(re.fullmatch(_CURRENCY, unit[0]))
    if others := [
        text for own, text in examples.items() if own != unit and (own or not is_currency)
    ]:
        raise ValueError(
            f"column {cells.name!r} mixes units, as in {brief(examples[unit])} and "
            f"{brief(others[0])}. Convert them to one, or read the column as a category."
        )
    return unit


def mark_shown(cells: Cells) -> Mark | None:
    """The decimal mark that a column's texts need, as 0.5 and 1.234,5 do, if they tell."""
    fitting = [_fitting_marks(text) for text in _probe(cells.take(np.flatnonzero(cells.are_texts)))]
    if sum(map(bool, fitting)) < _MOST * len(fitting):
        return None
    votes = Counter(mark for marks in fitting if len(marks) == 1 for mark in marks)
    return votes.most_common(1)[0][0] if votes else None


def common_mark(marks: Iterable[Mark | None]) -> Mark | None:
    """That of some columns, if those that have one agree."""
    distinct = set(filter(None, marks))
    return distinct.pop() if len(distinct) == 1 else None


def ambiguous_cell(cells: Cells) -> int | None:
    """The first row whose number depends on the decimal mark, as 1,234 does, and may fit either."""
    values, strays = cells.numbers
    if not strays.any():  # Most columns of plain numbers are cleared without a look at their texts.
        fractions = np.abs(values[values % 1 > 0])
        if not len(fractions) or fractions.min() < 1 or (np.round(fractions, 3) != fractions).any():
            return None
    has_mark = np.asarray(pc.match_substring_regex(cells.texts, "[0-9][.,][0-9]")) & cells.are_texts
    rows = np.flatnonzero(has_mark)[:_PROBED]
    texts = cells.texts.take(rows).to_pylist()
    return next(
        (int(r) for r, t in zip(rows, texts, strict=True) if len(_fitting_marks(t)) > 1), None
    )


def read(cells: Cells, notation: Notation = PLAIN) -> Numbers:
    """A mark that the user gives now comes before that of training."""
    decimal = cells.dialect.decimal or notation.decimal
    plain, is_percent = cells.numbers, "%" in notation.unit
    if decimal != "," and not is_percent and not plain.strays.any():
        return plain
    if decimal is None and not is_percent and mark_shown(cells) == ".":
        decimal = "."  # Training saw no groups of digits, and these cells show what commas mean.
    return cells.remembered((notation.unit, decimal), lambda: _read(cells, notation.unit, decimal))


def _read(cells: Cells, unit: Unit, decimal: Mark | None) -> Numbers:
    (values, strays), texts = cells.numbers, cells.texts
    named = "|".join(re.escape(each) + "s?" * (len(each) > 1) for each in unit) or "$^"
    fits = pc.match_substring_regex(texts, _pattern(named, named, decimal))
    edge = f"[({_SPACE}{_SIGN}]*"
    others = f"^{edge}(?:{named})?{edge}|[^0-9]+$|[{_group_marks(decimal)}]"
    digits = pc.replace_substring(
        pc.replace_substring_regex(texts, others, ""), decimal or ".", "."
    )
    if "%" in unit:  # Without its sign, a text might be a fraction or a percentage.
        fits = pc.and_(fits, pc.match_substring_regex(texts, "^[^eE]*%[^eE]*$|^0[.,]?0*$"))
        digits = pc.binary_join_element_wise(digits, *pa.array(["e-2", ""], digits.type))
    is_negative = np.asarray(pc.match_substring_regex(texts, "^[^0-9]*[(\u2212\u2013-]|-$"))
    found = floats(pc.if_else(fits, digits, None)) * np.where(is_negative, -1, 1)
    is_written = cells.are_texts & (strays | ~np.isnan(values))
    is_read = np.isfinite(found)
    values = np.where(is_written, np.where(is_read, found, np.nan), values)
    return Numbers(values, np.where(is_written, ~is_read, strays))
