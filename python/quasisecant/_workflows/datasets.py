"""A file or a frame as the rows that a command trains on."""

from collections.abc import Iterator, Sequence
from dataclasses import astuple, dataclass, replace
from typing import Any, Self

import numpy as np

from quasisecant._data.targets import Targets
from quasisecant._data.types import Codes, Indices, Mask, Weights
from quasisecant._encoder import encoding, frequencies, numbers
from quasisecant._encoder.column import Column, Kind, Notes, Reading
from quasisecant._encoder.encoding import Encoding
from quasisecant._encoder.estimator import Encoder, encoding_of
from quasisecant._encoder.request import Request, plain
from quasisecant._encoder.shapes import Learned
from quasisecant._encoder.sparse import SparseEncoder
from quasisecant._files import labels, libsvm
from quasisecant._files import source as files
from quasisecant._files.batches import sample
from quasisecant._files.options import Source
from quasisecant._files.spelling import brief
from quasisecant._files.table import Table
from quasisecant._relabeler.evidence import Evidence
from quasisecant._relabeler.review import content
from quasisecant._workflows import items, labelling
from quasisecant._workflows.batches import whole
from quasisecant._workflows.options import ExtraLabels, Roles
from quasisecant._workflows.roles import assigned

_WITH_HEADER = "csv", "tsv", "excel"
NO_WEIGHT = "the weight is zero in every row; some weight must be positive"
NO_TARGET = "the last column is empty; name the column of labels with --target"


@dataclass(frozen=True)
class Training:
    """The labelled rows of a file, and how they were read."""

    X: Any
    known: Evidence
    weights: Weights
    groups: Indices | None
    rows: Indices
    """Their places in the file, from 0."""
    encoder: Encoder | SparseEncoder
    table: Table
    """The cells of all rows."""
    readings: list[Reading]
    """One for each column of the table. LIBSVM text has none."""
    unlabelled: Any
    """The features of the other rows, or None if there are none."""
    firsts: Indices
    """For each row of the table, the first row of its item. Only that one is trained on."""
    counts: Indices | None = None
    """If the weights count the rows that were summed into each, those counts."""

    @classmethod
    def of(
        cls,
        X: Any,
        known: Evidence,
        encoder: Encoder | SparseEncoder,
        table: Table,
        readings: list[Reading],
        firsts: Indices,
        roles: Roles,
        counts: Indices | None = None,
    ) -> Self:
        """From the features and the evidence of all rows."""
        rows, groups = known.labelled, None
        if (weights := weights_of(table, roles, rows, firsts)) is not None:
            weights, counts = weights[rows], None if counts is None else counts[rows]
        if roles.group is not None:
            cells = table.cells(table.require(roles.group))
            groups = items.complete(cells, "group", rows).codes[rows]
        X, others = (X, None) if rows.all() else (X[rows], X[~rows])
        known, places = known.without_unlabelled_rows(), np.flatnonzero(rows)
        return cls(
            X, known, weights, groups, places, encoder, table, readings, others, firsts, counts
        )

    def encoded_by(self, encoder: Encoder | SparseEncoder) -> Self:
        """With the features of another encoder of the same table."""
        if not isinstance(encoder, Encoder) or encoding_of(encoder) == self.encoding:
            return self
        X, others = encoding_of(encoder).transform(self.table, Notes()), None
        if self.unlabelled is not None:
            X, others = X[self.rows], X[np.delete(np.arange(len(self.table)), self.rows)]
        return replace(self, X=X, unlabelled=others, encoder=encoder)

    @property
    def encoding(self) -> Encoding | None:
        """LIBSVM text has none."""
        return encoding_of(self.encoder) if isinstance(self.encoder, Encoder) else None

    @property
    def counted(self) -> Mask:
        """The rows of positive weight."""
        return np.ones(len(self.rows), bool) if self.weights is None else self.weights > 0

    @property
    def columns(self) -> Sequence[Column]:
        return [each.column for each in self.readings if each.column is not None]

    @property
    def thin(self) -> Indices:
        """Those of the columns' features that are `Reading.thin`."""
        used = [reading for reading in self.readings if reading.column is not None]
        starts = np.cumsum([0, *(column.width for column in self.columns)])
        own = (start + np.array(r.thin, np.intp) for start, r in zip(starts, used, strict=False))
        return np.concatenate([np.zeros(0, np.intp), *own])

    @property
    def targets(self) -> Targets:
        """For a file that has a target and no other evidence."""
        return Targets(self.known.classes, self.known.y.astype(np.uint32))


def read(source: Source, roles: Roles, extra: ExtraLabels, curves: bool | None) -> Training:
    """All rows, in memory."""
    return of_table(whole(batches(source, roles, extra)), source, roles, extra, curves)


def batches(source: Source, roles: Roles, extra: ExtraLabels) -> Iterator[Table]:
    """Those of a file to train on, once the first has shown that it is read as it was meant."""
    if source.kind == "libsvm":
        naming = replace(roles, classes=(), missing_label=None), replace(extra, verified=())
        source.refuse_names(*astuple(naming[0]), *astuple(naming[1]))
    for table in files.batches(source, source.has_header(otherwise=True)):
        if not table.offset:
            _check_first(source, table)
        yield table


