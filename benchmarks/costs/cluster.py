"""`DaskTrainer` against dask-ml's `LogisticRegression`, on a local cluster of two processes."""

from bisect import bisect
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from time import perf_counter
from typing import Any, NamedTuple

import dask.array as da
import numpy as np
from dask_ml.linear_model import LogisticRegression
from distributed import Client, LocalCluster, wait
from quasisecant import Trainer, objective
from quasisecant.dask import DaskTrainer

from benchmarks.datasets import workloads
from benchmarks.store import Record

ROWS, PARTITIONS, REPEATS = 1_000_000, 8, 3
GAP = 1e-4
# A solver of the peer gets no more iterations once a fit takes these seconds, or has this many.
PATIENCE, MOST_ITERATIONS = 10.0, 256
PEER_SOLVERS = "lbfgs", "admm", "proximal_grad"


class Trial(NamedTuple):
    model: Any
    seconds: float
    gap: float


class Problem:
    """The dense workload, held by the workers, and its optimum from a fit in this process."""

    def __init__(self, client: Client, rows: int) -> None:
        self.X, self.y, self.lam = workloads.dense(rows)
        self.best = Trainer("logistic", self.lam, tol=1e-10).fit(self.X, self.y).objective_
        self.lazy = [self._scattered(client, whole) for whole in (self.X, 1.0 * (self.y > 0))]
        wait(self.lazy)

    @staticmethod
    def _scattered(client: Client, whole: Any) -> Any:
        blocks = np.array_split(whole, PARTITIONS)
        held = zip(client.scatter(blocks), blocks, strict=True)
        return da.concatenate([da.from_delayed(key, b.shape, b.dtype) for key, b in held]).persist()

    def trial(self, model: Any) -> Trial:
        start = perf_counter()
        model.fit(*self.lazy)
        seconds = perf_counter() - start
        value = objective(self.X, self.y, model.coef_, model.intercept_, "logistic", self.lam)[0]
        return Trial(model, seconds, value / self.best - 1)


def peer_trial(problem: Problem, solver: str) -> Trial:
    """The fit with the fewest iterations that reaches the gap, or else the last one tried."""

    @cache
    def trial(iterations: int) -> Trial:
        # Normalising would change the objective, and cost time.
        options = {"max_iter": iterations, "solver_kwargs": {"normalize": False}}
        C = 1 / (2 * problem.lam * len(problem.y))
        return problem.trial(LogisticRegression(solver=solver, C=C, **options))

    count = 1
    while trial(count).gap > GAP:
        if trial(count).seconds > PATIENCE or count >= MOST_ITERATIONS:
            return trial(count)
        count *= 2
    return trial(bisect(range(count), False, count // 2 + 1, key=lambda n: trial(n).gap <= GAP))


def on_dask(_: Path) -> Iterator[Record]:
    local = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    with LocalCluster(n_workers=2, threads_per_worker=1, **local) as ours, Client(ours) as client:
        problem = Problem(client, ROWS)
        for loss in "logistic", "ramp":
            trials = [problem.trial(DaskTrainer(loss, problem.lam)) for _ in range(REPEATS)]
            assert loss != "logistic" or trials[0].gap <= GAP
            seconds = min(trial.seconds for trial in trials)
            yield {"measure": f'`DaskTrainer("{loss}")` on 1M × 100, s', "value": seconds}
        trials = [peer_trial(problem, solver) for solver in PEER_SOLVERS]
        seconds = min(trial.seconds for trial in trials if trial.gap <= GAP)
        yield {"measure": "dask-ml's fastest `logistic` on the same, s", "value": seconds}
