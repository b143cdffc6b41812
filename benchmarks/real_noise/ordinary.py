"""`Relabeler` beside `TrainerCV("logistic")` on ordinary tables, where it should do no harm."""

import warnings
from pathlib import Path

import numpy as np
from joblib import Parallel, delayed
from numpy.typing import NDArray
from quasisecant import Relabeler, TrainerCV
from scipy import sparse
from sklearn.metrics import average_precision_score

from benchmarks import large_tables, tables
from benchmarks.markdown import table

NAMES = "credit", "bank", "adult", "mammography", "flights"
FLIGHTS, FLIPPED = 20_000, 0.05
COLUMNS = ["Logistic", "Ours", "Flipped: logistic", "Ours", "AP: logistic", "Ours"]


def load(folder: Path, name: str) -> tables.Table:
    """Raw numbers, and a 0/1 column for each level of the categories that have under 200."""
    if name in tables.FILES:
        return tables.load(folder, name)
    import pandas as pd

    frame = large_tables.shuffled(folder, name).iloc[: FLIGHTS if name == "flights" else None]
    cells = frame.drop(columns="target")
    others = cells.select_dtypes(exclude="number")
    X = pd.get_dummies(
        cells.drop(columns=[name for name in others if others[name].nunique() >= 200])
    )
    X = X.astype(float).fillna(X.median())
    return X.to_numpy(float), np.unique(frame["target"], return_inverse=True)[1]


def figures(data: tables.Split, seed: int) -> NDArray[np.float64]:
    """Each model's accuracy from clean labels and from flipped ones, and its AP on the flips."""
    flipped = np.random.default_rng(seed).random(len(data.y)) < FLIPPED
    with warnings.catch_warnings(action="ignore", category=UserWarning):
        models = [
            model.fit(data.X, y)
            for y in (data.y, data.y ^ flipped)
            for model in (TrainerCV("logistic", n_jobs=1), Relabeler(n_jobs=1))
        ]
    precisions = [average_precision_score(flipped, model.suspicion_) for model in models[2:]]
    return 100 * np.array(
        [*(model.score(data.X_test, data.y_test) for model in models), *precisions]
    )


def forms(raw: tables.Split) -> dict[str, tables.Split]:
    dense = {"raw": raw, "scaled": raw.standardised()}
    return dense | {
        f"{form}, sparse": data._replace(X=sparse.csr_array(data.X)) for form, data in dense.items()
    }


def ordinary(folder: Path, draws: int) -> None:
    rows = {}
    for name in NAMES:
        X, y = load(folder, name)
        splits = [forms(tables.split(X, y, seed)) for seed in range(draws)]
        for form in splits[0]:
            jobs = (delayed(figures)(each[form], seed) for seed, each in enumerate(splits))
            rows[f"{name}, {form}"] = np.mean(Parallel()(jobs), axis=0, keepdims=True)
    table("Ordinary tables: accuracy, and AP with 5% of the labels flipped", COLUMNS, rows)
