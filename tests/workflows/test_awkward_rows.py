"""Sentinel cells, repeated rows, counts and rare classes, in `train`, `audit` and `compare`."""

import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from quasisecant import Trainer, load, train
from quasisecant._workflows import batches
from sklearn.metrics import f1_score, log_loss, roc_auc_score

from tests.support.commands import column, in_an_empty_folder, records, run  # noqa: F401


def measurements(rows, seed=0):
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(rng.normal(size=(rows, 3)).round(3), columns=list("abc"))
    return frame.assign(y=(3 * frame.a + frame.b + rng.logistic(size=rows) > 0).astype(int))


def report(frame, *options, command="train"):
    frame.to_csv("data.csv", index=False)
    return " ".join(run(command, "data.csv", "--target=y", "-o", "out", *options).stderr.split())


def reported_auc(said):
    return float(re.search(r"AUC ([\d.]+)", said)[1])


def as_numbers(frame):
    return frame


def as_vectors(frame):
    return pd.DataFrame({"v": list(frame[list("abc")].to_numpy()), "y": frame.y})


@pytest.mark.parametrize("rows", [3000, 70_000], ids=["seen", "missed by the sample"])
@pytest.mark.parametrize(
    ("shape", "curves"), [(as_numbers, None), (as_numbers, False), (as_vectors, None)]
)
def test_sentinel_cells_change_nothing(rows, shape, curves):
    frame, new = measurements(rows), shape(measurements(2000, seed=1))
    expected = train(shape(frame), "y", curves=curves).predict_proba(new)
    frame.loc[np.flatnonzero(frame.y == 0)[[5, 50, 500]], "a"] = 999_999
    actual = train(shape(frame), "y", curves=curves).predict_proba(new)
    # Any change may tip a choice between two penalties, which is worth up to a hundredth.
    assert log_loss(new.y, actual) < log_loss(new.y, expected) + 0.01


def test_sentinel_cells_do_not_drag_libsvm_text():
    frame, new = measurements(3000), measurements(2000, seed=1)
    frame.loc[np.flatnonzero(frame.y == 0)[:3], "a"] = 999_999
    for name, rows in ("train.svm", frame), ("new.svm", new):
        lines = (f"{y} 1:{a} 2:{b} 3:{c}\n" for a, b, c, y in rows.itertuples(index=False))
        Path(name).write_text("".join(lines))
    run("train", "train.svm", "-o", "model.json")
    scores = np.array(column(run("predict", "model.json", "new.svm"), "score"), float)
    assert roc_auc_score(new.y, scores) > roc_auc_score(new.y, 3 * new.a + new.b) - 0.005


def mostly_idle(rows, seed=0):
    """Four rows in five are all zeros, and a tenth of those are positive."""
    frame, rng = measurements(rows, seed), np.random.default_rng(seed + 10)
    idle = rng.random(rows) < 0.8
    frame.loc[idle, list("abc")] = 0
    frame.loc[idle, "y"] = (rng.random(idle.sum()) < 0.1).astype(int)
    return frame


def test_a_common_row_gets_its_own_rate_and_an_honest_report():
    said, new = report(mostly_idle(4000)), mostly_idle(20_000, seed=1)
    model = load("out")
    assert model.predict_proba([dict.fromkeys("abc", 0)])[0, 1] == pytest.approx(0.1, abs=0.02)
    auc = roc_auc_score(new.y, model.decision_function(new))
    assert reported_auc(said) == pytest.approx(auc, abs=0.04)


def test_a_common_row_does_not_make_the_others_outliers_for_the_automatic_lam():
    frame = mostly_idle(1000)
    X, active = frame[list("abc")].to_numpy(), frame.a != 0
    lam = Trainer().fit(X, frame.y).lam_
    assert 0.02 < lam / Trainer().fit(X[active], frame.y[active]).lam_ < 1


