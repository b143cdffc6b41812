"""Test scores after training on spoiled labels, against tuned peers.

Run it with `python -m benchmarks robustness DATA_FOLDER`, after installing the `bench` group.
Every method chooses λ on the spoiled labels and is scored on clean ones. A seed sets the split,
the noise and the folds. The intervals are over seeds, so they do not cover other data sets.
"""

import argparse
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from time import perf_counter

import numpy as np
from joblib import Parallel, delayed, parallel_config
from numpy.random import Generator, default_rng
from numpy.typing import NDArray

from benchmarks import noise, tables, tuning, workloads
from benchmarks.markdown import table, verdict
from benchmarks.tables import Split
from benchmarks.tuning import HINGE_START, OURS, PEERS, Metric

Scores = NDArray[np.float64]
Spoiler = Callable[[Split, Generator], Split]

PROCESSES = 2
# The most training rows of a table. It trades the run's length against the size of the sets.
ROWS = 1000
# Descending, so that a tie goes to the stronger penalty. Fits at small λ take most of the time.
LAMS = (1e-1, 1e-2, 1e-3)
LONG_LAMS = (*LAMS, 1e-4)
KINDS: dict[str, Spoiler] = {
    "20% flipped": noise.uniform,
    "10% flipped, far from the boundary": noise.far,
    "5% flipped and scaled by 10": noise.outliers,
}


def measure(
    methods: Sequence[str],
    splits: Sequence[Split],
    lams: Sequence[float] = LAMS,
    metric: Metric = tuning.accuracy,
) -> Scores:
    """Tuned test scores of shape (seeds, methods), from one split for each seed."""
    jobs = (
        delayed(tuning.tuned)(method, data, lams, metric, seed)
        for seed, data in enumerate(splits)
        for method in methods
    )
    return np.reshape(Parallel()(jobs), (len(splits), len(methods)))


def spoiled(
    folder: Path, name: str, spoil: Spoiler, seeds: int, rows: int | None = ROWS
) -> list[Split]:
    """A table, split, standardised and then spoiled, once for each seed."""
    X, y = tables.load(folder, name)
    splits = (tables.split(X, y, seed, rows).standardised() for seed in range(seeds))
    return [spoil(data, default_rng(seed)) for seed, data in enumerate(splits)]


def _by_method(methods: Sequence[str], scores: Scores) -> dict[str, float]:
    return dict(zip(methods, scores.mean(axis=0), strict=True))


def binary(folder: Path, seeds: int) -> None:
    methods = [*OURS, HINGE_START, *PEERS]
    cases = {"clean": noise.clean, **KINDS, "30% of the smaller class flipped": noise.one_class}
    rows = {
        case: np.mean(
            [measure(methods, spoiled(folder, n, spoil, seeds)) for n in tables.BINARY], 0
        )
        for case, spoil in cases.items()
    }
    table(f"Two classes: mean accuracy over {', '.join(tables.BINARY)}", methods, rows)
    means = {case: _by_method(methods, scores) for case, scores in rows.items()}
    for loss in OURS:
        leads = {case: mean[loss] - max(map(mean.get, PEERS)) for case, mean in means.items()}
        lead = leads["clean"]
        verdict(f"{loss}, clean: within 0.3 of the best peer", lead, lead >= -0.3)
        for case in KINDS:
            change = means[case][loss] - means["clean"][loss]
            verdict(f"{loss}, {case}: within 1 of its clean score", change, change >= -1)
            verdict(f"{loss}, {case}: ahead of every peer", leads[case], leads[case] > 0)


def multiclass(folder: Path, seeds: int) -> None:
    methods, spoil = [*OURS, *PEERS], partial(noise.uniform, share=0.3)
    rows = {n: measure(methods, spoiled(folder, n, spoil, seeds)) for n in tables.MULTICLASS}
    rows["mean"] = np.mean(list(rows.values()), axis=0)
    table("Many classes, 30% wrong labels: accuracy", methods, rows)
    mean = _by_method(methods, rows["mean"])
    for loss in OURS:
        lead = mean[loss] - mean["LogisticRegression"]
        verdict(f"{loss}: 2 ahead of multinomial logistic regression", lead, lead >= 2)


