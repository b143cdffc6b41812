"""What `Relabeler` learns and estimates, against truths that the tests plant."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from quasisecant import Relabeler, Trainer
from quasisecant._data.folds import make_folds, units_of
from quasisecant._data.repeats import row_keys
from quasisecant._relabeler import strata
from scipy import sparse

from tests.support.noisy_labels import blobs, by_rule, only, redrawn

X, TRUTH = blobs()
X_TEST, TRUTH_TEST = blobs(3000, seed=1)
RANDOM, RULED = redrawn(TRUTH, 0.25), by_rule(X, TRUTH)
CEILING = Trainer("logistic").fit(X, TRUTH).score(X_TEST, TRUTH_TEST)


def accuracy(model):
    return model.score(X_TEST, TRUTH_TEST)


def test_random_errors_are_found():
    model, wrong = Relabeler().fit(X, RANDOM), RANDOM != TRUTH
    assert accuracy(model) > CEILING - 0.015
    # A row's label and its features together know more than either.
    assert np.mean(model.labels_ == TRUTH) > max(model.score(X, TRUTH), 1 - wrong.mean())
    assert 0.8 * wrong.mean() < model.noise_rate_ < wrong.mean()
    assert model.accuracy_ is model.intervals_ is model.annotators_ is None
    assert "cannot be known" in str(model.report())


def test_the_chances_of_random_errors_are_calibrated():
    # In one draw even the true posterior is 0.04 off, so five are pooled.
    chances, wrong = [], []
    for seed in range(5):
        rows, truth = blobs(seed=seed)
        given = redrawn(truth, 0.25)
        chances.append(Relabeler().fit(rows, given).suspicion_)
        wrong.append(given != truth)
    chances, wrong = np.concatenate(chances), np.concatenate(wrong)
    for rows in chances < 0.5, chances >= 0.5:
        assert chances[rows].mean() == pytest.approx(wrong[rows].mean(), abs=0.05)


def test_clean_labels_are_left_alone():
    model = Relabeler().fit(X, TRUTH)
    assert accuracy(model) > CEILING - 0.01
    assert model.noise_rate_ < 0.02


def test_verified_rows_undo_a_rule_and_measure_it():
    model = Relabeler().fit(X, RULED, verified=only(TRUTH, np.arange(100)))
    assert Trainer("logistic").fit(X, RULED).score(X_TEST, TRUTH_TEST) < CEILING - 0.1
    assert accuracy(model) > CEILING - 0.02
    assert_array_equal(model.labels_[:100], TRUTH[:100])
    assert_allclose(model.confusion_, [[1 / 3, 2 / 3, 0], [0, 1, 0], [0, 0, 1]], atol=0.08)


def test_the_intervals_are_narrow_and_cover_the_truth_in_most_draws():
    covered = {"noise_rate": 0, "accuracy": 0}
    for seed in range(20):
        rows = np.random.default_rng(seed).permutation(len(X))[:100]
        model = Relabeler().fit(X, RULED, verified=only(TRUTH, rows))
        for name, truth in ("noise_rate", np.mean(RULED != TRUTH)), ("accuracy", accuracy(model)):
            low, high = model.intervals_[name]
            assert high < low + 0.2
            covered[name] += low <= truth <= high
    assert min(covered.values()) >= 17


def test_verifying_only_suspects_does_no_harm_and_claims_no_precision():
    suspects = np.argsort(-Relabeler().fit(X, RANDOM).suspicion_)[:80]
    model = Relabeler().fit(X, RANDOM, verified=only(TRUTH, suspects))
    assert accuracy(model) > CEILING - 0.02
    assert model.noise_rate_ == pytest.approx(np.mean(RANDOM != TRUTH), abs=0.06)
    assert np.ptp(model.intervals_["noise_rate"]) > 0.5


def test_rounds_of_to_verify_end_with_every_row_and_exact_estimates():
    rows, y, truth = X[:90], RANDOM[:90], TRUTH[:90]
    model, checked = Relabeler().fit(rows, y), []
    for expected in 40, 40, 10:
        chosen = model.to_verify(40)
        assert len(chosen) == expected
        checked += chosen.tolist()
        model.fit(rows, y, verified=only(truth, checked))
    assert sorted(checked) == list(range(90))
    assert len(model.to_verify(5)) == 0
    assert model.intervals_["noise_rate"] == pytest.approx([np.mean(y != truth)] * 2)


def test_the_intervals_cover_even_when_the_model_is_wrong():
    rng = np.random.default_rng(0)
    chance = rng.beta(1, 4, 3000)
    wrong, weights = rng.random(3000) < np.sqrt(chance), np.ones(3000)
    stratum_of, posterior = strata.cut(chance, weights), np.column_stack([1 - chance, chance])
    nothing, covered, values = np.zeros(3000, bool), [], []
    for seed in range(300):
        rows = strata.choose(stratum_of, posterior, np.zeros(3000, np.int32), nothing, 100, seed)
        found = strata.Sample(stratum_of, weights, rows).estimate(chance, wrong[rows], ~nothing)
        covered.append(found.low <= wrong.mean() <= found.high)
        values.append(found.value)
    assert np.mean(covered) > 0.92
    assert np.mean(values) == pytest.approx(wrong.mean(), abs=0.01)


def test_annotators_are_graded():
    errors = {"careful": 0.05, "hasty": 0.4, "guessing": 0.66, "lost": 0.66}
    votes = pd.DataFrame({name: redrawn(TRUTH, errors[name], k) for k, name in enumerate(errors)})
    model = Relabeler().fit(X, votes=votes.assign(absent=None))
    assert np.isnan(model.annotators_.pop("absent"))
    right = {name: np.mean(votes[name] == TRUTH) for name in errors}
    assert model.annotators_ == pytest.approx(right, abs=0.03)


def test_graded_annotators_beat_their_majority():
    ours, majority = [], []
    for seed in range(0, 40, 4):
        errors = enumerate([0.05, 0.4, 0.66, 0.66], seed)
        votes = pd.DataFrame({k: redrawn(TRUTH, share, k) for k, share in errors})
        ours.append(np.mean(Relabeler().fit(X, votes=votes).labels_ == TRUTH))
        majority.append(np.mean(votes.mode(axis=1)[0] == TRUTH))
    assert np.mean(ours) > 0.97 > np.mean(majority)


def test_rules_that_vote_for_one_class_each_teach_all_classes():
    rng = np.random.default_rng(0)
    fires = [rng.random(len(X)) < np.where(k % 3 == TRUTH, 0.4, 0.05) for k in range(6)]
    votes = np.column_stack([np.where(rows, k % 3, np.nan) for k, rows in enumerate(fires)])
    model = Relabeler().fit(X, votes=votes)
    assert accuracy(model) > CEILING - 0.02
    assert_array_equal(np.isnan(model.suspicion_), ~np.any(fires, axis=0))


def test_a_class_that_only_verified_rows_name_is_predicted():
    merged = np.where(TRUTH == 2, 1, TRUTH)
    model = Relabeler().fit(X, merged, verified=only(TRUTH, np.arange(90)))
    assert_array_equal(model.classes_, [0, 1, 2])
    assert accuracy(model) > CEILING - 0.04


def test_rows_without_a_label_get_one():
    def right(seed):
        rows, truth = blobs(seed=seed)
        y = np.where(np.arange(len(rows)) % 3 == 0, redrawn(truth, 0.25), np.nan)
        return np.mean(Relabeler().fit(rows, y).labels_[1::3] == truth[1::3])

    assert np.mean([right(seed) for seed in range(5)]) > CEILING - 0.03


def test_the_units_of_the_columns_do_not_matter():
    scales, shifts = np.logspace(-4, 5, 6), np.array([0, 0, 1e3, 0, -1e6, 0])
    model = Relabeler().fit(X * scales + shifts, RANDOM)
    assert model.score(X_TEST * scales + shifts, TRUTH_TEST) > CEILING - 0.015


def test_extreme_wrong_rows_do_not_drag_the_model():
    far, y = X.copy(), TRUTH.copy()
    far[:45], y[:45] = 50 * X[:45], (TRUTH[:45] + 1) % 3
    assert accuracy(Relabeler().fit(far, y)) > CEILING - 0.015


def test_a_wrong_label_of_wide_sparse_rows_does_not_confirm_itself():
    rng = np.random.default_rng(0)
    truth = rng.integers(2, size=600)
    topical = np.arange(40) % 2 == truth[:, None]
    words = np.hstack([rng.random((600, 40)) < 0.3 * topical, rng.random((600, 3000)) < 0.005])
    y = redrawn(truth, 0.2)
    model = Relabeler().fit(sparse.csr_array(words), y)
    assert np.mean(model.labels_ == truth) > 0.93


def test_copies_and_groups_share_a_fold():
    rows, groups = (
        np.tile(X[:100], (2, 1)),
        np.concatenate([np.arange(100) // 4, -np.arange(1, 101)]),
    )
    units, fold_of = (
        units_of(np.unique(row_keys(rows, 1), return_inverse=True)[1], groups),
        np.full(200, -1),
    )
    for number, fold in enumerate(make_folds(5, rows, np.zeros(200), units=units)):
        fold_of[fold.test] = number
    assert_array_equal(fold_of[:100], fold_of[100:])
    assert_array_equal(fold_of[:100], np.repeat(fold_of[:100:4], 4))
    assert_array_equal(np.bincount(fold_of), [40] * 5)


def test_rows_of_weight_zero_count_for_nothing():
    weights = np.arange(len(X)) % 2
    model = Relabeler().fit(X, np.where(weights, TRUTH, (TRUTH + 1) % 3), weights)
    assert accuracy(model) > CEILING - 0.015
    assert model.noise_rate_ < 0.03
    assert weights[model.to_verify(len(X))].tolist() == [1] * 450


def test_class_weights_multiply_the_odds_and_change_no_estimate():
    plain, weighted = (Relabeler(class_weight=each).fit(X, RANDOM) for each in (None, {0: 4}))
    odds = plain.predict_proba(X) * [4, 1, 1]
    assert_allclose(weighted.predict_proba(X), odds / odds.sum(axis=1, keepdims=True), atol=1e-12)
    assert_array_equal(weighted.label_proba_, plain.label_proba_)
