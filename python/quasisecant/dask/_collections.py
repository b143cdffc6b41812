"""From Dask arrays and frames to partitions, and from a model to lazy predictions."""

from collections.abc import Callable
from itertools import pairwise
from typing import Any

import dask.array as da
import dask.config
import dask.dataframe as dd
import numpy as np
from numpy.typing import NDArray

from quasisecant.dask._cluster import Cluster, task
from quasisecant.dask._partition import Partition, checked_block


def no_rows(X: Any) -> Any:
    """The columns of X, and their names if it has any, in memory."""
    if isinstance(X, dd.DataFrame):
        return X._meta  # noqa: SLF001 (Dask has no public name for it.)
    if not isinstance(X, da.Array) or X.ndim != 2:
        raise ValueError(f"X must be a Dask frame, or a Dask array of two dimensions, got {X!r}")
    if np.isnan(X.shape[1]):
        raise ValueError("the number of columns of X is unknown; call X.compute_chunk_sizes()")
    return np.empty((0, X.shape[1]))


def partitions(X: Any, y: Any, sample_weight: Any, cluster: Cluster) -> list[Any]:
    """A task for each partition of X, which joins it with its labels and weights by position."""
    if y is None:
        raise ValueError("training requires y to be passed, but the target y is None")
    columns = {"y": y} | ({} if sample_weight is None else {"sample_weight": sample_weight})
    if isinstance(X, dd.DataFrame) and all(
        isinstance(column, dd.Series) and column.npartitions == X.npartitions
        for column in columns.values()
    ):
        # Apart, they would be read apart, and a shuffle could leave each in an order of its own.
        options = {"enforce_metadata": False, "align_dataframes": False, "meta": (None, object)}
        return list(dd.map_partitions(Partition.of, X, *columns.values(), **options).to_delayed())
    blocks, edges = _blocks(X, cluster)
    cut = (_cut(name, column, edges, cluster) for name, column in columns.items())
    return [task(Partition.of, *parts) for parts in zip(blocks, *cut, strict=True)]


def _blocks(collection: Any, cluster: Cluster) -> tuple[list[Any], NDArray[np.intp]]:
    """The blocks of whole rows, and the rows at which they begin and end."""
    lengths = [np.nan]
    if isinstance(collection, da.Array):
        lengths = list(collection.chunks[0])
        blocks = list(_whole_rows(collection).to_delayed().ravel())
    else:
        blocks = collection.to_delayed()
    if np.isnan(lengths).any():
        lengths = cluster.gather([task(_length, block) for block in blocks])
    return blocks, np.cumsum([0, *lengths], dtype=np.intp)


def _whole_rows(array: Any) -> Any:
    return array.rechunk({1: -1}) if array.ndim == 2 and array.numblocks[1] > 1 else array


def _length(block: Any) -> int:
    return int(block.shape[0])


def _cut(name: str, column: Any, edges: NDArray[np.intp], cluster: Cluster) -> list[Any]:
    """A column, lazy or in memory, in the pieces between these rows."""
    lazy = isinstance(column, da.Array | dd.Series | dd.DataFrame)
    column = column if lazy else np.asarray(column)
    if column.ndim == 0 or column.shape[1:] not in ((), (1,)):
        advice = "; for a multilabel y, fit one model a label" * (name == "y" and column.ndim > 0)
        raise ValueError(f"{name} must be one column, with a value for each row{advice}")
    blocks, own = _blocks(column, cluster) if lazy else ([], np.array([0, len(column)]))
    if own[-1] != edges[-1]:
        raise ValueError(f"X has {edges[-1]} rows, but {name} has {own[-1]}")
    if not lazy:
        return [column[start:stop] for start, stop in pairwise(edges)]
    pieces = []
    for start, stop in pairwise(edges):
        met = np.flatnonzero((own[:-1] < stop) & (own[1:] > start) & (own[1:] > own[:-1]))
        first = own[met[0]] if len(met) else start
        pieces.append(task(_span, [blocks[i] for i in met], start - first, stop - first))
    return pieces


def _span(blocks: list[Any], start: int, stop: int) -> NDArray[Any]:
    return np.concatenate(blocks or [[]])[start:stop]


def lazily(function: Callable[[Any], NDArray[Any]], X: Any, empty: NDArray[Any]) -> Any:
    """A Dask array of `function` on each checked partition of X. `empty` is its result on none."""

    def on_block(block: Any) -> NDArray[Any]:
        return function(checked_block(block)) if block.shape[0] else empty

    if isinstance(X, dd.DataFrame):
        # Tuning joins Parquet partitions, and the array would no longer match its frame.
        with dask.config.set({"optimization.tune.active": False}):
            return X.map_partitions(on_block, meta=empty, enforce_metadata=False)
    shape = {"drop_axis": 1} if empty.ndim == 1 else {"chunks": (X.chunks[0], empty.shape[1:])}
    return _whole_rows(X).map_blocks(on_block, meta=empty, **shape)
