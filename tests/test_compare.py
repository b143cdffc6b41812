"""`compare`: nested scores, their intervals and their display."""

import datasets
import numpy as np
import pytest
from quasisecant import TrainerCV, compare, losses
from scipy import stats
from sklearn.model_selection import ShuffleSplit, cross_val_score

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
