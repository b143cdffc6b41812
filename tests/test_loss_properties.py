"""What each built-in loss declares about itself is true, over the whole range of its parameters.

A new loss is covered once it is registered. `check_loss` is the battery. The other tests ask what
it does not ask of a user: that no claim could be stronger.
"""

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from quasisecant import losses
from quasisecant.testing import check_loss
from support import centres, many_examples, variants, width

pytestmark = pytest.mark.parametrize("name", losses.names())

# Distances from a centre, in widths.
COARSE = np.r_[-64, -32, -16, np.linspace(-8, 8, 33), 16, 32, 64]


def for_all_variants(test):
    return many_examples(given(data=st.data())(test))


def height(loss):
    """How much the loss changes over one width, to within a small factor."""
    return min(1.0, np.ptp(loss.bounds))


def grid(loss):
    """Ascending margins around each centre, and far to both sides of all."""
    points = centres(loss)
    return np.unique(np.r_[np.add.outer(points, width(loss) * COARSE).ravel(), 2 * points])


def test_the_defaults_pass_the_battery(name):
    assert check_loss(name) is None


@settings(many_examples, suppress_health_check=[HealthCheck.nested_given, HealthCheck.too_slow])
@given(data=st.data())
def test_any_parameters_pass_the_battery(name, data):
    loss = data.draw(variants(name))
    assert check_loss(loss, width=width(loss), centres=centres(loss), max_examples=3) is None


@for_all_variants
def test_the_bounds_are_tight(name, data):
    loss = data.draw(variants(name))
    values = loss.value(np.r_[-1e308, grid(loss), 1e308])
    assert values.min() == pytest.approx(loss.bounds[0], abs=1e-12 * height(loss))
    assert min(values.max(), 1e305) == pytest.approx(min(loss.bounds[1], 1e305), rel=1e-12, abs=0)


@for_all_variants
def test_a_loss_that_is_not_declared_convex_is_not_convex(name, data):
    loss = data.draw(variants(name))
    t = grid(loss)
    values = loss.value(t)
    tangents = values + loss.subgradient(t) * (t[:, None] - t)
    ceilings = values + 1e-12 * (height(loss) + values)
    assert loss.convex == np.all(tangents <= ceilings[:, None])


@for_all_variants
def test_breakpoints_ascend_and_smooth_means_there_are_none(name, data):
    loss = data.draw(variants(name))
    assert loss.kinks == tuple(sorted(set(loss.kinks) - set(loss.jumps)))
    assert loss.jumps == tuple(sorted(set(loss.jumps)))
    assert loss.smooth == (not loss.kinks and not loss.jumps)
