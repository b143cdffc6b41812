"""The losses match their published formulas, and behave as scikit-learn parameters."""

import copy
import pickle

import mpmath as mp
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from quasisecant import losses
from sklearn.base import clone

from tests.support import reference
from tests.support.checks import centres, many_examples, variants, width

GRID = np.arange(-48, 49) / 8

# The published value and its derivative, for mpmath.
EXACT = {
    "exponential": lambda t: (mp.exp(-t), -mp.exp(-t)),
    "logistic": lambda t: (mp.log(1 + mp.exp(-t)), -1 / (1 + mp.exp(t))),
    "normalized_sigmoid": lambda t, k: (1 - mp.tanh(k * t), -k * mp.sech(k * t) ** 2),
    "two_layer": lambda t: ((1 - 1 / (1 + mp.exp(-t))) ** 2, -2 * mp.exp(t) / (1 + mp.exp(t)) ** 3),
    "logistic_difference": lambda t, mu: (
        mp.log(1 + mp.exp(-t)) - mp.log(1 + mp.exp(-t - mu)),
        1 / (1 + mp.exp(t + mu)) - 1 / (1 + mp.exp(t)),
    ),
    "generalized_cross_entropy": lambda t, q: (
        (1 - (1 + mp.exp(-t)) ** -mp.mpf(q)) / q,
        -((1 + mp.exp(-t)) ** -mp.mpf(q)) / (1 + mp.exp(t)),
    ),
}


def assert_relatively_accurate(name, loss, t):
    # The formulas cancel, and must still resolve 1e-300 beside 1e300.
    with mp.workdps(650):
        exact = [EXACT[name](mp.mpf(x), **loss.get_params()) for x in t]
    values, slopes = np.array(exact, float).T
    assert_allclose(loss.value(t), values, rtol=1e-12, atol=1e-300)
    assert_allclose(loss.subgradient(t), slopes, rtol=1e-12, atol=1e-300)


@pytest.mark.parametrize("name", reference.LOSSES)
def test_each_published_loss_is_registered_with_its_defaults(name):
    loss = losses.get(name)
    assert name in losses.names()
    assert type(loss) is getattr(losses, name.title().replace("_", ""))
    assert loss.trainable == (name not in reference.UNTRAINABLE)
    assert not loss.pairwise
    assert_allclose(loss.value(GRID), reference.LOSSES[name](GRID), rtol=1e-13, atol=1e-14)


@pytest.mark.parametrize("name", reference.LOSSES)
@many_examples
@given(data=st.data(), t=st.lists(st.floats(-30, 30), max_size=40))
def test_values_match_the_formula_for_any_parameters(name, data, t):
    loss = data.draw(variants(name))
    t = np.r_[t, GRID, np.add.outer(centres(loss), width(loss) * GRID).ravel()]
    expected = reference.LOSSES[name](t, **loss.get_params())
    assert_allclose(loss.value(t), expected, rtol=1e-13, atol=1e-13)


@pytest.mark.parametrize("name", EXACT)
def test_the_tails_keep_their_relative_accuracy(name):
    t = np.outer([-1, 1], [0, 1e-9, 0.3, 1, 7, 19, 37, 120, 300, 600]).ravel()
    assert_relatively_accurate(name, losses.get(name), t)


@pytest.mark.parametrize("name", EXACT)
@many_examples
@given(data=st.data(), offset=st.floats(-3, 3) | st.floats(-300, 300))
def test_values_and_slopes_keep_their_relative_accuracy_for_any_parameters(name, data, offset):
    loss = data.draw(variants(name))
    assert_relatively_accurate(name, loss, centres(loss) + width(loss) * offset)


@pytest.mark.parametrize(
    ("name", "parameter", "value"),
    [
        ("Ramp", "s", -5e-324),
        ("Ramp", "s", -1.7e308),
        ("SymmetricRamp", "s", -5e-324),
        ("PiecewiseSigmoid", "theta", 5e-324),
        ("PiecewiseSigmoid", "gamma", 5e-324),
        ("NormalizedSigmoid", "k", 5e-324),
        ("NormalizedSigmoid", "k", 1.7e308),
        ("LogisticDifference", "mu", 5e-324),
        ("LogisticDifference", "mu", 1.7e308),
        ("GeneralizedCrossEntropy", "q", 5e-324),
    ],
)
def test_a_parameter_at_the_end_of_the_floats_keeps_the_bounds(name, parameter, value):
    loss = getattr(losses, name)(**{parameter: value})
    t = np.r_[-1e308, GRID, centres(loss), 1e308]
    assert np.all((loss.bounds[0] <= loss.value(t)) & (loss.value(t) <= loss.bounds[1]))
    assert not np.isnan(loss.subgradient(t)).any()


@pytest.mark.parametrize(("name", "values"), [("zero_one", [1, 1, 0]), ("psi", [2, 1, 1])])
def test_a_jump_at_zero_takes_the_published_side(name, values):
    loss = losses.get(name)
    assert loss.jumps == (0,)
    assert_array_equal(loss.value(np.array([-1e-300, 0, 1e-300])), values)


@pytest.mark.parametrize("t", [0.5, [0, 1], np.zeros((2, 3)).T, np.zeros(0), GRID[::-3]])
def test_results_have_the_shape_of_the_margins(t):
    assert_array_equal(losses.Square().value(t), (1 - np.array(t, float)) ** 2, strict=True)
    assert_array_equal(losses.Square().subgradient(t), 2 * (np.array(t, float) - 1), strict=True)


@pytest.mark.parametrize(
    ("name", "parameter", "value"),
    [
        ("Ramp", "s", 0.5),
        ("Ramp", "s", np.nan),
        ("SymmetricRamp", "s", 0.5),
        ("SymmetricRamp", "s", -1.5),
        ("PiecewiseSigmoid", "theta", 0.0),
        ("PiecewiseSigmoid", "theta", 1.0),
        ("PiecewiseSigmoid", "gamma", -0.1),
        ("NormalizedSigmoid", "k", 0.0),
        ("NormalizedSigmoid", "k", np.inf),
        ("LogisticDifference", "mu", -1.0),
        ("GeneralizedCrossEntropy", "q", 0.0),
        ("GeneralizedCrossEntropy", "q", 1.5),
    ],
)
def test_a_bad_parameter_is_refused_by_name(name, parameter, value):
    with pytest.raises(ValueError, match=rf"\b{parameter}\b"):
        getattr(losses, name)(**{parameter: value})


def test_a_misspelt_name_is_refused_with_the_choices():
    with pytest.raises(ValueError, match="hnige") as error:
        losses.get("hnige")
    assert all(name in str(error.value) for name in losses.names())


def test_set_params_changes_that_loss_and_no_other():
    loss = losses.get("ramp").set_params(s=-0.5)
    assert loss.get_params() == {"s": -0.5}
    assert (loss.kinks, loss.bounds) == ((-0.5, 1), (0, 1.5))
    assert losses.get("ramp").get_params() == {"s": -1}


@pytest.mark.parametrize(
    "duplicate", [clone, copy.deepcopy, lambda x: pickle.loads(pickle.dumps(x))]
)
@given(loss=st.sampled_from(losses.names()).flatmap(variants))
def test_a_copy_is_the_same_loss(duplicate, loss):
    twin = duplicate(loss)
    assert type(twin) is type(loss)
    assert (twin.get_params(), twin.bounds) == (loss.get_params(), loss.bounds)
