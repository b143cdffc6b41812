"""Plain NumPy losses and exact solvers that share no code with the package.

Two classes have the labels ±1, and the objective is Σ sᵢ V(tᵢ) / Σ sᵢ + λ‖w‖².
"""

from typing import NamedTuple

import clarabel
import numpy as np
from scipy import sparse
from scipy.special import expit, logsumexp


def _ramp(t, s=-1.0):
    return np.clip(1 - t, 0, 1 - s)


LOSSES = {
    "zero_one": lambda t: np.where(t <= 0, 1.0, 0.0),
    "square": lambda t: (1 - t) ** 2,
    "hinge": lambda t: np.maximum(0, 1 - t),
    "smoothed_hinge": lambda t: np.where(t <= 0, 0.5 - t, np.maximum(0, 1 - t) ** 2 / 2),
    "squared_hinge": lambda t: np.maximum(0, 1 - t) ** 2,
    "exponential": lambda t: np.exp(-t),
    "logistic": lambda t: np.logaddexp(0, -t),
    "piecewise_sigmoid": lambda t, theta=0.5, gamma=0.1: np.interp(
        t, [-1, 0, theta, 1], [1.2, 1.2 - gamma, gamma, 0]
    ),
    "psi": lambda t: np.where(t < 0, 2.0, np.maximum(0, 1 - t)),
    "ramp": _ramp,
    "symmetric_ramp": lambda t, s=-0.3: _ramp(t, s) + _ramp(-t, s) - (1 - s),
    "normalized_sigmoid": lambda t, k=1.0: 1 - np.tanh(k * t),
    "two_layer": lambda t: expit(-t) ** 2,
    "logistic_difference": lambda t, mu=1.0: np.logaddexp(0, -t) - np.logaddexp(0, -t - mu),
    "smoothed_01": lambda t: np.polyval([0.25, 0, -0.75, 0.5], np.clip(t, -1, 1)),
    "generalized_cross_entropy": lambda t, q=0.7: -np.expm1(-q * np.logaddexp(0, -t)) / q,
}

# The slope and curvature of each smooth convex loss.
DERIVATIVES = {
    "square": lambda t: (2 * (t - 1), np.full_like(t, 2)),
    "smoothed_hinge": lambda t: (np.clip(t - 1, -1, 0), 1.0 * ((t > 0) & (t < 1))),
    "squared_hinge": lambda t: (2 * np.minimum(t - 1, 0), 2.0 * (t < 1)),
    "exponential": lambda t: (-np.exp(-t), np.exp(-t)),
    "logistic": lambda t: (-expit(-t), expit(t) * expit(-t)),
}

CONVEX = ["hinge", *DERIVATIVES]
UNTRAINABLE = ["zero_one", "symmetric_ramp"]
NONCONVEX = [name for name in LOSSES if name not in CONVEX + UNTRAINABLE]


def for_classes(name, classes):
    """The loss of the joint margin under this name, as the manual states it."""
    edge, plain = -0.5 - np.log(classes - 1), LOSSES[name]
    if name in CONVEX or classes == 2:
        return plain
    if name == "logistic_difference":
        return lambda t: plain(t, mu=-edge)
    stretch = (1 - edge) / (1 if name == "psi" else 2)
    return lambda t: stretch * plain(1 + (t - 1) / stretch)


# Every solver here proves or estimates its own relative error, and fails above this.
ACCURACY = 1e-9


class Solution(NamedTuple):
    value: float
    w: np.ndarray
    b: float | np.ndarray


def shares(y, sample_weight=None):
    """The row weights, scaled to sum to 1."""
    weights = np.ones(len(y)) if sample_weight is None else np.asarray(sample_weight, float)
    return weights / weights.sum()


def objective(X, y, w, b, loss, lam, sample_weight=None, **params):
    p = shares(y, sample_weight)
    margins = y * (X @ w + b)
    return p[p > 0] @ LOSSES[loss](margins[p > 0], **params) + lam * w @ w


def attained(model, X, y, sample_weight=None):
    """The objective at a fitted model's coefficients, whatever the model itself reports."""
    w, b = model.coef_[0], model.intercept_[0]
    return objective(X, y, w, b, model.loss, model.lam_, sample_weight)


