"""More than two classes: the joint margin, one-vs-rest, and multilabel targets."""

from functools import cache

import numpy as np
import pytest
from quasisecant import Trainer
from scipy import sparse

from tests.support import reference
from tests.support.checks import assert_same_bits, each_solver
from tests.support.peers import logistic_regression

JOINT = [name for name in reference.CONVEX + reference.NONCONVEX if name != "square"]
LAM = 1e-2


def classes(rows=150, columns=5, count=4):
    """Overlapping classes, on columns of which a third is zero."""
    rng = np.random.default_rng(0)
    X = rng.standard_normal((rows, columns)) * (rng.random((rows, columns)) < 2 / 3)
    scores = 2 * X @ rng.standard_normal((columns, count)) + rng.gumbel(size=(rows, count))
    return X, scores.argmax(axis=1)


def joint_objective(model, X, y, loss, sample_weight=None):
    return reference.joint_objective(X, y, model.coef_, model.intercept_, loss, LAM, sample_weight)


def uneven(y):
    return np.random.default_rng(1).choice([0, 0.3, 1, 4], len(y))


@cache
def optimum(loss, weighted, fit_intercept):
    X, y = classes()
    weights = uneven(y) if weighted else None
    return reference.joint_optimum(X, y, loss, LAM, weights, fit_intercept).value


@each_solver
@pytest.mark.parametrize("container", [np.asarray, sparse.csr_array], ids=["dense", "csr"])
@pytest.mark.parametrize("fit_intercept", [True, False], ids=["intercept", "no_intercept"])
@pytest.mark.parametrize("weighted", [False, True], ids=["plain", "weighted"])
@pytest.mark.parametrize("loss", [name for name in JOINT if name in reference.CONVEX])
def test_convex_joint_fits_reach_the_optimum(loss, weighted, fit_intercept, container, solver):
    X, y = classes()
    weights = uneven(y) if weighted else None
    for options, allowed in [({}, 1e-4), ({"tol": 1e-10}, 1e-7)]:
        model = Trainer(loss, LAM, fit_intercept=fit_intercept, solver=solver, **options)
        attained = joint_objective(model.fit(container(X), y, weights), X, y, loss, weights)
        assert attained == pytest.approx(optimum(loss, weighted, fit_intercept), rel=allowed, abs=0)
        assert fit_intercept or not model.intercept_.any()


@pytest.mark.parametrize("fit_intercept", [True, False])
def test_logistic_is_multinomial_logistic_regression(fit_intercept):
    X, y = classes()
    weights = np.random.default_rng(1).uniform(0.1, 2, len(y))
    C = 1 / (2 * LAM * weights.sum())
    peer = logistic_regression(C=C, fit_intercept=fit_intercept, tol=1e-10).fit(X, y, weights)
    model = Trainer("logistic", LAM, fit_intercept=fit_intercept, tol=1e-10).fit(X, y, weights)
    assert model.objective_ == pytest.approx(joint_objective(peer, X, y, "logistic", weights))
    np.testing.assert_allclose(model.coef_, peer.coef_, atol=1e-4)
    np.testing.assert_allclose(model.predict_proba(X), peer.predict_proba(X), atol=1e-4)


@pytest.mark.parametrize("loss", JOINT)
def test_the_objective_is_the_loss_of_the_joint_margin_and_the_intercepts_sum_to_zero(loss):
    X, y = classes()
    weights = np.random.default_rng(1).integers(0, 4, len(y))
    model = Trainer(loss, LAM).fit(X, y, weights)
    assert model.coef_.shape == (4, 5)
    assert model.objective_ == pytest.approx(joint_objective(model, X, y, loss, weights), rel=1e-9)
    assert model.intercept_.sum() == pytest.approx(0, abs=1e-9)


@pytest.mark.parametrize("loss", ["logistic", "hinge", "squared_hinge"])
def test_dense_and_sparse_rows_reach_the_same_optimum(loss):
    X, y = classes()
    dense, compressed = (Trainer(loss, LAM).fit(rows, y) for rows in (X, sparse.csr_array(X)))
    assert compressed.objective_ == pytest.approx(dense.objective_, rel=1e-5)
    assert joint_objective(compressed, X, y, loss) == pytest.approx(compressed.objective_, rel=1e-9)


