"""How the rows of a table become features, as it was learned from training rows."""

from collections.abc import Mapping
from typing import Any

import msgspec
import numpy as np

from quasisecant._data.types import Floats, Indices, Mask
from quasisecant._encoder import kinds, wording
from quasisecant._encoder.assembly import assemble
from quasisecant._encoder.categories import Category
from quasisecant._encoder.column import Kind, Notes, Reading
from quasisecant._encoder.dates import Date
from quasisecant._encoder.numbers import Number, is_numeric
from quasisecant._encoder.request import Request
from quasisecant._encoder.texts import Text
from quasisecant._encoder.vectors import Embedding, Vector
from quasisecant._files.cells import Cells
from quasisecant._files.spelling import brief
from quasisecant._files.table import Table


class Encoding(msgspec.Struct, tag_field="kind", tag="table"):
    columns: list[Number | Category | Text | Vector | Embedding | Date]
    names: list[str]
    """All columns of the training table, in order."""
    target: str
    """Empty if it is not known."""
    header: bool
    """Whether the training table named its columns."""
    request: Request
    """The parameters that it was learned with."""
    missing_label: str | None = None
    """How the training file spelled a missing label, besides the usual ways."""
    unused: list[str] = []
    """The columns that a stored sparse model gives no weight. They are not read, and give zeros."""

    @property
    def width(self) -> int:
        return sum(column.width for column in self.columns)

    def without_weight(self, coef: Floats) -> list[str]:
        ends = np.cumsum([column.width for column in self.columns])
        pairs = zip(self.columns, np.split(coef.any(axis=0), ends[:-1]), strict=True)
        return [column.name for column, used in pairs if not used.any()]

    def transform(self, table: Table, notes: Notes, is_narrow: bool = False) -> Any:
        """In float32 if `is_narrow`."""
        if not len(table):
            raise ValueError("the table has no rows")
        notes.rows += len(table)
        return assemble(self.columns, self._cells(table, notes), len(table), notes, is_narrow)

    def _cells(self, table: Table, notes: Notes) -> list[Cells | None]:
        unused = set(self.unused)
        used = [column for column in self.columns if column.name not in unused]
        places = [table.find(column.name) for column in used]
        absent = [column for column, at in zip(used, places, strict=True) if at is None]
        omitted = {each.name for each in absent if table.is_of_records and each.learned_missing}
        spared = omitted | {each.name for each in absent if each.optional}
        if needed := [c.name for c in absent if c.name not in spared or len(absent) == len(places)]:
            advice = ". If those are not its names, see --no-header, --skip and --sep."
            raise ValueError(
                f"the columns {brief(needed)} are absent, and the table has {brief(table.names)}"
                + advice * (table.dialect.has_options and not table.is_of_records)
            )
        if len(set(places) - {None}) < len(places) - len(absent):
            raise ValueError("of the columns whose names differ only in letter case, one is absent")

        def substitute(name: str) -> Cells | None:
            if name not in omitted:
                notes.say(f"the column {name!r} is absent, so predictions go without it")
                return None
            notes.say(f"the key {name!r} is absent, and counts as a missing value")
            return Cells(name, [None] * len(table), table.dialect, table.offset)

        pairs = zip(used, places, strict=True)
        cells = (substitute(column.name) if at is None else table.cells(at) for column, at in pairs)
        return [None if column.name in unused else next(cells) for column in self.columns]

    def name_by_position(self, table: Table) -> None:
        """Give a table the training file's names. It may lack the target, or add an index."""
        own = [place for place in range(len(table.names)) if not table.is_index(place)]
        for places in range(len(table.names)), own:
            for names in self.names, [name for name in self.names if name != self.target]:
                if len(places) == len(names):
                    by_place = dict(zip(places, names, strict=True))
                    return table.rename(
                        [by_place.get(i, "index ") for i in range(len(table.names))]
                    )
        raise ValueError(
            "without a header on both sides, columns match by position; but the training "
            f"file had {len(self.names)} with its target, and this one has {len(table.names)}"
        )


def learn(
    table: Table,
    rows: Mask,
    request: Request,
    *,
    roles: Mapping[int, Kind] = {},
) -> tuple[Encoding, list[Reading]]:
    """The encoding of the masked rows, and how each column is read.

    `roles` describes the columns that are no features.
    """
    forced: dict[int, Kind] = {}
    named = {Kind.TEXT: request.text, Kind.CATEGORY: request.category, Kind.NUMBER: request.number}
    for kind, names in named.items():
        for place in map(table.require, names):
            if forced.setdefault(place, kind) != kind:
                both = f"{forced[place].value} and {kind.value}"
                raise ValueError(f"{table.names[place]!r} cannot be {both}")
    roles = {table.require(name): Kind.IGNORED for name in request.ignore} | dict(roles)

    def reading(place: int) -> Reading:
        if place in roles or (place not in forced and table.is_index(place)):
            return Reading(roles.get(place, Kind.INDEX))
        cells, kind = table.cells(place), forced.get(place)
        if kind is None and table.is_categorical(place) and is_numeric(cells):
            kind = Kind.CATEGORY
        return kinds.learn(cells, rows, kind, request)

    readings = [reading(place) for place in range(len(table.names))]
    if request.curves:
        readings = with_curves(table, rows, readings)
    columns = require_columns(table, readings)
    if request.embed is not None and not any(isinstance(each, Embedding) for each in columns):
        raise ValueError(
            "no column is read as text, so there is nothing to embed; name one as text"
        )
    if request.date_format and not any(isinstance(each, Date) and each.format for each in columns):
        raise ValueError(f"no column holds dates in the format {request.date_format!r}")
    ignored = [table.names[place] for place in sorted(roles)]
    request = msgspec.structs.replace(request, ignore=ignored)
    return Encoding(columns, list(table.names), "", True, request), readings


def require_columns(table: Table, readings: list[Reading]) -> list[Any]:
    """Those that give features."""
    if not (columns := [each.column for each in readings if each.column is not None]):
        words = wording.describe(table, readings)
        raise ValueError(
            f"no column is left to train on: {brief(words)}. Name one as text or as a category."
        )
    return columns


def with_curves(table: Table, rows: Mask | Indices, readings: list[Reading]) -> list[Reading]:
    return [
        each._replace(column=each.column and each.column.with_curve(table.cells(place), rows))
        for place, each in enumerate(readings)
    ]
