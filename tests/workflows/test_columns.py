"""What `train` makes of codes, ids, long tails and short texts, and what its file gives away."""

import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from quasisecant import Encoder, Trainer, explain, save, train
from sklearn.metrics import roc_auc_score
from sklearn.pipeline import make_pipeline

from tests.support.commands import in_an_empty_folder  # noqa: F401


def auc(frame, **options):
    """On the last quarter of the rows."""
    rows, new = frame[: 3 * len(frame) // 4], frame[3 * len(frame) // 4 :]
    return roc_auc_score(new.y, train(rows, "y", **options).decision_function(new))


def with_labels(scores, rng, **columns):
    return pd.DataFrame(columns).assign(y=scores + rng.logistic(size=len(scores)) > 0)


def test_integer_codes_are_as_good_as_categories():
    rng = np.random.default_rng(0)
    office = rng.integers(150, size=6000)
    frame = with_labels(rng.normal(0, 1.5, 150)[office], rng, postcode=10_000 + 37 * office)
    assert auc(frame) > auc(frame, category="postcode") - 0.01


def test_codes_with_letters_are_categories_and_a_stray_word_is_an_error():
    codes = pd.DataFrame({"code": ["428", "250.01", "V57", "E812", "401", "428"] * 20})
    assert Encoder().fit(codes).kinds_["code"] == "category, 5 levels"
    for strays in ["V57"], ["ERR1", "ERR2"], ["broken", "lost"], ["12 KG", "13 KG"]:
        with pytest.raises(ValueError, match="is not a number"):
            Encoder().fit(pd.DataFrame({"mass": [*map(str, range(50)), *strays]}))


@pytest.mark.parametrize("common", [0.75, 0.2])
def test_the_common_levels_of_a_long_tail_are_used(common):
    rng = np.random.default_rng(0)
    shop = np.where(rng.random(6000) < common, rng.integers(20, size=6000), 20 + np.arange(6000))
    effects = np.append(rng.normal(0, 3, 20), np.zeros(6000))[shop]
    frame = with_labels(effects, rng, shop=[f"s{each}" for each in shop], x=rng.normal(size=6000))
    assert auc(frame) > roc_auc_score(frame.y[4500:], effects[4500:]) - 0.03


def test_an_id_that_sometimes_recurs_is_left_out():
    rng = np.random.default_rng(0)
    x, ids = rng.normal(size=2000), [f"u{each}" for each in rng.integers(20_000, size=2000)]
    model = train(with_labels(x, rng, x=x, user=ids), "y")
    assert not any("user" in name for name in model[0].get_feature_names_out())


def test_an_id_whose_absence_matters_is_kept_for_that():
    rng = np.random.default_rng(0)
    has = rng.random(2000) < 0.8
    coupons = [f"c{i}" if each else None for i, each in enumerate(has)]
    assert auc(with_labels(4 * has - 3, rng, coupon=coupons, x=rng.normal(size=2000))) > 0.7


@pytest.mark.parametrize("rows", [3000, 60_000])
def test_levels_of_two_rows_do_not_flatter_the_report(rows, capsys):
    rng = np.random.default_rng(0)
    shop = rng.integers(2 * rows // 3, size=2 * rows)
    frame = with_labels(rng.normal(0, 4, rows)[shop], rng, shop=[f"s{each}" for each in shop])
    frame["x"] = rng.normal(size=2 * rows)
    model, new = train(frame[:rows], "y", verbose=True), frame[rows:]
    reported = float(re.search(r"AUC ([\d.]+)", capsys.readouterr().err)[1])
    assert reported < roc_auc_score(new.y, model.decision_function(new)) + 0.02


def test_two_words_that_are_mostly_unique_are_a_text():
    rng = np.random.default_rng(0)
    topic = rng.integers(4, size=1200)
    queries = [f"{['hat', 'usb', 'sock', 'hdmi'][k]} make{rng.integers(2000)}" for k in topic]
    assert auc(pd.DataFrame({"query": queries, "y": topic % 2})) > 0.99


@pytest.mark.parametrize("step", [1, -1])
@pytest.mark.parametrize("rows", [1000, 60_000])
def test_an_id_that_counts_on_through_sorted_labels_is_left_out(rows, step):
    rng = np.random.default_rng(0)
    frame = with_labels(x := rng.normal(size=rows), rng, x=x).sort_values("y")
    frame.insert(1, "ticket", step * np.cumsum(rng.integers(1, 500, rows)))
    frame = pd.concat([frame[:1], frame]).astype({"ticket": "Int64"}).reset_index(drop=True)
    frame.loc[7, "ticket"] = None
    assert not any("ticket" in name for name in train(frame, "y")[0].get_feature_names_out())


@pytest.mark.parametrize("rows", [20_000, 100_000])
def test_a_rare_class_in_the_far_tails_is_learned(rows):
    x, new = np.random.default_rng(0).normal(size=rows), np.array([-4, -2.6, 0, 2.6, 4])
    model = train(pd.DataFrame({"x": x, "y": np.abs(x) > 3}), "y")
    assert model.predict(pd.DataFrame({"x": new})).tolist() == (np.abs(new) > 3).tolist()


def test_useless_numbers_do_not_drown_a_text():
    rng = np.random.default_rng(0)
    y = rng.integers(2, size=2000)
    texts = [" ".join(f"w{i}" for i in rng.integers(60 * k, 600 + 60 * k, 12)) for k in y]
    frame = pd.DataFrame({"text": texts, "y": y})
    noisy = frame.join(pd.DataFrame(rng.normal(size=(2000, 20))).add_prefix("x"))
    assert auc(noisy) > auc(frame) - 0.015


@pytest.mark.parametrize(
    "options", [{}, {"curves": False}, {"pairs": [("account", "x")]}, {"weight": "w"}], ids=str
)
@pytest.mark.parametrize("rows", [1000, 60_000])
def test_a_model_file_spells_out_no_single_rows_value(rows, options):
    rng = np.random.default_rng(0)
    secrets = rng.choice(9 * 10**11, (3, rows), replace=False) + 10**11
    frame = with_labels(
        x := rng.normal(size=rows),
        rng,
        x=x,
        account=secrets[0],
        w=rng.integers(1, 5, rows),
        note=[f"please refund card {each} soon" for each in secrets[1]],
        payee=[f"p{each}" if i % 3 else "shop" for i, each in enumerate(secrets[2])],
    )
    save(train(frame, "y", **options), "model.json")
    stored = set(re.findall(r"\d+(?:\.\d+)?", Path("model.json").read_text().replace(".0,", ",")))
    assert not stored & {*map(str, secrets.ravel().tolist()), *map(repr, np.abs(x).tolist())}


def test_explain_counts_levels_from_the_average_row_and_sees_a_rare_flag():
    rng = np.random.default_rng(0)
    is_abroad, flag = rng.random(20_000) < 0.03, (rng.random(20_000) < 0.003).astype(int)
    country = np.where(is_abroad, "abroad", "home")
    model = train(with_labels(4 * is_abroad + 4 * flag - 2, rng, country=country, flag=flag), "y")
    lines = explain(model).to_frame().set_index("feature")
    assert lines.loc["country=home", "effect"] == pytest.approx(-0.12, abs=0.04)
    assert lines.loc["flag=1", "importance"] == pytest.approx(4 * flag.std(), rel=0.3)


def test_behind_an_encoder_a_columns_name_means_all_its_features():
    rng = np.random.default_rng(0)
    age, shop = rng.uniform(18, 80, 600), rng.choice(["east", "west"], 600)
    frame = with_labels((age - 50) / 10, rng, age=np.where(age > 20, age, np.nan), shop=shop)
    trainer = Trainer(
        "logistic", 1, l1_ratio=1, signs={"age": -1}, penalty_factor={"shop": 0, "age": 0}
    )
    model = make_pipeline(Encoder(curves=True), trainer).set_output(transform="pandas")
    model.fit(frame[["age", "shop"]], frame.y)
    weights = pd.Series(model[1].coef_[0], model[0].get_feature_names_out())
    assert (weights.filter(like="age: ") <= 0).all()
    assert weights.filter(like="shop=").any()
