"""The encoding of many batches, and a sample of their rows to search on."""

from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple, Self

import msgspec
import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from quasisecant._data.missing import NO_LABEL
from quasisecant._data.types import Codes, Floats, Indices, Mask, Weights
from quasisecant._display.messages import say
from quasisecant._encoder import compact
from quasisecant._encoder.census import Census
from quasisecant._encoder.column import Kind, Notes, Reading
from quasisecant._encoder.estimator import Encoder
from quasisecant._encoder.numbers import Number
from quasisecant._encoder.request import plain
from quasisecant._encoder.shapes import Learned
from quasisecant._encoder.sparse import SparseEncoder
from quasisecant._encoder.texts import Text
from quasisecant._files import batches, labels, libsvm
from quasisecant._files.cells import Levels
from quasisecant._files.options import Source
from quasisecant._files.table import Table
from quasisecant._relabeler.evidence import Ballots, Evidence
from quasisecant._workflows import datasets, labelling
from quasisecant._workflows.batches import Batches
from quasisecant._workflows.datasets import Training
from quasisecant._workflows.options import ExtraLabels, Roles
from quasisecant._workflows.roles import assigned

# A sample has as many rows as fit in so many bytes, within these counts. A vocabulary gains from
# more rows than a mean or a quantile does.
_SAMPLE_BYTES, _FEWEST_ROWS, _MOST_ROWS, _MOST_ROWS_OF_TEXT = 16 << 20, 10_000, 50_000, 200_000
# Each class gets at least this part of an even share of it.
_RARE_CLASS_SHARE = 0.1


@dataclass(frozen=True)
class Target:
    """How to find the classes of a batch's rows."""

    place: int
    roles: Roles
    classes: NDArray[Any]

    def codes(self, table: Table) -> Codes:
        cells = labels.of(table.cells(self.place), self.roles.missing_label)
        return labels.numbered(cells, self.classes)


class Design(NamedTuple):
    """The chance of each row to be in the sample."""

    rates: Floats
    """For each class of the `target`, or without that one for all rows."""
    target: Target | None = None
    usual_weight: float = 1.0
    """A heavier row is as much likelier, so that none that matters is missed."""

    @classmethod
    def of(cls, target: Target, counts: Indices, size: int, usual_weight: float) -> Self:
        """For a sample of about that size, from classes of so many rows."""
        least = max(2, _RARE_CLASS_SHARE * size / len(counts))
        rates = np.clip(least / np.maximum(counts, 1), min(size / counts.sum(), 1), 1)
        return cls(rates, target, usual_weight)

    def chances(self, table: Table) -> Floats:
        if self.target is None:
            return self.rates
        chances = np.append(self.rates, 0)[self.target.codes(table)]
        if (weights := datasets.weights_of(table, self.target.roles, chances > 0)) is not None:
            chances *= np.maximum(weights / self.usual_weight, 1)
        return np.asarray(np.minimum(chances, 1))


class Survey(NamedTuple):
    sample: Training
    """In the encoding of all rows, and weighted to stand for them."""
    target: Target
    counts: Indices
    """The rows of each class."""
    unit: float | None
    """In a table of counts, the weight of one of the rows that it sums."""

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


def survey(rows: Batches, source: Source | None, roles: Roles, curves: bool | None) -> Survey:
    if source and source.kind == "libsvm":
        return _of_libsvm(rows, roles)
    size = _sample_size(rows, _MOST_ROWS)
    table = _sample(rows, Design(np.array([size / rows.rows])))
    taken = assigned(table, roles, ExtraLabels())
    place = next(place for place, role in taken.items() if role is Kind.TARGET)
    table.require(table.names[place])  # Refuses a name that two columns share.

    def learn(table: Table) -> Learned:
        """A column of many levels is no id yet, since its counts are still to come."""
        cells, labelled = _labels(table, place, roles)
        labelled |= not labelled.any()  # The census will find the few labels, or say that none is.
        pooling = replace(roles, min_frequency=2)
        return datasets.learn(table, cells.codes.astype(np.int32), labelled, taken, source, pooling)

    def count(learned: Learned) -> tuple[Levels, Census]:
        # A task needs no more of a column than its kind, unless it is one of numbers.
        brief = [
            r if isinstance(r.column, Number) else r._replace(column=None) for r in learned.readings
        ]
        of_columns = partial(Census.of_table, readings=brief, sampled=len(learned.rows))
        return _count(rows, place, roles, of_columns, are_counts=learned.counts is not None)

    cells, census = count(learned := learn(table))
    target, counts = _classes(cells, place, roles)
    unseen = np.concatenate([np.zeros(0, np.intp), *census.unseen.values()])
    has_text = any(isinstance(reading.column, Text) for reading in learned.readings)
    weights = datasets.weights_of(table, roles, target.codes(table) >= 0)
    usual = None if weights is None else float(weights[weights > 0].mean())
    wanted = _sample_size(rows, _MOST_ROWS_OF_TEXT) if has_text else size
    design = Design.of(target, counts, wanted, usual or 1.0)
    if len(unseen) or usual or not np.allclose(design.rates, size / rows.rows):
        kinds, learned = learned.kinds, learn(table := _sample(rows, design, unseen))
        if learned.kinds != kinds:
            _, census = count(learned)
    least = plain(roles.min_frequency)
    if least is None and (least := census.min_frequency(len(counts))):
        say(f"Levels of fewer than {least:,} rows are pooled; --min-frequency sets that number.")
    forced = set(map(table.require, roles.category))
    readings = census.completed(learned.table, learned.readings, int(counts.sum()), least, forced)
    request = learned.encoding.request
    learned.encoding.request = msgspec.structs.replace(request, min_frequency=least)
    encoder, readings = learned._replace(readings=readings).shaped(curves)
    del census
    pa.default_memory_pool().release_unused()
    return _surveyed(table, encoder, readings, design, counts, learned.counts)


