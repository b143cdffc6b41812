"""The held-out likelihood, which judges the losses that define probabilities.

λ sets both the direction of the weights and their size. Where there are more weights than rows, the
best direction comes with scores that are far too small to be log odds. So the scores may first be
rescaled, by a temperature and an offset for each class.
"""

from functools import partial

import numpy as np
from scipy.optimize import minimize

from quasisecant._data.types import Floats, Weights
from quasisecant._search.candidate import Candidate
from quasisecant._search.held_out import HeldOutLabels
from quasisecant._trainer.calibration import Calibration, calibrate
from quasisecant._trainer.probabilities import probabilities
from quasisecant.losses._loss import LossLike

# A probability below this fraction of chance counts as no worse, so one row cannot decide a search.
HOPELESS = 1e-3
# The standard deviations of normal priors on the temperature's logarithm and on the offsets. They
# keep a few rows from turning the probabilities into a step. The open prior is for a λ that was
# not chosen by likelihood, whose scores may have any size.
TUNED_PRIOR, OPEN_PRIOR, _OFFSET_PRIOR = 0.3, 2.0, 2.0
# The fraction of redrawn labels is sought from the first of these up to the second.
_FIRST_REDRAWN, _MOST_REDRAWN = 0.02, 0.9
# The mean of an exponential prior on that fraction. Where the labels cannot tell, it makes it 0.
_USUAL_REDRAWN = 0.2
# The log likelihood, summed over the rows, that each further floor must gain.
_PRICE_OF_FLOOR = 3.0


def floored(log_proba: Floats) -> Floats:
    return np.asarray(np.maximum(log_proba, np.log(HOPELESS / log_proba.shape[1])))


def redrawn_by(loss: LossLike, classes: int) -> float:
    """The fraction of the labels that a likelihood takes to be redrawn evenly from the classes."""
    return sum(Calibration.of_likelihood(loss, classes, multilabel=False).floors)


def of_own_scores(candidate: Candidate) -> list[float]:
    """Each fold's log likelihood under the softmax of the scores as they are."""
    return _by_fold(candidate, Calibration(), 0.0)


def of_rescaled_scores(candidate: Candidate) -> list[float]:
    """Each fold's log likelihood after `rescaled`, less its part of what the priors charge."""
    labels, classes = candidate.labels, len(candidate.trials[0].fit.model.classes)
    calibration = rescaled(candidate.held_out, labels, redrawn_by(candidate.loss, classes))
    charge = 0.5 * (np.log(calibration.temperature) / TUNED_PRIOR) ** 2
    return _by_fold(candidate, calibration, charge / labels.effective_rows)


def of_rows(calibration: Calibration, scores: Floats, labels: HeldOutLabels) -> Floats:
    """Each row's log likelihood."""
    log_proba = floored(calibration.log_probabilities(scores, multilabel=False))
    if labels.shares is None:
        return np.asarray(log_proba[np.arange(len(log_proba)), labels.codes])
    return np.asarray(np.einsum("ik,ik->i", labels.shares, log_proba))


def _by_fold(candidate: Candidate, calibration: Calibration, charge: float) -> list[float]:
    """The folds count by their weight, so that the mean of these is that over all test rows."""
    labels = candidate.labels
    by_row = of_rows(calibration, candidate.held_out, labels)
    weights = np.ones(len(by_row)) if labels.weights is None else labels.weights
    sizes = [len(trial.rows) for trial in candidate.trials]
    sums = np.bincount(np.repeat(np.arange(len(sizes)), sizes), by_row * weights)
    return list(sums * len(sizes) / weights.sum() - charge)


def aligned(scores: Floats, others: Floats, weights: Weights, keeps_slope: bool = False) -> Floats:
    """The scores with the slope and the offsets that bring them closest to another model's.

    A calibration of these then suits that model too. A row counts by its probabilities' slope.
    """
    chances = probabilities(scores, multilabel=False)
    moving = (chances * (1 - chances))[:, 1 if scores.ndim == 1 else slice(None)].T
    moving = ((moving + np.finfo(float).eps) * (1 if weights is None else weights)).T
    if scores.ndim == 2:  # A number that all classes of a row share means nothing.
        scores, others = (z - np.sum(chances * z, 1, keepdims=True) for z in (scores, others))
    scores, centre = scores - np.average(scores, 0, moving), np.average(others, 0, moving)
    covariance, variance = np.sum(moving * scores * (others - centre)), np.sum(moving * scores**2)
    slope = covariance / variance if covariance > 0 and not keeps_slope else 1.0
    return np.asarray(centre + slope * scores)


