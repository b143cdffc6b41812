"""The methods of the robustness benchmark, and the one procedure that chooses λ for them all."""

import warnings
from collections.abc import Sequence
from typing import Any

from cleanlab.classification import CleanLearning
from quasisecant import Trainer
from sklearn import config_context
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import StratifiedKFold
from sklearn.svm import LinearSVC

from benchmarks.datasets.tables import Split
from benchmarks.metrics import Metric, accuracy

FOLDS = 3
METHODS = "ramp", "smoothed_01", "LinearSVC", "LogisticRegression", "cleanlab"


def _estimator(method: str, lam: float, rows: int) -> Any:
    C = 1 / (2 * lam * rows)
    if method == "LogisticRegression":
        return LogisticRegression(C=C, max_iter=1000)
    if method == "LinearSVC":
        return LinearSVC(C=C, random_state=0)
    if method == "cleanlab":
        inner = _estimator("LogisticRegression", lam, rows)
        return CleanLearning(inner, seed=0, find_label_issues_kwargs={"n_jobs": 1})
    return Trainer(method, lam, n_jobs=1)


def score(method: str, lam: float, data: Split, metric: Metric = accuracy) -> float:
    """The test score, in percent, at one λ."""
    with warnings.catch_warnings(), config_context(skip_parameter_validation=True):
        # The ends of a grid collapse or converge slowly, and their scores show it.
        warnings.simplefilter("ignore", UserWarning)
        return metric(_estimator(method, lam, len(data.y)).fit(data.X, data.y), data)


def tuned(method: str, data: Split, lams: Sequence[float], metric: Metric, seed: int) -> float:
    """The test score at the λ that cross-validates best on the training labels, spoiled or not."""
    X, y = data.X, data.y
    folds = list(StratifiedKFold(FOLDS, shuffle=True, random_state=seed).split(X, y))

    def validated(lam: float) -> float:
        return sum(score(method, lam, Split(X[i], y[i], X[j], y[j]), metric) for i, j in folds)

    return score(method, lams[0] if len(lams) == 1 else max(lams, key=validated), data, metric)
