"""How much each annotator's vote counts, given that some annotators are rules.

The model of the votes takes errors to be independent of the features. A rule is a function of the
features, so they would confirm its every vote, and overrule whoever disagrees with it. A vote
therefore counts only for the part of it that the features cannot reproduce.
"""

from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize_scalar

from quasisecant._data.folds import Fold
from quasisecant._data.types import Codes, Floats, Indices, Mask
from quasisecant._relabeler.annotators import Votes
from quasisecant._relabeler.fitter import Fitter
from quasisecant._relabeler.rowwise import softmax

# An annotator with fewer votes than the first number cannot be told from a rule, and keeps its full
# weight. No more votes than the second number are modelled, which bounds the time.
_FEWEST_VOTES, _MOST_VOTES = 50, 5000
# The values of λ times the rows, as multiples of the rows' spread. Noisy votes need the first, and
# a rule's sharp boundary needs the second.
_PENALTIES = 3.0, 0.1
# No annotator's unexplained fraction is taken to be less, so that every vote keeps some weight.
_LEAST_UNEXPLAINED = 0.02
# The features must lead an annotator by the loss of this many votes. They gain a few by chance even
# on a guesser's votes, and that must not cost a careful annotator its weight.
_CHANCE_LEAD = 4.0


class _Imitation(NamedTuple):
    """How well a logistic model of the features predicts one annotator's votes."""

    losses: Floats
    """The held-out Brier score of each vote."""
    unexplained: float
    """The model's Brier score, as a fraction of that of the votes' class frequencies."""


def vote_weights(fitter: Fitter, votes: Votes, folds: list[Fold], spread: float) -> Floats:
    """A weight of at most 1 for each annotator, with y last.

    A careful annotator of easy rows is as predictable as a rule. But its votes tell as much about
    another annotator's as the features do, whereas a weak rule's do not. So an annotator loses
    weight only beside one whose votes the features predict better than it does. Its weight is then
    the ratio of their unexplained fractions.
    """
    ballots, weights = votes.ballots, fitter.features.weights
    fold_of = np.empty(len(weights), np.intp)
    for number, fold in enumerate(folds):
        fold_of[fold.test] = number
    counted = weights[ballots.rows] > 0
    counts = np.bincount(ballots.annotators[counted], minlength=votes.annotator_count)
    # The reference of an annotator is the largest unexplained fraction among those it falls behind.
    unexplained, reference = np.ones(len(counts)), np.zeros(len(counts))
    for annotator in np.flatnonzero(counts >= _FEWEST_VOTES):
        cast = np.flatnonzero(counted & (ballots.annotators == annotator))
        cast = np.sort(np.random.default_rng(0).permutation(cast)[:_MOST_VOTES])
        rows, codes = ballots.rows[cast], ballots.codes[cast]
        if not np.ptp(codes):  # A rule for one class leaves nothing to predict where it votes.
            unexplained[annotator] = 0
            continue
        imitation = _imitate(fitter.on(rows), codes, fold_of[rows], spread)
        unexplained[annotator] = imitation.unexplained
        behind = _behind_the_features(votes, rows, codes, imitation.losses, weights)
        reference[behind] = np.maximum(reference[behind], imitation.unexplained)
    unexplained = np.maximum(unexplained, _LEAST_UNEXPLAINED)
    return np.asarray(unexplained / np.maximum(unexplained, reference))


def _imitate(fitter: Fitter, codes: Codes, fold_of: Indices, spread: float) -> _Imitation:
    """The `fitter` holds the rows on which the annotator cast the votes in `codes`."""
    weights = fitter.features.weights
    targets = (codes[:, None] == np.unique(codes)).astype(np.float64)

    def brier(chances: Floats) -> Floats:
        return np.asarray(np.square(chances - targets).sum(axis=1))

    def losses_at(lam: float) -> tuple[Floats, Floats]:
        """Each vote's loss in a model that has not seen it, and in one that has."""
        held_out, seen = np.zeros((2, *targets.shape))
        for fold in np.unique(fold_of):
            test = fold_of == fold
            scores = fitter.features.scores(fitter.rough(targets, weights * ~test, lam))
            held_out[test], seen[~test] = scores[test], scores[~test]
        best = minimize_scalar(
            lambda log: float(weights @ brier(softmax(np.exp(log) * held_out))),
            bounds=(-3, 3),
            options={"xatol": 0.05},
        )
        factor = np.exp(best.x)
        return brier(softmax(factor * held_out)), brier(softmax(factor * seen))

    trials = [losses_at(penalty * spread / len(codes)) for penalty in _PENALTIES]
    unseen_losses, seen_losses = min(trials, key=lambda losses: float(weights @ losses[0]))
    # The held-out loss overstates what unlimited rows would leave, and the training loss
    # understates it. With many columns, the first alone would make a rule look noisy.
    loss = weights @ (unseen_losses + seen_losses) / 2
    by_chance = weights @ brier(np.average(targets, 0, weights))
    return _Imitation(unseen_losses, float(loss / by_chance) if loss < by_chance else 1.0)


def _behind_the_features(
    votes: Votes, rows: Indices, codes: Codes, losses: Floats, weights: Floats
) -> Mask:
    """Which annotators predict the votes in `codes` with a worse Brier score than the `losses`.

    Each is judged on the rows that it shares, by a table of frequencies that is fitted to them.
    That flatters an annotator with few such rows, so chance seldom costs it any weight.
    """
    mass = np.zeros(votes.shares.shape)
    mass[rows, codes] = weights[rows]
    counts = votes.by_outcome(mass)
    totals = counts.sum(axis=1, keepdims=True)
    frequencies = np.divide(counts, totals, out=np.zeros(counts.shape), where=totals > 0)
    of_tables = (counts * (1 - frequencies)).sum(axis=1)
    mass[rows, codes] *= losses
    leads = votes.by_annotator(of_tables - votes.by_outcome(mass).sum(axis=1))
    return np.asarray(leads > _CHANCE_LEAD * mass.sum() / len(rows))
