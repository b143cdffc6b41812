"""The routes that only many classes take: their dual, multipliers and single precision."""

from functools import cache

import numpy as np
import pytest
from quasisecant import Trainer
from scipy import sparse

from tests.support import reference
from tests.support.checks import assert_same_bits

LAM = 1e-3
# What a duality gap proves at the default `tol`.
PROVEN = 30 * Trainer().tol


def noisy_labels(rng, topics, classes):
    return np.where(rng.random(len(topics)) < 0.15, rng.integers(classes, size=len(topics)), topics)


@cache
def texts(rows=150, columns=500, classes=6):
    """Sparse rows of unit length, with too many unknowns for a Hessian. Every tenth is empty."""
    rng = np.random.default_rng(0)
    topics = np.arange(rows) % classes
    on_topic = topics[:, None] == np.arange(columns) % classes
    X = rng.random((rows, columns)) * (rng.random((rows, columns)) < np.where(on_topic, 0.08, 0.02))
    X /= np.linalg.norm(X, axis=1, keepdims=True)
    X[::10] = 0
    return sparse.csr_array(X), noisy_labels(rng, topics, classes)


@cache
def embeddings(rows, columns, classes):
    """Overlapping classes in float32, with variances that fall as 1/k."""
    rng = np.random.default_rng(0)
    topics = np.arange(rows) % classes
    X = rng.normal(size=(classes, columns))[topics] + 2 * rng.normal(size=(rows, columns))
    X /= np.sqrt(np.arange(1, columns + 1))
    return X.astype(np.float32), noisy_labels(rng, topics, classes)


def attained(model, X, y, weights=None):
    return reference.joint_objective(X, y, model.coef_, model.intercept_, model.loss, LAM, weights)


def ends_in_the_dual(model):
    """After the last step, the history may have one more entry, for the true objective."""
    return any("dual" in stage for stage in model.history_["stage"][-2:])


@pytest.mark.parametrize("fit_intercept", [True, False], ids=["intercept", "no_intercept"])
@pytest.mark.parametrize("weighted", [False, True], ids=["plain", "weighted"])
@pytest.mark.parametrize("loss", ["logistic", "hinge", "squared_hinge"])
def test_the_dual_reaches_the_objective_of_the_same_rows_made_dense(loss, weighted, fit_intercept):
    X, y = texts()
    weights = np.random.default_rng(1).choice([0, 0.3, 1, 4], len(y)) if weighted else None
    dual, primal = (
        Trainer(loss, LAM, fit_intercept=fit_intercept).fit(rows, y, weights)
        for rows in (X, X.toarray())
    )
    assert ends_in_the_dual(dual)
    assert not ends_in_the_dual(primal)
    assert dual.objective_ == pytest.approx(primal.objective_, rel=PROVEN, abs=0)
    assert dual.objective_ == pytest.approx(attained(dual, X, y, weights), rel=1e-9)
    assert fit_intercept or not dual.intercept_.any()


@pytest.mark.parametrize("loss", ["ramp", "smoothed_01"])
def test_the_primal_cannot_improve_much_on_a_bounded_fit_from_the_dual(loss):
    X, y = texts()
    model = Trainer(loss, LAM, warm_start=True).fit(X, y)
    assert ends_in_the_dual(model)
    before = attained(model, X, y)
    model.fit(X.toarray(), y)
    assert not ends_in_the_dual(model)
    assert attained(model, X, y) == pytest.approx(before, rel=1e-3)


def fit_with_any_thread_count(loss, X, y, lam=LAM):
    first, *others = (Trainer(loss, lam, tol=1e-4, n_jobs=n).fit(X, y) for n in (1, 2, 3))
    for other in others:
        assert_same_bits(first, other)
    return first


@pytest.mark.parametrize("loss", ["logistic", "ramp"])
def test_the_dual_gives_the_same_bits_at_any_thread_count(loss):
    assert ends_in_the_dual(fit_with_any_thread_count(loss, *texts(rows=1000), lam=1e-4))


@pytest.mark.parametrize(
    ("loss", "dtype"),
    [("logistic", np.float32), ("hinge", np.float32), ("hinge", np.float64)],
    ids=["single_precision", "multipliers_in_single_precision", "multipliers"],
)
def test_dense_rows_give_the_same_bits_at_any_thread_count(loss, dtype):
    X, y = embeddings(3000, 100, 24)
    fit_with_any_thread_count(loss, X.astype(dtype), y)


@pytest.mark.parametrize("offset", [0, 1000])
@pytest.mark.parametrize("loss", ["logistic", "hinge", "squared_hinge"])
def test_float32_rows_meet_the_tolerance_of_a_float64_fit(loss, offset):
    X, y = embeddings(600, 100, 24)
    single = X + np.float32(offset)
    double = single.astype(np.float64)
    model, exact = Trainer(loss, LAM).fit(single, y), Trainer(loss, LAM, tol=1e-8).fit(double, y)
    assert model.objective_ == pytest.approx(exact.objective_, rel=PROVEN, abs=0)
    assert model.objective_ == pytest.approx(attained(model, double, y), rel=1e-9)
