"""`minimize` on twenty small problems, and against BFGS and L-BFGS on ten large ones.

Run it with `python -m benchmarks nonsmooth`.
"""

import argparse
from collections.abc import Callable
from contextlib import suppress
from math import inf
from time import perf_counter

import numpy as np
from quasisecant import minimize

from benchmarks.nonsmooth import peers
from benchmarks.nonsmooth.large import haarala
from benchmarks.nonsmooth.problems import PROBLEMS, SOLVERS, Evaluation, Problem, Vector
from benchmarks.resources import header

# A problem is solved at this error.
GAP = 1e-4
# The whole matrix of more unknowns takes over a tenth of a second a step.
MOST_FOR_BFGS = 5000
REPEATS = 3

Method = Callable[[Callable[[Vector], Evaluation], Vector], object]
METHODS: dict[str, Method] = {
    "`minimize`": lambda f, x: minimize(f, x, jac=True, maxiter=10**9),
    "BFGS": lambda f, x: peers.descend(f, x, peers.Bfgs()),
    "L-BFGS": lambda f, x: peers.descend(f, x, peers.Lbfgs(rescales=True)),
    "L-BFGS, scaled once": lambda f, x: peers.descend(f, x, peers.Lbfgs(rescales=False)),
}


class RaceIsOverError(Exception):
    """Ends a method from within its function."""


def seconds_to_gap(method: Method, problem: Problem, limit: float) -> float:
    """The time until it first evaluates a point within the gap, or infinity."""
    seconds, start = inf, perf_counter()

    def watched(x: Vector) -> Evaluation:
        nonlocal seconds
        value, subgradient = problem.evaluate(x)
        if value - problem.optimum <= GAP * (1 + abs(problem.optimum)):
            seconds = perf_counter() - start
        if seconds < inf or perf_counter() - start > limit:
            raise RaceIsOverError
        return value, subgradient

    with suppress(RaceIsOverError), np.errstate(all="ignore"):
        method(watched, np.array(problem.x0))
    return seconds


def race(n: int, limit: float) -> None:
    methods = {name: run for name, run in METHODS.items() if name != "BFGS" or n <= MOST_FOR_BFGS}
    header(f"Seconds to {GAP:g}, n = {n:,}", *methods)
    for problem in haarala(n):
        cells = []
        for method in methods.values():
            seconds = seconds_to_gap(method, problem, limit)
            for _ in range((REPEATS - 1) * (seconds < limit / 10)):
                seconds = min(seconds, seconds_to_gap(method, problem, limit))
            cells.append(f"{seconds:.4f}" if seconds < inf else "unsolved")
        print(f"| {problem.name} | {' | '.join(cells)} |", flush=True)


def accuracy() -> None:
    header("Problem", "n", *(f"`{s}` {what}" for s in SOLVERS for what in ("evaluations", "error")))
    for problem in PROBLEMS:
        results = (minimize(problem.evaluate, problem.x0, jac=True, solver=s) for s in SOLVERS)
        cells = (f"{result.nfev:,} | {problem.error(result.fun):.0e}" for result in results)
        print(f"| {problem.name} | {np.size(problem.x0)} | {' | '.join(cells)} |")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sizes", nargs="*", type=int, default=[1000, 10_000])
    parser.add_argument("--limit", type=float, default=10.0, help="the most seconds for a run")
    args = parser.parse_args()
    accuracy()
    for n in args.sizes:
        race(n, args.limit)


if __name__ == "__main__":
    main()
