"""The scores of a report equal scikit-learn's, and their intervals cover the truth."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from quasisecant._trainer.decision import best_thresholds
from quasisecant._trainer.intervals import Sample
from quasisecant._trainer.metrics import TITLES, of_held_out
from scipy.special import expit
from sklearn import metrics


def drawn(rng, rows, offset=0.0):
    logits = rng.normal(offset, 2, rows)
    return logits, (rng.random(rows) < expit(logits)).astype(np.uint32)


def tied(seed):
    rng = np.random.default_rng(seed)
    logits, codes = drawn(rng, 60)
    codes[:2], weights = (0, 1), rng.integers(4, size=60) + (np.arange(60) < 2) * 1.0
    return logits.round(), codes, weights


@given(st.integers(0, 2**16), st.integers(0, 1))
def test_the_values_are_those_of_scikit_learn(seed, reported):
    logits, codes, weights = tied(seed)
    found, own = of_held_out(logits, codes, Sample(weights), reported), {"sample_weight": weights}
    expected = {
        "accuracy": metrics.accuracy_score(codes, logits > 0, **own),
        "auc": metrics.roc_auc_score(codes, logits, **own),
        "average_precision": metrics.average_precision_score(
            codes == reported, logits if reported else -logits, **own
        ),
        "log_loss": metrics.log_loss(codes, expit(logits), **own),
    }
    assert {name: found[name] for name in TITLES} == pytest.approx(expected)
    assert all(found[f"{name}_low"] <= found[name] <= found[f"{name}_high"] for name in TITLES)


@given(st.integers(0, 2**16))
def test_counts_give_the_intervals_of_the_rows_that_they_sum(seed):
    logits, codes, weights = tied(seed)
    rows = np.repeat(np.arange(60), weights.astype(int))
    expected = of_held_out(logits[rows], codes[rows], Sample(np.ones(len(rows))))
    assert of_held_out(logits, codes, Sample(weights, weights)) == pytest.approx(expected)


@pytest.mark.parametrize(
    ("rows", "offset", "copies"),
    [(300, 0, 1), (1500, -6, 1), (200, -1, 5)],
    ids=["even classes", "a rare class", "copies"],
)
def test_the_intervals_cover_the_truth_in_about_95_of_100_draws(rows, offset, copies):
    rng, covered = np.random.default_rng(0), []
    truth = of_held_out(*drawn(rng, 10**6, offset), Sample(np.ones(10**6)), 1)
    units = np.arange(rows).repeat(copies)
    for _ in range(400):
        logits, codes = drawn(rng, rows, offset)
        found = of_held_out(
            logits[units], codes[units], Sample(np.ones(len(units)), None, units), 1
        )
        covered.append([found[f"{n}_low"] <= truth[n] <= found[f"{n}_high"] for n in TITLES])
    assert np.mean(covered, axis=0) == pytest.approx([0.95] * 4, abs=0.04)


def test_a_perfect_score_on_few_rows_is_not_certain():
    found = of_held_out(np.array([-1.0, 1] * 5), np.array([0, 1] * 5), Sample(np.ones(10)))
    assert found["auc"] == found["accuracy"] == 1
    assert max(found["auc_low"], found["accuracy_low"], found["average_precision_low"]) < 0.85


def test_a_perfect_score_counts_each_group_once():
    logits, codes, groups = np.array([-1.0, 1] * 2), np.array([0, 1] * 2), np.arange(4).repeat(30)
    grouped = of_held_out(logits[groups], codes[groups], Sample(np.ones(120), units=groups))
    once = of_held_out(logits, codes, Sample(np.ones(4)))
    assert all(grouped[f"{name}_low"] == pytest.approx(once[f"{name}_low"]) for name in TITLES)


@given(st.integers(0, 2**16), st.booleans())
def test_no_threshold_beats_the_best(seed, is_below):
    logits, codes, weights = tied(seed)
    scorers = {"f1": metrics.f1_score, "balanced_accuracy": metrics.balanced_accuracy_score}
    for name, best in best_thresholds(codes == 1, logits, weights, is_below).items():
        at_best, *others = (
            scorers[name](codes, (logits >= threshold) != is_below, sample_weight=weights)
            for threshold in [best.threshold, *np.unique(logits)]
        )
        assert at_best == pytest.approx(best.value)
        assert max(others) <= best.value + 1e-12
