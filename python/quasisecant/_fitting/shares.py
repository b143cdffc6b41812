"""Shifts of the intercepts that give rows of unknown classes the shares that are expected of them.

Each function takes the rows' scores, their weights, which sum to 1, and the share of each class.
"""

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import minimize
from scipy.special import logsumexp

Floats = NDArray[np.float64]

# At this share of the scores' spread as its temperature, a softmax counts the winners.
_COLD = 0.02


def by_mean(scores: Floats, weights: Floats, shares: Floats) -> Floats:
    """The mean of the labels ±1 becomes the mean score or, of more classes, the mean softmax."""
    if scores.ndim == 1:
        return np.array([shares[1] - shares[0] - weights @ scores])
    return _softmax_shift(scores, weights, shares)


def by_count(scores: Floats, weights: Floats, shares: Floats) -> Floats:
    """Each class is predicted for about its share of the rows."""
    if scores.ndim == 1:
        shift = by_count(np.column_stack([np.zeros_like(scores), scores]), weights, shares)
        return np.diff(shift)
    means = weights @ scores
    temperature = _COLD * np.sqrt(weights @ np.square(scores - means).mean(axis=1)) or 1.0
    shift = temperature * _softmax_shift((scores - means) / temperature, weights, shares) - means
    return np.asarray(shift - shift.mean())


def _softmax_shift(scores: Floats, weights: Floats, shares: Floats) -> Floats:
    """It minimises a convex function, whose gradient is the mean softmax less the shares."""

    def mismatch(shift: Floats) -> tuple[float, Floats]:
        totals = logsumexp(scores + shift, axis=1)
        softmax = np.exp(scores + shift - totals[:, None])
        return float(weights @ totals - shares @ shift), weights @ softmax - shares

    found = minimize(mismatch, np.zeros(len(shares)), jac=True, method="L-BFGS-B")
    return np.asarray(found.x - found.x.mean())
