"""`TrainerCV`: its choice, its probabilities and its suspicions."""

import pickle

import numpy as np
import pytest
from quasisecant import Trainer, TrainerCV, losses
from quasisecant._search.grid import lam_list
from quasisecant._trainer import advice
from quasisecant._trainer.diagnostics import Diagnostics, History, Stop
from quasisecant._trainer.fit import Fit
from quasisecant._trainer.model import LinearModel
from quasisecant._trainer.training_set import TrainingSet
from scipy import sparse
from sklearn.datasets import make_blobs, make_multilabel_classification
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics import average_precision_score, log_loss
from sklearn.model_selection import (
    GridSearchCV,
    GroupKFold,
    KFold,
    ShuffleSplit,
    cross_val_predict,
)
from sklearn.utils.estimator_checks import parametrize_with_checks

from tests.support import datasets
from tests.support.checks import TRAINABLE_LOSSES, assert_same_bits, may_collapse

LAMS = [1e-1, 1e-2, 1e-3]


@may_collapse
@pytest.mark.filterwarnings("ignore:The least populated class")
@parametrize_with_checks(
    [TrainerCV("logistic", [1e-2, 1e-3], cv=2, tol=1e-12)],
    expected_failed_checks=lambda _: dict.fromkeys(
        [f"check_sample_weight_equivalence_on_{kind}_data" for kind in ("dense", "sparse")],
        "The calibration softens labels by the number of rows, which repeating them changes.",
    ),
)
def test_scikit_learn_accepts_the_estimator(estimator, check):
    check(estimator)


@pytest.mark.parametrize("scoring", [None, "roc_auc", "balanced_accuracy"])
@pytest.mark.parametrize("loss", ["ramp", "logistic"])
def test_the_search_agrees_with_a_grid_search(loss, scoring):
    X, y = datasets.noisy(300)
    options = {"cv": KFold(4), "scoring": scoring}
    ours = TrainerCV(loss, LAMS, tol=1e-10, **options).fit(X, y)
    theirs = GridSearchCV(
        Trainer(loss, tol=1e-10), {"lam": LAMS}, return_train_score=True, **options
    ).fit(X, y)
    for key in "split2_test_score", "mean_train_score", "std_test_score", "rank_test_score":
        np.testing.assert_allclose(ours.cv_results_[key], theirs.cv_results_[key], atol=1e-9)
    assert theirs.cv_results_["rank_test_score"][LAMS.index(ours.lam_)] == 1
    assert ours.lam_ == theirs.best_params_["lam"] or scoring is None  # Log loss breaks its ties.
    assert_same_bits(ours, Trainer(loss, ours.lam_, tol=1e-10).fit(X, y))


def test_of_several_losses_the_one_that_withstands_outliers_is_chosen():
    X, y = datasets.noisy(600, flipped=0)
    X[::10] *= -20
    search = TrainerCV(["logistic", losses.Ramp(-0.5)], LAMS).fit(X, y)
    assert search.loss_ == losses.Ramp(-0.5)
    assert len(search.cv_results_["params"]) == 6


def test_a_tie_in_accuracy_goes_to_the_lower_log_loss_and_another_to_the_larger_lam():
    rng = np.random.default_rng(0)
    X, lams = rng.normal(size=(2000, 2)) * [1, 0.1], [10, 1e-3, 100]
    y = X @ [0.3, 6] + rng.logistic(size=2000) > 3
    with pytest.warns(UserWarning, match="never predicts"):
        search = TrainerCV("logistic", lams).fit(X, y)
    assert np.ptp(search.cv_results_["mean_test_score"]) == 0
    assert search.lam_ == 1e-3
    with pytest.warns(UserWarning, match="never predicts"):
        assert TrainerCV("logistic", lams, scoring=lambda *_: 1.0).fit(X, y).lam_ == 100


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("factor", [1e-4, 1e3])
def test_the_default_lams_follow_the_scale_of_the_columns(form, factor):
    X, y = datasets.noisy()
    X = np.column_stack([X, np.full(len(X), 0.1), np.zeros(len(X))])
    plain, scaled = (TrainerCV("logistic").fit(form(c * X), y) for c in (1, factor))
    lams = plain.cv_results_["param_lam"]
    np.testing.assert_allclose(scaled.cv_results_["param_lam"], factor**2 * lams, rtol=1e-2)
    assert lams[0] == pytest.approx(X.var(axis=0).max(), rel=1e-2)


