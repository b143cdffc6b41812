"""The rows of large data that judge a model."""

from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from quasisecant._data.targets import Targets
from quasisecant._data.types import Floats, Indices, Weights
from quasisecant._search.estimator import Choice, TrainerCV, set_choice
from quasisecant._search.inputs import Inputs
from quasisecant._search.scoring import accepts_weights, score, scorer_of
from quasisecant._trainer.calibration import Calibration, calibrate
from quasisecant._trainer.fit import Fit
from quasisecant._trainer.linear import set_model
from quasisecant._trainer.model import LinearModel, winners
from quasisecant._trainer.partitions.partition import Partition
from quasisecant._trainer.partitions.runner import Runner
from quasisecant._trainer.probabilities import squared_errors
from quasisecant._workflows.large import encoded
from quasisecant._workflows.large.encoded import Encoded
from quasisecant._workflows.large.survey import rates
from quasisecant._workflows.options import Method
from quasisecant.losses._loss import is_built_in

# The most held-out scores, over all classes.
_MOST_SCORES = 1_000_000
_TOO_FEW = "too few rows count for any to be held out; remove those of weight 0 from the data"


class Trial(NamedTuple):
    lam: float
    fit: Fit
    logits: Floats
    calibration: Calibration
    score: float


class HeldOut:
    """Of a common class it takes a part, with weights to match."""

    def __init__(
        self, stored: Encoded, classes: NDArray[Any], factors: Floats, method: Method, loss: Any
    ) -> None:
        """`factors` are the weights of the classes."""
        runner, views = stored.runner, stored.views(encoded.held_out_rows)
        self._runner, self._classes, self._method, self._loss = runner, classes, method, loss
        counts = runner.total([runner.task(_class_counts, view) for view in views])
        if not counts.any():
            raise ValueError(_TOO_FEW)
        self._views = thinned(runner, views, rates(counts, _MOST_SCORES // len(classes)))
        labels = runner.gather([runner.task(_labels, view) for view in self._views])
        codes, weights = zip(*labels, strict=True)
        self.codes = np.concatenate(codes)
        self.weights = None if weights[0] is None else np.concatenate(weights)
        if self.weights is not None and not self.weights.any():
            raise ValueError(_TOO_FEW)
        if np.ptp(factors):
            self.weights = factors[self.codes] * (1 if self.weights is None else self.weights)

    def judge(self, lam: float, fitted: Fit) -> Trial:
        of_part = partial(_scores, model=fitted.model)
        parts = self._runner.gather([self._runner.task(of_part, view) for view in self._views])
        scores = np.concatenate(list(parts))
        calibration = calibrate(scores, self.codes, self.weights)
        logits = calibration.logits(scores, multilabel=False)
        return Trial(lam, fitted, logits, calibration, self._score(logits))

    def _score(self, logits: Floats) -> float:
        """By the measures of a search in memory."""
        if self._method.scoring is not None:
            return self._by_scorer(logits.reshape(len(logits), -1))
        if self._method.loss is None or is_built_in(self._loss, "logistic"):
            errors = squared_errors(logits, self.codes)
        else:
            errors = (winners(logits) != self.codes).astype(np.float64)
        return -float(np.average(errors, weights=self.weights))

    def _by_scorer(self, logits: Floats) -> float:
        """A scorer takes rows and a model, so it gets the logits and one that hands them on."""
        count, view, scorer = logits.shape[1], TrainerCV(), scorer_of(self._method.scoring)
        set_model(view, LinearModel(np.eye(count), np.zeros(count), self._classes, False), None)
        set_choice(view, Choice(self._loss, 1.0, Calibration(), 0.0))
        is_weighted = self.weights is not None and accepts_weights(scorer)
        given = {"sample_weight": self.weights} if is_weighted else {}
        y, targets = self._classes[self.codes], Targets(self._classes, self.codes)
        return score(scorer, view, Inputs(logits, y, targets, None, {}, given))


def _class_counts(rows: Partition) -> Indices:
    return np.bincount(rows.codes, minlength=len(rows.classes))


def thinned(runner: Runner, partitions: list[Any], shares: Floats) -> list[Any]:
    """Tasks for these shares of each class's rows, weighted to stand for all."""
    if shares.min() == 1:
        return partitions
    draw = partial(_drawn, shares=shares)
    return [runner.task(partial(draw, seed=i), each) for i, each in enumerate(partitions)]


def _drawn(rows: Partition, shares: Floats, seed: int) -> Partition:
    kept = np.flatnonzero(np.random.default_rng(seed).random(len(rows.codes)) < shares[rows.codes])
    codes, weights = rows.codes[kept], None if rows.weights is None else rows.weights[kept]
    if np.ptp(shares):
        weights = (1 if weights is None else weights) / shares[codes]
    return Partition(rows.X[kept], rows.classes, codes, weights)


def _labels(rows: Partition) -> tuple[Any, Weights]:
    """Copies, which do not keep the partition in memory."""
    return rows.codes.copy(), None if rows.weights is None else rows.weights.copy()


def _scores(rows: Partition, model: LinearModel) -> Floats:
    return model.scores(rows.X, threads=1)
