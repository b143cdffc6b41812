"""Losses with kinks on small problems of many classes, against another build of the package."""

import json
import os
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import joblib
from sklearn.datasets import load_digits
from sklearn.preprocessing import StandardScaler

from benchmarks import embeddings
from benchmarks.many_classes import one_fit
from benchmarks.many_classes.common import line, share, yes_no
from benchmarks.resources import header

# How many times as fast as the baseline a fit should be.
TARGET = 20.0


class Result(NamedTuple):
    seconds: float
    passes: float
    objective: float

    def cells(self) -> list[str]:
        return [f"{self.seconds:.3f}", f"{self.passes:.0f}", f"{self.objective:.6f}"]


def digits() -> embeddings.Problem:
    X, y = load_digits(return_X_y=True)
    return StandardScaler().fit_transform(X), y, 1e-3


def measure(data: Path, loss: str, build: Path | None) -> Result:
    """Fit in a fresh process, with the package in the folder `build`, or else the installed one."""
    environment = os.environ | ({"PYTHONPATH": str(build.resolve())} if build else {})
    command = [sys.executable, "-m", one_fit.__name__, str(data), loss]
    root = Path(__file__).parents[2]
    return Result(*json.loads(subprocess.check_output(command, env=environment, cwd=root)))


def report(folder: Path, scale: float, baseline: Path | None) -> None:
    theirs = ["Baseline, s", "Passes", "Objective", "Ratio", "Target", "Met"] if baseline else []
    header("Data", "Loss", "Ours, s", "Passes", "Objective", *theirs)
    for name, problem in {"labelme": embeddings.labelme(folder), "digits": digits()}.items():
        with TemporaryDirectory() as scratch:
            joblib.dump(share(problem, scale), data := Path(scratch) / "problem")
            for loss in ("hinge", "ramp"):
                ours = measure(data, loss, None)
                cells = ours.cells()
                if baseline:
                    old = measure(data, loss, baseline)
                    ratio = old.seconds / ours.seconds
                    cells += [*old.cells(), f"{ratio:.1f}×", f"{TARGET:g}×"]
                    cells.append(yes_no(ratio >= TARGET))
                line(name, f"`{loss}`", *cells)
