"""The features of all rows, in partitions whose last rows are held out."""

from collections.abc import Callable
from contextlib import nullcontext
from functools import partial
from operator import attrgetter
from threading import Lock
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from quasisecant._data import matrix
from quasisecant._display import progress
from quasisecant._display.messages import shows_progress
from quasisecant._encoder.categories import Category
from quasisecant._encoder.column import Notes
from quasisecant._encoder.estimator import Encoder
from quasisecant._encoder.sparse import SparseEncoder
from quasisecant._files import batches
from quasisecant._files.table import Table
from quasisecant._trainer.partitions.partition import Partition
from quasisecant._trainer.partitions.runner import Runner
from quasisecant._workflows import datasets
from quasisecant._workflows.datasets import Training
from quasisecant._workflows.large.batches import Batches
from quasisecant._workflows.large.holdout import Holdout
from quasisecant._workflows.large.survey import Survey, Target, features

# The entries of a partition. Fewer would be outweighed by the model that each task gets.
_ENTRIES = 2_000_000
# An embedder uses all cores itself, and its tokenizer serves one thread at a time.
_EMBEDDING = Lock()


class Part(NamedTuple):
    rows: Partition
    training: int
    """The number of rows before those that are held out."""
    notes: Notes


class Encoded(NamedTuple):
    runner: Runner
    parts: list[Any]
    """A task for each `Part`."""
    places: NDArray[np.int32]
    """The column in which each feature is stored."""

    def views(self, view: Callable[[Part], Partition]) -> list[Any]:
        return [self.runner.task(view, part) for part in self.parts]


def encode(rows: Batches, survey: Survey) -> Encoded:
    runner, data, places = rows.runner, survey.sample, _places(survey.sample)
    of_tables = partial(
        _part, encoder=data.encoder, target=survey.target, holdout=Holdout.of(survey), places=places
    )
    starts = np.cumsum([0, *rows.lengths[:-1]]) * (data.X.size / data.X.shape[0])
    groups = np.split(np.arange(len(starts)), np.flatnonzero(np.diff(starts // _ENTRIES)) + 1)
    tasks = [runner.task(of_tables, *(rows.tasks[i] for i in group)) for group in groups]
    ends, notes = np.cumsum(rows.lengths)[[group[-1] for group in groups]], Notes()
    with progress.meter(shows_progress()) as show:
        held = []
        for part, end in zip(runner.hold(tasks), ends, strict=True):
            show(f"encoding: {end:,} of {rows.rows:,} rows", end / rows.rows)
            held.append(part)
        for found in runner.gather([runner.task(attrgetter("notes"), part) for part in held]):
            notes.absorb(found)
    notes.warn()
    rows.release()
    return Encoded(runner, held, places)


def _part(
    *tables: Table,
    encoder: Encoder | SparseEncoder,
    target: Target,
    holdout: Holdout,
    places: NDArray[np.int32],
) -> Part:
    table, notes = batches.joined(tables), Notes()
    with _EMBEDDING if getattr(encoder, "embed", None) else nullcontext():
        X = features(encoder, table, notes)
    codes, weights = target.codes(table), None
    if (name := target.roles.weight) is not None:
        weights, each = np.zeros(len(table)), np.arange(len(table))
        weights[codes >= 0] = datasets.weights_of(table, table.require(name), codes >= 0, each)
    held = holdout.takes(table, X, codes)
    training, held_out = (np.flatnonzero(side & (codes >= 0)) for side in (~held, held))
    rows = np.append(training, held_out)
    if matrix.is_sparse(X):
        X = type(X)((X.data, places[X.indices], X.indptr.astype(np.int32)), X.shape)
    labels = np.arange(len(target.classes)), codes[rows].astype(np.uint32)
    partition = Partition(X[rows], *labels, None if weights is None else weights[rows])
    del table
    # Arrow would keep what this thread has freed, though the features are NumPy's.
    pa.default_memory_pool().release_unused()
    return Part(partition, len(training), notes)


def _places(data: Training) -> NDArray[np.int32]:
    """The commonest sparse features come first, so that their weights stay in the cache."""
    rows, width = data.X.shape
    if not matrix.is_sparse(data.X):
        return np.arange(width, dtype=np.int32)
    shares, first = np.bincount(data.X.indices, minlength=width) / rows, 0
    for column in data.columns:
        if isinstance(column, Category):
            shares[first : first + column.width] = column.shares
        first += column.width
    return np.argsort(np.argsort(-shares, kind="stable")).astype(np.int32)


def all_rows(part: Part) -> Partition:
    return part.rows


def training_rows(part: Part) -> Partition:
    return part.rows.part(0, part.training)


def held_out_rows(part: Part) -> Partition:
    return part.rows.part(part.training, len(part.rows.codes))