def _of_libsvm(rows: Batches, roles: Roles) -> Survey:
    cells, census = _count(rows, 0, roles, lambda t, *_: Census.of_sparse(libsvm.matrix_of(t)))
    target, counts = _classes(libsvm.spelled(cells), 0, roles)
    assert census.entries is not None
    table = _sample(rows, design := Design.of(target, counts, _sample_size(rows, _MOST_ROWS), 1.0))
    indices, sizes = census.entries
    encoder = SparseEncoder(base := libsvm.base_of(indices))
    encoder.fit_sample(libsvm.from_base(libsvm.matrix_of(table), base), indices - base, sizes)
    return _surveyed(table, encoder, [], design, counts, None)


def _sample_size(rows: Batches, most: int) -> int:
    return int(min(np.clip(_SAMPLE_BYTES * rows.rows / rows.size, _FEWEST_ROWS, most), rows.rows))


def _sample(rows: Batches, design: Design, also: Indices | None = None) -> Table:
    """Each row by a toss of its own, so the order of the file does not matter."""

    def draw(table: Table) -> Table:
        taken = batches.tosses(table, seed=0) < design.chances(table)
        if also is not None:
            taken |= np.isin(table.offset + np.arange(len(table)), also)
        return batches.sample(table, np.flatnonzero(taken))

    return batches.joined(list(rows.map(draw, "sampling")))


def _labels(table: Table, place: int, roles: Roles) -> tuple[Levels, Mask]:
    """A batch's labels, and which rows have one."""
    cells = labels.of(table.cells(place), roles.missing_label)
    return cells, labels.present(cells, roles.classes)[cells.codes]


def _count(
    rows: Batches,
    place: int,
    roles: Roles,
    of_columns: Callable[[Table, Mask, Weights], Census],
    are_counts: bool = False,
) -> tuple[Levels, Census]:
    """A summary of all labels, and the census of the rows that count in training."""

    def of_batch(table: Table) -> tuple[Levels, Census]:
        cells, labelled = _labels(table, place, roles)
        weights = datasets.weights_of(table, roles, labelled)
        counted = labelled if weights is None else weights > 0
        census = of_columns(table, counted, weights if are_counts else None)
        return cells.summary(table.offset), census

    with closing(rows.map(of_batch, "counting")) as parts:
        cells, census = next(parts)
        for later_cells, later in parts:
            cells = cells.followed_by(later_cells)
            census.absorb(later)
            if len(cells.texts) > 2 * labels.MOST_CLASSES:
                break  # They are refused, and may be as many as the rows.
    return cells, census


def _classes(cells: Levels, place: int, roles: Roles) -> tuple[Target, Indices]:
    """With the errors and the warnings that the whole column would get."""
    kinds = np.arange(len(cells.codes))
    if roles.target is None and not labels.present(cells, roles.classes).any():
        raise ValueError(datasets.NO_TARGET)
    blank = Table([], len(kinds), lambda _: None)
    known = labelling.read(blank, cells, {}, roles, ExtraLabels(), kinds)
    counts = np.bincount(known.y + 1, cells.repeats, len(known.classes) + 1)[1:]
    return Target(place, roles, known.classes), counts.astype(np.intp)


def _surveyed(
    table: Table,
    encoder: Encoder | SparseEncoder,
    readings: list[Reading],
    design: Design,
    counts: Indices,
    row_counts: Indices | None,
) -> Survey:
    target = design.target
    assert target is not None
    codes, none = target.codes(table), np.full(len(table), NO_LABEL, np.int32)
    known = Evidence(target.classes, codes, Ballots.of(none[:, None]), [], none)
    X, firsts = compact.features(encoder, table, Notes()), np.arange(len(table))
    data = Training.of(X, known, encoder, table, readings, firsts, target.roles, row_counts)
    codes, stands_for = data.known.y, 1 / design.chances(table)[data.rows]
    stands_for *= counts[codes] / np.bincount(codes, stands_for)[codes]
    weights, unit = np.ones(len(codes)) if data.weights is None else data.weights, None
    if data.counts is not None:
        unit = float(weights.max() / data.counts.max())
    return Survey(replace(data, weights=stands_for * weights), target, counts, unit)
