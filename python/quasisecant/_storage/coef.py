"""A model's weights in its file: all of them, or only those that are not zero."""

import numpy as np

from quasisecant._data.types import Floats
from quasisecant._storage.schema import SparseCoef
from quasisecant._trainer import memory


def stored(coef: Floats) -> list[list[float]] | SparseCoef:
    """In whichever form is shorter as text."""
    count, columns = int(np.count_nonzero(coef)), coef.shape[1]
    names = len('{"columns": , "indices": , "values": }') + len(str(columns)) + 4 * len(coef)
    if names + count * len(f"{columns}, ") >= (coef.size - count) * len("0.0, "):
        return [row.tolist() for row in coef]
    indices = [np.flatnonzero(row) for row in coef]
    values = [row[own].tolist() for row, own in zip(coef, indices, strict=True)]
    return SparseCoef(columns, [own.tolist() for own in indices], values)


def restored(form: list[list[float]] | SparseCoef) -> Floats:
    if not isinstance(form, SparseCoef):
        return np.array(form, np.float64)
    memory.require_coef(len(form.indices), form.columns)
    coef = np.zeros((len(form.indices), form.columns))
    for row, indices, values in zip(coef, form.indices, form.values, strict=True):
        if len(indices) != len(values) or (np.diff([*indices, form.columns]) <= 0).any():
            raise ValueError("the indices of coef do not ascend in range, each with a value")
        row[indices] = values
    return coef
