"""The features of all columns, side by side in one matrix."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from scipy import sparse

from quasisecant import _core
from quasisecant._encoder.column import Column, Features, Notes
from quasisecant._files.cells import Cells

# Features are dense while there are at most this many for each one that a row can set.
_DENSE = 3

# A column, the place of its first feature, and its features. An absent column has none.
Block = tuple[Column, int, Features]


def assemble(
    columns: Sequence[Column],
    cells: Sequence[Cells | None],
    rows: int,
    notes: Notes,
    is_narrow: bool,
) -> Any:
    """An array or a CSR matrix, as the columns decide. Vectors make it float32 too."""
    width = sum(column.width for column in columns)
    stored = sum(column.stored for column in columns if not column.is_sparse)
    dtype = np.float32 if is_narrow or any(column.is_float32 for column in columns) else np.float64
    blocks = _blocks(columns, cells, notes)
    if width <= _DENSE * stored and not any(column.is_sparse for column in columns):
        return _dense(blocks, np.zeros((rows, width), dtype))
    return _sparse(blocks, (rows, width), dtype)


def _blocks(
    columns: Sequence[Column], cells: Sequence[Cells | None], notes: Notes
) -> Iterator[Block]:
    first = 0
    for column, own in zip(columns, cells, strict=True):
        if own is not None:
            yield column, first, column.features(own, notes)
        first += column.width


def _dense(blocks: Iterator[Block], X: Any) -> Any:
    rows = np.arange(len(X))
    for column, first, features in blocks:
        if not isinstance(features, list):
            X[:, first : first + column.width] = features
        elif column.width == 1:
            X[:, first] = features[0][0]
        else:
            for values, offsets in features:
                X[rows, first + offsets] = values
    return X


def _sparse(blocks: Iterator[Block], shape: tuple[int, int], dtype: Any) -> Any:
    rows, pieces, texts = shape[0], [], []

    def add(values: Any, first: Any, keeps_zeros: bool) -> None:
        firsts = np.full(rows, first, np.int32)
        pieces.append((values.astype(dtype, copy=False).reshape(rows, -1), firsts, keeps_zeros))

    for column, first, features in blocks:
        if isinstance(features, list):
            for values, offsets in features:
                add(values, first + offsets, True)
        elif column.is_sparse:
            entries = features.data.astype(dtype), features.indices + first, features.indptr
            texts.append(sparse.csr_array(entries, shape))
        else:
            add(features, first, not column.is_curved)
    data, indices, starts = _core.compressed(pieces, rows)
    index = np.int32 if len(data) < 2**31 else np.int64
    return sum(
        texts,
        sparse.csr_array((data.astype(dtype, copy=False), indices, starts.astype(index)), shape),
    )
