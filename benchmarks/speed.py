"""Our default fit against the fastest peer, on two classes. A bounded loss races their `hinge`."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import joblib
import numpy as np
from quasisecant import Trainer
from scipy import sparse
from threadpoolctl import threadpool_limits

from benchmarks.datasets import large_tables, workloads
from benchmarks.datasets.workloads import Workload
from benchmarks.races import rules
from benchmarks.races.peers import Fit, peers
from benchmarks.races.rules import GAP, LOSSES, Trial
from benchmarks.store import Record
from benchmarks.timing import least_seconds

# The losses that race together. The peers fit the first of each group.
GROUPS = (("logistic",), ("hinge", "ramp", "smoothed_01"))
# One of our other fits is repeated while its runs add up to less than this many seconds.
BUDGET = 3.0


class Case(rules.Case):
    """One loss on one workload of two classes."""

    def objective(self, fit: Fit) -> float:
        """Recompute the objective in float64, on one thread so that none is left spinning."""
        with threadpool_limits(1):
            if sparse.issparse(self.X):
                scores = self.X @ fit.w
            else:  # In blocks, since a product with float32 rows widens them first.
                blocks = np.array_split(self.X, 1 + len(self.y) // workloads.BLOCK)
                scores = np.concatenate([block @ fit.w for block in blocks])
            margins = self.y * (scores + fit.b)
            return float(LOSSES[self.loss](margins).mean() + self.lam * fit.w @ fit.w)

    def intercept_in_the_way(self, fit: Fit, trial: Trial) -> bool:
        """Whether the peer's own objective, which penalises b, prefers `fit` to the best."""
        saved = self.lam * (self.reference.b**2 - fit.b**2) / trial.setting.scaling**2
        return bool(saved / self.best - self.gap(trial) > GAP / 2)


def _workloads(folder: Path) -> Iterator[tuple[str, Workload]]:
    X, labels = large_tables.flights(folder)
    for lam in 0.1, 1e-3, 1e-4:
        yield "Flights, 262,000 rows", (X, 2.0 * labels - 1, lam)
    X, labels = large_tables.click_log(1_000_000)
    yield "Clicks, 1M rows", (X, 2.0 * labels - 1, 0.1)
    yield "Dense 1M × 100", workloads.dense()
    yield "Fashion-MNIST, 60,000 × 784", workloads.fashion()
    yield "IMDB word pairs", workloads.imdb()


def _other_ways(workload: Workload) -> Record:
    """The seconds of `ramp` on one thread, and by the quasisecant method on all."""
    X, y, lam = workload
    models = {
        "one thread seconds": Trainer("ramp", lam, n_jobs=1),
        "quasisecant seconds": Trainer("ramp", lam, solver="quasisecant"),
    }
    return {name: least_seconds(partial(model.fit, X, y), BUDGET) for name, model in models.items()}


def races(folder: Path) -> Iterator[Record]:
    for name, workload in _workloads(folder):
        X = workload[0]
        with TemporaryDirectory() as scratch:
            joblib.dump(workload, data := Path(scratch) / "workload")
            for losses in GROUPS:
                cases = [Case(loss, workload) for loss in losses]
                field = peers(losses[0], sparse.issparse(X), X.shape[1])
                for record in rules.race(cases, field, data, []):
                    others = _other_ways(workload) if record["loss"] == "ramp" else {}
                    yield {"data": name, **record, **others}
