"""The problems of the sparse benchmarks. Labels are 0 and 1."""

from pathlib import Path
from typing import Any

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray
from sklearn.feature_extraction.text import TfidfVectorizer

from benchmarks.datasets import workloads

Problem = tuple[Any, NDArray[Any]]
CORRELATION = 0.5
NOISES = "clean", "10% flipped far from the boundary", "5% outliers"


def correlated(rows: int, columns: int, rng: Generator) -> NDArray[np.float64]:
    """Unit normal columns, correlated 0.5^|i − j|."""
    X = rng.standard_normal((rows, columns))
    for block in np.array_split(X, 1 + rows // 1000):
        for j in range(1, columns):
            block[:, j] = CORRELATION * block[:, j - 1] + np.sqrt(1 - CORRELATION**2) * block[:, j]
    return X


def wide(folder: Path, name: str) -> Problem:
    """Gene expression, standardised."""
    data = np.load(folder / "wide" / f"{name}.npz")
    X = data["X"].astype(np.float64)
    X = (X - X.mean(axis=0)) / np.where(X.std(axis=0) > 0, X.std(axis=0), 1)
    return np.ascontiguousarray(X), np.unique(data["y"], return_inverse=True)[1]


def tall(rows: int = 50_000, columns: int = 1000) -> Problem:
    """A logistic model in 50 of the columns."""
    rng = np.random.default_rng(0)
    X, w = correlated(rows, columns, rng), np.zeros(columns)
    w[rng.choice(columns, 50, replace=False)] = 0.5 * rng.standard_normal(50)
    return X, (X @ w + rng.logistic(size=rows) > 0).astype(int)


def imdb() -> Problem:
    """TF-IDF of the words that occur in five reviews."""
    reviews = workloads.imdb_reviews()
    X = TfidfVectorizer(min_df=5).fit_transform(reviews["text"])
    X.sort_indices()
    return X, (reviews["label"].to_numpy() > 0).astype(int)


def few_that_matter(noise: str, seed: int) -> tuple[Problem, Problem, Problem]:
    """400 training and 400 validation rows with that noise, and 5,000 clean test rows.

    Ten of 1,000 columns decide the label, with a little overlap.
    """
    rng, w = np.random.default_rng(seed), np.zeros(1000)
    w[rng.choice(1000, 10, replace=False)] = rng.choice([-1, 1], 10)

    def draw(rows: int, kind: str) -> Problem:
        X = correlated(rows, 1000, rng)
        scores = X @ w
        y = (scores + 0.5 * rng.standard_normal(rows) > 0).astype(int)
        if kind == NOISES[1]:
            y[rng.choice(np.argsort(-np.abs(scores))[: rows // 5], rows // 10, replace=False)] ^= 1
        elif kind == NOISES[2]:
            y[: rows // 20] ^= 1
            X[: rows // 20] *= 10
        return X, y

    return draw(400, noise), draw(400, noise), draw(5000, NOISES[0])
