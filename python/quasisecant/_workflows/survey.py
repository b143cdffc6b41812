"""The encoding of many batches, and a sample of their rows to search on."""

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
from quasisecant._encoder.estimator import Encoder, encoding_of
from quasisecant._encoder.levels import Counts
from quasisecant._encoder.numbers import Number
from quasisecant._encoder.request import Request, plain
from quasisecant._encoder.sparse import SparseEncoder
from quasisecant._encoder.texts import Text
from quasisecant._files import batches, labels, libsvm
from quasisecant._files.options import Source
from quasisecant._files.table import Table
from quasisecant._relabeler.evidence import Ballots, Evidence
from quasisecant._workflows import census, datasets, labelling
from quasisecant._workflows.batches import Batches, tosses
from quasisecant._workflows.census import Census
from quasisecant._workflows.datasets import Learned, Training
from quasisecant._workflows.options import ExtraLabels, Roles
from quasisecant._workflows.roles import assigned

# A sample has as many rows as fit in so many bytes, within these counts. A vocabulary gains from
# more rows than a mean or a quantile does.
_SAMPLE_BYTES, _FEWEST_ROWS, _MOST_ROWS, _MOST_ROWS_OF_TEXT = 16 << 20, 10_000, 50_000, 200_000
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

    def lam_factor(self, l1_ratio: float) -> float:
        """From the best λ for the sample to that for all rows.

        Squares are a prior on the weights, so beside a mean loss they count less with each row. An
        L1 penalty must outweigh the slopes that chance gives, which fall with the root of the rows.
        Rows count by the variance of their labels, so more of a common class add little.
        """
        part, whole = (
            n @ (1 - n / n.sum()) for n in (np.bincount(self.sample.known.y), self.counts)
        )
        return float(np.sqrt(part / whole) if l1_ratio else part / whole)


def features(encoder: Encoder | SparseEncoder, table: Table, notes: Notes) -> Any:
    """In float32 if that holds them. They are scaled, so its rounding is far below any `tol`."""
    if isinstance(encoder, SparseEncoder):
        X = libsvm.from_base(libsvm.matrix_of(table), encoder.index_base)
        return sparse.transform(encoder, X, notes).astype(np.float32)
    with np.errstate(over="ignore"):
        X = encoding_of(encoder).transform(table, notes, is_narrow=True)
    is_held = np.isfinite(X.data if matrix.is_sparse(X) else X).all()
    return X if is_held else encoding_of(encoder).transform(table, Notes())


def _rates(counts: Indices, size: int) -> Floats:
    """The share of each class's rows in a sample of about that size."""
    least = max(2, _FOR_RARE * size / len(counts))
    return np.asarray(np.clip(least / np.maximum(counts, 1), min(size / counts.sum(), 1), 1))


def survey(rows: Batches, source: Source | None, roles: Roles, curves: bool | None) -> Survey:
    if source and source.kind == "libsvm":
        return _of_libsvm(rows, roles)
    size = _sample_size(rows, _MOST_ROWS)
    table = _sample(rows, np.array([size / rows.rows]))
    taken = assigned(table, roles, ExtraLabels())
    place = next(place for place, role in taken.items() if role is Kind.TARGET)
    table.require(table.names[place])  # Refuses a name that two columns share.

    def learn(table: Table) -> Learned:
        """A column of many levels is no id yet, since its counts are still to come."""
        cells, labelled = census.labels_of(table, place, roles)
        labelled |= not labelled.any()  # The census will find the few labels, or say that none is.
        pooling = replace(roles, min_frequency=2)
        return datasets.learn(table, cells.codes.astype(np.int32), labelled, taken, source, pooling)

    def count(learned: Learned) -> Census:
        # A task needs no more of a column than its kind, unless it is one of numbers.
        brief = [
            r if isinstance(r.column, Number) else r._replace(column=None) for r in learned.readings
        ]
        of_batch = partial(census.of_table, readings=brief, sampled=len(learned.rows), roles=roles)
        return _census(rows, partial(of_batch, are_counts=learned.counts is not None))

    found = count(learned := learn(table))
    target, counts = _classes(found, place, roles)
    unseen = np.concatenate([np.zeros(0, np.intp), *found.unseen.values()])
    has_text = any(isinstance(each.column, Text) for each in learned.readings)
    shares = _rates(counts, _sample_size(rows, _MOST_ROWS_OF_TEXT) if has_text else size)
    if len(unseen) or not np.allclose(shares, size / rows.rows):
        table, kinds = _sample(rows, shares, target, unseen), [r.kind for r in learned.readings]
        learned = learn(table)
        if kinds != [each.kind for each in learned.readings]:
            found = count(learned)
    encoder, readings = _of_all_rows(learned, found, counts, roles).shaped(curves)
    del found
    pa.default_memory_pool().release_unused()
    return _surveyed(table, encoder, readings, target, counts, learned.counts)


def _of_libsvm(rows: Batches, roles: Roles) -> Survey:
    found = _census(rows, partial(census.of_libsvm, roles=roles))
    found.labels = libsvm.spelled(found.labels)
    target, counts = _classes(found, 0, roles)
    assert found.entries is not None
    table = _sample(rows, _rates(counts, _sample_size(rows, _MOST_ROWS)), target)
    indices, sizes = found.entries
    encoder = SparseEncoder(base := libsvm.base_of(indices))
    encoder.fit_sample(libsvm.from_base(libsvm.matrix_of(table), base), indices - base, sizes)
    return _surveyed(table, encoder, [], target, counts, None)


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
    taken = tosses(table, seed=0) < chances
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


def _of_all_rows(learned: Learned, found: Census, classes: Indices, roles: Roles) -> Learned:
    """The sample's encoding, with the levels and the ranges of all rows."""
    readings, levels, rows = list(learned.readings), found.counts(), int(classes.sum())
    table = learned.table
    if (least := plain(roles.min_frequency)) is None:
        least = _min_frequency(list(levels.values()), len(classes))
    request = Request(**msgspec.structs.asdict(learned.encoding.request) | {"min_frequency": least})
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
    encoding = msgspec.structs.replace(learned.encoding, request=request)
    return learned._replace(encoding=encoding, readings=readings)


def _min_frequency(columns: list[Counts], classes: int) -> int | None:
    recurring = [each.rows for each in columns if each.rows.max(initial=0) >= _FEWEST_OF_LEVEL]
    if sum(map(len, recurring)) <= _MANY_LEVELS:
        return None
    most = max(_MOST_WEIGHTS // (1 if classes == 2 else classes), _MANY_LEVELS)
    rows = -np.sort(-np.concatenate(recurring))
    least = max(_FEWEST_OF_LEVEL, int(rows[most:].max(initial=0)) + 1)
    say(f"Levels of fewer than {least:,} rows are pooled; --min-frequency sets that number.")
    return least


def _surveyed(
    table: Table,
    encoder: Encoder | SparseEncoder,
    readings: list[Reading],
    target: Target,
    counts: Indices,
    row_counts: Indices | None,
) -> Survey:
    codes, none = target.codes(table), np.full(len(table), NO_LABEL, np.int32)
    known = Evidence(target.classes, codes, Ballots.of(none[:, None]), [], none)
    X, firsts = features(encoder, table, Notes()), np.arange(len(table))
    data = Training.of(X, known, encoder, table, readings, firsts, target.roles, row_counts)
    codes = data.known.y
    stands_for = (counts / np.maximum(np.bincount(codes, minlength=len(counts)), 1))[codes]
    weights = stands_for if data.weights is None else stands_for * data.weights
    return Survey(replace(data, weights=weights), target, counts)
