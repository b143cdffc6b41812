"""What each loss declares about itself is true, over the whole range of its parameters.

A new loss is covered once it is registered. Grids and tolerances follow the loss's own scales.
"""

from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from quasisecant import losses
from support import centres, many_examples, variants, width

pytestmark = pytest.mark.parametrize("name", losses.names())

ROUND_OFF = 16 * np.finfo(float).eps
# Distances from a centre, in widths.
COARSE = np.r_[-64, -32, -16, np.linspace(-8, 8, 33), 16, 32, 64]
FINE = np.r_[COARSE, np.linspace(-8, 8, 2**15 + 1)]

margins = st.lists(st.floats(-30, 30), min_size=1, max_size=20).map(np.array)


def for_all_variants(**strategies):
    return lambda test: many_examples(given(data=st.data(), **strategies)(test))


def height(loss):
    """How much the loss changes over one width, to within a small factor."""
    return min(1.0, np.ptp(loss.bounds))


def grid(loss, offsets):
    """Ascending margins around each centre, and far to both sides of all."""
    points = centres(loss)
    return np.unique(np.r_[np.add.outer(points, width(loss) * offsets).ravel(), 2 * points])


def pieces(loss):
    """A fine grid inside each interval between breakpoints, out to its first and last float."""
    breakpoints = sorted(loss.kinks + loss.jumps)
    beside = np.nextafter.outer(breakpoints, [-np.inf, np.inf])
    t = np.union1d(grid(loss, FINE), beside)
    for low, high in pairwise([-np.inf, *breakpoints, np.inf]):
        yield t[(low < t) & (t < high)]


def slope_beside(loss, kink, side):
    """The one-sided slope, towards `side`, which is an infinity."""
    neighbour = np.nextafter(kink, side)
    if neighbour in loss.kinks:  # No float lies inside this piece.
        return (loss.value(neighbour) - loss.value(kink)) / (neighbour - kink)
    return loss.subgradient(neighbour)


@for_all_variants(t=st.lists(st.floats(allow_nan=False, allow_infinity=False)))
def test_any_finite_margin_gives_a_value_within_the_bounds_and_no_nan(name, data, t):
    loss = data.draw(variants(name))
    extremes = np.outer([-1, 1], [5e-324, 40, 709, 746, 1e6, 1e150, 1e308]).ravel()
    t = np.r_[t, extremes, grid(loss, COARSE)]
    low, high = loss.bounds
    values = loss.value(t)
    assert np.all((low <= values) & (values <= high))
    assert not np.isnan(loss.subgradient(t)).any()


@for_all_variants()
def test_the_bounds_are_tight(name, data):
    loss = data.draw(variants(name))
    values = loss.value(np.r_[-1e308, grid(loss, COARSE), 1e308])
    assert values.min() == pytest.approx(loss.bounds[0], abs=1e-12 * height(loss))
    assert min(values.max(), 1e305) == pytest.approx(min(loss.bounds[1], 1e305), rel=1e-12, abs=0)


@for_all_variants()
def test_between_breakpoints_the_subgradient_integrates_to_the_value(name, data):
    # The steps cover the whole interval, so an undeclared jump fails here too.
    loss = data.draw(variants(name))
    for t in pieces(loss):
        steps, values, ends = np.diff(t), loss.value(t), loss.subgradient(t)
        slopes = np.array([ends[:-1], loss.subgradient(t[:-1] + steps / 2), ends[1:]])
        simpson = steps * (np.array([1, 4, 1]) / 6 @ slopes)
        # Simpson's rule errs by at most a third of the range of a monotone slope.
        truncation = steps * np.ptp(slopes, axis=0) / 3
        round_off = ROUND_OFF * (height(loss) + values[:-1] + values[1:])
        assert np.all(abs(np.diff(values) - simpson) <= truncation + round_off)


@for_all_variants()
def test_there_is_no_undeclared_kink(name, data):
    loss = data.draw(variants(name))
    for t in pieces(loss):
        slopes = loss.subgradient(t)
        size = height(loss) / width(loss) + np.maximum(abs(slopes[:-1]), abs(slopes[1:]))
        steps = np.minimum(np.diff(t), width(loss)) / width(loss)
        assert np.all(abs(np.diff(slopes)) <= (2 * steps + ROUND_OFF) * size)


@for_all_variants()
def test_at_a_kink_the_value_is_continuous_and_the_subgradient_between_the_slopes(name, data):
    loss = data.draw(variants(name))
    sides = np.array([-np.inf, np.inf])
    for kink in loss.kinks:
        slopes = np.array([slope_beside(loss, kink, side) for side in sides])
        slack = ROUND_OFF * abs(slopes).max()
        assert slopes.min() - slack <= loss.subgradient(kink) <= slopes.max() + slack
        neighbours, value = np.nextafter(kink, sides), loss.value(kink)
        rises = slopes * (neighbours - kink)
        errors = abs(loss.value(neighbours) - value - rises)
        assert np.all(errors <= ROUND_OFF * (height(loss) + value))


def test_the_slope_changes_at_every_declared_kink(name):
    # At the defaults only: other parameters can put two pieces in line.
    loss = losses.get(name)
    for kink in loss.kinks:
        assert abs(np.diff(loss.value(kink + np.array([-1e-7, 0, 1e-7])), 2)) / 1e-7 > 1e-2


def test_the_value_changes_at_every_declared_jump(name):
    loss = losses.get(name)
    for jump in loss.jumps:
        assert np.ptp(loss.value(jump + np.array([-1e-12, 1e-12]))) > 1e-2


@for_all_variants()
def test_breakpoints_ascend_and_smooth_means_there_are_none(name, data):
    loss = data.draw(variants(name))
    assert loss.kinks == tuple(sorted(set(loss.kinks) - set(loss.jumps)))
    assert loss.jumps == tuple(sorted(set(loss.jumps)))
    assert loss.smooth == (not loss.kinks and not loss.jumps)


@for_all_variants()
def test_convex_means_every_chord_lies_above(name, data):
    loss = data.draw(variants(name))
    t = grid(loss, COARSE)
    values, inner = loss.value(t), np.arange(1, len(t) - 1)

    def lies_above(left, right):
        span = t[right] - t[left]
        chord = values[left] * ((t[right] - t[inner]) / span)
        chord += values[right] * ((t[inner] - t[left]) / span)
        return np.all(values[inner] <= chord + ROUND_OFF * (height(loss) + chord))

    assert loss.convex == (lies_above(inner - 1, inner + 1) and lies_above(0, -1))


@for_all_variants(t=margins)
def test_convex_means_every_tangent_lies_below(name, data, t):
    loss = data.draw(variants(name))
    t = np.r_[width(loss) * np.r_[t, -8, 0.5, 8], centres(loss), 2 * centres(loss)]
    values = loss.value(t)
    tangents = values + loss.subgradient(t) * (t[:, None] - t)
    ceilings = values + 1e-12 * (height(loss) + values)
    assert loss.convex == np.all(tangents <= ceilings[:, None])
