"""`TrainerCV` under an L1 penalty, and what is stored, served and drawn of it."""

import json

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from numpy.testing import assert_allclose, assert_array_equal
from quasisecant import Encoder, Trainer, TrainerCV, load, plot, save, train
from scipy import sparse
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline

from tests.support.checks import may_collapse
from tests.support.commands import column, in_an_empty_folder, refusal, run  # noqa: F401
from tests.support.loans import loans
from tests.support.routes import thresholds

RNG = np.random.default_rng(0)
X = RNG.normal(size=(300, 60))
Y = (2 * X[:, 0] - 2 * X[:, 1] + 0.5 * RNG.logistic(size=300) > 1.5).astype(int)
EVERY_ROW = [(np.arange(300), np.arange(300))]


@pytest.mark.parametrize("loss", ["logistic", "hinge", "square"])
@pytest.mark.parametrize("options", [{}, {"penalty_factor": {0: 0, 1: 3}, "signs": {2: 1}}])
def test_the_path_begins_where_the_first_weight_enters(loss, options):
    search = TrainerCV(loss, cv=EVERY_ROW, l1_ratio=0.8, **options).fit(X, Y)
    kept, free = search.cv_results_["mean_columns_kept"], len(options) // 2
    assert kept[0] == free
    assert kept[1 if loss != "hinge" else 3] > free


@pytest.mark.parametrize("loss", ["ramp", "smoothed_01", "normalized_sigmoid"])
def test_a_bounded_loss_leaves_zero_on_unequal_classes(loss):
    search = TrainerCV(loss, l1_ratio=1).fit(X, Y)
    assert search.cv_results_["mean_columns_kept"][0] < 1
    assert search.coef_[0, :2].all()
    assert search.best_score_ > 0.88


def test_the_folds_score_as_fits_of_their_own_do():
    grid = {"lam": [0.1, 0.03, 0.01, 0.003], "l1_ratio": [0.3, 1.0]}
    ours = TrainerCV("squared_hinge", grid["lam"], scoring="roc_auc", l1_ratio=grid["l1_ratio"])
    theirs = GridSearchCV(Trainer("squared_hinge"), grid, scoring="roc_auc").fit(X, Y)
    scores = ours.fit(X, Y).cv_results_["mean_test_score"]
    assert_allclose(scores, theirs.cv_results_["mean_test_score"], atol=1e-3)
    assert {"lam": ours.lam_, "l1_ratio": ours.l1_ratio_} == theirs.best_params_
    assert_allclose(ours.coef_, theirs.best_estimator_.coef_, atol=1e-6)


@may_collapse
@pytest.mark.parametrize("convert", [np.asarray, sparse.csr_array])
def test_a_path_over_many_rows_keeps_the_columns_that_fits_of_their_own_do(convert):
    """There one copy of the columns in use, with some in reserve, serves several values of λ."""
    rng = np.random.default_rng(0)
    rows = rng.normal(size=(3000, 900)) * (rng.random((3000, 900)) < 0.15)
    y = rows[:, :30] @ np.geomspace(3, 0.3, 30) + rng.logistic(size=3000) > 0
    lams, split = np.geomspace(0.05, 0.006, 12), (np.arange(2400), np.arange(2400, 3000))
    with thresholds() as routes:
        search = TrainerCV("logistic", lams, cv=[split], scoring="roc_auc", l1_ratio=1)
        results = search.fit(convert(rows), y).cv_results_
    assert "copied columns" in routes
    for lam, kept, score in zip(
        lams, results["mean_columns_kept"], results["mean_test_score"], strict=True
    ):
        own = Trainer("logistic", lam, l1_ratio=1).fit(rows[:2400], y[:2400])
        assert kept == pytest.approx(np.count_nonzero(own.coef_), abs=1)
        assert score == pytest.approx(
            roc_auc_score(y[2400:], own.decision_function(rows[2400:])), abs=1e-3
        )


