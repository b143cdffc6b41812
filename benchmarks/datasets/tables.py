"""Small public tables as arrays, how they are split, and Long and Servedio's problem."""

from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sklearn import datasets
from sklearn.model_selection import train_test_split
from sklearn.preprocessing import StandardScaler

Labels = NDArray[np.intp]
Table = tuple[NDArray[np.float64], Labels]

BINARY = ["diabetes", "heart", "australian", "vote", "breast_cancer", "bank", "adult"]
MULTICLASS = ["iris", "wine", "digits", "wine_quality"]
IMBALANCED = ["mammography", "bank", "adult"]
PAPER = "liver", "diabetes", "heart", "australian", "vote"
HELD_OUT = 0.3
# Each file's path and `read_csv` options. The label is the last column.
FILES: dict[str, tuple[str, dict[str, Any]]] = {
    **{name: (f"paper/{name}.csv", {}) for name in PAPER},
    "bank": ("tables/bank.csv", {"sep": ";"}),
    "adult": ("tables/adult-train.csv", {"header": None}),
    "credit": ("tables/credit.csv.gz", {"index_col": "ID"}),
    "mammography": ("tables/mammography.csv", {"header": None}),
    "wine_quality": ("tables/winequality-red.csv", {"sep": ";"}),
}


class Split(NamedTuple):
    """Training and test rows, with the classes numbered from 0."""

    X: Any
    y: Labels
    X_test: Any
    y_test: Labels

    def standardised(self) -> "Split":
        scaler = StandardScaler().fit(self.X)
        return self._replace(X=scaler.transform(self.X), X_test=scaler.transform(self.X_test))


def load(folder: Path, name: str) -> Table:
    """One of `FILES`, with a 0/1 column for each category, or a set that scikit-learn ships."""
    if name not in FILES:
        X, y = getattr(datasets, f"load_{name}")(return_X_y=True)
        return X, y
    path, options = FILES[name]
    frame = pd.read_csv(folder / path, **options)
    cells, labels = frame.iloc[:, :-1], frame.iloc[:, -1]
    cells = 1.0 * (cells == "y") - (cells == "n") if name == "vote" else pd.get_dummies(cells)
    return np.ascontiguousarray(cells, float), np.unique(labels, return_inverse=True)[1]


def split(X: Any, y: Labels, seed: int, rows: int | None = None) -> Split:
    """A stratified split. Rows beyond the first `rows` for training are held out too."""
    size = min(int((1 - HELD_OUT) * len(y)), rows or len(y))
    X, X_test, y, y_test = train_test_split(X, y, train_size=size, stratify=y, random_state=seed)
    return Split(X, y, X_test, y_test)


def long_servedio(rows: int, rng: np.random.Generator) -> Table:
    """21 features of ±1 whose sum gives the label, yet on which flips defeat convex losses."""
    first = rng.permuted(np.tile(np.arange(11) < 5, (rows, 1)), axis=1)
    last = rng.permuted(np.tile(np.arange(10) < 6, (rows, 1)), axis=1)
    agrees = np.hstack([first, last])
    agrees[0::4] = True
    agrees[1::4] = np.arange(21) < 11
    y = rng.integers(2, size=rows)
    return np.where(agrees, 1.0, -1.0) * (2 * y - 1)[:, None], y
