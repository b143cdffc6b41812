"""Logistic fits on hard or soft labels, in which any class may be without rows."""

import warnings
from dataclasses import dataclass, field

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from quasisecant import _core
from quasisecant._data.soft_labels import soft_targets
from quasisecant._data.targets import Targets
from quasisecant._data.types import Floats, Indices, Mask
from quasisecant._relabeler.features import Discriminant, Features
from quasisecant._trainer.fit import Fit, fit
from quasisecant._trainer.settings import Settings
from quasisecant._trainer.training_set import TrainingSet
from quasisecant.losses._loss import LossLike

# The tolerance of a model that only serves as a base model, and of one that the user gets.
ROUGH, FINE = 1e-3, 1e-5
# A class with less than this share of one row is left out of a fit: its intercept has no minimum.
_ABSENT = 1e-6


@dataclass(frozen=True)
class Fitter:
    """Fits on one X, which share its covariance."""

    features: Features
    seed: int
    covariance: _core.Covariance = field(default_factory=_core.Covariance)

    def on(self, rows: Indices) -> "Fitter":
        """For a copy of these rows alone."""
        return Fitter(self.features.take(rows), self.seed)

    def settings(self, loss: LossLike, lam: float, tol: float) -> Settings:
        threads = self.features.threads
        return Settings(loss, lam, True, None, "auto", "auto", tol, 10_000, self.seed, threads)

    def data(self, shares: Floats, weights: Floats) -> tuple[TrainingSet, Mask]:
        """The rows with these labels, in the classes that have any weight; and which those are."""
        present = present_classes(shares, weights)
        own = shares[:, present]
        sums = own.sum(axis=1)
        own[sums == 0, 0] = 1
        targets = soft_targets(np.flatnonzero(present), own / own.sum(axis=1, keepdims=True))
        if np.count_nonzero(own) == len(own):  # Hard labels have more solvers.
            targets = Targets(targets.classes, targets.codes)
        data = TrainingSet(self.features.X, targets, weights * sums, covariance=self.covariance)
        return data, present

    def rough(self, shares: Floats, weights: Floats, lam: float) -> Discriminant:
        return self._logistic(shares, weights, lam, None, ROUGH)

    def final(self, shares: Floats, lam: float, start: Discriminant | None = None) -> Discriminant:
        return self._logistic(shares, self.features.weights, lam, start, FINE)

    def _logistic(
        self, shares: Floats, weights: Floats, lam: float, start: Discriminant | None, tol: float
    ) -> Discriminant:
        if np.count_nonzero(present_classes(shares, weights)) < 2:
            return Discriminant.neutral(shares.shape[1], self.features.X.shape[1])
        data, present = self.data(shares, weights)
        first = None if start is None else start.take(present).as_model(data.targets.classes)
        fitted = fit(data, self.settings("logistic", lam, tol), first)
        if tol == FINE:
            warn_if_unfinished(fitted)
        return Discriminant.of(fitted.model).widened(present)


def present_classes(shares: Floats, weights: Floats) -> Mask:
    return np.asarray((weights > 0) @ shares > _ABSENT)


def warn_if_unfinished(fitted: Fit) -> None:
    if not fitted.diagnostics.converged:
        warnings.warn(
            "a linear model inside the Relabeler did not converge, so its estimates are rough; "
            "look for extreme values in X or in sample_weight",
            ConvergenceWarning,
            stacklevel=2,
        )
