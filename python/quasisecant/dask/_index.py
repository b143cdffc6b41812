"""Whether rows that are joined by position also agree by their index.

`dd.from_pandas` sorts by the index, which parts a shuffled frame from the labels left outside it.
"""

from typing import Any, NamedTuple

import dask.dataframe as dd
import numpy as np
import pandas as pd
from dask.base import is_dask_collection

from quasisecant.dask._cluster import Cluster, task
from quasisecant.dask._order import is_array_of_frame, row_sources

_LAZY = dd.DataFrame | dd.Series
_PANDAS = pd.DataFrame | pd.Series
_REMEDY = (
    "Put the labels and weights in the frame before dd.from_pandas and take them from the Dask "
    "frame, or give dd.from_pandas sort=False and pass that frame as X"
)


class _Digest(NamedTuple):
    """Of an index. It is small, and does not depend on where the partitions are cut."""

    rows: int
    values: int
    """The sum of the rows' hashes, which is the same in any order."""
    order: int
    """The sum of each row's hash times its position."""


def require_matched(X: Any, y: Any, sample_weight: Any, cluster: Cluster) -> None:
    """Refuse labels or weights that stand in another order than X. Any of them may be lazy."""
    for name, column in ("y", y), ("sample_weight", sample_weight):
        lazy = is_dask_collection(X) or is_dask_collection(column)
        if lazy and column is not None and (cause := _conflict(X, column, cluster)):
            raise ValueError(f"the rows of X and {name} cannot be matched: {cause}. {_REMEDY}")


def _conflict(X: Any, column: Any, cluster: Cluster) -> str | None:
    pair = X, column
    if any(map(is_array_of_frame, pair)):
        if any(isinstance(each, _PANDAS) and _is_unsorted(each.index) for each in pair):
            return (
                "one has an unsorted index, and the other is an array made of a Dask frame, which "
                "dd.from_pandas may have sorted"
            )
        return None
    if _origins(X) == _origins(column):
        return None
    ours, theirs = map(_sorted_away, pair)
    cause = None
    if len(ours) != len(theirs) or not all(any(map(each.equals, theirs)) for each in ours):
        cause = "dd.from_pandas has sorted one by its index, and not the other in the same way"
    if not all(isinstance(each, _LAZY | _PANDAS) for each in pair):
        return cause
    if cause and any(each.has_duplicates for each in ours + theirs):
        return f"{cause}, and that index repeats values"
    one, other = (_digest(each, cluster) for each in pair)
    if one == other or one.rows != other.rows:  # Unequal lengths get an error of their own.
        return None
    # Unrelated indexes, such as the row numbers of two files, say nothing against the positions.
    return cause or ("they have one index in two orders" if one.values == other.values else None)


def _is_unsorted(index: Any) -> bool:
    return not index.is_monotonic_increasing


def _origins(collection: Any) -> set[str]:
    """The steps that read a frame's rows, or move them between its partitions."""
    steps = row_sources(collection.expr) if isinstance(collection, _LAZY) else ()
    return {name for name, _, kinds in steps if "IO" in kinds or "Blockwise" not in kinds}


def _sorted_away(collection: Any) -> list[Any]:
    """For each frame behind a collection that `dd.from_pandas` reordered, its index as given."""
    steps = row_sources(collection.expr) if isinstance(collection, _LAZY) else ()
    given = (
        node.operand("frame").index
        for _, node, kinds in steps
        if "FromPandas" in kinds and node.sort
    )
    return list(filter(_is_unsorted, given))


def _digest(collection: Any, cluster: Cluster) -> _Digest:
    if isinstance(collection, _LAZY):
        parts = cluster.gather([task(_digest_of, each) for each in collection.index.to_delayed()])
    else:
        parts = [_digest_of(collection.index)]
    rows = values = order = 0
    for part in parts:
        order += part.order + rows * part.values
        rows, values = rows + part.rows, values + part.values
    # NumPy's sums within a partition wrap around at 64 bits, so these must too.
    return _Digest(rows, values % 2**64, order % 2**64)


def _digest_of(index: Any) -> _Digest:
    hashes = pd.util.hash_pandas_object(index).to_numpy()
    positions = np.arange(len(index), dtype=np.uint64)
    return _Digest(len(index), int(hashes.sum()), int(hashes @ positions))
