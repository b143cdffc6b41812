"""What a search leaves undone, and that its choice does not suffer for it."""

import tracemalloc

import numpy as np
import pytest
from quasisecant import Trainer, TrainerCV, _core, losses
from quasisecant._search import final, path
from quasisecant._search.candidate import Record
from quasisecant._search.grid import lam_list
from quasisecant._search.stopping import has_levelled, has_turned
from quasisecant._trainer import memory
from quasisecant._trainer.training_set import TrainingSet
from sklearn.datasets import load_wine, make_blobs
from sklearn.feature_extraction.text import TfidfTransformer
from sklearn.model_selection import StratifiedKFold, cross_val_score
from sklearn.preprocessing import scale

from tests.support import datasets
from tests.support.checks import assert_same_bits, may_collapse


def overlapping(rows=240, columns=30, classes=4):
    X, y = make_blobs(rows, columns, centers=classes, cluster_std=14, random_state=0)
    return scale(X), y


def default_lams(X, y):
    return lam_list(None, TrainingSet.of(X, y, None, 1))


@pytest.fixture
def fits(monkeypatch):
    """The data, the settings and the start of every fit of a search, in order."""
    seen, fit = [], path.fit

    def recording(data, settings, start, report):
        seen.append((data, settings, start))
        return fit(data, settings, start, report)

    for module in path, final:
        monkeypatch.setattr(module, "fit", recording)
    return seen


@pytest.mark.parametrize("scoring", [None, "neg_log_loss"])
@pytest.mark.parametrize("loss", ["logistic", "ramp"])
def test_the_default_list_stops_near_the_score_of_a_given_one_which_does_not(loss, scoring):
    X, y = overlapping()
    lams = default_lams(X, y)
    short, full = (TrainerCV(loss, each, scoring=scoring).fit(X, y) for each in (None, lams))
    tried = short.cv_results_["param_lam"].tolist()
    assert full.cv_results_["param_lam"].tolist() == lams
    assert tried == lams[: len(tried)] != lams
    assert short.best_score_ > full.best_score_ - 0.02


def test_each_loss_stops_by_itself_and_the_results_stay_a_table():
    X, y = overlapping()
    both = TrainerCV(["logistic", "ramp"]).fit(X, y)
    alone = [TrainerCV(loss).fit(X, y).cv_results_ for loss in both.loss]
    results = both.cv_results_
    for key in "param_loss", "param_lam", "mean_test_score", "split4_train_score":
        np.testing.assert_array_equal(results[key], np.concatenate([each[key] for each in alone]))
    assert {len(column) for column in results.values()} == {len(results["params"])}
    assert results["params"][results["rank_test_score"].argmin()] == {
        "loss": both.loss_,
        "lam": both.lam_,
    }


@pytest.mark.parametrize(
    ("lams", "train", "test", "turned"),
    [
        ([1, 0.1, 0.01], [0.8, 0.85, 0.9], [0.75, 0.74, 0.73], True),
        ([1, 0.1, 0.01], [1, 1, 1], [0.75, 0.75, 0.75], True),
        ([0.01, 0.1, 1], [0.8, 0.75, 0.7], [0.79, 0.75, 0.7], True),
        ([1, 0.1, 0.01], [0.8, 0.85, 0.9], [0.75, 0.76, 0.73], False),
        ([1, 0.1, 0.01], [0.8, 0.8, 0.805], [0.8, 0.8, 0.8], False),
        ([1, 0.1, 0.01], [0.8, 0.7, 0.7], [0.8, 0.7, 0.7], False),
        ([1000, 100, 10], [0.8, 0.85, 0.9], [0.75, 0.74, 0.73], False),
    ],
    ids=["overfits", "separated", "underfits", "one dip", "flat", "erratic", "columns unheard"],
)
def test_a_path_ends_only_past_its_peak(lams, train, test, turned):
    records = [
        Record("ramp", *(lam, [0], [a], [b], a, b))
        for lam, a, b in zip(lams, train, test, strict=True)
    ]
    assert has_turned(records, held_out_rows=1000, typical=1, patience=2) == turned


