"""A fit that says it converged is at the optimum, however badly the columns are conditioned."""

import warnings

import mpmath
import numpy as np
import pytest
from quasisecant import Trainer
from scipy import linalg, sparse
from sklearn.exceptions import ConvergenceWarning

from tests.support import reference
from tests.support.checks import may_collapse

pytestmark = may_collapse

ROWS, COLUMNS = 120, 4
SEEDS = range(8)


def plain(rng, rows=ROWS):
    X = rng.standard_normal((rows, COLUMNS))
    scores = X @ [1, -0.7, 0.5, 0.3] + 0.5 * rng.standard_normal(rows)
    return X, np.where(scores > 0.2, 1.0, -1.0)


def cancelling(X, rng):
    """Two columns are large, and only their difference tells anything."""
    common = 10 ** rng.uniform(3, 9) * (rng.uniform(0, 60) + rng.random(len(X)))
    return np.c_[common, common + X[:, 0], X[:, 1:]]


def offset(X, rng):
    return X + 10 ** rng.uniform(3, 11)


def wild_scales(X, rng):
    return X * 10 ** rng.uniform(-6, 18, X.shape[1])


def all_three(X, rng):
    X = cancelling(X, rng)
    X[:, 2:] = (X[:, 2:] + 10 ** rng.uniform(0, 6)) * 10 ** rng.uniform(-3, 9, COLUMNS - 1)
    return X


def exact_optimum(X, y, loss, lam, fit_intercept):
    """Orthogonalise rows and penalty together in 60 digits, which leaves an easy problem."""
    rows, columns = X.shape
    stacked = np.block(
        [[X, np.ones((rows, 1))], [np.sqrt(lam * rows) * np.eye(columns), np.zeros((columns, 1))]]
    )
    with mpmath.workdps(60):
        Q = mpmath.qr(mpmath.matrix(stacked[:, : columns + fit_intercept]), mode="skinny")[0]
    Q = np.array(Q.tolist(), dtype=float)
    # A rotation makes the penalty diagonal.
    _, singular, rotation = linalg.svd(Q[rows:])
    penalty = np.append(singular**2, [0.0] * fit_intercept)
    return reference.minimum(np.sqrt(rows) * y[:, None] * Q[:rows] @ rotation.T, penalty, loss)


def exactly_attained(model, X, y):
    w, b = model.coef_[0], model.intercept_[0]
    with mpmath.workdps(60):
        scores = np.array([float(mpmath.fdot(row, w) + b) for row in X])
    return reference.LOSSES[model.loss](y * scores).mean() + model.lam_ * w @ w


def quietly_fitted(model, X, y):
    """The fitted model. It must warn if, and only if, it has not converged."""
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        model.fit(X, y)
    assert any(each.category is ConvergenceWarning for each in caught) != model.converged_
    return model


@pytest.mark.parametrize("fit_intercept", [True, False])
@pytest.mark.parametrize("spoil", [cancelling, offset, wild_scales, all_three])
@pytest.mark.parametrize("seed", SEEDS)
def test_ill_conditioned_columns_reach_the_optimum(seed, spoil, fit_intercept):
    rng = np.random.default_rng(seed)
    X, y = plain(rng)
    X, lam = spoil(X, rng), 10 ** rng.uniform(-6, -1)
    for loss in reference.CONVEX:
        best = exact_optimum(X, y, loss, lam, fit_intercept)
        for solver in "auto", "quasisecant":
            model = Trainer(loss, lam, fit_intercept=fit_intercept, solver=solver)
            attained = exactly_attained(model.fit(X, y), X, y)
            assert attained == pytest.approx(best, rel=1e-4), model


@pytest.mark.parametrize("fit_intercept", [True, False])
@pytest.mark.parametrize("side", [1, -1])
@pytest.mark.parametrize("size", [1e10, 1e14, 1e20, 1e38, 1e100])
@pytest.mark.parametrize("loss", [name for name in reference.CONVEX if name != "square"])
def test_one_huge_cell_gives_the_optimum_or_a_warning(loss, size, side, fit_intercept):
    X, y = plain(np.random.default_rng(0))
    # The row costs nothing if its weight has the sign that suits it, or else is all but zero.
    rest = X[1:] if side > 0 else X[1:, 1:]
    share = (ROWS - 1) / ROWS
    best = share * reference.optimum(rest, y[1:], loss, 1e-3 / share, None, fit_intercept).value
    X[0, 0] = side * y[0] * size
    model = quietly_fitted(Trainer(loss, 1e-3, fit_intercept=fit_intercept), X, y)
    assert model.converged_ or side < 0
    if model.converged_:
        assert exactly_attained(model, X, y) == pytest.approx(best, rel=1e-4)


@pytest.mark.parametrize("loss", ["logistic", "hinge", "ramp", "smoothed_01"])
@pytest.mark.parametrize(("rows", "classes"), [(300, 2), (300, 3), (40_000, 2)])
def test_timestamps_train_as_their_difference_does(rows, classes, loss):
    rng = np.random.default_rng(0)
    start, seconds = 1.7e9 + rng.integers(3e7, size=rows), rng.integers(40, size=rows) / 4
    y = np.digitize(seconds + rng.standard_normal(rows), np.linspace(0, 10, classes + 1)[1:-1])
    rotated = np.c_[2 * (start - 1.7e9) + seconds, seconds] / np.sqrt(2)
    raw, easy = (Trainer(loss, 1e-3).fit(X, y) for X in (np.c_[start, start + seconds], rotated))
    assert raw.objective_ <= easy.objective_ * (1 + 1e-4 if raw.loss in reference.CONVEX else 1.02)


