"""Numbers as people write them: with a currency, a unit or a percent sign, and in groups of digits.

One pattern describes them all. Training finds a column's `Notation`, which fills in that pattern.
"""

import re
from collections import Counter, defaultdict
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

# Spaces, with the marks of direction that Hebrew and Arabic exports add; and signs.
_SPACE, _MINUS = " \u00a0\u2009\u202f\u200e\u200f", "\u2212\u2013-"
_SYMBOL = "$\u00a2-\u00a5\u058f\u060b\u09f3\u0e3f\u17db\u20a0-\u20c0\ufdfc\uff04\uffe0-\uffe6"
_CURRENCY = (
    f"[A-Za-z]{{0,3}}[{_SYMBOL}]|Rs|Rp|kr|Fr"
    "|USD|EUR|GBP|JPY|CHF|CAD|AUD|NZD|CNY|HKD|SGD|INR|KRW|SEK|NOK|DKK|PLN|CZK|HUF|TRY|RUB|UAH|BRL"
    "|MXN|ARS|CLP|COP|ZAR|NGN|KES|EGP|AED|SAR|ILS|THB|IDR|MYR|PHP|VND|PKR|BDT|TWD"
)
# With the vowel signs of India's scripts.
_LETTER = r"(?:[^\W\d_]|[\u0900-\u0963])"
_WORD = f"(?:{_LETTER}|[{_SYMBOL}%‰°]|/ ?{_LETTER})(?:{_LETTER}|[{_SYMBOL}/.]){{0,11}}"
# What may stand before the digits, and after them.
_BEFORE = f"[A-Za-z]{{0,3}}[{_SYMBOL}]|%|{_LETTER}{{1,4}}[./]?"
_AFTER = f"(?!(?:st|nd|rd|th)$){_WORD}(?: {_WORD}|(?<=m)[23])?"
_OPENING, _CLOSING = f"['({_SPACE}+{_MINUS}]*", f"[){_SPACE}+-]*"
# The units that are known as such. Other letters count as one only if a column has no others, so
# seats such as 12A and 12B, or the streets of addresses, are not taken for mixed units.
_KNOWN_UNIT = re.compile(
    f"{_CURRENCY}|(?i:[%kmbgtlsh]|[mk]g|lb|oz|[kcm]m|mi|ft|in|ml|[kmgt]b|k?wh?|°[cf]|ms|sec|min|hr"
    "|second|minute|hour|day|week|month|year)"
)
# A column of up to this many distinct values stays a category, unless all are plain amounts.
_FEW_VALUES = 31
# A column shows a decimal mark only if this share of its distinct texts are amounts.
_LEAST_SHARE = 0.9
# Digits whose one mark may be the decimal one, or may group thousands.
_EITHER_MARK = "(^|[^0-9.,])[1-9][0-9]{0,2}[.,][0-9]{3}($|[^0-9.,])"


class Notation(msgspec.Struct, frozen=True, omit_defaults=True):
    unit: Unit = ()
    """What stands before or after the digits. With "%", a cell counts hundredths."""
    decimal: Mark | None = None
    """If given, the other of the two marks may group the digits. Else it is a point."""


PLAIN = Notation()


def _group_marks(decimal: Mark | None) -> str:
    return _SPACE + "'’" + {None: "", ".": ",", ",": "."}[decimal]


def _pattern(before: str, after: str, decimal: Mark | None) -> str:
    """Digits come in threes, or in India's pairs. A loss may be (5) or 5-, but 5,- is a price."""
    group, point = f"[{_group_marks(decimal)}]", f"[{decimal or '.'}]"
    pair, three = f"(?:{group}[0-9]{{2}})", f"(?:{group}[0-9]{{3}})"
    whole = f"[0-9]+|[1-9][0-9]{{0,2}}{three}+|[1-9][0-9]?{pair}+{three}"
    fraction = f"[{decimal or '.'}/:][{_MINUS}]|{point}[0-9]*"
    number = f"(?:(?:{whole})(?:{fraction})?|{point}[0-9]+)(?:[eE][+-]?[0-9]+)?"
    lead, tail = f"(?:(?:{before})[{_SPACE}]*)?", f"(?:[{_SPACE}]*(?:{after}))?"
    forms = (
        f"[+{_MINUS}][{_SPACE}]*{lead}{number}{tail}",
        f"{lead}(?:[+{_MINUS}][{_SPACE}]*)?{number}{tail}",
        f"{lead}{number}(?:{tail}[+-]|-{tail})",
        rf"\([{_SPACE}]*{lead}{number}{tail}\)",
        rf"{lead}\({number}\){tail}",
    )
    # A spreadsheet may have put an apostrophe before a minus.
    return f"^['{_SPACE}]*(?:{'|'.join(forms)})[{_SPACE}]*$"


