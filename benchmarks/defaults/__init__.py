"""Every estimator at its defaults, on all the public sets. Accuracy and AUC are percentages."""

from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
from quasisecant import Trainer, TrainerCV, TransductiveTrainer
from quasisecant.losses import Ramp
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.semi_supervised import SelfTrainingClassifier
from sklearn.svm import LinearSVC

from benchmarks.datasets.tables import Split
from benchmarks.defaults.sets import RAW, SCALINGS, STANDARDISED, Case, cases
from benchmarks.metrics import accuracy
from benchmarks.parallel import in_parallel
from benchmarks.store import Record

# Each draw labels this many rows, or a third of a smaller set.
DRAWS, LABELLED = 5, 100

Scores = dict[str, float]


def _record(measure: Callable[[Split], Scores], case: Case) -> Record:
    return {"kind": case.kind, "data": case.name, "scaling": case.scaling, **measure(case.data)}


def _records(measure: Callable[[Split], Scores], chosen: Iterable[Case]) -> Iterator[Record]:
    return in_parallel(_record, ((measure, case) for case in chosen))


def _fitted_accuracy(model: Any, data: Split) -> float:
    return accuracy(model.fit(data.X, data.y), data)


def _beside_peers(data: Split) -> Scores:
    models = Trainer(), LinearSVC(), LogisticRegression()
    return {type(model).__name__: _fitted_accuracy(model, data) for model in models}


def trainer(folder: Path) -> Iterator[Record]:
    return _records(_beside_peers, cases(folder, 5000, "noisy", SCALINGS))


def _plateaus(data: Split) -> Scores:
    losses = {"hinge": "hinge", "ramp": "ramp", "Ramp(s=-1)": Ramp(s=-1)}
    return {name: _fitted_accuracy(Trainer(loss, 0.1), data) for name, loss in losses.items()}


def plateau(folder: Path) -> Iterator[Record]:
    """What it is worth that the plateau of `ramp` moves with the number of classes."""
    scaled = cases(folder, 5000, "gold", [STANDARDISED])
    return _records(_plateaus, (case for case in scaled if case.data.y.max() > 1))


def _searches(data: Split) -> Scores:
    X, y, X_test, y_test = data
    ours, logistic = (TrainerCV(loss).fit(X, y) for loss in ("ramp", "logistic"))
    known = np.isin(y_test, ours.classes_)
    is_given = y_test[known, None] == ours.classes_
    chances, of_logistic = (model.predict_proba(X_test[known]) for model in (ours, logistic))
    rates, seen = np.mean(y[:, None] == ours.classes_, axis=0), is_given.any(axis=0)
    return {
        "log loss": -np.log(chances[is_given]).mean(),
        "base rate log loss": -np.log(is_given @ rates).mean(),
        "AUC": 100 * roc_auc_score(is_given[:, seen], chances[:, seen]),
        "logistic AUC": 100 * roc_auc_score(is_given[:, seen], of_logistic[:, seen]),
    }


def search(folder: Path) -> Iterator[Record]:
    return _records(_searches, cases(folder, 2000, "gold", [RAW]))


def _with_unlabelled(data: Split) -> Scores:
    count, draws = min(LABELLED, len(data.y) // 3), []
    logistic = LogisticRegression(C=10)
    supervised = {"Trainer": Trainer(), "LogisticRegression": logistic}
    semi_supervised = {
        "default": TransductiveTrainer(missing_label=-1),
        "fixed weight": TransductiveTrainer(unlabeled_weight=0.3, missing_label=-1),
        "self-training": SelfTrainingClassifier(logistic),
    }
    for seed in range(100, 100 + DRAWS):
        known = np.random.default_rng(seed).permutation(len(data.y))[:count]
        labelled = data._replace(X=data.X[known], y=data.y[known])
        partly = data._replace(y=np.where(np.isin(np.arange(len(data.y)), known), data.y, -1))
        if len(set(labelled.y)) > 1:
            alone = [_fitted_accuracy(model, labelled) for model in supervised.values()]
            helped = [_fitted_accuracy(model, partly) for model in semi_supervised.values()]
            draws.append(alone + helped)
    return dict(zip([*supervised, *semi_supervised], np.mean(draws, axis=0), strict=True))


def unlabelled(folder: Path) -> Iterator[Record]:
    return _records(_with_unlabelled, cases(folder, 1000, "gold", [RAW]))
