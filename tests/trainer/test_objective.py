"""The fused pass agrees with plain NumPy."""

import numpy as np
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from quasisecant import losses, objective
from scipy import sparse

from tests.support import reference
from tests.support.checks import MARGIN_LOSSES, seeds, variants
from tests.support.datasets import noisy

LAYOUTS = {
    "C": np.ascontiguousarray,
    "Fortran": np.asfortranarray,
    "strided": lambda X: np.repeat(X, 2, axis=1)[:, ::2],
    "CSR": sparse.csr_array,
    "CSC": sparse.csc_matrix,
}


@st.composite
def problems(draw):
    """X, y, w, b, λ and weights, in shapes on both sides of the vector and block widths."""
    rng = np.random.default_rng(draw(seeds))
    n, d = rng.choice([1, 2, 7, 31, 32, 33, 100, 257]), rng.choice([1, 3, 4, 8, 15, 17, 33, 70])
    X = rng.standard_normal((n, d)) * (rng.random((n, d)) < draw(st.sampled_from([1, 0.2])))
    weights = np.r_[1, rng.exponential(size=n - 1) * (rng.random(n - 1) < 0.8)]
    return (
        X.astype(draw(st.sampled_from([np.float64, np.float32]))),
        rng.choice([-1.0, 1.0], n),
        2 * rng.standard_normal(d) / np.sqrt(d),
        rng.standard_normal(),
        draw(st.sampled_from([1e-3, 0.0, 2.0])),
        weights if draw(st.booleans()) else None,
    )


def flat(result):
    return np.hstack(result)


@pytest.mark.parametrize("name", MARGIN_LOSSES)
@given(data=st.data(), problem=problems())
def test_value_and_subgradient_match_numpy_in_every_layout(name, data, problem):
    X, y, w, b, lam, weights = problem
    loss = data.draw(variants(name))
    t, p = y * (X @ w + b), reference.shares(y, weights)
    residuals = p * y * loss.subgradient(t)
    value = p @ loss.value(t) + lam * w @ w
    expected = flat([value, residuals @ X + 2 * lam * w, residuals.sum()])
    for layout, arrange in LAYOUTS.items():
        result = objective(arrange(X), y, w, b, loss, lam, sample_weight=weights)
        assert_allclose(flat(result), expected, rtol=1e-10, atol=1e-12, err_msg=layout)


@pytest.mark.parametrize("name", reference.LOSSES)
@given(problem=problems(), seed=seeds)
def test_away_from_kinks_the_subgradient_matches_finite_differences(name, problem, seed):
    X, y, w, b, lam, weights = problem
    loss, h = losses.get(name), 1e-7
    assume(np.all(abs(np.subtract.outer(y * (X @ w + b), loss.kinks + loss.jumps)) > 1e-5))
    u = np.random.default_rng(seed).standard_normal(len(w) + 1) / np.sqrt(len(w))
    behind, here, ahead = (
        reference.objective(X, y, w + s * u[:-1], b + s * u[-1], name, lam, weights)
        for s in (-h, 0, h)
    )
    result = flat(objective(X, y, w, b, name, lam, sample_weight=weights))
    assert result[0] == pytest.approx(here, rel=1e-10)
    assert result[1:] @ u == pytest.approx((ahead - behind) / (2 * h), abs=1e-6 * (1 + here))


@pytest.mark.parametrize("name", reference.CONVEX)
@given(seed=seeds)
def test_the_subgradient_inequality_holds_with_rows_on_the_kink(name, seed):
    rng = np.random.default_rng(seed)
    X, y, w = rng.integers(-1, 2, (40, 3)), rng.choice([-1, 1], 40), rng.integers(-1, 2, 3)
    value, grad_w, grad_b = objective(X, y, w, 1.0, name, 0.1)
    for step in rng.standard_normal((8, 4)) * np.logspace(-6, 1, 8)[:, None]:
        there = reference.objective(X, y, w + step[1:], 1 + step[0], name, 0.1)
        assert there >= value + grad_w @ step[1:] + grad_b * step[0] - 1e-12


@pytest.mark.parametrize("layout", ["C", "CSR"])
def test_many_float32_rows_are_summed_in_float64_to_the_same_bits_on_any_threads(layout):
    X, y = noisy(200_003, 9)
    X, w = (X + 3).astype(np.float32), np.linspace(-1, 1, 9)
    residuals = X @ w + 0.5 - y
    expected = flat([np.mean(residuals**2), 2 * residuals @ X / len(y), 2 * residuals.mean()])
    X = LAYOUTS[layout](X)
    one, *others = (flat(objective(X, y, w, 0.5, "square", 0, n_jobs=n)) for n in (1, 2, 8, -1))
    assert_allclose(one, expected, rtol=1e-11)
    assert_array_equal(others, [one] * 3)


def test_logistic_is_exact_at_margins_of_a_million():
    result = objective(np.array([[1e6], [-1e6]]), np.ones(2), np.ones(1), 0.0, "logistic", 0.0)
    assert_allclose(flat(result), [5e5, 5e5, -0.5])


def test_an_overflowing_row_gives_infinity_unless_its_weight_is_zero():
    arguments = np.array([[0.0], [-1e6]]), np.ones(2), np.ones(1), 0.0, "exponential", 0.0
    assert objective(*arguments)[0] == np.inf
    assert_allclose(flat(objective(*arguments, sample_weight=np.array([1.0, 0]))), [1, 0, -1])


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"y": np.array([0.0, 1, 1])}, r"\by\b|label"),
        ({"y": np.ones(4)}, "4"),
        ({"w": np.ones(5)}, "5"),
        ({"lam": -1.0}, "lam"),
        ({"loss": "hnige"}, "squared_hinge"),
        ({"sample_weight": np.array([1.0, -1, 1])}, "(?i)weight"),
        ({"sample_weight": np.zeros(3)}, "(?i)weight"),
        ({"sample_weight": np.ones(4)}, "(?i)weight"),
        ({"X": np.full((3, 2), np.nan)}, "NaN"),
    ],
)
def test_bad_arguments_are_refused_with_the_cause(change, cause):
    arguments = {"X": np.ones((3, 2)), "y": np.ones(3), "w": np.ones(2), "b": 0.0}
    with pytest.raises(ValueError, match=cause):
        objective(**arguments | change)
