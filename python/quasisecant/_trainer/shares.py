"""Shifts of the intercepts that give rows of unknown classes the shares that are expected of them.

Each function takes the rows' scores and their weights, which sum to 1.
"""

import numpy as np
from scipy.optimize import minimize
from scipy.special import logsumexp

from quasisecant._data.scale import quantile
from quasisecant._data.types import Floats, Mask

# At this share of the scores' spread as its temperature, a softmax counts the winners.
_COLD = 0.02
# A row is far if its scores are this many times the usual ones, and than the margin of 1.
_FAR = 10


def by_mean(scores: Floats, weights: Floats, shares: Floats) -> Floats:
    """The mean of the labels ±1 becomes the mean score or, of more classes, the mean softmax."""
    if scores.ndim == 1:
        return np.array([shares[1] - shares[0] - weights @ scores])
    return _softmax_shift(scores, weights, shares)


def by_count(scores: Floats, weights: Floats, shares: Floats) -> Floats:
    """Each class is predicted for about its share of the rows."""
    if scores.ndim == 1:
        return -np.array([quantile(scores, weights, shares[0])])
    weights = weights * ~are_far(scores, weights)
    weights /= weights.sum()
    means = weights @ scores
    temperature = _COLD * np.sqrt(weights @ np.square(scores - means).mean(axis=1)) or 1.0
    shift = temperature * _softmax_shift((scores - means) / temperature, weights, shares) - means
    return np.asarray(shift - shift.mean())


def are_far(scores: Floats, weights: Floats) -> Mask:
    """The rows whose scores are so large that a few of them would decide the mean."""
    sizes = abs(scores) if scores.ndim == 1 else np.ptp(scores, axis=1)
    return sizes > _FAR * max(1.0, quantile(sizes, weights, 0.75))


def _softmax_shift(scores: Floats, weights: Floats, shares: Floats) -> Floats:
    """It minimises a convex function, whose gradient is the mean softmax less the shares."""

    def mismatch(shift: Floats) -> tuple[float, Floats]:
        totals = logsumexp(scores + shift, axis=1)
        softmax = np.exp(scores + shift - totals[:, None])
        return float(weights @ totals - shares @ shift), weights @ softmax - shares

    found = minimize(mismatch, np.zeros(len(shares)), jac=True, method="L-BFGS-B")
    return np.asarray(found.x - found.x.mean())
