"""Seeded classes whose labels go wrong in known ways."""

import numpy as np


def blobs(rows=900, classes=3, columns=6, spread=2.5, seed=0):
    """Gaussian classes. Their centres do not depend on the seed."""
    centres = spread * np.random.default_rng(99).standard_normal((classes, columns)) / 2
    rng = np.random.default_rng(seed)
    truth = rng.integers(classes, size=rows)
    return centres[truth] + rng.standard_normal((rows, columns)), truth


def redrawn(truth, share, seed=0):
    """A share of the labels is moved to another class, at random."""
    rng, classes = np.random.default_rng(seed + 1000), truth.max() + 1
    others = (truth + rng.integers(1, classes, len(truth))) % classes
    return np.where(rng.random(len(truth)) < share, others, truth)


def by_rule(X, truth):
    """One side of class 0, two thirds of it, is labelled 1. The features predict this error."""
    side = X[:, 0] > np.quantile(X[truth == 0, 0], 1 / 3)
    return np.where((truth == 0) & side, 1, truth)


def only(truth, rows):
    """The true classes of these rows, and NaN elsewhere."""
    verified = np.full(len(truth), np.nan)
    verified[rows] = truth[rows]
    return verified
