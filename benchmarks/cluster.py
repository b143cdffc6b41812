"""`DaskTrainer` against dask-ml's `LogisticRegression`, on a local cluster of two processes.

Run it with `python -m benchmarks cluster`, after installing the `bench` group.
"""

import argparse
import warnings
from bisect import bisect
from functools import cache
from time import perf_counter
from typing import Any, NamedTuple

import dask.array as da
import numpy as np
from dask_ml.linear_model import LogisticRegression
from distributed import Client, LocalCluster, wait
from quasisecant import Trainer, objective
from quasisecant.dask import DaskTrainer

from benchmarks import workloads
from benchmarks.timing import hardware

ROWS, PARTITIONS, REPEATS = 4_000_000, 16, 3
GAP = 1e-4
# A solver of the peer gets no more iterations once a fit takes these seconds, or has this many.
PATIENCE, MOST_ITERATIONS = 40.0, 256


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


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=ROWS)
    parser.add_argument("--peers", nargs="+", default=["lbfgs", "admm", "proximal_grad"])
    args = parser.parse_args()
    warnings.simplefilter("ignore")
    local = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    with LocalCluster(n_workers=2, threads_per_worker=1, **local) as ours, Client(ours) as client:
        problem = Problem(client, args.rows)
        print(f"{hardware()}\n\n| Fit | Seconds | Rounds or iterations | Gap |\n|---|---|---|---|")
        for loss in "logistic", "smoothed_01", "hinge", "ramp":
            trials = (problem.trial(DaskTrainer(loss, problem.lam)) for _ in range(REPEATS))
            model, seconds, gap = min(trials, key=lambda trial: trial.seconds)
            gap_text = f"{gap:.0e}" if loss == "logistic" else ""
            print(f"| `{loss}` | {seconds:.2f} | {model.n_rounds_} | {gap_text} |", flush=True)
        for solver in args.peers:
            model, seconds, gap = peer_trial(problem, solver)
            if gap <= GAP:
                seconds = min(seconds, *(problem.trial(model).seconds for _ in range(REPEATS - 1)))
            row = f"dask-ml, `{solver}` | {seconds:.2f} | {model.max_iter} | {gap:.0e}"
            print(f"| {row} |", flush=True)


if __name__ == "__main__":
    main()