def assert_one_fit_a_column(model, X, indicators):
    parts = [Trainer(model.loss, LAM).fit(X, column) for column in indicators.T]
    np.testing.assert_array_equal(model.coef_, [part.coef_[0] for part in parts])
    np.testing.assert_array_equal(model.intercept_, [part.intercept_[0] for part in parts])
    assert model.objective_ == pytest.approx(sum(part.objective_ for part in parts))
    return parts


@pytest.mark.parametrize("loss", ["square", "auc"])
def test_losses_without_a_joint_margin_go_one_against_the_rest(loss):
    X, y = classes(count=3)
    assert_one_fit_a_column(Trainer(loss, LAM).fit(X, y), X, y[:, None] == np.arange(3))


@pytest.mark.parametrize("loss", ["logistic", "ramp"])
@pytest.mark.parametrize("container", [np.asarray, sparse.csr_array])
def test_multilabel_targets_get_one_binary_fit_a_label(loss, container):
    X, _ = classes()
    Y = (X[:, :3] + X[:, 2:] > 0.2).astype(int)
    model = Trainer(loss, LAM).fit(X, container(Y))
    parts = assert_one_fit_a_column(model, X, Y)
    np.testing.assert_array_equal(model.predict(X).T, [part.predict(X) for part in parts])


def test_the_collapse_warning_names_the_class_that_is_never_predicted():
    X, y = classes(count=3)
    labels = np.array(["ash", "elm", "oak"])[y]
    labels[::40] = "yew"
    with pytest.warns(UserWarning, match=r"classes \['yew'\].*class_weight"):
        model = Trainer("ramp", LAM).fit(X, labels)
    assert set(model.predict(X)) == {"ash", "elm", "oak"}


@pytest.mark.parametrize("loss", ["logistic", "ramp"])
@pytest.mark.parametrize("container", [np.asarray, sparse.csr_array])
def test_any_thread_count_gives_the_same_bits(loss, container):
    X, y = classes(20_000, 10, 3)
    first, *others = (Trainer(loss, tol=1e-4, n_jobs=n).fit(container(X), y) for n in (1, 2, 8))
    for other in others:
        assert_same_bits(first, other)


def test_one_against_the_rest_warns_of_the_classes_that_never_win():
    rng = np.random.default_rng(6)
    X = rng.normal(size=(300, 1))
    y = np.digitize(X[:, 0] + 0.3 * rng.normal(size=300), [-0.2, 0.2])
    with pytest.warns(UserWarning, match="never predicts the classes") as caught:
        model = Trainer("square").fit(X, y)
    assert str(sorted({0, 1, 2} - set(model.predict(X).tolist()))) in str(caught[0].message)


def test_one_against_the_rest_does_not_warn_when_all_scores_are_negative():
    y = np.arange(90) % 3
    model = Trainer("square", 10).fit(np.eye(3)[y], y)
    assert model.decision_function(np.eye(3)).max() < 0
    assert model.score(np.eye(3)[y], y) == 1


def test_one_against_the_rest_names_a_class_without_weight():
    y = np.array(["a", "b", "c"] * 10)
    with pytest.raises(ValueError, match="the class 'b'"):
        Trainer("square").fit(np.arange(30.0)[:, None], y, y != "b")


def test_a_warm_start_cannot_switch_from_classes_to_labels():
    y = np.arange(90) % 3
    model = Trainer("logistic", warm_start=True).fit(np.eye(3)[y], y)
    with pytest.raises(ValueError, match="multilabel"):
        model.fit(np.eye(3)[y], np.eye(3, dtype=int)[y])


def test_multilabel_class_weights_are_for_the_two_answers():
    labels = np.eye(3, dtype=int)[np.arange(90) % 3]
    with pytest.raises(ValueError, match="0 and 1 only"):
        Trainer(class_weight={0: 1, 1: 2, 2: 3}).fit(labels, labels)


@pytest.mark.parametrize("weight", [1e9, 1e12])
def test_one_very_heavy_row_does_not_stall_logistic(weight):
    X, y = classes()
    weights = np.where(np.arange(len(y)), 1, weight)
    assert Trainer("logistic", 0.01 / weight, max_iter=500).fit(X, y, weights).converged_
