"""The encoding of large data, and a sample of it to make choices on."""

from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple

import msgspec
import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from quasisecant._data import matrix
from quasisecant._data.missing import NO_LABEL
from quasisecant._data.types import Codes, Floats, Indices
from quasisecant._display.messages import say
from quasisecant._encoder import categories, sparse
from quasisecant._encoder.column import Kind, Notes, Reading
from quasisecant._encoder.encoding import Encoding, require_columns
from quasisecant._encoder.estimator import Encoder, encoder_of, encoding_of
from quasisecant._encoder.levels import Counts
from quasisecant._encoder.numbers import Number
from quasisecant._encoder.request import Request, plain
from quasisecant._encoder.sparse import SparseEncoder
from quasisecant._encoder.texts import Text
from quasisecant._files import batches, labels, libsvm
from quasisecant._files.options import Source
from quasisecant._files.table import Table
from quasisecant._relabeler.evidence import Ballots, Evidence
from quasisecant._workflows import datasets, labelling
from quasisecant._workflows.datasets import Training
from quasisecant._workflows.large import census
from quasisecant._workflows.large.batches import Batches
from quasisecant._workflows.large.census import Census
from quasisecant._workflows.options import ExtraLabels, Roles
from quasisecant._workflows.roles import assigned

# A sample has as many rows as fit in so many bytes, within these counts. A vocabulary gains from
# more rows than a mean or a quantile does.
_SAMPLE_BYTES, _FEWEST_ROWS, _MOST_ROWS, _MOST_ROWS_OF_TEXT = 16 << 20, 10_000, 30_000, 200_000
# Each class gets at least this part of an even share of it.
_FOR_RARE = 0.1
# Rare levels are pooled if there are more levels than the first count. A level then needs at least
# the second number of rows, and more if the model would have more weights than the third.
_MANY_LEVELS, _FEWEST_OF_LEVEL, _MOST_WEIGHTS = 10_000, 3, 300_000


@dataclass(frozen=True)
class Target:
    """How to find the classes of a batch's rows."""

    place: int
    roles: Roles
    classes: NDArray[Any]

    def codes(self, table: Table) -> Codes:
        cells = labels.of(table.cells(self.place), self.roles.missing_label)
        return labels.numbered(cells, self.classes)


class Survey(NamedTuple):
    sample: Training
    """In the encoding of all rows, and weighted to stand for them."""
    target: Target
    counts: Indices
    """The rows of each class."""


def features(encoder: Encoder | SparseEncoder, table: Table, notes: Notes) -> Any:
    """In float32 if that holds them. They are scaled, so its rounding is far below any `tol`."""
    if isinstance(encoder, SparseEncoder):
        X = libsvm.from_base(libsvm.matrix_of(table), encoder.index_base)
        return sparse.transform(encoder, X, notes).astype(np.float32)
    with np.errstate(over="ignore"):
        X = encoding_of(encoder).transform(table, notes, is_narrow=True)
    is_held = np.isfinite(X.data if matrix.is_sparse(X) else X).all()
    return X if is_held else encoding_of(encoder).transform(table, Notes())


def rates(counts: Indices, size: int) -> Floats:
    """The share of each class's rows in a sample of about that size."""
    least = max(2, _FOR_RARE * size / len(counts))
    return np.asarray(np.clip(least / np.maximum(counts, 1), min(size / counts.sum(), 1), 1))


def survey(rows: Batches, source: Source | None, roles: Roles) -> Survey:
    if source and source.kind == "libsvm":
        return _of_libsvm(rows, roles)
    size = _sample_size(rows, _MOST_ROWS)
    table = _sample(rows, np.array([size / rows.rows]))
    taken = assigned(table, roles, ExtraLabels())
    place = next(place for place, role in taken.items() if role is Kind.TARGET)
    table.require(table.names[place])  # Refuses a name that two columns share.

    def learn(table: Table) -> tuple[Encoding, list[Reading]]:
        """A column of many levels is no id yet, since its counts are still to come."""
        every_row = np.ones(len(table), bool)
        return datasets.learn(table, every_row, taken, source, replace(roles, min_frequency=2))

    def count(table: Table, readings: list[Reading]) -> Census:
        # A task needs no more of a column than its kind, unless it is one of numbers.
        brief = [r if isinstance(r.column, Number) else r._replace(column=None) for r in readings]
        return _census(
            rows, partial(census.of_table, readings=brief, sampled=len(table), roles=roles)
        )

    learned, readings = learn(table)
    found = count(table, readings)
    target, counts = _classes(found, place, roles)
    unseen = np.concatenate([np.zeros(0, np.intp), *found.unseen.values()])
    has_text = any(isinstance(each.column, Text) for each in readings)
    shares = rates(counts, _sample_size(rows, _MOST_ROWS_OF_TEXT) if has_text else size)
    if len(unseen) or not np.allclose(shares, size / rows.rows):
        table, kinds = _sample(rows, shares, target, unseen), [each.kind for each in readings]
        learned, readings = learn(table)
        if kinds != [each.kind for each in readings]:
            found = count(table, readings)
    encoder, readings = _of_all_rows(learned, readings, found, table, counts, roles)
    del found
    pa.default_memory_pool().release_unused()
    return Survey(_training(table, encoder, readings, target, counts), target, counts)


