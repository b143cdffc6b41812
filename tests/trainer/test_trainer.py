"""`Trainer` as a scikit-learn classifier: weights, warm starts, reports and warnings."""

import copy
import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from quasisecant import Trainer, losses
from scipy.special import expit
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.preprocessing import scale
from sklearn.utils.estimator_checks import parametrize_with_checks

from tests.support import reference
from tests.support.checks import (
    TRAINABLE_LOSSES,
    assert_optimal,
    assert_same_bits,
    each_solver,
    may_collapse,
)
from tests.support.datasets import mammography, noisy, rare_positives
from tests.support.peers import logistic_regression

X, y = noisy()
COUNTS = np.random.default_rng(0).integers(0, 4, len(y))


def expected_failures(_):
    reason = "Compares scores to 1e-7, but a solver's tolerance bounds only the objective."
    return {
        f"check_sample_weight_equivalence_on_{kind}_data": reason for kind in ("dense", "sparse")
    }


@may_collapse
@parametrize_with_checks([Trainer(), Trainer("logistic")], expected_failed_checks=expected_failures)
def test_scikit_learn_accepts_the_estimator(estimator, check):
    check(estimator)


@each_solver
@pytest.mark.parametrize("loss", reference.CONVEX)
def test_integer_weights_equal_repeated_rows(loss, solver):
    model = Trainer(loss, 1e-2, solver=solver, tol=1e-10)
    rows = np.repeat(np.arange(len(y)), COUNTS)
    weighted, repeated = clone(model).fit(X, y, COUNTS), clone(model).fit(X[rows], y[rows])
    assert_optimal(weighted, X[rows], y[rows], rel=1e-7)
    assert weighted.objective_ == pytest.approx(repeated.objective_, rel=1e-8)
    assert_allclose(weighted.coef_, repeated.coef_, atol=1e-3)


def test_class_weights_multiply_sample_weights():
    model = Trainer("hinge", class_weight={"no": 1, "yes": 2.5})
    model.fit(X, np.where(y > 0, "yes", "no"), COUNTS)
    assert_optimal(model, X, y, COUNTS * np.where(y > 0, 2.5, 1))


def test_balanced_weights_give_each_class_the_same_total():
    model = Trainer("hinge", class_weight="balanced").fit(X, y)
    assert_optimal(model, X, y, 1 / np.where(y > 0, sum(y > 0), sum(y < 0)))


def test_logistic_probabilities_are_scikit_learns_at_the_matching_c():
    model = Trainer("logistic", 1e-2, tol=1e-10).fit(X, y)
    peer = logistic_regression(C=1 / (2e-2 * len(y)), tol=1e-10).fit(X, y)
    assert_allclose(model.predict_proba(X), peer.predict_proba(X), atol=1e-4)


@pytest.mark.parametrize("stretch", [1, 1e6])
def test_probabilities_agree_with_scores_and_predictions(stretch):
    model, rows = Trainer("logistic").fit(X, y), stretch * X
    probabilities, scores = model.predict_proba(rows), model.decision_function(rows)
    assert_allclose(probabilities, expit(np.c_[-scores, scores]), atol=1e-15)
    assert_array_equal(model.classes_[probabilities.argmax(axis=1)], model.predict(rows))


@pytest.mark.parametrize("loss", TRAINABLE_LOSSES)
def test_every_trainable_loss_learns_the_plane_and_reports_its_work(loss):
    model = Trainer(loss).fit(X, y)
    assert model.score(*noisy(flipped=0)) > 0.9
    assert (model.coef_.shape, model.intercept_.shape) == ((1, 5), (1,))
    assert_allclose(model.decision_function(X), X @ model.coef_[0] + model.intercept_, atol=1e-12)
    assert hasattr(model, "predict_proba") == (loss in ("logistic", "logistic_difference"))
    assert model.converged_
    history = model.history_
    lengths = {key: len(column) for key, column in history.items()}
    assert lengths == dict.fromkeys(["stage", "passes", "objective"], model.n_iter_)
    assert np.all(np.diff(np.r_[0, history["passes"], model.n_passes_]) >= 0)


@pytest.mark.parametrize("loss", reference.CONVEX + reference.NONCONVEX)
def test_the_history_ends_at_the_objective_of_the_coefficients(loss):
    model = Trainer(loss).fit(X, y)
    attained = reference.attained(model, X, y)
    assert model.history_["objective"][-1] == pytest.approx(attained, rel=1e-10)


@may_collapse
@pytest.mark.parametrize("solver", ["classic", "quasisecant"])
@pytest.mark.parametrize("loss", ["hinge", "logistic"])
def test_each_entry_of_the_history_is_the_objective_of_a_fit_stopped_there(loss, solver):
    values = Trainer(loss, solver=solver).fit(X, y).history_["objective"]
    for steps in 1, 2, 4:
        with pytest.warns(ConvergenceWarning):
            stopped = Trainer(loss, solver=solver, max_iter=steps).fit(X, y)
        assert values[steps - 1] == pytest.approx(reference.attained(stopped, X, y), rel=1e-10)


