"""`Relabeler` on labels from crowds, rules and language models. Scores are percentages."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
from quasisecant import Relabeler, TrainerCV

from benchmarks import robustness
from benchmarks.datasets import noise, tables
from benchmarks.metrics import accuracy
from benchmarks.parallel import in_parallel
from benchmarks.real_noise import methods, sets
from benchmarks.real_noise.coverage import intervals
from benchmarks.store import Record

__all__ = ["by_set", "intervals", "other_noise"]

SPLITS = 3


def _figures(folder: Path, name: str) -> Record:
    data = sets.load(folder, name)
    of_votes = {} if data.votes is None else methods.votes(data)
    return {"data": name, **methods.labels(data), **methods.verified(data), **of_votes}


def by_set(folder: Path) -> Iterator[Record]:
    return in_parallel(_figures, ((folder, name) for name in sets.names(folder)))


def _beside(loss: str, wrong: float, folder: Path, name: str, seed: int) -> Record:
    data = robustness.clean_split(folder, name, seed, rows=5000)
    data = noise.uniform(data, np.random.default_rng(seed), wrong)
    models = {"TrainerCV": TrainerCV(loss), "Relabeler": Relabeler()}
    scores = {title: accuracy(model.fit(data.X, data.y), data) for title, model in models.items()}
    return {"loss": loss, "wrong": wrong, "data": name, "split": seed, **scores}


def other_noise(folder: Path) -> Iterator[Record]:
    """Clean tables, where it should do no harm, and random flips, which suit a bounded loss."""
    cases = [("logistic", 0.0, folder, name) for name in ("credit", *tables.IMBALANCED)]
    cases += [("ramp", 0.3, folder, name) for name in tables.MULTICLASS]
    return in_parallel(_beside, ((*case, seed) for case in cases for seed in range(SPLITS)))
