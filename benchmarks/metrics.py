"""A fitted model's scores on the test rows of a split, in percent."""

from collections.abc import Callable
from typing import Any

from sklearn.metrics import roc_auc_score

from benchmarks.datasets.tables import Split

Metric = Callable[[Any, Split], float]


def accuracy(model: Any, data: Split) -> float:
    return 100 * float((model.predict(data.X_test) == data.y_test).mean())


def auc(model: Any, data: Split) -> float:
    return 100 * float(roc_auc_score(data.y_test, model.decision_function(data.X_test)))
