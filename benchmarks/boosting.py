"""`train` at its defaults against gradient boosting. Scores are percentages on clean test rows."""

import subprocess
import sys
from collections.abc import Iterator
from functools import partial
from itertools import chain, product
from pathlib import Path
from tempfile import TemporaryDirectory
from time import perf_counter
from typing import Any

import lightgbm
import numpy as np
import pandas as pd
from cleanlab.rank import get_label_quality_scores
from interpret.glassbox import ExplainableBoostingClassifier
from quasisecant import train
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.metrics import average_precision_score
from sklearn.model_selection import cross_val_predict, train_test_split

from benchmarks.datasets import frames
from benchmarks.parallel import in_parallel
from benchmarks.store import Record

SPLITS = 3
NAMES = "credit", "bank", "adult", "mammography", "shoppers", "hotels", "readmission", "flights"
# Each condition's share of flipped labels, and of rows whose numbers are 1,000 times too large.
CONDITIONS = {
    "Clean labels": (0, 0),
    "20% flipped": (0.2, 0),
    "5% flipped, 1% in wrong units": (0.05, 0.01),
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


def light_boosting(X: pd.DataFrame, y: Any, threads: int = 1) -> Any:
    X, X_stop, y, y_stop = train_test_split(X, y, test_size=0.1, stratify=y, random_state=0)
    model = lightgbm.LGBMClassifier(n_estimators=1000, n_jobs=threads, verbose=-1)
    return model.fit(
        X, y, eval_set=[(X_stop, y_stop)], callbacks=[lightgbm.early_stopping(20, verbose=False)]
    )


def _figures(folder: Path, name: str, condition: str, seed: int) -> list[Record]:
    rows, test = frames.split(frames.load(folder, name), seed)
    flipped, scaled = CONDITIONS[condition]
    rows = frames.spoiled(rows, flipped, scaled, np.random.default_rng(seed))
    X, X_test = for_trees(rows, test)
    fits = {
        "train": (partial(train, rows, "target"), test),
        "LightGBM": (partial(light_boosting, X, rows["target"]), X_test),
    }
    # EBM takes most of this benchmark's time, and an hour or more for one fit of a large table.
    if name not in frames.LARGE and not scaled:
        ebm = ExplainableBoostingClassifier(n_jobs=1)
        fits["EBM"] = partial(ebm.fit, X, rows["target"]), X_test
    records = []
    for method, (fit, new) in fits.items():
        start, model = perf_counter(), fit()
        seconds, auc = perf_counter() - start, frames.auc(test["target"], model.predict_proba(new))
        case = {"condition": condition, "data": name, "split": seed, "method": method}
        records.append(case | {"AUC": auc, "seconds": seconds})
    return records


def ranking(folder: Path) -> Iterator[Record]:
    calls = product([folder], NAMES, CONDITIONS, range(SPLITS))
    return chain.from_iterable(in_parallel(_figures, calls))


def many_classes(folder: Path) -> Iterator[Record]:
    for seed in range(SPLITS):
        rows, test = frames.split(frames.load(folder, "covertype"), seed)
        X, X_test = for_trees(rows, test)
        yield {
            "split": seed,
            "train": 100 * train(rows, "target").score(test, test["target"]),
            "LightGBM": 100 * light_boosting(X, rows["target"], -1).score(X_test, test["target"]),
        }


def _precisions(folder: Path, name: str, seed: int) -> Record:
    """The average precision with which `audit` and cleanlab rank 5% of flipped labels."""
    frame = frames.load(folder, name)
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
    is_wrong = rows["target"] != frame["target"]
    return {
        "data": name,
        "split": seed,
        "audit": 100 * average_precision_score(is_wrong, ours),
        "cleanlab": 100 * average_precision_score(is_wrong, theirs),
    }


def audit(folder: Path) -> Iterator[Record]:
    names = [name for name in NAMES if name not in frames.LARGE]
    return in_parallel(_precisions, product([folder], names, range(SPLITS)))
