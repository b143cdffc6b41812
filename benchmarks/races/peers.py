"""Other libraries' solvers, set to minimise mean loss + λ‖w‖², and a process to run one in.

With n rows, that is ½‖w‖² + C Σ loss at C = 1 / (2λn). Snap ML's `regularizer` is 1 / C.
Each peer gets X in the type and layout that it trains on before the clock
starts. Only the copy inside LinearSVC's `fit` cannot be left out.
"""

import multiprocessing
import os
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache, partial
from multiprocessing.connection import Connection
from pathlib import Path
from time import perf_counter
from typing import Any, NamedTuple

import joblib
import numpy as np
import rehline
import snapml
from liblinear import liblinearutil
from numpy.typing import NDArray
from scipy import sparse
from scipy.optimize import newton
from scipy.special import expit
from sklearn.linear_model import LogisticRegression
from sklearn.svm import LinearSVC

Array = NDArray[np.float64]
CORES = joblib.cpu_count()
# Peers that form a columns × columns matrix sit out above this width.
WIDE = 2000


class Setting(NamedTuple):
    tol: float
    scaling: float = 1.0
    max_iter: int = 100_000
    # The objective to stop at, for a peer that can watch it.
    goal: float = 0.0


class Fit(NamedTuple):
    """With many classes, `w` has a column and `b` an entry for each."""

    seconds: float
    w: Array
    b: float | Array


Solver = Callable[[Setting], Fit]


def timed(model: Any, X: Any, y: Array) -> Fit:
    """Time the whole `fit` of an estimator."""
    start = perf_counter()
    model.fit(X, y)
    seconds = perf_counter() - start
    if np.size(model.intercept_) > 2:
        return Fit(seconds, model.coef_.T.astype(float), model.intercept_.astype(float))
    return Fit(seconds, np.ravel(model.coef_).astype(float), float(np.ravel(model.intercept_)[0]))


def _snap(X: Any, y: Array, C: float, kind: Any, **options: Any) -> Solver:
    by_row = options.get("dual", True)
    if sparse.issparse(X):
        X = X.asformat("csr" if by_row else "csc").astype(np.float32)
    else:
        X = np.asarray(X, np.float32, order="C" if by_row else "F")
    make = partial(kind, regularizer=1 / C, fit_intercept=True, n_jobs=CORES, **options)

    def solve(s: Setting) -> Fit:
        fit = timed(make(tol=s.tol, intercept_scaling=s.scaling, max_iter=s.max_iter), X, y)
        if not by_row:
            # The primal solver fits an intercept but reports 0 (1.17.2): recover it off the clock.
            scores = (X @ fit.w.astype(np.float32)).astype(float)
            root = newton(
                lambda b: b / s.scaling**2 - C * y @ expit(-y * (scores + b)), 0.0, disp=False
            )
            return fit._replace(b=float(root))
        # Snap ML's `intercept_` is the weight of the constant column, not yet scaled.
        return fit._replace(b=fit.b * s.scaling)

    return solve


def _liblinear(X: Any, y: Array, C: float, options: str) -> Solver:
    if not sparse.issparse(X) and X.all():  # The same CSR matrix, several times sooner.
        n, d = X.shape
        columns = np.tile(np.arange(d, dtype=np.int32), n)
        X = sparse.csr_matrix((X.ravel(), columns, np.arange(n + 1) * d), (n, d))
    problem = liblinearutil.problem(y, sparse.csr_matrix(X, dtype=np.float64))

    def solve(s: Setting) -> Fit:
        # `set_bias` cannot go from one positive value straight to another.
        if problem.bias != s.scaling:
            problem.set_bias(-1)
            problem.set_bias(s.scaling)
        start = perf_counter()
        model = liblinearutil.train(problem, f"{options} -q -c {C} -e {s.tol} -B {s.scaling}")
        seconds = perf_counter() - start
        w = np.ctypeslib.as_array(model.w, (problem.n,)) * model.get_labels()[0]
        return Fit(seconds, w[:-1], w[-1] * s.scaling)

    return solve


