"""Test scores after training on spoiled labels, against tuned peers.

Every method chooses λ on the spoiled labels, and is scored on clean ones. A seed sets the split,
the noise and the folds.
"""

from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
from numpy.random import default_rng

from benchmarks.datasets import noise, tables, workloads
from benchmarks.datasets.tables import Split
from benchmarks.metrics import Metric, accuracy, auc
from benchmarks.parallel import in_parallel
from benchmarks.robustness import tuning
from benchmarks.robustness.tuning import METHODS
from benchmarks.store import Record

SEEDS = 5
# The most training rows of a table. It trades the run's length against the size of the sets.
ROWS = 1000
# Descending, so that a tie goes to the stronger penalty. Fits at small λ take most of the time.
LAMS = (1, 1e-1, 1e-2, 1e-3)
LONG_LAMS = (*LAMS, 1e-4)
FEW, MANY = (0, 0.05, 0.1, 0.15, 0.2), (0, 0.1, 0.2, 0.3, 0.4)
LONG_SERVEDIO = "long_servedio"
# Each kind of noise: its tables, how it spoils them, and the fractions of wrong rows.
KINDS = {
    "Outliers: flipped, and ten times too large": (tables.BINARY, noise.outliers, FEW),
    "Flipped far from the boundary": (tables.BINARY, noise.far, FEW),
    "Flipped at random": (tables.BINARY, noise.uniform, MANY),
    "Many classes, flipped at random": (tables.MULTICLASS, noise.uniform, MANY),
    "Long and Servedio's problem": ([LONG_SERVEDIO], noise.uniform, MANY),
    "Flipped in the smaller class only": (tables.BINARY, noise.one_class, MANY),
}


def clean_split(folder: Path, name: str, seed: int, rows: int | None = ROWS) -> Split:
    if name != LONG_SERVEDIO:
        return tables.split(*tables.load(folder, name), seed, rows).standardised()
    rng = default_rng(seed)
    return Split(*tables.long_servedio(4000, rng), *tables.long_servedio(4000, rng))


def _mean_scores(
    methods: Sequence[str],
    splits: Sequence[Split],
    lams: Sequence[float],
    metric: Metric = accuracy,
) -> dict[str, float]:
    calls = ((m, data, lams, metric, seed) for seed, data in enumerate(splits) for m in methods)
    scores = np.reshape(list(in_parallel(tuning.tuned, calls)), (len(splits), len(methods)))
    return dict(zip(methods, scores.mean(axis=0), strict=True))


def rising(folder: Path) -> Iterator[Record]:
    on_clean: dict[str, dict[str, float]] = {}
    for kind, (names, spoil, fractions) in KINDS.items():
        for name in names:
            clean = [clean_split(folder, name, seed) for seed in range(SEEDS)]
            lams = LONG_LAMS if name == LONG_SERVEDIO else LAMS
            if name not in on_clean:
                on_clean[name] = _mean_scores(METHODS, clean, lams)
            for wrong in fractions:
                splits = [spoil(data, default_rng(seed), wrong) for seed, data in enumerate(clean)]
                scores = _mean_scores(METHODS, splits, lams) if wrong else on_clean[name]
                yield {"noise": kind, "data": name, "wrong": wrong, **scores}


def reviews(_: Path) -> Iterator[Record]:
    X, signs, _lam = workloads.imdb()
    data = noise.uniform(tables.split(X, (signs > 0).astype(np.intp), 0), default_rng(0))
    yield _mean_scores(["ramp", "LinearSVC"], [data], (1e-4, 1e-5))


def imbalanced(folder: Path) -> Iterator[Record]:
    for name in tables.IMBALANCED:
        splits = [clean_split(folder, name, seed, rows=None) for seed in range(SEEDS)]
        yield {"data": name, **_mean_scores(["auc", "logistic"], splits, LONG_LAMS, auc)}
