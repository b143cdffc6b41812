"""Judging the training labels by a search's held-out probabilities."""

from typing import NamedTuple

import numpy as np

from quasisecant._data.folds import Fold
from quasisecant._data.types import Floats
from quasisecant._search.candidate import Candidate
from quasisecant._search.search import Search
from quasisecant._trainer.probabilities import suspicion
from quasisecant._trainer.training_set import TrainingSet


class Audit(NamedTuple):
    lam: float
    """That of the candidate which judges. It need not be the chosen one."""
    logits: Floats
    """Each row's calibrated held-out scores, or NaN."""
    suspicion: Floats


def audit(search: Search, data: TrainingSet) -> Audit:
    logits = held_out_logits(search.judge, search.folds, data.X.shape[0])
    return Audit(search.judge.lam, logits, suspicion(logits, data.targets.codes))


def held_out_logits(candidate: Candidate, folds: list[Fold], rows: int) -> Floats:
    """Each row's mean calibrated held-out scores, or NaN."""
    total, count = np.zeros((rows, *candidate.trials[0].held_out.shape[1:])), np.zeros(rows)
    for trial, fold in zip(candidate.trials, folds, strict=True):
        total[fold.test] += candidate.logits(trial.held_out)
        count[fold.test] += 1
    return np.asarray((total.T / np.where(count > 0, count, np.nan)).T)