def long_servedio(folder: Path, seeds: int) -> None:
    methods = [*OURS, HINGE_START, "LogisticRegression", "LinearSVC"]
    chosen, fixed = {}, {}
    for share in (0.1, 0.2, 0.3):
        splits = []
        for rng in map(default_rng, range(seeds)):
            data = Split(*tables.long_servedio(4000, rng), *tables.long_servedio(4000, rng))
            splits.append(noise.uniform(data, rng, share))
        chosen[f"{share:.0%} flipped, λ chosen"] = measure(methods, splits, LONG_LAMS)
        for lam in LONG_LAMS:
            fixed[f"{share:.0%} flipped, λ = {lam:g}"] = measure(methods, splits, [lam])
    table("Long and Servedio's problem, 4,000 rows: accuracy", methods, chosen | fixed)
    for case, scores in chosen.items():
        for loss in OURS:
            lead = _by_method(methods, scores)[loss] - 99
            verdict(f"{loss}, {case}: 99%", lead, lead >= 0)


def music(folder: Path, seeds: int) -> None:
    methods, lams = [*OURS, *PEERS], (1.0, 1e-1, 1e-2)
    data = tables.music(folder, "crowd")
    title = f"Music genres, crowd labels: accuracy on the one split's {len(data.y_test)} test songs"
    scores = measure(methods, [data], lams)
    table(title, methods, {"crowd labels": scores})
    error = 1.96 * np.sqrt(scores * (100 - scores) / len(data.y_test)).max()
    print(f"The binomial 95% interval of each score is within ±{error:.1f} points.", flush=True)


def imdb(folder: Path, seeds: int) -> None:
    methods = [*OURS, HINGE_START, "LogisticRegression", "LinearSVC"]
    X, signs, _ = workloads.imdb()
    data = noise.uniform(tables.split(X, (signs > 0).astype(np.intp), 0), default_rng(0))
    rows = {"20% flipped": measure(methods, [data], (1e-4, 1e-5))}
    table(f"IMDB reviews, {len(data.y):,} × {X.shape[1]:,}, one split: accuracy", methods, rows)


def auc(folder: Path, seeds: int) -> None:
    methods, rows = ["auc", "logistic"], {}
    for name in tables.IMBALANCED:
        splits = spoiled(folder, name, noise.clean, seeds, rows=None)
        scores = measure(methods, splits, LONG_LAMS, tuning.auc)
        rows[name] = np.column_stack([scores, scores[:, 0] - scores[:, 1]])
    table("Clean, imbalanced tables: AUC in percent", [*methods, "difference"], rows)


SECTIONS = {run.__name__: run for run in (binary, multiclass, long_servedio, music, imdb, auc)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="the folder of the public data sets")
    parser.add_argument("--only", nargs="+", choices=SECTIONS, default=list(SECTIONS))
    parser.add_argument("--seeds", type=int, default=5)
    args = parser.parse_args()
    if args.seeds < 1:
        parser.error("--seeds must be at least 1")
    if not args.folder.is_dir():
        parser.error(f"{args.folder} is not a folder")
    print(f"Seeds: {args.seeds}. Each ± is a 95% interval over them.")
    print(f"Tables with spoiled labels train on at most {ROWS:,} rows.", flush=True)
    with parallel_config("loky", n_jobs=PROCESSES, inner_max_num_threads=1):
        for name in args.only:
            start = perf_counter()
            SECTIONS[name](args.folder, args.seeds)
            print(f"\n({name} took {perf_counter() - start:.0f} s)", flush=True)


if __name__ == "__main__":
    main()
