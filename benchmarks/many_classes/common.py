"""What the sections share: a share of a problem's rows, and a line of a table."""

import numpy as np

from benchmarks.embeddings import Problem


def share(problem: Problem, scale: float) -> Problem:
    """A random share of the rows, since a file's may be sorted by class."""
    X, y, lam = problem
    if scale == 1:
        return problem
    kept = np.random.default_rng(0).permutation(len(y))[: round(scale * len(y))]
    return X[kept], y[kept], lam


def line(*cells: str) -> None:
    print(f"| {' | '.join(cells)} |", flush=True)


def yes_no(met: bool) -> str:
    return "yes" if met else "no"
