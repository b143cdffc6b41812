"""The default `TrainerCV` against the default `LogisticRegressionCV`, in time and test accuracy.

Run it with `python -m benchmarks search DATA_FOLDER`, after installing the `bench` group.
"""

import argparse
import warnings
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from quasisecant import TrainerCV
from sklearn.linear_model import LogisticRegressionCV

from benchmarks import tables, workloads
from benchmarks.tables import Split
from benchmarks.timing import hardware, interleaved

REVIEWS, TEST_REVIEWS = 5000, 1500
OURS, PEER = "`TrainerCV()`", "`LogisticRegressionCV()`"


def _cases(folder: Path) -> Iterator[tuple[str, Split]]:
    with np.load(folder / "noisy" / "labelme.npz") as stored:
        X, X_test = (stored[name].astype(np.float32) for name in ("X_train", "X_test"))
        yield "labelme", Split(X, stored["y_noisy"], X_test, stored["y_test"])
    yield "music", tables.music(folder, "crowd")
    yield "digits", tables.split(*tables.load(folder, "digits"), seed=0)
    X, signs, _ = workloads.imdb(REVIEWS + TEST_REVIEWS)
    y = (signs > 0).astype(np.intp)
    yield "reviews as TF-IDF", Split(X[:REVIEWS], y[:REVIEWS], X[REVIEWS:], y[REVIEWS:])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="the folder of the public data sets")
    parser.add_argument("--rounds", type=int, default=3)
    args = parser.parse_args()
    # The ends of the peer's grid converge slowly, and their scores show it.
    warnings.simplefilter("ignore")
    print(f"{hardware()}\n\n| Data | Search | Seconds | Accuracy |\n|---|---|---|---|")
    leads = {}
    for case, data in _cases(args.folder):
        searches: dict[str, Any] = {
            OURS: TrainerCV(),
            '`TrainerCV("logistic")`': TrainerCV("logistic"),
            PEER: LogisticRegressionCV(),
        }
        tasks = {name: partial(search.fit, data.X, data.y) for name, search in searches.items()}
        seconds = interleaved(tasks, args.rounds)
        for name, search in searches.items():
            accuracy = 100 * search.score(data.X_test, data.y_test)
            print(f"| {case} | {name} | {seconds[name]:.2f} | {accuracy:.1f} |", flush=True)
        leads[case] = seconds[PEER] / seconds[OURS]
    print()
    for case, lead in leads.items():
        print(f"- On {case}, {OURS} is {lead:.2f} times as fast as {PEER}.")


if __name__ == "__main__":
    main()
