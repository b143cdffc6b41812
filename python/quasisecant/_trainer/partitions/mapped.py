"""Partitions as one matrix in a mapped file, for the solvers that keep a few numbers for each row.

Those merge repeated rows, skip settled ones and have duals, so they are the faster where they fit.
"""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from scipy import sparse

from quasisecant._data import matrix
from quasisecant._data.targets import Targets
from quasisecant._trainer.available import shortfall
from quasisecant._trainer.partitions.partition import Partition
from quasisecant._trainer.partitions.rows import PartitionedRows
from quasisecant._trainer.partitions.runner import Threads
from quasisecant._trainer.training_set import TrainingSet

# At about 60 bytes a row, they then take as much memory as the encoding did.
MOST_ROWS = 2_000_000


def as_one_matrix(
    rows: PartitionedRows, leading: list[Any], others: list[Any]
) -> tuple[TrainingSet, TrainingSet] | None:
    """The `leading` ones of these rows, and all. None if they are too many, or on a cluster."""
    runner, views = rows.runner, [*leading, *others]
    count, entries = np.sum([survey.size for survey in rows.surveys.values()], axis=0).tolist()
    if (
        not isinstance(runner, Threads)
        or count > MOST_ROWS
        or entries >= 2**31
        or shortfall(12 * entries)
    ):
        return None

    def each(read: Callable[[Partition], Any]) -> Iterator[Any]:
        return map(read, runner.gather(views))

    store, first = runner.new_store(), next(runner.gather(views[:1]))
    dtype = np.result_type(*set(each(lambda part: part.X.dtype)))
    codes = np.concatenate(list(each(lambda part: part.codes.copy())))
    shape = len(codes), rows.columns
    if matrix.is_sparse(first.X):
        X: Any = sparse.csr_array(shape, dtype=dtype)
        X.data = store.concatenated(each(lambda part: part.X.data), dtype)
        X.indices = store.concatenated(each(lambda part: part.X.indices), np.int32)
        lengths = np.concatenate([[0], *each(lambda part: np.diff(part.X.indptr))])
        X.indptr = np.cumsum(lengths, dtype=np.int32)
    else:
        X = store.concatenated(each(lambda part: part.X), dtype).reshape(shape)
    weights = None
    if first.weights is not None:
        weights = store.concatenated(each(lambda part: part.weights), np.float64)
    whole = Partition(X, first.classes, codes, weights)
    head = whole.part(0, sum(len(part.codes) for part in runner.gather(leading)))
    return _as_training_set(head), _as_training_set(whole)


def _as_training_set(rows: Partition) -> TrainingSet:
    return TrainingSet.of(rows.X, Targets(rows.classes, rows.codes), rows.weights, None)
