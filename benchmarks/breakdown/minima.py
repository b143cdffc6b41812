"""How often a default fit ends as low as a descent from the clean rows' model does."""

from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import numpy as np
from quasisecant import Trainer

from benchmarks.breakdown.problems import GAUSSIANS, Case, drawn
from benchmarks.many_classes.common import line
from benchmarks.resources import header

LOSSES = "ramp", "smoothed_01"
# A fit has reached the reference's minimum if it ends within this fraction of it.
WITHIN = 0.02
# The loss has given way if its lower minimum loses this much test accuracy against the reference.
LOST = 0.05
MOST_ENTRIES = 1e8


class Outcome(NamedTuple):
    case: Case
    is_reached: bool
    is_reached_from_hinge: bool
    has_given_way: bool


GROUPS: dict[str, Callable[[Case], bool]] = {
    "All": lambda case: True,
    "Real tables": lambda case: case.source != GAUSSIANS,
    "Two Gaussians": lambda case: case.source == GAUSSIANS and case.classes == 2,
    "Ten Gaussians": lambda case: case.source == GAUSSIANS and case.classes == 10,
    "500 columns": lambda case: case.source == GAUSSIANS and case.columns == 500,
    "200,000 rows or more": lambda case: case.source == GAUSSIANS and case.rows >= 200_000,
    "5% or 10% wrong": lambda case: case.wrong <= 0.1,
    "25% or 30% wrong": lambda case: case.wrong >= 0.25,
}


def outcomes(case: Case, folder: Path) -> list[Outcome]:
    """One for each loss."""
    (X, y, *test), wrong = case.split(folder)
    found = []
    for loss in LOSSES:
        reference = Trainer(loss, case.lam, warm_start=True).fit(X[wrong:], y[wrong:]).fit(X, y)
        ours, papers = (Trainer(loss, case.lam, init=init).fit(X, y) for init in ("auto", "hinge"))
        limit = (1 + WITHIN) * reference.objective_
        is_lower = ours.objective_ < reference.objective_
        has_given_way = is_lower and ours.score(*test) < reference.score(*test) - LOST
        found.append(
            Outcome(case, ours.objective_ <= limit, papers.objective_ <= limit, has_given_way)
        )
    return found


def report(folder: Path, count: int, seed: int) -> None:
    cases = drawn(count, seed, MOST_ENTRIES)
    fits = [outcome for case in cases for outcome in outcomes(case, folder)]
    header("Problems", "Fits", "Reached, %", "From the hinge start, %", "The loss gives way, %")
    for name, belongs in GROUPS.items():
        if flags := [outcome[1:] for outcome in fits if belongs(outcome.case)]:
            line(name, str(len(flags)), *(f"{100 * mean:.1f}" for mean in np.mean(flags, axis=0)))
    for outcome in fits:
        if not outcome.is_reached:
            print("Missed:", outcome.case)
