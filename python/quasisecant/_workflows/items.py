"""Tables in which several rows are about one item, as crowd platforms export them."""

import warnings
from collections.abc import Collection, Sequence

import numpy as np

from quasisecant._data.types import Indices, Mask
from quasisecant._encoder.column import Kind, Reading
from quasisecant._encoder.numbers import Number
from quasisecant._files.cells import Cells, Levels
from quasisecant._files.table import Table

# A column that differs from its item's first row in a larger share of the others describes votes.
# If there are more items than others, the share is of the items.
_OF_VOTES = 0.1
# What a column of items looks like: the fewest values, their least mean number of rows, and the
# most rows of any.
_FEWEST_ITEMS, _VOTES = 20, (1.5, 30)
# The most columns that are tried as one, and the most rows that this looks at.
_PROBED, _PROBED_ROWS = 30, 20_000


def complete(cells: Cells, role: str, rows: Mask | bool = True) -> Levels:
    """The cells of a column in which these rows need a value."""
    found = cells.levels
    if "" in found.texts and (empty := (found.codes == found.texts.index("")) & rows).any():
        raise ValueError(f"{cells.place(empty.argmax())}: the {role} is missing")
    return found


def first_rows(levels: Levels) -> Indices:
    """For each row, the first that has its value."""
    return np.asarray(np.unique(levels.codes, return_index=True)[1][levels.codes])


def columns_of_votes(table: Table, firsts: Indices, taken: Collection[int]) -> list[int]:
    """Those such as a vote's time or id. An item's features come from its first row."""
    count, found = len(np.unique(firsts)), []
    for place in (place for place in range(len(table.names)) if place not in taken):
        levels = table.cells(place).levels
        differs = (levels.codes != levels.codes[firsts]) & levels.present[levels.codes]
        if differs.sum() > _OF_VOTES * max(count, len(firsts) - count):
            found.append(place)
        elif differs.any():
            where = table.cells(place).place(differs.argmax())
            warnings.warn(
                f"{where} differs from its item's first row, which is the one that counts",
                stacklevel=1,
            )
    return found


def warn_of_repeats(table: Table, readings: Sequence[Reading]) -> None:
    """Look for a column whose values repeat, each time with most of the features but not all.

    Exact copies of a row share a fold anyway.
    """
    places = [i for i, each in enumerate(readings) if each.column or each.kind is Kind.ID]
    places = sorted(places, key=lambda i: isinstance(readings[i].column, Number))[:_PROBED]
    rows = np.arange(min(len(table), _PROBED_ROWS))
    cells = {i: table.cells(i).take(rows) for i in places if readings[i].kind is not Kind.VECTOR}
    features = [i for i in cells if readings[i].column]
    codes = {i: own.identities() for i, own in cells.items()}
    for place, own in cells.items():
        _, firsts, counts = np.unique(codes[place], return_index=True, return_counts=True)
        # A category has some common value.
        if len(counts) < _FEWEST_ITEMS or counts.mean() < _VOTES[0] or counts.max() > _VOTES[1]:
            continue
        others = (codes[i] for i in features if i != place and codes[i].any())
        repeated = [(each == each[firsts[codes[place]]]).all() for each in others]
        is_text = readings[place].kind is Kind.TEXT
        if not all(repeated) and (is_text or np.mean(repeated) >= 0.5):
            return warnings.warn(
                f"the values of {own.name!r} repeat, as items do in a file with one row a vote. An "
                "item in several folds makes the scores too high. Give --item and --annotator, or "
                "--group.",
                stacklevel=1,
            )
