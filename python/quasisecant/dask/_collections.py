"""From Dask arrays and frames to partitions, and from a model to lazy predictions."""

from collections.abc import Callable
from itertools import pairwise
from typing import Any, NamedTuple

import dask.array as da
import dask.config
import dask.dataframe as dd
import numpy as np
import pandas as pd
from numpy.typing import NDArray

from quasisecant._data.types import Indices
from quasisecant.dask import _index, _order
from quasisecant.dask._blocks import checked_block, partition_of
from quasisecant.dask._cluster import Cluster, task

_LAZY = da.Array | dd.Series | dd.DataFrame


class Joined(NamedTuple):
    tasks: list[Any]
    """One for each partition of X, which gives it with its labels and weights."""
    repeatable: bool
    """Whether every run of them gives the same rows."""


def no_rows(X: Any) -> Any:
    """The columns of X, and their names if it has any, in memory."""
    if isinstance(X, dd.DataFrame):
        return X._meta  # noqa: SLF001 (Dask has no public name for it.)
    if not isinstance(X, da.Array) or X.ndim != 2:
        raise ValueError(f"X must be a Dask frame, or a Dask array of two dimensions, got {X!r}")
    if np.isnan(X.shape[1]):
        raise ValueError("the number of columns of X is unknown; call X.compute_chunk_sizes()")
    return np.empty((0, X.shape[1]))


def partitions(X: Any, y: Any, sample_weight: Any, cluster: Cluster) -> Joined:
    """Join X with its labels and weights by position, or refuse if their orders may differ."""
    if y is None:
        raise ValueError("training requires y to be passed, but the target y is None")
    given = {"y": y} | ({} if sample_weight is None else {"sample_weight": sample_weight})
    columns = {name: _column(name, column) for name, column in given.items()}
    for name, column in columns.items():
        _order.check_persisted(X, name, column)
    shuffles = [_order.shuffles(each) for each in (X, *columns.values())]
    repeatable = not (any(shuffles) or _order.is_random(y, cluster))
    if repeatable:  # Other rows come from one run of one frame, or are refused below.
        _index.require_matched(X, y, sample_weight, cluster)
    # Read apart, the collections may have partitions of any lengths.
    together = dd.Series if repeatable else dd.Series | dd.DataFrame
    if isinstance(X, dd.DataFrame) and all(
        isinstance(column, together) and column.npartitions == X.npartitions
        for column in columns.values()
    ):
        return Joined(_as_one_frame(X, columns, shuffled=any(shuffles)), repeatable)
    if not repeatable:
        # An array's graph is final, so slices of one array read one run of its shuffles.
        for (name, column), own in zip(columns.items(), shuffles[1:], strict=True):
            arrays = isinstance(X, da.Array) and isinstance(column, da.Array)
            if own != shuffles[0] or not (arrays and _share_tasks(X, column)):
                raise _order.mismatch(name)
    blocks, edges = _blocks(X, cluster, fuse=repeatable)
    cut = (_cut(name, column, edges, cluster, repeatable) for name, column in columns.items())
    tasks = [task(partition_of, *parts) for parts in zip(blocks, *cut, strict=True)]
    return Joined(tasks, repeatable)


def _column(name: str, column: Any) -> Any:
    """Labels or weights, lazy or in memory. Those of pandas keep their index."""
    if not isinstance(column, _LAZY | pd.Series | pd.DataFrame):
        column = np.asarray(column)
    shape = (len(column.columns),) if isinstance(column, dd.DataFrame) else ()
    if not isinstance(column, dd.DataFrame | dd.Series):
        shape = column.shape[1:]
    if column.ndim == 0 or shape not in ((), (1,)):
        advice = "; for a multilabel y, fit one model a label" * (name == "y" and column.ndim > 0)
        raise ValueError(f"{name} must be one column, with a value for each row{advice}")
    return column


def _as_one_frame(X: Any, columns: dict[str, Any], *, shuffled: bool) -> list[Any]:
    """The tasks of one graph, in which every shuffle runs once for all the collections."""
    options = {"enforce_metadata": False, "align_dataframes": False, "meta": (None, object)}
    joined = dd.map_partitions(partition_of, X, *columns.values(), **options)
    if not shuffled:
        return list(joined.to_delayed())
    # The optimiser reads fewer columns, but may give each collection a shuffle of its own.
    for plan in joined.optimize(fuse=False), joined.lower_once():
        ours, *theirs = map(_order.in_expression, plan.expr.lower_completely().dependencies())
        apart = [name for name, own in zip(columns, theirs, strict=True) if own != ours]
        if not apart:
            return list(plan.to_delayed(optimize_graph=False))
    raise _order.mismatch(apart[0])


def _share_tasks(one: Any, other: Any) -> bool:
    """Whether two arrays come from one array that was made of a frame."""
    return any("values-" in str(name) for name in one.dask.layers.keys() & other.dask.layers.keys())


def _blocks(collection: Any, cluster: Cluster, fuse: bool) -> tuple[list[Any], Indices]:
    """The blocks of whole rows, and the rows at which they begin and end."""
    lengths = [np.nan]
    if isinstance(collection, da.Array):
        lengths = list(collection.chunks[0])
        blocks = list(_whole_rows(collection).to_delayed(optimize_graph=fuse).ravel())
    else:
        blocks = collection.to_delayed()
    if np.isnan(lengths).any():
        lengths = cluster.gather([task(_length, block) for block in blocks])
    return blocks, np.cumsum([0, *lengths], dtype=np.intp)


def _whole_rows(array: Any) -> Any:
    return array.rechunk({1: -1}) if array.ndim == 2 and array.numblocks[1] > 1 else array


def _length(block: Any) -> int:
    return int(block.shape[0])


def _cut(name: str, column: Any, edges: Indices, cluster: Cluster, fuse: bool) -> list[Any]:
    """A column, lazy or in memory, in the pieces between these rows."""
    lazy = isinstance(column, _LAZY)
    blocks, own = _blocks(column, cluster, fuse) if lazy else ([], np.array([0, len(column)]))
    if own[-1] != edges[-1]:
        raise ValueError(f"X has {edges[-1]} rows, but {name} has {own[-1]}")
    if not lazy:
        return [getattr(column, "iloc", column)[start:stop] for start, stop in pairwise(edges)]
    pieces = []
    for start, stop in pairwise(edges):
        met = np.flatnonzero((own[:-1] < stop) & (own[1:] > start) & (own[1:] > own[:-1]))
        first = own[met[0]] if len(met) else start
        pieces.append(task(_span, [blocks[i] for i in met], start - first, stop - first))
    return pieces


def _span(blocks: list[Any], start: int, stop: int) -> Any:
    if blocks and isinstance(blocks[0], pd.Series | pd.DataFrame):
        return pd.concat(blocks).iloc[start:stop]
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