def optimum(X, y, loss, lam, sample_weight=None, fit_intercept=True):
    """The minimum of a convex objective with λ > 0."""
    problem = _Problem(X, y, lam, sample_weight, fit_intercept)
    z = problem.hinge(tilt=0.0) if loss == "hinge" else problem.newton(loss)
    return problem.solution(z, loss)


def concave_convex_step(X, y, w, b, lam, s=-1.0, sample_weight=None):
    """Minimise the convex bound on the ramp objective that touches it at (w, b).

    Ramp is max(0, 1 − t) − max(0, s − t). The bound swaps the second term for its tangent.
    """
    problem = _Problem(X, y, lam, sample_weight, True)
    capped = y * (X @ w + b) < s
    z = problem.hinge(tilt=1.0 * capped[shares(y, sample_weight) > 0])
    return problem.solution(z, "ramp", s=s)


def joint_objective(X, y, W, b, loss, lam, sample_weight=None):
    """The objective of many classes. Here y counts from 0, and W has a row for each class."""
    scores = X @ W.T + b
    own = y[:, None] == np.arange(len(W))
    margins = scores[own] - logsumexp(np.where(own, -np.inf, scores), axis=1)
    return shares(y, sample_weight) @ for_classes(loss, len(W))(margins) + lam * np.sum(W**2)


# Each loss as the least cost of slacks ξ ≥ 0 under Σ exp(f_k − f_y + offset − Σξ) ≤ 1, summed over
# the other classes k, which says t ≥ offset − Σξ. A slack is its (linear, quadratic) cost.
_SLACKS = {
    "hinge": (1, [(1, 0)]),
    "squared_hinge": (1, [(0, 1)]),
    "smoothed_hinge": (1, [(1, 0), (0, 0.5)]),
    "logistic": (0, [(1, 0)]),  # Here the sum takes in the row's own class too.
    "exponential": (0, []),  # Here the sum is the cost, and has no limit.
}


def joint_optimum(X, y, loss, lam, sample_weight=None, fit_intercept=True):
    """The minimum of `joint_objective` for a convex loss, by an exponential-cone programme."""
    p = shares(y, sample_weight)
    X, y, p = X[p > 0], y[p > 0], p[p > 0]
    (n, d), classes = X.shape, np.eye(y.max() + 1)
    offset, slacks = _SLACKS[loss]
    row, other = np.nonzero((classes[y] == 0) | (loss == "logistic"))
    contrasts, terms = classes[other] - classes[y[row]], len(row)
    # The unknowns are W, all intercepts but the last, the slacks, and a bound on each exp.
    model = (contrasts[:, :, None] * X[row, None, :]).reshape(terms, -1)
    weights = model.shape[1]
    model = np.c_[model, contrasts[:, :-1]] if fit_intercept else model
    owner = sparse.csr_array((np.ones(terms), (np.arange(terms), row)))
    first_slack, first_bound = model.shape[1], model.shape[1] + n * len(slacks)
    pick = sparse.identity(first_bound + terms, format="csr")
    bounds = pick[first_bound:]
    exponents = sparse.hstack([sparse.csr_array(model), *[-owner] * len(slacks)])
    exponents = exponents @ pick[:first_bound]
    triples = sparse.vstack([-exponents, 0 * bounds, -bounds], format="csr")
    rows = [triples[np.arange(3 * terms).reshape(3, -1).T.ravel()]]
    limits, cones = [np.tile([offset, 1, 0], terms)], [clarabel.ExponentialConeT()] * terms
    linear, quadratic = np.zeros((2, first_bound + terms))
    quadratic[:weights] = lam
    if slacks:
        rows += [owner.T @ bounds, -pick[first_slack:first_bound]]
        limits += [np.ones(n), np.zeros(n * len(slacks))]
        cones += [clarabel.NonnegativeConeT(n + n * len(slacks))]
        costs = np.kron(np.transpose(slacks), p)
        linear[first_slack:first_bound], quadratic[first_slack:first_bound] = costs
    else:
        linear[first_bound:] = p[row]
    rows, limits = sparse.vstack(rows), np.hstack(limits)
    # Long steps end too near the cones' boundary, and stall short of `ACCURACY`.
    result = _solve(2 * n * quadratic, n * linear, rows, limits, cones, step_fraction=0.8)
    W, b = np.reshape(result.x[:weights], (-1, d)), np.zeros(len(classes))
    b[: first_slack - weights] = result.x[weights:first_slack]
    value = joint_objective(X, y, W, b, loss, lam, p)
    assert abs(value - result.obj_val_dual / n) <= ACCURACY * value, result.status
    return Solution(value, W, b - b.mean())


