"""Fits reach the optimum that an independent solver finds, on real tables and on awkward ones."""

from functools import cache

import numpy as np
import pytest
from quasisecant import Trainer
from sklearn.datasets import make_classification

from tests.support import reference
from tests.support.checks import assert_optimal, each_solver, may_collapse
from tests.support.datasets import TABLES, noisy, table

LAMS = [1e-6, 1e-4, 1e-2, 0.1, 2.0]

each_table = pytest.mark.parametrize("name", TABLES)
each_scaling = pytest.mark.parametrize("standardised", [False, True], ids=["raw", "standardised"])
each_convex_loss = pytest.mark.parametrize("loss", reference.CONVEX)


@cache
def best(name, standardised, loss, lam):
    return reference.optimum(*table(name, standardised=standardised), loss, lam).value


@may_collapse
@each_solver
@each_convex_loss
@each_scaling
@each_table
def test_convex_fits_reach_the_optimum(name, standardised, loss, solver):
    X, y = table(name, standardised=standardised)
    for lam in LAMS:
        for options, allowed in [({}, 1e-4), ({"tol": 1e-10}, 1e-7)]:
            model = Trainer(loss, lam, solver=solver, **options).fit(X, y)
            gap = reference.attained(model, X, y) / best(name, standardised, loss, lam) - 1
            assert abs(gap) <= allowed, model


@may_collapse
@each_convex_loss
@each_table
def test_the_classic_form_comes_close_on_standardised_data(name, loss):
    X, y = table(name, standardised=True)
    assert_optimal(Trainer(loss, 1e-2, solver="classic").fit(X, y), X, y, rel=1e-3)


@may_collapse
@each_solver
@pytest.mark.parametrize("loss", reference.NONCONVEX)
@each_scaling
@each_table
def test_a_nonconvex_fit_never_ends_above_its_start(name, standardised, loss, solver):
    X, y = table(name, standardised=standardised)
    for lam in [1e-4, 0.1]:
        hinge = Trainer("hinge", lam, solver=solver).fit(X, y)
        starts = {"hinge": (hinge.coef_[0], hinge.intercept_[0]), "zero": (0 * X[0], 0)}
        for init, (w, b) in starts.items():
            model = Trainer(loss, lam, solver=solver, init=init).fit(X, y)
            attained = reference.attained(model, X, y)
            # The slack is the tolerance to which the hinge start itself is known.
            assert attained <= reference.objective(X, y, w, b, loss, lam) * (1 + 1e-6), model
            assert model.objective_ == pytest.approx(attained, rel=1e-8), model


@may_collapse
@each_solver
@each_scaling
@each_table
def test_an_exact_concave_convex_step_cannot_improve_a_ramp_fit(name, standardised, solver):
    X, y = table(name, standardised=standardised)
    for lam in LAMS:
        model = Trainer("ramp", lam, solver=solver).fit(X, y)
        step = reference.concave_convex_step(X, y, model.coef_[0], model.intercept_[0], lam)
        assert 1 - step.value / reference.attained(model, X, y) < 1e-4, model


@each_solver
@each_convex_loss
def test_columns_far_apart_in_scale_and_offset_reach_the_optimum(loss, solver):
    X, y = make_classification(100, 60, random_state=0)
    X[:, 0] *= 1e4
    X[:, 1] += 1e4
    assert_optimal(Trainer(loss, solver=solver).fit(X, y), X, 2 * y - 1)


@each_solver
@pytest.mark.parametrize("loss", ["hinge", "logistic", "ramp", "smoothed_01"])
@pytest.mark.parametrize("shift", [0, 1e9])
def test_four_points_far_from_the_origin_are_separated(shift, loss, solver):
    X, y = np.c_[[100.0, 101, 102, 103]] + shift, [0, 0, 1, 1]
    assert Trainer(loss, 1e-4, solver=solver).fit(X, y).score(X, y) == 1


@each_solver
@each_convex_loss
def test_shifting_a_column_changes_only_the_intercept(loss, solver):
    X, y = noisy()
    shift = np.array([1e9, 0, -1e4, 0, 0])
    shifted = X + shift
    X = shifted - shift  # The values that survive round-off.
    model = Trainer(loss, 1e-2, solver=solver, tol=1e-10).fit(shifted, y)
    exact = reference.optimum(X, y, loss, 1e-2)
    assert model.objective_ == pytest.approx(exact.value, rel=1e-6)
    np.testing.assert_allclose(model.coef_[0], exact.w, atol=5e-3)
    np.testing.assert_allclose(model.decision_function(shifted), X @ exact.w + exact.b, atol=2e-2)


@each_solver
@each_convex_loss
@pytest.mark.parametrize("fit_intercept", [True, False])
def test_constant_duplicate_and_zero_columns_reach_the_optimum(fit_intercept, loss, solver):
    X, y = noisy()
    X = np.c_[X, X[:, :2], np.full(len(y), 7.1), np.zeros(len(y))]
    model = Trainer(loss, solver=solver, fit_intercept=fit_intercept).fit(X, y)
    assert_optimal(model, X, y)
    assert fit_intercept or model.intercept_[0] == 0


@each_solver
@pytest.mark.parametrize("loss", ["hinge", "logistic"])
@pytest.mark.parametrize("columns", [100, 1500], ids=["full_memory", "limited_memory"])
def test_more_columns_than_rows_reach_the_optimum(columns, loss, solver):
    X, y = noisy(30, columns)
    X += 5
    assert_optimal(Trainer(loss, 0.1, solver=solver).fit(X, y), X, y)


@each_solver
def test_many_rows_sorted_by_class_with_a_rare_column_reach_the_optimum(solver):
    X, y = noisy(50_000, 6)
    X, y = X[np.argsort(y)], np.sort(y)
    X[:-5, 0] = 0
    assert_optimal(Trainer("logistic", 1e-5, solver=solver).fit(X, y), X, y)
