"""Public tables and seeded synthetic data, as float64 features and ±1 labels."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import load_breast_cancer
from sklearn.preprocessing import scale

FOLDER = Path(__file__).resolve().parents[2] / "shared" / "data"
TABLES = ["liver", "diabetes", "heart", "australian", "vote", "breast_cancer"]


def _read(relative_path, **options):
    path = FOLDER / relative_path
    if not path.exists():
        pytest.skip(f"the public data set {path} is absent")
    return pd.read_csv(path, **options)


def _signs(labels):
    return np.where(labels == np.unique(labels)[1], 1.0, -1.0)


def table(name, *, standardised=False):
    """One of `TABLES`: the paper's five sets, and scikit-learn's breast cancer."""
    if name == "breast_cancer":
        X, labels = load_breast_cancer(return_X_y=True)
    else:
        cells = _read(f"paper/{name}.csv").to_numpy()
        X, labels = cells[:, :-1], cells[:, -1]
    if name == "vote":
        X = 1.0 * (X == "y") - (X == "n")
    X = np.ascontiguousarray(X, dtype=float)
    return scale(X) if standardised else X, _signs(labels)


def mammography():
    """11,183 rows, 2% of them positive."""
    frame = _read("tables/mammography.csv", header=None)
    return frame.iloc[:, :-1].to_numpy(), _signs(frame.iloc[:, -1].to_numpy())


def noisy(rows=200, columns=5, *, flipped=0.1, seed=0):
    """Gaussian features, labelled by a plane off the origin, with a share of labels flipped."""
    rng = np.random.default_rng(seed)
    X = rng.standard_normal((rows, columns))
    y = np.where(X @ rng.standard_normal(columns) > 0.2, 1.0, -1.0)
    return X, np.where(rng.random(rows) < flipped, -y, y)
