"""Paired tests of the paper's claims. Each difference is positive where its claim holds."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
from quasisecant import losses
from scipy import stats

from benchmarks.datasets import tables
from benchmarks.datasets.tables import Split
from benchmarks.paper import runs
from benchmarks.paper.runs import FINE_LAMS, FOLDS, LOSSES, SETS, TEST, TRAIN, Array
from benchmarks.store import Record

# Nadeau and Bengio's term for folds that share training rows: test rows over training rows.
OVERLAP = 1 / (FOLDS - 1)
NOISY = "liver", "diabetes"
CONVEX = np.array([losses.get(loss).convex for loss in LOSSES])

# A claim, what is compared, and the mean difference with the half-width of its interval.
Test = tuple[str, str, tuple[float, float]]


def paired(differences: Array, overlap: float = OVERLAP) -> tuple[float, float]:
    """The mean over the folds, and the half-width of its 95% interval."""
    count = len(differences)
    error = differences.std(ddof=1) * np.sqrt(1 / count + overlap)
    return differences.mean(), stats.t.ppf(0.975, count - 1) * error


def _nested(splits: list[Split], names: tuple[str, ...] = LOSSES) -> Array:
    """The results at the λ that folds of the training rows choose."""
    choices = runs.over(splits, runs.inner_choice, names=names)
    return runs.at(runs.over(splits, runs.sweep, names=names), choices)


def _on_accuracy(name: str, splits: list[Split]) -> Iterator[Test]:
    results = _nested(splits)
    leads = results[:, ~CONVEX].mean(axis=1) - results[:, CONVEX].mean(axis=1)
    yield "Non-convex losses fit the training rows better", "convex", paired(leads[:, TRAIN])
    yield "They score better on test rows", "convex", paired(leads[:, TEST])
    scores = dict(zip(LOSSES, results[..., TEST].T, strict=True))
    for other in LOSSES[1:] if name in NOISY else ():
        lead = scores["smoothed_01"] - scores[other]
        yield "`smoothed_01` does best on liver and diabetes", other, paired(lead)
    few = _nested(list(runs.thinned(splits, 0.25)), ("smoothed_01", "hinge"))[..., TEST]
    growth = scores["smoothed_01"] - scores["hinge"] - (few[:, 0] - few[:, 1])
    yield "Its lead over `hinge` grows with the sample", "a quarter of the rows", paired(growth)


def _on_sensitivity(splits: list[Split]) -> Iterator[Test]:
    for raw in False, True:
        spread = runs.over(splits, runs.sweep, lams=FINE_LAMS, raw=raw)[..., TEST].std(axis=2)
        for place, other in enumerate(LOSSES[1:], 1):
            against = other + ", raw" * raw
            yield (
                "Its accuracy varies less with λ",
                against,
                paired(spread[:, place] - spread[:, 0]),
            )


def _on_time(folder: Path, name: str) -> Iterator[Test]:
    """These claims are about the very fits, and not about new data, so folds may overlap."""
    by_fold = runs.milliseconds(tables.load(folder, name), "classic")
    times = dict(zip(LOSSES, by_fold.T, strict=True))
    for other in ("ramp", "normalized_sigmoid") if name != "vote" else ():
        lead = times[other] - times["smoothed_01"]
        yield "It is the fastest non-convex loss, except on vote", other, paired(lead, 0)
    square = times.pop("square")
    runner_up = min(times, key=lambda loss: times[loss].mean())
    yield "`square` is the fastest of all", runner_up, paired(times[runner_up] - square, 0)


def claims(folder: Path) -> Iterator[Record]:
    for name in SETS:
        splits = runs.splits_of(folder, name)
        tests = *_on_accuracy(name, splits), *_on_sensitivity(splits), *_on_time(folder, name)
        for claim, against, (mean, half_width) in tests:
            case = {"claim": claim, "data": name, "against": against}
            yield case | {"difference": mean, "half width": half_width}
