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

from quasisecant._data.missing import NO_LABEL
from quasisecant._data.types import Codes, Indices, Mask, Weights
from quasisecant._display.messages import say
from quasisecant._encoder import compact, sampling
from quasisecant._encoder.census import Census
from quasisecant._encoder.column import Kind, Notes, Reading
from quasisecant._encoder.estimator import Encoder
from quasisecant._encoder.numbers import Number
from quasisecant._encoder.request import plain
from quasisecant._encoder.sampling import Design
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
    table = _sample(rows, even := _even_design(rows, roles.weight))
    taken = assigned(table, roles, ExtraLabels())
    place = next(place for place, role in taken.items() if role is Kind.TARGET)
    table.require(table.names[place])  # Refuses a name that two columns share.

    def learn(table: Table) -> Learned:
        cells, labelled = _labels(table, place, roles)
        labelled |= not labelled.any()  # The census will find the few labels, or say that none is.
        # Every category whose levels recur is kept, until the census has counted them.
        pooling = replace(roles, min_frequency=None)
        return datasets.learn(table, cells.codes.astype(np.int32), labelled, taken, source, pooling)

    def count(learned: Learned) -> tuple[Levels, Census]:
        # A task needs no more of a column than its kind, unless it is one of numbers.
        brief = [
            r if isinstance(r.column, Number) else r._replace(column=None) for r in learned.readings
        ]
        of_columns = partial(Census.of_table, readings=brief, sampled=len(learned.rows))
        return _count(rows, place, roles, of_columns, learned.unit)

    cells, census = count(learned := learn(table))
    target, counts = _classes(cells, census, place, roles)
    unseen = np.concatenate([np.zeros(0, np.intp), *census.unseen.values()])
    has_text = any(isinstance(reading.column, Text) for reading in learned.readings)
    size = sampling.sample_size(rows.rows, rows.size, has_text)
    design = even.by_class(target.codes, counts, size)
    if len(unseen) or not np.allclose(design.rates, even.rates):
        kinds, learned = learned.kinds, learn(table := _sample(rows, design, unseen))
        if learned.kinds != kinds:
            _, census = count(learned)
    least = plain(roles.min_frequency)
    if least is None and (least := census.min_frequency(len(counts))):
        say(f"Levels of fewer than {least:,} rows are pooled; --min-frequency sets that number.")
    readings = census.completed(learned.table, learned.readings, int(counts.sum()), least)
    request = learned.encoding.request
    learned.encoding.request = msgspec.structs.replace(request, min_frequency=least)
    encoder, readings = learned._replace(readings=readings).shaped(curves)
    del census
    pa.default_memory_pool().release_unused()
    return _surveyed(table, encoder, readings, (target, design, counts), learned)


def _of_libsvm(rows: Batches, roles: Roles) -> Survey:
    cells, census = _count(rows, 0, roles, lambda t, *_: Census.of_sparse(libsvm.matrix_of(t)))
    target, counts = _classes(libsvm.spelled(cells), census, 0, roles)
    assert census.entries is not None
    size = sampling.sample_size(rows.rows, rows.size)
    table = _sample(rows, design := _even_design(rows, None).by_class(target.codes, counts, size))
    indices, sizes = census.entries
    encoder = SparseEncoder(base := libsvm.base_of(indices))
    encoder.fit_sample(libsvm.from_base(libsvm.matrix_of(table), base), indices - base, sizes)
    return _surveyed(table, encoder, [], (target, design, counts), None)


def _even_design(rows: Batches, weight: str | None) -> Design:
    size = sampling.sample_size(rows.rows, rows.size)
    if weight is None:
        return Design(np.array([size / rows.rows]))
    parts = rows.map(partial(sampling.positive_weights, column=weight), "weighing")
    count, total = np.sum(list(parts), axis=0)
    if not count:
        raise ValueError(datasets.NO_WEIGHT)
    return Design(np.array([size / count]), weight=(weight, total / count))


def _sample(rows: Batches, design: Design, also: Indices | None = None) -> Table:
    return batches.joined(list(rows.map(partial(design.draw, also=also), "sampling")))


def _labels(table: Table, place: int, roles: Roles) -> tuple[Levels, Mask]:
    """A batch's labels, and which rows have one."""
    cells = labels.of(table.cells(place), roles.missing_label)
    return cells, labels.present(cells, roles.classes)[cells.codes]


def _count(
    rows: Batches,
    place: int,
    roles: Roles,
    of_columns: Callable[[Table, Mask, Weights], Census],
    unit: float | None = None,
) -> tuple[Levels, Census]:
    """A summary of all labels, and the census of the rows that count in training."""

    def of_batch(table: Table) -> tuple[Levels, Census]:
        cells, labelled = _labels(table, place, roles)
        weights = datasets.weights_of(table, roles, labelled)
        counted = labelled if weights is None else weights > 0
        census = of_columns(
            table, counted, None if unit is None or weights is None else weights / unit
        )
        if weights is not None:
            by_label = np.bincount(cells.codes, counted)
            census.labels.update(dict(zip(cells.texts, by_label, strict=True)))
        return cells.summary(table.offset), census

    with closing(rows.map(of_batch, "counting")) as parts:
        cells, census = next(parts)
        for later_cells, later in parts:
            cells = cells.followed_by(later_cells)
            census.absorb(later)
            if len(cells.texts) > 2 * labels.MOST_CLASSES:
                break  # They are refused, and may be as many as the rows.
    return cells, census


def _classes(cells: Levels, census: Census, place: int, roles: Roles) -> tuple[Target, Indices]:
    """With the errors and the warnings that the whole column would get."""
    kinds = np.arange(len(cells.codes))
    if roles.target is None and not labels.present(cells, roles.classes).any():
        raise ValueError(datasets.NO_TARGET)
    blank = Table([], len(kinds), lambda _: None)
    known = labelling.read(blank, cells, {}, roles, ExtraLabels(), kinds)
    codes, rows = known.y, cells.repeats
    if census.labels:  # Rows of weight 0 do not count.
        codes = labels.numbered(Levels.of(census.labels), known.classes)
        rows = np.array(list(census.labels.values()))
    counts = np.bincount(codes + 1, rows, len(known.classes) + 1)[1:]
    return Target(place, roles, known.classes), counts.astype(np.intp)


def _surveyed(
    table: Table,
    encoder: Encoder | SparseEncoder,
    readings: list[Reading],
    drawn: tuple[Target, Design, Indices],
    learned: Learned | None,
) -> Survey:
    (target, design, counts), row_counts = drawn, learned and learned.counts
    codes, none = target.codes(table), np.full(len(table), NO_LABEL, np.int32)
    known = Evidence(target.classes, codes, Ballots.of(none[:, None]), [], none)
    X, firsts = compact.features(encoder, table, Notes()), np.arange(len(table))
    data = Training.of(X, known, encoder, table, readings, firsts, target.roles, row_counts)
    stands_for = sampling.rows_represented(design.chances(table)[data.rows], data.known.y, counts)
    weights = stands_for if data.weights is None else stands_for * data.weights
    return Survey(replace(data, weights=weights), target, counts, learned and learned.unit)
