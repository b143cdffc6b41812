"""From scores to probabilities, and to how much a label is doubted."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import brentq
from scipy.special import expit, log_expit, softmax

from quasisecant._data.types import Floats, Weights

# The temperature stays within this factor of the scores' size. Scores that tell nothing would
# drive it to infinity, where the probabilities tie and no longer agree with `predict`.
_RANGE = 1e6
# Scores beyond this multiple of their upper quartile lose weight in the calibration. A smaller
# one withstands more outliers, and learns less from the sure rows.
_FAR = 2.0
# The arrays as large as the held-out scores that a calibration holds at once.
COPIES = 8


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


def temperature(scores: Floats, codes: NDArray[np.uint32], weights: Weights) -> float:
    """The positive divisor of held-out `scores` that minimises their weighted log loss.

    As in Platt's scaling, each label is softened by one pseudo-row for each class, so that
    separated scores do not claim certainty. The log loss is unbounded, so one outlier could flatten
    every probability: far scores get less weight. That ignores the labels, and so adds no bias.
    """
    softening = 1 / (len(codes) if weights is None else np.count_nonzero(weights))
    binary = scores.shape == codes.shape
    given = _indicators(scores, codes)
    targets = (given + softening) / (1 + softening * (2 if binary else scores.shape[1]))
    size, damping = _damping(np.abs(scores) if binary else np.ptp(scores, axis=1)[:, None], weights)
    weighted = scores * damping if weights is None else ((scores * damping).T * weights).T
    # Not a closure: brentq keeps its function in a reference cycle, and these arrays are large.
    arrays = scores, targets, weighted, binary
    coldest, hottest = np.log([size / _RANGE, size * _RANGE])
    if _slope(hottest, *arrays) >= 0:
        return size * _RANGE
    if _slope(coldest, *arrays) <= 0:
        return size / _RANGE
    return float(np.exp(brentq(_slope, coldest, hottest, arrays, xtol=1e-6)))


def _slope(
    log_temperature: float, scores: Floats, targets: Floats, weighted: Floats, binary: bool
) -> float:
    """The derivative of the damped log loss in the inverse temperature."""
    logits = scores * np.exp(-log_temperature)
    excess = (expit(logits) if binary else softmax(logits, axis=1)) - targets
    return float((excess * weighted).sum())


def _indicators(scores: Floats, codes: NDArray[np.uint32]) -> NDArray[np.uint32 | np.bool_]:
    """The labels as a 0 or a 1 for each score."""
    return codes if scores.shape == codes.shape else codes[:, None] == np.arange(scores.shape[1])


def _damping(sizes: Floats, weights: Weights) -> tuple[float, Floats]:
    """The size past which a score is far, and for each a factor that damps its residual."""
    counted = sizes if weights is None else sizes[weights > 0]
    limit = _FAR * float(np.quantile(counted[counted > 0], 0.75)) if counted.any() else 1.0
    return limit, (limit / np.maximum(sizes, limit)) ** 2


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
