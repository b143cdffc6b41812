"""What `train` gains from its flip rate, against `--loss logistic`, on clean test rows."""

from collections.abc import Iterator
from itertools import chain
from pathlib import Path
from time import perf_counter

import numpy as np
from quasisecant import train
from sklearn.metrics import log_loss

from benchmarks.datasets import frames
from benchmarks.parallel import in_parallel
from benchmarks.store import Record

FLIPPED = 0.2
NAMES = *frames.LARGE, *frames.TEXTS, *frames.MEDIUM, *frames.SMALL
# The large tables and the texts get one split.
SPLITS = 3


def _figures(folder: Path, name: str, seed: int) -> list[Record]:
    clean, test = frames.split(frames.load(folder, name), seed)
    flipped = frames.spoiled(clean, FLIPPED, 0, np.random.default_rng(seed))
    fits = {
        "Clean, default": (clean, {}),
        "Clean, `--loss logistic`": (clean, {"loss": "logistic"}),
        "20% flipped, `--denoise`": (flipped, {"denoise": True}),
        "20% flipped, `--loss logistic`": (flipped, {"loss": "logistic"}),
    }
    records, labels = [], test["target"]
    for fit, (rows, options) in fits.items():
        start, model = perf_counter(), train(rows, "target", **options)
        seconds, chances = perf_counter() - start, model.predict_proba(test)
        outcome = {
            "AUC": frames.auc(labels, chances),
            "log loss": log_loss(labels, chances, labels=model.classes_),
            "seconds": seconds,
        }
        records.append({"data": name, "split": seed, "fit": fit} | outcome)
    return records


def scores(folder: Path) -> Iterator[Record]:
    splits = {name: 1 if name in (*frames.LARGE, *frames.TEXTS) else SPLITS for name in NAMES}
    calls = ((folder, name, seed) for name, count in splits.items() for seed in range(count))
    return chain.from_iterable(in_parallel(_figures, calls))