def _check_first(source: Source, table: Table) -> None:
    if source.header is None and source.kind in _WITH_HEADER:
        files.require_header(table)
    if len(table.names) == 1 and not table.is_of_records:
        first = "--sheet for the sheet" if source.kind == "excel" else "--sep for the separator"
        advice = f"; give {first}, or --skip for the lines of a title"
        raise ValueError(
            f"the file reads as the one column {brief(table.names[0])}"
            + advice * (source.kind in _WITH_HEADER)
            + ", or see --encoding" * (source.kind in ("csv", "tsv"))
        )


def of_table(
    table: Table, source: Source | None, roles: Roles, extra: ExtraLabels, curves: bool | None
) -> Training:
    """From all rows of that source, or of a frame."""
    if source and source.kind == "libsvm":
        return _of_libsvm(table, roles, extra)
    return _of_table(table, source, roles, extra, curves)


def _of_libsvm(lines: Table, roles: Roles, extra: ExtraLabels) -> Training:
    X = libsvm.matrix_of(lines)
    table, firsts, base = content.of_sparse(X), np.arange(X.shape[0]), libsvm.base_of(X.indices)
    target = libsvm.spelled(labels.of(lines.cells(0), roles.missing_label))
    known = labelling.read(table, target, {}, roles, extra, firsts)
    encoder, X = SparseEncoder(base), libsvm.from_base(X, base)
    return Training.of(encoder.fit(X).transform(X), known, encoder, table, [], firsts, roles)


def _of_table(
    table: Table, source: Source | None, roles: Roles, extra: ExtraLabels, curves: bool | None
) -> Training:
    taken, firsts = assigned(table, roles, extra), np.arange(len(table))
    if extra.item is not None:
        firsts = items.first_rows(items.complete(table.cells(table.require(extra.item)), "item"))
        taken |= dict.fromkeys(items.columns_of_votes(table, firsts, taken), Kind.OF_VOTE)
    target = next((place for place, role in taken.items() if role is Kind.TARGET), None)
    cells = None if target is None else labels.of(table.cells(target), roles.missing_label)
    if roles.target is None and cells and not labels.present(cells, roles.classes).any():
        raise ValueError(NO_TARGET)
    voters = [place for place, role in taken.items() if role is Kind.VOTES]
    votes = {
        table.names[place]: labels.of(table.cells(place), roles.missing_label) for place in voters
    }
    for name in [*votes, *([] if target is None else [table.names[target]])]:
        table.require(name)  # Refuses a name that two columns share.
    known = labelling.read(table, cells, votes, roles, extra, firsts)

    learned = learn(table, known.y, known.labelled, taken, source, roles)
    encoder, readings = learned.shaped(curves)
    if extra.item is None and roles.group is None and learned.counts is None:
        items.warn_of_repeats(table, readings)
    X = encoding_of(encoder).transform(table, notes := Notes())
    notes.warn(is_training=True)
    return Training.of(X, known, encoder, table, readings, firsts, roles, learned.counts)


def learn(
    table: Table,
    codes: Codes,
    rows: Mask,
    taken: dict[int, Kind],
    source: Source | None,
    roles: Roles,
) -> Learned:
    """From the labelled `rows`, as the options ask. The `taken` columns are no features."""
    counts, by_weight = None, np.flatnonzero(rows)
    if (weights := weights_of(table, roles, rows)) is not None:
        if not (rows := weights > 0).any():
            raise ValueError(NO_WEIGHT)
        places = (i for i in range(len(table.names)) if i not in taken and not table.is_index(i))
        counts = frequencies.counts(list(map(table.cells, places)), codes, weights)
        by_weight = frequencies.resample(weights)
    if counts is not None:  # The kinds of the columns are those of the rows that were counted.
        table, codes = sample(table, replicas := frequencies.replicas(counts)), codes[replicas]
        rows, by_weight = np.ones(len(table), bool), np.arange(len(table))
    request = Request(
        list(roles.text),
        list(roles.category),
        [],
        roles.embed,
        list(roles.number),
        roles.date_format,
        roles.embed_prefix or "",
        plain(roles.embed_length),
        min_frequency=plain(roles.min_frequency),
    )
    learned, readings = encoding.learn(table, rows, request, roles=taken)
    learned.header = source is None or source.has_header(otherwise=True)
    learned.target = next((table.names[i] for i in taken if taken[i] is Kind.TARGET), "")
    learned.missing_label, learned.weight = roles.missing_label, roles.weight
    unit = None if weights is None or counts is None else float(weights.max() / counts.max())
    return Learned(
        learned, readings, table, by_weight, codes[by_weight] - codes.min(), counts, unit
    )


def weights_of(table: Table, roles: Roles, rows: Mask, firsts: Indices | None = None) -> Weights:
    """Those of the labelled `rows`, and 0 for any other. `firsts` is as in `Training`."""
    if roles.weight is None:
        return None
    weights = numbers.weights(cells := table.cells(table.require(roles.weight)), rows)
    if firsts is not None and (bad := rows[firsts] & (weights != weights[firsts])).any():
        raise ValueError(f"{cells.place(bad.argmax())}: the rows of an item need one weight")
    return np.where(rows, weights, 0.0)
