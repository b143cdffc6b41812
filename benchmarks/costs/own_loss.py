"""Losses written in NumPy against the built-in ones that they copy."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from quasisecant import Trainer, losses
from scipy.special import expit

from benchmarks.datasets import workloads
from benchmarks.store import Record
from benchmarks.timing import interleaved

Floats = NDArray[np.float64]


class Ramp(losses.Loss):
    def value(self, t: Floats) -> Floats:
        return np.clip(1 - t, 0, 2)

    def subgradient(self, t: Floats) -> Floats:
        return np.where(abs(t) < 1, -1.0, 0.0)


class Logistic(losses.Loss):
    def value(self, t: Floats) -> Floats:
        return np.logaddexp(0, -t)

    def subgradient(self, t: Floats) -> Floats:
        return -expit(-t)


class NormalizedSigmoid(losses.Loss):
    def value(self, t: Floats) -> Floats:
        return 1 - np.tanh(t)

    def subgradient(self, t: Floats) -> Floats:
        return np.tanh(t) ** 2 - 1


TWINS = {"ramp": Ramp, "logistic": Logistic, "normalized_sigmoid": NormalizedSigmoid}


def own_losses(_: Path) -> Iterator[Record]:
    X, y, lam = workloads.dense()

    def fit(name: str, is_twin: bool) -> None:
        # A class that is new each time has to be compiled, which counts towards its time.
        Trainer(type("Fresh", (TWINS[name],), {})() if is_twin else name, lam).fit(X, y)

    ratios = []
    for name in TWINS:
        seconds = interleaved({twin: partial(fit, name, twin) for twin in (False, True)}, 7)
        ratios.append(seconds[True] / seconds[False])
    measure = "Time of a loss in NumPy over its built-in twin's, the worst of three"
    yield {"measure": measure, "value": max(ratios)}
