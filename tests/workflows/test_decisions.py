"""The positive class, a stored threshold, and the scores of the report."""

import pickle
import re
import shlex

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from quasisecant import load, save, train
from sklearn import metrics

from tests.support.commands import column, in_an_empty_folder, records, refusal, run  # noqa: F401

RARE = "a fraud"  # It sorts first.


def payments(rows, seed=0):
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(rng.normal(size=(rows, 2)).round(3), columns=["size", "age"])
    is_rare = 1.5 * frame["size"] - 3.5 + rng.logistic(size=rows) > 0
    return frame.assign(y=np.where(is_rare, RARE, "legit"))


DATA, NEW = payments(4000), payments(20_000, seed=1)


def report(*options, frame=DATA):
    frame.to_csv("data.csv", index=False)
    NEW.to_csv("new.csv", index=False)
    return run("train", "data.csv", "-o", "model.json", *options).stderr


def predicted(*options):
    return np.array(column(run("predict", "model.json", "new.csv", *options), "prediction"))


def evaluated(*options):
    result = run("evaluate", "model.json", "new.csv", *options)
    return {row["metric"]: float(row["value"]) for row in records(result)}, result.stderr


def best_f1(said):
    value, options = re.search(rf"best F1 for '{RARE}', ([\d.]+), is at (.*)\.\n", said).groups()
    return float(value), shlex.split(options)


def test_the_report_is_of_the_rarer_class_and_gives_the_options_that_apply_it():
    said = report()
    value, options = best_f1(said)
    assert metrics.f1_score(NEW.y == RARE, predicted(*options) == RARE) == pytest.approx(
        value, abs=0.05
    )
    assert float(re.search(rf"average precision ([\d.]+) for '{RARE}'", said)[1]) < 0.5
    assert "for 'legit', 0.9" in report("--positive", "legit")


def test_evaluate_is_of_the_rarer_class_and_its_thresholds_work_as_they_stand():
    report()
    (found, said), chances = evaluated(), load("model.json").predict_proba(NEW)[:, 0]
    assert found["average_precision"] == pytest.approx(
        metrics.average_precision_score(NEW.y == RARE, chances)
    )
    for options in best_f1(said)[1], ["--threshold", found["best_f1_threshold"]]:
        f1 = metrics.f1_score(NEW.y == RARE, predicted(*options) == RARE)
        assert f1 == pytest.approx(found["best_f1"])
    assert evaluated("--positive", "legit")[0]["best_f1"] > 0.9


@pytest.mark.parametrize("positive", [None, RARE, "legit"])
def test_a_stored_threshold_holds_wherever_the_model_predicts(positive):
    report("--threshold", 0.2, *(["--positive", positive] if positive else []))
    model, positive = load("model.json"), positive or "legit"
    assert (model[-1].positive_, model[-1].threshold_) == (positive, 0.2)
    expected = model.predict_proba(NEW)[:, int(positive == "legit")] >= 0.2
    save(pickle.loads(pickle.dumps(model)), "again.json")
    for predictions in predicted(), model.predict(NEW), load("again.json").predict(NEW):
        assert_array_equal(predictions == positive, expected)
    assert evaluated()[0]["accuracy"] == model.score(NEW, NEW.y)
    assert_array_equal(predicted("--positive", "legit"), predicted())
    overridden = predicted("--threshold", 0.6) == positive
    assert_array_equal(overridden, model.predict_proba(NEW)[:, int(positive == "legit")] >= 0.6)


@pytest.mark.parametrize("positive", [RARE, "legit"])
def test_an_onnx_graph_keeps_the_threshold(positive):
    runtime = pytest.importorskip("onnxruntime")
    from quasisecant.onnx import to_onnx

    model = train(DATA, "y", positive=positive, threshold=0.2)
    X = model[0].set_output(transform="pandas").transform(NEW).to_numpy()
    session = runtime.InferenceSession(to_onnx(model[-1], X[:5]).SerializeToString())
    assert_array_equal(session.run(["label"], {"X": X})[0], model[-1].predict(X))


@pytest.mark.parametrize("measure", ["f1", "balanced_accuracy"])
@pytest.mark.parametrize(
    ("rows", "options"),
    [
        (4000, {}),
        (4000, {"class_weight": "balanced"}),
        (4000, {"loss": "hinge", "class_weight": "balanced"}),
        (4000, {"relabel": True}),
        (70_000, {}),
    ],
    ids=str,
)
def test_a_chosen_threshold_is_near_the_best_on_new_rows(measure, rows, options):
    model = train(payments(rows), "y", threshold=measure, **options)
    score, truth = getattr(metrics, f"{measure}_score"), NEW.y == RARE
    best = max(score(truth, NEW["size"] > edge) for edge in np.arange(0, 2, 0.2))
    assert model[-1].positive_ == RARE
    assert score(truth, model.predict(NEW) == RARE) > best - 0.03


def test_a_threshold_may_be_assigned_and_a_new_fit_drops_it():
    model = train(DATA.assign(y=DATA.y == "legit"), "y", pairs=0)
    model[-1].positive_, model[-1].threshold_ = False, 0.1
    assert_array_equal(~model.predict(NEW), model.predict_proba(NEW)[:, 0] >= 0.1)
    with pytest.raises(ValueError, match="probability"):
        model[-1].threshold_ = 10
    model.fit(DATA.drop(columns="y"), DATA.y)
    assert model[-1].threshold_ is None
    assert not hasattr(model[-1], "scores_")