@cache
def _any_amount(decimal: Mark) -> re.Pattern[str]:
    return re.compile(_pattern(_BEFORE, _AFTER, decimal))


def _fitting_marks(text: str) -> set[Mark]:
    marks: list[Mark] = [".", ","]
    return {mark for mark in marks if _any_amount(mark).match(text)}


def unit_of(text: str) -> Unit | None:
    """None if the text is no amount. A plural counts as its singular."""
    if not _fitting_marks(text) or re.search(f"[0-9][.,]{_LETTER}", text):
        return None
    before = re.match(f"{_OPENING}({_BEFORE})", text)
    after = re.search(f"[0-9][.,:){_MINUS}]*[{_SPACE}]*({_AFTER}){_CLOSING}$", text)
    return tuple(re.sub(r"(?<=..)s\.?$|\.$", "", found[1]) for found in (before, after) if found)


def _has_marks(text: str) -> bool:
    return bool(re.search("[0-9][.,'][0-9]", text))


def _texts_by_unit(cells: Cells) -> dict[Unit, list[str]]:
    """Some of a column's distinct texts, if most are amounts with a unit. A zero needs none."""
    texts = [text for text in cells.levels.probe() if not re.fullmatch("0[.,]?0*", text)]
    by_unit = defaultdict(list)
    for text in texts:
        if (unit := unit_of(text)) is not None:
            by_unit[unit].append(text)
    # Letters before whole digits make a code, such as V57 or "INV 42", unless they are a currency.
    units = [
        unit
        for unit, own in by_unit.items()
        if unit
        and (
            not own[0][0].isalpha()
            or re.fullmatch(_CURRENCY, unit[0])
            or (len(own) > _FEW_VALUES and 2 * sum(map(_has_marks, own)) > len(own))
        )
    ]
    if sum(map(bool, by_unit)) > 1:
        units = [unit for unit in units if all(map(_KNOWN_UNIT.fullmatch, unit))]
    return by_unit if 2 * sum(len(by_unit[unit]) for unit in units) > len(texts) else {}


def have_units(cells: Cells) -> bool:
    """Whether a column holds amounts with units, and not names or codes."""
    by_unit = _texts_by_unit(cells)
    if (distinct := np.count_nonzero(cells.levels.present)) > _FEW_VALUES or not by_unit:
        return bool(by_unit)
    # "4G" and "5G" are names, and so are "2 years" and "10+ years". One text may be a zero.
    texts, *others = by_unit.values()
    return (
        not others
        and len(texts) + ("0" in cells.levels.texts) == distinct
        and not texts[0].isalnum()
    )


def unit_in(cells: Cells) -> Unit:
    """The one unit of a column of numbers. A bare number may stand among a currency's."""
    if not (by_unit := _texts_by_unit(cells)):
        return ()
    unit = max(filter(None, by_unit), key=lambda each: len(by_unit[each]))
    others = [texts[0] for other, texts in by_unit.items() if other not in (unit, ())]
    if len(unit) > 1 or not re.fullmatch(_CURRENCY, unit[0]):
        bare = np.flatnonzero((np.abs(cells.numbers.values) > 0) & cells.are_texts)[:1]
        others += by_unit.get((), []) + cells.texts.take(bare).to_pylist()
    if others:
        raise ValueError(
            f"column {cells.name!r} mixes units, as in {brief(by_unit[unit][0])} and "
            f"{brief(others[0])}. Convert them to one, or read the column as a category."
        )
    return unit


