"""How a query finds a cell's level, with no more than SQL's LOWER and REPLACE.

`levels.level` folds the case of any script, composes accents and drops a typed export's suffix.
Databases differ in all of that. So the query replaces those letters beyond ASCII that could make a
cell one of the column's levels, and the look-up lists each level's other spellings.
"""

import sys
from collections.abc import Iterable
from functools import cache
from unicodedata import normalize

from quasisecant._encoder.categories import Category
from quasisecant._encoder.levels import level
from quasisecant._sql.dialects import Dialect

# The spellings of false and true that a database may load as booleans.
_TRUTHS = ("false", "true"), ("no", "yes"), ("f", "t"), ("n", "y")


def of_levels(column: Category, dialect: Dialect) -> dict[str, int]:
    """The place of the level that each text stands for, once its case is folded."""
    places, has_booleans = dict[str, int](), dialect.has_booleans
    for key, place in column.offsets.items():
        for own in [key] if key else dialect.marks:
            texts = own, normalize("NFD", own), f"{own}.0", f"{own} 00:00:00"
            places |= {text: place for text in texts if level(text) == level(own)}
    for truths in _TRUTHS:
        if set(column.levels) <= {"", *truths}:
            typed = zip(truths, ("false", "true") if has_booleans else "01", strict=True)
            suffixes = [""] if has_booleans else ["", ".0"]  # Beside gaps, they load as floats.
            for truth, text in typed:
                places |= {text + each: places[truth] for each in suffixes if truth in places}
    return places


def replacements(texts: Iterable[str]) -> dict[str, str]:
    """The letters beyond ASCII whose folded case is part of one of these texts, with that case."""
    joined = "\0".join(texts)
    letters = set(joined)
    return {
        letter: folded
        for letter, folded in _foldings().items()
        if folded[0] in letters and folded in joined
    }


@cache
def _foldings() -> dict[str, str]:
    letters = map(chr, range(128, sys.maxunicode + 1))
    return {letter: folded for letter in letters if (folded := letter.casefold()) != letter}