def _solve(diagonal, linear, rows, limits, cones, step_fraction=0.99):
    """Minimise ½ Σ diagonalⱼ xⱼ² + linear·x, with limits − rows·x in the cones."""
    settings = clarabel.DefaultSettings()
    settings.verbose = False
    settings.max_threads = 1
    settings.max_step_fraction = step_fraction
    settings.tol_gap_abs = settings.tol_gap_rel = settings.tol_feas = 1e-13
    quadratic = sparse.diags(diagonal, format="csc")
    return clarabel.DefaultSolver(quadratic, linear, rows.tocsc(), limits, cones, settings).solve()


def minimum(A, penalty, loss):
    """The least mean of V(Az) plus Σ penaltyⱼ zⱼ², for a convex loss."""
    problem = _Problem(A, np.ones(len(A)), 1.0, None, False)
    problem.A, problem.penalty = A, penalty
    return problem.value(problem.hinge(tilt=0.0) if loss == "hinge" else problem.newton(loss), loss)


class _Problem:
    """Σ pᵢ V((Az)ᵢ) + Σ penaltyⱼ zⱼ²: the objective, in unknowns z that scale the columns."""

    def __init__(self, X, y, lam, sample_weight, fit_intercept):
        X = np.asarray(X.toarray() if sparse.issparse(X) else X, dtype=float)
        p = shares(y, sample_weight)
        X, y, self.p = X[p > 0], y[p > 0], p[p > 0]
        self.centre = self.p @ X if fit_intercept else np.zeros(X.shape[1])
        self.scale = np.sqrt(self.p @ (X - self.centre) ** 2 + lam)
        self.fit_intercept = fit_intercept
        ones = np.ones((len(y), int(fit_intercept)))
        self.A = y[:, None] * np.hstack([(X - self.centre) / self.scale, ones])
        self.penalty = np.append(lam / self.scale**2, [0.0] * fit_intercept)

    def value(self, z, loss, **params):
        with np.errstate(over="ignore"):
            return self.p @ LOSSES[loss](self.A @ z, **params) + self.penalty @ z**2

    def solution(self, z, loss, **params):
        w = z[: len(self.scale)] / self.scale
        b = z[-1] - self.centre @ w if self.fit_intercept else 0.0
        return Solution(self.value(z, loss, **params), w, b)

    def newton(self, loss):
        z = np.zeros(self.A.shape[1])
        for _ in range(1000):
            value = self.value(z, loss)
            slope, curvature = DERIVATIVES[loss](self.A @ z)
            gradient = self.A.T @ (self.p * slope) + 2 * self.penalty * z
            # The floor keeps the intercept's pivot positive where no row has curvature.
            hessian = (self.A.T * self.p * (curvature + 1e-14)) @ self.A
            step = -np.linalg.solve(hessian + np.diag(2 * self.penalty), gradient)
            decrement = -gradient @ step
            if decrement <= 1e-3 * ACCURACY * value:
                return z
            size = 1.0
            while self.value(z + size * step, loss) > value - 1e-4 * size * decrement:
                size /= 2
            z = z + size * step
        raise AssertionError("Newton's method did not converge")

    def hinge(self, tilt):
        """Minimise with max(1 − t, 0) + tilt·t as the loss, by a quadratic programme."""
        n, d = self.A.shape
        slack = sparse.identity(n)
        rows = sparse.bmat([[-self.A * (1 - np.c_[tilt]), -slack], [self.A * np.c_[tilt], -slack]])
        # Times n, the multipliers are near 1, which suits the solver's absolute thresholds.
        result = _solve(
            np.r_[2 * n * self.penalty, np.zeros(n)],
            np.r_[np.zeros(d), n * self.p],
            rows,
            np.r_[-np.ones(n), np.zeros(n)],
            [clarabel.NonnegativeConeT(2 * n)],
        )
        z = np.array(result.x[:d])
        primal = self.value(z, "hinge") + self.p @ (tilt * (self.A @ z))
        assert abs(primal - result.obj_val_dual / n) <= ACCURACY * primal, result.status
        return z
