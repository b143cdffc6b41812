"""What one call of `objective` costs, against merely reading X.

Run it with `python -m benchmarks fused_pass`.
"""

import argparse
from collections.abc import Callable
from concurrent.futures import Executor, ThreadPoolExecutor
from functools import partial

import numpy as np
from numpy.typing import NDArray
from quasisecant import objective
from threadpoolctl import threadpool_limits

from benchmarks.timing import hardware, interleaved

Array = NDArray[np.float64]
Read = Callable[[Array], object]

LOSSES = ("smoothed_01", "ramp")
THREADS = (1, 2)
# The targets: a pass costs at most this many reads, and a second thread gains at least this much.
MOST_READS = 1.4
LEAST_SPEEDUP = 1.5

# Each reads every entry once, with the interpreter released. Which is fastest depends on the CPU.
READS: dict[str, Read] = {
    "integer max": lambda part: part.ravel().view(np.int64).max(),
    "integer or": lambda part: np.bitwise_or.reduce(part.ravel().view(np.int64)),
    "sum": lambda part: np.add.reduce(part.ravel()),
    "BLAS dot": lambda part: np.dot(part.ravel(), part.ravel()),
    "BLAS gemv": lambda part: np.dot(part, part[0]),
}


def problem(rows: int, columns: int) -> tuple[Array, Array, Array]:
    """X, y and w with standard normal margins, so that most rows add to the subgradient."""
    rng = np.random.default_rng(0)
    X, w = rng.standard_normal((rows, columns)), rng.standard_normal(columns)
    return X, rng.choice([-1.0, 1.0], rows), w / np.linalg.norm(w)


def read_in_parallel(read: Read, parts: list[Array], helpers: Executor) -> None:
    """The caller takes one part itself, as it does in a pass."""
    others = [helpers.submit(read, part) for part in parts[1:]]
    read(parts[0])
    for other in others:
        other.result()


def measure(X: Array, y: Array, w: Array, rounds: int) -> dict[tuple[str, int], float]:
    """Seconds for each read and each loss, by its name and the number of threads."""
    tasks: dict[tuple[str, int], Callable[[], object]] = {}
    with threadpool_limits(1, "blas"), ThreadPoolExecutor(max(THREADS) - 1) as helpers:
        for threads in THREADS:
            parts = np.array_split(X, threads)
            for name, read in READS.items():
                tasks[name, threads] = partial(read_in_parallel, read, parts, helpers)
            for loss in LOSSES:
                tasks[loss, threads] = partial(objective, X, y, w, 0.0, loss, n_jobs=threads)
        return interleaved(tasks, rounds)


def report(seconds: dict[tuple[str, int], float]) -> None:
    print("| ms | 1 thread | 2 threads |\n|---|--:|--:|")
    for name in (*READS, *LOSSES):
        print(f"| {name} | {1e3 * seconds[name, 1]:.1f} | {1e3 * seconds[name, 2]:.1f} |")
    print(
        f"\nTargets: at most {MOST_READS} times the fastest read, and a speed-up of at least "
        f"{LEAST_SPEEDUP} unless two threads are within that bound.\n"
    )
    print("| Loss | reads, 1 thread | reads, 2 threads | speed-up |\n|---|--:|--:|--:|")
    for loss in LOSSES:
        reads = [seconds[loss, n] / min(seconds[name, n] for name in READS) for n in THREADS]
        speedup = seconds[loss, 1] / seconds[loss, 2]
        cells = [f"{ratio:.2f} ({'met' if ratio <= MOST_READS else 'missed'})" for ratio in reads]
        excuse = "at the bound" if reads[-1] <= MOST_READS else "missed"
        cells.append(f"{speedup:.2f} ({'met' if speedup >= LEAST_SPEEDUP else excuse})")
        print(f"| {loss} | {' | '.join(cells)} |")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=1_000_000)
    parser.add_argument("--columns", type=int, default=100)
    parser.add_argument("--rounds", type=int, default=21)
    args = parser.parse_args()
    print(f"{args.rows:,} x {args.columns} float64, median of {args.rounds}; {hardware()}\n")
    report(measure(*problem(args.rows, args.columns), args.rounds))


if __name__ == "__main__":
    main()
