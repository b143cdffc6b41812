"""What it takes for a fit to be at a minimum."""

import numpy as np
import pytest

from tests.properties.discards import keep_if
from tests.properties.problems import fitted
from tests.support import conic


def assert_reaches_clarabels_minimum(problem):
    X, y, weights = problem.data()
    model = fitted(problem.trainer(), X, y, weights)
    value = conic.value(model, X, y, weights)
    assert model.objective_ == pytest.approx(value, rel=1e-6, abs=1e-12)
    assert 0 <= model.dual_gap_ <= 1e-4 * value + 3e-9
    if model.signs is not None:
        assert (model.coef_ * model.signs >= 0).all()
    best = conic.minimum(model, X, y, weights)
    keep_if(best is not None)
    assert value <= best * (1 + 1e-4) + 1e-10
    # The gap is a proof, so no model at all may lie below it.
    assert model.objective_ - model.dual_gap_ <= best * (1 + 1e-9) + 1e-13


def assert_locally_lowest(problem, model):
    X, y, weights = problem.data()
    value = conic.value(model, X, y, weights)
    assert model.objective_ == pytest.approx(value, rel=1e-6, abs=1e-12)
    assert model.dual_gap_ is None
    dense, rng = conic.dense(X), np.random.default_rng(0)
    count, width = model.coef_.shape
    centre = dense.mean(axis=0) * model.fit_intercept
    spread = np.sqrt(np.mean((dense - centre) ** 2, axis=0) + 1e-6)
    # Along single unknowns and at random, by steps that move the scores by about a hundredth.
    size = count * (width + 1)
    axes = np.eye(size)[rng.permutation(size)[:20]]
    for step in 0.01 * np.r_[axes, -axes, rng.standard_normal((20, size)) / np.sqrt(size)]:
        step = step.reshape(count, width + 1)
        coef = model.coef_ + step[:, :-1] / spread
        if model.signs is not None:
            coef[coef * model.signs < 0] = 0
        shift = step[:, -1] * model.fit_intercept - (coef - model.coef_) @ centre
        moved = conic.value(model, X, y, weights, coef, model.intercept_ + shift)
        assert moved >= value - 1e-3 * value - 1e-9
