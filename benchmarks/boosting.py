"""`train` at its defaults against gradient boosting, on clean and dirty tables.

Run it with `python -m benchmarks boosting DATA_FOLDER`, after installing the `bench` group.
Figures are percentages on clean test rows.
"""

import argparse
import subprocess
import sys
import warnings
from pathlib import Path
from tempfile import TemporaryDirectory
from time import perf_counter
from typing import Any

import lightgbm
import numpy as np
import pandas as pd
from numpy.random import Generator
from quasisecant import train
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.metrics import average_precision_score, roc_auc_score
from sklearn.model_selection import cross_val_predict, train_test_split

from benchmarks import large_tables, noise, robustness, tables
from benchmarks.markdown import table
from benchmarks.timing import hardware

NAMES = "credit", "bank", "adult", "mammography", "flights"
FLIGHTS = 30_000
# Each condition's share of flipped labels, and of rows whose numbers are 1,000 times too large.
CONDITIONS = {
    "Clean": (0, 0),
    "20% flipped": (0.2, 0),
    "5% flipped, 1% in the wrong units": (0.05, 0.01),
}
# HistGradientBoosting takes no more levels than this.
LEVELS = 255


def load(folder: Path, name: str) -> pd.DataFrame:
    if name in tables.FILES:
        path, options = tables.FILES[name]
        frame = pd.read_csv(folder / path, **options)
        frame.columns = [*map(str, frame.columns[:-1]), "target"]
    else:
        frame = large_tables.shuffled(folder, name.removeprefix("all "))
        frame = frame.iloc[: FLIGHTS if name == "flights" else None]
    return frame.assign(target=np.unique(frame["target"], return_inverse=True)[1]).reset_index(
        drop=True
    )


def spoiled(frame: pd.DataFrame, flipped: float, scaled: float, rng: Generator) -> pd.DataFrame:
    numbers = frame.drop(columns="target").select_dtypes("number")
    factors = np.where(rng.random(len(frame)) < scaled, 1000.0, 1.0)
    return frame.assign(
        **numbers.mul(factors, axis=0),
        target=frame["target"].to_numpy() ^ (rng.random(len(frame)) < flipped),
    )


def for_trees(*frames: pd.DataFrame) -> list[pd.DataFrame]:
    """With dates as numbers, and the commonest levels of the first frame as categories."""
    found = [frame.drop(columns="target") for frame in frames]
    for name, cells in frames[0].drop(columns="target").select_dtypes(exclude="number").items():
        levels = cells.value_counts().index[:LEVELS]
        for each in found:
            if cells.dtype.kind == "M":
                each[name] = each[name].astype("int64")
            else:
                each[name] = pd.Categorical(each[name].where(each[name].isin(levels)), levels)
    return found


def histogram_boosting() -> Any:
    return HistGradientBoostingClassifier(max_iter=1000, early_stopping=True, random_state=0)


def light_boosting(X: pd.DataFrame, y: Any) -> Any:
    X, X_stop, y, y_stop = train_test_split(X, y, test_size=0.1, stratify=y, random_state=0)
    model = lightgbm.LGBMClassifier(n_estimators=1000, verbose=-1)
    return model.fit(
        X, y, eval_set=[(X_stop, y_stop)], callbacks=[lightgbm.early_stopping(20, verbose=False)]
    )


def aucs(frame: pd.DataFrame, condition: str, seed: int) -> list[float]:
    """Ours, straight lines with `logistic`, the two peers, and our seconds."""
    rows, test = train_test_split(frame, test_size=0.2, stratify=frame["target"], random_state=seed)
    rows = spoiled(rows, *CONDITIONS[condition], np.random.default_rng(seed))
    start, ours = perf_counter(), train(rows, "target")
    seconds, straight = perf_counter() - start, train(rows, "target", loss="logistic", curves=False)
    X, X_test = for_trees(rows, test)
    peers = histogram_boosting().fit(X, rows["target"]), light_boosting(X, rows["target"])
    chances = [each.predict_proba(test) for each in (ours, straight)] + [
        each.predict_proba(X_test) for each in peers
    ]
    return [*(100 * roc_auc_score(test["target"], each[:, 1]) for each in chances), seconds]


def ranking(folder: Path, splits: int, names: tuple[str, ...] = NAMES) -> None:
    frames = {name: load(folder, name) for name in names}
    for condition in CONDITIONS:
        rows = {
            name: np.mean(
                [aucs(frame, condition, seed) for seed in range(splits)], 0, keepdims=True
            )
            for name, frame in frames.items()
        }
        columns = [
            "`train`",
            "Straight `logistic`",
            "HistGradientBoosting",
            "LightGBM",
            "`train`, s",
        ]
        table(f"{condition}: AUC", columns, rows | {"Mean": np.mean(list(rows.values()), axis=0)})


def all_flights(folder: Path, _: int) -> None:
    ranking(folder, 1, ("all flights",))


def injected(folder: Path, splits: int) -> None:
    def accuracies(data: tables.Split) -> list[float]:
        rows, test = (pd.DataFrame(X).add_prefix("x") for X in (data.X, data.X_test))
        models = (
            train(rows.assign(y=data.y), "y", **options)
            for options in ({}, {"loss": "ramp", "curves": False})
        )
        return [100 * model.score(test, data.y_test) for model in models]

    rows = {
        case: np.mean(
            [
                accuracies(each)
                for name in tables.BINARY
                for each in robustness.spoiled(folder, name, spoil, splits)
            ],
            0,
            keepdims=True,
        )
        for case, spoil in {"clean": noise.clean, **robustness.KINDS}.items()
    }
    table("Injected noise: accuracy", ["`train`", "`--loss ramp --no-curves`"], rows)


def audit(folder: Path, splits: int) -> None:
    from cleanlab.rank import get_label_quality_scores

    def precisions(frame: pd.DataFrame, seed: int) -> list[float]:
        rows = spoiled(frame, 0.05, 0, np.random.default_rng(seed))
        with TemporaryDirectory() as scratch:
            rows.to_parquet(data := Path(scratch, "data.parquet"))
            words = ["audit", str(data), "--target=target", "-o", ranked := f"{scratch}/out.csv"]
            subprocess.run(
                [sys.executable, "-m", "quasisecant", *words], check=True, capture_output=True
            )
            ours = pd.read_csv(ranked).sort_values("row")["suspicion"]
        chances = cross_val_predict(
            histogram_boosting(), *for_trees(rows), rows["target"], method="predict_proba"
        )
        theirs = -get_label_quality_scores(rows["target"].to_numpy(), chances)
        return [
            100 * average_precision_score(rows["target"] != frame["target"], each)
            for each in (ours, theirs)
        ]

    rows = {
        name: np.mean(
            [precisions(load(folder, name), seed) for seed in range(splits)], 0, keepdims=True
        )
        for name in NAMES
    }
    table(
        "Finding 5% flips: average precision",
        ["`audit`", "cleanlab over boosting"],
        rows | {"Mean": np.mean(list(rows.values()), axis=0)},
    )


SECTIONS = {run.__name__: run for run in (ranking, all_flights, injected, audit)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="the folder of the public data sets")
    parser.add_argument("--only", nargs="+", choices=SECTIONS, default=list(SECTIONS))
    parser.add_argument("--splits", type=int, default=5)
    args = parser.parse_args()
    warnings.simplefilter("ignore")  # Test rows have levels and values that training never saw.
    print(hardware(), flush=True)
    for name in args.only:
        SECTIONS[name](args.folder, args.splits)


if __name__ == "__main__":
    main()
