"""On ordinary tables and awkward inputs, `Relabeler` is sound and claims no more than it knows."""

import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
import threadpoolctl
from numpy.testing import assert_allclose
from quasisecant import Relabeler, TrainerCV
from quasisecant._relabeler import strata
from scipy import sparse
from sklearn.metrics import average_precision_score

from tests.support.noisy_labels import blobs, only, redrawn

X, TRUTH = blobs(600)


def overlapping(rows=6000):
    """A skewed table in which a rare class overlaps the other."""
    rng = np.random.default_rng(0)
    X = np.column_stack(
        [rng.normal(size=(rows, 2)), rng.exponential(size=rows), rng.random((rows, 3)) < 0.3]
    )
    return X, rng.logistic(size=rows) < X @ [0.8, -0.5, 0.9, 0.7, -0.7, 0] - 3


def test_clean_labels_are_called_disputed_and_never_wrong(tmp_path):
    X, y = overlapping(2000)
    report = Relabeler().fit(X, y).report()
    report.to_html(tmp_path / "page.html", X)
    for text in str(report), (tmp_path / "page.html").read_text(encoding="utf-8"):
        assert "overlap" in text
        assert not any(
            claim in text.lower() for claim in ("at least", "lower bound", "probably wrong")
        )
    disputed = report.to_frame()["disputed"].sum()
    assert disputed / 2000 == pytest.approx(
        1 - TrainerCV("logistic").fit(X, y).best_score_, abs=0.01
    )


def test_flips_on_an_imbalanced_table_are_ranked_as_well_as_by_logistic_regression():
    X, truth = overlapping()
    flipped = np.random.default_rng(1).random(len(X)) < 0.05
    ours, plain = (model.fit(X, truth ^ flipped) for model in (Relabeler(), TrainerCV("logistic")))
    precision, baseline = (average_precision_score(flipped, m.suspicion_) for m in (ours, plain))
    assert precision > baseline - 0.02
    assert ours.score(X, truth) > plain.score(X, truth) - 0.005


@pytest.mark.parametrize("layout", [np.asarray, sparse.csr_array])
def test_the_model_is_the_same_at_any_scale_and_offset(layout):
    X, y = overlapping(1500)
    moved = X * [30, 30, 30, 1e-3, 1, -5] + [100, 2000, 0, 0, 7, 0]
    scores = Relabeler().fit(layout(moved), y).decision_function(moved)
    assert_allclose(scores, Relabeler().fit(X, y).decision_function(X), atol=0.02)


def test_the_levels_of_a_lone_category_are_learned():
    levels = np.arange(1200) % 30
    model = Relabeler().fit(np.eye(30)[levels], redrawn(levels % 3, 0.1))
    assert np.mean(model.labels_ == levels % 3) > 0.99


def test_a_class_that_never_wins_a_majority_is_fitted():
    rare = (TRUTH == 0) * 1
    votes = rare[:, None] * (np.arange(600)[:, None] % 3 == np.arange(3))
    assert Relabeler().fit(X, votes=votes).classes_.tolist() == [0, 1]


@pytest.mark.parametrize("weight", [1e6, 1e12])
def test_one_huge_weight_leaves_the_other_classes_in(weight):
    model = Relabeler().fit(X, TRUTH, np.where(np.arange(600), 1, weight))
    assert model.predict(X[:1]) == TRUTH[0]
    assert_allclose(model.label_proba_.sum(axis=1), 1)


@pytest.mark.parametrize("groups", [TRUTH, np.where(TRUTH, np.arange(600), -1)])
def test_groups_that_hold_a_whole_class_are_refused(groups):
    with pytest.raises(ValueError, match="all rows of their class fall in one fold"):
        Relabeler().fit(X, TRUTH, groups=groups)


def test_three_verified_rows_of_a_new_class_do_not_overrule_the_labels():
    verified = np.where(np.arange(600) < 3, 3, np.nan)
    assert Relabeler().fit(X, TRUTH, verified=verified).score(X, TRUTH) > 0.85


def test_weights_count_in_the_report_and_in_the_pages_lines(tmp_path):
    weights = np.where(TRUTH == 0, 4.0, 1.0)
    report = Relabeler().fit(X, TRUTH, weights, groups=np.arange(600) // 5).report()
    assert_allclose(report.to_frame()["labelled"], np.bincount(TRUTH, weights / weights.mean()))
    report.to_html(tmp_path / "page.html", X)
    line = "model.fit(X, y, sample_weight=sample_weight, groups=groups, verified=verified)"
    assert line in (tmp_path / "page.html").read_text(encoding="utf-8")


def test_score_passes_over_missing_labels():
    model = Relabeler().fit(X, TRUTH)
    assert model.score(X, only(TRUTH, np.arange(99))) == model.score(X[:99], TRUTH[:99])


def test_an_annotator_of_five_votes_is_not_ranked():
    votes = pd.DataFrame(
        {"new": only((TRUTH + 1) % 3, np.arange(5)), "good": TRUTH, "fair": redrawn(TRUTH, 0.3)}
    )
    lines = str(Relabeler().fit(X, votes=votes).report()).splitlines()[-3:]
    assert [line.split()[:2] for line in lines] == [["fair", "600"], ["good", "600"], ["new", "5"]]
    assert lines[-1].endswith("too few")


@pytest.mark.parametrize("heavy", [1, 50])
def test_the_intervals_cover_errors_that_look_sure(heavy):
    rng, covered = np.random.default_rng(0), []
    chance, nothing = rng.beta(0.3, 20, 1000), np.zeros(1000, bool)
    odd = (chance < np.median(chance)) & (rng.random(1000) < 0.08)
    wrong, weights = odd | (rng.random(1000) < chance), np.where(odd, heavy, 1.0)
    stratum_of, posterior = strata.cut(chance, weights), np.column_stack([1 - chance, chance])
    for seed in range(300):
        rows = strata.choose(
            stratum_of, posterior, np.zeros(1000, np.int32), nothing, 100, seed, weights
        )
        found = strata.Sample(stratum_of, weights, rows).estimate(chance, wrong[rows], ~nothing)
        covered.append(found.low <= np.average(wrong, weights=weights) <= found.high)
    assert np.mean(covered) >= 0.93


def test_overlapping_fits_leave_blas_as_it_was():
    with threadpoolctl.threadpool_limits(2, user_api="blas"):  # The tests may start with one.
        before = threadpoolctl.threadpool_info()
        with ThreadPoolExecutor(3) as pool:
            list(pool.map(lambda cv: Relabeler(cv=cv).fit(X, TRUTH), [2, 5, 20] * 2))
        assert threadpoolctl.threadpool_info() == before


@pytest.mark.skipif(sys.platform != "linux", reason="other systems do not enforce RLIMIT_AS")
def test_a_covariance_that_cannot_fit_is_a_memory_error():
    code = """if True:
        import numpy as np, psutil
        from quasisecant import Relabeler
        X, y = np.random.default_rng(0).normal(size=(60, 3000)), np.arange(60) % 2
        Relabeler(n_jobs=1).fit(X[:, :50], y)
        process = psutil.Process()
        process.rlimit(psutil.RLIMIT_AS, (process.memory_info().vms + 60 * 2**20,) * 2)
        Relabeler(n_jobs=1).fit(X, y)"""
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=False)
    assert "MemoryError: the covariance of 3,000 columns" in done.stderr
