"""Marks, strategies and assertions that several test files use."""

import numpy as np
import pytest
import reference
from hypothesis import strategies as st
from quasisecant import losses

MARGIN_LOSSES = [name for name in losses.names() if not losses.get(name).pairwise]
TRAINABLE_LOSSES = [name for name in losses.names() if losses.get(name).trainable]

each_solver = pytest.mark.parametrize("solver", ["auto", "quasisecant"])
# For fits whose true optimum can be a constant classifier. Other warnings stay errors.
may_collapse = pytest.mark.filterwarnings("ignore:.*class_weight:UserWarning")

seeds = st.integers(0, 2**32 - 1)

_PARAMETERS = {
    "piecewise_sigmoid": {"theta": st.floats(0.1, 0.9), "gamma": st.floats(0.01, 0.5)},
    "ramp": {"s": st.floats(-5, -0.01) | st.just(0.0)},
    "symmetric_ramp": {"s": st.floats(-0.9, -0.01) | st.just(0.0)},
    "normalized_sigmoid": {"k": st.floats(0.1, 3)},
    "logistic_difference": {"mu": st.floats(0.1, 5)},
}


def variants(name):
    """A strategy for the named loss, at its defaults or with other valid parameters."""
    parameters = st.fixed_dictionaries({}, optional=_PARAMETERS.get(name, {}))
    return parameters.map(lambda values: type(losses.get(name))(**values))


def assert_optimal(model, X, y, sample_weight=None, *, rel=1e-4):
    """The fitted coefficients attain the exact solver's objective, and the model reports it."""
    best = reference.optimum(X, y, model.loss, model.lam, sample_weight, model.fit_intercept)
    attained = reference.attained(model, X, y, sample_weight)
    assert attained == pytest.approx(best.value, rel=rel, abs=0)
    assert model.objective_ == pytest.approx(attained, rel=1e-8, abs=0)


def assert_same_bits(model, other):
    np.testing.assert_array_equal(model.coef_, other.coef_)
    np.testing.assert_array_equal(model.intercept_, other.intercept_)
    assert model.objective_ == other.objective_
