"""Scores over seeds as Markdown tables, and verdicts on targets."""

from collections.abc import Mapping, Sequence

import numpy as np
from numpy.typing import NDArray
from scipy import stats


def interval(values: NDArray[np.float64]) -> str:
    """The mean and, given several values, the half-width of Student's 95% interval."""
    if len(values) == 1:
        return f"{values[0]:.1f}"
    return f"{values.mean():.1f} ± {stats.t.ppf(0.975, len(values) - 1) * stats.sem(values):.1f}"


def table(title: str, columns: Sequence[str], rows: Mapping[str, NDArray[np.float64]]) -> None:
    """Print one line for each array of shape (seeds, columns)."""
    lines = [["", *columns], ["---"] * (len(columns) + 1)]
    lines += [[name, *map(interval, scores.T)] for name, scores in rows.items()]
    body = "\n".join(f"| {' | '.join(line)} |" for line in lines)
    print(f"\n## {title}\n\n{body}\n", flush=True)


def verdict(target: str, lead: float, met: bool) -> None:
    print(f"- {target}: {'met' if met else 'MISSED'} ({lead:+.2f} points)", flush=True)
