"""`compare`, and the default grid and the calibration that its searches rest on."""

import numpy as np
import pandas as pd
import pytest
from quasisecant import TrainerCV, compare, losses
from quasisecant._data.targets import Targets
from quasisecant._search.grid import lam_list
from quasisecant._trainer.training_set import TrainingSet
from scipy import sparse, stats
from sklearn import config_context
from sklearn.base import clone
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.metrics import get_scorer
from sklearn.model_selection import (
    GridSearchCV,
    LeaveOneGroupOut,
    ShuffleSplit,
    StratifiedKFold,
    cross_val_score,
)
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from tests.support import datasets
from tests.support.peers import logistic_regression

LAMS = [1e-1, 1e-3]


@pytest.mark.parametrize("scoring", [None, "roc_auc"])
def test_the_scores_are_those_of_a_nested_cross_validation(scoring):
    X, y = datasets.noisy()
    result = compare(X, y, ["ramp", "logistic"], cv=4, scoring=scoring, lams=LAMS)
    assert result.losses == ["logistic", "ramp"]
    for loss, scores in zip(result.losses, result.scores, strict=True):
        search = TrainerCV(loss, LAMS, cv=3, scoring=scoring)
        np.testing.assert_allclose(scores, cross_val_score(search, X, y, cv=4, scoring=scoring))


def test_the_interval_allows_for_overlapping_folds():
    X, y = datasets.noisy(flipped=0.2)
    result = compare(X, y, ["ramp"], cv=5, lams=LAMS)
    differences = result.scores[1] - result.scores[0]
    reach = stats.t.ppf(0.975, 4) * differences.std(ddof=1) * np.sqrt(1 / 5 + 1 / 4)
    row = result.to_frame().loc["ramp"]
    assert reach > 0
    assert [row.low, row.high] == pytest.approx(differences.mean() + np.array([-reach, reach]))


def test_a_clear_difference_is_announced():
    X, y = datasets.noisy(1000, flipped=0)
    X[::20] *= -10
    result = compare(X, y, [losses.Ramp(-0.5)], cv=5, lams=LAMS)
    assert str(result).endswith("Clearly better than logistic: Ramp(s=-0.5).")
    assert result._repr_html_().count("<tr>") == 3


def test_the_lack_of_a_clear_difference_is_announced():
    result = compare(*datasets.noisy(flipped=0), ["squared_hinge"], cv=5, lams=LAMS)
    assert "No difference from logistic is clear." in str(result)
    assert "No difference from logistic is clear." in result._repr_html_()


def test_one_fold_is_refused():
    with pytest.raises(ValueError, match="two folds"):
        compare(*datasets.noisy(), cv=ShuffleSplit(1))


def test_a_loss_is_compared_once_and_not_with_itself():
    X, y = datasets.noisy()
    result = compare(X, y, ["ramp", losses.Ramp(), losses.Logistic()], cv=2, lams=LAMS)
    assert result.losses == ["logistic", "ramp"]
    with pytest.raises(ValueError, match="other than 'logistic'"):
        compare(X, y, ["logistic"])


def test_two_training_groups_are_enough_to_choose_lam():
    X, y = datasets.noisy()
    options = {"cv": LeaveOneGroupOut(), "lams": LAMS}
    assert compare(X, y, ["ramp"], groups=np.arange(len(y)) % 3, **options).scores.shape == (2, 3)
    with pytest.raises(ValueError, match="split again to choose lam: they hold too few groups"):
        compare(X, y, ["ramp"], groups=np.arange(len(y)) % 2, **options)


@pytest.mark.filterwarnings("ignore:The least populated class")
def test_a_class_too_rare_for_the_inner_folds_is_explained():
    X, _ = datasets.noisy()
    with pytest.raises(ValueError, match="split again to choose lam: they hold too few rows"):
        compare(X, np.arange(len(X)) < 2, cv=2)


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_matrix])
@pytest.mark.parametrize("factors", [[1e6], [1e9, 1e6, 1e3], [100] * 10])
def test_outliers_do_not_move_the_default_lams(form, factors):
    X, y = datasets.noisy()
    clean = lam_list(None, TrainingSet.of(X, y, None, 1))
    X[: len(factors)] *= np.array(factors)[:, None]
    search = TrainerCV(cv=2).fit(form(X), y)
    lams, tried = (
        lam_list(None, TrainingSet.of(form(X), y, None, 1)),
        search.cv_results_["param_lam"],
    )
    np.testing.assert_allclose(lams, clean, rtol=0.1)
    np.testing.assert_array_equal(tried, lams[: len(tried)])
    assert search.score(X, y) > 0.8


def test_rare_entries_set_the_default_lams_where_nothing_else_varies():
    y = np.arange(400) % 100 == 0
    X = 1e-3 * y[:, None]
    assert TrainerCV("hinge", cv=2).fit(X, y).cv_results_["param_lam"][0] == pytest.approx(
        X.var(), rel=1e-2
    )