def test_the_path_is_drawn_with_names_and_from_a_file_by_its_counts():
    frame = pd.DataFrame(X).add_prefix("gene ")
    search = TrainerCV(["logistic", "ramp"], l1_ratio=[0, 1]).fit(frame, Y)
    assert search.l1_ratio_ == 1
    ax = plot.coefficient_path(search, ax=Figure().add_subplot())
    assert {text.get_text().strip() for text in ax.get_legend().get_texts()[:2]} == {
        "gene 0",
        "gene 1",
    }
    assert len(plot.validation_curve(search, ax=Figure().add_subplot()).lines) == 9
    save(search, "model.json")
    ax = plot.coefficient_path(load("model.json"), ax=Figure().add_subplot())
    assert ax.lines[0].get_ydata()[-1] < 1 < ax.lines[0].get_ydata()[0]
    with pytest.raises(ValueError, match="l1_ratio above 0"):
        plot.coefficient_path(TrainerCV("logistic").fit(X, Y))


def test_a_file_holds_only_the_weights_that_are_not_zero(tmp_path):
    factors = pd.Series({"x1": 0.5})
    frame = pd.DataFrame(X).add_prefix("x")
    save(model := Trainer("logistic", 0.05, l1_ratio=1, penalty_factor=factors).fit(frame, Y), "m")
    document = json.loads((tmp_path / "m").read_text())
    assert document["fitted"]["coef"]["indices"] == [np.flatnonzero(model.coef_).tolist()]
    loaded = load("m")
    assert_array_equal(loaded.coef_, model.coef_)
    assert loaded.dual_gap_ == model.dual_gap_
    assert_array_equal(loaded.fit(frame, Y).coef_, model.coef_)
    document["fitted"]["coef"]["indices"][0][-1] = 60
    (tmp_path / "m").write_text(json.dumps(document))
    with pytest.raises(ValueError, match="damaged"):
        load("m")


def test_a_served_pipeline_neither_needs_nor_reads_a_column_without_weight():
    frame, y = loans()
    model = make_pipeline(Encoder(), Trainer("logistic", 0.04, l1_ratio=1)).fit(frame, y)
    save(model, "model.json")
    served, expected = load("model.json"), model.decision_function(frame)
    assert_allclose(served.decision_function(frame[["age", "debt"]]), expected)
    assert_allclose(served.decision_function(frame.assign(noise="no number")), expected)
    with pytest.raises(ValueError, match="'debt'"):
        served.predict(frame[["age", "noise"]])


def test_the_commands_take_an_l1_ratio():
    frame = pd.DataFrame(X[:, :12]).add_prefix("x").assign(y=Y)
    frame.to_csv("data.csv", index=False)
    options = "--l1-ratio", 1, "--lam", 0.05, "--no-curves"
    said = run("train", "data.csv", *options, "-o", "model.json").stderr
    assert "2 of 12 features have a weight. Predictions do not need ['x2'" in said
    frame[["x0", "x1"]].to_csv("new.csv", index=False)
    predicted = np.array(column(run("predict", "model.json", "new.csv"), "prediction"), int)
    assert np.mean(predicted == Y) > 0.85
    assert train(frame, "y", l1_ratio=0.9)[1].l1_ratio_ == 0.9
    assert len(column(run("audit", "data.csv", "--l1-ratio", 1), "suspicion")) == len(Y)
    compared = run("compare", "data.csv", "--l1-ratio", 1, "--loss", "square", "--no-curves")
    assert column(compared, "loss") == ["logistic", "square"]
    assert "--l1-ratio" in refusal("train", "data.csv", "--l1-ratio", 1, "--relabel", status=2)


@pytest.mark.parametrize(
    "options", [{"l1_ratio": 1e-5}, {"l1_ratio": 1, "penalty_factor": {0: 1e-4}}], ids=str
)
def test_the_path_reaches_the_other_columns_however_early_the_first_enters(options):
    search = TrainerCV("logistic", **options).fit(X, Y)
    assert search.coef_[0, 1] < -0.5
    assert search.best_score_ > 0.8


@may_collapse
@pytest.mark.parametrize("class_weight", [None, "balanced"])
def test_the_intercepts_of_dropped_classes_do_not_run_away(class_weight):
    y = np.digitize(X[:, 0] + np.random.default_rng(1).normal(size=300), [-2.6, -2, 0, 1.5, 2.4])
    search = TrainerCV("ramp", l1_ratio=1, class_weight=class_weight).fit(X[:, :8], y)
    assert np.abs(search.intercept_).max() < 100
    assert search._calibration.temperature < 100  # It follows the scores of the folds.