@pytest.mark.parametrize(
    ("train", "rise", "typical", "levelled"),
    [
        (1, 0.001, 1, True),
        (1, 0.02, 1, False),
        (0.9, 0.001, 1, False),
        (1, 0.001, 1e-3, False),
        (1, np.nan, 1, False),
    ],
    ids=["creeps", "rises", "not separated", "columns unheard", "no score"],
)
def test_a_creeping_score_ends_a_path_only_on_separated_rows(train, rise, typical, levelled):
    records = [
        Record("ramp", lam, [0, 0], [train] * 2, [0.7 + i * rise, 0.72 + i * rise], train, 0.71)
        for i, lam in enumerate([1, 0.1, 0.01])
    ]
    assert has_levelled(records, typical, 2, 0.5) == levelled


def noisy_texts(seed, rows=1500, words=3000):
    """TF-IDF of short texts. A fifth of the labels are wrong, so no λ gains much on a constant."""
    rng = np.random.default_rng(seed)
    frequencies = 1 / np.arange(1, words + 1)
    counts = rng.multinomial(20, frequencies / frequencies.sum(), rows)
    scores = counts[:, 20:] @ rng.standard_normal(words - 20)
    y = (scores > np.median(scores)) ^ (rng.random(rows) < 0.2)
    return TfidfTransformer().fit_transform(counts), y


@may_collapse
@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize("tol", [1e-6, 1e-3])
@pytest.mark.parametrize(
    ("data", "loss"), [("texts", "logistic"), ("texts", "ramp"), ("wine", "ramp")]
)
def test_the_default_list_chooses_as_well_as_the_same_list_given(data, loss, tol, seed):
    X, y = noisy_texts(seed) if data == "texts" else load_wine(return_X_y=True)
    X = X if data == "texts" else scale(X)
    options = {"cv": StratifiedKFold(shuffle=True, random_state=seed), "tol": tol}
    short = TrainerCV(loss, **options).fit(X, y)
    full = TrainerCV(loss, default_lams(X, y)[:6], **options).fit(X, y)
    rough, exact = (each.cv_results_["mean_test_score"] for each in (short, full))
    assert exact[rough[:6].argmax()] > full.best_score_ - 0.015
    assert short.best_score_ == pytest.approx(full.best_score_, abs=0.015)
    if loss == "logistic":  # It has one minimum, so every score must agree.
        np.testing.assert_allclose(rough[:6], exact[: len(rough)], atol=0.015)


def test_the_final_fit_keeps_a_class_that_every_fold_kept():
    X, y = load_wine(return_X_y=True)
    X = scale(X)
    with pytest.warns(UserWarning, match="never or almost never"):
        Trainer(losses.Ramp(s=-1), lam=0.95).fit(X, y)
    balanced = np.concatenate([np.flatnonzero(y == label)[:45] for label in range(3)])
    fold = balanced, np.setdiff1d(np.arange(len(y)), balanced)
    assert TrainerCV(losses.Ramp(s=-1), lams=[0.95], cv=[fold]).fit(X, y).score(X, y) > 0.95


@pytest.mark.parametrize("loss", ["logistic", "ramp"])
def test_large_columns_of_noise_do_not_end_the_list_before_a_small_one_is_heard(loss):
    rng = np.random.default_rng(0)
    X = rng.standard_normal((300, 11)) * np.r_[np.full(5, 1e4), np.ones(6)]
    assert TrainerCV(loss).fit(X, X[:, -1] > 0).best_score_ > 0.9


def test_only_the_folds_of_the_default_list_are_solved_loosely(fits):
    X, y = overlapping()
    model = TrainerCV("logistic").fit(X, y)
    *folds, final = (settings.tol for _, settings, _ in fits)
    # The first λ has no earlier fit to tell how much there is to gain.
    assert set(folds[:5]) == {model.tol}
    assert min(folds[5:]) > final == model.tol
    assert model.objective_ == pytest.approx(Trainer("logistic", model.lam_).fit(X, y).objective_)
    fits.clear()
    TrainerCV("logistic", [0.1, 0.01]).fit(X, y)
    assert {settings.tol for _, settings, _ in fits} == {model.tol}