def _of_libsvm(rows: Batches, roles: Roles) -> Survey:
    found = _census(rows, partial(census.of_libsvm, roles=roles))
    found.labels = libsvm.spelled(found.labels)
    target, counts = _classes(found, 0, roles)
    assert found.entries is not None
    indices, sizes = found.entries
    scales = np.where(sizes > 0, sizes, 1.0).tolist()
    encoder = sparse.restored(
        sparse.SparseEncoding(libsvm.base_of(indices), indices.tolist(), scales)
    )
    table = _sample(rows, rates(counts, _sample_size(rows, _MOST_ROWS)), target)
    return Survey(_training(table, encoder, [], target, counts), target, counts)


def _sample_size(rows: Batches, most: int) -> int:
    return int(min(np.clip(_SAMPLE_BYTES * rows.rows / rows.size, _FEWEST_ROWS, most), rows.rows))


def _sample(
    rows: Batches, shares: Floats, target: Target | None = None, also: Indices | None = None
) -> Table:
    """Each row by a toss of its own, so the order of the file does not matter."""
    draw = partial(_drawn, shares=shares, target=target, also=also)
    return batches.joined(list(rows.map(draw, "sampling")))


def _drawn(table: Table, shares: Floats, target: Target | None, also: Indices | None) -> Table:
    chances = shares if target is None else np.append(shares, 0)[target.codes(table)]
    taken = np.random.default_rng(table.offset).random(len(table)) < chances
    if also is not None:
        taken |= np.isin(table.offset + np.arange(len(table)), also)
    return batches.sample(table, np.flatnonzero(taken))


def _census(rows: Batches, of_batch: Callable[[Table], Census]) -> Census:
    with closing(rows.map(of_batch, "counting")) as parts:
        found = next(parts)
        for part in parts:
            found.absorb(part)
            if len(found.labels.texts) > 2 * labels.MOST_CLASSES:
                break  # They are refused, and may be as many as the rows.
    return found


def _classes(found: Census, place: int, roles: Roles) -> tuple[Target, Indices]:
    """With the errors and the warnings that the whole column would get."""
    cells, kinds = found.labels, np.arange(len(found.labels.codes))
    if roles.target is None and not labels.present(cells, roles.classes).any():
        raise ValueError(datasets.NO_TARGET)
    blank = Table([], len(kinds), lambda _: None)
    known = labelling.read(blank, cells, {}, roles, ExtraLabels(), kinds)
    counts = np.bincount(known.y + 1, cells.repeats, len(known.classes) + 1)[1:]
    return Target(place, roles, known.classes), counts.astype(np.intp)


def _of_all_rows(
    learned: Encoding,
    readings: list[Reading],
    found: Census,
    table: Table,
    classes: Indices,
    roles: Roles,
) -> tuple[Encoder, list[Reading]]:
    """The sample's encoding, with the levels and the ranges of all rows."""
    readings, levels, rows = list(readings), found.counts(), int(classes.sum())
    if (least := plain(roles.min_frequency)) is None:
        least = _min_frequency(list(levels.values()), len(classes))
    request = Request(**msgspec.structs.asdict(learned.request) | {"min_frequency": least})
    forced = set(map(table.require, roles.category))
    for place, counts in levels.items():
        readings[place] = categories.learn(table.names[place], counts, least, place in forced)
    for place, (minimum, maximum, missing) in found.ranges.items():
        column = readings[place].column
        assert isinstance(column, Number)
        column = msgspec.structs.replace(
            column,
            minimum=minimum,
            maximum=maximum,
            marks_missing=missing > 0,
            missing_share=missing / rows,
        )
        readings[place] = readings[place]._replace(column=column, missing=missing)
    for place in set(range(len(readings))) - {*levels, *found.ranges}:
        share = readings[place].missing / len(table)
        readings[place] = readings[place]._replace(missing=round(share * rows))
    columns = require_columns(table, readings)
    return encoder_of(msgspec.structs.replace(learned, columns=columns, request=request)), readings


def _min_frequency(columns: list[Counts], classes: int) -> int | None:
    recurring = [each.rows for each in columns if each.rows.max(initial=0) >= _FEWEST_OF_LEVEL]
    if sum(map(len, recurring)) <= _MANY_LEVELS:
        return None
    most = max(_MOST_WEIGHTS // (1 if classes == 2 else classes), _MANY_LEVELS)
    rows = -np.sort(-np.concatenate(recurring))
    least = max(_FEWEST_OF_LEVEL, int(rows[most:].max(initial=0)) + 1)
    say(f"Levels of fewer than {least:,} rows are pooled; --min-frequency sets that number.")
    return least


def _training(
    table: Table,
    encoder: Encoder | SparseEncoder,
    readings: list[Reading],
    target: Target,
    counts: Indices,
) -> Training:
    codes, none = target.codes(table), np.full(len(table), NO_LABEL, np.int32)
    known = Evidence(target.classes, codes, Ballots.of(none[:, None]), [], none)
    X, firsts = features(encoder, table, Notes()), np.arange(len(table))
    data = Training.of(X, known, encoder, table, readings, firsts, target.roles)
    codes = data.known.y
    stands_for = (counts / np.maximum(np.bincount(codes, minlength=len(counts)), 1))[codes]
    return replace(data, weights=stands_for if data.weights is None else stands_for * data.weights)