@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize("factor", [-1e4, 1e8])
def test_an_outlier_does_not_flatten_the_probabilities(classes, factor):
    X, _ = datasets.noisy(600)
    y = (X + np.random.default_rng(1).gumbel(0, 0.3, X.shape))[:, :classes].argmax(axis=1)
    spoiled = np.vstack([factor * X[:1], X[1:]])
    clean, robust = (TrainerCV(lams=[1e-2]).fit(each, y).predict_proba(X) for each in (X, spoiled))
    assert np.abs(robust - clean).mean() < 0.02


QUICK = {"cv": 3, "lams": [0.01]}


def noisy_and_clean():
    """Training rows with flipped labels, and test rows with true ones."""
    rng = np.random.default_rng(0)
    X = rng.normal(size=(600, 4))
    truth = (X[:, 0] + X[:, 1] > 0.5) * 1
    y = np.where(rng.random(600) < 0.2, 1 - truth, truth)
    return X[:300], y[:300], X[300:], truth[300:]


def fold_models(estimator, X, y):
    return [clone(estimator).fit(X[rows], y[rows]) for rows, _ in StratifiedKFold(3).split(X, y)]


@pytest.mark.parametrize("scoring", [None, "roc_auc"])
def test_an_estimator_scores_as_in_cross_val_score_on_the_users_frame(scoring):
    X, y, _, _ = noisy_and_clean()
    frame, y = pd.DataFrame(X, columns=list("abcd")), pd.Series(np.array(["no", "yes"])[y])
    by_name = make_column_transformer((StandardScaler(), ["a", "b"]))
    estimator = make_pipeline(by_name, LogisticRegression())
    result = compare(frame, y, estimator, scoring=scoring, **QUICK)
    expected = cross_val_score(estimator, frame, y, cv=3, scoring=scoring)
    np.testing.assert_allclose(result.scores[1], expected)
    assert not hasattr(estimator[-1], "coef_")


def test_names_are_readable_and_distinct():
    X, y, _, _ = noisy_and_clean()
    plain = LogisticRegression()
    estimators = [
        plain,
        "ramp",
        plain,
        LogisticRegression(tol=0.1),
        make_pipeline(StandardScaler(), plain),
    ]
    assert compare(X, y, estimators, **QUICK).losses[1:] == [
        "LogisticRegression",
        "ramp",
        "LogisticRegression #2",
        "LogisticRegression(tol=0.1)",
        "StandardScaler + LogisticRegression",
    ]
    named = compare(X, y, {"mine": "ramp", "theirs": plain}, **QUICK)
    assert list(named.to_frame().index) == ["logistic", "mine", "theirs"]


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ([LogisticRegression], r"write LogisticRegression\(\)"),
        ([LinearRegression()], "must be a scikit-learn classifier"),
        ([StandardScaler()], "must be a scikit-learn classifier"),
        ({"logistic": LogisticRegression()}, "the baseline's name"),
        ({1: "ramp"}, "names for the table"),
        ({}, "empty"),
        ([3], "unknown loss"),
    ],
)
def test_what_is_no_entrant_is_refused(given, message):
    with pytest.raises(ValueError, match=message):
        compare(*datasets.noisy(), given)


@pytest.mark.parametrize("routing", [False, True])
def test_weights_reach_an_estimator_unscaled(routing):
    X, y, _, _ = noisy_and_clean()
    weights, plain = np.where(y == 1, 30.0, 10.0), logistic_regression(C=1e-3)
    expected = [
        clone(plain).fit(X[a], y[a], weights[a]).score(X[b], y[b], weights[b])
        for a, b in StratifiedKFold(3).split(X, y)
    ]
    with config_context(enable_metadata_routing=routing):
        if routing:
            estimators = [plain, make_pipeline(clone(plain).set_fit_request(sample_weight=True))]
        else:
            estimators = [plain, make_pipeline(plain), GridSearchCV(plain, {"tol": [1e-4]}, cv=2)]
        result = compare(X, y, estimators, sample_weight=weights, **QUICK)
    np.testing.assert_allclose(result.scores[1:], [expected] * len(estimators))


def test_an_estimator_that_takes_no_weights_is_named():
    X, y, _, _ = noisy_and_clean()
    with pytest.warns(UserWarning, match="KNeighborsClassifier.*take no sample_weight") as caught:
        compare(X, y, [KNeighborsClassifier()], sample_weight=1 + y, **QUICK)
    assert [each.filename for each in caught] == [__file__]


def test_a_failing_estimator_is_named():
    with pytest.raises(ValueError, match="fitting the estimator 'broken'"):
        compare(*datasets.noisy(), {"broken": LogisticRegression(tol=-1)}, **QUICK)


