"""The pairs, levels and scales that `train` finds, and monotone numbers."""

import json
import pickle
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from quasisecant import Encoder, Trainer, explain, load, save, train
from quasisecant._search import screen
from sklearn.base import clone
from sklearn.metrics import roc_auc_score
from sklearn.pipeline import make_pipeline

from tests.support.commands import in_an_empty_folder, records, refusal, run  # noqa: F401


def shifts(rows, seed=0, classes=2):
    """The hour matters in opposite ways at two sites, and neither column tells anything alone."""
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(
        {
            "hour": rng.uniform(0, 24, rows).round(2),
            "site": rng.choice(["north", "south"], rows),
            "load": rng.normal(size=rows).round(3),
            "noise": rng.normal(size=rows).round(3),
        }
    )
    truth = np.where(frame.site == "north", 1, -1) * (frame.hour - 12) / 3 + frame.load
    edges = [0] if classes == 2 else np.linspace(-1.5, 1.5, classes - 1)
    return frame.assign(y=np.searchsorted(edges, truth + rng.logistic(size=rows))), truth


NEW, TRUTH = shifts(5000, seed=1)
BEST = roc_auc_score(NEW.y, TRUTH)


def auc(model, frame=NEW):
    return roc_auc_score(frame.y, model.decision_function(frame))


@pytest.mark.parametrize("rows", [3000, 70_000], ids=["one batch", "several"])
@pytest.mark.parametrize("options", [{}, {"loss": "hinge"}, {"lam": 1e-4}], ids=str)
def test_a_pair_that_interacts_is_found(rows, options):
    model = train(shifts(rows)[0], "y", **options)
    assert model[0].pairs[0] == ("hour", "site")
    assert model.score(NEW, NEW.y) > np.mean((TRUTH > 0) == NEW.y) - 0.03  # Without it, 0.2.


def test_it_is_found_among_many_classes():
    frame, new = shifts(4000, classes=4)[0], shifts(3000, seed=1, classes=4)[0]
    with_pairs, without = (train(frame, "y", pairs=most) for most in (None, 0))
    assert with_pairs.score(new, new.y) > without.score(new, new.y) + 0.15


def test_the_report_is_not_flattered_by_a_choice_among_many_pairs():
    gaps = []
    for seed in range(4):
        frame, rng = shifts(6000, seed)[0], np.random.default_rng(seed)
        frame = frame.join(pd.DataFrame(rng.normal(size=(6000, 30))).add_prefix("x"))
        frame[:1500].to_csv("data.csv", index=False)
        said = run("train", "data.csv", "--target=y", "-o", "model.json").stderr
        gaps.append(
            float(re.search(r"AUC ([\d.]+)", said)[1]) - auc(load("model.json"), frame[1500:])
        )
    assert abs(np.mean(gaps)) < 0.015


def test_columns_that_only_add_up_get_no_pair():
    frame = shifts(5000)[0]
    frame["y"] = frame.load + frame.hour / 6 + np.random.default_rng(1).logistic(size=5000) > 2
    assert not train(frame, "y")[0].pairs


def test_only_the_strongest_columns_are_paired_where_all_would_cost_too_much(monkeypatch):
    counted, of_interactions = [], screen.evidence.of_interactions
    monkeypatch.setattr(screen, "_MOST_COUNTED", 2e5)
    monkeypatch.setattr(
        screen.evidence,
        "of_interactions",
        lambda codes, grids, *rest, **options: (
            counted.append(len(grids) * codes.shape[1])
            or of_interactions(codes, grids, *rest, **options)
        ),
    )
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.normal(size=(3000, 60))).add_prefix("x")
    frame["y"] = 2 * (frame.x7 + 1) * (frame.x40 + 1) + rng.logistic(size=3000) > 1
    assert ("x7", "x40") in train(frame, "y")[0].pairs
    assert max(counted) <= 2e5


