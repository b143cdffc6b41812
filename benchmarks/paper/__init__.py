"""The tables, figures and claims of Zhao, Mammadov and Yearwood (2010), measured again.

docs/explanations/paper.md gives the method.
"""

from collections.abc import Iterator
from itertools import product
from pathlib import Path

from benchmarks.datasets import tables
from benchmarks.paper import published, runs
from benchmarks.paper.differences import claims
from benchmarks.paper.runs import FINE_LAMS, LOSSES, SETS, SOLVERS, TEST, TRAIN
from benchmarks.store import Record

__all__ = ["accuracy", "claims", "curves", "times"]

# The sets and losses of the paper's Figures 8 to 10.
CURVES = ("liver", "smoothed_01"), ("liver", "ramp"), ("australian", "smoothed_01")
# Each way to repeat Table II: its name, its solver, and whether the columns stay raw.
SOURCES = ("classic", "classic", False), ("default", "auto", False), ("default, raw", "auto", True)


def accuracy(folder: Path) -> Iterator[Record]:
    """Table II, with λ picked on the test folds, as the paper appears to."""
    for name in SETS:
        splits, by_source = runs.splits_of(folder, name), {"paper": published.ACCURACY[name]}
        for source, solver, raw in SOURCES:
            sweeps = runs.over(splits, runs.sweep, solver=solver, raw=raw)
            by_source[source] = runs.at(sweeps, runs.picked_on_test(sweeps)).mean(axis=0)
        for source, by_loss in by_source.items():
            for loss, scores in zip(LOSSES, by_loss, strict=True):
                case = {"data": name, "source": source, "loss": loss}
                yield case | {"training": scores[TRAIN], "test": scores[TEST]}


def curves(folder: Path) -> Iterator[Record]:
    """Accuracy along the finer list of λ, under two scalings, as the paper names none."""
    for scaling, (name, loss) in product(("standardised", "raw"), CURVES):
        options = {"names": [loss], "lams": FINE_LAMS, "raw": scaling == "raw"}
        sweeps = runs.over(runs.splits_of(folder, name), runs.sweep, **options)
        for lam, scores in zip(FINE_LAMS, sweeps[:, 0].mean(axis=0), strict=True):
            case = {"scaling": scaling, "data": name, "loss": loss, "lam": lam}
            yield case | {"training": scores[TRAIN], "test": scores[TEST]}


def times(folder: Path) -> Iterator[Record]:
    """Table III."""
    for solver, name in product(SOLVERS, SETS):
        means = runs.milliseconds(tables.load(folder, name), solver).mean(axis=0)
        yield {"solver": solver, "data": name, **dict(zip(LOSSES, means, strict=True))}
