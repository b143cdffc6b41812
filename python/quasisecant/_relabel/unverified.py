"""What the labels and the features say by themselves."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from quasisecant._fitting.progress import Say
from quasisecant._labels.calibration import Floats
from quasisecant._relabel import baseline
from quasisecant._relabel.annotators import Votes
from quasisecant._relabel.baseline import Baseline
from quasisecant._relabel.clusters import Clusters
from quasisecant._relabel.features import Scorer
from quasisecant._relabel.fitter import Fitter
from quasisecant._relabel.gaussians import Gaussians
from quasisecant._relabel.rowwise import class_sums, softmax

# The share of its label that each row keeps in every step. Where a rule sends a whole cluster to
# the wrong class, less would take more of it back. Where classes overlap, less would drift towards
# clusters that are no classes.
_HELD = 0.5
_STEPS = 10
# EM on the sharpness is slow. Fewer steps leave the chances of random errors too timid.
_EXPLAINING_STEPS = 30


@dataclass(frozen=True)
class Unverified:
    fitter: Fitter
    votes: Votes
    clusters: Clusters
    baseline: Baseline
    scorer: Scorer
    held_out: Floats
    """The scores of a model like the `scorer` that has not seen the row's label."""
    posterior: Floats


def estimate(fitter: Fitter, votes: Votes, fold_of: NDArray[np.intp], say: Say) -> Unverified:
    weights = fitter.features.weights
    given = baseline.train(fitter, votes.shares, fold_of, say)
    say("finding the shape of the classes")
    clusters = Clusters.calibrated(Gaussians(fitter.features), votes, fold_of, given.held_out)
    found = clusters.find(votes.shares, _HELD, _STEPS)
    if votes.overlap:
        # Annotators correct each other, so the posterior makes better labels than their votes.
        from_features = (given.held_out + found.from_features) / 2
        posterior = softmax(from_features + found.from_votes)
        scorer, held_out = fitter.final(posterior, given.lam, given.scorer), given.held_out
    else:
        # A model trained on the posterior would mostly learn its own mistakes.
        scores = given.held_out + clusters.weight * found.from_features
        posterior, sharpness = _explain(votes, scores, found.from_votes, weights)
        scorer = given.scorer.plus(found.scorer.times(clusters.weight)).times(sharpness)
        held_out = sharpness * scores
    return Unverified(fitter, votes, clusters, given, scorer, held_out, posterior)


def _explain(
    votes: Votes, scores: Floats, from_votes: Floats, weights: Floats
) -> tuple[Floats, float]:
    """The posterior, and the factor on the scores, that best explain the given labels.

    Labels disagree with a model because classes overlap, or because they are wrong. EM on their
    likelihood divides the blame between the sharpness of the scores and the confusion.
    """
    sharpness, bias, mass = 1.0, np.zeros(scores.shape[1]), weights[:, None]
    for _ in range(_EXPLAINING_STEPS):
        logits = sharpness * scores + bias
        prior, posterior = softmax(logits), softmax(logits + from_votes) * mass
        centred = scores - np.einsum("ik,ik->i", prior, scores)[:, None]
        prior *= mass
        # One damped Newton step in the logarithm of the sharpness.
        step = np.sum(posterior * centred) / (np.sum(prior * centred**2) + 1)
        sharpness *= np.exp(np.clip(step / sharpness, -0.5, 0.5))
        bias += np.log((class_sums(posterior) + 1) / (class_sums(prior) + 1))
        from_votes = votes.log_likelihood(posterior)
    return softmax(sharpness * scores + bias + from_votes), float(sharpness)
