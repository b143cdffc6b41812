"""What each built-in loss declares about itself is true, over the whole range of its parameters.

A new loss is covered once it is registered. `check_loss` is the battery. The other tests ask what
it does not ask of a user: that no claim could be stronger, and that no bend is abrupt or faint.
"""

from itertools import pairwise

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from quasisecant import losses
from quasisecant.testing import check_loss

from tests.support.checks import centres, many_examples, variants, width

pytestmark = pytest.mark.parametrize("name", losses.names())

ROUND_OFF = 16 * np.finfo(float).eps
# Distances from a centre, in widths.
COARSE = np.r_[-64, -32, -16, np.linspace(-8, 8, 33), 16, 32, 64]
FINE = np.r_[COARSE, np.linspace(-8, 8, 2**15 + 1)]


def for_all_variants(test):
    return many_examples(given(data=st.data())(test))


def height(loss):
    """How much the loss changes over one width, to within a small factor."""
    return min(1.0, np.ptp(loss.bounds))


def grid(loss, offsets=COARSE):
    """Ascending margins around each centre, and far to both sides of all."""
    points = centres(loss)
    return np.unique(np.r_[np.add.outer(points, width(loss) * offsets).ravel(), 2 * points])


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
def test_between_breakpoints_the_slope_changes_no_faster_than_the_width_allows(name, data):
    loss = data.draw(variants(name))
    breakpoints = sorted(loss.kinks + loss.jumps)
    margins = np.union1d(grid(loss, FINE), np.nextafter.outer(breakpoints, [-np.inf, np.inf]))
    for low, high in pairwise([-np.inf, *breakpoints, np.inf]):
        t = margins[(low < margins) & (margins < high)]
        slopes = loss.subgradient(t)
        size = height(loss) / width(loss) + np.maximum(abs(slopes[:-1]), abs(slopes[1:]))
        steps = np.minimum(np.diff(t), width(loss)) / width(loss)
        assert np.all(abs(np.diff(slopes)) <= (2 * steps + ROUND_OFF) * size)


def test_the_slope_changes_at_every_declared_kink(name):
    # At the defaults only: other parameters can put two pieces in line.
    loss = losses.get(name)
    for kink in loss.kinks:
        assert abs(np.diff(loss.value(kink + np.array([-1e-7, 0, 1e-7])), 2)) / 1e-7 > 1e-2


def test_the_value_changes_at_every_declared_jump(name):
    loss = losses.get(name)
    for jump in loss.jumps:
        assert np.ptp(loss.value(jump + np.array([-1e-12, 1e-12]))) > 1e-2


@for_all_variants
def test_convex_means_every_chord_lies_above(name, data):
    loss = data.draw(variants(name))
    t = grid(loss)
    values, inner = loss.value(t), np.arange(1, len(t) - 1)

    def lies_above(left, right):
        span = t[right] - t[left]
        chord = values[left] * ((t[right] - t[inner]) / span)
        chord += values[right] * ((t[inner] - t[left]) / span)
        return np.all(values[inner] <= chord + ROUND_OFF * (height(loss) + chord))

    assert loss.convex == (lies_above(inner - 1, inner + 1) and lies_above(0, -1))


@for_all_variants
def test_convex_means_every_tangent_lies_below(name, data):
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
