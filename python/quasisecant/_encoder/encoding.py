"""How the rows of a table become features, as it was learned from training rows."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import cache, cached_property
from itertools import accumulate, islice
from typing import Any, Self

import msgspec
import numpy as np
from numpy.typing import NDArray

from quasisecant._data.missing import MISSING_TEXTS
from quasisecant._data.types import Codes, Floats, Indices, Mask
from quasisecant._encoder import amounts, axes, dates, kinds, wording
from quasisecant._encoder.amounts import Mark, Notation
from quasisecant._encoder.assembly import TermCells, assemble
from quasisecant._encoder.categories import Category
from quasisecant._encoder.column import Column, Kind, Notes, Reading, map_all
from quasisecant._encoder.dates import Date
from quasisecant._encoder.numbers import Number, is_numeric, refuse_ambiguous
from quasisecant._encoder.request import Request
from quasisecant._encoder.terms import BoundTerm, CellFinder, Term
from quasisecant._encoder.texts import Text
from quasisecant._encoder.vectors import Embedding, Vector
from quasisecant._files.cells import Cells
from quasisecant._files.spelling import brief
from quasisecant._files.table import Table

# The columns that are asked for the decimal mark of a table.
_PROBED = 100


class Encoding(msgspec.Struct, tag_field="kind", tag="table", dict=True):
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
    """The columns that a stored sparse model gives no weight. A table may lack them."""
    terms: list[Term] = []
    """Their features follow those of the columns."""
    missing: list[str] = []
    """The marks of a missing value in training, besides `MISSING_TEXTS`."""
    weight: str | None = None
    """The column of weights in training."""

    def __post_init__(self) -> None:
        usable = {column.name: column for column in self.columns if column.has_positions}
        for axis in (axis for term in self.terms for grid in term.grids for axis in grid.axes):
            if axis.column not in usable:
                raise ValueError(f"a term rests on {axis.column!r}, which is no number or category")

    @cached_property
    def parts(self) -> list[Column | BoundTerm]:
        """The columns and then the terms, in the order of their features."""
        named = {column.name: column for column in self.columns}
        terms = (BoundTerm(term, [named[name] for name in term.columns]) for term in self.terms)
        return [*self.columns, *terms]

    @cached_property
    def _sources(self) -> list[int]:
        """The places of the columns that terms rest on."""
        names = {name for term in self.terms for name in term.columns}
        return [place for place, column in enumerate(self.columns) if column.name in names]

    @cached_property
    def _marks(self) -> frozenset[str]:
        return frozenset(self.missing)

    @cached_property
    def _unused(self) -> list[int]:
        names = set(self.unused)
        return [place for place, column in enumerate(self.columns) if column.name in names]

    @cached_property
    def _finder(self) -> CellFinder:
        return CellFinder(self.terms, [self.columns[place].name for place in self._sources])

    @property
    def width(self) -> int:
        return sum(part.width for part in self.parts)

    @cached_property
    def starts(self) -> dict[str, int]:
        """The place of each column's first feature."""
        firsts = accumulate((column.width for column in self.columns), initial=0)
        return {column.name: first for column, first in zip(self.columns, firsts, strict=False)}

    def column(self, name: str) -> Column:
        """The one that gives features under this name, in any letter case."""
        names = Table([column.name for column in self.columns], 0, lambda _: None)
        if (place := names.find(name)) is None:
            raise ValueError(
                f"{name!r} is none of the columns that give features: {brief(names.names)}"
            )
        return self.columns[place]

    def columns_of_pairs(self, pairs: Sequence[tuple[str, str]]) -> list[tuple[Column, Column]]:
        """Those of each pair that a user has named, once however often it is named."""
        distinct: dict[frozenset[str], tuple[Column, Column]] = {}
        for first, second in (map(self.column, pair) for pair in pairs):
            if unfit := [column.name for column in (first, second) if not column.has_positions]:
                raise ValueError(f"a pair needs numbers, dates or categories; {unfit[0]!r} is none")
            if first is second:
                raise ValueError(f"a pair needs two columns, and names {first.name!r} twice")
            distinct.setdefault(frozenset([first.name, second.name]), (first, second))
        return list(distinct.values())

    def with_pairs(
        self, pairs: Sequence[Sequence[Column]], table: Table, rows: Mask | Indices
    ) -> Self:
        """With all grids of these pairs, as the training `rows` fill them."""
        positions = (np.array([each.positions_in(table)[rows] for each in pair]) for pair in pairs)
        return self.with_terms(list(map(axes.named_pair, pairs, positions)))

    def with_terms(self, terms: Sequence[Term], rescaled: Sequence[Column] = ()) -> Self:
        """With these terms, and with these columns in place of those of their names."""
        named: dict[str, Any] = {column.name: column for column in rescaled}
        columns = [named.get(column.name, column) for column in self.columns]
        pairs = [term.columns for term in terms if len(term.columns) == 2]
        request = msgspec.structs.replace(self.request, pairs=pairs)
        return msgspec.structs.replace(self, columns=columns, terms=list(terms), request=request)

    def signs(self, monotone: Mapping[str, int]) -> NDArray[np.int8] | None:
        """For each feature, the sign that its weight needs for these numbers to be monotone."""
        signs = np.zeros(self.width, np.int8)
        for name, sign in monotone.items():
            if not isinstance(column := self.column(name), Number):
                raise ValueError(f"only a number can be monotone, and {name!r} is not read as one")
            first = self.starts[column.name]
            signs[first : first + column.width - column.marks_missing] = sign
        return signs if signs.any() else None

    def without_weight(self, coef: Floats) -> list[str]:
        """The columns that have none, not even in a term."""
        ends = np.cumsum([part.width for part in self.parts])
        pairs = zip(self.parts, np.split(coef.any(axis=0), ends[:-1]), strict=True)
        used = {name for part, own in pairs if own.any() for name in part.column_names}
        return [column.name for column in self.columns if column.name not in used]

    def transform(
        self, table: Table, notes: Notes, is_narrow: bool = False, reads_unused: bool = True
    ) -> Any:
        """In float32 if `is_narrow`. An `unused` column that is not read gives zeros."""
        if not len(table):
            raise ValueError("the table has no rows")
        notes.rows += len(table)
        if table.dialect.known_marks != self._marks:
            table.read_as(replace(table.dialect, known_marks=self._marks))
        cells = self._cells(table, notes)
        # A lone record that is not between semicolons has nothing to cast doubt on its points.
        has_context = len(table) > 1 or table.dialect.separator == ";"
        if has_context and not (table.dialect.decimal or table.offset):
            pairs = zip(self.columns, cells, strict=True)
            plain = [
                own for c, own in pairs if own and isinstance(c, Number) and not c.notation.decimal
            ]
            refuse_ambiguous(plain, notes)
        by_column = [notes] * len(cells)
        for place in self._unused:
            cells[place] = self._unused_cells(place, table) if reads_unused else None
            by_column[place] = Notes()  # Nothing in it can harm a prediction.
        try:
            return assemble(
                self.columns,
                cells,
                len(table),
                by_column,
                is_narrow,
                self._in_terms(cells, len(table)),
            )
        except ValueError:
            pairs = zip(self.columns, cells, strict=True)
            map_all(lambda pair: pair[1] and pair[0].features(pair[1], Notes()), pairs)
            raise

    def _in_terms(self, cells: list[Cells | None], rows: int) -> TermCells | None:
        if not self.terms:
            return None
        positions = np.full((len(self._sources), rows), np.nan)
        for own, place in zip(positions, self._sources, strict=True):
            if (given := cells[place]) is not None:
                own[:] = self.columns[place].positions(given)
        return TermCells(self._finder.features(positions), self._finder.scales, self._finder.width)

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
        cells = (substitute(c.name) if at is None else table.cells(at) for c, at in pairs)
        return [None if column.name in unused else next(cells) for column in self.columns]

    def _unused_cells(self, place: int, table: Table) -> Cells | None:
        """Those of an unused column, if the table has it and they can be read."""
        column = self.columns[place]
        try:
            if (at := table.find(column.name)) is None:
                return None
            column.features(cells := table.cells(at), Notes())
        except ValueError:
            return None
        return cells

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

    @cache
    def mark_of_table() -> Mark | None:
        places = (place for place in range(len(table.names)) if place not in roles)
        places = (place for place in places if forced.get(place, Kind.NUMBER) is Kind.NUMBER)
        return amounts.common_mark(
            map(amounts.mark_shown, map(table.cells, islice(places, _PROBED)))
        )

    def reading(place: int) -> Reading:
        if place in roles or (place not in forced and table.is_index(place)):
            return Reading(roles.get(place, Kind.INDEX))
        cells, kind = table.cells(place), forced.get(place)
        if kind is None and table.is_categorical(place) and is_numeric(cells):
            kind = Kind.CATEGORY
        return kinds.learn(cells, rows, kind, request, Kind.TARGET in roles.values(), mark_of_table)

    readings = map_all(reading, range(len(table.names)))
    _share_decimal_mark(
        [each.column for each in readings if isinstance(each.column, Number)], mark_of_table
    )
    if request.curves:
        readings = with_curves(table, rows, readings)
    columns = require_columns(table, readings)
    if request.embed is not None and not any(isinstance(each, Embedding) for each in columns):
        raise ValueError(
            "no column is read as text, so there is nothing to embed; name one as text"
        )
    if request.date_format and not (
        any(isinstance(each, Date) and each.format for each in columns)
        or any(dates.has_format(table.cells(place), request.date_format) for place in roles)
    ):
        raise ValueError(f"no column holds dates in the format {request.date_format!r}")
    ignored = [table.names[place] for place in sorted(roles)]
    request = msgspec.structs.replace(request, ignore=ignored)
    encoding = Encoding(columns, list(table.names), "", True, request)
    encoding.missing = sorted(table.dialect.marks - MISSING_TEXTS)
    return encoding.with_pairs(encoding.columns_of_pairs(request.pairs), table, rows), readings


def _share_decimal_mark(columns: list[Number], mark_of_table: Callable[[], Mark | None]) -> None:
    """Columns of whole numbers show no mark, but new data will write them as it does the others."""
    if any(column.notation.decimal for column in columns) and (mark := mark_of_table()):
        for column in columns:
            column.notation = Notation(column.notation.unit, column.notation.decimal or mark)


def require_columns(table: Table, readings: list[Reading]) -> list[Any]:
    """Those that give features."""
    if not (columns := [each.column for each in readings if each.column is not None]):
        words = wording.describe(table, readings)
        raise ValueError(
            f"no column is left to train on: {brief(words)}. Name one as text, or keep "
            "the levels of single rows with a minimum frequency of 1."
        )
    return columns


def with_curves(
    table: Table, rows: Mask | Indices, readings: list[Reading], classes: Codes | None = None
) -> list[Reading]:
    """`classes` are those of the `rows`, if they are known."""
    return [
        each._replace(
            column=each.column and each.column.with_curve(table.cells(place), rows, classes)
        )
        for place, each in enumerate(readings)
    ]
