"""Which kind of column some cells are."""

import warnings
from collections.abc import Callable

import numpy as np

from quasisecant._data.types import Mask
from quasisecant._encoder import categories, dates, levels, numbers, texts, vectors
from quasisecant._encoder.amounts import Mark
from quasisecant._encoder.column import Kind, Reading
from quasisecant._encoder.request import Request
from quasisecant._files.cells import Cells, Levels
from quasisecant._files.labels import code_beside_na

# Sentences with up to this many distinct values, such as the answers of a survey, are categories.
_MANY_LEVELS = 100


def learn(
    cells: Cells,
    rows: Mask,
    kind: Kind | None,
    request: Request,
    has_labels: bool,
    mark_of_table: Callable[[], Mark | None] = lambda: None,
) -> Reading:
    """From the cells that `rows` masks. A `kind` of None is found from them."""
    if kind is None and vectors.holds_lists(cells) and (vector := _vector(cells, rows)):
        return vector
    if kind is None and request.date_format and dates.has_format(cells, request.date_format):
        return dates.learn(cells, rows, request.date_format) or Reading(Kind.EMPTY)
    if kind is Kind.NUMBER or (kind is None and _is_plainly_numeric(cells)):
        return numbers.learn(cells, rows, mark_of_table)
    found = cells.levels if rows.all() else cells.levels.take(rows)
    if not found.present.any():
        return Reading(Kind.EMPTY)
    if kind is Kind.TEXT:
        return _text(cells.name, found, request)
    # Labels can tell later whether it matters that an id is missing.
    counts, gaps_count = levels.Counts.of(found), has_labels or kind is Kind.CATEGORY
    category = categories.learn(cells.name, counts, request.min_frequency, gaps_count)
    if category.column is not None:
        category = category._replace(distinct=int(found.present.sum()))
        if "" in found.texts and (code := code_beside_na([t for t in found.texts if len(t) == 2])):
            warnings.warn(
                f"in column {cells.name!r}, 'NA' stands among codes such as {code!r}, and is taken "
                "as missing, like the empty cells. If it is a code, spell it otherwise.",
                stacklevel=2,
            )
    if kind is Kind.CATEGORY:
        return category
    distinct, unique = counts.distinct, counts.are_mostly_unique
    if dates.holds_dates(found):
        if date := dates.learn(cells, rows):
            return date
    elif dates.holds_times(found) and (time := dates.learn(cells, rows, time_of_day=True)):
        return time
    elif distinct > 1 and numbers.is_numeric(cells):  # A constant such as $0.05 stops no fit.
        return numbers.learn(cells, rows, mark_of_table)
    elif vectors.spells_lists(found):
        if unique and not vectors.holds_lists(cells) and (vector := _vector(cells, rows)):
            return vector
    elif texts.is_running_text(found, is_mostly_unique=unique) and (
        unique or distinct > _MANY_LEVELS
    ):
        return _text(cells.name, found, request)
    return category


def _is_plainly_numeric(cells: Cells) -> bool:
    """It spares such a column the work of listing its distinct texts."""
    if numbers.seconds(cells) is not None:
        return True
    values, strays = cells.numbers
    return not strays.any() and not np.isnan(values).all()


def _text(name: str, found: Levels, request: Request) -> Reading:
    if request.embed is None:
        return texts.learn(name, found)
    return vectors.learn_embedding(name, found, request)


def _vector(cells: Cells, rows: Mask) -> Reading | None:
    try:
        return vectors.learn(cells, rows)
    except ValueError as error:
        warnings.warn(f"a column of lists is not read as vectors: {error}", stacklevel=2)
        return None
