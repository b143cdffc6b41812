"""The features of all columns, side by side in one matrix."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from quasisecant import _core
from quasisecant._encoder.column import Column, Features, Notes
from quasisecant._files.cells import Cells

# Features are dense while there are at most this many for each one that a row can set.
_DENSE = 3

# A column, the place of its first feature, and its features. An absent column has none.
Block = tuple[Column, int, Features]


class TermCells(NamedTuple):
    """The features of all terms, which follow those of the columns."""

    features: NDArray[np.int32]
    """Rows × grids: the feature that is set, counted from the terms' first, or −1."""
    scales: Sequence[float]
    width: int


def assemble(
    columns: Sequence[Column],
    cells: Sequence[Cells | None],
    rows: int,
    notes: Sequence[Notes],
    is_narrow: bool,
    terms: TermCells | None = None,
) -> Any:
    """An array or a CSR matrix, as the columns and terms decide. Vectors make it float32 too."""
    width = sum(column.width for column in columns)
    stored = sum(column.stored for column in columns if not column.is_sparse)
    dtype = np.float32 if is_narrow or any(column.is_float32 for column in columns) else np.float64
    blocks = _blocks(columns, cells, notes)
    if terms is None and width <= _DENSE * stored and not any(c.is_sparse for c in columns):
        return _dense(blocks, np.zeros((rows, width), dtype))
    terms = terms or TermCells(np.zeros((rows, 0), np.int32), [], 0)
    return _sparse(blocks, terms, (rows, width + terms.width), dtype)


def _blocks(
    columns: Sequence[Column], cells: Sequence[Cells | None], notes: Sequence[Notes]
) -> Iterator[Block]:
    first = 0
    for column, own, own_notes in zip(columns, cells, notes, strict=True):
        if own is not None:
            yield column, first, column.features(own, own_notes)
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


def _sparse(blocks: Iterator[Block], terms: TermCells, shape: tuple[int, int], dtype: Any) -> Any:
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
    in_terms = terms.features, shape[1] - terms.width, terms.scales
    data, indices, starts = _core.compressed(pieces, in_terms)
    index = np.int32 if len(data) < 2**31 else np.int64
    return sum(
        texts,
        sparse.csr_array((data.astype(dtype, copy=False), indices, starts.astype(index)), shape),
    )
