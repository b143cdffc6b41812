"""The elastic-net objective by its definition, and its minimum by Clarabel, through CVXPY."""

import warnings

import cvxpy as cp
import numpy as np
from scipy import sparse
from scipy.special import logsumexp

from tests.support.reference import LOSSES

CONVEX = {
    "hinge": lambda t: cp.pos(1 - t),
    "logistic": lambda t: cp.logistic(-t),
    "squared_hinge": lambda t: cp.square(cp.pos(1 - t)),
    "smoothed_hinge": lambda t: cp.huber(cp.pos(1 - t), 1) / 2,
    "exponential": lambda t: cp.exp(-t),
    "square": lambda t: cp.square(1 - t),
}


def dense(X):
    return np.asarray(X.toarray() if sparse.issparse(X) else X, dtype=float)


def _factors(model, columns):
    return np.ones(columns) if model.penalty_factor is None else np.asarray(model.penalty_factor)


def value(model, X, y, weights=None, coef=None, intercept=None):
    """A `Trainer`'s objective, at its own weights or at these. Labels count from 0."""
    coef = model.coef_ if coef is None else coef
    scores = dense(X) @ coef.T + (model.intercept_ if intercept is None else intercept)
    if len(coef) == 1:
        margins = scores[:, 0] * (2 * y - 1)
    else:
        own = y[:, None] == np.arange(len(coef))
        margins = scores[own] - logsumexp(np.where(own, -np.inf, scores), axis=1)
    rows = slice(None) if weights is None else weights > 0
    losses = LOSSES[model.loss](margins[rows])
    terms = model.l1_ratio * np.abs(coef) + (1 - model.l1_ratio) * coef**2
    penalty = model.lam * np.sum(terms * _factors(model, X.shape[1]))
    return np.average(losses, weights=None if weights is None else weights[rows]) + penalty


def minimum(model, X, y, weights=None):
    """The objective of Clarabel's solution to a `Trainer`'s problem. None if it finds none."""
    p = np.ones(len(y)) if weights is None else weights
    X, y, p = dense(X)[p > 0], y[p > 0], p[p > 0] / p.sum()
    # The unknowns are the weights of standardised columns.
    centre = p @ X if model.fit_intercept else np.zeros(X.shape[1])
    scale = np.sqrt(p @ (X - centre) ** 2)
    scale[scale <= 1e-12 * np.abs(centre)] = 1
    classes, factors = y.max() + 1, _factors(model, X.shape[1])
    count = 1 if classes == 2 else classes
    Z, b = cp.Variable((X.shape[1], count)), cp.Variable((1, count))
    scores = (X - centre) / scale @ Z + np.ones((len(y), 1)) @ b
    limits = [cp.sum(b) == 0] * int(count > 1) + [b == 0] * (not model.fit_intercept)
    if model.signs is not None:
        limits.append(cp.multiply(np.c_[model.signs], Z) >= 0)
    if count == 1:
        loss = p @ CONVEX[model.loss](cp.multiply(2 * y - 1, scores[:, 0]))
    else:
        loss = 0
        for k in range(classes):
            own, others = scores[y == k], [j for j in range(classes) if j != k]
            margins = own[:, k] - cp.log_sum_exp(own[:, others], axis=1)
            loss += p[y == k] @ CONVEX[model.loss](margins)
    l1, l2 = (model.lam * share * factors for share in (model.l1_ratio, 1 - model.l1_ratio))
    penalty = cp.sum((l1 / scale) @ cp.abs(Z)) + cp.sum((l2 / scale**2) @ cp.square(Z))
    problem = cp.Problem(cp.Minimize(len(y) * (loss + penalty)), limits)
    with warnings.catch_warnings(action="ignore"):
        try:
            problem.solve(cp.CLARABEL, canon_backend=cp.SCIPY_CANON_BACKEND, max_step_fraction=0.9)
        except cp.SolverError:
            return None
    if problem.status not in cp.settings.SOLUTION_PRESENT or Z.value is None:
        return None
    coef = Z.value.T / scale
    if model.signs is not None:
        coef[coef * model.signs < 0] = 0
    intercept = b.value[0] - coef @ centre if model.fit_intercept else np.zeros(count)
    return value(model, X, y, p, coef, intercept)
