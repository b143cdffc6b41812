"""`check_loss` passes honest losses, and names the property and the margin of a planted fault."""

import re

import numpy as np
import pytest
from quasisecant import losses
from quasisecant.testing import check_loss
from scipy.special import expit
from scipy.stats import norm

from tests.support.checks import MARGIN_LOSSES
from tests.support.own_losses import AWKWARD, formula, twin


def value(t):
    return expit(-t)


def slope(t):
    return -expit(t) * expit(-t)


def wrong_on(low, high, factor):
    return formula(value, lambda t: slope(t) * np.where((low < t) & (t < high), factor, 1))


def jumping(at, size):
    return formula(lambda t: value(t) + size * (t < at), slope)


def ramp_slope_at_1(given):
    return lambda self, t: np.where(t == 1, given, losses.Ramp().subgradient(t))


@pytest.mark.parametrize("name", AWKWARD)
def test_an_honest_loss_passes(name):
    assert check_loss(AWKWARD[name], max_examples=30) is None


@pytest.mark.parametrize("name", MARGIN_LOSSES)
def test_a_twin_passes_with_all_that_the_built_in_loss_declares(name):
    loss = losses.get(name)
    claims = {
        key: getattr(loss, key) for key in ("bounds", "convex", "kinks", "jumps", "trainable")
    }
    assert check_loss(twin(name, **claims), max_examples=30) is None


def test_a_true_curvature_passes():
    loss = formula(value, slope, curvature=staticmethod(lambda t: -slope(t) * np.tanh(t / 2)))
    assert check_loss(loss, max_examples=30) is None


@pytest.mark.parametrize(
    ("loss", "name", "low", "high"),
    [
        (formula(value, lambda t: -slope(t)), "subgradient", -1, 1),
        (formula(expit, lambda t: -slope(t)), "orientation", 0, 1),
        (wrong_on(2.3, 2.31, 1.01), "subgradient", 2.3, 2.31),
        (wrong_on(-12.2, -12.1, 0), "subgradient", -12.2, -12.1),
        (formula(value, lambda t: 1.0001 * slope(t)), "subgradient", -8, 8),
        (jumping(0.737, 1e-6), "continuity", 0.737, 0.737),
        (jumping(-300.5, 0.01), "continuity", -300.5, -300.5),
        (twin("psi"), "continuity", 0, 0),
        (twin("psi", kinks=(0, 1)), "continuity", 0, 0),
        (twin("logistic", jumps=(0.5,)), "continuity", 0.5, 0.5),
        (twin("ramp", bounds=(0, 1.9)), "bounds", -0.91, -0.9),
        (twin("logistic", bounds=(0, 1000)), "bounds", -1100, -1000),
        (formula(value, slope, bounds=(1e-6, 1)), "bounds", 13.8, 13.9),
        (formula(value, slope, convex=True), "convexity", -1, 0),
        (twin(losses.Ramp(s=-5000), convex=True), "convexity", -5200, -4800),
        (twin("ramp", kinks=(1,)), "kinks", -1, -1),
        (twin(losses.Ramp(s=-0.3), smooth=True), "kinks", -0.3, -0.3),
        (twin("hinge", kinks=(0.2, 1)), "kinks", 0.2, 0.2),
        (twin("ramp", kinks=(-1, 1), subgradient=ramp_slope_at_1(1)), "subgradient", 1, 1),
        (formula(value, slope, curvature=staticmethod(slope)), "curvature", -1, 1),
        (formula(lambda t: np.where(t > 20, np.nan, value(t)), slope), "finiteness", 20, 20.1),
    ],
)
def test_a_planted_fault_is_named_with_its_margin(loss, name, low, high):
    with pytest.raises(AssertionError, match=f"^{name}: ") as failure:
        check_loss(loss)
    margin = float(re.search(r"at margin (\S+):", str(failure.value))[1])
    assert low - 1e-6 <= margin <= high + 1e-6


@pytest.mark.parametrize(
    ("loss", "cause"),
    [
        (formula(lambda t: 1 - t, lambda t: 0 * t - 1), "no lower bound"),
        (twin("symmetric_ramp"), "cannot learn from labels"),
        (
            formula(lambda t: -np.log(norm.cdf(t)), lambda t: -norm.pdf(t) / norm.cdf(t)),
            "inf at margin -64; a step of the formula leaves the range",
        ),
    ],
)
def test_what_training_refuses_does_not_pass(loss, cause):
    with pytest.raises(AssertionError, match=f"^training: .*{cause}"):
        check_loss(loss, max_examples=5)


def test_a_class_in_place_of_a_loss_is_refused():
    with pytest.raises(ValueError, match=r"write Ramp\(\)"):
        check_loss(losses.Ramp)
