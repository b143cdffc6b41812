"""What each loss declares about itself is true. A new loss is covered once it is registered."""

from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from quasisecant import losses
from support import MARGIN_LOSSES, variants

pytestmark = pytest.mark.parametrize("name", MARGIN_LOSSES)

STEP = 1e-7
EDGE = 8.0
margins = st.lists(st.floats(-30, 30), min_size=1, max_size=20).map(np.array)


def pieces(loss):
    """A fine grid inside each interval between the declared kinks and jumps."""
    for low, high in pairwise(sorted({-EDGE, *loss.kinks, *loss.jumps, EDGE})):
        yield np.linspace(low + STEP, high - STEP, 20_001)


def one_sided_slopes(loss, t):
    return np.diff(loss.value(t + np.array([-STEP, 0, STEP]))) / STEP


@given(data=st.data(), t=margins)
def test_values_stay_within_the_bounds(name, data, t):
    loss = data.draw(variants(name))
    low, high = loss.bounds
    values = loss.value(np.r_[t, 1e3 * t, loss.kinks, loss.jumps])
    assert np.all((low <= values) & (values <= high))


@given(data=st.data())
def test_the_bounds_are_tight(name, data):
    loss = data.draw(variants(name))
    values = loss.value(np.r_[-1e6, np.arange(-EDGE, EDGE), 1e6])
    assert values.min() == pytest.approx(loss.bounds[0], abs=1e-12)
    assert min(values.max(), 1e5) == pytest.approx(min(loss.bounds[1], 1e5))


@given(data=st.data())
def test_between_breakpoints_the_subgradient_is_the_derivative(name, data):
    # Neighbouring differences cover the whole interval, so an undeclared jump fails here too.
    loss = data.draw(variants(name))
    for t in pieces(loss):
        differences = np.diff(loss.value(t)) / np.diff(t)
        assert_allclose(loss.subgradient((t[1:] + t[:-1]) / 2), differences, rtol=1e-5, atol=2e-4)


@given(data=st.data())
def test_there_is_no_undeclared_kink(name, data):
    loss = data.draw(variants(name))
    for t in pieces(loss):
        slopes = loss.subgradient(t)
        assert_allclose(slopes[1:], slopes[:-1], rtol=2e-3, atol=8e-3)


@given(data=st.data())
def test_at_a_kink_the_subgradient_lies_between_the_one_sided_slopes(name, data):
    loss = data.draw(variants(name))
    for kink in loss.kinks:
        low, high = sorted(one_sided_slopes(loss, kink))
        assert max(-low, high) < 1e3, "the loss is continuous at a kink"
        assert low - 1e-6 <= loss.subgradient(np.array([kink]))[0] <= high + 1e-6


def test_the_slope_changes_at_every_declared_kink(name):
    loss = losses.get(name)
    for kink in loss.kinks:
        assert np.ptp(one_sided_slopes(loss, kink)) > 1e-2


def test_the_value_changes_at_every_declared_jump(name):
    loss = losses.get(name)
    for jump in loss.jumps:
        assert np.ptp(loss.value(jump + np.array([-1e-12, 1e-12]))) > 1e-2


@given(data=st.data())
def test_breakpoints_ascend_and_smooth_means_there_are_none(name, data):
    loss = data.draw(variants(name))
    assert loss.kinks == tuple(sorted(set(loss.kinks) - set(loss.jumps)))
    assert loss.jumps == tuple(sorted(set(loss.jumps)))
    assert loss.smooth == (not loss.kinks and not loss.jumps)


@given(data=st.data())
def test_convex_means_no_second_difference_is_negative(name, data):
    loss = data.draw(variants(name))
    values = loss.value(np.linspace(-EDGE, EDGE, 161))
    assert loss.convex == np.all(np.diff(values, 2) >= -1e-12)


@given(data=st.data(), t=margins)
def test_convex_means_every_tangent_lies_below(name, data, t):
    loss = data.draw(variants(name))
    t = np.r_[t, loss.kinks, -EDGE, 0.5, EDGE]
    values = loss.value(t)
    tangents = values + loss.subgradient(t) * (t[:, None] - t)
    assert loss.convex == np.all(tangents <= values[:, None] + 1e-12 * (1 + values[:, None]))


def test_extreme_margins_give_no_nan(name):
    loss = losses.get(name)
    t = np.outer([-1, 1], [5e-324, 40, 709, 746, 1e6, 1e150, 1e308]).ravel()
    values = loss.value(t)
    assert np.all((loss.bounds[0] <= values) & (values <= loss.bounds[1]))
    assert not np.isnan(loss.subgradient(t)).any()
