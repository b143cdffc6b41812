"""The quasisecant method beside the default solver, on tall, wide, sparse and many-class data."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

from quasisecant import Trainer

from benchmarks.datasets import embeddings, large_tables, workloads
from benchmarks.sparse import problems
from benchmarks.store import Record
from benchmarks.timing import least_seconds

LOSSES = "logistic", "hinge", "ramp", "smoothed_01"
# A fit is repeated while its runs add up to less than this many seconds.
BUDGET = 1.0


def _problems(folder: Path) -> Iterator[tuple[str, tuple[Any, Any, float]]]:
    yield "Dense 1M × 100, overlapping", workloads.dense_overlapping()
    yield "Leukemia, 72 × 7,129", (*problems.wide(folder, "leukemia"), 0.1)
    yield "Flights", (*large_tables.flights(folder), 1e-4)
    yield "IMDB words", (*problems.imdb(), 1e-5)
    yield "banking77 embedded", embeddings.banking77(folder)
    yield "banking77 as TF-IDF", embeddings.banking77_tfidf(folder)


def ratios(folder: Path) -> Iterator[Record]:
    for name, (X, y, lam) in _problems(folder):
        for loss in LOSSES:
            default, plain = Trainer(loss, lam), Trainer(loss, lam, solver="quasisecant")
            yield {
                "data": name,
                "loss": loss,
                "default seconds": least_seconds(partial(default.fit, X, y), BUDGET),
                "quasisecant seconds": least_seconds(partial(plain.fit, X, y), BUDGET),
                "excess objective": plain.objective_ / default.objective_ - 1,
            }