def test_pairs_can_be_limited_or_named():
    frame = shifts(3000)[0]
    frame.to_csv("data.csv", index=False)

    def pairs(*options):
        run("train", "data.csv", "-o", "model.json", *options)
        return list(load("model.json")[0].pairs)

    assert pairs("--pairs=0") == []
    assert pairs("--pairs=1") == [("hour", "site")]
    assert pairs("--pair=NOISE,load", "--pair=load,noise") == [("noise", "load")]
    assert "'sise'" in refusal("train", "data.csv", "--pair=sise,hour")
    assert "twice" in refusal("train", "data.csv", "--pair=hour,hour")
    assert "A,B" in refusal("train", "data.csv", "--pair=hour", status=2)
    assert "leave out" in refusal("train", "data.csv", "--pair=a,b", "--pairs=2", status=2)
    with pytest.raises(ValueError, match="pairs must be"):
        train(frame, "y", pairs=("hour", "site"))


def test_an_encoder_takes_named_pairs_and_an_unseen_cell_adds_nothing():
    frame = pd.DataFrame({"a": list("xxyyyy"), "b": list("uuuuvv")})
    encoder = Encoder(pairs=[("a", "b")]).fit(frame)
    names = encoder.get_feature_names_out()
    assert names[4:].tolist() == ["a=x & b=u", "a=y & b=u", "a=y & b=v"]
    features = encoder.transform([{"a": "y", "b": "v"}, {"a": "x", "b": "v"}]).toarray()
    assert_array_equal(features[:, 4:], [[0, 0, 1], [0, 0, 0]])
    assert_array_equal(clone(encoder).fit(frame).get_feature_names_out(), names)


@pytest.fixture(scope="module")
def model():
    return train(shifts(3000)[0], "y")


def test_terms_survive_a_file_and_a_pickle_and_serve_one_record(model):
    expected = model.decision_function(NEW[:50])
    save(model, "model.json")
    for copy in load("model.json"), pickle.loads(pickle.dumps(model)):
        assert_array_equal(copy.decision_function(NEW[:50]), expected)
    singly = [model.decision_function([row])[0] for row in NEW[:50].to_dict("records")]
    assert_allclose(singly, expected)


@pytest.mark.parametrize(
    "damage",
    [
        lambda grid: grid["cells"].reverse(),
        lambda grid: grid["cells"].__setitem__(-1, 10**6),
        lambda grid: grid["axes"][0]["points"].reverse(),
        lambda grid: grid["axes"][0].update(column="absent"),
    ],
)
def test_a_damaged_term_is_refused(model, damage):
    save(model, "model.json")
    document = json.loads(Path("model.json").read_text())
    damage(document["preprocessing"]["terms"][0]["grids"][-1])
    Path("model.json").write_text(json.dumps(document))
    with pytest.raises(ValueError, match="damaged"):
        load("model.json")


def test_explain_ranks_the_pair_and_a_rows_reasons_add_up(model):
    ranked = explain(model).to_frame()
    assert ranked["column"][0] == "hour × site"
    assert ranked["importance"][0] == pytest.approx(np.std(TRUTH - NEW.load), rel=0.3)
    reasons = explain(model, NEW[:200], top=99).to_frame()
    assert_allclose(reasons.groupby("row")["effect"].sum(), model.decision_function(NEW[:200]))
    assert reasons["value"][reasons["column"] == "hour × site"].iloc[0] == "{}, {}".format(
        *NEW.iloc[0]
    )
    assert reasons.groupby("column")["effect"].mean().drop("(intercept)").abs().max() < 0.4


