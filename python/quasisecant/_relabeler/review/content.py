"""The content of training rows as a table, in whatever form they come."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

import numpy as np

from quasisecant._data.matrix import header, is_sparse
from quasisecant._files.frames import table_of
from quasisecant._files.table import Table

_ENTRIES = 30


class _Lazy(list[Any]):
    """Cells that can only be taken by their places. Of a million rows, a hundred are shown."""

    def __init__(self, cell: Callable[[int], Any]) -> None:
        self._cell = cell

    def __getitem__(self, row: Any) -> Any:
        return self._cell(row)


def of_sparse(X: Any) -> Table:
    """The start of each row of a CSR matrix as LIBSVM text and, for its fingerprint, all of it."""

    def line(row: int, most: int | None) -> str:
        own = slice(*X.indptr[row : row + 2])
        pairs = zip(X.indices[own][:most], X.data[own], strict=False)
        return " ".join(f"{index}:{value:g}" for index, value in pairs)

    return Table(
        ["features", "entries"],
        X.shape[0],
        lambda i: _Lazy(partial(line, most=None if i else _ENTRIES)),
    )


def of_data(data: Any) -> Table:
    """A frame or a list of dicts as it is; or an array, or one text a row."""
    if is_sparse(data):
        return of_sparse(data.tocsr())
    records = isinstance(data, list | tuple) and all(isinstance(row, Mapping) for row in data)
    if records or header(data):
        return table_of(data)
    cells = data if isinstance(data, np.ndarray) else np.asarray(data, dtype=object)
    if cells.ndim not in (1, 2):
        raise ValueError("data must be a frame, an array, or a text for each training row")
    columns = cells.reshape(len(cells), -1)
    names = ["text"] if cells.ndim == 1 else [""] * columns.shape[1]
    return Table(names, len(cells), lambda i: _Lazy(columns[:, i].__getitem__))
