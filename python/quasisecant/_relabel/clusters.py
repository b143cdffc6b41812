"""Expectation-maximisation over Gaussian classes and the annotators' confusion."""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import minimize_scalar
from scipy.special import log_softmax, softmax

from quasisecant._labels.calibration import Floats
from quasisecant._relabel.annotators import Votes
from quasisecant._relabel.baseline import log_likelihood
from quasisecant._relabel.features import Scorer
from quasisecant._relabel.gaussians import Gaussians, log_shares

# Wrong labels make a calibrated model less sure than the true classes would. The steps run at this
# share of its temperature.
COOLING = 0.3
# Together the verified rows weigh this share of all rows, unless there are fewer than `_FEW`.
EMPHASIS, _FEW = 1 / 3, 30
# The temperature is measured on at most this many rows.
_CALIBRATION_ROWS = 5000


class Checked(NamedTuple):
    """Verified rows."""

    rows: NDArray[np.intp]
    truth: Floats
    """A row of 0s and one 1 for each."""
    weights: Floats
    """At most 1. It is less for a kind of row that was checked more often than chance would."""

    def take(self, chosen: NDArray[np.bool_]) -> "Checked":
        return Checked(self.rows[chosen], self.truth[chosen], self.weights[chosen])


class Found(NamedTuple):
    scorer: Scorer
    from_features: Floats
    """log P(class | features) for each row."""
    from_votes: Floats
    """log P(votes | class) for each row, up to a constant."""


@dataclass(frozen=True)
class Clusters:
    gaussians: Gaussians
    votes: Votes
    temperature: float
    """That at which the Gaussians best predict the labels of held-out rows."""
    adequacy: float
    """How much of the baseline's gain in held-out likelihood they reach, from 0 to 1."""

    @classmethod
    def calibrated(
        cls, gaussians: Gaussians, votes: Votes, fold_of: NDArray[np.intp], baseline: Floats
    ) -> Self:
        """`baseline` holds the held-out log probabilities of another model of the labels."""
        features, labels = gaussians.features, votes.shares
        rows = np.flatnonzero(features.weights * labels.any(axis=1))
        rows = np.sort(np.random.default_rng(0).permutation(rows)[:_CALIBRATION_ROWS])
        scores, priors = np.zeros((2, len(rows), labels.shape[1]))
        for number in np.unique(fold_of[rows]):
            training, own = labels * (fold_of != number)[:, None], fold_of[rows] == number
            priors[own] = log_shares(features.weights @ training)
            scores[own] = features.take(rows[own]).scores(gaussians.fit(training, 1.0))
        scores -= priors

        def misfit(logits: Floats) -> float:
            return -log_likelihood(
                log_softmax(logits, axis=1), labels[rows], features.weights[rows]
            )

        best = minimize_scalar(
            lambda log: misfit(priors + scores * np.exp(-log)),
            bounds=(-1, 7),
            options={"xatol": 0.02},
        )
        blind = misfit(priors)
        gain, to_reach = blind - best.fun, blind - misfit(baseline[rows])
        adequacy = 0.0 if gain <= 0 else gain / max(gain, to_reach)
        return cls(gaussians, votes, float(np.exp(best.x)), adequacy)

    def find(self, start: Floats, held: float, steps: int, checked: Checked | None = None) -> Found:
        """Take EM steps from the class shares `start`, of which each row keeps the share `held`."""
        features, posterior, emphasis = self.gaussians.features, start.copy(), None
        weights, temperature = features.weights, COOLING * self.temperature
        if checked is not None:
            emphasis = np.ones(len(start))
            each = EMPHASIS * np.count_nonzero(weights) / max(len(checked.rows), _FEW)
            emphasis[checked.rows] = np.maximum(1, each * checked.weights)
            weights = weights * emphasis
        for step in range(steps):
            shares = held * start + (1 - held) * posterior
            if checked is not None:
                shares[checked.rows] = posterior[checked.rows] = checked.truth
            scorer = self.gaussians.fit(shares, temperature, emphasis)
            own = self.gaussians.own_scores(shares * weights[:, None], temperature)
            from_features = log_softmax(features.scores(scorer) - own, axis=1)
            if step == 0 and checked is None:
                # Labels that agree with themselves show no confusion, and would never move.
                posterior = 0.7 * posterior + 0.3 * np.exp(from_features)
            from_votes = self.votes.log_likelihood(posterior * weights[:, None])
            posterior = softmax(from_features + from_votes, axis=1)
        return Found(scorer, from_features, from_votes)
