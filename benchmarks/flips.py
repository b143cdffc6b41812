"""What `train` gains from its flip rate, and what that costs, against `--loss logistic`.

Run it with `python -m benchmarks flips DATA_FOLDER`. Scores are on clean test rows.
"""

import argparse
import warnings
from pathlib import Path
from time import perf_counter
from typing import Any

import numpy as np
import pandas as pd
from quasisecant import train
from sklearn.metrics import log_loss

from benchmarks import frames
from benchmarks.timing import hardware

FLIPPED = 0.2
NAMES = *frames.SMALL, *frames.MEDIUM, *frames.LARGE, *frames.TEXTS
COLUMNS = (
    "Clean: AUC",
    "Clean: AUC of `logistic`",
    "Flipped: AUC",
    "Flipped: AUC of `logistic`",
    "Clean: log loss",
    "Flipped, `--denoise`: log loss",
    "Flipped: log loss of `logistic`",
    "Clean: time over `logistic`",
    "Flipped: time over `logistic`",
)


def scored(rows: pd.DataFrame, test: pd.DataFrame, **options: Any) -> tuple[float, float, float]:
    """The AUC, the log loss and the seconds of training."""
    start, model = perf_counter(), train(rows, "target", **options)
    seconds, chances = perf_counter() - start, model.predict_proba(test)
    labels = test["target"]
    return frames.auc(labels, chances), log_loss(labels, chances, labels=model.classes_), seconds


def figures(frame: pd.DataFrame, seed: int) -> list[float]:
    rows, test = frames.split(frame, seed)
    wrong = frames.spoiled(rows, FLIPPED, 0, np.random.default_rng(seed))
    aucs, losses, seconds = zip(
        scored(rows, test),
        scored(rows, test, loss="logistic"),
        scored(wrong, test, denoise=True),
        scored(wrong, test, loss="logistic"),
        strict=True,
    )
    return [*aucs, losses[0], *losses[2:], seconds[0] / seconds[1], seconds[2] / seconds[3]]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="the folder of the public data sets")
    parser.add_argument("--only", nargs="+", choices=NAMES, default=NAMES)
    parser.add_argument("--splits", type=int, default=5, help="the large tables get one")
    args = parser.parse_args()
    warnings.simplefilter("ignore")  # Test rows have levels and values that training never saw.
    print(hardware(), f"\n\n| | {' | '.join(COLUMNS)} |", flush=True)

    def show(name: str, means: Any) -> None:
        print(f"| {name} | {' | '.join(f'{mean:.3f}' for mean in means)} |", flush=True)

    means = []
    for name in args.only:
        frame, splits = frames.load(args.folder, name), 1 if name in frames.LARGE else args.splits
        means.append(np.mean([figures(frame, seed) for seed in range(splits)], axis=0))
        show(name, means[-1])
    show("Mean", np.mean(means, axis=0))


if __name__ == "__main__":
    main()
