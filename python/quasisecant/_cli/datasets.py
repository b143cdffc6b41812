"""A file as the rows that a command works on."""

import warnings
from collections.abc import Sequence
from dataclasses import astuple, dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from quasisecant._labels.targets import Targets
from quasisecant._labels.weights import Weights
from quasisecant._readers import columns, labels
from quasisecant._readers.cells import Levels, brief
from quasisecant._readers.encoders import Encoder, SparseEncoder, TableEncoder
from quasisecant._readers.source import Source
from quasisecant._readers.table import Table, unnamed


@dataclass(frozen=True)
class Roles:
    """The columns that the user has named."""

    target: str | None = None
    weight: str | None = None
    ignore: Sequence[str] = ()
    category: Sequence[str] = ()


@dataclass(frozen=True)
class Training:
    """The labelled rows of a file, and how they were read."""

    X: Any
    targets: Targets
    weights: Weights
    rows: NDArray[np.intp]
    """Their places in the file, from 0."""
    encoder: Encoder
    readings: list[tuple[str, str]]
    kept: dict[str, NDArray[Any]]


@dataclass(frozen=True)
class Fresh:
    """All rows of a file, read as a model's training file was."""

    X: Any
    labels: Levels | None
    kept: dict[str, NDArray[Any]]


def training(source: Source, roles: Roles, keep: Sequence[str] = ()) -> Training:
    if source.kind != "libsvm":
        return _training_table(source, roles, keep)
    _refuse_names(source, *astuple(roles), keep)
    X, cells, base = source.sparse(None)
    rows = labels.labelled(cells)
    X = X if rows.all() else X[rows]
    encoder = SparseEncoder.learn(X, base)
    reading = f"indices from {base}", f"{encoder.width:,} in use, each scaled by its largest size"
    targets = labels.learn(cells, rows)
    return Training(encoder.transform(X), targets, None, rows.nonzero()[0], encoder, [reading], {})


def _training_table(source: Source, roles: Roles, keep: Sequence[str]) -> Training:
    header = source.has_header(otherwise=True)
    table = source.table(header, check_header=True)
    if len(table.names) == 1:
        raise ValueError(
            f"the file reads as the one column {brief(table.names[0])}; give --sep for the "
            "separator, or --encoding"
        )
    target = _last_column(table, header) if roles.target is None else _column(table, roles.target)
    weight = None if roles.weight is None else _column(table, roles.weight)
    taken = {_column(table, name): "ignored" for name in roles.ignore}
    if target in taken or target == weight:
        raise ValueError(f"{table.names[target]!r} is the target; name the labels with --target")
    cells = table.levels(target)
    if roles.target is None and not cells.present.any():
        raise ValueError("the last column is empty; name the column of labels with --target")
    rows = labels.labelled(cells)
    taken |= {target: "target"} | ({} if weight is None else {weight: "weight"})
    categories = {_column(table, name) for name in roles.category}
    learned = [
        (None, taken[i]) if i in taken else columns.learn(table, i, rows, i in categories)
        for i in range(len(table.names))
    ]
    readings = [(name, words) for name, (_, words) in zip(table.names, learned, strict=True)]
    if not (features := [column for column, _ in learned if column]):
        raise ValueError(f"no column is left to train on: {brief(readings)}. See --category.")
    targets = labels.learn(cells, rows)
    encoder = TableEncoder(features, table.names, table.names[target], header)
    _column(table, encoder.target)  # Refuses a name that two columns share.
    X = encoder.transform(table)
    weights = None if weight is None else _weights(table, weight, rows)
    kept = {name: cells[rows] for name, cells in _kept(table, keep).items()}
    X = X if rows.all() else X[rows]
    return Training(X, targets, weights, rows.nonzero()[0], encoder, readings, kept)


def fresh(
    source: Source,
    encoder: Encoder,
    *,
    keep: Sequence[str] = (),
    labelled: bool = False,
    target: str | None = None,
) -> Fresh:
    if isinstance(encoder, SparseEncoder) and source.kind == "libsvm":
        _refuse_names(source, keep, target)
        X, cells, _ = source.sparse(encoder.index_base)
        return Fresh(encoder.transform(X), cells, {})
    if not isinstance(encoder, TableEncoder) or source.kind == "libsvm":
        trained = "a table" if isinstance(encoder, TableEncoder) else "LIBSVM text"
        raise ValueError(
            f"the model was trained on {trained}, and the file is read as {source.kind}; "
            "see --format"
        )
    header = source.has_header(otherwise=encoder.header)
    table = source.table(header)
    if not header:
        encoder.name_by_position(table)
    # The user's options speak of the file's own header, where it has one.
    kept, column = _kept(table, keep), None if target is None else _column(table, target)
    if header and not encoder.header:
        encoder.name_by_position(table)
    if labelled and column is None:
        column = _column(table, encoder.target)
    X = encoder.transform(table)
    if not header and source.header is None and not abs(X[[0]]).sum():
        message = "training saw nothing of the first row; if it names the columns, give --header"
        warnings.warn(message, stacklevel=2)
    return Fresh(X, None if column is None else table.levels(column), kept)


def _column(table: Table, name: str) -> int:
    if (column := table.find(name)) is None:
        raise ValueError(f"there is no column {name!r}; the columns are {brief(table.names)}")
    return column


def _last_column(table: Table, header: bool) -> int:
    """A separator that ends each line leaves a column without a name or a cell, which is none."""
    last = len(table.names) - 1
    while (
        header and last and table.names[last] == unnamed(last) and table.levels(last).texts == [""]
    ):
        last -= 1
    return last


def _kept(table: Table, names: Sequence[str]) -> dict[str, NDArray[Any]]:
    return {name: table.levels(_column(table, name)).cells for name in names}


def _weights(table: Table, column: int, rows: NDArray[np.bool_]) -> NDArray[np.float64]:
    weights = columns.numbers(table, column)
    if (bad := rows & ~(weights >= 0)).any():
        raise ValueError(
            f"row {bad.argmax() + 1}, column {table.names[column]!r}: "
            "the weight is missing or negative"
        )
    return weights[rows]


def _refuse_names(source: Source, *names: object) -> None:
    if any(names):
        raise ValueError(
            f"{str(source.path)!r} is read as LIBSVM text, whose columns have no names. "
            "If it is a table, give --format."
        )
