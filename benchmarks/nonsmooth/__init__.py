"""`minimize` on twenty small problems, and against BFGS and L-BFGS on ten large ones."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from itertools import product
from math import inf
from pathlib import Path
from time import perf_counter

import numpy as np
from quasisecant import minimize

from benchmarks.nonsmooth import peers
from benchmarks.nonsmooth.haarala import haarala
from benchmarks.nonsmooth.problems import PROBLEMS, SOLVERS, Evaluation, Problem, Vector
from benchmarks.store import Record

# A problem is solved at this error.
GAP = 1e-4
# The whole matrix of more unknowns takes over a tenth of a second a step.
MOST_FOR_BFGS = 5000
REPEATS = 3
SIZES = 1000, 10_000
# The most seconds for a run.
LIMIT = 3.0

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


def large(_: Path) -> Iterator[Record]:
    for n in SIZES:
        methods = {
            name: run for name, run in METHODS.items() if name != "BFGS" or n <= MOST_FOR_BFGS
        }
        for problem, (name, method) in product(haarala(n), methods.items()):
            seconds = seconds_to_gap(method, problem, LIMIT)
            for _repeat in range((REPEATS - 1) * (seconds < LIMIT / 10)):
                seconds = min(seconds, seconds_to_gap(method, problem, LIMIT))
            yield {"n": n, "problem": problem.name, "method": name, "seconds": seconds}


def small(_: Path) -> Iterator[Record]:
    for problem, solver in product(PROBLEMS, SOLVERS):
        result = minimize(problem.evaluate, problem.x0, jac=True, solver=solver)
        outcome = {"evaluations": result.nfev, "error": problem.error(result.fun)}
        yield {"problem": problem.name, "solver": solver, **outcome}