@pytest.mark.parametrize("options", [[], ["--loss=logistic"]], ids=["Relabeler", "search"])
def test_an_audit_does_not_dispute_the_usual_label_of_a_common_row(options):
    frame = mostly_idle(2000)
    report(frame, *options, command="audit")
    ranked = pd.read_csv("out").sort_values("row")
    assert (ranked["suggested"].to_numpy()[(frame.a == 0) & (frame.y == 0)] == 0).all()


@pytest.mark.parametrize("command", ["train", "audit"])
def test_copies_do_not_flatter_the_score(command):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.integers(60, size=(300, 5))).add_prefix("c").map("level {}".format)
    frame["y"] = rng.integers(2, size=300)
    assert reported_auc(report(pd.concat([frame] * 4), command=command)) < 0.62


@pytest.mark.parametrize("kind", ["text", "vector"])
def test_copies_of_a_lone_text_or_vector_do_not_flatter_the_score(kind):
    rng = np.random.default_rng(0)
    texts = [" ".join(f"w{word}x" for word in row) for row in rng.integers(300, size=(200, 12))]
    cells = texts if kind == "text" else list(rng.normal(size=(200, 150)))
    frame = pd.DataFrame({"x": cells, "y": rng.integers(2, size=200)})
    with pytest.warns(UserWarning, match="better than guessing"):
        scores = train(pd.concat([frame] * 3), "y")[-1].scores_
    assert next(each["value"] for each in scores if each["metric"] == "auc") < 0.62


RATES = {"north": 0.1, "east": 0.3, "south": 0.6, "west": 0.9}
COUNTS = pd.DataFrame(
    {"shop": shop, "y": label, "n": round(2000 * share)}
    for shop, rate in RATES.items()
    for label, share in ((1, rate), (0, 1 - rate))
)


def test_a_table_of_counts_gives_the_model_and_the_report_of_its_rows():
    of_rows = report(COUNTS.loc[COUNTS.index.repeat(COUNTS.n)].drop(columns="n"))
    said = report(COUNTS, "--weight=n")
    chances = load("out").predict_proba([{"shop": shop} for shop in RATES])[:, 1]
    assert_allclose(chances, list(RATES.values()), atol=0.02)  # Two standard errors.
    assert reported_auc(said) == pytest.approx(reported_auc(of_rows), abs=0.01)
    assert "read as counts" in said
    assert "Warning" not in said


@pytest.mark.parametrize("options", [[], ["--loss=logistic"]], ids=["Relabeler", "search"])
def test_an_audit_of_counts_suspects_each_shops_unusual_label(options):
    assert "Warning" not in report(COUNTS, "--weight=n", *options, command="audit")
    of_1, of_0 = pd.read_csv("out").sort_values("row")["suspicion"].to_numpy().reshape(-1, 2).T
    assert (of_0 > of_1).tolist() == [rate > 0.5 for rate in RATES.values()]


def test_a_comparison_on_counts_finds_the_best_possible_accuracy():
    COUNTS.to_csv("data.csv", index=False)
    best = np.mean([max(rate, 1 - rate) for rate in RATES.values()])
    compared = run("compare", "data.csv", "--target=y", "--weight=n", "--loss=hinge")
    assert [float(row["score"]) for row in records(compared)] == pytest.approx([best] * 2, abs=0.01)


@pytest.mark.parametrize("kind", ["soft labels", "votes", "amounts"])
def test_the_weights_of_single_items_are_not_read_as_counts(kind):
    rng, items = np.random.default_rng(0), measurements(300).drop(columns="y")
    ones = {"soft labels": rng.beta(0.3, 0.3, 300), "votes": rng.choice([0, 1, 4, 5], 300)}.get(
        kind
    )
    if ones is None:
        frame = items.assign(y=rng.integers(2, size=300), w=[*[100_000] * 4, *[1] * 296])
    else:
        frame = pd.concat(
            [items.assign(y=1, w=ones), items.assign(y=0, w=np.ceil(ones.max()) - ones)]
        )
    said = report(frame, "--weight=w")
    assert "read as counts" not in said
    assert "not clearly better than guessing" in said


