"""Marks, strategies and assertions that several test files use."""

from operator import neg

import numpy as np
import pytest
from hypothesis import settings
from hypothesis import strategies as st
from quasisecant import losses

from tests.support import reference

MARGIN_LOSSES = [name for name in losses.names() if not losses.get(name).pairwise]
TRAINABLE_LOSSES = [name for name in losses.names() if losses.get(name).trainable]

each_solver = pytest.mark.parametrize("solver", ["auto", "quasisecant"])
# For fits whose true optimum can be a constant classifier. Other warnings stay errors.
may_collapse = pytest.mark.filterwarnings("ignore:.*class_weight:UserWarning")

seeds = st.integers(0, 2**32 - 1)

many_examples = settings(max_examples=100)


def _magnitudes(high=1e300):
    """Positive floats up to `high`: everyday ones, and any power of ten from 1e-300."""
    exponents = st.floats(-300, 300) | st.floats(-20, 20) | st.floats(-2, 2)
    return exponents.map(lambda e: 10**e if 10**e <= high else high * 10 ** -abs(e))


def _inside(high):
    """Floats between 0 and `high`, exclusive, that crowd towards both ends."""
    last = float(np.nextafter(high, 0))
    near_zero = _magnitudes(last)
    return st.floats(1e-300, last) | near_zero | near_zero.map(lambda x: min(high - x, last))


# Each parameter's valid range. `test_losses.py` tries the floats beyond 1e±300 on their own.
_PARAMETERS = {
    "piecewise_sigmoid": {"theta": _inside(1.0), "gamma": _inside(0.6)},
    "ramp": {"s": _magnitudes().map(neg) | st.just(0.0)},
    "symmetric_ramp": {"s": _inside(1.0).map(neg) | st.just(0.0)},
    "normalized_sigmoid": {"k": _magnitudes()},
    "logistic_difference": {"mu": _magnitudes()},
    "generalized_cross_entropy": {"q": _inside(1.0) | st.just(1.0)},
}


def variants(name):
    """A strategy for the named loss, at its defaults or with other valid parameters."""
    default = losses.get(name)
    ranges = _PARAMETERS.get(name, {})
    assert ranges.keys() == default.get_params().keys(), "give each parameter's range above"
    if not ranges:
        return st.just(default)
    return st.builds(type(default), **ranges) | st.just(default)


def width(loss):
    """The length of margin over which the slope of a loss changes."""
    return 1 / loss.get_params().get("k", 1.0)


def centres(loss):
    """The margins around which the slope of a loss changes."""
    params = loss.get_params()
    levelling = -1 / params["q"] if "q" in params else -params.get("mu", 0.0)
    return np.unique([0.0, levelling, *loss.kinks, *loss.jumps])


def assert_optimal(model, X, y, sample_weight=None, *, rel=1e-4):
    """The fitted coefficients attain the exact solver's objective, and the model reports it."""
    best = reference.optimum(X, y, model.loss, model.lam_, sample_weight, model.fit_intercept)
    attained = reference.attained(model, X, y, sample_weight)
    assert attained == pytest.approx(best.value, rel=rel, abs=0)
    assert model.objective_ == pytest.approx(attained, rel=1e-8, abs=0)


def assert_same_bits(model, other):
    np.testing.assert_array_equal(model.coef_, other.coef_)
    np.testing.assert_array_equal(model.intercept_, other.intercept_)
    assert model.objective_ == other.objective_
