"""Sparse matrices without their empty columns, whose weights are 0 at the optimum."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from quasisecant import _core
from quasisecant._data import matrix
from quasisecant._data.types import Floats, Indices

# No more columns than this cost a fit less than a look at them does.
_FEW = 1024
# Columns are dropped if at most this share is in use. A larger one saves less than the new
# indices cost.
_IN_USE = 0.5
# With this many columns an entry, a sort of the entries is cheaper than a table of the columns.
_SORT = 16
# The entries of one step. It bounds the temporaries, and the wait for Ctrl-C.
_STEP = 2**16


@dataclass(frozen=True, eq=False)
class KeptColumns:
    """The columns that a fit solves for."""

    indices: Indices
    """In ascending order."""
    total: int

    @classmethod
    def of(cls, X: Any, threads: int = 1) -> Self | None:
        """Those with entries, or None if few others would go. X's indices must be in range."""
        total = X.shape[1]
        if total <= _FEW or not matrix.is_sparse(X):
            return None
        stored = X.indices[: X.indptr[-1]]
        if _SORT * len(stored) < total:
            return cls.among(stored, total)
        used = _core.used_columns(matrix.buffers(X), threads)
        few = np.count_nonzero(used) <= _IN_USE * total
        return cls(np.flatnonzero(used), total) if few else None

    @classmethod
    def among(cls, stored: NDArray[Any], total: int) -> Self | None:
        """The same, from column indices in any order."""
        # A matrix without entries keeps one column, so that there is a problem to solve.
        indices = np.unique(stored).astype(np.intp) if len(stored) else np.zeros(1, np.intp)
        return cls(indices, total) if len(indices) <= _IN_USE * total else None

    def narrow(self, X: Any) -> Any:
        """A CSR matrix that has no entries elsewhere, in these columns. It shares X's values."""
        stored = X.indices[: X.indptr[-1]]
        indices, table = np.empty_like(stored), None
        if _SORT * len(stored) >= self.total:
            table = np.zeros(self.total, stored.dtype)
            table[self.indices] = np.arange(len(self.indices))
        for start in range(0, len(stored), _STEP):
            old = stored[start : start + _STEP]
            new = np.searchsorted(self.indices, old) if table is None else table.take(old)
            indices[start : start + _STEP] = new
        shape = X.shape[0], len(self.indices)
        return sparse.csr_array((X.data[: len(stored)], indices, X.indptr), shape)

    def widen(self, coef: Floats) -> Floats:
        """Weights for all columns. The zeros are never written, so their pages may stay unused."""
        wide = np.zeros((len(coef), self.total))
        wide[:, self.indices] = coef
        return wide

    @contextmanager
    def named_in_errors(self) -> Iterator[None]:
        """Give an error about a narrow matrix the column numbers of the user's own."""
        try:
            yield
        except ValueError as error:
            if (column := getattr(error, "column", None)) is None:
                raise
            own = f"column {self.indices[column]}"
            raise ValueError(str(error).replace(f"column {column}", own)) from None
