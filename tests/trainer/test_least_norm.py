"""Wolfe's algorithm finds the point of a convex hull that is nearest the origin."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays
from quasisecant._core import least_norm

from tests.support.checks import seeds


@st.composite
def clouds(draw):
    """Gaussian points of uneven length, around the origin or off it, at any overall scale."""
    rng = np.random.default_rng(draw(seeds))
    count, dimension = rng.integers(1, 40, 2)
    points = rng.standard_normal((count, dimension)) + draw(st.sampled_from([0, 0.5, 100]))
    return points * 10 ** rng.uniform(-1, 1, (count, 1)) * 10.0 ** draw(st.integers(-20, 20))


# Small integers give repeated, collinear and zero points.
lattices = arrays(
    float, array_shapes(min_dims=2, max_dims=2, max_side=9), elements=st.integers(-2, 2)
)


@settings(max_examples=300)
@given(points=clouds() | lattices)
def test_the_weights_satisfy_the_optimality_conditions(points):
    gram = points @ points.T
    weights = np.asarray(least_norm(gram))
    assert weights.min() >= 0
    assert weights.sum() == pytest.approx(1, abs=1e-12)
    # The plane through the nearest point has no vertex below it, and every used vertex on it.
    heights = gram @ weights - weights @ gram @ weights
    slack = 1e-9 * gram.max()
    assert heights.min() >= -slack
    assert (weights * heights).max() <= slack


@pytest.mark.parametrize(
    ("points", "weights"),
    [
        ([[3, 4]], [1]),
        ([[1, 0], [2, 0]], [1, 0]),
        ([[1, 0], [-3, 0]], [0.75, 0.25]),
        ([[0, 2], [3, 0], [-2, 1]], [0, 11 / 26, 15 / 26]),
    ],
)
def test_small_hulls_give_the_weights_that_geometry_does(points, weights):
    points = np.array(points, dtype=float)
    np.testing.assert_allclose(least_norm(points @ points.T), weights, atol=1e-12)
