"""A file or a frame as the rows that a command trains on."""

from collections.abc import Sequence
from dataclasses import astuple, dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from quasisecant._data.targets import Targets
from quasisecant._data.types import Codes, Floats, Indices, Mask, Weights
from quasisecant._encoder import encoding, numbers
from quasisecant._encoder.column import Column, Kind, Notes, Reading
from quasisecant._encoder.estimator import Encoder, encoder_of
from quasisecant._encoder.sparse import SparseEncoder
from quasisecant._files import labels, libsvm, text
from quasisecant._files import source as files
from quasisecant._files.cells import Cells, Levels
from quasisecant._files.options import Source
from quasisecant._files.spelling import brief
from quasisecant._files.table import Table
from quasisecant._relabeler.review import content
from quasisecant._workflows import answers
from quasisecant._workflows.options import ExtraLabels, Roles

# Distinct values mark an id if chance would have made this many pairs of them equal.
_COINCIDENCES = 10
_WITH_HEADER = "csv", "tsv", "excel"


@dataclass(frozen=True)
class Known:
    """What a file says of each row's class."""

    classes: NDArray[np.object_]
    y: Codes | None
    votes: dict[str, Codes]
    verified: Codes

    def take(self, rows: Any) -> "Known":
        votes = {name: codes[rows] for name, codes in self.votes.items()}
        return Known(
            self.classes, None if self.y is None else self.y[rows], votes, self.verified[rows]
        )

    @property
    def columns(self) -> list[Codes]:
        return [self.verified, *self.votes.values(), *([] if self.y is None else [self.y])]

    @property
    def labelled(self) -> Mask:
        return np.asarray(np.max(self.columns, axis=0) >= 0)


@dataclass(frozen=True)
class Training:
    """The labelled rows of a file, and how they were read."""

    X: Any
    known: Known
    weights: Weights
    rows: Indices
    """Their places in the file, from 0."""
    encoder: Encoder | SparseEncoder
    table: Table
    """The cells of all rows."""
    readings: list[Reading]
    """One for each column of the table. LIBSVM text has none."""
    unlabelled: Any
    """The features of the other rows, or None if there are none."""

    @property
    def columns(self) -> Sequence[Column]:
        return [each.column for each in self.readings if each.column is not None]

    @property
    def targets(self) -> Targets:
        """For a file that has a target and no other evidence."""
        assert self.known.y is not None
        return Targets(self.known.classes, self.known.y.astype(np.uint32))


def read(source: Source | Table, roles: Roles, extra: ExtraLabels) -> Training:
    if isinstance(source, Table):
        return _of_table(source, True, roles, extra)
    if source.kind == "libsvm":
        refuse_names(source, *astuple(roles)[:-1], extra.votes, extra.verified_column)
        return _of_libsvm(source, roles, extra)
    header = source.has_header(otherwise=True)
    table = files.table(source, header)
    if source.header is None and source.kind in _WITH_HEADER:
        files.require_header(table)
    if len(table.names) == 1:
        first = "--sheet for the sheet" if source.kind == "excel" else "--sep for the separator"
        advice = f"; give {first}, or --skip for the lines of a title"
        raise ValueError(
            f"the file reads as the one column {brief(table.names[0])}"
            + advice * (source.kind in _WITH_HEADER)
            + ", or see --encoding" * (source.kind in ("csv", "tsv"))
        )
    return _of_table(table, header, roles, extra)


def _of_libsvm(source: Source, roles: Roles, extra: ExtraLabels) -> Training:
    with text.opened(source.path, source.encoding) as stream:
        (X, spellings), base = libsvm.whole(stream)
    table = content.of_sparse(X)
    known = _known(table, libsvm.spelled(spellings), roles, extra)
    encoder = SparseEncoder(1 if base else 0)
    X = libsvm.from_base(X, base)
    X = encoder.fit(X).transform(X)
    return Training(X, known, None, np.arange(X.shape[0]), encoder, table, [], None)


