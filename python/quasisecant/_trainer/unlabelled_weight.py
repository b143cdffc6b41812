"""``unlabeled_weight="auto"``: whether the unlabelled rows help, as the labelled ones show."""

from dataclasses import replace

import numpy as np
from scipy.special import expit

from quasisecant import _core
from quasisecant._data.scale import quantile
from quasisecant._data.types import Floats, Indices
from quasisecant._display.progress import OnIteration
from quasisecant._trainer.model import LinearModel
from quasisecant._trainer.settings import Settings
from quasisecant._trainer.training_set import TrainingSet
from quasisecant._trainer.unlabelled import (
    ROUGH,
    STEPS,
    PartlyLabelled,
    descend,
    labelled_fits,
    labelled_weights,
)

# The weights that compete with 0. The steps pass smaller ones too, but under those the classes'
# shares are forced on the rows just as much, and little is gained for it.
_CANDIDATES = STEPS[-2:]
_FOLDS = 5
# No further fold is fitted once this many rows have been held out.
_ENOUGH_HELD_OUT = 2000
# The folds see at most this many unlabelled rows.
_MOST_UNLABELLED = 20_000
# A weight must beat 0 by this many standard errors, as in the one-standard-error rule. More would
# lose gains, and fewer do harm.
_LEAD = 1.0
# A row counts as half right on the boundary, and as nearly right from this fraction of a usual
# margin on. On a few dozen rows, plain accuracy is too coarse to tell two models apart.
_SOFTNESS = 0.25


def best_weight(data: PartlyLabelled, settings: Settings, report: OnIteration | None) -> float:
    """The candidate that predicts held-out labels best, or 0 if none is clearly of help."""
    rng = np.random.default_rng(settings.seed)
    data, settings = _thinned(data, rng), replace(settings, tol=max(settings.tol, ROUGH))
    folds = _folds(data, rng)
    if not folds:
        return 0.0
    fractions = labelled_weights(data.labelled, settings)[np.concatenate(folds)]
    if not fractions.any():  # The classes' weights can leave none.
        return 0.0
    fractions, covariance = fractions / fractions.sum(), _core.Covariance()
    by_fold = [_held_out_margins(data, rows, settings, covariance, report) for rows in folds]
    margins = np.concatenate(by_fold, axis=1)
    alone, *others = (_soft_hits(each, fractions) for each in margins)
    gains = np.array(others) - alone
    best = int((means := gains @ fractions).argmax())
    error = np.sqrt(np.sum(np.square(fractions * (gains[best] - means[best]))))
    # A model that gets every held-out row right could not show a gain, and has shown no harm.
    is_faultless = (margins[1 + best] > 0).all()
    return _CANDIDATES[best] if is_faultless or means[best] > _LEAD * error else 0.0


def _thinned(data: PartlyLabelled, rng: np.random.Generator) -> PartlyLabelled:
    unlabelled = np.flatnonzero(data.unlabelled)
    if len(unlabelled) <= _MOST_UNLABELLED:
        return data
    drawn = rng.choice(unlabelled, _MOST_UNLABELLED, replace=False)
    rows = np.union1d(np.flatnonzero(data.weights), drawn)
    return PartlyLabelled(data.labelled.subset(rows), data.unlabelled[rows])


def _folds(data: PartlyLabelled, rng: np.random.Generator) -> list[Indices]:
    """The labelled rows that each fold holds out. One row of each class is in none of them.

    They are not stratified. That would hide the harm of shares that a few labels get wrong.
    """
    rows = rng.permutation(np.flatnonzero(data.weights))
    rows = np.delete(rows, np.unique(data.labelled.targets.codes[rows], return_index=True)[1])
    folds = [fold for fold in np.array_split(rows, _FOLDS) if len(fold)]
    return folds[: -(-_ENOUGH_HELD_OUT // len(folds[0]))] if folds else []


def _held_out_margins(
    data: PartlyLabelled,
    rows: Indices,
    settings: Settings,
    covariance: _core.Covariance,
    report: OnIteration | None,
) -> Floats:
    """Those of these rows without their labels: at the weight 0, and then at each candidate."""
    weights = data.weights.copy()
    weights[rows] = 0
    fold = PartlyLabelled(replace(data.labelled, weights=weights), data.unlabelled)
    fits = labelled_fits(fold, settings, report)
    models, model = [fits[0].model], fits[-1].model
    for weight in STEPS:
        model = descend(fold, settings, weight, model, covariance, report).model
        models += [model] * (weight in _CANDIDATES)
    held_out = data.labelled.subset(rows)
    return np.array([_margins(held_out, each, settings.threads) for each in models])


def _margins(held_out: TrainingSet, model: LinearModel, threads: int) -> Floats:
    """Each row's score for its own class, less its highest for another."""
    scores, codes = held_out.scores(model, threads), held_out.targets.codes
    if scores.ndim == 1:
        return np.where(codes == 1, scores, -scores)
    is_own = codes[:, None] == np.arange(scores.shape[1])
    return np.asarray(scores[is_own] - np.where(is_own, -np.inf, scores).max(axis=1))


def _soft_hits(margins: Floats, fractions: Floats) -> Floats:
    """How right each row is, from 0 to 1. A model gains nothing by the mere size of its scores."""
    sizes = np.minimum(np.abs(margins), quantile(np.abs(margins), fractions, 0.9))
    usual = np.sqrt(fractions @ np.square(sizes)) or 1.0
    return np.asarray(expit(margins / (_SOFTNESS * usual)))
