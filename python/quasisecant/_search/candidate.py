"""One loss and one λ on all folds, and the few numbers that a search keeps of it."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from quasisecant._data.types import Floats
from quasisecant._search.held_out import HeldOutLabels
from quasisecant._search.path import Trial
from quasisecant._trainer import calibration
from quasisecant.losses._loss import LossLike


@dataclass(frozen=True)
class Candidate:
    loss: LossLike
    lam: float
    trials: list[Trial]
    """One a fold."""
    labels: HeldOutLabels

    @property
    def held_out(self) -> Floats:
        """The scores of all test rows, fold after fold."""
        return np.concatenate([trial.held_out for trial in self.trials])

    @cached_property
    def temperature(self) -> float:
        return calibration.temperature(self.held_out, *self.labels)

    def brier(self) -> float:
        """The error of the calibrated held-out probabilities."""
        errors = calibration.squared_errors(self.held_out / self.temperature, self.labels.codes)
        return float(np.average(errors, weights=self.labels.weights))

    @cached_property
    def log_loss(self) -> float:
        losses = calibration.log_losses(self.held_out / self.temperature, self.labels.codes)
        return float(np.average(losses, weights=self.labels.weights))


class Record(NamedTuple):
    """A candidate's row of ``cv_results_``. Each list has one entry a fold."""

    loss: LossLike
    lam: float
    fit_time: list[float]
    train_score: list[float]
    test_score: list[float]
    train_accuracy: float
    test_accuracy: float
    """These two are means over the folds, whatever the scorer."""

    @property
    def merit(self) -> tuple[float, float]:
        """The greater wins: by the mean held-out score, and then by λ."""
        mean = float(np.mean(self.test_score))
        return -np.inf if np.isnan(mean) else mean, self.lam
