"""Sums and softmaxes of rows × classes. NumPy's own reductions are slow on few columns."""

from functools import reduce

import numpy as np

from quasisecant._data.types import Floats

# Up to this many classes, a maximum is faster column by column.
_FEW = 16


def class_sums(table: Floats) -> Floats:
    return np.einsum("ik->k", table)  # type: ignore[no-any-return]


def softmax(logits: Floats) -> Floats:
    chances = np.exp(shifted := _shifted(logits), out=shifted)
    chances /= np.einsum("ik->i", chances)[:, None]
    return chances


def log_softmax(logits: Floats) -> Floats:
    shifted = _shifted(logits)
    shifted -= np.log(np.einsum("ik->i", np.exp(shifted)))[:, None]
    return shifted


def _shifted(logits: Floats) -> Floats:
    highest = reduce(np.maximum, logits.T) if logits.shape[1] <= _FEW else logits.max(axis=1)
    return np.asarray(logits - highest[:, None])
