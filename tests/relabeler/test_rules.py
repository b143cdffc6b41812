"""A rule among the votes is a function of the features, and they must not side with it."""

import numpy as np
import pytest
from quasisecant import Relabeler, Trainer
from scipy import sparse

from tests.support.noisy_labels import blobs, only, redrawn

ROWS = 1500


def overlapping_classes(classes):
    """Training rows, their true classes and noisy labels, and a test set."""
    X, truth = blobs(4 * ROWS, classes, columns=12, spread=1.0)
    return X[:ROWS], truth[:ROWS], redrawn(truth[:ROWS], 0.2), (X[ROWS:], truth[ROWS:])


def rule(X, truth, strength, seed=0, silent=0.0):
    """The nearest of some misplaced class centres. It is silent where it is least sure."""
    centres = np.array([X[truth == k].mean(axis=0) for k in range(truth.max() + 1)])
    centres = strength * centres + np.random.default_rng(seed).normal(0, 0.5, centres.shape)
    scores = (X - X.mean(axis=0)) @ centres.T
    margins = np.ptp(np.sort(scores)[:, -2:], axis=1)
    return np.where(margins >= np.quantile(margins, silent), scores.argmax(axis=1), np.nan)


def mean_of_the_votes(X, votes):
    counts = (votes[:, :, None] == np.arange(np.nanmax(votes) + 1)).sum(axis=1)
    soft_labels = counts / counts.sum(axis=1, keepdims=True)
    return Trainer("logistic", "auto").fit(X, soft_labels=soft_labels)


@pytest.mark.parametrize("checked", [0, 60])
@pytest.mark.parametrize("classes", [2, 5])
@pytest.mark.parametrize(
    "rules",
    [[(0.3, 0)], [(1, 0)], [(3, 0)], [(0.3, 0, 0.5)], [(0.3, 0), (0.5, 1)], [(0.3, 0), (0.6, 0)]],
    ids=["weak", "fair", "strong", "abstaining", "two", "two alike"],
)
def test_labels_and_rules_do_no_worse_than_the_mean_of_their_votes(rules, classes, checked):
    X, truth, y, test = overlapping_classes(classes)
    votes = np.column_stack([rule(X, truth, *each) for each in rules])
    verified = only(truth, np.arange(checked)) if checked else None
    ours = Relabeler().fit(X, y, votes=votes, verified=verified)
    mean = mean_of_the_votes(X, np.column_stack([y, votes]))
    assert ours.score(*test) > mean.score(*test) - 0.01


@pytest.mark.parametrize("layout", [np.asarray, sparse.csr_array])
def test_a_weak_rule_is_graded_below_the_labels_in_any_column(layout):
    X, truth, y, test = overlapping_classes(2)
    votes = np.column_stack([y, rule(X, truth, 0.3)])
    model = Relabeler().fit(layout(X), votes=votes)
    assert model.annotators_[1] == pytest.approx(np.mean(votes[:, 1] == truth), abs=0.1)
    assert model.annotators_[0] > model.annotators_[1]
    assert model.score(*test) > Relabeler().fit(X, y).score(*test) - 0.02


def test_a_rule_that_fires_too_often_does_not_inflate_a_rare_class():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(ROWS, 8))
    truth = (X[:, 0] + 0.5 * rng.logistic(size=ROWS) > 1.6).astype(int)
    eager = (X[:, 0] + X[:, 1] > 0).astype(int)
    model = Relabeler().fit(X, redrawn(truth, 0.05), votes=eager[:, None])
    assert model.predict(X).mean() < 1.5 * truth.mean()


@pytest.mark.parametrize("errors", [0.4, 2 / 3], ids=["hasty", "guessing"])
def test_a_careful_annotator_of_easy_rows_is_not_taken_for_a_rule(errors):
    X, truth = blobs()
    model = Relabeler().fit(X, redrawn(truth, errors), votes=truth[:, None])
    assert np.mean(model.labels_ == truth) > 0.97
