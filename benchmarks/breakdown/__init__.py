"""Whether clusters of wrong rows drag a fit, and how many such rows each method withstands."""

from collections.abc import Iterator
from itertools import chain, product
from pathlib import Path

import numpy as np
from quasisecant import Trainer

from benchmarks.breakdown.problems import GAUSSIANS, Case, drawn
from benchmarks.parallel import in_parallel
from benchmarks.store import Record

PROBLEMS, MOST_ENTRIES = 200, 1e8
# The starts were designed on the problems of seed 0.
SEED = 1
# A fit has reached the reference's minimum if it ends within this fraction of it.
WITHIN = 0.02
# The loss has given way if its lower minimum loses this much test accuracy against the reference.
LOST = 0.05

WRONG = 0.0, 0.05, 0.1, 0.15, 0.2, 0.25, 0.3, 0.35, 0.4
DRAWS = 5
LAM = 0.01
PANELS = {
    "Two Gaussians, one far cluster": Case(rows=5000),
    "Ten Gaussians, two far clusters": Case(rows=5000, classes=10, clusters=2),
    "Breast cancer, one near cluster": Case("breast_cancer", distance="near", spread="wide"),
}


def _outcomes(case: Case, folder: Path) -> list[Record]:
    """Each bounded loss against a reference: a descent from the model of the clean rows."""
    (X, y, *test), wrong = case.split(folder)
    kind = f"{case.classes} Gaussian classes" if case.source == GAUSSIANS else "Real tables"
    records = []
    for loss in "ramp", "smoothed_01":
        reference = Trainer(loss, case.lam, warm_start=True).fit(X[wrong:], y[wrong:]).fit(X, y)
        ours, papers = (Trainer(loss, case.lam, init=init).fit(X, y) for init in ("auto", "hinge"))
        limit = (1 + WITHIN) * reference.objective_
        is_lower = ours.objective_ < reference.objective_
        outcome = {
            "reached": ours.objective_ <= limit,
            "reached from hinge": papers.objective_ <= limit,
            "gave way": is_lower and ours.score(*test) < reference.score(*test) - LOST,
        }
        records.append(
            {"kind": kind, "seed": case.seed, "wrong": case.wrong, "loss": loss} | outcome
        )
    return records


def minima(folder: Path) -> Iterator[Record]:
    cases = drawn(PROBLEMS, SEED, MOST_ENTRIES)
    return chain.from_iterable(in_parallel(_outcomes, ((case, folder) for case in cases)))


def rising(folder: Path) -> Iterator[Record]:
    from benchmarks.robustness import tuning  # It needs cleanlab, and the tests use this package.

    for (name, case), wrong in product(PANELS.items(), WRONG):
        draws = (case._replace(wrong=wrong, seed=SEED * DRAWS + i) for i in range(DRAWS))
        splits = [draw.split(folder)[0] for draw in draws]
        calls = ((method, LAM, data) for method in tuning.METHODS for data in splits)
        scores = np.reshape(list(in_parallel(tuning.score, calls)), (-1, DRAWS)).mean(axis=1)
        yield {"noise": name, "wrong": wrong, **dict(zip(tuning.METHODS, scores, strict=True))}
