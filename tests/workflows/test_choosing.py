"""What `train` chooses by itself, and how it and `evaluate` report on a model."""

import numpy as np
import pandas as pd
import pytest
from quasisecant import load, train
from sklearn.metrics import average_precision_score, f1_score, roc_auc_score

from tests.support.commands import column, in_an_empty_folder, records, refusal, run  # noqa: F401
from tests.support.loans import loans

X, Y = loans()
LOANS = X.drop(columns="day").assign(late=Y)


def report(*options):
    LOANS.to_parquet("data.parquet")
    return " ".join(run("train", "data.parquet", "-o", "model.json", *options).stderr.split())


def test_a_bent_effect_gets_curves_and_the_report_says_why():
    said = report()
    assert "on curves, by its held-out Brier score" in said
    assert "for logistic on straight lines" in said
    assert "AUC 0.8" in said
    assert load("model.json")[0].curves


def test_options_override_the_choice():
    assert "Chose" not in report("--loss", "hinge", "--no-curves")
    model = load("model.json")
    assert (model[0].curves, model[1].loss_) == (False, "hinge")
    assert "held-out roc_auc" in report("--scoring", "roc_auc")
    assert "nonsense" in refusal("train", "data.parquet", "--scoring", "nonsense")


@pytest.mark.filterwarnings("ignore:.*never predicts")
@pytest.mark.parametrize("count", [3000, 20_000], ids=["all rows", "a sample"])
def test_a_rare_class_that_overlaps_is_ranked_and_calibrated(count):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.normal(size=(count, 3)), columns=list("abc"))
    y = frame["a"] + rng.logistic(size=count) > 3.5
    chances = train(frame.assign(y=y), "y").predict_proba(frame)[:, 1]
    assert roc_auc_score(y, chances) > roc_auc_score(y, frame["a"]) - 0.02
    assert chances.mean() == pytest.approx(y.mean(), rel=0.15)


@pytest.mark.filterwarnings("ignore:.*never predicts")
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
