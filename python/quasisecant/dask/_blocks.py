"""From a Dask collection's blocks to checked rows."""

from typing import Any

import numpy as np
from sklearn.utils import column_or_1d

from quasisecant._data import matrix
from quasisecant._data.targets import number_classes
from quasisecant._data.weights import checked_weights
from quasisecant._trainer.partitions.partition import Partition
from quasisecant.dask._order import require_same_order


def checked_block(block: Any) -> Any:
    """A chunk or a frame's partition, as `matrix.checked` gives it."""
    # Chunks of the `sparse` package, which Dask recommends, convert themselves.
    return matrix.checked(block.to_scipy_sparse() if hasattr(block, "to_scipy_sparse") else block)


def partition_of(block: Any, y: Any, sample_weight: Any = None) -> Partition | None:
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
    return Partition(X, classes, codes.astype(np.uint32), weights)
