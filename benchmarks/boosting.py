"""`train` at its defaults against gradient boosting, on clean and dirty tables.

Run it with `python -m benchmarks boosting DATA_FOLDER`, after installing the `bench` group.
Figures are percentages on clean test rows. EBM takes hours, and `--peers LightGBM` leaves it out.
"""

import argparse
import subprocess
import sys
import warnings
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from time import perf_counter
from typing import Any

import lightgbm
import numpy as np
import pandas as pd
from quasisecant import train
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.metrics import average_precision_score
from sklearn.model_selection import cross_val_predict, train_test_split

from benchmarks import frames, noise, robustness, tables
from benchmarks.markdown import table
from benchmarks.timing import hardware

NAMES = "credit", "bank", "adult", "mammography", "shoppers", "hotels", "readmission", "flights"
# Each condition's share of flipped labels, and of rows whose numbers are 1,000 times too large.
CONDITIONS = {
    "Clean": (0, 0),
    "20% flipped": (0.2, 0),
    "5% flipped, 1% in the wrong units": (0.05, 0.01),
}
# HistGradientBoosting takes no more levels than this.
LEVELS = 255


def for_trees(*parts: pd.DataFrame, levels: int | None = None) -> list[pd.DataFrame]:
    """With the first frame's levels as categories, or so many of its commonest."""
    found = [frame.drop(columns="target") for frame in parts]
    for name, cells in found[0].select_dtypes(exclude="number").items():
        kept = cells.value_counts().index[:levels]
        for each in found:
            each[name] = pd.Categorical(each[name].where(each[name].isin(kept)), kept)
    return [each.set_axis([f"x{i}" for i in range(each.shape[1])], axis=1) for each in found]


def explainable_boosting(X: pd.DataFrame, y: Any) -> Any:
    from interpret.glassbox import ExplainableBoostingClassifier

    return ExplainableBoostingClassifier(n_jobs=-1).fit(X, y)


def light_boosting(X: pd.DataFrame, y: Any) -> Any:
    X, X_stop, y, y_stop = train_test_split(X, y, test_size=0.1, stratify=y, random_state=0)
    model = lightgbm.LGBMClassifier(n_estimators=1000, verbose=-1)
    return model.fit(
        X, y, eval_set=[(X_stop, y_stop)], callbacks=[lightgbm.early_stopping(20, verbose=False)]
    )


PEERS = {"LightGBM": light_boosting, "EBM": explainable_boosting}


def figures(frame: pd.DataFrame, condition: str, seed: int, peers: list[str]) -> list[float]:
    """The AUC of `train`, of `train` without pairs and of each peer, and then their seconds."""
    rows, test = frames.split(frame, seed)
    rows = frames.spoiled(rows, *CONDITIONS[condition], np.random.default_rng(seed))
    X, X_test = for_trees(rows, test)
    fits = [(partial(train, rows, "target", pairs=most), test) for most in (None, 0)]
    fits += [(partial(PEERS[peer], X, rows["target"]), X_test) for peer in peers]
    aucs, seconds = [], []
    for fit, new in fits:
        start, model = perf_counter(), fit()
        seconds.append(perf_counter() - start)
        aucs.append(frames.auc(test["target"], model.predict_proba(new)))
    return aucs + seconds


def ranking(options: argparse.Namespace) -> None:
    methods = ["`train`", "`--pairs 0`", *options.peers]
    for condition in CONDITIONS:
        rows = {}
        for name in options.tables:
            frame, seeds = frames.load(options.folder, name), range(options.splits)
            by_split = [figures(frame, condition, seed, options.peers) for seed in seeds]
            rows[name] = np.mean(by_split, 0, keepdims=True)
        rows["Mean"] = np.mean(list(rows.values()), axis=0)
        table(f"{condition}: AUC", [*methods, *(f"{each}, s" for each in methods)], rows)


