"""A fit's memory, its growth with the rows, and the time of small fits, `auc` and `predict`.

Run it with `python -m benchmarks resources`. It reads Linux's /proc for peak memory.
"""

import argparse
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from multiprocessing import get_context
from pathlib import Path
from tempfile import TemporaryDirectory
from time import perf_counter, sleep

import joblib
import numpy as np
from quasisecant import Trainer
from scipy import sparse

from benchmarks import workloads
from benchmarks.memory import MB, reset_peak, resident
from benchmarks.timing import hardware, interleaved

LOSSES = ("ramp", "smoothed_01", "hinge", "logistic")


def measure(data: Path, loss: str, mapped: bool) -> tuple[float, float]:
    """The best seconds of two fits, and the most MB that the first held beyond its inputs."""
    X, y, lam = joblib.load(data, mmap_mode="r" if mapped else None)
    X.sum(), y.sum()  # A map's pages count as resident once read, so read them before the baseline.
    Trainer(loss).fit(*workloads.dense(300, 10)[:2])  # Likewise the library's code.
    before, runs = reset_peak(), []
    for _ in range(2):
        start = perf_counter()
        Trainer(loss, lam).fit(X, y)
        runs.append((perf_counter() - start, (resident("VmHWM") - before) / MB))
    return min(seconds for seconds, _ in runs), runs[0][1]


def report(
    name: str, workload: workloads.Workload, mapped: bool = False
) -> list[tuple[float, float]]:
    """Measure each loss in a fresh process, and print its row."""
    X, results = workload[0], []
    parts = (X.data, X.indices, X.indptr) if sparse.issparse(X) else (X,)
    size = sum(part.nbytes for part in parts) / MB
    with (
        TemporaryDirectory() as folder,
        ProcessPoolExecutor(1, get_context("spawn"), max_tasks_per_child=1) as pool,
    ):
        joblib.dump(workload, data := Path(folder) / "workload")
        for loss in LOSSES:
            seconds, extra = pool.submit(measure, data, loss, mapped).result()
            results.append((seconds, extra))
            print(
                f"| {X.shape[0]:,} × {X.shape[1]:,} {name} | `{loss}` | {seconds:.3f} "
                f"| {size:.0f} | {extra:.1f} | {extra / size:.0%} |",
                flush=True,
            )
    return results


def wide(rows: int, columns: int = 1_000_000, per_row: int = 50) -> workloads.Workload:
    """Sparse rows of about unit length, split by a plane."""
    rng = np.random.default_rng(0)
    size = rows * per_row
    places = np.arange(size) // per_row, rng.integers(columns, size=size)
    X = sparse.csr_matrix((rng.standard_normal(size) / per_row**0.5, places), (rows, columns))
    return X, np.where(X @ rng.standard_normal(columns) > 0, 1.0, -1.0), 1e-5


def header(*titles: str) -> None:
    print("\n| " + " | ".join(titles) + " |\n" + "|---" * len(titles) + "|", flush=True)


def alone(task: Callable[[], object], rounds: int) -> float:
    """Median milliseconds, once BLAS's threads have stopped spinning on the cores."""
    sleep(0.3)
    return 1e3 * interleaved({"task": task}, rounds)["task"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--scale", type=float, default=1.0, help="the share of the rows to use")
    rows = round(workloads.ROWS * parser.parse_args().scale)
    X, y, lam = workloads.dense(rows)

    print(hardware())
    header("Data", "Loss", "Seconds", "X, MB", "Peak extra, MB", "Of X")
    small = report("float64", workloads.dense(rows // 10))
    large = report("float64", (X, y, lam))
    report("float32", (X.astype(np.float32), y, lam))
    report("read-only map", (X, y, lam), mapped=True)
    report("CSR", wide(rows // 20))

    header("Loss", "Time, for ten times the rows", "Memory, for ten times the rows")
    for loss, (seconds, extra) in zip(LOSSES, np.divide(large, small), strict=True):
        print(f"| `{loss}` | {seconds:.1f}× | {extra:.1f}× |")

    header("Call", "Median, ms")
    tiny = workloads.dense(300, 10)[:2]
    for loss in LOSSES:
        print(f"| `{loss}` fit, 300 × 10 | {alone(partial(Trainer(loss).fit, *tiny), 101):.2f} |")
    fits = {loss: partial(Trainer(loss, lam).fit, X, y) for loss in ("ramp", "auc")}
    for loss, seconds in interleaved(fits, 3).items():
        print(f"| `{loss}` fit, {rows:,} × {X.shape[1]} | {1e3 * seconds:.0f} |")
    model = Trainer("logistic", lam).fit(X, y)
    print(f"| `predict`, {rows:,} × {X.shape[1]} | {alone(lambda: model.predict(X), 9):.2f} |")
    print(f"| `X @ w` | {alone(lambda: X @ model.coef_[0], 9):.2f} |")


if __name__ == "__main__":
    main()
