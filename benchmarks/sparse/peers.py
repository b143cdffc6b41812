"""Other solvers of L1 logistic regression. As a script, it serves adelie in its own environment."""

import sys
from collections.abc import Callable
from functools import partial
from time import perf_counter
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

Floats = NDArray[np.float64]
# Takes X by columns, y, the values of λ and a tolerance. Gives a row of weights and the intercept
# for each λ.
Solver = Callable[[Any, Any, Floats, float], Floats]


def adelie(X: Any, y: Any, lams: Floats, tol: float, threads: int) -> Floats:
    import adelie as ad

    matrix = (ad.matrix.sparse if sparse.issparse(X) else ad.matrix.dense)(X, n_threads=threads)
    state = ad.grpnet(
        matrix,
        ad.glm.binomial(y.astype(float)),
        lmda_path=lams,
        early_exit=False,
        progress_bar=False,
        tol=tol,
        irls_tol=tol,
        n_threads=threads,
    )
    return np.column_stack([state.betas.toarray(), state.intercepts])


def _warm(model: Any, X: Any, y: Any, lams: Floats) -> Floats:
    fits = (model.set_params(alpha=lam).fit(X, y) for lam in lams)
    return np.array([np.append(each.coef_, each.intercept_) for each in fits])


def skglm(X: Any, y: Any, lams: Floats, tol: float) -> Floats:
    from skglm import SparseLogisticRegression

    return _warm(SparseLogisticRegression(tol=tol, max_iter=200, warm_start=True), X, y, lams)


def glum(X: Any, y: Any, lams: Floats, tol: float) -> Floats:
    from glum import GeneralizedLinearRegressor

    model = GeneralizedLinearRegressor(
        family="binomial", l1_ratio=1, alpha=list(lams), alpha_search=True, gradient_tol=tol
    ).fit(X, y)
    return np.column_stack([model.coef_path_, model.intercept_path_])


def liblinear(X: Any, y: Any, lams: Floats, tol: float) -> Floats:
    """It penalises the intercept, less so the larger its column is."""
    from sklearn.svm._base import _fit_liblinear

    def fit(lam: float) -> Floats:
        C = 1 / (lam * len(y))
        coef, intercept, _ = _fit_liblinear(X, y, C, True, 100, None, "l1", False, 0, 1000, tol, 0)
        return np.append(coef, intercept)

    return np.array([fit(lam) for lam in lams])


def timed(solver: Solver, X: Any, y: Any, lams: Floats, tol: float) -> tuple[float, Floats]:
    """The least seconds of a few calls after a small one, with X in the solver's own order."""
    if solver is not liblinear:
        X = sparse.csc_matrix(X) if sparse.issparse(X) else np.asfortranarray(X)
    if solver is skglm:
        solver(X, y, lams[:1], 1.0)  # It compiles on first use.
    times: list[float] = []
    while len(times) < 3 and sum(times) < 1:
        start, models = perf_counter(), solver(X, y, lams, tol)
        times.append(perf_counter() - start)
    return min(times), models


if __name__ == "__main__":
    given = np.load(sys.argv[1])
    rows = given["X"] if "X" in given else sparse.csr_matrix((given["x"], given["j"], given["i"]))
    problem = rows, given["y"], np.array(sys.argv[4:], float), float(sys.argv[3])
    runs = [timed(partial(adelie, threads=count), *problem) for count in (1, 2)]
    seconds, found = min(runs, key=lambda run: run[0])
    np.savez(sys.argv[2], seconds=seconds, models=found)
