"""Ways to spoil the training rows of a split. The test rows stay clean."""

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray
from sklearn.linear_model import LogisticRegression

from benchmarks.datasets.tables import Split


def _mislabel(data: Split, rows: NDArray[np.intp], rng: Generator) -> Split:
    """Move each of these rows to one of the other classes, at random."""
    y, classes = data.y.copy(), data.y.max() + 1
    y[rows] = (y[rows] + rng.integers(1, classes, len(rows))) % classes
    return data._replace(y=y)


def _pick(rows: int, share: float, rng: Generator) -> NDArray[np.intp]:
    return rng.choice(rows, round(share * rows), replace=False)


def uniform(data: Split, rng: Generator, share: float = 0.2) -> Split:
    """A share of all labels is wrong."""
    return _mislabel(data, _pick(len(data.y), share, rng), rng)


def far(data: Split, rng: Generator, share: float = 0.1) -> Split:
    """A share of all labels is flipped, among the 30% of rows farthest from a clean boundary."""
    distance = np.abs(LogisticRegression(max_iter=1000).fit(*data[:2]).decision_function(data.X))
    farthest = np.argsort(-distance)[: round(0.3 * len(distance))]
    return _mislabel(data, farthest[_pick(len(farthest), share / 0.3, rng)], rng)


def outliers(data: Split, rng: Generator, share: float = 0.05) -> Split:
    """A share of the rows is flipped and scaled by 10."""
    X, rows = data.X.copy(), _pick(len(data.y), share, rng)
    X[rows] *= 10
    return _mislabel(data._replace(X=X), rows, rng)


def one_class(data: Split, rng: Generator, share: float = 0.3) -> Split:
    """A share of the smaller class is labelled as the larger."""
    rows = np.flatnonzero(data.y == np.bincount(data.y).argmin())
    return _mislabel(data, rows[_pick(len(rows), share, rng)], rng)
