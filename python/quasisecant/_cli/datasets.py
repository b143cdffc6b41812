"""A file as the rows that a command trains on."""

from collections.abc import Sequence
from dataclasses import astuple, dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from quasisecant._cli import answers
from quasisecant._cli.options import Evidence, Roles
from quasisecant._encoder import Encoder, encoder_of, encoding_of
from quasisecant._encoding import encoding, kinds, numbers
from quasisecant._encoding.column import Column, Notes
from quasisecant._encoding.sparse import SparseEncoder
from quasisecant._labels.targets import Targets
from quasisecant._labels.weights import Weights
from quasisecant._readers import labels, libsvm, text
from quasisecant._readers import source as files
from quasisecant._readers.cells import Cells, Levels, Mask
from quasisecant._readers.labels import Codes
from quasisecant._readers.options import Source
from quasisecant._readers.spelling import brief
from quasisecant._readers.table import Table
from quasisecant._review import content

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
    rows: NDArray[np.intp]
    """Their places in the file, from 0."""
    encoder: Encoder | SparseEncoder
    readings: list[tuple[str, str]]
    unlabelled: Any
    """The features of the other rows, or None if there are none."""

    @property
    def columns(self) -> Sequence[Column]:
        """LIBSVM text has none."""
        return encoding_of(self.encoder).columns if isinstance(self.encoder, Encoder) else []

    @property
    def targets(self) -> Targets:
        """For a file that has a target and no other evidence."""
        assert self.known.y is not None
        return Targets(self.known.classes, self.known.y.astype(np.uint32))


def read(source: Source, roles: Roles, evidence: Evidence) -> tuple[Training, Table]:
    """The training rows, and the cells of the whole file."""
    if source.kind == "libsvm":
        refuse_names(source, *astuple(roles)[:-1], evidence.votes, evidence.verified_column)
        return _of_libsvm(source, roles, evidence)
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
    return _of_table(table, header, roles, evidence), table


def _of_libsvm(source: Source, roles: Roles, evidence: Evidence) -> tuple[Training, Table]:
    with text.opened(source.path, source.encoding) as stream:
        (X, spellings), base = libsvm.whole(stream)
    table = content.of_sparse(X)
    known = _known(table, libsvm.spelled(spellings), roles, evidence)
    encoder = SparseEncoder(1 if base else 0)
    X = libsvm.from_base(X, base)
    X = encoder.fit(X).transform(X)
    reading = f"indices from {base}", f"{X.shape[1]:,} in use, each scaled by its largest size"
    return Training(X, known, None, np.arange(X.shape[0]), encoder, [reading], None), table


def _of_table(table: Table, header: bool, roles: Roles, evidence: Evidence) -> Training:
    taken = _taken(table, roles, evidence)
    target = next((place for place, role in taken.items() if role == "target"), None)
    cells = None if target is None else table.cells(target).levels
    if roles.target is None and cells and not labels.present(cells, roles.classes).any():
        raise ValueError("the last column is empty; name the column of labels with --target")
    known = _known(table, cells, roles, evidence)
    rows = known.labelled
    request = encoding.Request(list(roles.text), list(roles.category), [], roles.embed)
    learned, words = encoding.learn(table, rows, request, numbers=roles.number, roles=taken)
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
        list(zip(table.names, words, strict=True)),
        None if rows.all() else X[~rows],
    )


def _known(table: Table, target: Levels | None, roles: Roles, evidence: Evidence) -> Known:
    places = dict.fromkeys(map(table.require, evidence.votes))
    votes = {table.names[place]: table.cells(place).levels for place in places}
    columns = [*([target] if target else []), *votes.values()]
    classes = labels.learn(columns, roles.classes)
    known = Known(
        classes,
        None if target is None else labels.numbered(target, classes),
        {name: labels.numbered(cells, classes) for name, cells in votes.items()},
        answers.read(table, classes, evidence),
    )
    labels.announce_unlabelled(known.labelled, columns[0])
    if known.y is not None:
        labels.warn_of_single_rows(known.y, classes)
    return known


def _taken(table: Table, roles: Roles, evidence: Evidence) -> dict[int, str]:
    """The columns that are no features, each with its role."""
    taken = {table.require(name): "ignored" for name in roles.ignore}
    named: dict[int, str] = {}
    for role, names in {
        "weight": [roles.weight],
        "votes": evidence.votes,
        "verified": [evidence.verified_column],
    }.items():
        for place in (table.require(name) for name in names if name is not None):
            if named.setdefault(place, role) != role:
                raise ValueError(f"{table.names[place]!r} cannot be {named[place]} and {role}")
    taken |= named
    if roles.target is not None or not evidence.votes:
        given = roles.target
        target = _last_column(table, named) if given is None else table.require(given)
        if target in taken:
            raise ValueError(
                f"{table.names[target]!r} is the target; name the labels with --target"
            )
        taken[target] = "target"
    forced = set(map(table.require, [*roles.text, *roles.category, *roles.number]))
    first = next((i for i in range(len(table.names)) if not table.is_index(i)), 0)
    features = [place for place in range(first, len(table.names)) if place not in taken]
    is_free = features[:1] == [first] and first not in forced
    if is_free and features[1:] and _numbers_the_rows(table.cells(first)):
        taken[first] = f"{kinds.ID} or index; --number {table.names[first]} keeps it"
    return taken


def _last_column(table: Table, named: dict[int, str]) -> int:
    """Passing over an index, verified classes, and what a separator at the end of lines leaves."""

    def is_spare(place: int) -> bool:
        empty = table.is_nameless(place) and table.cells(place).levels.texts == [""]
        return empty or table.is_index(place) or named.get(place) == "verified"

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


def _weights(table: Table, column: int, rows: Mask) -> NDArray[np.float64]:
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
