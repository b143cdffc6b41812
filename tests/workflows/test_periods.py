"""The score on the latest rows, with --time and without it."""

import re

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from quasisecant import train
from sklearn.metrics import recall_score, roc_auc_score

from tests.support.commands import in_an_empty_folder, refusal, run  # noqa: F401

START = pd.Timestamp("2023-01-01")


def bookings(rows, drift=0.0):
    """Each offer runs for four days, so its effect tells nothing of later rows."""
    rng = np.random.default_rng(0)
    day = rng.integers(500, size=rows)
    offer, x = day // 4 * 3 + rng.integers(3, size=rows), rng.normal(size=rows)
    effects = np.random.default_rng(1).permuted(np.tile([-2, 0, 2], (125, 1)), axis=1).ravel()
    y = effects[offer] + x + drift * (day > 320) + rng.logistic(size=rows) > 0
    booked = START + pd.to_timedelta(day, "D")
    frame = pd.DataFrame({"booked": booked, "offer": [f"o{i}" for i in offer], "x": x, "y": y})
    return frame[day < 400], frame[day >= 400]


def aucs(model):
    return {
        score["rows"]: score["value"] for score in model[-1].scores_ if score["metric"] == "auc"
    }


def auc_on(frame, model):
    with pytest.warns(UserWarning, match="unseen"):
        return roc_auc_score(frame.y, model.predict_proba(frame)[:, 1])


@pytest.mark.parametrize("rows", [10_000, 90_000], ids=["in memory", "in batches"])
@pytest.mark.parametrize("order", ["shuffled", "newest first"])
def test_under_time_the_report_holds_on_the_next_period(rows, order):
    past, coming = bookings(rows)
    past = past if order == "shuffled" else past.sort_values("booked", ascending=False)
    ((where, reported),) = aucs(model := train(past, "y", time="booked")).items()
    assert where.startswith("on the latest rows by 'booked', from 2023-11-1")
    assert reported == pytest.approx(auc_on(coming, model), abs=0.03)


@pytest.mark.parametrize("rows", [10_000, 90_000], ids=["in memory", "in batches"])
def test_without_time_a_date_adds_a_score_on_the_latest_rows(rows, capsys):
    past, coming = bookings(rows)
    shuffled, latest = aucs(model := train(past, "y", verbose=True)).values()
    assert shuffled - 0.1 > latest == pytest.approx(auc_on(coming, model), abs=0.03)
    assert "On the latest rows by 'booked'" in capsys.readouterr().err
    assert len(aucs(train(past[:2000], "y", ignore="booked"))) == 1


@pytest.mark.parametrize("rows", [10_000, 90_000], ids=["in memory", "in batches"])
@pytest.mark.parametrize("loss", [None, "hinge"])
def test_a_drift_of_the_rate_is_followed_once_and_not_twice(rows, loss):
    past, coming = bookings(rows, drift=1.5)
    model = train(past, "y", time="booked", ignore="offer", loss=loss)
    assert model.predict_proba(coming)[:, 1].mean() == pytest.approx(coming.y.mean(), abs=0.05)


def test_precision_and_recall_show_a_drift_as_the_accuracy_does(capsys):
    past = bookings(10_000, drift=3)[0]
    options = {"ignore": "offer", "threshold": 0.5}
    train(past, "y", time="booked", verbose=True, **options)
    early, late = (past[(past.booked >= "2023-11-17") == side] for side in (False, True))
    expected = recall_score(late.y, train(early, "y", **options).predict(late))
    recall = re.search(r"recall of ([\d.]+)%", capsys.readouterr().err)[1]
    assert float(recall) / 100 == pytest.approx(expected, abs=0.1)


def test_a_class_that_only_the_latest_rows_have_counts_as_errors():
    past = bookings(4000)[0]
    past = past.assign(y=(past.x > 0).astype(str).mask(past.booked > "2024-01-01", "new"))
    for time in "booked", None:
        scores = train(past, "y", time=time, ignore="offer")[-1].scores_
        assert [each["value"] for each in scores if each["metric"] == "accuracy"][-1] < 0.65


def test_the_time_may_be_a_number_in_any_format_or_no_feature():
    past = bookings(5000)[0]
    options = {"time": "booked", "ignore": "booked"}
    expected = train(past, "y", **options).predict_proba(past)
    as_days = past.assign(booked=(past.booked - START).dt.days)
    assert_allclose(train(as_days, "y", **options).predict_proba(past), expected)
    as_texts = past.assign(booked=past.booked.dt.strftime("%d%m%Y"))
    model = train(as_texts, "y", date_format="%d%m%Y", **options)
    assert_allclose(model.predict_proba(past), expected)


def test_rows_without_a_time_are_trained_on():
    past = bookings(5000)[0]
    past = past.assign(booked=past.booked.mask(past.x > 1))
    assert next(iter(aucs(train(past, "y", time="booked")))).startswith("on the latest rows")


def test_with_groups_only_new_ones_are_scored():
    rng = np.random.default_rng(0)
    person, x = rng.integers(600, size=6000), rng.normal(size=6000)
    # The first 450 people come at any time, and the others only late.
    step = np.where(person < 450, rng.integers(1000, size=6000), rng.integers(950, 1000, 6000))
    frame = pd.DataFrame({"step": step, "person": person, "x": x})[
        (person < 450) | (rng.random(6000) < 0.4)
    ]
    frame["y"] = (rng.normal(0, 3, 600)[person] + 2 * x + rng.logistic(size=6000) > 0)[frame.index]
    options = {"time": "step", "category": "person", "ignore": "step"}
    (known,), (new,) = (
        aucs(train(frame, "y", group=g, **options)).values() for g in (None, "person")
    )
    assert new < known - 0.05


def test_a_column_that_cannot_part_the_rows_is_refused():
    past = bookings(1000)[0]
    past.assign(same=1, order=past.y * 10 + past.x / 100).to_csv("data.csv", index=False)
    for name, cause in {
        "offer": "needs dates or numbers",
        "same": "one value only",
        "order": "two classes on each side",
        "y": "is the target",
        "booking": "no column 'booking'",
    }.items():
        assert cause in refusal("train", "data.csv", "--target=y", "--time", name)
    assert "noise" in refusal("train", "data.csv", "--time=booked", "--relabel", status=2)