def default_lams(X, weights=None):
    return lam_list(None, TrainingSet.of(X, np.arange(X.shape[0]) % 2, weights, 1))


def two_sources(rows):
    """Rows that alternate between two scales, so that an even stride meets only one."""
    X = np.random.default_rng(0).standard_normal((rows, 7))
    X[::2] *= 1000
    return X


def duplicated(rows):
    return two_sources(40)[np.arange(rows) % 40]


def timestamped(rows):
    """Days in nanoseconds, beside which the other columns vanish from any sum."""
    days = 1.7e18 + 8.64e13 * (np.arange(rows) % 3)
    return np.column_stack([days, two_sources(rows) / 1000])


@pytest.mark.parametrize("form", [np.asarray, np.float32, sparse.csr_array])
@pytest.mark.parametrize("table", [two_sources, duplicated, timestamped])
@pytest.mark.parametrize("rows", [301, 18_001])
@pytest.mark.parametrize("weighted", [False, True])
def test_the_default_lams_do_not_depend_on_the_order_of_the_rows(form, table, rows, weighted):
    X, rng = table(rows), np.random.default_rng(1)
    weights = rng.choice([0, 0.1, 1, 30], rows) if weighted else None
    expected = default_lams(form(X), weights)
    for order in (np.roll(np.arange(rows), 1), rng.permutation(rows)):
        assert default_lams(form(X[order]), weights[order] if weighted else None) == expected


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("table", [two_sources, duplicated])
def test_the_default_lams_of_a_sample_follow_the_scale_of_all_rows(form, table):
    X = table(18_000)
    lams = np.array(default_lams(form(X)))
    assert lams[0] == pytest.approx(X.var(axis=0).max(), rel=0.1)
    np.testing.assert_allclose(default_lams(form(1e-3 * X)), 1e-6 * lams, rtol=1e-9)


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("value", [np.nan, np.inf])
@pytest.mark.parametrize("rows", [7, slice(None)])
def test_the_default_lams_leave_a_value_that_is_not_finite_to_the_fit(form, value, rows):
    X, y = datasets.noisy()
    X[rows, 2] = value
    with pytest.raises(ValueError, match=r"at row \d+ and column 2"):
        TrainerCV().fit(form(X), y)


@pytest.mark.parametrize("rows", [600, 20_000])
def test_a_strong_penalty_on_the_list_does_not_trap_the_weak_ones(rows):
    X, _ = datasets.noisy(rows)
    y = X[:, 0] > 1.3
    search = TrainerCV("ramp", [100, 1, 1e-4]).fit(X, y)
    assert search.cv_results_["mean_test_score"][0] == pytest.approx(1 - y.mean(), abs=1e-3)
    assert search.score(X, y) > 0.98


def test_many_rows_score_as_exact_fits_do():
    X, y = datasets.noisy(20_000)
    ours = TrainerCV("ramp", LAMS, cv=3).fit(X, y)
    theirs = GridSearchCV(Trainer(), {"lam": LAMS}, cv=3).fit(X, y)
    scores = (search.cv_results_["mean_test_score"] for search in (ours, theirs))
    np.testing.assert_allclose(*scores, atol=2e-3)
    assert ours.objective_ <= Trainer(lam=ours.lam_).fit(X, y).objective_


@pytest.mark.parametrize("cv", [3, GroupKFold(3)])
def test_groups_stay_whole(cv):
    """Each group has its own column and a random label, so only a leak can predict it."""
    groups = np.tile(np.arange(60), 5)
    X, y = np.eye(60)[groups], np.random.default_rng(0).integers(2, size=60)[groups]
    X += 0.01 * np.random.default_rng(1).normal(size=X.shape)  # Exact copies stay whole anyway.
    assert TrainerCV("logistic", [1e-4], cv=3).fit(X, y).cv_results_["mean_test_score"] == 1
    grouped = TrainerCV("logistic", [1e-4], cv=cv).fit(X, y, groups=groups)
    assert grouped.cv_results_["mean_test_score"] < 0.7