def test_all_fits_of_a_search_share_one_covariance_and_other_rows_do_not(fits):
    TrainerCV(["logistic", "ramp"]).fit(*overlapping())
    (covariance,) = {data.covariance for data, *_ in fits}
    assert isinstance(covariance, _core.Covariance)
    assert fits[0][0].subset(np.arange(50)).covariance is None


def test_separated_classes_are_spared_most_fresh_searches_and_keep_every_class(fits):
    X, y = load_wine(return_X_y=True)
    assert TrainerCV().fit(scale(X), y).score(scale(X), y) > 0.97
    fresh = [start is None for _, settings, start in fits[:-1] if settings.loss == "ramp"]
    assert 0 < sum(fresh) < len(fresh) - sum(fresh)


def test_a_penalty_that_drops_classes_from_a_better_guide_gets_no_fresh_search(fits):
    X, y = overlapping(400, 30, 10)
    model = TrainerCV(ramp := losses.Ramp(s=-1)).fit(X, y)
    fresh = {each.lam for _, each, start in fits[:-1] if each.loss == ramp and start is None}
    spared = set(model.cv_results_["param_lam"]) - fresh
    assert max(spared) > max(model.lam_, min(fresh))


def test_outliers_that_mislead_the_logistic_start_do_not_lower_the_score():
    X, y = make_blobs(400, 10, centers=4, cluster_std=3, random_state=0)
    X = scale(X)
    X[::10], y[::10] = 10 * X[::10], (y[::10] + 1) % 4
    model = TrainerCV().fit(X, y)
    assert model.best_score_ >= cross_val_score(Trainer(lam=model.lam_), X, y).mean() - 0.01


def test_the_default_list_gives_the_same_bits_for_any_thread_count():
    X, y = overlapping(600)
    first, second = (TrainerCV(["ramp", "logistic"], n_jobs=n).fit(X, y) for n in (1, 7))
    assert_same_bits(first, second)
    np.testing.assert_array_equal(first.suspicion_, second.suspicion_)
    for key in "param_lam", "mean_test_score", "mean_train_score":
        np.testing.assert_array_equal(first.cv_results_[key], second.cv_results_[key])


def test_on_many_rows_a_bounded_loss_leaves_out_the_strong_penalties():
    X, _ = datasets.noisy(15_000)
    y = X[:, 0] > 1.3
    model = TrainerCV().fit(X, y)
    lams, tried = default_lams(X, y), model.cv_results_["param_lam"].tolist()
    assert tried == lams[-len(tried) :] != lams
    assert model.score(X, y) > 0.99


@may_collapse
@pytest.mark.parametrize("scoring", [None, "accuracy"])
@pytest.mark.parametrize(("rows", "columns"), [(2000, 5), (200, 1000)])
def test_memory_does_not_grow_with_the_list_and_is_as_stated(rows, columns, scoring, monkeypatch):
    classes = 20
    X, y = overlapping(rows, columns, classes)
    stated = []

    def one_at_a_time(data, each, wanted, models, rows):
        stated.append(8 * classes * (models * columns + rows))
        return 1

    def peak(count):
        model = TrainerCV(
            "logistic", np.geomspace(1e-1, 1e-2, count), cv=2, scoring=scoring, tol=1e-3
        )
        tracemalloc.start()
        try:
            model.fit(X, y)
            return tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()

    monkeypatch.setattr(memory, "parallel_fits", one_at_a_time)
    short, long = peak(10), peak(30)
    assert long < 1.3 * short
    assert stated[0] == stated[1]
    assert long < stated[-1] + 2 * X.nbytes + 2 * 8 * classes * (rows + columns)
