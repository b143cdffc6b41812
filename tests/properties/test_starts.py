"""A bounded loss ends in a good basin: not above a constant, and not where a cluster drags it."""

from functools import partial

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from quasisecant import Trainer
from scipy import sparse
from scipy.optimize import minimize

from benchmarks.breakdown.problems import Case
from tests.properties.problems import BOUNDED, fitted, problems
from tests.support import conic
from tests.support.checks import many_examples, may_collapse, seeds
from tests.support.routes import AS_IF_LARGE, thresholds

as_if = st.sampled_from([{}, AS_IF_LARGE])


def best_constant(model, X, y, weights):
    """The lowest objective without weights that a search finds from each class, and from none."""
    zeros, count = np.zeros_like(model.coef_), len(model.intercept_)

    def value(intercept):
        return conic.value(model, X, y, weights, zeros, intercept)

    if not model.fit_intercept:
        return value(np.zeros(count))
    starts = np.r_[np.zeros((1, count)), 30 * np.eye(count), -30 * np.eye(count)[:1]]
    return minimize(value, min(starts, key=value), method="Nelder-Mead", options={"maxfev": 60}).fun


@many_examples
@given(problems(BOUNDED), as_if)
def test_a_bounded_fit_is_never_above_the_best_constant(problem, moved):
    data = problem.data()
    with thresholds(**moved):
        model = fitted(problem.trainer(), *data)
    assert model.objective_ <= (1 + 1e-3) * best_constant(model, *data)


clusters = st.builds(
    partial(Case, clusters=1, distance="far"),
    rows=st.just(2000),
    columns=st.sampled_from([5, 20, 60]),
    classes=st.just(2),
    wrong=st.sampled_from([0.05, 0.1, 0.15]),
    spread=st.sampled_from(["tight", "wide"]),
    lam=st.sampled_from([0.1, 0.01]),
    seed=seeds,
)


@may_collapse
@pytest.mark.parametrize("l1_ratio", [0, 0.2])
@pytest.mark.parametrize("loss", ["ramp", "smoothed_01"])
@settings(max_examples=30)
@given(case=clusters, moved=as_if, layout=st.sampled_from([np.asarray, sparse.csr_array]))
def test_a_planted_far_cluster_does_not_move_a_bounded_fit(loss, l1_ratio, case, moved, layout):
    (X, y, X_test, _), wrong = case.split()
    clean = Trainer(loss, case.lam, warm_start=True, l1_ratio=l1_ratio).fit(X[wrong:], y[wrong:])
    clean.fit(X, y)
    with thresholds(**moved):
        model = Trainer(loss, case.lam, l1_ratio=l1_ratio).fit(layout(X), y)
    assert model.objective_ <= 1.02 * clean.objective_
    # Where serving the cluster has the lower objective, the loss gives way, and not the search.
    is_lower = model.objective_ < clean.objective_
    assert is_lower or np.mean(model.predict(X_test) == clean.predict(X_test)) > 0.95
