"""Public tables and seeded synthetic data, as float64 features and ±1 labels."""

from functools import cache

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.datasets import load_breast_cancer, load_wine
from sklearn.preprocessing import scale

from tests.support import ROOT

FOLDER = ROOT.parent / "shared" / "data"
PUBLIC = ["liver", "diabetes", "heart", "australian", "vote"]


def _read(relative_path, **options):
    path = FOLDER / relative_path
    if not path.exists():
        pytest.skip(f"the public data set {path} is absent")
    return pd.read_csv(path, **options)


def _signs(labels):
    return np.where(labels == np.unique(labels)[1], 1.0, -1.0)


def _overlapping(rng, Z, positive_share, noise):
    """Labels from a noisy plane through Z."""
    scores = scale(scale(Z) @ rng.standard_normal(Z.shape[1])) + noise * rng.standard_normal(len(Z))
    return scores > np.quantile(scores, 1 - positive_share)


def _mixed_scales():
    """Skewed amounts over five decades, beside flags and small counts, as in credit data."""
    rng = np.random.default_rng(1)
    amounts = rng.lognormal(0, np.linspace(0.3, 2, 6), (500, 6)) * np.logspace(-2, 3, 6)
    X = np.c_[amounts, rng.random((500, 4)) < [0.5, 0.3, 0.1, 0.02], rng.poisson(2, (500, 2))]
    return X, _overlapping(rng, X, 0.45, noise=0.5)


def _ballots():
    """Correlated columns of ±1, with 0 for absent. Rows repeat, and the classes nearly separate."""
    rng = np.random.default_rng(2)
    party = rng.choice([-1, 1], 400, p=[0.6, 0.4])
    X = np.sign(np.outer(party, np.linspace(-1.6, 1.6, 14)) + rng.standard_normal((400, 14)))
    return X * (rng.random(X.shape) > 0.05), party * np.where(rng.random(400) < 0.02, -1, 1)


def _weak_signal():
    """Correlated whole numbers far from zero, whose classes mostly overlap, as in blood tests."""
    rng = np.random.default_rng(3)
    Z = rng.standard_normal((350, 6)) + rng.standard_normal((350, 1))
    X = np.round([90, 70, 30, 25, 40, 4] * np.exp([0.04, 0.2, 0.4, 0.3, 0.6, 0.6] * Z))
    return X, _overlapping(rng, X, 0.58, noise=1.5)


def rare_positives(rows=600):
    """Skewed columns, and 2% of the rows positive."""
    rng = np.random.default_rng(4)
    X = rng.gamma(2, size=(rows, 6))
    return X, _signs(_overlapping(rng, X, 0.02, noise=0.6))


def _wine():
    X, cultivar = load_wine(return_X_y=True)
    return X, cultivar == 1


# These need no files: scikit-learn's sets, and seeded ones with the traits of the public ones.
_BUILT_IN = {
    "breast_cancer": lambda: load_breast_cancer(return_X_y=True),
    "wine": _wine,
    "mixed_scales": _mixed_scales,
    "ballots": _ballots,
    "weak_signal": _weak_signal,
    "rare_positives": rare_positives,
}
TABLES = [*PUBLIC, *_BUILT_IN]


def table(name, *, standardised=False):
    """One of `TABLES`. A test that asks for one of the paper's `PUBLIC` sets skips without it."""
    if name in _BUILT_IN:
        X, labels = _BUILT_IN[name]()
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


@cache
def one_hot_table(rows, levels=2500, *, odds=-1.0, classes=2):
    """Sparse rows of two correlated numbers, a category with a long tail, and one nesting it."""
    rng = np.random.default_rng(0)
    level = (levels ** rng.random(rows)).astype(int) - 1
    first = rng.standard_normal(rows)
    numbers = np.column_stack([first, first + 0.1 * rng.standard_normal(rows)])
    categories = [sparse.csr_array(sparse.identity(levels))[level], np.eye(12)[level % 12]]
    X = sparse.hstack([sparse.csr_array(part) for part in (numbers, *categories)], format="csr")
    scores = X @ rng.normal(0, 0.5, (X.shape[1], classes)) + odds * np.arange(classes)
    return X, (scores + rng.gumbel(size=scores.shape)).argmax(axis=1)
