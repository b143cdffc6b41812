"""From log odds to probabilities, their errors, and how much a label is doubted."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit, log_expit, softmax

from quasisecant._data.types import Floats


def probabilities(logits: Floats, multilabel: bool) -> Floats:
    """One column for each class or label."""
    if logits.ndim == 1:
        return np.column_stack([expit(-logits), expit(logits)])
    return np.asarray(expit(logits) if multilabel else softmax(logits, axis=1))


def log_probabilities(logits: Floats, multilabel: bool) -> Floats:
    """The logarithm of `probabilities`, accurate even where those round to 0 or 1."""
    if logits.ndim == 1:
        return np.column_stack([log_expit(-logits), log_expit(logits)])
    if multilabel:
        return np.asarray(log_expit(logits))
    shifted = logits - logits.max(axis=1, keepdims=True)
    others = np.exp(shifted)
    others[np.arange(len(logits)), logits.argmax(axis=1)] = 0
    return np.asarray(shifted - np.log1p(others.sum(axis=1, keepdims=True)))


def _indicators(scores: Floats, codes: NDArray[np.uint32]) -> NDArray[np.uint32 | np.bool_]:
    """The labels as a 0 or a 1 for each score."""
    return codes if scores.shape == codes.shape else codes[:, None] == np.arange(scores.shape[1])


def log_losses(logits: Floats, codes: NDArray[Any]) -> Floats:
    """Each row's, summed over its labels if it has several."""
    if logits.shape == codes.shape:
        return np.asarray(
            -log_expit(np.where(codes == 1, logits, -logits)).reshape(len(codes), -1).sum(axis=1)
        )
    return np.asarray(-log_probabilities(logits, False)[np.arange(len(codes)), codes])


def squared_errors(logits: Floats, codes: NDArray[np.uint32]) -> Floats:
    """Each row's Brier score. Unlike the log loss, it is bounded."""
    chances = expit(logits) if logits.shape == codes.shape else softmax(logits, axis=1)
    errors = chances - _indicators(logits, codes)
    return np.asarray((errors**2).reshape(len(codes), -1).sum(axis=1))


def suspicion(logits: Floats, codes: NDArray[np.uint32]) -> Floats:
    """The probability of any class but the given one; of several labels, that of the worst."""
    if logits.shape == codes.shape:
        chances = expit(np.where(codes == 1, -logits, logits))
        return np.asarray(chances if chances.ndim == 1 else chances.max(axis=1))
    return np.asarray(1 - softmax(logits, axis=1)[np.arange(len(codes)), codes])
