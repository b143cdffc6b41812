"""`Relabeler` beside `TrainerCV` on injected noise, and its cost."""

import tracemalloc
import warnings
from functools import partial
from pathlib import Path
from time import perf_counter
from typing import Any

import numpy as np
from joblib import Parallel, delayed
from quasisecant import Relabeler, TrainerCV

from benchmarks import embeddings, noise, robustness, tables, tuning, workloads
from benchmarks.markdown import table
from benchmarks.real_noise import sets
from benchmarks.tables import Split


def _accuracies(data: Split) -> list[float]:
    with warnings.catch_warnings(action="ignore", category=UserWarning):
        models = TrainerCV("ramp", n_jobs=1), Relabeler(n_jobs=1)
        return [tuning.accuracy(model.fit(data.X, data.y), data) for model in models]


def injected(folder: Path, seeds: int) -> None:
    kinds = {"clean": noise.clean, **robustness.KINDS, "30% of one class flipped": noise.one_class}
    cases = {
        case: [robustness.spoiled(folder, name, spoil, seeds) for name in tables.BINARY]
        for case, spoil in kinds.items()
    }
    many = partial(noise.uniform, share=0.3)
    cases["many classes, 30% wrong"] = [
        robustness.spoiled(folder, name, many, seeds) for name in tables.MULTICLASS
    ]
    cases["Long and Servedio, 20% flipped"] = [[_long_servedio(seed) for seed in range(seeds)]]
    rows = {
        case: np.mean([Parallel()(map(delayed(_accuracies), splits)) for splits in each], axis=0)
        for case, each in cases.items()
    }
    table("Injected noise: accuracy", ['`TrainerCV("ramp")`', "Ours"], rows)


def _long_servedio(seed: int) -> Split:
    rng = np.random.default_rng(seed)
    clean = Split(*tables.long_servedio(4000, rng), *tables.long_servedio(4000, rng))
    return noise.uniform(clean, rng)


def _seconds(model: Any, X: Any, y: Any, **known: Any) -> float:
    start = perf_counter()
    with warnings.catch_warnings(action="ignore", category=UserWarning):
        model.fit(X, y, **known)
    return perf_counter() - start


def cost(folder: Path, seeds: int) -> None:
    """The verified rows repeat their given labels, which costs the same as the truth."""
    X, signs, _ = workloads.dense()
    cases = {
        "labelme": sets.load(folder, "labelme")[:2],
        "trec": sets.load(folder, "trec")[:2],
        "trec as TF-IDF": sets.load_tfidf(folder, "trec")[:2],
        "banking77": embeddings.banking77(folder)[:2],
        "100,000 × 100": (X[:100_000], signs[:100_000]),
        "1M × 100": (X, signs),
    }
    rows = {}
    for case, (X, y) in cases.items():
        verified = np.where(np.random.default_rng(0).permutation(len(y)) < 100, y, np.nan)
        search, alone = _seconds(TrainerCV("logistic"), X, y), _seconds(Relabeler(), X, y)
        tracemalloc.start()
        helped = _seconds(Relabeler(), X, y, verified=verified)
        peak = tracemalloc.get_traced_memory()[1] / 1e6
        tracemalloc.stop()
        rows[case] = np.array([[search, alone / search, helped / search, peak]])
    columns = ['`TrainerCV("logistic")`, s', "Ours, ratio", "100 verified, ratio", "Arrays, MB"]
    table("Cost", columns, rows)
