"""The best linear model of the labels as they were given, with its held-out scores of each row."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize

from quasisecant import losses
from quasisecant._data.folds import Fold
from quasisecant._data.targets import Targets
from quasisecant._data.types import Floats
from quasisecant._display.progress import Say
from quasisecant._relabeler.features import Discriminant
from quasisecant._relabeler.fitter import FINE, ROUGH, Fitter, present_classes, warn_if_unfinished
from quasisecant._relabeler.rowwise import log_softmax, softmax
from quasisecant._search.grid import Grid, likelihood_grid
from quasisecant._search.likelihood import HOPELESS, floored, of_own_scores
from quasisecant._search.overlap import variance_factor
from quasisecant._search.path import Trial
from quasisecant._search.search import search
from quasisecant._trainer import auto_lam
from quasisecant._trainer.fit import fit

# Its λ is weak enough to keep every class, so it needs no deeper plateau for many of them.
_BOUNDED = losses.Smoothed01(stretch=1)
# The two losses are compared on at most this many rows.
_JUDGED = 20_000
# They are compared as if up to this fraction of the labels were drawn at random.
_MOST_RANDOM = 0.9


class Baseline(NamedTuple):
    discriminant: Discriminant
    held_out: Floats
    """Log probabilities."""
    lam: float
    """That of the best logistic model."""
    variance_factor: float = 1.0
    """The factor by which shared training rows raise the variance of a held-out score."""


def log_likelihood(log_proba: Floats, shares: Floats, weights: Floats) -> float:
    """With a floor, since a class that its fold never saw has a hopeless score in any model."""
    return float(weights @ np.einsum("ik,ik->i", shares, floored(log_proba)))


def train(fitter: Fitter, shares: Floats, folds: list[Fold], say: Say) -> Baseline:
    """`logistic` at the λ with the least held-out log loss, unless a bounded loss does better."""
    weights = fitter.features.weights * shares.any(axis=1)
    data, present = fitter.data(shares, weights)
    automatic = auto_lam.in_memory(data, None)
    folds = [
        fold
        for fold in folds
        if np.count_nonzero(present_classes(shares[fold.train], weights[fold.train])) > 1
    ]
    if not folds:
        uniform = np.full(shares.shape, -np.log(shares.shape[1]))
        return Baseline(fitter.final(shares, automatic), uniform, automatic)

    def held_out(trials: list[Trial]) -> Floats:
        scores = np.zeros(shares.shape)
        for fold, trial in zip(folds, trials, strict=True):
            own = trial.held_out
            own = own if own.ndim == 2 else np.outer(own, [-0.5, 0.5])
            scores[np.ix_(fold.test, present)] = own
        return scores

    say("cross-validating the given labels")
    logistic = fitter.settings("logistic", automatic, FINE)
    grid = likelihood_grid("logistic", data, logistic)
    convex = search(data, folds, logistic, [grid], likelihood=of_own_scores)
    chosen = convex.chosen
    lam, log_proba = chosen.lam, log_softmax(held_out(chosen.trials))
    start = Discriminant.of(chosen.trials[0].fit.model)

    def of_logistic() -> Baseline:
        discriminant = fitter.final(shares, lam, start.widened(present))
        return Baseline(discriminant, log_proba, lam, variance_factor(convex))

    # A bounded loss learns from each row's majority, in which a rare class may never occur.
    hard = replace(data, targets=Targets(data.targets.classes, data.targets.codes))
    winners = (hard.targets.codes[train][weights[train] > 0] for train, _ in folds)
    if not all(map(np.ptp, winners)):
        return of_logistic()

    say("trying a bounded loss")
    bounded = fitter.settings(_BOUNDED, min(lam, automatic), ROUGH)
    rival = search(hard, folds, bounded, [Grid([_BOUNDED], [bounded.lam])])
    scores = held_out(rival.chosen.trials)
    of_bounded, _ = _best_fit(scores, shares, weights, _MOST_RANDOM)
    if of_bounded <= _best_fit(log_proba, shares, weights, _MOST_RANDOM)[0]:
        return of_logistic()
    warn_if_unfinished(fitted := fit(hard, replace(bounded, tol=FINE)))
    _, temperature = _best_fit(scores, shares, weights, HOPELESS)
    discriminant = Discriminant.of(fitted.model).times(1 / temperature).widened(present)
    return Baseline(discriminant, log_softmax(scores / temperature), lam, variance_factor(rival))


def _best_fit(
    scores: Floats, shares: Floats, weights: Floats, most_random: float
) -> tuple[float, float]:
    """The labels' greatest log likelihood and its temperature, if this fraction may be random."""
    rows = np.random.default_rng(0).permutation(np.flatnonzero(weights))[:_JUDGED]
    scores, shares, weights = scores[rows], shares[rows], weights[rows] / weights[rows].sum()

    def misfit(x: Floats) -> float:
        chances = (1 - x[1]) * softmax(np.exp(x[0]) * scores) + x[1] / shares.shape[1]
        return -log_likelihood(np.log(chances), shares, weights)

    bounds = [(-4, 4), (HOPELESS, most_random)]
    best = minimize(misfit, [0.5, min(0.1, most_random)], bounds=bounds, tol=1e-5)
    return -float(best.fun), float(np.exp(-best.x[0]))
