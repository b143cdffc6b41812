"""Our default fit against the fastest peer's logistic fit, on problems of many classes."""

from collections.abc import Iterator
from contextlib import closing
from math import inf
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import joblib
import numpy as np
from scipy.special import logsumexp

from benchmarks.datasets import embeddings
from benchmarks.datasets.embeddings import Problem
from benchmarks.races import rules
from benchmarks.races.peers import Array, Fit, Peer, Setting, Solver, Worker, logistic_regression
from benchmarks.races.rules import GAP, LOSSES, Ladder
from benchmarks.store import Record

# PyTorch aims this far inside the gap, to cover the rounding of its float32 objective.
ROUNDING = 1e-6
BLOCK = 2000


def _pytorch(X: Any, y: Array, C: float) -> Solver:
    from benchmarks.races import pytorch  # Its thread pool stays out of our process.

    return pytorch.prepare(X, y, C)


PYTORCH = Peer("PyTorch LBFGS", _pytorch)


class Case(rules.Case):
    """One loss on one problem of many classes."""

    def objective(self, fit: Fit) -> float:
        """The mean loss of the margins f_y − log Σ_{k≠y} exp f_k, plus the penalty."""
        total, w = 0.0, np.ascontiguousarray(fit.w)
        for start in range(0, len(self.y), BLOCK):
            labels = self.y[start : start + BLOCK]
            scores = self.X[start : start + BLOCK].astype(np.float64) @ w + fit.b
            places = np.arange(len(labels)), labels
            own = scores[places]
            scores[places] = -inf
            total += LOSSES[self.loss](own - logsumexp(scores, axis=1)).sum()
        return float(total / len(self.y) + self.lam * np.vdot(w, w))


def watch(case: Case, data: Path) -> Ladder:
    """PyTorch shows its objective at every evaluation, so one run replaces a ladder."""
    setting = Setting(0, goal=case.best * (1 + GAP - ROUNDING))
    with closing(Worker(PYTORCH, data)) as worker:
        fit = worker.fit(setting, rules.LONGEST_LIMIT)
    return (
        Ladder(PYTORCH, [case.trial(fit, setting)])
        if fit
        else Ladder(PYTORCH, cut=rules.LONGEST_LIMIT)
    )


def _problems(folder: Path) -> Iterator[tuple[str, Problem]]:
    yield "50,000 × 384, 10 classes", embeddings.generated(50_000, 384, 10)
    yield "20,000 × 384, 100 classes", embeddings.generated(20_000, 384, 100)
    yield "Fashion-MNIST, 20,000 rows, 10 classes", embeddings.fashion()
    yield "banking77 embedded, 77 classes", embeddings.banking77(folder)
    yield "banking77 as TF-IDF", embeddings.banking77_tfidf(folder)


def races(folder: Path) -> Iterator[Record]:
    field = [logistic_regression(solver) for solver in ("newton-cg", "lbfgs")]
    for name, problem in _problems(folder):
        cases = [Case(loss, problem) for loss in ("logistic", "ramp", "smoothed_01")]
        with TemporaryDirectory() as scratch:
            joblib.dump(problem, data := Path(scratch) / "problem")
            for record in rules.race(cases, field, data, [watch(cases[0], data)]):
                yield {"data": name, **record}
