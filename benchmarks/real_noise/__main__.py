"""`Relabeler` on real label noise, against tuned logistic regression and cleanlab.

Run it with `python -m benchmarks real_noise DATA_FOLDER`, after installing the `bench` group.
Figures are percentages. Accuracy is on gold test labels, and AP is the average precision in ranking
the wrong training labels.
"""

import argparse
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
from joblib import Parallel, delayed, parallel_config

from benchmarks.markdown import table
from benchmarks.real_noise import coverage, generated, methods, ordinary, sets
from benchmarks.timing import hardware


def by_set(
    measure: Callable[[sets.NoisySet, int], methods.Figures], folder: Path, draws: int
) -> None:
    if measure is methods.texts:
        data = {name: sets.load_tfidf(folder, name) for name in sets.names(folder, ".train.csv.gz")}
    else:
        data = {name: sets.load(folder, name) for name in sets.names(folder)}
    if measure is methods.votes:
        data = {name: each for name, each in data.items() if each.votes is not None}
    figures = Parallel()(delayed(measure)(each, draws) for each in data.values())
    rows = {name: np.array([list(each.values())]) for name, each in zip(data, figures, strict=True)}
    table(measure.__name__, list(figures[0]), rows | {"Mean": np.mean(list(rows.values()), axis=0)})


MEASURES = methods.labels, methods.verified, methods.choices, methods.votes, methods.texts
SECTIONS = {each.__name__: partial(by_set, each) for each in MEASURES}
SECTIONS |= {
    "coverage": coverage.coverage,
    "ordinary": ordinary.ordinary,
    "injected": generated.injected,
    "cost": generated.cost,
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="the folder that holds noisy/")
    parser.add_argument("--only", nargs="+", choices=SECTIONS, default=list(SECTIONS))
    parser.add_argument("--draws", type=int, default=3, help="of verified rows, or of noise")
    args = parser.parse_args()
    if args.draws < 1 or not sets.names(args.folder):
        parser.error("--draws must be at least 1, and the folder must hold noisy/*.npz")
    print(hardware(), flush=True)
    for name in args.only:
        with parallel_config("loky", n_jobs=2, inner_max_num_threads=1):
            SECTIONS[name](args.folder, args.draws)


if __name__ == "__main__":
    main()