def rescaled(
    scores: Floats,
    labels: HeldOutLabels,
    redrawn: float,
    prior: float = TUNED_PRIOR,
    or_more: bool = False,
) -> Calibration:
    """The likeliest calibration if this fraction of the labels, `or_more`, is redrawn evenly.

    No class gets more from that than its share of the labels, so a stray label is no obstacle.
    """
    # One row for each class, so that the sums over the classes run along memory.
    by_class = (
        np.array([-scores / 2, scores / 2]) if scores.ndim == 1 else np.array(scores.T, order="C")
    )
    classes, rows = len(by_class), labels.effective_rows
    weights = np.ones(len(scores)) if labels.weights is None else labels.weights
    weights = weights / weights.sum()
    centre = np.einsum("ki,i->k", by_class, weights)
    by_class -= centre[:, None]
    shares = np.bincount(labels.codes, weights, classes).astype(np.float64)
    # A class too rare to be held out takes no part, or its absence would count against it.
    present = np.where(shares > 0, centre, -np.inf)
    misfit = partial(
        _misfit, scores=by_class, centre=present, shares=shares, rows=rows, prior=prior
    )
    most = min(classes * np.sort(shares)[-2], _MOST_REDRAWN) if or_more else redrawn
    bounds = redrawn, max(most, redrawn)
    best = minimize(
        partial(misfit, labels=HeldOutLabels(labels.codes, weights)),
        np.r_[0.0, np.clip(_FIRST_REDRAWN, *bounds), np.zeros(classes)],
        jac=True,
        method="L-BFGS-B",
        bounds=[(-10, 10), bounds, *[(None, None)] * classes],
        options={"ftol": 1e-7, "gtol": 1e-6},
    ).x
    slope, offsets = (
        np.exp(best[0]),
        (1 - np.exp(best[0])) * centre + _units(shares, rows) * best[2:],
    )
    offsets = np.diff(offsets) if scores.ndim == 1 else offsets
    floors = tuple(np.minimum(best[1] / classes, shares).tolist()) if best[1] else ()
    return Calibration(float(1 / slope), tuple(offsets.tolist()), floors)


def or_uneven(even: Calibration, scores: Floats, labels: HeldOutLabels) -> Calibration:
    """That calibration, unless the labels clearly need a floor of its own for each class.

    They do if only one class gets wrong labels, as where some positives go unreported.
    """
    uneven = calibrate(scores, labels.codes, labels.weights)
    before, after = (labels.log_loss(each.logits(scores, False)) for each in (even, uneven))
    gain = (before - after) * labels.effective_rows
    return uneven if gain > _PRICE_OF_FLOOR * len(uneven.floors) else even


def _units(shares: Floats, rows: float) -> Floats:
    """In these, a rare class's offset is as easy to find as a common one's."""
    return 1 / np.sqrt(shares + 1 / rows)


def _misfit(
    x: Floats,
    scores: Floats,
    centre: Floats,
    shares: Floats,
    rows: float,
    prior: float,
    labels: HeldOutLabels,
) -> tuple[float, Floats]:
    """The mean log loss with the priors, and its gradient.

    The unknowns are the slope's logarithm, the redrawn fraction, and the offsets in their units.
    """
    assert labels.weights is not None
    units, classes = _units(shares, rows), len(scores)
    slope, floors, offsets = np.exp(x[0]), np.minimum(x[1] / classes, shares), units * x[2:]
    redrawn, rising = floors.sum(), (floors < shares) / classes
    softmax = slope * scores + (centre + offsets)[:, None]
    softmax -= softmax.max(axis=0)
    np.exp(softmax, out=softmax)
    softmax /= softmax.sum(axis=0)
    given = labels.codes, np.arange(len(labels.codes))
    own = softmax[given]
    chance = floors[labels.codes] + HOPELESS / rows / classes + (1 - redrawn) * own
    by_redrawn = np.sum(labels.weights * (own * rising.sum() - rising[labels.codes]) / chance)
    softmax[given] -= 1
    by_logit = np.multiply(softmax, labels.weights * (1 - redrawn) * own / chance, out=softmax)
    deviations = np.r_[x[0] / prior, offsets / _OFFSET_PRIOR]
    gradient = np.r_[
        slope * np.einsum("ki,ki->", by_logit, scores) + deviations[0] / prior / rows,
        by_redrawn + 1 / _USUAL_REDRAWN / rows,
        units * (by_logit.sum(axis=1) + deviations[1:] / _OFFSET_PRIOR / rows),
    ]
    priors = 0.5 * np.square(deviations).sum() + x[1] / _USUAL_REDRAWN
    value = priors / rows - np.sum(labels.weights * np.log(chance))
    return float(value), gradient