def test_copies_in_several_groups_do_not_flatter_the_score_of_many_rows():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.integers(2000, size=(20_000, 4))).add_prefix("c").map("k{}".format)
    frame = pd.concat([frame.assign(y=rng.integers(2, size=20_000))] * 3).assign(g=range(60_000))
    assert reported_auc(report(frame, "--group=g")) < 0.55


def test_many_rows_of_weight_0_leave_the_sample_to_the_others():
    kept, masked = measurements(200).assign(w=1), measurements(150_000, seed=1).assign(w=0, y=0)
    alone, beside = (train(t, "y", weight="w") for t in (kept, pd.concat([masked, kept])))
    assert np.abs(alone.predict_proba(kept) - beside.predict_proba(kept)).mean() < 0.03


def test_the_best_f1_is_that_of_the_rows_whatever_the_class_weights():
    frame = measurements(6000)
    frame["y"] = (2 * frame.a + np.random.default_rng(1).logistic(size=6000) > 4).astype(int)
    found = re.search(r"F1 for '1', (\S+), .* (\S+)\.$", report(frame, "--class-weight=balanced"))
    predicted = load("out").predict_proba(frame)[:, 1] >= float(found[2])
    assert f1_score(frame.y, predicted) == pytest.approx(float(found[1]), abs=0.03)


def test_rows_of_weight_0_set_no_knots_and_no_levels():
    kept = measurements(1000).assign(shop="open", w=1)
    masked = measurements(4000, seed=1).assign(a=lambda t: 500 + t.a, shop="shut", w=0)
    alone = train(kept, "y", weight="w")
    beside = train(pd.concat([masked, kept]), "y", weight="w")
    assert list(alone[0].get_feature_names_out()) == list(beside[0].get_feature_names_out())
    assert np.abs(alone.predict_proba(kept) - beside.predict_proba(kept)).mean() < 0.02


def test_a_rare_class_that_is_never_the_likeliest_gets_a_threshold_and_no_warning():
    frame = measurements(6000)
    frame["y"] = (frame.a + np.random.default_rng(1).logistic(size=6000) > 4).astype(int)
    said = report(frame)
    assert "Warning" not in said
    threshold = float(re.search(r"best F1 for '1', .*? --threshold ([\d.]+\d)", said)[1])
    assert (load("out").predict_proba(frame)[:, 1] >= threshold).any()


@pytest.mark.filterwarnings("ignore:.*(never predicts|better than guessing)")
@pytest.mark.parametrize("rows", [20_000, 120_000])
def test_a_hinge_that_gives_up_a_rare_class_keeps_its_rate(rows):
    frame = measurements(rows)
    frame["y"] = (frame.a + np.random.default_rng(1).logistic(size=rows) > 5).astype(int)
    chances = train(frame, "y", loss="hinge").predict_proba(frame)[:, 1]
    assert chances.mean() == pytest.approx(frame.y.mean(), rel=0.2)


@pytest.mark.parametrize("rows", [2000, 20_000])
def test_the_final_fit_is_exact_at_any_size(rows):
    frame = measurements(rows)
    encoder, model = train(frame, "y", loss="logistic")
    exact = Trainer("logistic", model.lam_, tol=1e-10).fit(encoder.transform(frame), frame.y)
    assert_allclose(model.coef_, exact.coef_, atol=0.02)


def test_groups_go_with_a_missing_label_that_the_sample_lacks(monkeypatch):
    monkeypatch.setattr(batches, "ONE_BATCH", 1000)
    frame = measurements(60_000).assign(g=np.arange(60_000) // 10).astype({"y": "Int64"})
    frame.loc[[17, 59_000], "y"] = None
    said = report(frame, "--group=g")
    assert "Read 59,998 labelled rows" in said
    assert reported_auc(said) > 0.9


@pytest.mark.parametrize("rows", [500, 60_000])
def test_classes_may_name_integer_labels(rows):
    frame = measurements(rows)
    assert train(frame, "y", classes=[0, 1]).score(frame, frame.y) > 0.8
