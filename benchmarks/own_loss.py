"""Losses written in NumPy against the built-in ones that they copy, on 1M × 100.

Run it with `python -m benchmarks own_loss`. Each fit of a twin includes its compilation.
"""

import argparse
from functools import partial

import numpy as np
from numpy.typing import NDArray
from quasisecant import Trainer, losses
from scipy.special import expit

from benchmarks import workloads
from benchmarks.timing import hardware, interleaved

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


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=workloads.ROWS)
    parser.add_argument("--rounds", type=int, default=7)
    args = parser.parse_args()
    X, y, lam = workloads.dense(args.rows)
    objectives = {}

    def fit(name: str, is_twin: bool) -> None:
        # A class that is new each time has no table to reuse.
        loss = type("Fresh", (TWINS[name],), {})() if is_twin else name
        objectives[is_twin] = Trainer(loss, lam).fit(X, y).objective_

    print(f"{hardware()}\n\n| Loss | Built in, s | Twin, s | Ratio | Objectives differ by |")
    print("|---|--:|--:|--:|--:|")
    for name in TWINS:
        tasks = {is_twin: partial(fit, name, is_twin) for is_twin in (False, True)}
        built_in, twin = interleaved(tasks, args.rounds).values()
        apart = abs(objectives[True] / objectives[False] - 1)
        print(f"| `{name}` | {built_in:.3f} | {twin:.3f} | {twin / built_in:.2f} | {apart:.0e} |")


if __name__ == "__main__":
    main()
