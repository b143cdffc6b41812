"""Calibrated probabilities match the labels' rates, and never overturn a prediction."""

import pickle

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from quasisecant import Trainer, TrainerCV, load, losses, save
from quasisecant._trainer.calibration import calibrate
from quasisecant.dask import DaskTrainer
from scipy.special import expit, softmax
from sklearn.metrics import log_loss, roc_auc_score

from tests.support.checks import may_collapse, seeds
from tests.support.clusters import cut


def drawn(chances, rng):
    return (rng.random((len(chances), 1)) > chances.cumsum(axis=1)[:, :-1]).sum(axis=1)


@given(
    seed=seeds,
    shape=st.sampled_from([(), (3,), (7,)]),
    is_multilabel=st.booleans(),
    rows=st.sampled_from([2, 30, 400]),
    size=st.sampled_from([0.0, 1e-9, 1.0, 1e9]),
)
def test_any_scores_give_probabilities_that_agree_with_their_predictions(
    seed, shape, is_multilabel, rows, size
):
    rng, is_multilabel = np.random.default_rng(seed), is_multilabel and bool(shape)
    scores, new = size * rng.standard_cauchy((2, rows, *shape)) - rng.random(shape)
    if shape and not is_multilabel:
        codes, predicted = (
            drawn(np.tile(rng.dirichlet(np.ones(shape)), (rows, 1)), rng),
            new.argmax(1),
        )
    else:
        codes, predicted = (rng.random(scores.shape) < rng.random()) * 1, new > 0
    chances = calibrate(scores, codes, rng.lognormal(size=rows)).probabilities(new, is_multilabel)
    assert (chances > 0).all()
    if is_multilabel:
        assert_array_equal(chances > 0.5, predicted)
    else:
        assert_allclose(chances.sum(axis=1), 1)
        assert_array_equal(chances.argmax(axis=1), predicted)


@pytest.mark.parametrize("rows", [4000, 60_000])
def test_it_recovers_the_probabilities_that_drew_the_labels(rows):
    rng = np.random.default_rng(0)
    scores = rng.normal(-3, 2, rows)
    truth = 0.05 + 0.85 * expit(2 * scores - 0.2)
    found = calibrate(scores, (rng.random(rows) < truth) * 1, None).probabilities(scores, False)
    assert np.mean(abs(found[:, 1] - truth)) < 1 / rows**0.5


def test_wrong_labels_far_out_do_not_flatten_the_others():
    rng = np.random.default_rng(0)
    scores = rng.normal(0, 2, 3000)
    codes, truth = (rng.random(3000) < expit(2 * scores)) * 1, expit(2 * scores[60:])
    scores[:60] = 1e4 * (1 - 2 * codes[:60])
    found = calibrate(scores, codes, None).probabilities(scores[60:], False)
    assert np.mean(abs(found[:, 1] - truth)) < 0.06


def spenders(seed):
    """Most rows spend nothing and seldom return. The others return about half of the time."""
    rng = np.random.default_rng(seed)
    spent = rng.lognormal(0, 1.5, 9000) * (rng.random(9000) < 0.3)
    X = np.c_[spent / spent.std(), rng.normal(size=(9000, 4))]
    return X, (rng.random(9000) < expit(np.where(spent > 0, 0.1 * spent, -3) + X[:, 1] / 2)) * 1


def grades(seed):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(9000, 5))
    return X, drawn(softmax(0.7 * X[:, :4] + [2, 1, -1, -2], axis=1), rng)


def frauds(seed):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(9000, 12))
    return X, (rng.random(9000) < expit(X[:, 0] - 0.5 * X[:, 1] - 4)) * 1


@may_collapse
@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize("table", [spenders, grades, frauds])
def test_a_default_search_on_unequal_classes_is_calibrated_and_ranks(table, seed):
    X, y = table(seed)
    ours, logistic = (TrainerCV(loss).fit(X[:3000], y[:3000]) for loss in ("ramp", "logistic"))
    X, is_given = X[3000:], np.eye(y.max() + 1)[y[3000:]]
    chances, rates = ours.predict_proba(X), is_given.mean(axis=0)
    assert_array_equal(chances.argmax(axis=1), ours.predict(X))
    assert_allclose(chances.mean(axis=0), rates, atol=0.025)
    assert log_loss(is_given, chances) < -rates @ np.log(rates)
    assert (
        roc_auc_score(is_given, chances) > roc_auc_score(is_given, logistic.predict_proba(X)) - 0.04
    )


@may_collapse
def test_a_search_says_that_it_turned_to_logistic_and_a_named_scorer_keeps_the_loss():
    X, y = (each[:3000] for each in frauds(0))
    search = TrainerCV().fit(X, y)
    results = search.cv_results_
    assert (search.loss_, set(results["param_loss"])) == ("logistic", {"ramp", "logistic"})
    assert (
        search.best_score_ == results["mean_test_score"][results["param_loss"] == "logistic"].max()
    )
    assert TrainerCV(scoring="accuracy").fit(X, y).loss_ == "ramp"


@pytest.mark.parametrize("classes", [2, 5])
@pytest.mark.parametrize("loss", ["logistic_difference", losses.LogisticDifference(mu=3)], ids=str)
def test_the_log_loss_of_logistic_difference_is_its_objective_plus_a_constant(
    loss, classes, tmp_path
):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(800, 6))
    y = drawn(0.8 * softmax(4 * X[:, :classes], axis=1) + 0.2 / classes, rng)
    model = Trainer(loss).fit(X, y)
    mu = getattr(loss, "mu", max(1, 0.5 + np.log(classes - 1)))
    redrawn = classes / (np.exp(mu) - 1 + classes)
    mean_loss = model.objective_ - model.lam_ * np.square(model.coef_).sum()
    chances = model.predict_proba(X)
    assert log_loss(y, chances) == pytest.approx(
        mean_loss - np.log(1 - redrawn + redrawn / classes)
    )
    assert_allclose(np.exp(model.predict_log_proba(X)), chances)
    save(model, tmp_path / "model.json")
    for copy in load(tmp_path / "model.json"), pickle.loads(pickle.dumps(model)):
        assert_array_equal(copy.predict_proba(X), chances)
    lazy = DaskTrainer(loss).fit(cut(X, 300), y)
    assert_allclose(lazy.predict_proba(cut(X, 300)).compute(), chances, atol=1e-3)
    assert_allclose(lazy.to_trainer().predict_proba(X), chances, atol=1e-3)


def test_each_label_of_several_has_the_probabilities_of_its_own_fit():
    X = np.random.default_rng(0).normal(size=(300, 3))
    chances = Trainer("logistic_difference", 0.01).fit(X, X > 0.3).predict_proba(X)
    alone = Trainer("logistic_difference", 0.01).fit(X, X[:, 2] > 0.3).predict_proba(X)
    assert_allclose(chances[:, 2], alone[:, 1])


def test_any_other_loss_points_to_the_search():
    with pytest.raises(AttributeError, match="TrainerCV calibrates them"):
        Trainer("ramp").predict_proba(np.eye(2))


@may_collapse
@pytest.mark.parametrize("seed", range(3))
def test_a_model_that_overfits_is_not_calibrated_on_its_own_rows(seed):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(4250, 120))
    y = rng.random(4250) < expit(0.5 * X[:, 0] - 2.3)
    search = TrainerCV(lams=[1, 0.1], scoring="accuracy").fit(X[:250], y[:250])
    base = log_loss(y[250:], np.full(4000, y[:250].mean()))
    assert log_loss(y[250:], search.predict_proba(X[250:])) < base + 0.02
