"""Whether collections agree on the order of their rows.

A shuffle through the disk or between workers leaves each partition's rows in the order in which
they arrived. Two collections line up only if their rows come from the same run of it.
"""

import re
import warnings
from collections.abc import Iterator
from typing import Any

import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
from dask.base import compute, tokenize
from dask.utils import key_split
from distributed import Future

from quasisecant.dask._cluster import Cluster, task

# The expressions that do so, by name, since Dask does not export them.
_SHUFFLES = {"DiskShuffle", "P2PShuffle", "HashJoinP2P"}
# A persisted collection forgets its graph, but is named after the last steps of it.
_REORDERED = re.compile("shuffle|merge|hashjoin|sort_index|sort_values")
_AS_READ = re.compile("read|from")
_REMEDY = (
    "Pass columns of one Dask frame, as in fit(frame[features], frame[label]), or call "
    "frame = frame.persist() before taking them"
)


def mismatch(name: str) -> ValueError:
    return ValueError(
        f"the rows of X and {name} cannot be matched: a shuffle, merge, set_index or random "
        f"sample may give each an order of its own. {_REMEDY}"
    )


def shuffles(collection: Any) -> set[Any]:
    """The shuffles that decide the order of the rows. Data in memory has none."""
    if isinstance(collection, dd.DataFrame | dd.Series):
        return in_expression(collection.expr.lower_completely())
    if not isinstance(collection, da.Array):
        return set()
    return {key for key, node in collection.dask.items() if _is_shuffle(key, node)}


def in_expression(lowered: Any) -> set[str]:
    """The same for a frame's expression."""
    return {name for name, _, kinds in row_sources(lowered) if kinds & _SHUFFLES}


def row_sources(expression: Any) -> Iterator[tuple[str, Any, set[str]]]:
    """The steps that a frame's rows pass through: the name, the node and its classes' names."""
    seen, waiting = set(), [expression]
    while waiting:
        node = waiting.pop()
        if (name := node._name) in seen:  # noqa: SLF001 (Dask has no public name for it.)
            continue
        seen.add(name)
        kinds = {kind.__name__ for kind in type(node).__mro__}
        yield name, node, kinds
        for source in node.dependencies():
            # A summary that every row is combined with, such as a mean, moves no row.
            if not ("Elemwise" in kinds and source.npartitions == 1 and source.ndim < node.ndim):
                waiting.append(source)


def _is_shuffle(key: Any, node: Any) -> bool:
    """Whether a task opens the files of a shuffle, or is the barrier of one between workers."""
    if type(node).__name__ == "P2PBarrierTask":
        return bool(type(node.spec).__name__ != "ArrayRechunkSpec")
    return str(key_split(key)).startswith(("zpartd", "partd"))


def check_persisted(X: Any, name: str, column: Any) -> None:
    """Refuse parts of a frame that were reordered and persisted apart, or warn if they may be."""
    ours, theirs = _persisted(X), _persisted(column)
    if not (ours and theirs) or ours & theirs:
        return
    if any(map(_REORDERED.search, ours | theirs)):
        raise mismatch(name)
    # Known divisions mean an index that names the rows, which `require_same_order` compares.
    indexed = all(getattr(each, "known_divisions", False) for each in (X, column))
    if not (indexed or any(map(_AS_READ.match, ours | theirs))):
        warnings.warn(
            f"X and {name} were taken from a frame and persisted apart, so their rows do not "
            f"match if that frame was shuffled or merged. {_REMEDY}.",
            UserWarning,
            stacklevel=2,
        )


def _persisted(collection: Any) -> set[str]:
    """The names of the persisted frames, and arrays made of frames, that a collection reads."""
    if isinstance(collection, dd.DataFrame | dd.Series):
        held = (node for node in collection.expr.walk() if type(node).__name__ == "FromGraph")
        return {str(node.operand("keys")[0][0]) for node in held}
    if not isinstance(collection, da.Array):
        return set()
    return {
        name
        for name, layer in collection.dask.layers.items()
        if "values-" in str(name) and all(map(_is_result, layer.values()))
    }


def is_array_of_frame(collection: Any) -> bool:
    return isinstance(collection, da.Array) and any(
        "values-" in str(name) for name in collection.dask.layers
    )


def _is_result(node: Any) -> bool:
    return isinstance(node, np.ndarray | Future) or type(node).__name__ == "DataNode"


def is_random(y: Any, cluster: Cluster) -> bool:
    """Whether labels from a frame change from run to run, as after an unseeded function.

    No graph shows that, so the first partition is computed twice.
    """
    if isinstance(y, dd.DataFrame | dd.Series):
        first = y.to_delayed()[0]  # type: ignore[no-untyped-call]
    elif is_array_of_frame(y):
        first = y.to_delayed().flat[0]
    else:
        return False
    one, other = (compute(task(_digest, first), scheduler=cluster.client) for _ in range(2))
    return bool(one != other)


def _digest(block: Any) -> str:
    index = getattr(block, "index", ())
    return str(tokenize(repr(np.asarray(block).tolist()), repr(np.asarray(index).tolist())))


def require_same_order(block: Any, name: str, column: Any) -> None:
    """Refuse the same index in another order. It is all that is left of a persisted shuffle."""
    if not all(isinstance(each, pd.DataFrame | pd.Series) for each in (block, column)):
        return
    if not block.index.equals(column.index):
        # Dask changes the type of a text index, which its hashes ignore.
        ours, theirs = (pd.util.hash_pandas_object(x.index).to_numpy() for x in (block, column))
        if np.array_equal(np.sort(ours), np.sort(theirs)) and not np.array_equal(ours, theirs):
            raise mismatch(name)