@pytest.mark.parametrize("scoring", [None, "accuracy"])
def test_integer_weights_count_as_repeated_rows(scoring):
    X, y = datasets.noisy()
    counts, part = np.arange(len(y)) % 4, np.arange(len(y)) % 3

    def search(rows, weights):
        cv = [(np.flatnonzero(part[rows] != k), np.flatnonzero(part[rows] == k)) for k in range(3)]
        model = TrainerCV("logistic", LAMS, cv=cv, scoring=scoring, tol=1e-12)
        return model.fit(X[rows], y[rows], weights)

    weighted = search(np.arange(len(y)), counts)
    repeated = search(np.repeat(np.arange(len(y)), counts), None)
    scores = (model.cv_results_["mean_test_score"] for model in (weighted, repeated))
    np.testing.assert_allclose(*scores)
    np.testing.assert_allclose(weighted.coef_, repeated.coef_, atol=1e-5)
    np.testing.assert_allclose(weighted.predict_proba(X), repeated.predict_proba(X), atol=1e-2)


@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize("loss", TRAINABLE_LOSSES)
def test_probabilities_agree_with_predictions_and_beat_a_guess(loss, classes):
    X, y = make_blobs(240, 3, centers=classes, cluster_std=4, random_state=1)
    search = TrainerCV(loss, [1e-2], cv=3).fit(X, y)
    chances = search.predict_proba(X)
    np.testing.assert_allclose(chances.sum(axis=1), 1)
    np.testing.assert_array_equal(chances.argmax(axis=1), search.predict(X))
    assert log_loss(y, chances) < 0.7 * np.log(classes)


@pytest.mark.parametrize("class_weight", [None, {True: 4}])
def test_probabilities_are_the_true_ones_under_the_class_weights(class_weight):
    rng = np.random.default_rng(0)
    X = rng.standard_normal((8000, 2))
    odds = np.exp(2 * X[:, 0] - 0.5)
    y = rng.random(len(X)) < odds / (1 + odds)
    odds *= 4 if class_weight else 1
    search = TrainerCV("hinge", [1e-4], class_weight=class_weight).fit(X, y)
    assert np.abs(search.predict_proba(X)[:, 1] - odds / (1 + odds)).mean() < 0.02


@may_collapse
def test_scores_that_tell_nothing_still_agree_with_predictions():
    X, y = datasets.noisy(flipped=0.5, seed=3)
    search = TrainerCV("square", [1e-2]).fit(X, y)
    np.testing.assert_array_equal(
        search.classes_[search.predict_proba(X).argmax(1)], search.predict(X)
    )


def test_a_bounded_loss_can_be_tuned_for_log_loss():
    X, y = datasets.noisy()
    scores = (
        TrainerCV("ramp", LAMS, scoring="neg_log_loss").fit(X, y).cv_results_["mean_test_score"]
    )
    assert (scores > -np.log(2)).all()


def test_suspicion_ranks_by_held_out_margin_and_finds_the_flips():
    (X, y), truth = datasets.noisy(600, flipped=0.15), datasets.noisy(600, flipped=0)[1]
    search = TrainerCV("ramp", [1e-2]).fit(X, y)
    scores = cross_val_predict(Trainer("ramp", 1e-2), X, y, method="decision_function")
    for rows in y > 0, y < 0:
        assert (np.diff(search.suspicion_[rows][np.argsort((y * scores)[rows])]) <= 1e-9).all()
    assert average_precision_score(y != truth, search.suspicion_) > 0.95


@pytest.mark.parametrize("classes", [2, 3])
def test_suspicion_comes_from_the_candidate_with_the_best_probabilities(classes):
    X, y = make_blobs(300, 20, centers=classes, cluster_std=14, random_state=0)
    lams = [1e-6, 1.0]
    weakest = TrainerCV("logistic", lams, scoring=lambda model, *_: np.abs(model.coef_).sum())
    assert weakest.fit(X, y).lam_ == lams[0]
    best = TrainerCV("logistic", lams[1:]).fit(X, y)
    np.testing.assert_allclose(weakest.suspicion_, best.suspicion_, atol=1e-9)


