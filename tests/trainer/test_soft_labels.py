"""A row with class shares costs what its copies would, one for each class at that weight."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from quasisecant import Trainer, losses
from scipy import sparse
from scipy.special import softmax

from tests.support.checks import MARGIN_LOSSES, may_collapse

LAM = 1e-2
SOFT_LOSSES = [name for name in MARGIN_LOSSES if losses.get(name).trainable]


def problem(classes, rows=120):
    rng = np.random.default_rng(classes)
    X = rng.standard_normal((rows, 4))
    shares = softmax(2 * X @ rng.standard_normal((4, classes)), axis=1)
    shares[shares < 0.05] = 0
    return X, shares / shares.sum(axis=1, keepdims=True), rng.uniform(0.5, 2, rows)


def copies(X, shares, weights):
    rows, labels = np.nonzero(shares)
    return X[rows], labels, shares[rows, labels] * weights[rows]


@may_collapse
@pytest.mark.parametrize("classes", [2, 4])
@pytest.mark.parametrize("loss", SOFT_LOSSES)
def test_the_objective_is_that_of_weighted_copies(loss, classes):
    X, shares, weights = problem(classes)
    soft = Trainer(loss, LAM).fit(X, sample_weight=weights, soft_labels=shares)
    hard = Trainer(loss, LAM, warm_start=True)
    hard.coef_, hard.intercept_, hard.classes_ = soft.coef_, soft.intercept_, soft.classes_
    # Going on from the soft fit, the copies find nothing lower, and nothing that differs.
    assert hard.fit(*copies(X, shares, weights)).objective_ == pytest.approx(
        soft.objective_, rel=1e-3
    )


@may_collapse
@pytest.mark.parametrize("class_weight", [None, "balanced", {0: 3.0}])
@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("classes", [2, 4])
@pytest.mark.parametrize("loss", ["logistic", "hinge"])
def test_a_convex_loss_reaches_the_optimum_of_the_copies(loss, classes, form, class_weight):
    X, shares, weights = problem(classes)
    options = {"class_weight": class_weight}
    soft = Trainer(loss, LAM, **options).fit(form(X), None, weights, soft_labels=shares)
    hard = Trainer(loss, LAM, **options).fit(*copies(X, shares, weights))
    assert soft.objective_ == pytest.approx(hard.objective_, rel=1e-4)
    assert_allclose(soft.coef_, hard.coef_, atol=0.05)


def test_a_frames_columns_name_the_classes_in_any_order():
    X, shares, _ = problem(3)
    named = Trainer("logistic").fit(X, soft_labels=pd.DataFrame(shares, columns=["c", "a", "b"]))
    plain = Trainer("logistic").fit(X, soft_labels=shares)
    assert_array_equal(named.predict(X), np.array(["c", "a", "b"])[plain.predict(X)])


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda shares: 2 * shares, "sum to 1"),
        (lambda shares: shares[1:], "119 rows"),
        (lambda shares: shares[:, 0], "column for each"),
        (lambda shares: shares + np.array([1, -1, 0]), "from 0 to 1"),
        (lambda shares: shares * np.nan, "from 0 to 1"),
        (lambda shares: np.full(shares.shape, "a"), "table of numbers"),
        (lambda shares: pd.DataFrame(shares, columns=["a", "a", "b"]), "twice"),
    ],
)
def test_what_is_no_table_of_shares_is_refused(spoil, message):
    X, shares, _ = problem(3)
    with pytest.raises(ValueError, match=message):
        Trainer().fit(X, soft_labels=spoil(shares))


def test_soft_labels_go_with_neither_y_nor_a_pairwise_loss():
    X, shares, _ = problem(2)
    with pytest.raises(ValueError, match="not both"):
        Trainer().fit(X, shares.argmax(axis=1), soft_labels=shares)
    with pytest.raises(ValueError, match="pairwise"):
        Trainer("auc").fit(X, soft_labels=shares)
