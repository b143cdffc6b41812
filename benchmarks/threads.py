"""How whole fits scale with threads: measured here, and bounded for more cores.

The bound needs the cargo feature `span`. That build runs a fit's parallel steps one task at a
time, and times each task. The rest of the fit, Python's checks included, is serial. On P cores a
step takes at least its longest task, and at least 1/P of all its tasks. The speed-up that follows
ignores memory bandwidth, and the time that it takes to wake a thread.
"""

import json
import os
import subprocess
import sys
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from time import perf_counter
from typing import Any

import joblib
from quasisecant import Trainer, _core

from benchmarks.datasets import embeddings, large_tables, workloads
from benchmarks.store import BUILDS, ROOT, Record
from benchmarks.timing import interleaved

CORES = (4, 16, 64)
ROUNDS = 5
# Takes the number of threads.
Call = Callable[[int], object]


def _fit(loss: str, X: Any, y: Any, lam: float) -> Call:
    return lambda threads: Trainer(loss, lam, n_jobs=threads).fit(X, y)


def _calls(folder: Path) -> Iterator[tuple[str, Call]]:
    flights, dense = large_tables.flights(folder), workloads.dense()
    yield "Flights, `ramp`, λ = 0.1", _fit("ramp", *flights, 0.1)
    yield "Flights, `ramp`, λ = 1e-5", _fit("ramp", *flights, 1e-5)
    yield "Dense 1M × 100, `ramp`", _fit("ramp", *dense)
    yield (
        "200,000 rows in 100 classes, `logistic`",
        _fit("logistic", *embeddings.generated(200_000, 384, 100)),
    )
    yield "IMDB word pairs, `logistic`", _fit("logistic", *workloads.imdb())


def measured(folder: Path) -> Iterator[Record]:
    counts = [count for count in (1, 2, *CORES) if count <= joblib.cpu_count()]
    for name, call in _calls(folder):
        times = interleaved({count: partial(call, count) for count in counts}, ROUNDS)
        for count, seconds in times.items():
            yield {"fit": name, "threads": count, "seconds": seconds}


def recorded(call: Call, threads: int) -> tuple[float, list[list[float]]]:
    """The serial seconds of a call, and those of each task of each parallel step."""
    start = perf_counter()
    steps = _core.record_steps(partial(call, threads))
    return perf_counter() - start - sum(map(sum, steps)), steps


def predicted(call: Call) -> list[float]:
    """The bound on the speed-up for each of `CORES`."""

    def span(run: tuple[float, list[list[float]]], cores: int) -> float:
        return run[0] + sum(max(*tasks, sum(tasks) / cores) for tasks in run[1])

    call(1)  # The first fit of a process also loads code.
    # Wide sparse rows are cut into more tasks for more threads, at some cost in work.
    most, one = recorded(call, CORES[-1]), recorded(call, 1)
    same = list(map(len, most[1])) == list(map(len, one[1]))
    runs = [one] * len(CORES) if same else [*(recorded(call, n) for n in CORES[:-1]), most]
    return [span(one, 1) / span(run, cores) for run, cores in zip(runs, CORES, strict=True)]


def bounds(folder: Path) -> Iterator[Record]:
    """Build the package with its instruments, and run this module on that build."""
    with TemporaryDirectory() as site:
        options = {"MATURIN_PEP517_ARGS": "--features span", "CARGO_TARGET_DIR": f"{BUILDS}/span"}
        install = sys.executable, "-m", "pip", "install", "--quiet", "--no-deps", "--target", site
        subprocess.run([*install, ROOT], check=True, env=os.environ | options)
        words = sys.executable, "-m", __name__, folder
        by_fit = json.loads(subprocess.check_output(words, env=os.environ | {"PYTHONPATH": site}))
    for name, speed_ups in by_fit.items():
        for cores, speed_up in zip(CORES, speed_ups, strict=True):
            yield {"fit": name, "cores": cores, "speed-up": speed_up}


if __name__ == "__main__":
    print(json.dumps({name: predicted(call) for name, call in _calls(Path(sys.argv[1]))}))
