"""A copy of a row in the training folds must not confirm its original's label."""

import tracemalloc

import numpy as np
import pytest
from quasisecant import TrainerCV, compare
from quasisecant._data.folds import folds_of_originals
from quasisecant._data.repeats import column_sizes, originals_in, row_keys
from scipy import sparse
from sklearn.metrics import log_loss
from sklearn.model_selection import StratifiedKFold


def weak_signal(rows, seed):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(rows, 100))
    return X, (0.5 * X[:, :5].sum(axis=1) + rng.logistic(size=rows) > 0).astype(int)


ORDERS = {
    "joined files": np.tile(np.arange(200), 3),
    "bootstrap": np.random.default_rng(0).integers(200, size=600),
}


@pytest.mark.parametrize("layout", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("rows", ORDERS.values(), ids=ORDERS)
def test_copies_flatter_neither_the_score_nor_the_probabilities(rows, layout):
    (X, y), (X_new, y_new) = weak_signal(200, 0), weak_signal(5000, 1)
    search = TrainerCV("logistic").fit(layout(X[rows]), y[rows])
    assert search.best_score_ < search.score(X_new, y_new) + 0.1
    assert log_loss(y_new, search.predict_proba(X_new)) < np.log(2) + 0.1


def test_copies_do_not_flatter_a_multilabel_search():
    (X, y), rows = weak_signal(200, 0), ORDERS["joined files"]
    labels = np.column_stack([y, weak_signal(200, 2)[1]])
    assert TrainerCV("logistic").fit(X[rows], labels[rows]).best_score_ < 0.7


def test_copies_do_not_flatter_a_comparison():
    (X, y), rows = weak_signal(200, 0), ORDERS["joined files"]
    assert compare(X[rows], y[rows], ["hinge"], cv=3, lams=[1, 1e-3]).scores.mean() < 0.7


def test_an_oversampled_class_of_three_rows_gets_three_folds():
    X, y = weak_signal(100, 0)[0], np.arange(100) < 3
    X[y] += 1
    rows = np.r_[np.arange(100), np.tile(np.arange(3), 3)]
    results = TrainerCV("logistic", [0.1], scoring="roc_auc").fit(X[rows], y[rows]).cv_results_
    assert "split2_test_score" in results
    assert "split3_test_score" not in results
    assert results["mean_test_score"] > 0.9


def test_rows_that_repeat_by_nature_keep_the_folds_of_scikit_learn():
    rng = np.random.default_rng(0)
    X = rng.integers(2, size=(600, 7)).astype(float)
    y = X[:, 0] - X[:, 1] + rng.logistic(size=600) > 0
    ours, theirs = (TrainerCV("logistic", cv=cv).fit(X, y) for cv in (5, StratifiedKFold(5)))
    assert ours.best_score_ == theirs.best_score_


def test_the_copies_in_a_wide_sparse_matrix_are_found_without_making_it_dense():
    X = sparse.csr_array(sparse.random(500, 50_000, density=4e-4, random_state=0))
    X = X[np.tile(np.arange(500), 2)]
    tracemalloc.start()
    originals = originals_in(X, row_keys(X, 1), np.arange(1000) % 2, np.ones(1000, bool))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert (originals[:500] == originals[500:]).all()
    assert len(set(originals)) == 500
    assert peak < 20e6  # The dense matrix takes 400 MB.


@pytest.mark.parametrize("layout", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("unit", [1e3, 1e9])
def test_rows_that_share_only_a_timestamp_are_no_copies(unit, layout):
    rng = np.random.default_rng(0)
    days = (1.7e9 + 86_400 * rng.integers(50, size=200)) * unit
    X = layout(np.c_[rng.normal(size=(200, 6)), days][ORDERS["joined files"]])
    keys = row_keys(X, 1, column_sizes(X))
    originals = originals_in(X, keys, np.arange(600) % 2, np.ones(600, bool))
    assert (originals == originals[ORDERS["joined files"]]).all()
    assert len(set(originals)) == 200


def test_a_class_that_only_later_copies_have_is_spread_over_the_folds():
    originals, y = np.r_[np.arange(200), np.arange(30)], np.repeat([0, 1], [200, 30])
    for fold in folds_of_originals(5, y, originals):
        assert y[fold.test].sum() == 6
        assert not set(originals[fold.train]) & set(originals[fold.test])


def test_no_cv_is_five_folds_that_keep_copies_together():
    (X, y), rows = weak_signal(200, 0), ORDERS["joined files"]
    none, five = (TrainerCV("logistic", [0.1], cv=cv).fit(X[rows], y[rows]) for cv in (None, 5))
    assert none.best_score_ == five.best_score_


@pytest.mark.filterwarnings("ignore")  # The timestamps are not scaled.
def test_a_search_does_not_take_rows_of_one_day_for_copies():
    X, y = weak_signal(200, 0)
    X[:, -1] = (1.7e9 + 86_400 * (np.arange(200) % 50)) * 1e9
    own, plain = (TrainerCV("logistic", [0.1], cv=cv).fit(X, y) for cv in (5, StratifiedKFold(5)))
    assert (own.suspicion_ == plain.suspicion_).all()
