"""The elastic-net objective by its definition, and its minimum by Clarabel."""

import numpy as np
from scipy import sparse
from scipy.special import logsumexp

from tests.support.cones import Program
from tests.support.reference import for_classes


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
    losses = for_classes(model.loss, max(2, len(coef)))(margins[rows])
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
    program, standard = Program(), sparse.csr_array((X - centre) / scale)
    Z = [program.variables(X.shape[1]) for _ in range(count)]
    b = program.variables(count)
    scores = [standard @ Z[k] + b[np.full(len(y), k)] for k in range(count)]
    if count > 1 or not model.fit_intercept:
        program.zero(sparse.csr_array(np.ones((1, count))) @ b if model.fit_intercept else b)
    if count == 1:
        _add_loss(program, model.loss, _times(2.0 * y - 1, scores[0]), len(y) * p)
    else:
        _add_loss(program, model.loss, _joint_margins(program, scores, y), len(y) * p)
    l1, l2 = (len(y) * model.lam * part * factors for part in (model.l1_ratio, 1 - model.l1_ratio))
    for z in Z:
        program.add_squares(l2 / scale**2, z)
        if (kinked := np.flatnonzero(l1)).size:
            size = program.variables(len(kinked))
            program.nonnegative(size - z[kinked], size + z[kinked])
            program.add_linear((l1 / scale)[kinked], size)
        if model.signs is not None and (signed := np.flatnonzero(model.signs)).size:
            program.nonnegative(_times(np.asarray(model.signs)[signed], z[signed]))
    if (solution := program.solve()) is None:
        return None
    coef = np.array([z @ solution for z in Z]) / scale
    if model.signs is not None:
        coef[coef * model.signs < 0] = 0
    intercept = b @ solution - coef @ centre if model.fit_intercept else np.zeros(count)
    return value(model, X, y, p, coef, intercept)


def _times(factors, expressions):
    return sparse.csr_array(sparse.diags(np.asarray(factors, float))) @ expressions


def _joint_margins(program, scores, y):
    """Variables t with Σ exp(f_k − f_y + t) ≤ 1 over the other classes k, for a falling loss."""
    stacked, rows = sparse.csr_array(sparse.vstack(scores)), np.arange(len(y))
    own, *others = (stacked[(y + i) % len(scores) * len(y) + rows] for i in range(len(scores)))
    margins = program.variables(len(y))
    program.exponentials_within_one([other - own + margins for other in others])
    return margins


def _add_loss(program, loss, margins, weights):
    """Each convex loss as the least cost of variables that the margins bound."""
    cost, one = program.variables(len(weights)), program.ones(len(weights))
    shortfall = one - margins
    match loss:
        case "hinge":
            program.nonnegative(cost, cost - shortfall)
        case "logistic":
            program.exponentials_within_one([-cost, -cost - margins])
        case "exponential":
            program.exponential(-margins, cost)
        case "smoothed_hinge":
            curved = program.variables(len(weights))
            program.nonnegative(cost, cost + curved - shortfall)
            program.add_squares(weights / 2, curved)
        case "squared_hinge":
            program.nonnegative(cost - shortfall)
        case "square":
            program.zero(cost - shortfall)
    (program.add_squares if loss.startswith("square") else program.add_linear)(weights, cost)