def test_what_a_pair_adds_through_one_column_counts_for_that_column():
    rng = np.random.default_rng(0)
    shop, is_rare = rng.integers(8, size=6000), rng.random(6000) < 0.02
    frame = pd.DataFrame({"shop": [f"s{each}" for each in shop], "rare": is_rare * 1})
    frame["y"] = (shop - 3.5) / 2 + rng.logistic(size=6000) > 0
    model = train(frame, "y", pairs=[("shop", "rare")])
    own = make_pipeline(Encoder(pairs=[("shop", "rare")]), Trainer("logistic", 1e-4))
    for each in model, own.fit(frame[["shop", "rare"]], frame.y):
        sizes = explain(each).to_frame().groupby("column")["importance"].first()
        assert sizes["shop"] == pytest.approx(np.std(shop / 2), rel=0.15)
        assert sizes["shop × rare"] < 0.2
        reasons = explain(each, [{"shop": "s7", "rare": 0}]).to_frame().set_index("column")
        assert reasons["effect"]["shop"] == pytest.approx(1.75, abs=0.3)


def test_codes_interact_as_levels():
    rng = np.random.default_rng(0)
    code, flag = rng.integers(150, size=12_000), rng.integers(2, size=12_000)
    truth = rng.normal(0, 2, 150)[code] * (2 * flag - 1)
    frame = pd.DataFrame({"code": code, "flag": flag, "y": truth + rng.logistic(size=12_000) > 0})
    best = roc_auc_score(frame.y[9000:], truth[9000:])
    assert auc(train(frame[:9000], "y"), frame[9000:]) > best - 0.03


def test_votes_alone_find_the_pair():
    frame = shifts(3000)[0]
    frame = frame.assign(a=frame.y, b=frame.y.where(frame.index % 2 == 0)).drop(columns="y")
    assert auc(train(frame, votes=["a", "b"])) > BEST - 0.03


def test_no_sign_is_put_on_the_wrong_features_in_silence():
    frame = shifts(500)[0]
    X, steady = frame.drop(columns="y"), train(frame, "y", monotone={"load": 1}, pairs=0)
    with pytest.raises(ValueError, match="set_output"):
        steady.fit(X, frame.y)
    paired = make_pipeline(Encoder(pairs=[("site", "load")]), Trainer(signs={"load": 1}))
    with pytest.raises(ValueError, match="in a pair"):
        paired.set_output(transform="pandas").fit(X, frame.y)


def test_audit_and_compare_see_the_pair():
    frame, truth = shifts(3000)
    flipped = np.flatnonzero(np.abs(truth) > 2.5)[:60]
    frame.loc[flipped, "y"] ^= 1
    frame.to_csv("data.csv", index=False)
    for options in [], ["--loss=logistic"]:
        ranked = [int(row["row"]) - 1 for row in records(run("audit", "data.csv", *options))]
        assert np.isin(flipped, ranked[:200]).mean() > 0.7
    assert float(records(run("compare", "data.csv", "--loss=hinge"))[0]["score"]) > 0.75


@pytest.mark.parametrize("rows", [3000, 70_000], ids=["one batch", "several"])
@pytest.mark.parametrize("sign", [1, -1])
def test_the_whole_model_is_monotone_in_a_named_number(rows, sign):
    frame = shifts(rows)[0].assign(hour=lambda t: t.hour.round())
    frame["y"] ^= frame.hour.isin([3, 17])
    model = train(frame, "y", monotone={"HOUR": sign})
    hours = np.arange(0, 24.5, 0.5)
    grid = frame[:40].drop(columns="hour").merge(pd.Series(hours, name="hour"), how="cross")
    chances = model.predict_proba(grid)[:, 1].reshape(40, -1)
    assert (sign * np.diff(chances) >= -1e-12).all()


def test_monotone_is_refused_where_it_has_no_meaning():
    shifts(300)[0].to_csv("data.csv", index=False)
    shifts(300, classes=3)[0].to_csv("three.csv", index=False)
    assert "only a number" in refusal("train", "data.csv", "--monotone=site=up")
    assert "two classes" in refusal("train", "three.csv", "--monotone=hour=up")
    assert "in a pair" in refusal("train", "data.csv", "--monotone=hour=up", "--pair=hour,site")
    assert "up or" in refusal("train", "data.csv", "--monotone=hour", status=2)
