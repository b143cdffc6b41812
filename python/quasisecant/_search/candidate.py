"""One loss and one λ on all folds, and the few numbers that a search keeps of it."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from math import sqrt
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from quasisecant._data.types import Floats
from quasisecant._search.held_out import HeldOutLabels
from quasisecant._search.path import Trial
from quasisecant._trainer.calibration import Calibration, calibrate
from quasisecant._trainer.penalty import Penalty
from quasisecant._trainer.probabilities import squared_errors
from quasisecant.losses._loss import LossLike


@dataclass(frozen=True)
class Candidate:
    loss: LossLike
    lam: float
    trials: list[Trial]
    """One a fold."""
    labels: HeldOutLabels

    @property
    def penalty(self) -> Penalty:
        return self.trials[0].penalty

    def mean_coef(self) -> Any:
        """The mean of the folds' weights in a sparse row, score after score."""
        mean: Any = sum(trial.fit.model.coef for trial in self.trials)
        model, own = self.trials[0].fit.model, sparse.csr_array(mean / len(self.trials))
        if model.kept is not None:
            entries = own.data, model.kept.indices[own.indices], own.indptr
            own = sparse.csr_array(entries, (len(mean), model.kept.total))
        return own.reshape((1, -1))

    @property
    def held_out(self) -> Floats:
        """The scores of all test rows, fold after fold."""
        return np.concatenate([trial.held_out for trial in self.trials])

    @property
    def accuracy(self) -> float:
        """The mean over the folds, on their test rows."""
        return float(np.mean([trial.test_accuracy for trial in self.trials]))

    @property
    def standard_error(self) -> float:
        """The sampling error of `accuracy`."""
        return sqrt(max(0.0, self.accuracy * (1 - self.accuracy)) / len(self.labels.codes))

    @property
    def train_accuracy(self) -> float:
        return float(np.mean([trial.train_accuracy for trial in self.trials]))

    @cached_property
    def calibration(self) -> Calibration:
        return calibrate(self.held_out, self.labels.codes, self.labels.weights)

    def logits(self, scores: Floats) -> Floats:
        """The calibrated log odds of some of its scores."""
        return self.calibration.logits(scores, multilabel=self.labels.codes.ndim == 2)

    def brier(self) -> float:
        """The error of the calibrated held-out probabilities."""
        errors = squared_errors(self.logits(self.held_out), self.labels.codes)
        return float(np.average(errors, weights=self.labels.weights))

    @cached_property
    def log_loss(self) -> float:
        return self.labels.log_loss(self.logits(self.held_out))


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
    l1_ratio: float = 0.0
    columns_kept: Sequence[int] = ()
    coef: Any = None
    """Under an L1 penalty, `Candidate.mean_coef`."""

    @property
    def merit(self) -> tuple[float, float]:
        """The greater wins: by the mean held-out score, and then by λ."""
        mean = float(np.mean(self.test_score))
        return -np.inf if np.isnan(mean) else mean, self.lam
