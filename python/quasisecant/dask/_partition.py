"""What a worker holds, and the tasks that it runs on it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from dask.sizeof import sizeof
from numpy.typing import NDArray
from sklearn.utils import column_or_1d
from sklearn.utils.multiclass import unique_labels

from quasisecant import _core
from quasisecant._data import matrix
from quasisecant._data.columns import KeptColumns
from quasisecant._data.targets import number_classes
from quasisecant._data.types import Floats, Indices, Weights
from quasisecant._data.weights import checked_weights, scaled_weights
from quasisecant._trainer import auto_lam
from quasisecant._trainer.model import LinearModel, winners
from quasisecant.dask._order import require_same_order


def checked_block(block: Any) -> Any:
    """A chunk or a frame's partition, as `matrix.checked` gives it."""
    # Chunks of the `sparse` package, which Dask recommends, convert themselves.
    return matrix.checked(block.to_scipy_sparse() if hasattr(block, "to_scipy_sparse") else block)


@dataclass(frozen=True)
class Partition:
    """Checked rows. They stay with their labels, so that a lost one is rebuilt as a whole."""

    X: Any
    classes: NDArray[Any]
    """The labels that occur here."""
    codes: NDArray[np.uint32]
    weights: Weights

    @classmethod
    def of(cls, block: Any, y: Any, sample_weight: Any = None) -> Self | None:
        """None if there are no rows."""
        rows = block.shape[0]
        for name, column in ("y", y), ("sample_weight", sample_weight):
            if column is not None and len(column) != rows:
                raise ValueError(
                    f"a partition has {rows} rows of X but {len(column)} of {name}; "
                    "take both from one frame"
                )
            require_same_order(block, name, column)
        if not rows:
            return None
        X = matrix.without_duplicates(checked_block(block), threads=1)
        classes, codes = number_classes(column_or_1d(np.asarray(y), warn=True))
        weights = None if sample_weight is None else checked_weights(sample_weight, rows)
        X = X if matrix.is_sparse(X) else np.ascontiguousarray(X)
        return cls(X, classes, codes.astype(np.uint32), weights)

    def __sizeof__(self) -> int:
        """Workers spill to disk by this figure."""
        return sum(map(sizeof, (self.X, self.classes, self.codes, self.weights)))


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
    kept: KeptColumns | None
    """The columns with entries, if many others have none."""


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
    if partition is None:
        return None
    X, rows = partition.X, partition.X.shape[0]
    stored, full, kept = np.full(rows, X.shape[1]), None, KeptColumns.of(X)
    if matrix.is_sparse(X):
        counts = np.bincount((X if kept is None else kept.narrow(X)).indices)
        stored, full = np.diff(X.indptr), np.flatnonzero(counts == rows)
        full = full if kept is None else kept.indices[full]
    weights = np.ones(rows) if partition.weights is None else partition.weights
    heaviest, counted = float(weights.max()), weights > 0
    weights = weights / (heaviest or 1.0)
    return Survey(
        size=(rows, int(stored.sum())),
        classes=partition.classes,
        rows=np.bincount(partition.codes[counted], minlength=len(partition.classes)),
        entries=np.bincount(partition.codes, stored * counted).astype(np.float64),
        weights=np.bincount(partition.codes, weights).astype(np.float64),
        squared_weights=np.bincount(partition.codes, weights**2).astype(np.float64),
        heaviest=heaviest,
        full_columns=full,
        kept=kept,
    )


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


def rows_at(
    partition: Partition, labelling: Labelling, points: Floats | None
) -> tuple[Any, Floats]:
    """A partition's part of the sample for ``lam="auto"``."""
    _, _, weights = labelling.apply(partition)
    return auto_lam.sample(partition.X, weights, points)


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
