"""The quasisecant method beside the default solver, on tall, wide, sparse and many-class data.

Run it with `python -m benchmarks solvers DATA_FOLDER`, after installing the `bench` group.
"""

import argparse
import warnings
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

from quasisecant import Trainer

from benchmarks import embeddings, large_tables, workloads
from benchmarks.many_classes.common import line
from benchmarks.resources import header
from benchmarks.sparse import problems
from benchmarks.timing import hardware, least_seconds

LOSSES = "logistic", "hinge", "ramp", "smoothed_01"
# A fit is repeated while its runs add up to less than this many seconds.
BUDGET = 0.5

# Each gives X, y and λ, from the data folder.
SETS: dict[str, Callable[[Path], tuple[Any, Any, float]]] = {
    "tall": lambda _: workloads.dense_overlapping(),
    "leukemia": lambda folder: (*problems.wide(folder, "leukemia"), 0.1),
    "flights": lambda folder: (*large_tables.flights(folder), 1e-4),
    "imdb": lambda _: (*problems.imdb(), 1e-5),
    "banking77": embeddings.banking77,
    "banking77_tfidf": embeddings.banking77_tfidf,
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="the folder of the public data sets")
    parser.add_argument("--only", nargs="+", choices=SETS, default=list(SETS))
    args = parser.parse_args()
    warnings.simplefilter("ignore")  # A fit that stops short shows in its objective.
    print(hardware())
    header("Data", "Loss", "Default, s", "Quasisecant, s", "Ratio", "Objective, over the default's")
    for name in args.only:
        X, y, lam = SETS[name](args.folder)
        for loss in LOSSES:
            default, plain = Trainer(loss, lam), Trainer(loss, lam, solver="quasisecant")
            fast, slow = (least_seconds(partial(m.fit, X, y), BUDGET) for m in (default, plain))
            excess = plain.objective_ / default.objective_ - 1
            times = f"{fast:.3f}", f"{slow:.3f}", f"{slow / fast:.1f}×"
            line(name, f"`{loss}`", *times, f"{excess:+.2%}")


if __name__ == "__main__":
    main()