def test_monotone_numbers_and_scorers_refer_to_the_positive_class(monkeypatch):
    rising = NEW.assign(age=0).sort_values("size")
    for options in {"positive": RARE, "scoring": "f1_macro"}, {"threshold": "f1"}:
        chances = train(DATA, "y", monotone={"size": 1}, **options).predict_proba(rising)[:, 0]
        assert (np.diff(chances) >= -1e-12).all()
        assert chances[-1] > 0.3

    seen = set()

    def noting(y_true, y_score, pos_label=1, sample_weight=None):
        seen.add(pos_label)
        return metrics.roc_auc_score(y_true == pos_label, y_score)

    scorer = metrics.make_scorer(noting, response_method="predict_proba")
    monkeypatch.setitem(metrics._scorer._SCORERS, "average_precision", scorer)
    monkeypatch.setattr("quasisecant._workflows.fitting.require_usable", lambda *_: None)
    train(DATA, "y", positive=RARE, scoring="average_precision")
    assert seen == {RARE}


def test_options_without_a_meaning_are_refused():
    report(frame=DATA.assign(y=DATA.y.mask(DATA.age > 1, "other")))
    for option in ["--positive", RARE], ["--threshold", 0.5]:
        assert "two classes" in refusal("train", "data.csv", *option)
        assert "two classes" in refusal("predict", "model.json", "new.csv", *option)
    assert "none of the classes ['a fraud'" in refusal("train", "new.csv", "--positive", "Fraud")
    for threshold in "1.5", "nan", "recall":
        assert "probability" in refusal("train", "new.csv", "--threshold", threshold, status=2)


def test_the_model_keeps_the_scores_of_its_report_with_their_intervals():
    said, model = report(), load("model.json")
    scores = {score["metric"]: score for score in model[-1].scores_}
    auc = scores["auc"]
    assert "AUC {value:.3f} (95% interval {low:.3f} to {high:.3f})".format(**auc) in said
    assert auc["low"] < evaluated()[0]["auc"] < auc["high"]
    assert (auc["rows"], scores["average_precision"]["label"]) == (
        "by 5-fold cross-validation",
        RARE,
    )
    save(model, "again.json")
    assert load("again.json")[-1].scores_ == model[-1].scores_


@pytest.mark.parametrize("rows", [600, 8000], ids=["in memory", "in batches"])
def test_the_rows_of_a_group_do_not_narrow_an_interval(rows):
    def width(frame, **options):
        accuracy = train(frame, "y", pairs=0, **options)[-1].scores_[0]
        return accuracy["high"] - accuracy["low"]

    people = payments(rows).assign(person=np.arange(rows))
    visits = people.loc[people.index.repeat(10)]
    visits["age"] += np.random.default_rng(0).normal(size=len(visits))
    assert width(visits, group="person") > 0.8 * width(people, ignore="person")


def test_evaluate_shows_the_confusions_and_the_calibration():
    report("--threshold", "f1")
    model, said = load("model.json"), " ".join(evaluated()[1].split())
    (a, b), (c, d) = metrics.confusion_matrix(NEW.y, model.predict(NEW))
    assert f"{RARE} {a} {b} legit {c} {d}" in said
    chances = model.predict_proba(NEW)[:, 0]
    rows = (chances >= 0.1) & (chances < 0.2)
    rate = np.mean(NEW.y[rows] == RARE)
    assert f"10% to 20% {rows.sum()} {chances[rows].mean():.2%} {rate:.2%}" in said


def test_evaluate_weighs_counts_as_the_rows_that_they_sum():
    counted = DATA.assign(n=np.arange(len(DATA)) % 4)
    report("--weight", "n", "--target", "y", frame=counted)
    counted.loc[counted.index.repeat(counted.n)].to_csv("new.csv", index=False)
    expected, said = evaluated()
    assert "see --weight n" in said
    counted.to_csv("new.csv", index=False)
    found = evaluated("--weight", "n")[0]
    assert found == pytest.approx({name: expected[name] for name in found})
    assert {"auc", "log_loss", "best_f1"} < found.keys()


def test_of_many_classes_evaluate_lists_the_largest_confusions():
    frame = DATA.assign(y=(DATA["size"] * 3).clip(-6, 6).round().astype(int))
    report("--lam", 0.01, frame=frame)
    said = " ".join(run("evaluate", "model.json", "data.csv").stderr.split())
    wrong = frame.assign(guess=load("model.json").predict(frame).astype(int)).query("y != guess")
    counts = wrong.groupby(["y", "guess"]).size()
    assert "{} {} {}".format(*counts.idxmax(), counts.max()) in said.partition("Predicted as")[2]
    assert "Calibration of the probability of the predicted class" in said


@pytest.mark.parametrize("kind", ["status", "amount", "day", "three classes"])
def test_the_report_names_a_column_that_gives_the_label_away(kind):
    rng, frame = np.random.default_rng(0), DATA.copy()
    if kind == "three classes":
        frame["y"] = frame.y.mask(frame.age > 0.5, "other")
    is_rare, noise = frame.y == RARE, rng.integers(1, 900, len(frame))
    leaks = {
        "amount": noise * is_rare,
        "day": (pd.Timestamp("2024-01-01") + pd.to_timedelta(noise, "D")).where(is_rare),
    }
    frame.insert(0, "later", leaks.get(kind, frame.y + (noise % 3).astype(str)))
    assert "'later' alone nearly gives the label away" in report(frame=frame)


def test_copies_of_rows_do_not_make_a_number_look_like_a_leak():
    assert "away" not in report(frame=pd.concat([DATA[:400]] * 12))
