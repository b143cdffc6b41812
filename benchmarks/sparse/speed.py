"""Paths and single fits against the peers, each at its loosest tolerance that is close enough."""

import os
import subprocess
import sys
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
from quasisecant import Trainer, _core
from quasisecant._trainer.fit import fit
from quasisecant._trainer.penalty import Penalty
from quasisecant._trainer.settings import Settings
from quasisecant._trainer.training_set import TrainingSet
from scipy import sparse

from benchmarks.sparse import peers, problems
from benchmarks.sparse.peers import Floats
from benchmarks.store import BUILDS, Record
from benchmarks.timing import least_seconds

GAP = 1e-4
TOLERANCES = 1e-2, 1e-3, 1e-4, 1e-5, 1e-6, 1e-7
# A path has 50 values of λ down to a hundredth of the first. A single fit takes a tenth.
SHARES, SINGLE = np.geomspace(1, 0.01, 50), np.array([0.1])
# A peer that takes this many times as long as the fastest on a single fit walks no path,
# unless it is made for paths.
HOPELESS = 8
ADELIE = "adelie==1.1.52"


def path(loss: str, X: Any, y: Any, lams: Floats, tol: float) -> Floats:
    """Each λ starts from the last, and keeps its copy of the columns in use."""
    data = replace(TrainingSet.of(X, y, None, None), paths=defaultdict(_core.Path))
    base = replace(Settings.of(Trainer(tol=tol), loss, 1.0), penalty=Penalty(1.0))
    models = (fit(data, replace(base, lam=lam)).model for lam in lams)
    return np.array([np.append(each.new_coef(), each.intercept) for each in models])


def single(X: Any, y: Any, lams: Floats, tol: float) -> Floats:
    model = Trainer("logistic", lams[0], l1_ratio=1, tol=tol).fit(X, y)
    return np.append(model.coef_, model.intercept_)[None]


def objectives(models: Floats, X: Any, y: Any, lams: Floats) -> Floats:
    margins = (2 * y - 1)[:, None] * (X @ models[:, :-1].T + models[:, -1])
    return np.logaddexp(0, -margins).mean(axis=0) + lams * np.abs(models[:, :-1]).sum(axis=1)


def ours(solver: peers.Solver, X: Any, y: Any, lams: Floats, tol: float) -> tuple[float, Floats]:
    return least_seconds(partial(solver, X, y, lams, tol), 1), solver(X, y, lams, tol)


def remote(python: Path, stored: Path, _: Any, __: Any, lams: Floats, tol: float) -> Any:
    answer = stored.with_name("answer.npz")
    words = [peers.__file__, stored, answer, tol, *lams]
    # NumPy's threads would spin against its own.
    alone = os.environ | {"OPENBLAS_NUM_THREADS": "1"}
    subprocess.run([python, "-P", *map(str, words)], check=True, capture_output=True, env=alone)
    with np.load(answer) as found:
        return float(found["seconds"]), found["models"]


def seconds_to_gap(run: Callable[..., Any], X: Any, y: Any, lams: Floats, best: Floats) -> float:
    for tol in TOLERANCES:
        seconds, models = run(X, y, lams, tol)
        if len(models) == len(lams) and (objectives(models, X, y, lams) <= (1 + GAP) * best).all():
            return seconds
        if seconds > 5:
            break
    return np.inf


def _python_with_adelie() -> Path:
    """adelie needs NumPy 1, so it has an environment of its own."""
    subprocess.run([sys.executable, "-m", "venv", BUILDS / "adelie"], check=True)
    python = BUILDS / "adelie" / "bin" / "python"
    subprocess.run([python, "-m", "pip", "install", "--quiet", ADELIE, "numpy<2"], check=True)
    return python


def races(folder: Path) -> Iterator[Record]:
    sets = {
        "Prostate, 102 × 12,600": partial(problems.wide, folder, "prostate"),
        "Dense 50,000 × 1,000": problems.tall,
        "IMDB words": problems.imdb,
    }
    python = _python_with_adelie()
    for name, load in sets.items():
        with TemporaryDirectory() as scratch:
            for record in _race(*load(), python, Path(scratch, "problem.npz")):
                yield {"data": name, **record}


def _race(X: Any, y: Any, python: Path, stored: Path) -> Iterator[Record]:
    rivals = {
        solver.__name__: partial(peers.timed, solver)
        for solver in (peers.skglm, peers.glum, peers.liblinear)
    }
    if X.shape[1] > 10_000:  # glum's Hessian would be dense.
        del rivals["glum"]
    parts = {"x": X.data, "j": X.indices, "i": X.indptr} if sparse.issparse(X) else {"X": X}
    np.savez(stored, y=y, **parts)
    rivals["adelie"] = partial(remote, python, stored)
    first = np.abs(X.T @ (y - y.mean())).max() / len(y)
    tasks = ("one λ", SINGLE, single), ("path", SHARES, partial(path, "logistic"))
    for task, factors, solver in tasks:
        lams = first * factors
        best = objectives(path("logistic", X, y, lams, 1e-9), X, y, lams)
        own = seconds_to_gap(partial(ours, solver), X, y, lams, best)
        theirs = {peer: seconds_to_gap(run, X, y, lams, best) for peer, run in rivals.items()}
        for name, seconds in ({"logistic": own} | theirs).items():
            yield {"task": task, "solver": name, "seconds": seconds}
        limit = HOPELESS * min(theirs.values())
        rivals = {p: run for p, run in rivals.items() if theirs[p] <= limit or p == "adelie"}
    for loss in "smoothed_01", "ramp":
        seconds = least_seconds(partial(path, loss, X, y, first * SHARES, GAP), 1)
        yield {"task": "path", "solver": loss, "seconds": seconds}
