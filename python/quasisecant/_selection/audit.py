"""Judging the training labels by a search's held-out probabilities."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from quasisecant._fitting.training_set import TrainingSet
from quasisecant._labels import calibration
from quasisecant._selection.folds import Fold
from quasisecant._selection.path import Trial, has_many_rows
from quasisecant._selection.search import Search, held_out_scores, temperature_of


class Audit(NamedTuple):
    lam: float
    """That of the candidate which judges. It need not be the chosen one."""
    logits: NDArray[np.float64]
    """Each row's calibrated held-out scores, or NaN."""
    suspicion: NDArray[np.float64]


def audit(search: Search, data: TrainingSet) -> Audit:
    if has_many_rows(data):
        judge, temperature = search.chosen, search.temperature
    else:  # Accuracy on few rows is too coarse to tell which candidate ranks them best.
        judge, temperature = _best_calibrated(search)
    logits = _pooled(judge, search.folds, data.X.shape[0]) / temperature
    return Audit(judge[0].lam, logits, calibration.suspicion(logits, data.targets.codes))


def _best_calibrated(search: Search) -> tuple[list[Trial], float]:
    """The candidate whose held-out probabilities have the least error, and its temperature."""

    def brier(candidate: tuple[list[Trial], float]) -> float:
        trials, temperature = candidate
        return calibration.brier(held_out_scores(trials) / temperature, *search.labels)

    calibrated = ((trials, temperature_of(trials, search.labels)) for trials in search.table)
    return min(calibrated, key=brier)


def _pooled(trials: list[Trial], folds: list[Fold], rows: int) -> NDArray[np.float64]:
    """Each row's mean held-out scores, or NaN."""
    total, count = np.zeros((rows, *trials[0].held_out.shape[1:])), np.zeros(rows)
    for trial, fold in zip(trials, folds, strict=True):
        total[fold.test] += trial.held_out
        count[fold.test] += 1
    return np.asarray((total.T / np.where(count > 0, count, np.nan)).T)
