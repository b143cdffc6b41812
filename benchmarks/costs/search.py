"""`TrainerCV` against `LogisticRegressionCV`, on the same folds and values of λ."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
from quasisecant import TrainerCV
from sklearn.linear_model import LogisticRegressionCV

from benchmarks.datasets import workloads
from benchmarks.store import Record
from benchmarks.timing import interleaved

ROWS, FOLDS = 100_000, 5


def searches(_: Path) -> Iterator[Record]:
    (X, y, _lam), lams = workloads.dense(ROWS), np.geomspace(1, 1e-5, 11)
    Cs = 1 / (2 * lams * ROWS * (1 - 1 / FOLDS))
    models = {jobs: LogisticRegressionCV(Cs=Cs, cv=FOLDS, n_jobs=jobs) for jobs in (1, -1)}
    models["ours"] = TrainerCV("logistic", lams, cv=FOLDS)
    seconds = interleaved({name: partial(model.fit, X, y) for name, model in models.items()}, 3)
    yield {"measure": '`TrainerCV("logistic")` on 100,000 × 100, s', "value": seconds.pop("ours")}
    yield {"measure": "`LogisticRegressionCV` on the same, s", "value": min(seconds.values())}
