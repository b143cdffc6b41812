"""LIBSVM text."""

from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from sklearn.datasets import load_svmlight_file

from quasisecant._readers.cells import Levels

LARGEST_INDEX = 100_000_000


def read(path: Path, index_base: int | None) -> tuple[Any, Levels, int]:
    """The matrix, the labels and the index base. Unless given, that is 0 only if index 0 occurs."""
    too_large = f"the file has an index above the limit of {LARGEST_INDEX:,}"
    try:
        with path.open("rb") as stream:
            X, y = load_svmlight_file(stream, zero_based=True)
    except OverflowError as error:
        raise ValueError(too_large) from error
    except ValueError as error:
        raise ValueError(_foreign(str(error)[:200])) from error
    if not len(y) or (index_base is None and not X.nnz):
        raise ValueError(_foreign("it has no index:value pairs"))
    if X.shape[1] - 1 > LARGEST_INDEX:
        raise ValueError(f"{too_large}: {X.shape[1] - 1:,}")
    if not np.isfinite(X.data).all():
        entry = np.isfinite(X.data).argmin()
        raise ValueError(f"{_place(X, entry)}: {X.data[entry]} is not a finite number")
    has_zero = bool((X.indices == 0).any())
    if index_base == 1 and has_zero:
        raise ValueError(f"{_place(X, X.indices.argmin())}: the training file counted from 1")
    base = int(not has_zero) if index_base is None else index_base
    shifted = sparse.csr_array((X.data, X.indices - base, X.indptr), X.shape)
    return shifted, _spelled(path, y), base


def _foreign(cause: str) -> str:
    return f"the file is not LIBSVM text ({cause}). If it is a table, give --format."


def _place(X: Any, entry: Any) -> str:
    return f"row {np.searchsorted(X.indptr, entry, side='right')}, index {X.indices[entry]}"


def _spelled(path: Path, y: NDArray[np.float64]) -> Levels:
    """The labels as the file first writes them: the reader would turn +1 into 1.0."""
    _, firsts, codes = np.unique(y, return_index=True, return_inverse=True)
    with path.open("rb") as stream:
        words = (line.partition(b"#")[0].split(None, 1) for line in stream)
        labels = (line[0] for line in words if line)
        head = [label for _, label in zip(range(firsts.max() + 1), labels, strict=False)]
    return Levels([head[row].decode() for row in firsts], codes)
