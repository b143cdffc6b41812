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
from quasisecant._trainer.partitions.runner import Threads
from quasisecant._trainer.training_set import TrainingSet
from quasisecant._workflows.large import encoded
from quasisecant._workflows.large.encoded import Encoded

# At about 60 bytes a row, they then take as much memory as the encoding did.
MOST_ROWS = 2_000_000


def training_sets(
    stored: Encoded, rows: int, entries: int
) -> tuple[TrainingSet, TrainingSet] | None:
    """The training rows, and all rows. None if they are too many, or are on other machines."""
    runner = stored.runner
    if (
        not isinstance(runner, Threads)
        or rows > MOST_ROWS
        or entries >= 2**31
        or shortfall(12 * entries)
    ):
        return None
    views = [*stored.views(encoded.training_rows), *stored.views(encoded.held_out_rows)]

    def each(read: Callable[[Partition], Any]) -> Iterator[Any]:
        return map(read, runner.gather(views))

    store, first = runner.new_store(), next(runner.gather(views[:1]))
    dtype = np.result_type(*set(each(lambda part: part.X.dtype)))
    codes = np.concatenate(list(each(lambda part: part.codes.copy())))
    shape = len(codes), len(stored.places)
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
    training = sum(part.training for part in runner.gather(stored.parts))
    return as_training_set(whole.part(0, training)), as_training_set(whole)


def as_training_set(rows: Partition) -> TrainingSet:
    return TrainingSet.of(rows.X, Targets(rows.classes, rows.codes), rows.weights, None)
