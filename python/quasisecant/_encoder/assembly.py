"""The features of all columns, side by side in one matrix."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from scipy import sparse

from quasisecant._encoder.column import Column, Features, Notes
from quasisecant._files.cells import Cells

# Features are dense while there are at most this many for each one that a row can set.
_DENSE = 3

# A column, the place of its first feature, and its features. An absent column has none.
Block = tuple[Column, int, Features]


def assemble(
    columns: Sequence[Column], cells: Sequence[Cells | None], rows: int, notes: Notes
) -> Any:
    """An array or a CSR matrix, as the columns decide. It is float32 if one holds vectors."""
    width = sum(column.width for column in columns)
    stored = sum(column.stored for column in columns if not column.is_sparse)
    dtype = np.float32 if any(column.is_float32 for column in columns) else np.float64
    blocks = _blocks(columns, cells, notes)
    if width <= _DENSE * stored and not any(column.is_sparse for column in columns):
        return _dense(blocks, np.zeros((rows, width), dtype))
    stored -= sum(column.stored for column in columns if column.is_curved)
    return _sparse(blocks, (rows, width), stored, dtype)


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


def _sparse(blocks: Iterator[Block], shape: tuple[int, int], stored: int, dtype: Any) -> Any:
    rows, width = shape
    index = np.int32 if max(rows * stored, width) < 2**31 else np.int64
    # A column of these is a row here, so that it is written in one piece.
    data, indices = np.empty((stored, rows), dtype), np.empty((stored, rows), index)
    used, texts, curves = 0, [], []
    for column, first, features in blocks:
        if isinstance(features, list):
            for values, offsets in features:
                data[used], indices[used] = values, first + offsets
                used += 1
        elif column.is_curved:
            places, offsets = np.nonzero(features)
            curves.append(
                (features[places, offsets], places.astype(index), (first + offsets).astype(index))
            )
        elif column.is_sparse:
            entries = features.data.astype(dtype), features.indices + first, features.indptr
            texts.append(sparse.csr_array(entries, shape))
        else:
            own = slice(used, used + column.width)
            data[own], indices[own] = features.T, first + np.arange(column.width)[:, None]
            used = own.stop
    starts: Any = used * np.arange(rows + 1, dtype=index)
    X: Any = sparse.csr_array((data[:used].T.ravel(), indices[:used].T.ravel(), starts), shape)
    if curves:
        values, places, offsets = (np.concatenate(each) for each in zip(*curves, strict=True))
        texts.append(sparse.csr_array((values.astype(dtype, copy=False), (places, offsets)), shape))
    return sum(texts, X)