def _rehline(X: Any, y: Array, C: float) -> Solver:
    @lru_cache(maxsize=1)
    def augmented(scaling: float) -> Any:
        parts = [X, np.full((len(y), 1), scaling)]
        return sparse.hstack(parts, format="csr") if sparse.issparse(X) else np.hstack(parts)

    def solve(s: Setting) -> Fit:
        model = rehline.plq_Ridge_Classifier(
            {"name": "svm"}, C=C, tol=s.tol, max_iter=s.max_iter, fit_intercept=False
        )
        seconds, w, _ = timed(model, augmented(s.scaling), y)
        return Fit(seconds, w[:-1], w[-1] * s.scaling)

    return solve


def _svc(X: Any, y: Array, C: float) -> Solver:
    X = X.astype(np.float64, copy=False)
    make = partial(LinearSVC, loss="hinge", C=C, random_state=0)
    return lambda s: timed(make(tol=s.tol, intercept_scaling=s.scaling, max_iter=s.max_iter), X, y)


def _logistic(X: Any, y: Array, C: float, solver: str) -> Solver:
    make = partial(LogisticRegression, C=C, solver=solver)
    return lambda s: timed(make(tol=s.tol, max_iter=s.max_iter), X, y)


@dataclass(frozen=True)
class Peer:
    name: str
    prepare: Callable[[Any, Array, float], Solver]
    loosest: float = 0.1
    penalises_intercept: bool = False


def logistic_regression(solver: str) -> Peer:
    return Peer(f"LogisticRegression {solver}", partial(_logistic, solver=solver), 1e-2)


def peers(loss: str, is_sparse: bool, columns: int) -> list[Peer]:
    """The peers that fit `loss`, the likely fastest first."""
    if loss == "hinge":
        return [
            Peer("Snap ML", partial(_snap, kind=snapml.SupportVectorMachine), 0.1, True),
            Peer("ReHLine", _rehline, 1e-3, True),
            Peer("liblinear-multicore", partial(_liblinear, options=f"-s 3 -m {CORES}"), 1.0, True),
            Peer("LinearSVC", _svc, 1.0, True),
        ]
    snap = partial(_snap, kind=snapml.LogisticRegression)
    leaders = [
        Peer("liblinear-multicore primal", partial(_liblinear, options=f"-s 0 -R -m {CORES}")),
        logistic_regression("lbfgs"),
        Peer("Snap ML dual", snap, 0.1, True),
    ]
    return [
        *(leaders if is_sparse else reversed(leaders)),
        logistic_regression("newton-cg"),
        Peer("liblinear-multicore dual", partial(_liblinear, options="-s 7"), 1.0, True),
        Peer("Snap ML primal", partial(snap, dual=False), 0.1, True),
        *[logistic_regression("newton-cholesky")] * (columns <= WIDE),
    ]


def _serve(peer: Peer, data: Path, pipe: Connection) -> None:
    warnings.simplefilter("ignore")
    os.dup2(os.open(os.devnull, os.O_WRONLY), 1)  # Standard output is for the records.
    X, y, lam = joblib.load(data)
    if sparse.issparse(X):  # Snap ML and LinearSVC take no other class or type of index.
        pattern = X.indices.astype(np.int32), X.indptr.astype(np.int32)
        X = sparse.csr_matrix((X.data, *pattern), X.shape)
    solve = peer.prepare(X, y, 1 / (2 * lam * len(y)))
    pipe.send("ready")
    while True:
        pipe.send(solve(pipe.recv()))


class Worker:
    """A peer in a process of its own, so that a slow fit can be cut short."""

    def __init__(self, peer: Peer, data: Path) -> None:
        # A fork after OpenMP has run can hang. The fork server has only run imports.
        context = multiprocessing.get_context("forkserver")
        # Each worker imports the main module again, which is quick once these are loaded.
        context.set_forkserver_preload([__name__, "benchmarks.runner"])
        self._pipe, theirs = context.Pipe()
        self._process = context.Process(target=_serve, args=(peer, data, theirs), daemon=True)
        self._process.start()
        theirs.close()
        self._pipe.recv()

    def fit(self, setting: Setting, limit: float | None = None) -> Fit | None:
        """The fit, or None after `limit` seconds, which also ends the worker."""
        self._pipe.send(setting)
        if self._pipe.poll(limit):
            fit: Fit = self._pipe.recv()
            return fit
        self.close()
        return None

    def close(self) -> None:
        self._process.kill()
        self._process.join()
