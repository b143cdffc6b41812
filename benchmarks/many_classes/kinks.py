"""Losses with kinks on small problems of many classes, against another build of the package."""

from pathlib import Path
from tempfile import TemporaryDirectory

import joblib
from sklearn.datasets import load_digits
from sklearn.preprocessing import StandardScaler

from benchmarks import embeddings
from benchmarks.builds import Result, measure
from benchmarks.many_classes.common import line, share, yes_no
from benchmarks.resources import header

# How many times as fast as the baseline a fit should be.
TARGET = 20.0


def columns(result: Result) -> list[str]:
    return [f"{result.seconds:.3f}", f"{result.passes:.0f}", f"{result.objective:.6f}"]


def digits() -> embeddings.Problem:
    X, y = load_digits(return_X_y=True)
    return StandardScaler().fit_transform(X), y, 1e-3


def report(folder: Path, scale: float, baseline: Path | None) -> None:
    theirs = ["Baseline, s", "Passes", "Objective", "Ratio", "Target", "Met"] if baseline else []
    header("Data", "Loss", "Ours, s", "Passes", "Objective", *theirs)
    for name, problem in {"labelme": embeddings.labelme(folder), "digits": digits()}.items():
        with TemporaryDirectory() as scratch:
            joblib.dump(share(problem, scale), data := Path(scratch) / "problem")
            for loss in ("hinge", "ramp"):
                ours = measure(data, loss, None)
                cells = columns(ours)
                if baseline:
                    old = measure(data, loss, baseline)
                    ratio = old.seconds / ours.seconds
                    cells += [*columns(old), f"{ratio:.1f}×", f"{TARGET:g}×"]
                    cells.append(yes_no(ratio >= TARGET))
                line(name, f"`{loss}`", *cells)
