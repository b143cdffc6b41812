"""The features of many rows, in the form in which a fit reads them fastest."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from quasisecant._data import matrix
from quasisecant._encoder import sparse
from quasisecant._encoder.categories import Category
from quasisecant._encoder.column import Column, Notes
from quasisecant._encoder.estimator import Encoder, encoding_of
from quasisecant._encoder.sparse import SparseEncoder
from quasisecant._files import libsvm
from quasisecant._files.table import Table


def features(encoder: Encoder | SparseEncoder, table: Table, notes: Notes) -> Any:
    """In float32 if that holds them. They are scaled, so its rounding is far below any `tol`."""
    if isinstance(encoder, SparseEncoder):
        X = libsvm.from_base(libsvm.matrix_of(table), encoder.index_base)
        return sparse.transform(encoder, X, notes).astype(np.float32)
    with np.errstate(over="ignore"):
        X = encoding_of(encoder).transform(table, notes, is_narrow=True)
    is_held = np.isfinite(X.data if matrix.is_sparse(X) else X).all()
    return X if is_held else encoding_of(encoder).transform(table, Notes())


def places(X: Any, columns: Sequence[Column]) -> NDArray[np.int32]:
    """The column in which each feature is stored, from a sample X of these columns.

    The commonest sparse features come first, so that their weights stay in the cache.
    """
    rows, width = X.shape
    if not matrix.is_sparse(X):
        return np.arange(width, dtype=np.int32)
    shares, first = np.bincount(X.indices, minlength=width) / rows, 0
    for column in columns:
        if isinstance(column, Category):
            shares[first : first + column.width] = column.shares
        first += column.width
    return np.argsort(np.argsort(-shares, kind="stable")).astype(np.int32)