@pytest.mark.parametrize(
    ("options", "scorer"),
    [
        ({}, "accuracy"),
        ({"scoring": "roc_auc"}, "roc_auc"),
        ({"class_weight": "balanced"}, "balanced_accuracy"),
    ],
)
def test_each_folds_model_is_scored_on_the_clean_set(options, scorer):
    X, y, X_test, y_test = noisy_and_clean()
    estimator = KNeighborsClassifier()
    result = compare(X, y, [estimator], X_test=X_test, y_test=y_test, **options, **QUICK)
    for each, scores in zip(
        [TrainerCV("logistic", **options, **QUICK), estimator], result.scores, strict=True
    ):
        expected = [get_scorer(scorer)(m, X_test, y_test) for m in fold_models(each, X, y)]
        np.testing.assert_allclose(scores, expected)
    assert f"test {options.get('scoring', 'accuracy')}" in str(result)


@pytest.mark.parametrize(("scoring", "tolerance"), [(None, 0.05), ("accuracy", 0.35)])
def test_identical_folds_leave_the_interval_of_a_paired_bootstrap(scoring, tolerance):
    X, y, X_test, y_test = noisy_and_clean()
    estimator, same = KNeighborsClassifier(1), [(np.arange(290), np.arange(290, 300))] * 2
    test = {"X_test": X_test, "y_test": y_test}
    row = (
        compare(X, y, [estimator], cv=same, lams=[0.01], scoring=scoring, **test).to_frame().iloc[1]
    )
    ours, theirs = (
        model.fit(X[:290], y[:290]).predict(X_test) == y_test
        for model in (TrainerCV("logistic", **QUICK), estimator)
    )
    means = np.random.default_rng(0).choice(1.0 * theirs - ours, (4000, len(ours))).mean(axis=1)
    assert row.high - row.low == pytest.approx(2 * 1.96 * means.std(), rel=tolerance)


def test_a_huge_test_set_leaves_the_interval_of_the_folds():
    X, y, X_test, y_test = noisy_and_clean()
    test = {"X_test": np.tile(X_test, (1000, 1)), "y_test": np.tile(y_test, 1000)}
    result = compare(X, y, [logistic_regression(C=0.01)], **test, **QUICK)
    reach = (
        stats.t.ppf(0.975, 2) * np.diff(result.scores, axis=0).std(ddof=1) * (1 / 3 + 1 / 2) ** 0.5
    )
    row = result.to_frame().iloc[1]
    assert reach < row.high - row.difference < 1.02 * reach


@pytest.mark.parametrize("scoring", [None, "accuracy"])
def test_labels_in_an_order_of_their_own_score_as_numbers_do(scoring):
    X, y, X_test, y_test = noisy_and_clean()
    classes, estimators = np.array(["9", "10"], dtype=object), ["ramp", LogisticRegression()]
    options = {"X_test": X_test, "scoring": scoring, **QUICK}
    targets = Targets(classes, y.astype(np.uint32))
    spelt = compare(X, targets, estimators, y_test=classes[y_test], **options)
    np.testing.assert_allclose(
        spelt.scores, compare(X, y, estimators, y_test=y_test, **options).scores
    )


def test_a_multilabel_test_set_counts_whole_rows():
    X, _, X_test, _ = noisy_and_clean()
    y, y_test, estimator = (X > 0) * 1, X_test > 0, KNeighborsClassifier()
    result = compare(sparse.csr_array(X), y, [estimator], X_test=X_test, y_test=y_test, **QUICK)
    assert result.scores[1, 0] == pytest.approx(
        estimator.fit(X[100:], y[100:]).score(X_test, y_test)
    )


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda X, y: (X, None), "y_test is missing"),
        (lambda X, y: (None, y), "X_test is missing"),
        (lambda X, y: (X.iloc[:, :3], y), "X_test has 3 columns, and X has 4"),
        (lambda X, y: (X[list("bacd")], y), "the column 'b' where X has 'a'"),
        (lambda X, y: (X * np.nan, y), "X_test contains NaN"),
        (lambda X, y: (X[:1], y[:1]), "one row"),
        (lambda X, y: (X, y[1:]), r"y_test has shape \(299,\)"),
        (lambda X, y: (X, 2 * y), r"labels that y never has, such as \[2\]"),
        (lambda X, y: (X, [None, *y[1:]]), "y_test cannot be used.*missing labels"),
    ],
)
def test_a_test_set_that_does_not_match_is_refused(spoil, message):
    X, y, X_test, y_test = noisy_and_clean()
    X_test, y_test = spoil(pd.DataFrame(X_test, columns=list("abcd")), y_test)
    with pytest.raises(ValueError, match=message):
        compare(pd.DataFrame(X, columns=list("abcd")), y, X_test=X_test, y_test=y_test)