@may_collapse
@pytest.mark.filterwarnings("ignore:The least populated class")
@pytest.mark.parametrize("class_weight", [None, "balanced"])
def test_a_class_of_one_row_does_not_flatten_the_probabilities(class_weight):
    X, y = make_blobs(150, centers=[[0, 4], [4, 0], [-4, -4]], random_state=0)
    X[0], y[0] = (10, 10), 3
    search = TrainerCV(lams=LAMS, class_weight=class_weight).fit(X, y)
    assert search.suspicion_.argmax() == 0
    assert np.median(search.suspicion_) < 0.1


def test_a_fold_that_class_weights_leave_untested_is_named():
    X, y = np.arange(30.0)[:, None], np.arange(30) // 10
    with pytest.raises(ValueError, match="test rows of fold 0 of cv all have weight 0"):
        TrainerCV(cv=KFold(5), class_weight={0: 0}).fit(X, y)


def test_a_row_that_is_never_held_out_has_no_suspicion():
    X, y = datasets.noisy()
    cv = ShuffleSplit(2, test_size=0.25, random_state=0)
    held_out = np.isin(np.arange(len(y)), [test for _, test in cv.split(X)])
    np.testing.assert_array_equal(np.isnan(TrainerCV(cv=cv).fit(X, y).suspicion_), ~held_out)


def test_multilabel_targets_get_a_probability_a_label():
    X, y = make_multilabel_classification(200, n_classes=3, random_state=0)
    search = TrainerCV("hinge", LAMS).fit(X, y)
    np.testing.assert_array_equal(search.predict_proba(X) > 0.5, search.predict(X))
    assert search.suspicion_.shape == (200,)


def test_any_thread_count_gives_the_same_bits():
    X, y = datasets.noisy(15_000)
    first, second = (TrainerCV(lams=LAMS, n_jobs=n).fit(X, y) for n in (1, 8))
    assert_same_bits(first, second)
    np.testing.assert_array_equal(first.suspicion_, second.suspicion_)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"lams": []}, "lams must be"),
        ({"lams": 0.1}, "lams must be"),
        ({"lams": [1, -1]}, "not negative"),
        ({"loss": []}, "empty"),
        ({"loss": ["ramp", "rmap"]}, "unknown loss 'rmap'"),
        ({"scoring": ["f1", "accuracy"]}, "one name"),
        ({"cv": []}, "no folds"),
        ({"cv": KFold(2)}, "fold 0 of cv trains on one class"),
        ({"solver": "newton"}, "unknown solver"),
    ],
)
def test_a_bad_setting_is_named(options, message):
    with pytest.raises(ValueError, match=message):
        TrainerCV(**options).fit(np.arange(20.0)[:, None], np.arange(20) >= 10)


def test_a_value_that_is_not_finite_is_named():
    X, y = datasets.noisy()
    X[7, 2] = np.nan
    with pytest.raises(ValueError, match="NaN, at row 7 and column 2"):
        TrainerCV().fit(X, y)


@pytest.mark.parametrize(
    ("stops", "more_iterations_help"),
    [
        ([Stop.CONVERGED, Stop.STALLED], False),
        ([Stop.CONVERGED, Stop.ITERATION_LIMIT], True),
        ([Stop.STALLED, Stop.ITERATION_LIMIT], True),
    ],
)
def test_only_a_fit_at_the_limit_is_advised_to_raise_max_iter(stops, more_iterations_help):
    model = LinearModel(np.ones((1, 2)), np.zeros(1), np.arange(2), multilabel=False)
    diagnostics = Diagnostics(1.0, Stop.overall(stops), 1.0, History((), (), (), ()), ())
    for given in advice.on_folds(stops), advice.on_fit(Fit(model, diagnostics)):
        with pytest.warns(ConvergenceWarning) as caught:
            advice.warn(given)
        (warning,) = caught
        assert warning.category is ConvergenceWarning
        assert ("max_iter" in str(warning.message)) == more_iterations_help
        assert str(pickle.loads(pickle.dumps(warning.message))) == str(warning.message)


def test_a_variance_that_overflows_does_not_set_the_list_of_lams():
    X = np.random.default_rng(1).normal(size=(200, 4))
    X[3, 1] = 1e155
    lams = lam_list(None, TrainingSet.of(X, X[:, 0] > 0, None, 1))
    assert lams[0] == pytest.approx(1, rel=0.5)
