"""A large fit reads X a few times, and ends where a much closer one does."""

import numpy as np
import pytest
from quasisecant import Trainer
from scipy import sparse

from tests.support import datasets
from tests.support.checks import may_collapse
from tests.support.routes import thresholds


def table(rows=200_000, levels=(20_000, 30, 5)):
    """Four numbers and three categories with long tails, under a logistic model."""
    rng = np.random.default_rng(0)
    codes = [(count ** rng.random(rows)).astype(int) - 1 for count in levels]
    parts = [sparse.csr_array((np.ones(rows), (np.arange(rows), each))) for each in codes]
    X = sparse.hstack([*parts, sparse.csr_array(rng.standard_normal((rows, 4)))], format="csr")
    return X, X @ rng.standard_normal(X.shape[1]) + rng.logistic(size=rows) > 0


@pytest.mark.parametrize("loss", ["ramp", "smoothed_01"])
def test_a_strong_penalty_lets_samples_find_the_model_of_a_table_with_many_levels(loss):
    X, y = table()
    model = Trainer(loss, 0.1).fit(X, y)
    assert "rows" in model.history_["stage"][0]
    assert model.n_passes_ < 12


@may_collapse
@pytest.mark.parametrize("lam", [0.1, 1e-4])
@pytest.mark.parametrize("loss", ["ramp", "piecewise_sigmoid"])
@pytest.mark.parametrize(
    "load", [table, lambda: datasets.noisy(200_000, 50)], ids=["table", "dense"]
)
def test_an_estimate_ends_a_bounded_fit_close_to_its_local_minimum(load, loss, lam):
    X, y = load()
    model = Trainer(loss, lam).fit(X, y)
    estimated = model.objective_
    assert model.converged_
    assert model.set_params(warm_start=True, tol=5e-7).fit(X, y).objective_ > estimated * (1 - 1e-3)


@pytest.mark.parametrize(("tol", "route"), [(1e-6, "smoothing"), (5e-7, "multipliers")])
def test_a_finer_tolerance_than_the_default_is_not_left_to_an_estimate(tol, route):
    with thresholds() as routes:
        Trainer("ramp", 0.01, tol=tol).fit(*table(50_000))
    assert routes & {"smoothing", "multipliers"} == {route}


@may_collapse
@pytest.mark.parametrize("loss", ["hinge", "ramp"])
def test_a_wide_table_under_a_strong_penalty_stays_out_of_the_dual(loss):
    """Its raw numbers would slow coordinate ascent, and its many levels hardly move."""
    rng, rows = np.random.default_rng(0), 20_000
    places = np.arange(rows).repeat(60), rng.integers(30_000, size=60 * rows)
    words = sparse.csr_array((np.full(60 * rows, 0.1), places))
    numbers = rng.lognormal(3, 1, (rows, 8))
    y = np.log(numbers[:, 0]) - 3 + 3 * rng.logistic(size=rows) > 0
    with thresholds() as routes:
        model = Trainer(loss, 0.1).fit(sparse.hstack([words, sparse.csr_array(numbers)], "csr"), y)
    assert "dual" not in routes
    assert model.n_passes_ < 300