def many_classes(options: argparse.Namespace) -> None:
    def accuracies(rows: pd.DataFrame, test: pd.DataFrame) -> list[float]:
        ours = [train(rows, "target", pairs=most).score(test, test["target"]) for most in (None, 0)]
        X, X_test = for_trees(rows, test)
        return [*ours, light_boosting(X, rows["target"]).score(X_test, test["target"])]

    frame = frames.load(options.folder, "covertype")
    by_split = [accuracies(*frames.split(frame, seed)) for seed in range(options.splits)]
    table(
        "Accuracy", ["`train`", "`--pairs 0`", "LightGBM"], {"covertype": 100 * np.array(by_split)}
    )


def one_record(options: argparse.Namespace) -> None:
    rows, test = frames.split(frames.load(options.folder, "flights"), 0)
    model, seconds = train(rows, "target"), []
    for record in test[:1000].to_dict("records"):
        start, _ = perf_counter(), model.predict_proba([record])
        seconds.append(perf_counter() - start)
    print(f"\nOne flight, with {len(model[0].pairs)} pairs: {1000 * np.median(seconds):.2f} ms")


def injected(options: argparse.Namespace) -> None:
    def accuracies(data: tables.Split) -> list[float]:
        rows, test = (pd.DataFrame(X).add_prefix("x") for X in (data.X, data.X_test))
        models = (
            train(rows.assign(y=data.y), "y", **given)
            for given in ({}, {"loss": "ramp", "curves": False})
        )
        return [100 * model.score(test, data.y_test) for model in models]

    rows = {
        case: np.mean(
            [
                accuracies(each)
                for name in tables.BINARY
                for each in robustness.spoiled(options.folder, name, spoil, options.splits)
            ],
            0,
            keepdims=True,
        )
        for case, spoil in {"clean": noise.clean, **robustness.KINDS}.items()
    }
    table("Injected noise: accuracy", ["`train`", "`--loss ramp --no-curves`"], rows)


def audit(options: argparse.Namespace) -> None:
    from cleanlab.rank import get_label_quality_scores

    def precisions(frame: pd.DataFrame, seed: int) -> list[float]:
        rows = frames.spoiled(frame, 0.05, 0, np.random.default_rng(seed))
        with TemporaryDirectory() as scratch:
            rows.to_parquet(data := Path(scratch, "data.parquet"))
            words = ["audit", str(data), "--target=target", "-o", ranked := f"{scratch}/out.csv"]
            subprocess.run(
                [sys.executable, "-m", "quasisecant", *words], check=True, capture_output=True
            )
            ours = pd.read_csv(ranked).sort_values("row")["suspicion"]
        booster = HistGradientBoostingClassifier(max_iter=1000, early_stopping=True, random_state=0)
        chances = cross_val_predict(
            booster, *for_trees(rows, levels=LEVELS), rows["target"], method="predict_proba"
        )
        theirs = -get_label_quality_scores(rows["target"].to_numpy(), chances)
        return [
            100 * average_precision_score(rows["target"] != frame["target"], each)
            for each in (ours, theirs)
        ]

    rows = {
        name: np.mean(
            [precisions(frames.load(options.folder, name), s) for s in range(options.splits)],
            0,
            keepdims=True,
        )
        for name in options.tables
        if name not in frames.LARGE
    }
    table(
        "Finding 5% flips: average precision",
        ["`audit`", "cleanlab over boosting"],
        rows | {"Mean": np.mean(list(rows.values()), axis=0)},
    )


SECTIONS = {run.__name__: run for run in (ranking, many_classes, one_record, injected, audit)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="the folder of the public data sets")
    parser.add_argument("--only", nargs="+", choices=SECTIONS, default=list(SECTIONS))
    parser.add_argument("--splits", type=int, default=5)
    parser.add_argument("--tables", nargs="+", choices=NAMES, default=NAMES)
    parser.add_argument("--peers", nargs="+", choices=PEERS, default=list(PEERS))
    args = parser.parse_args()
    warnings.simplefilter("ignore")  # Test rows have levels and values that training never saw.
    print(hardware(), flush=True)
    for name in args.only:
        SECTIONS[name](args)


if __name__ == "__main__":
    main()
