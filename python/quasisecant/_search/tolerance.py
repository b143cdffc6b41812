"""How closely a fold must be solved for its score to be that of an exact fit."""

import numpy as np

from quasisecant import _core
from quasisecant._trainer.fit import Fit
from quasisecant._trainer.settings import Settings
from quasisecant._trainer.training_set import TrainingSet

# A sample's optimum is off by about unknowns / rows. A fold is solved to this share of that.
_OF_SAMPLING_ERROR = 0.1
# And to this share of the gain. A larger one is faster, and scores less as the final fit would.
_OF_GAIN = 3e-3
# Kinks and plateaus make a nearly constant model slow to solve, so there the gain is at least this.
_LEAST_GAIN = 3e-2


class Gain:
    """The share of the objective that the weights save, along a path of falling λ.

    `tol` is a share of the whole objective. Under a strong penalty or heavy label noise, nearly all
    of that is the loss of a constant model, and a loose fit would end where it began.
    """

    def __init__(self) -> None:
        self.share = 0.0
        """That of the last fit. A weaker penalty can only raise it."""
        self._without_weights = 0.0

    def update(self, fit: Fit, settings: Settings) -> None:
        # By strong convexity, a minimum lies at least its squares below any constant model.
        objective = fit.diagnostics.objective
        own = settings.for_columns(fit.model.kept).penalty
        squares = np.square(fit.model.coef).sum(axis=0) * (
            1 if own.factors is None else own.factors
        )
        penalty = settings.lam * (1 - own.l1_ratio) * float(squares.sum())
        self._without_weights = max(self._without_weights, objective + penalty)
        self.share = 1 - objective / self._without_weights if objective > 0 else 1.0


def rough_tolerance(training: TrainingSet, loss: _core.Loss, gain: float) -> float:
    """An error that is small beside both the sampling error and the `Gain`."""
    if not (loss.convex and loss.smooth):
        gain = max(gain, _LEAST_GAIN)
    sampling_error = training.layout.unknowns / training.weighted_rows
    return min(_OF_SAMPLING_ERROR * sampling_error, _OF_GAIN * gain)
