"""The shape that the commands give each number, so that no cell can drag a fit."""

import numpy as np

from quasisecant._data.types import Indices
from quasisecant._encoder.column import Reading
from quasisecant._encoder.dates import Date
from quasisecant._encoder.encoding import with_curves
from quasisecant._encoder.numbers import Number
from quasisecant._files.table import Table

# A curve has a dozen weights. The numbers get curves while there is about a row for each weight,
# and while a sample can fit them in seconds.
_ROWS_FOR_CURVE, _MOST_CURVES = 10, 200


def shaped(
    table: Table, rows: Indices, readings: list[Reading], curves: bool | None
) -> tuple[list[Reading], bool]:
    """The readings with curves through these rows or with clipped lines, and whether with curves.

    If `curves` is None, too many numbers get lines that are flat where a curve would be. Lines that
    were asked for are flat only over extreme cells.
    """
    places = [i for i, each in enumerate(readings) if isinstance(each.column, Number | Date)]
    is_open = curves is None
    if is_open:
        most = min(len(np.unique(rows)) / _ROWS_FOR_CURVE, _MOST_CURVES)
        curves = sum(_can_bend(table, place, readings[place]) for place in places) <= most
    if curves:
        return with_curves(table, rows, readings), bool(places)
    return [
        each._replace(column=each.column.clipped(table.cells(place), rows, is_always=is_open))
        if isinstance(each.column, Number)
        else each
        for place, each in enumerate(readings)
    ], False


def _can_bend(table: Table, place: int, reading: Reading) -> bool:
    """A flag has two values, and its curve costs no more than a line."""
    if not isinstance(column := reading.column, Number):
        return True
    values = column.values(table.cells(place))
    return bool(((column.minimum < values) & (values < column.maximum)).any())
