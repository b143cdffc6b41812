"""One search for λ on a file's rows, and the held-out scores of its choice."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from quasisecant._data import matrix
from quasisecant._data.types import Floats, Indices
from quasisecant._data.weights import with_class_weights
from quasisecant._search.estimator import TrainerCV, routed, run_search, set_search
from quasisecant._search.inputs import Inputs
from quasisecant._search.path import Trial
from quasisecant._search.search import Search
from quasisecant._trainer import auto_lam
from quasisecant._trainer.calibration import Calibration
from quasisecant._trainer.probabilities import squared_errors
from quasisecant._trainer.training_set import TrainingSet
from quasisecant._workflows.datasets import Training
from quasisecant._workflows.options import Method


@dataclass(frozen=True)
class Searched:
    model: TrainerCV
    search: Search
    data: TrainingSet

    @property
    def rows(self) -> Indices:
        """Those that were held out, in the order of `logits`."""
        return np.concatenate([fold.test for fold in self.search.folds])

    @property
    def logits(self) -> Floats:
        return self.search.chosen.logits(self.search.chosen.held_out)

    @property
    def error_rate(self) -> float:
        return 1 - self.search.chosen.accuracy


def automatic_lam(data: Training, method: Method) -> float:
    rows = TrainingSet.of(matrix.checked(data.X), data.targets, data.weights, None)
    return auto_lam.in_memory(rows, method.class_weight, method.l1_ratio or 0.0)


def search(
    data: Training,
    method: Method,
    loss: Any,
    lams: list[float] | None,
    cv: Any,
    *,
    by_brier: bool,
    refits: bool = True,
    **settings: Any,
) -> Searched:
    """By `method.scoring` if there is one, and else by the Brier score or by accuracy."""
    model = TrainerCV(
        loss,
        lams,
        cv=cv,
        scoring=method.scoring,
        class_weight=method.class_weight,
        l1_ratio=method.l1_ratio or 0.0,
        **settings,
    )
    X, targets = matrix.checked(data.X), data.targets
    weights, for_splitter, for_scorer = routed(model, X.shape[0], data.weights, None, {})
    rows = TrainingSet.of(X, targets, weights, None)
    own = with_class_weights(rows.weights, method.class_weight, targets)

    def brier(trial: Trial, calibration: Calibration, chosen: Indices) -> float:
        """It is not asked of the training rows, which would take another pass."""
        if chosen is not trial.rows:
            return np.nan
        logits = calibration.logits(trial.held_out, targets.multilabel)
        errors = squared_errors(logits, targets.codes[chosen])
        return -float(np.average(errors, weights=None if own is None else own[chosen]))

    inputs = Inputs(X, targets, targets, None, for_splitter, for_scorer)
    found = run_search(
        model,
        rows,
        inputs,
        for_audit=True,
        refits=refits,
        scorer=brier if by_brier and not method.scoring else None,
    )
    set_search(model, found, None)
    return Searched(model, found, rows)