@pytest.mark.parametrize("solver", ["classic", "quasisecant"])
def test_the_history_of_a_convex_fit_descends(solver):
    values = Trainer("hinge", solver=solver).fit(X, y).history_["objective"]
    assert np.all(np.diff(np.r_[1, values]) <= 1e-12)


def test_ramp_resists_the_far_wrong_labels_that_drag_hinge():
    X, clean = noisy(1000, flipped=0)
    wrong = np.arange(1000) < 50
    dirty = np.where(wrong[:, None], 4 * X, X), np.where(wrong, -clean, clean)
    hinge, ramp = (Trainer(loss).fit(*dirty).score(X, clean) for loss in ("hinge", "ramp"))
    assert ramp > max(hinge, 0.98)


def test_a_warm_start_reaches_the_new_optimum():
    model = Trainer("hinge", 1e-1, warm_start=True).fit(X, y)
    assert_optimal(model.set_params(lam=1e-3).fit(X, y), X, y)


def test_a_warm_start_at_the_optimum_saves_iterations():
    model = Trainer("logistic", warm_start=True).fit(X, y)
    cold = model.n_iter_
    assert model.fit(X, y).n_iter_ < cold


@pytest.mark.parametrize("loss", reference.NONCONVEX)
def test_a_warm_start_overrides_init_and_never_ends_above_itself(loss):
    model = Trainer("smoothed_01", warm_start=True).fit(X + 10, y)
    start = reference.attained(model.set_params(loss=loss, init="zero"), X + 10, y)
    assert reference.attained(model.fit(X + 10, y), X + 10, y) <= start * (1 + 1e-12)


def test_a_warm_start_refuses_a_different_number_of_columns():
    model = Trainer(warm_start=True).fit(X, y)
    with pytest.raises(ValueError, match=r"features|columns"):
        model.fit(X[:, :3], y)


def test_without_warm_start_a_second_fit_forgets_the_first():
    assert_same_bits(Trainer().fit(X[:, :3], -y).fit(X, y), Trainer().fit(X, y))


def test_a_grid_search_reaches_the_parameters_of_the_loss():
    grid, loss = [-2.0, -0.25], losses.Ramp()
    search = GridSearchCV(Trainer(loss), {"loss__s": grid}, cv=3, error_score="raise").fit(X, y)
    scores = [cross_val_score(Trainer(losses.Ramp(s=s)), X, y, cv=3).mean() for s in grid]
    assert_allclose(search.cv_results_["mean_test_score"], scores)
    assert loss.get_params() == {"s": -1}


@pytest.mark.parametrize("s", [-2.0, -0.25])
def test_a_loss_object_trains_with_its_own_parameters(s):
    model = Trainer(losses.Ramp(s=s), 1e-2).fit(X, y)
    expected = reference.objective(X, y, model.coef_[0], model.intercept_[0], "ramp", 1e-2, s=s)
    assert model.objective_ == pytest.approx(expected, rel=1e-10)


def test_copies_keep_the_model_and_refit_to_the_same_bits():
    model = Trainer(losses.Ramp(s=-0.5)).fit(X, y)
    for twin in copy.deepcopy(model), pickle.loads(pickle.dumps(model)), clone(model).fit(X, y):
        assert_same_bits(twin, model)
        assert_same_bits(twin.fit(X, y), model)


def test_only_verbose_writes_and_only_to_stderr(capfd):
    quiet = Trainer().fit(X, y)
    assert tuple(capfd.readouterr()) == ("", "")
    assert_same_bits(Trainer(verbose=True).fit(X, y), quiet)
    out, err = capfd.readouterr()
    assert not out
    assert err.strip()


@pytest.mark.parametrize("solver", ["auto", "quasisecant", "classic"])
@pytest.mark.parametrize("loss", ["hinge", "ramp", "psi"])
def test_the_iteration_limit_warns_with_advice(loss, solver):
    with pytest.warns(ConvergenceWarning, match="max_iter"):
        model = Trainer(loss, solver=solver, max_iter=2).fit(X, y)
    assert (model.converged_, model.n_iter_) == (False, 2)
    assert model.objective_ == pytest.approx(reference.attained(model, X, y), rel=1e-10)


def test_a_model_that_never_predicts_a_class_warns():
    with pytest.warns(UserWarning, match="class_weight") as caught:
        model = Trainer(lam=1e3).fit(X, y)
    assert "lam" in str(caught[0].message)
    assert len(set(model.predict(X))) == 1


@pytest.mark.parametrize("load", [mammography, rare_positives])
def test_a_model_that_almost_never_predicts_a_class_warns_and_the_advice_works(load):
    X, y = load()
    with pytest.warns(UserWarning, match="class_weight"):
        Trainer(lam=0.1).fit(scale(X), y)
    model = Trainer(lam=0.1, class_weight="balanced").fit(scale(X), y)
    assert np.mean(model.predict(scale(X))[y > 0] > 0) > 0.5
