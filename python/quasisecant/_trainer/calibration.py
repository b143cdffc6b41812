"""From a model's scores to the probabilities of the labels, without changing a prediction.

The probabilities are ``floors + (1 − Σ floors) · softmax(scores / temperature + offsets)``. That is
Platt's scaling, mixed with labels that are drawn at random. A wrong label deep on the other side
of the boundary is put down to the floors, so it cannot flatten the other rows' probabilities.
"""

import weakref
from dataclasses import dataclass
from functools import partial
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import minimize
from scipy.special import log_softmax

from quasisecant._data.scale import quantile
from quasisecant._data.types import Floats, Weights
from quasisecant._trainer.probabilities import log_probabilities, probabilities
from quasisecant.losses._loss import LossLike, compiled, is_built_in

# The arrays as large as the held-out scores that a calibration holds at once.
COPIES = 8
# Where the offsets would overturn a prediction, its class leads the next by at most this, in log
# odds. Beyond the least, the lead grows with that of its score, which keeps such rows in order.
LEAST_LEAD, MOST_LEAD = 1e-5, 1e-2
# The weight of a ridge penalty on the slope and the offsets, for standardised scores. It keeps
# separated scores from claiming certainty, and holds the offset of a class without rows.
_RIDGE = 2e-6
# The slope stays within this factor of one over the scores' spread. Scores that tell nothing would
# drive it to zero, where their probabilities no longer rank as they do.
_SLOPE_RANGE = 1e3
# The rates of random labels are sought from the first of these up to the second.
_FIRST_RATE, _MOST_RATE = 0.02, 0.9
# Of a class with more held-out rows than this, evenly spaced ones stand for all.
_MOST_IN_CLASS = 5000


@dataclass(frozen=True)
class Calibration:
    """The default leaves the scores as they are."""

    temperature: float = 1.0
    offsets: tuple[float, ...] = ()
    """One for each score, or none."""
    floors: tuple[float, ...] = ()
    """One for each class, or none. Of a multilabel model, one for each answer of each label."""

    @classmethod
    def of_likelihood(cls, loss: LossLike, count: int, multilabel: bool) -> Self:
        """The one whose log loss is that loss plus a constant, on `count` classes or labels."""
        if not is_built_in(loss, "logistic_difference"):
            return cls()
        classes = 2 if multilabel else count
        mu = dict(compiled(loss).for_classes(classes).parameters())["mu"]
        floor = float(np.exp(-mu) / (1 + (classes - 1) * np.exp(-mu)))
        return cls(floors=(floor,) * (2 * count if multilabel else count))

    def probabilities(self, scores: Floats, multilabel: bool) -> Floats:
        return probabilities(self.logits(scores, multilabel), multilabel)

    def log_probabilities(self, scores: Floats, multilabel: bool) -> Floats:
        return log_probabilities(self.logits(scores, multilabel), multilabel)

    def logits(self, scores: Floats, multilabel: bool) -> Floats:
        """Log odds in the shape of the scores, whose sigmoid or softmax is the probability."""
        scaled = scores / self.temperature
        if not (self.offsets or self.floors):
            return scaled
        plain = _by_class(scaled, multilabel)
        logits = _by_class(scaled + np.array(self.offsets or 0.0), multilabel)
        if self.floors:
            floors = np.reshape(self.floors, plain.shape[1:])
            rest = np.log1p(-floors.sum(axis=-1, keepdims=True))
            with np.errstate(divide="ignore"):
                logits = np.logaddexp(np.log(floors), rest + log_softmax(logits, axis=-1))
        if self.offsets:
            _keep_predictions(logits, plain)
        if logits.shape[-1] == 2:
            logits = logits[..., 1] - logits[..., 0]
        return logits.reshape(scores.shape)


def _by_class(scores: Floats, multilabel: bool) -> Floats:
    """As rows × labels × classes. A lone score is the second class's, and the first has 0."""
    if scores.ndim == 2 and not multilabel:
        return scores[:, None, :]
    second = scores.reshape(len(scores), 1 if scores.ndim == 1 else scores.shape[1])
    return np.stack([np.zeros_like(second), second], axis=-1)


def _keep_predictions(logits: Floats, scores: Floats) -> None:
    """Raise the logit of each row's highest score until it is the highest too."""
    is_predicted = np.arange(scores.shape[-1]) == scores.argmax(axis=-1)[..., None]

    def best_other(values: Floats) -> Floats:
        return np.asarray(np.where(is_predicted, -np.inf, values).max(axis=-1, keepdims=True))

    gap = scores.max(axis=-1, keepdims=True) - best_other(scores)
    least = best_other(logits) + LEAST_LEAD + MOST_LEAD * gap / (1 + gap)
    np.maximum(logits, least, out=logits, where=is_predicted)


def calibrate(scores: Floats, codes: NDArray[Any], weights: Weights) -> Calibration:
    """The calibration that is likeliest, given held-out scores and their labels."""
    multilabel = codes.ndim == 2
    weights = np.ones(len(codes)) if weights is None else weights / weights.max()
    # They then add up to Kish's effective number of rows.
    weights = weights * (weights.sum() / np.square(weights).sum())
    weights = weights if multilabel else _thinned(scores, codes, weights)
    rows = np.flatnonzero(weights)
    return _Likelihood(_by_class(scores[rows], multilabel), codes[rows], weights[rows]).maximum()


