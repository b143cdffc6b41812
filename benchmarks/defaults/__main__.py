"""Every estimator at its defaults, on all the public sets in three scalings.

Run it with `python -m benchmarks defaults DATA_FOLDER`, after installing the `bench` group.
Accuracy and AUC are in percent, on test rows.
"""

import argparse
import warnings
from functools import partial
from pathlib import Path

import pandas as pd
from joblib import Parallel, delayed, parallel_config
from quasisecant import Trainer
from quasisecant._trainer import auto_lam
from quasisecant._trainer.training_set import TrainingSet

from benchmarks import large_tables, workloads
from benchmarks.defaults.checks import CHECKS, Check, Scores
from benchmarks.defaults.sets import Case, cases
from benchmarks.timing import interleaved

PROCESSES = 2
REPEATS = 7


def measured(check: Check, case: Case) -> tuple[tuple[str, str, str], Scores | None]:
    # The peers often stop short, and a rare class is often never predicted. The scores show both.
    with warnings.catch_warnings(action="ignore"):
        return (case.kind, case.name, case.scaling), check.measure(case)


def run(name: str, folder: Path, rows: int | None, only: list[str] | None) -> None:
    check = CHECKS[name]
    all_cases = cases(folder, rows or check.rows, check.labels, only)
    with parallel_config("loky", n_jobs=PROCESSES, inner_max_num_threads=1):
        found = Parallel()(delayed(measured)(check, case) for case in all_cases)
    scores = pd.DataFrame({key: each for key, each in found if each is not None}).T.astype(float)
    means = pd.concat([scores.groupby(level=0).mean(), scores.mean().to_frame("all").T])
    print(f"\n## {name}", scores.round(3).to_string(), means.round(3).to_string(), sep="\n\n")
    print("", *(f"- {line}" for line in check.summarise(scores)), sep="\n", flush=True)


def cost_of_auto(folder: Path) -> None:
    """The time that `lam="auto"` takes, beside that of the fit at its value.

    Two whole fits differ by more than that from run to run, so it is timed by itself.
    """
    loaders = {"dense": workloads.dense, "fashion": workloads.fashion, "imdb": workloads.imdb}
    for name, load in (loaders | {"flights": lambda: large_tables.flights(folder)}).items():
        X, y = load()[:2]
        data = TrainingSet.of(X, y, None, None)
        model = Trainer(lam=auto_lam.in_memory(data, None))
        tasks = {"own": partial(auto_lam.in_memory, data, None), "whole": partial(model.fit, X, y)}
        own, whole = interleaved(tasks, REPEATS).values()
        print(f"- {name}: {1000 * own:.0f} ms, which adds {own / whole:.1%}", flush=True)


def main() -> None:
    parts = [*CHECKS, "cost"]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="the folder of the public data sets")
    parser.add_argument("--only", nargs="+", choices=parts, default=parts)
    parser.add_argument("--sets", nargs="+", help="the names of some sets")
    parser.add_argument("--rows", type=int, help="the most training rows of a set")
    args = parser.parse_args()
    for part in args.only:
        if part in CHECKS:
            run(part, args.folder, args.rows, args.sets)
        else:
            cost_of_auto(args.folder)


if __name__ == "__main__":
    main()
