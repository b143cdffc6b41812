"""`compare`, and the default grid and the calibration that its searches rest on."""

import datasets
import numpy as np
import pytest
from quasisecant import TrainerCV, compare, losses
from quasisecant._fitting.training_set import TrainingSet
from quasisecant._selection.grid import lam_list
from scipy import sparse, stats
from sklearn.model_selection import LeaveOneGroupOut, ShuffleSplit, cross_val_score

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
