"""How whole fits scale with threads: predicted from work and span, and measured.

Run it with `python -m benchmarks threads DATA_FOLDER`. The prediction needs a build with the
instruments, `MATURIN_PEP517_ARGS="--features span" pip install .`, and is left out otherwise.

That build runs a fit's parallel steps one task at a time, and times each task. The rest of the
fit, Python's checks included, is serial. On P cores a step takes at least its longest task, and
at least 1/P of all its tasks. The speed-up that follows is a bound: it ignores memory bandwidth,
and the time that it takes to wake a thread.
"""

import argparse
import warnings
from collections.abc import Callable
from functools import partial
from pathlib import Path
from time import perf_counter
from typing import Any, NamedTuple

import joblib
import numpy as np
from quasisecant import Trainer, TrainerCV, _core, losses
from scipy.special import expit

from benchmarks import embeddings, large_tables, workloads
from benchmarks.timing import hardware

CORES = (4, 16, 64)
# Takes the number of threads.
Call = Callable[[int], object]


class Logistic(losses.Loss):
    """`logistic` as a user would write it, for which the dual of two classes has no formula."""

    def value(self, t: Any) -> Any:
        return np.logaddexp(0, -t)

    def subgradient(self, t: Any) -> Any:
        return -expit(-t)


class Work(NamedTuple):
    load: Callable[[Path], tuple[Any, ...]]
    calls: dict[str, Callable[[Any, Any], Call]]
    # Whether it is spread by Python's threads, which the instruments do not see.
    unseen: bool = False


def fit(loss: Any, lam: float) -> Callable[[Any, Any], Call]:
    return lambda X, y: lambda threads: Trainer(loss, lam, n_jobs=threads).fit(X, y)


def soft_fit(X: Any, y: Any) -> Call:
    """`logistic` on labels given as shares, which no dual takes."""
    shares = np.eye(y.max() + 1)[y]
    return lambda threads: Trainer("logistic", 1e-6, n_jobs=threads).fit(X, soft_labels=shares)


def predict(X: Any, y: Any) -> Call:
    model = Trainer("logistic").fit(X, y)
    return lambda threads: model.set_params(n_jobs=threads).predict(X)


def search(X: Any, y: Any) -> Call:
    return lambda threads: TrainerCV(n_jobs=threads).fit(X, y)


def multilabel(X: Any, y: Any) -> Call:
    labels = np.eye(y.max() + 1, dtype=bool)[y]
    return fit("logistic", embeddings.LAM)(X, labels)


TABLE = {"`ramp`, λ = 0.1": fit("ramp", 0.1), "`ramp`, λ = 1e-5": fit("ramp", 1e-5)}
CLASSES = {"`logistic`": fit("logistic", embeddings.LAM)}
WORKS = {
    "dense": Work(
        lambda _: workloads.dense(),
        {
            "`ramp`": fit("ramp", 1e-4),
            "`logistic`": fit("logistic", 1e-4),
            "`auc`": fit("auc", 1e-4),
            "`predict`": predict,
        },
    ),
    "flights": Work(large_tables.flights, TABLE),
    "clicks": Work(lambda _: large_tables.click_log(1_000_000), TABLE),
    "classes_100": Work(lambda _: embeddings.generated(200_000, 384, 100), CLASSES),
    "classes_100_small": Work(lambda _: embeddings.generated(20_000, 384, 100), CLASSES),
    "classes_1000": Work(lambda _: embeddings.generated(50_000, 1024, 1000), CLASSES),
    "imdb": Work(
        lambda _: workloads.imdb(),
        {"`logistic`, dual": fit("logistic", 1e-5), "`logistic`, primal": fit(Logistic(), 1e-5)},
    ),
    "banking77_tfidf": Work(
        embeddings.banking77_tfidf,
        {"`logistic`, dual": fit("logistic", 1e-6), "`logistic`, primal": soft_fit},
    ),
    "labels": Work(
        lambda _: embeddings.generated(5000, 384, 100), {"multilabel": multilabel}, True
    ),
    "search": Work(lambda _: workloads.dense(200_000), {"`TrainerCV()`": search}, True),
}


def seconds(call: Call, threads: int) -> float:
    start = perf_counter()
    call(threads)
    return perf_counter() - start


def recorded(call: Call, threads: int) -> tuple[float, list[list[float]]]:
    """The serial seconds of a call, and those of each task of each parallel step."""
    start = perf_counter()
    steps = _core.record_steps(partial(call, threads))
    return perf_counter() - start - sum(map(sum, steps)), steps


def predicted(call: Call) -> list[float]:
    """The bound on the speed-up for each of `CORES`."""

    def span(run: tuple[float, list[list[float]]], cores: int) -> float:
        return run[0] + sum(max(*tasks, sum(tasks) / cores) for tasks in run[1])

    # Wide sparse rows are cut into more tasks for more threads, at some cost in work.
    most, one = recorded(call, CORES[-1]), recorded(call, 1)
    same = list(map(len, most[1])) == list(map(len, one[1]))
    runs = [one] * len(CORES) if same else [*(recorded(call, n) for n in CORES[:-1]), most]
    return [span(one, 1) / span(run, cores) for run, cores in zip(runs, CORES, strict=True)]


def measured(call: Call, counts: list[int], rounds: int) -> list[float]:
    """The least seconds for each number of threads, which take turns."""
    return list(np.min([[seconds(call, count) for count in counts] for _ in range(rounds)], axis=0))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="the folder of the public data sets")
    parser.add_argument("--only", nargs="+", choices=list(WORKS), default=list(WORKS))
    parser.add_argument("--rounds", type=int, default=3, help="of measurements; 0 only predicts")
    args = parser.parse_args()
    warnings.simplefilter("ignore")  # A strong penalty makes some models constant.
    counts = [count for count in (1, 2, *CORES) if count <= joblib.cpu_count() and args.rounds]
    cores = CORES if hasattr(_core, "record_steps") else ()
    columns = [f"Bound, {count} cores" for count in cores]
    columns += [f"{count} threads" if count > 1 else "1 thread, s" for count in counts]
    print(f"{hardware()}\n\nThe bounds ignore memory bandwidth.\n")
    print("| Data | Call |", " | ".join(columns), "|\n" + "|---" * (2 + len(columns)) + "|")
    for name in args.only:
        work = WORKS[name]
        X, y, *_ = work.load(args.folder)
        for title, make in work.calls.items():
            call, cells = make(X, y), [""] * len(cores)
            if cores and not work.unseen:
                cells = [f"{bound:.1f}×" for bound in predicted(call)]
            if counts:
                one, *more = measured(call, counts, args.rounds)
                cells += [f"{one:.2f}", *(f"{one / each:.1f}×" for each in more)]
            print(f"| {name} | {title} |", " | ".join(cells), "|", flush=True)


if __name__ == "__main__":
    main()
