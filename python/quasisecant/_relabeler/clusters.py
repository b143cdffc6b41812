"""Expectation-maximisation over Gaussian classes and the annotators' confusion."""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
from scipy.optimize import minimize_scalar

from quasisecant._data.folds import Fold
from quasisecant._data.types import Floats, Indices, Mask
from quasisecant._relabeler.annotators import Votes
from quasisecant._relabeler.baseline import log_likelihood
from quasisecant._relabeler.features import Discriminant
from quasisecant._relabeler.gaussians import Gaussians, log_shares
from quasisecant._relabeler.rowwise import log_softmax, softmax

# Wrong labels make a model that is calibrated on them less sure than the true classes would. The
# steps run at this share of its temperature.
_COOLING = 0.3
# The most weight of the calibrated Gaussians beside the baseline's 1. More gains more on noisy
# labels, and costs more on clean ones.
_WEIGHT = 0.5
# Together the verified rows weigh this share of all rows, unless there are fewer than `_FEW`.
_EMPHASIS, _FEW = 1 / 3, 30
# The temperature is measured on at most this many rows.
_CALIBRATION_ROWS = 5000


class Checked(NamedTuple):
    """Verified rows."""

    rows: Indices
    truth: Floats
    """A row of 0s and one 1 for each."""
    weights: Floats
    """At most 1. It is less for a kind of row that was checked more often than chance would."""

    def take(self, chosen: Mask) -> "Checked":
        return Checked(self.rows[chosen], self.truth[chosen], self.weights[chosen])


class Found(NamedTuple):
    discriminant: Discriminant
    from_features: Floats
    """log P(class | features) for each row."""
    from_votes: Floats
    """log P(votes | class) for each row, up to a constant."""


@dataclass(frozen=True)
class Clusters:
    gaussians: Gaussians
    votes: Votes
    temperature: float
    weight: float
    """The factor on the scores that `find` gives, when they are added to the baseline's."""

    @classmethod
    def calibrated(
        cls, gaussians: Gaussians, votes: Votes, folds: list[Fold], baseline: Floats
    ) -> Self:
        """Judge Gaussians of the labels beside the `baseline`'s held-out log probabilities."""
        features = gaussians.features
        rows = np.flatnonzero(features.weights * votes.labelled)
        rows = np.sort(np.random.default_rng(0).permutation(rows)[:_CALIBRATION_ROWS])
        labels, weights, baseline = votes.shares[rows], features.weights[rows], baseline[rows]
        scores, priors = np.zeros((2, *labels.shape))
        for fold in folds:
            if not (own := np.isin(rows, fold.test)).any():
                continue
            training = votes.shares * np.bincount(fold.train, minlength=len(votes.shares))[:, None]
            priors[own] = log_shares(features.weights @ training)
            scores[own] = features.take(rows[own]).scores(gaussians.fit(training, 1.0))
        scores -= priors

        def misfit(logits: Floats) -> float:
            return -log_likelihood(log_softmax(logits), labels, weights)

        best = minimize_scalar(
            lambda log: misfit(priors + scores * np.exp(-log)),
            bounds=(-1, 7),
            options={"xatol": 0.02},
        )
        temperature = float(np.exp(best.x))
        # Their weight falls as they fall short of the baseline's gain over the class shares.
        gain, to_reach = misfit(priors) - best.fun, misfit(priors) - misfit(baseline)
        weight = _WEIGHT * (gain / max(gain, to_reach)) ** 2 if gain > 0 else 0.0
        return cls(gaussians, votes, _COOLING * temperature, _COOLING * weight)

    def find(self, start: Floats, held: float, steps: int, checked: Checked | None = None) -> Found:
        """Take EM steps from the class shares `start`, of which each row keeps the share `held`."""
        features, posterior, emphasis = self.gaussians.features, start.copy(), None
        weights, temperature = features.weights, self.temperature
        if checked is not None:
            emphasis = np.ones(len(start))
            each = _EMPHASIS * np.count_nonzero(weights) / max(len(checked.rows), _FEW)
            emphasis[checked.rows] = np.maximum(1, each * checked.weights)
            weights = weights * emphasis
        for step in range(steps):
            shares = held * start + (1 - held) * posterior
            if checked is not None:
                shares[checked.rows] = posterior[checked.rows] = checked.truth
            discriminant = self.gaussians.fit(shares, temperature, emphasis)
            own = self.gaussians.own_scores(shares * weights[:, None], temperature)
            from_features = log_softmax(features.scores(discriminant) - own)
            if step == 0 and checked is None:
                # Labels that agree with themselves show no confusion, and would never move.
                posterior = 0.7 * posterior + 0.3 * np.exp(from_features)
            from_votes = self.votes.log_likelihood(posterior * weights[:, None])
            posterior = softmax(from_features + from_votes)
        return Found(discriminant, from_features, from_votes)
