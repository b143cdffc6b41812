"""What each estimator scores at its defaults on one case, and what that comes to over all."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from quasisecant import Trainer, TrainerCV, TransductiveTrainer
from quasisecant.losses import Ramp
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.svm import LinearSVC

from benchmarks.defaults.sets import STANDARDISED, Case
from benchmarks.tables import Split

DRAWS = 10
# A draw labels this many rows, or a third of a smaller set.
LABELLED = 100
# A rate among fewer test rows is itself uncertain by a point or more.
ROWS_FOR_RATE = 2000

Scores = dict[str, float]


class Check(NamedTuple):
    measure: Callable[[Case], Scores | None]
    """None passes over a case."""
    summarise: Callable[[pd.DataFrame], list[str]]
    rows: int
    """The most training rows, by default. It trades the run's length against the sets' size."""
    labels: str


def _accuracy(model: Any, data: Split) -> float:
    return 100 * float(model.fit(data.X, data.y).score(data.X_test, data.y_test))


def trainer(case: Case) -> Scores:
    models = Trainer(), LinearSVC(), LogisticRegression()
    return {type(model).__name__: _accuracy(model, case.data) for model in models}


def trainer_summary(scores: pd.DataFrame) -> list[str]:
    behind = scores.drop(columns="Trainer").min(axis=1) - scores["Trainer"]
    far = ", ".join(" ".join(case[1:]) for case in behind.index[behind > 3])
    return [f"Over 3 points behind both peers in {sum(behind > 3)} of {len(scores)} cases: {far}"]


def many_classes(case: Case) -> Scores | None:
    if case.scaling != STANDARDISED or case.data.y.max() < 2:
        return None
    losses = {"hinge": "hinge", "ramp": "ramp", "Ramp(s=-1)": Ramp(s=-1)}
    return {name: _accuracy(Trainer(loss, 0.1), case.data) for name, loss in losses.items()}


def many_classes_summary(scores: pd.DataFrame) -> list[str]:
    lead = scores["ramp"] - scores["hinge"]
    return [
        f"`ramp` leads `hinge` by {lead.mean():+.2f} on average, and {lead.min():+.1f} at worst"
    ]


def search(case: Case) -> Scores:
    X, y, X_test, y_test = case.data
    ours, logistic = (TrainerCV(loss).fit(X, y) for loss in ("ramp", "logistic"))
    known = np.isin(y_test, ours.classes_)
    is_given = y_test[known, None] == ours.classes_
    chances, of_logistic = (model.predict_proba(X_test[known]) for model in (ours, logistic))
    rates, seen = np.mean(y[:, None] == ours.classes_, axis=0), is_given.any(axis=0)
    error = abs(chances.mean(axis=0) - is_given.mean(axis=0)).max()
    return {
        "log loss": -np.log(chances[is_given]).mean(),
        "of the base rate": -np.log(is_given @ rates).mean(),
        "error of the mean": error if len(is_given) >= ROWS_FOR_RATE else np.nan,
        "AUC": 100 * roc_auc_score(is_given[:, seen], chances[:, seen]),
        "of logistic": 100 * roc_auc_score(is_given[:, seen], of_logistic[:, seen]),
        "chose logistic": ours.loss_ == "logistic",
    }


def search_summary(scores: pd.DataFrame) -> list[str]:
    excess, errors = scores["log loss"] - scores["of the base rate"], scores["error of the mean"]
    lead = scores["AUC"] - scores["of logistic"]
    return [
        f"The log loss is above the base rate's in {sum(excess > 0)} of {len(scores)} cases",
        f"The mean probability is over 0.02 off in {sum(errors > 0.02)} of {errors.count()} cases, "
        f"and {errors.max():.3f} at worst",
        f"The AUC leads `logistic`'s by {lead.mean():+.2f}, and by {lead.min():+.1f} at worst",
    ]


def unlabelled(case: Case) -> Scores:
    data, draws = case.data, []
    count = min(LABELLED, len(data.y) // 3)
    for seed in range(100, 100 + DRAWS):
        known = np.random.default_rng(seed).permutation(len(data.y))[:count]
        gaps = np.where(np.isin(np.arange(len(data.y)), known), data.y, np.nan)
        if len(set(data.y[known])) > 1:
            alone = _accuracy(Trainer(), data._replace(X=data.X[known], y=data.y[known]))
            models = TransductiveTrainer(), TransductiveTrainer(unlabeled_weight=0.3)
            draws.append([alone, *(_accuracy(m, data._replace(y=gaps)) - alone for m in models)])
    return dict(zip(["alone", "gain", "at a weight of 0.3"], np.mean(draws, axis=0), strict=True))


def unlabelled_summary(scores: pd.DataFrame) -> list[str]:
    gain, fixed = scores["gain"], scores["at a weight of 0.3"]
    return [
        f"It loses over a point in {sum(gain < -1)} of {len(scores)} cases",
        f"The fixed weight does in {sum(fixed < -1)}",
        f"At worst it loses {-gain.min():.1f}, and the fixed weight {-fixed.min():.1f}",
        f"In the {sum(fixed > 1)} cases where the fixed weight gains over a point, that gains "
        f"{fixed[fixed > 1].mean():.1f} on average, and the default {gain[fixed > 1].mean():.1f}",
    ]


CHECKS = {
    "trainer": Check(trainer, trainer_summary, 5000, "noisy"),
    "many_classes": Check(many_classes, many_classes_summary, 5000, "gold"),
    "search": Check(search, search_summary, 2000, "gold"),
    "unlabelled": Check(unlabelled, unlabelled_summary, 1000, "gold"),
}
