"""Copies of a row, and folds that keep them together so that a label cannot confirm itself."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from quasisecant._fitting.model import LinearModel


def patterns(X: Any, origin: NDArray[np.float64], threads: int) -> NDArray[np.intp]:
    """A number for each row of a checked X, which it shares with its copies."""
    direction = np.random.default_rng(0).standard_normal((1, X.shape[1]))
    projection = LinearModel(direction, -direction @ origin, np.empty(0), False).scores(X, threads)
    # Copies have one projection, up to the last bits, which depend on the order of the sums.
    return np.unique(projection.view(np.int64) >> 12, return_inverse=True)[1]


def deal(units: NDArray[np.intp], strata: NDArray[Any], count: int, seed: int) -> NDArray[np.intp]:
    """Each row's fold. Units are dealt in turn, stratum by stratum and the largest first."""
    _, first, unit, sizes = np.unique(units, True, True, True)
    order = np.lexsort((np.random.default_rng(seed).random(len(first)), -sizes, strata[first]))
    return np.asarray((np.argsort(order) % count)[unit])