def mark_shown(cells: Cells) -> Mark | None:
    """The decimal mark that a column's texts need, as 0.5 and 1.234,5 do. None if none tells."""
    texts = cells.take(np.flatnonzero(cells.are_texts)).levels.probe()
    if cells.dialect.separator != ";" and all(re.fullmatch(r"\d(,\d)*", text) for text in texts):
        return None  # They may be the answers that someone has ticked.
    fitting = list(map(_fitting_marks, texts))
    if sum(map(bool, fitting)) < _LEAST_SHARE * len(fitting):
        return None
    votes = Counter(mark for marks in fitting if len(marks) == 1 for mark in marks)
    return votes.most_common(1)[0][0] if votes else None


def common_mark(marks: Iterable[Mark | None]) -> Mark | None:
    """The decimal mark of a table, if all columns that show one agree."""
    distinct = set(filter(None, marks))
    return distinct.pop() if len(distinct) == 1 else None


def ambiguous_cell(cells: Cells) -> int | None:
    """The first row that depends on the decimal mark, as 1,234 does, unless plain cells show it."""
    if not (are_texts := cells.are_texts).any():
        return None
    values, strays = cells.numbers
    # Most columns are cleared here, without a look at their texts.
    fractions = np.abs(values[(values % 1 > 0) & are_texts])
    shows_point = (fractions < 1) | (fractions >= 1000) | (np.round(fractions, 3) != fractions)
    if shows_point.any() and not strays.any():
        return None
    has_point = np.asarray(pc.match_substring(texts := cells.texts, ".")) & are_texts
    if not (strays.any() or has_point.any()):
        return None
    fits_either = np.asarray(pc.match_substring_regex(texts, _EITHER_MARK)) & are_texts
    if not strays.any() and (has_point & ~fits_either & ~np.isnan(values)).any():
        return None
    return int(fits_either.argmax()) if fits_either.any() else None


def read(cells: Cells, notation: Notation = PLAIN) -> Numbers:
    """A mark that the user gives now comes before that of training."""
    decimal = cells.dialect.decimal or notation.decimal
    plain, is_percent = cells.numbers, "%" in notation.unit
    if decimal != "," and not is_percent and not plain.strays.any():
        return plain
    return cells.remembered((notation.unit, decimal), lambda: _read(cells, notation.unit, decimal))


def _read(cells: Cells, unit: Unit, decimal: Mark | None) -> Numbers:
    (values, strays), texts = cells.numbers, cells.texts
    if decimal is None and "%" not in unit and mark_shown(cells) == ".":
        decimal = "."  # Training saw no groups of digits, and these cells show what commas mean.
    # A word may come as a plural, or with the point of an abbreviation.
    endings = (("s?" * (len(each) > 1) + r"\.?") * each[-1].isalpha() for each in unit)
    named = "|".join(map(str.__add__, map(re.escape, unit), endings)) or "$^"
    if unit:  # Accounts write a zero as a dash beside the currency.
        zero = f"^(?:{named})[{_SPACE}]*-$|^-[{_SPACE}]*(?:{named})$"
        texts = pc.replace_substring_regex(texts, zero, "0")
    fits = pc.match_substring_regex(texts, _pattern(named, named, decimal))
    ending = f"[^0-9]*(?:{named}){_CLOSING}$|[^0-9]+$"
    others = f"^{_OPENING}(?:{named})?{_OPENING}|{ending}|[{_group_marks(decimal)}]"
    digits = pc.replace_substring(
        pc.replace_substring_regex(texts, others, ""), decimal or ".", "."
    )
    if "%" in unit:  # Without its sign, a text might be a fraction or a percentage.
        fits = pc.and_(fits, pc.match_substring_regex(texts, "^[^eE]*%[^eE]*$|^0[.,]?0*$"))
        digits = pc.binary_join_element_wise(digits, *pa.array(["e-2", ""], digits.type))
    is_negative = np.asarray(
        pc.match_substring_regex(texts, f"^[^0-9]*[({_MINUS}]|[0-9]-|[^.,/:]-$")
    )
    found = floats(pc.if_else(fits, digits, None)) * np.where(is_negative, -1, 1)
    is_written = cells.are_texts & (strays | ~np.isnan(values))
    is_read = np.isfinite(found)
    values = np.where(is_written, np.where(is_read, found, np.nan), values)
    return Numbers(values, np.where(is_written, ~is_read, strays))
