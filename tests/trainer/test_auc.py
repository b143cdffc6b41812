"""The pairwise loss, against the plain sum over all pairs."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from quasisecant import Trainer, losses, objective
from scipy import sparse, stats

from tests.support import datasets
from tests.support.checks import many_examples

LAM = 1e-2


def all_pairs(X, y, w, lam, weights=None):
    """The objective and its gradient, from every pair of a positive and a negative row."""
    weights = np.ones(len(y)) if weights is None else weights
    value, gradient, total = 0.0, np.zeros(len(w)), 0.0
    for i in np.flatnonzero(y > 0):
        differences, pair = X[i] - X[y < 0], weights[i] * weights[y < 0]
        u = np.clip(differences @ w, -1, 1)
        value += pair @ np.where(u < 0, 1 - (1 + u) ** 2 / 2, (1 - u) ** 2 / 2)
        gradient -= (pair * (1 - np.abs(u))) @ differences
        total += pair.sum()
    return value / total + lam * w @ w, gradient / total + 2 * lam * w


def uneven(y):
    return np.random.default_rng(1).choice([0, 0.3, 1, 4], len(y))


@pytest.mark.parametrize("container", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("scale", [0, 1e-3, 1, 30])
@pytest.mark.parametrize("tied", [False, True])
def test_value_and_gradient_are_those_of_the_double_loop(container, weighted, scale, tied):
    X, y = datasets.noisy(300, 3)
    X, w = np.round(X) if tied else X, scale * np.array([1, -0.5, 0.5])
    weights = uneven(y) if weighted else None
    value, grad_w, grad_b = objective(container(X), y, w, 0.7, "auc", LAM, sample_weight=weights)
    expected, gradient = all_pairs(X, y, w, LAM, weights)
    assert value == pytest.approx(expected, rel=1e-11)
    np.testing.assert_allclose(grad_w, gradient, rtol=1e-10, atol=1e-12)
    assert grad_b == pytest.approx(0, abs=1e-12)


@many_examples
@given(t=st.lists(st.floats(-3, 3), min_size=1, max_size=20))
def test_the_loss_of_a_pair_is_the_tail_of_the_triangular_distribution(t):
    loss, triangle = losses.get("auc"), (0.5, -1, 2)
    np.testing.assert_allclose(loss.value(t), stats.triang.sf(t, *triangle), atol=1e-15)
    np.testing.assert_allclose(loss.subgradient(t), -stats.triang.pdf(t, *triangle), atol=1e-15)


# Halves tie, and lie exactly at the ends of each other's windows.
any_score = st.integers(-6, 6).map(lambda n: n / 2) | st.floats(-3, 3) | st.floats(-1e3, 1e3)
one_class = st.lists(st.tuples(any_score, st.floats(0.01, 100)), min_size=1, max_size=12)


@many_examples
@given(positives=one_class, negatives=one_class)
def test_any_scores_and_weights_give_the_double_loop(positives, negatives):
    scores, weights = np.transpose(positives + negatives)
    # With a column for each row, the gradient shows every row's own slope.
    X, y = np.eye(len(scores)), np.repeat([1.0, -1.0], [len(positives), len(negatives)])
    value, grad_w, _ = objective(X, y, scores, 0, "auc", 0, sample_weight=weights)
    expected, gradient = all_pairs(X, y, scores, 0, weights)
    assert value == pytest.approx(expected, rel=1e-11, abs=1e-14)
    np.testing.assert_allclose(grad_w, gradient, rtol=1e-10, atol=1e-14)


@pytest.mark.parametrize(("direction", "expected"), [(1.0, 0.0), (-1.0, 1.0)])
def test_separated_scores_give_an_end_of_the_range_and_no_slope(direction, expected):
    X, y = datasets.noisy(300, 1)
    value, grad_w, _ = objective(
        X + 10 * y[:, None], y, [direction], 0, "auc", 0, sample_weight=uneven(y)
    )
    assert 0 <= value <= 1
    assert value == pytest.approx(expected, abs=1e-14)
    assert grad_w == pytest.approx([0], abs=1e-14)


@pytest.mark.parametrize("offsets", [[1e8], [-1e8, 0, 1e8]])
def test_scores_near_1e8_lose_no_digits(offsets):
    X, y = datasets.noisy(300, 1)
    # Multiples of 2⁻²⁰ keep the scores exact, so any error is the sums' own.
    X = np.column_stack([np.round(X * 2**20) / 2**20, np.resize(offsets, len(y))])
    value, grad_w, _ = objective(X, y, np.ones(2), 0, "auc", 0, sample_weight=uneven(y))
    expected, gradient = all_pairs(X, y, np.ones(2), 0, uneven(y))
    assert value == pytest.approx(expected, rel=1e-11)
    assert grad_w[0] == pytest.approx(gradient[0], rel=1e-9)
    assert grad_w[1] == pytest.approx(gradient[1], abs=1e-6)


def test_the_fit_is_a_stationary_point_below_its_logistic_start():
    X, y = datasets.noisy()
    model = Trainer("auc", LAM, tol=1e-10).fit(X, y, uneven(y))
    start = Trainer("logistic", LAM).fit(X, y, uneven(y))
    value, gradient = all_pairs(X, y, model.coef_[0], LAM, uneven(y))
    assert model.objective_ == pytest.approx(value, rel=1e-9)
    assert value < all_pairs(X, y, start.coef_[0], LAM, uneven(y))[0]
    assert np.abs(gradient).max() < 1e-5


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("tied", [False, True])
def test_the_intercept_maximises_balanced_training_accuracy(weighted, tied):
    X, y = datasets.noisy(300, 2)
    keep = (y < 0) | (np.arange(len(y)) % 3 == 0)
    X, y = (np.round(X) if tied else X)[keep] + 3, y[keep]
    weights = uneven(y) if weighted else np.ones(len(y))
    model = Trainer("auc", LAM).fit(X, y, weights if weighted else None)

    def balanced(positive):
        return np.mean(
            [np.average(positive == (y > 0), weights=weights * (y == k)) for k in (-1, 1)]
        )

    scores = model.decision_function(X)
    best = max(balanced(scores > threshold) for threshold in scores)
    assert balanced(model.predict(X) > 0) == pytest.approx(best, rel=1e-12)


def test_the_intercept_is_zero_when_none_is_fitted():
    model = Trainer("auc", LAM, fit_intercept=False).fit(*datasets.noisy())
    assert model.intercept_.tolist() == [0]


def test_one_class_has_no_pairs_and_is_refused():
    X, y = datasets.noisy()
    for labels, weights in [(np.ones_like(y), None), (y, 1.0 * (y > 0))]:
        with pytest.raises(ValueError, match="class"):
            objective(X, labels, np.ones(5), 0, "auc", sample_weight=weights)
        with pytest.raises(ValueError, match="class"):
            Trainer("auc").fit(X, labels, weights)