@pytest.mark.parametrize("days", [0.1, 1, 3, 10, 30])
@pytest.mark.parametrize("lam", [1e-3, "auto"])
def test_timestamps_whose_difference_separates_the_classes_take_few_steps(lam, days):
    rng = np.random.default_rng(0)
    start, seconds = 1.7e9 + 86_400 * days * rng.random(400), rng.uniform(1, 120, 400)
    assert Trainer("logistic", lam).fit(np.c_[start, start + seconds], seconds > 60).n_iter_ < 50


@pytest.mark.parametrize("loss", ["ramp", "smoothed_01", "normalized_sigmoid"])
@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize("pattern", ["constant", "scaled", "one column"])
@pytest.mark.parametrize("size", [1e6, 1e9, 1e12, 1e15, 1e20, 1e38, 1e100, 1e200])
def test_a_few_huge_rows_leave_a_bounded_loss_the_model_of_the_others(size, pattern, classes, loss):
    X, y = plain(np.random.default_rng(1), 300)
    y[X[:, 1] > 0.8] = 2 if classes == 3 else y[X[:, 1] > 0.8]
    clean = Trainer(loss).fit(X[6:], y[6:])
    shifted = X[:6] + np.array([size, 0, 0, 0])
    X[:6] = {"constant": size, "scaled": size * X[:6], "one column": shifted}[pattern]
    assert Trainer(loss).fit(X, y).score(X[6:], y[6:]) >= clean.score(X[6:], y[6:]) - 0.02


@pytest.mark.parametrize("loss", ["hinge", "squared_hinge", "logistic", "ramp"])
@pytest.mark.parametrize("seed", range(3))
def test_wide_sparse_columns_beside_unscaled_ones_reach_the_optimum(seed, loss):
    rng = np.random.default_rng(seed)
    X = rng.standard_normal((200, 2200)) * (rng.random((200, 2200)) < 0.01)
    X[:, :5] = rng.standard_normal((200, 5))
    scores = X @ rng.standard_normal(2200)
    y = np.where(scores / scores.std() + 0.4 * rng.standard_normal(200) > 0, 1.0, -1.0)
    X[:, :5] *= 10 ** rng.uniform(0, 6, 5)
    model = Trainer(loss, 1e-5).fit(sparse.csr_array(X), y)
    # The best weights of the sparse columns lie in the span of their rows.
    narrow = np.c_[X[:, :5], X[:, 5:] @ linalg.orth(X[:, 5:].T)]
    best = reference.optimum(narrow, y, "hinge" if loss == "ramp" else loss, 1e-5).value
    assert reference.attained(model, X, y) <= best * (1 + 1e-4)


@pytest.mark.parametrize("loss", ["logistic", "squared_hinge"])
@pytest.mark.parametrize("size", [1e3, 1e5, 1e7])
@pytest.mark.parametrize("seed", SEEDS)
def test_one_far_row_does_not_end_a_fit_of_three_classes_early(seed, size, loss):
    rng = np.random.default_rng(seed)
    X = rng.standard_normal((150, 3))
    y = (X + rng.standard_normal((150, 3))).argmax(axis=1)
    X[0] *= size
    model, closer = (quietly_fitted(Trainer(loss, 1e-3, tol=tol), X, y) for tol in (1e-6, 1e-12))
    lowest = reference.joint_objective(X, y, closer.coef_, closer.intercept_, loss, closer.lam)
    assert model.converged_
    assert model.objective_ <= lowest * (1 + 1e-4)


@pytest.mark.parametrize("layout", [np.asarray, sparse.csr_array])
def test_columns_that_nearly_cancel_need_no_penalty_and_keep_a_warm_start(layout):
    X, y = plain(np.random.default_rng(0))
    best = reference.optimum(X, y, "logistic", 1e-14).value
    X = np.c_[X[:, 0], X[:, 0] + 1e-8 * X[:, 1], X[:, 2:], X[:, 3]]
    model = Trainer("logistic", 0.0, warm_start=True).fit(layout(X), y)
    assert exactly_attained(model, X, y) == pytest.approx(best, rel=1e-5)
    assert model.fit(layout(X), y).n_iter_ == 1


def test_a_fill_value_in_most_rows_does_not_erase_the_others():
    X, y = plain(np.random.default_rng(0), 400)
    X, y = X[y.argsort()], np.sort(y)
    X, y = np.r_[X, np.tile(X[y > 0], (4, 1))], np.r_[y, np.tile(y[y > 0], 4)]
    share = 400 / len(y)
    best = share * reference.optimum(X[:400], y[:400], "logistic", 1e-3 / share).value
    X[400:, 0] = 1e20
    model = quietly_fitted(Trainer("logistic", 1e-3), X, y)
    assert not model.converged_ or exactly_attained(model, X, y) == pytest.approx(best, rel=1e-4)
