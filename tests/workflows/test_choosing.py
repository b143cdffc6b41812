"""What `train` chooses by itself, and how it and `evaluate` report on a model."""

import numpy as np
import pandas as pd
import pytest
from quasisecant import TrainerCV, load, train
from quasisecant._trainer.decision import best_thresholds
from quasisecant.losses import LogisticDifference
from sklearn.metrics import average_precision_score, f1_score, roc_auc_score

from tests.support.commands import (
    column,
    in_an_empty_folder,  # noqa: F401
    libsvm,
    records,
    refusal,
    run,
    write,
)
from tests.support.loans import loans

X, Y = loans()
LOANS = X.drop(columns="day").assign(late=Y)


def report(*options):
    LOANS.to_parquet("data.parquet")
    return " ".join(run("train", "data.parquet", "-o", "model.json", *options).stderr.split())


def test_numbers_get_curves_and_clean_labels_get_logistic():
    said = report()
    assert "age number, as a curve" in said
    assert "Fitted flip rate: 0. " in said
    assert "AUC 0.8" in said
    model = load("model.json")
    assert (model[0].curves, model[1].loss_) == (True, "logistic")


def test_each_option_overrides_one_thing():
    flipped = LOANS.assign(late=(X["debt"] / 500 + X["age"] > 80) ^ (np.arange(len(Y)) % 5 == 0))

    def choices(**options):
        encoder, model = train(flipped, "late", **options)
        return encoder.curves, isinstance(model.loss_, LogisticDifference), model.lam_ == 2e-4

    assert choices() == (True, True, False)
    assert choices(curves=False) == (False, True, False)
    assert choices(loss="hinge") == (True, False, False)
    assert choices(lam=2e-4) == (True, True, True)


def test_a_scorer_may_choose_lam():
    report("--scoring", "roc_auc")
    assert load("model.json")[1].scoring == "roc_auc"
    assert "nonsense" in refusal("train", "data.parquet", "--scoring", "nonsense")


@pytest.mark.parametrize("count", [3000, 20_000], ids=["five folds", "more rows"])
def test_a_rare_class_that_overlaps_is_ranked_and_calibrated(count):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.normal(size=(count, 3)), columns=list("abc"))
    y = frame["a"] + rng.logistic(size=count) > 3.5
    chances = train(frame.assign(y=y), "y").predict_proba(frame)[:, 1]
    assert roc_auc_score(y, chances) > roc_auc_score(y, frame["a"]) - 0.02
    assert chances.mean() == pytest.approx(y.mean(), rel=0.15)


def test_only_labels_without_signal_are_called_guessing():
    with pytest.warns(UserWarning, match="better than guessing"):
        train(LOANS.assign(late=np.random.default_rng(1).permutation(Y)), "late")


def test_the_threshold_that_evaluate_names_has_the_best_f1():
    report("--loss", "logistic", "--curves")
    found = {
        e["metric"]: e["value"] for e in records(run("evaluate", "model.json", "data.parquet"))
    }
    chances = load("model.json").predict_proba(LOANS)[:, 1]
    assert float(found["average_precision"]) == pytest.approx(average_precision_score(Y, chances))
    assert float(found["base_rate_average_precision"]) == pytest.approx(Y.mean())
    at = run("predict", "model.json", "data.parquet", "--threshold", found["best_f1_threshold"])
    best = f1_score(Y, np.array(column(at, "prediction"), int))
    assert best == pytest.approx(float(found["best_f1"]))
    assert all(f1_score(Y, chances >= each) <= best for each in np.linspace(0, 1, 21))


@pytest.mark.filterwarnings("ignore:.*never predicts")
def test_a_very_rare_class_is_not_taken_for_separated_rows():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(6000, 3))
    y = 2 * X[:, 0] + rng.logistic(size=len(X)) > 7.5
    assert y.mean() < 0.005
    search = TrainerCV("logistic", scoring="neg_log_loss").fit(X, y)
    every = TrainerCV("logistic", np.geomspace(1, 1e-5, 11), scoring="neg_log_loss").fit(X, y)
    assert search.best_score_ == pytest.approx(every.best_score_, rel=0.02)


@pytest.mark.parametrize("kind", ["few groups", "a rare class", "plenty"])
def test_one_held_out_part_judges_only_if_it_has_enough_to_judge_by(kind):
    rng, rows = np.random.default_rng(0), 120_000
    frame = pd.DataFrame({"a": rng.normal(size=rows), "site": rng.integers(6, size=rows)})
    frame["y"] = 3 * frame["a"] + rng.logistic(size=rows) > (10 if kind == "a rare class" else 0)
    frame.to_parquet("data.parquet")
    groups = ["--group", "site"] * (kind == "few groups")
    said = run("train", "data.parquet", "-o", "model.json", *groups).stderr
    assert ("on held-out rows" in said) == ("Held-out" in said) == (kind == "plenty")
    assert "better than guessing" not in said


def test_the_printed_threshold_keeps_tied_rows_on_their_side():
    values = np.array([0.12345649, 0.12345649, 0.12345641, 0.1])
    threshold = best_thresholds(np.array([1, 1, 0, 0]), values, np.ones(4))["f1"].threshold
    assert (values >= float(str(threshold))).tolist() == [True, True, False, False]


def test_options_that_the_data_leaves_without_meaning_are_refused():
    assert "LIBSVM" in refusal("train", write(libsvm(), "data.svm"), "--curves")
    LOANS.assign(late=Y + (X["age"] > 60)).to_parquet("three.parquet")
    assert "--scoring f1 cannot score 3" in refusal("train", "three.parquet", "--scoring", "f1")
    assert "nonsense" in refusal("audit", "three.parquet", "--no-curves", "--scoring", "nonsense")


def test_curves_are_not_tried_on_more_numbers_than_the_rows_can_shape():
    X = np.random.default_rng(0).normal(size=(100, 40))
    frame = pd.DataFrame(X).add_prefix("x").assign(y=X[:, 0] > 0)
    frame.to_csv("wide.csv", index=False)
    assert "curves" not in run("train", "wide.csv").stderr
    assert train(frame, curves=True, loss="logistic", lam=0.01)[0].curves
