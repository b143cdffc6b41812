"""The shape that the commands give each column, so that no cell can drag a fit."""

from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from quasisecant._data.types import Codes, Indices
from quasisecant._encoder import evidence
from quasisecant._encoder.categories import Category
from quasisecant._encoder.column import Kind, Reading
from quasisecant._encoder.dates import Date
from quasisecant._encoder.encoding import Encoding, require_columns, with_curves
from quasisecant._encoder.estimator import Encoder, encoder_of
from quasisecant._encoder.numbers import Number
from quasisecant._files.table import Table

# A curve has a dozen weights. The numbers get curves while there is about a row for each weight,
# and while a sample can fit them in seconds.
_ROWS_FOR_CURVE, _MOST_CURVES = 10, 200


class Learned(NamedTuple):
    """How the columns of a table are read, with every number still a straight line."""

    encoding: Encoding
    readings: list[Reading]
    table: Table
    rows: Indices
    """Those of `table` that set the knots, each about as often as its weight says."""
    classes: Codes
    """Those of these rows, from 0. Rows without a label have one of their own."""
    counts: Indices | None
    """If the weights count the observations that were summed into each row, those counts."""
    unit: float | None
    """And then the weight of one observation."""

    @property
    def kinds(self) -> tuple[list[Kind], bool]:
        """What each column is read as, and whether the weights are read as counts."""
        return [reading.kind for reading in self.readings], self.counts is not None

    def shaped(self, curves: bool | None) -> tuple[Encoder, list[Reading]]:
        readings, has_curves = _shaped(self, list(map(self._unless_id, self.readings)), curves)
        request = replace(self.encoding.request, curves=has_curves)
        columns = require_columns(self.table, readings)
        return encoder_of(replace(self.encoding, columns=columns, request=request)), readings

    def _unless_id(self, reading: Reading) -> Reading:
        """A category whose rows are mostly rare is an id, unless the labels follow its levels."""
        column, named = reading.column, self.encoding.request.category
        if not isinstance(column, Category) or not self.classes.any():
            return reading
        if column.rare_share < 0.5 and column.levels != [""]:
            return reading
        if self.table.require(column.name) in map(self.table.require, named):
            return reading
        levels = column.positions_in(self.table)[self.rows]
        if evidence.of_levels_alone(levels, self.classes) > evidence.LEAST:
            return reading
        filled = len(self.table) - reading.missing
        return Reading(Kind.ID, filled=filled, distinct=len(column.levels) + reading.pooled)


def _shaped(
    learned: Learned, readings: list[Reading], curves: bool | None
) -> tuple[list[Reading], bool]:
    """The readings with curves through these rows or with clipped lines, and whether with curves.

    If `curves` is None, too many numbers get lines that are flat where a curve would be. Lines that
    were asked for are flat only over extreme cells.
    """
    table, rows = learned.table, learned.rows
    places = [i for i, each in enumerate(readings) if isinstance(each.column, Number | Date)]
    is_open = curves is None
    if is_open:
        most = min(len(np.unique(rows)) / _ROWS_FOR_CURVE, _MOST_CURVES)
        curves = sum(_can_bend(table, place, readings[place]) for place in places) <= most
    if curves:
        return with_curves(table, rows, readings, learned.classes), bool(places)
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
    return bool(((np.fmin.reduce(values) < values) & (values < np.fmax.reduce(values))).any())