def _thinned(scores: Floats, codes: NDArray[Any], weights: Floats) -> Floats:
    """Weights under which a large class has only the rows at even quantiles of its score."""
    weights = weights.copy()
    for code in np.flatnonzero(np.bincount(codes, weights > 0) > _MOST_IN_CLASS):
        rows = np.flatnonzero(codes == code)
        rows = rows[np.argsort(scores[rows] if scores.ndim == 1 else scores[rows, code])]
        ends = np.cumsum(weights[rows])
        points = (np.arange(_MOST_IN_CLASS) + 0.5) * (step := ends[-1] / _MOST_IN_CLASS)
        weights[rows] = step * np.bincount(np.searchsorted(ends, points), minlength=len(rows))
    return weights


class _Likelihood:
    """The likelihood of the labels, given standardised scores.

    Its unknowns are the slope's logarithm, and each class's offset and rate of random labels.
    A class's floor is its rate times its frequency.
    """

    def __init__(self, scores: Floats, codes: NDArray[Any], weights: Floats) -> None:
        classes, self._rows = scores.shape[-1], weights.sum()
        self._is_given = codes.reshape(len(codes), -1, 1) == np.arange(classes)
        self._weights = weights[:, None, None] / self._rows
        counts = self._rows * (self._weights * self._is_given).sum(axis=0)
        self._frequencies = (counts + 1 / classes) / (self._rows + 1)
        scores = scores - scores.mean(axis=-1, keepdims=True)
        self._centre = np.apply_along_axis(quantile, 0, scores, weights, 0.5)
        scores = scores - self._centre
        self._spreads = _spreads(np.ptp(scores, axis=-1).max(axis=1), weights)
        self._scores = scores / self._spreads[0]

    def maximum(self) -> Calibration:
        # No number of rows shows that a label is never wrong.
        least_rate = min(1 / self._rows, _MOST_RATE)
        size = self._frequencies.size
        others = np.r_[np.zeros(size), np.full(size, max(least_rate, _FIRST_RATE))]
        # The scores may spread over decades, and the labels may follow them in any of those.
        log_slopes = np.log(self._spreads[0] / self._spreads)
        starts = [np.r_[log_slope, others] for log_slope in log_slopes]
        start = min(starts, key=lambda x: self._misfit(x)[0])
        slopes = log_slopes.min() - np.log(_SLOPE_RANGE), np.log(_SLOPE_RANGE)
        bounds = [slopes, *[(None, None)] * size, *[(least_rate, _MOST_RATE)] * size]
        # Some versions of SciPy keep the function in a reference cycle, and its arrays are large.
        misfit = partial(_Likelihood._misfit, weakref.proxy(self))
        found = minimize(misfit, start, jac=True, method="L-BFGS-B", bounds=bounds, tol=1e-10)
        slope, offsets, floors = self._unpacked(found.x)
        temperature = float(self._spreads[0] / slope)
        offsets = offsets + np.log(self._frequencies) - self._centre / temperature
        offsets = offsets[:, 1] - offsets[:, 0] if offsets.shape[1] == 2 else offsets[0]
        return Calibration(temperature, tuple(offsets.tolist()), tuple(floors.ravel().tolist()))

    def _unpacked(self, x: Floats) -> tuple[float, Floats, Floats]:
        """The slope, the offsets and the floors."""
        offsets, rates = x[1:].reshape(2, *self._frequencies.shape)
        return np.exp(x[0]), offsets, rates * self._frequencies

    def _misfit(self, x: Floats) -> tuple[float, Floats]:
        """The mean log loss with the penalty, and its gradient."""
        slope, offsets, floors = self._unpacked(x)
        logits = slope * self._scores + (offsets + np.log(self._frequencies))
        softmax = np.exp(log_softmax(logits, axis=-1))

        def of_label(values: Floats) -> Floats:
            given = np.broadcast_to(values, softmax.shape)[self._is_given]
            return np.asarray(given.reshape(*softmax.shape[:2], 1))

        rest, own = 1 - floors.sum(axis=-1, keepdims=True), of_label(softmax)
        chance = of_label(floors) + rest * own
        pull = self._weights / chance
        by_logit = (rest * own * pull) * (softmax - self._is_given)
        by_rate = self._frequencies * (pull * (own - self._is_given)).sum(axis=0)
        gradient = np.r_[
            slope * ((by_logit * self._scores).sum() + 2 * _RIDGE * slope),
            (by_logit.sum(axis=0) + 2 * _RIDGE * offsets).ravel(),
            by_rate.ravel(),
        ]
        penalty = _RIDGE * (slope**2 + np.square(offsets).sum())
        return float(penalty - (self._weights * np.log(chance)).sum()), gradient


def _spreads(sizes: Floats, weights: Floats) -> Floats:
    """The upper quartile of the sizes, and quantiles beyond it. Rounding errors are no spread."""
    found = np.array([quantile(sizes, weights, fraction) for fraction in (0.75, 0.9, 0.99)])
    found = found[found > 1e-9 * found[-1]]
    return found if len(found) else np.array([sizes.max() or 1.0])
