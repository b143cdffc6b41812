"""Paths and single fits against the peers, each at its loosest tolerance that is close enough."""

import os
import subprocess
import sys
from argparse import Namespace
from collections import defaultdict
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
from quasisecant import Trainer, TrainerCV, _core
from quasisecant._trainer.fit import fit
from quasisecant._trainer.penalty import Penalty
from quasisecant._trainer.settings import Settings
from quasisecant._trainer.training_set import TrainingSet
from scipy import sparse

from benchmarks.sparse import peers, problems
from benchmarks.sparse.peers import Floats
from benchmarks.timing import least_seconds

GAP = 1e-4
TOLERANCES = 1e-2, 1e-3, 1e-4, 1e-5, 1e-6, 1e-7
# A path has 50 values of λ down to a hundredth of the first. A single fit takes a tenth.
SHARES, SINGLE = np.geomspace(1, 0.01, 50), np.array([0.1])
# A peer that takes this many times as long as the fastest on a single fit walks no path,
# unless it is made for paths.
HOPELESS = 8


def path(loss: str, X: Any, y: Any, lams: Floats, tol: float) -> Floats:
    """What `TrainerCV` does on one fold, without its scoring."""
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


def remote(python: str, stored: Path, _: Any, __: Any, lams: Floats, tol: float) -> Any:
    answer = stored.with_name("answer.npz")
    words = [peers.__file__, stored, answer, tol, *lams]
    alone = os.environ | {
        "OPENBLAS_NUM_THREADS": "1"
    }  # NumPy's threads would spin against its own.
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


def race(args: Namespace) -> None:
    sets = {
        "prostate": partial(problems.wide, args.folder, "prostate"),
        "Dense 50,000 × 1,000": problems.tall,
        "IMDB": problems.imdb,
    }
    for name, load in sets.items():
        with TemporaryDirectory() as scratch:
            _race(name, *load(), args.adelie, Path(scratch, "problem.npz"))


def _race(name: str, X: Any, y: Any, adelie: str | None, stored: Path) -> None:
    rivals = {
        each.__name__: partial(peers.timed, each)
        for each in (peers.skglm, peers.glum, peers.liblinear)
    }
    if X.shape[1] > 10_000:  # Its Hessian would be dense.
        del rivals["glum"]
    if adelie:
        parts = {"x": X.data, "j": X.indices, "i": X.indptr} if sparse.issparse(X) else {"X": X}
        np.savez(stored, y=y, **parts)
        rivals["adelie"] = partial(remote, adelie, stored)
    first = np.abs(X.T @ (y - y.mean())).max() / len(y)
    for title, shares, solver in (
        ("one λ", SINGLE, single),
        ("path", SHARES, partial(path, "logistic")),
    ):
        lams = first * shares
        best = objectives(path("logistic", X, y, lams, 1e-9), X, y, lams)
        own = seconds_to_gap(partial(ours, solver), X, y, lams, best)
        theirs = {peer: seconds_to_gap(run, X, y, lams, best) for peer, run in rivals.items()}
        fastest = min(theirs.values())
        others = ", ".join(f"{peer} {seconds:.3f}" for peer, seconds in theirs.items())
        print(f"{name}, {title}: {own:.3f} s, {fastest / own:.1f}× ({others})", flush=True)
        hopeless = {peer for peer in rivals if theirs[peer] > HOPELESS * fastest} - {"adelie"}
        rivals = {peer: run for peer, run in rivals.items() if peer not in hopeless}
    for loss in "ramp", "smoothed_01":
        own = least_seconds(partial(path, loss, X, y, lams, GAP), 1)
        print(f"{name}, path of {loss}: {own:.3f} s, {own / fastest:.1f} of the peer's", flush=True)


def memory(_: Namespace) -> None:
    """In a new process each, so that freed pages hide nothing."""
    for work in "fit", "search":
        subprocess.run([sys.executable, "-m", __name__, work], check=True)


def _kilobytes(field: str) -> int:
    lines = Path("/proc/self/status").read_text().splitlines()
    return next(int(line.split()[1]) for line in lines if line.startswith(field))


if __name__ == "__main__":
    X, y = problems.tall()
    model = {"fit": Trainer("ramp", 2e-3, l1_ratio=1), "search": TrainerCV("logistic", l1_ratio=1)}
    Path("/proc/self/clear_refs").write_text("5")  # It resets the peak.
    before = _kilobytes("VmRSS")
    model[sys.argv[1]].fit(X, y)
    share = 1024 * (_kilobytes("VmHWM") - before) / X.nbytes
    print(f"{model[sys.argv[1]]}: {share:.2f} of X beyond the inputs")