def _of_table(table: Table, header: bool, roles: Roles, extra: ExtraLabels) -> Training:
    taken = _taken(table, roles, extra)
    target = next((place for place, role in taken.items() if role is Kind.TARGET), None)
    cells = None if target is None else table.cells(target).levels
    if roles.target is None and cells and not labels.present(cells, roles.classes).any():
        raise ValueError("the last column is empty; name the column of labels with --target")
    known = _known(table, cells, roles, extra)
    rows = known.labelled
    request = encoding.Request(list(roles.text), list(roles.category), [], roles.embed)
    learned, readings = encoding.learn(table, rows, request, numbers=roles.number, roles=taken)
    learned.header, learned.target = header, "" if target is None else table.names[target]
    if target is not None:
        table.require(learned.target)  # Refuses a name that two columns share.
    X = learned.transform(table, notes := Notes())
    notes.warn()
    return Training(
        X if rows.all() else X[rows],
        known.take(rows),
        None if roles.weight is None else _weights(table, table.require(roles.weight), rows),
        np.flatnonzero(rows),
        encoder_of(learned),
        table,
        readings,
        None if rows.all() else X[~rows],
    )


def _known(table: Table, target: Levels | None, roles: Roles, extra: ExtraLabels) -> Known:
    places = dict.fromkeys(map(table.require, extra.votes))
    votes = {table.names[place]: table.cells(place).levels for place in places}
    columns = [*([target] if target else []), *votes.values()]
    classes = labels.learn(columns, roles.classes)
    known = Known(
        classes,
        None if target is None else labels.numbered(target, classes),
        {name: labels.numbered(cells, classes) for name, cells in votes.items()},
        answers.read(table, classes, extra),
    )
    labels.announce_unlabelled(known.labelled, columns[0])
    if known.y is not None:
        labels.warn_of_single_rows(known.y, classes)
    return known


def _taken(table: Table, roles: Roles, extra: ExtraLabels) -> dict[int, Kind]:
    """The columns that are no features, each with its role."""
    taken = {table.require(name): Kind.IGNORED for name in roles.ignore}
    named: dict[int, Kind] = {}
    for role, names in {
        Kind.WEIGHT: [roles.weight],
        Kind.VOTES: extra.votes,
        Kind.VERIFIED: [extra.verified_column],
    }.items():
        for place in (table.require(name) for name in names if name is not None):
            if named.setdefault(place, role) != role:
                both = f"{named[place].value} and {role.value}"
                raise ValueError(f"{table.names[place]!r} cannot be {both}")
    taken |= named
    if roles.target is not None or not extra.votes:
        given = roles.target
        target = _last_column(table, named) if given is None else table.require(given)
        if target in taken:
            raise ValueError(
                f"{table.names[target]!r} is the target; name the labels with --target"
            )
        taken[target] = Kind.TARGET
    forced = set(map(table.require, [*roles.text, *roles.category, *roles.number]))
    first = next((i for i in range(len(table.names)) if not table.is_index(i)), 0)
    features = [place for place in range(first, len(table.names)) if place not in taken]
    is_free = features[:1] == [first] and first not in forced
    if is_free and features[1:] and _numbers_the_rows(table.cells(first)):
        taken[first] = Kind.ROW_NUMBER
    return taken


def _last_column(table: Table, named: dict[int, Kind]) -> int:
    """Passing over an index, verified classes, and what a separator at the end of lines leaves."""

    def is_spare(place: int) -> bool:
        empty = table.is_nameless(place) and table.cells(place).levels.texts == [""]
        return empty or table.is_index(place) or named.get(place) is Kind.VERIFIED

    return next((i for i in reversed(range(len(table.names))) if not is_spare(i)), 0)


def _numbers_the_rows(cells: Cells) -> bool:
    """Whether it is an index under a name of its own, shuffled or filtered or not."""
    values = cells.numbers.values
    if not (values == np.floor(values)).all():
        return False
    pairs = len(values) * (len(values) - 1) / 2
    return bool(
        pairs >= _COINCIDENCES * (np.ptp(values) + 1) and len(np.unique(values)) == len(values)
    )


def _weights(table: Table, column: int, rows: Mask) -> Floats:
    weights = numbers.numbers(cells := table.cells(column))
    if (bad := rows & ~(weights >= 0)).any():
        raise ValueError(f"{cells.place(bad.argmax())}: the weight is missing or negative")
    return weights[rows]


def refuse_names(source: Source, *names: Sequence[str] | None) -> None:
    if any(names):
        raise ValueError(
            f"{str(source.path)!r} is read as LIBSVM text, whose columns have no names. "
            "If it is a table, give --format."
        )
