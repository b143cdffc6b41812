"""What the labels and the features say by themselves."""

from dataclasses import dataclass

import numpy as np

from quasisecant._data.folds import Fold
from quasisecant._data.types import Floats
from quasisecant._display.progress import Say
from quasisecant._relabeler import baseline
from quasisecant._relabeler.annotators import Votes
from quasisecant._relabeler.baseline import Baseline
from quasisecant._relabeler.clusters import Clusters
from quasisecant._relabeler.features import Discriminant
from quasisecant._relabeler.fitter import Fitter
from quasisecant._relabeler.gaussians import Gaussians
from quasisecant._relabeler.rowwise import class_sums, softmax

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


def estimate(fitter: Fitter, votes: Votes, folds: list[Fold], say: Say) -> Unverified:
    weights = fitter.features.weights
    given = baseline.train(fitter, votes.shares, folds, say)
    say("finding the shape of the classes")
    clusters = Clusters.calibrated(Gaussians(fitter.features), votes, folds, given.held_out)
    found = clusters.find(votes.shares, _HELD, _STEPS)
    if votes.overlap:
        # Annotators correct each other, so the posterior makes better labels than their votes.
        from_features = (given.held_out + found.from_features) / 2
        posterior = softmax(from_features + found.from_votes)
        discriminant, held_out = (
            fitter.final(posterior, given.lam, given.discriminant),
            given.held_out,
        )
    else:
        # A model trained on the posterior would mostly learn its own mistakes.
        scores = given.held_out + clusters.weight * found.from_features
        posterior, inverse_temperature = _explain(votes, scores, found.from_votes, weights)
        discriminant = given.discriminant.plus(found.discriminant.times(clusters.weight)).times(
            inverse_temperature
        )
        held_out = inverse_temperature * scores
    return Unverified(fitter, votes, clusters, given, discriminant, held_out, posterior)


def _explain(
    votes: Votes, scores: Floats, from_votes: Floats, weights: Floats
) -> tuple[Floats, float]:
    """The posterior, and the scores' inverse temperature, that best explain the given labels.

    Labels disagree with a model because classes overlap, or because they are wrong. EM on their
    likelihood divides the blame between the scores' temperature and the confusion.
    """
    inverse_temperature, bias, mass = 1.0, np.zeros(scores.shape[1]), weights[:, None]
    for _ in range(_EXPLAINING_STEPS):
        logits = inverse_temperature * scores + bias
        prior, posterior = softmax(logits), softmax(logits + from_votes) * mass
        centred = scores - np.einsum("ik,ik->i", prior, scores)[:, None]
        prior *= mass
        # One damped Newton step in the logarithm of the inverse temperature.
        step = np.sum(posterior * centred) / (np.sum(prior * centred**2) + 1)
        inverse_temperature *= np.exp(np.clip(step / inverse_temperature, -0.5, 0.5))
        bias += np.log((class_sums(posterior) + 1) / (class_sums(prior) + 1))
        from_votes = votes.log_likelihood(posterior)
    return softmax(inverse_temperature * scores + bias + from_votes), float(inverse_temperature)
