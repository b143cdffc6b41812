"""Some of the rows, and the tasks that run on them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import reduce
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.utils.multiclass import unique_labels

from quasisecant import _core
from quasisecant._data import matrix
from quasisecant._data.columns import KeptColumns
from quasisecant._data.types import Floats, Indices, Weights
from quasisecant._data.weights import scaled_weights
from quasisecant._trainer import auto_lam, precision
from quasisecant._trainer.model import LinearModel, winners

_PROBED = 50


@dataclass(frozen=True)
class Partition:
    """Checked rows. They stay with their labels, so that a lost one is rebuilt as a whole."""

    X: Any
    classes: NDArray[Any]
    """At least the labels that occur here."""
    codes: NDArray[np.uint32]
    weights: Weights

    def __sizeof__(self) -> int:
        """Workers spill to disk by this figure."""
        X = (self.X.data, self.X.indices, self.X.indptr) if matrix.is_sparse(self.X) else (self.X,)
        arrays = *X, self.classes, self.codes, self.weights
        return sum(each.nbytes for each in arrays if each is not None)

    def part(self, start: int, stop: int) -> "Partition":
        """These rows, as views."""
        X, rows = self.X, slice(start, stop)
        if matrix.is_sparse(X):
            entries, view = (
                slice(X.indptr[start], X.indptr[stop]),
                type(X)((stop - start, X.shape[1])),
            )
            # SciPy's own slices and constructors would copy.
            view.data, view.indices = X.data[entries], X.indices[entries]
            view.indptr = X.indptr[start : stop + 1] - X.indptr[start]
        else:
            view = X[rows]
        weights = None if self.weights is None else self.weights[rows]
        return Partition(view, self.classes, self.codes[rows], weights)


@dataclass(frozen=True)
class Survey:
    """A partition in summary. The arrays by class count rows of positive weight only."""

    size: tuple[int, int]
    """All rows, and their stored entries."""
    classes: NDArray[Any]
    rows: Indices
    entries: Floats
    weights: Floats
    """In units of `heaviest`."""
    squared_weights: Floats
    heaviest: float
    full_columns: Indices | None
    """The columns that every row stores. None is all of them."""


@dataclass(frozen=True)
class Labelling:
    """How the labels and weights of every partition read in one problem."""

    classes: NDArray[Any]
    """The labels of all partitions."""
    codes: NDArray[np.uint32]
    """The problem's class for each label."""
    factors: Floats
    """The weight of each label."""
    heaviest: float

    def apply(self, partition: Partition) -> tuple[NDArray[np.uint32], int, Weights]:
        """Each row's class, the number of classes, and each row's weight."""
        places = np.searchsorted(self.classes, partition.classes)
        weights = partition.weights
        if weights is not None:
            weights = scaled_weights(weights, self.heaviest)
        if self.factors.min() < 1:
            by_class = self.factors[places][partition.codes]
            weights = by_class if weights is None else weights * by_class
        return self.codes[places][partition.codes], int(self.codes.max()) + 1, weights


def survey(partition: Partition | None) -> Survey | None:
    if partition is None or not len(partition.codes):
        return None
    X, rows, count = partition.X, partition.X.shape[0], len(partition.classes)
    stored, full = np.full(rows, X.shape[1]), None
    if matrix.is_sparse(X):
        stored, full = np.diff(X.indptr), _full_columns(X)
    weights = np.ones(rows) if partition.weights is None else partition.weights
    heaviest, counted = float(weights.max()), weights > 0
    weights = weights / (heaviest or 1.0)
    return Survey(
        size=(rows, int(stored.sum())),
        classes=partition.classes,
        rows=np.bincount(partition.codes[counted], minlength=count),
        entries=np.bincount(partition.codes, stored * counted, count).astype(np.float64),
        weights=np.bincount(partition.codes, weights, count).astype(np.float64),
        squared_weights=np.bincount(partition.codes, weights**2, count).astype(np.float64),
        heaviest=heaviest,
        full_columns=full,
    )


def _full_columns(X: Any) -> Indices:
    """A few rows rule out nearly all, so only the others are counted."""
    rows = X.shape[0]
    probed = range(0, rows, rows // _PROBED + 1)
    shared = reduce(np.intersect1d, (X.indices[X.indptr[i] : X.indptr[i + 1]] for i in probed))
    if not len(shared):
        return np.zeros(0, np.intp)
    columns, counts = np.unique(X.indices[np.isin(X.indices, shared)], return_counts=True)
    return np.asarray(columns[counts == rows], np.intp)


def kept_columns(partition: Partition) -> KeptColumns | None:
    return KeptColumns.of(partition.X)


def narrowed(partition: Partition | None, kept: KeptColumns) -> Partition | None:
    return None if partition is None else replace(partition, X=kept.narrow(partition.X))


def answer(partition: Partition, number: int, labelling: Labelling, message: bytes) -> Any:
    """The sums that the solver asks for."""
    try:
        return _core.answer((matrix.buffers(partition.X), *labelling.apply(partition)), message)
    except ValueError as error:
        raise ValueError(f"in partition {number}, {error}") from None


def sample(
    partition: Partition, labelling: Labelling, totals: Sequence[float], size: int, seed: int
) -> tuple[Any, NDArray[np.uint32], Floats]:
    """The rows, classes and weights that a partition gives to a sample of `size` rows in all."""
    codes, count, weights = labelling.apply(partition)
    data = matrix.buffers(partition.X), codes, count, weights
    rows, stand_for = _core.draw_sample(data, totals, size, seed)
    return partition.X[rows.astype(np.intp)], codes[rows], stand_for


def rows_at(partition: Partition, labelling: Labelling, points: Floats | None) -> auto_lam.Sample:
    """A partition's part of the sample for ``lam="auto"``."""
    codes, _, weights = labelling.apply(partition)
    return auto_lam.sample(partition.X, codes, weights, points)


def predicted(partition: Partition, labelling: Labelling, model: LinearModel) -> Any:
    """The weight that a model puts in each class."""
    _, count, weights = labelling.apply(partition)
    return np.bincount(winners(model.scores(partition.X, threads=1)), weights, count)


def tally(partition: Partition | None, model: LinearModel) -> Floats:
    """The weight of the rows that a model gets wrong, and then right."""
    if partition is None:
        return np.zeros(2)
    unique_labels(model.classes, partition.classes)  # Refuses text against numbers.
    predictions = model.decide(model.scores(partition.X, threads=1))
    right = predictions == partition.classes[partition.codes]
    return np.bincount(right, partition.weights, 2).astype(np.float64)


def needs_float64(part: Partition, model: LinearModel) -> bool:
    return precision.needs_float64(model, part.X)
