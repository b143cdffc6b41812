"""What the labels and the features say by themselves."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize_scalar
from scipy.special import logsumexp

from quasisecant._data.folds import Fold
from quasisecant._data.types import Floats
from quasisecant._display.progress import Say
from quasisecant._relabeler import baseline, rules
from quasisecant._relabeler.annotators import Votes
from quasisecant._relabeler.baseline import Baseline
from quasisecant._relabeler.clusters import Clusters
from quasisecant._relabeler.features import Discriminant
from quasisecant._relabeler.fitter import Fitter
from quasisecant._relabeler.gaussians import Gaussians
from quasisecant._relabeler.rowwise import class_sums, log_softmax, softmax

# The share of its label that each row keeps in every step. Where a rule sends a whole cluster to
# the wrong class, less would take more of it back. Where classes overlap, less would drift towards
# clusters that are no classes.
_HELD = 0.5
_STEPS = 10
# EM on the temperature is slow. Fewer steps leave the chances of random errors too timid.
_EXPLAINING_STEPS = 30


@dataclass(frozen=True)
class Unverified:
    fitter: Fitter
    votes: Votes
    clusters: Clusters
    baseline: Baseline
    discriminant: Discriminant
    held_out: Floats
    """The scores of a model like the `discriminant` that has not seen the row's label."""
    posterior: Floats


class _Explanation(NamedTuple):
    posterior: Floats
    inverse_temperature: float
    log_likelihood: float
    """Of a row's given labels, on average."""


def estimate(fitter: Fitter, votes: Votes, folds: list[Fold], say: Say) -> Unverified:
    """Errors are taken to be random, unless the classes' shape explains the labels better.

    Where classes overlap, or are not Gaussian, EM finds a pattern of errors in any labels. So what
    the Gaussians gain if labels are confused must outweigh what they cost if labels are right.
    """
    weights = fitter.features.weights
    gaussians = Gaussians(fitter.features.without_far_rows())
    if votes.overlap:
        say("telling rules from annotators")
        votes = votes.weighted(rules.vote_weights(fitter, votes, folds, gaussians.spread))
    given = baseline.train(fitter, votes.shares, folds, say)
    say("finding the shape of the classes")
    clusters = Clusters.calibrated(gaussians, votes, folds, given.held_out)
    found = clusters.find(votes.shares, _HELD, _STEPS)

    scores = given.held_out + clusters.weight * found.from_features
    systematic = _explain(votes, scores, found.from_votes, weights, uniform=False)
    plain = _explain(votes, given.held_out, found.from_votes, weights, uniform=False)
    gain = systematic.log_likelihood - plain.log_likelihood
    cost = _as_given(votes, given.held_out, weights) - _as_given(votes, scores, weights)
    is_systematic = gain > cost
    if not (is_systematic or votes.overlap):
        plain = _explain(votes, given.held_out, found.from_votes, weights, uniform=True)
    posterior, factor, _ = systematic if is_systematic else plain
    if votes.overlap:
        # Annotators correct each other, so the posterior makes better labels than their votes.
        if is_systematic:
            posterior = softmax((given.held_out + found.from_features) / 2 + found.from_votes)
        model, held_out = fitter.final(posterior, given.lam, given.discriminant), given.held_out
    elif is_systematic:
        # A model trained on the posterior would mostly learn its own mistakes.
        model = given.discriminant.plus(found.discriminant.times(clusters.weight)).times(factor)
        held_out = factor * scores
    else:
        model, held_out = given.discriminant, given.held_out
    return Unverified(fitter, votes, clusters, given, model, held_out, posterior)


def _as_given(votes: Votes, scores: Floats, weights: Floats) -> float:
    """A label's mean log likelihood if none is wrong, at the scores' best temperature."""

    def misfit(log_factor: float) -> float:
        return -baseline.log_likelihood(
            log_softmax(np.exp(log_factor) * scores), votes.shares, weights
        )

    best = minimize_scalar(misfit, bounds=(-2, 2), options={"xatol": 0.01})
    return float(-best.fun / (weights @ votes.labelled))


def _explain(
    votes: Votes, scores: Floats, from_votes: Floats, weights: Floats, *, uniform: bool
) -> _Explanation:
    """Labels disagree with a model because classes overlap, or because they are wrong.

    EM on their likelihood divides the blame between the scores' temperature and the confusion.
    """
    factor, bias, mass = 1.0, np.zeros(scores.shape[1]), weights[:, None]
    for _ in range(_EXPLAINING_STEPS):
        logits = factor * scores + bias
        prior, posterior = softmax(logits), softmax(logits + from_votes) * mass
        centred = scores - np.einsum("ik,ik->i", prior, scores)[:, None]
        prior *= mass
        # One damped Newton step in the logarithm of the inverse temperature.
        step = np.sum(posterior * centred) / (np.sum(prior * centred**2) + 1)
        factor *= np.exp(np.clip(step / factor, -0.5, 0.5))
        bias += np.log((class_sums(posterior) + 1) / (class_sums(prior) + 1))
        from_votes = votes.log_likelihood(posterior, uniform=uniform)
    joint = log_softmax(factor * scores + bias) + from_votes
    likelihood = weights @ logsumexp(joint, axis=1) / (weights @ votes.labelled)
    return _Explanation(softmax(joint), float(factor), float(likelihood))
