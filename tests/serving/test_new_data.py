"""A model reads new data as it read the old, and refuses data that it cannot."""

import warnings
from decimal import Decimal

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from quasisecant import Encoder, load, train
from quasisecant._files import text

from tests.support.commands import column, in_an_empty_folder, refusal, run, write  # noqa: F401

RNG = np.random.default_rng(0)
FRAME = pd.DataFrame({"income": RNG.integers(8000, 99_000, 600), "age": RNG.integers(18, 80, 600)})
FRAME["y"] = np.where((FRAME.income - 50_000) / 5000 + RNG.logistic(size=600) > 0, "ja", "nein")


def scores(name, *options):
    return np.array(column(run("predict", "model.json", name, *options), "score"), float)


def test_the_decimal_mark_of_training_holds_for_texts_and_not_for_typed_numbers():
    german = FRAME.assign(income=FRAME.income.map("{:,}".format).str.replace(",", "."))
    german.to_csv("data.tsv", sep="\t", index=False)
    run("train", "data.tsv", "--decimal", ",", "-o", "model.json")
    model, expected = load("model.json"), scores("data.tsv", "--decimal", ",")
    assert_allclose(scores("data.tsv"), expected)
    amounts = [Decimal(f"{income}.000") for income in FRAME.income]
    for same in german, FRAME, pa.table({"income": amounts, "age": FRAME.age}):
        assert_allclose(model.decision_function(same), expected)
    assert_allclose(
        model.decision_function([{"income": amounts[0], "age": FRAME.age[0]}]), expected[0]
    )
    FRAME.astype({"income": float}).to_csv("points.csv", index=False)
    assert "give --decimal '.'" in refusal("predict", "model.json", "points.csv")
    assert_allclose(scores("points.csv", "--decimal", "."), expected)


def test_a_column_whose_dates_are_mostly_unreadable_is_refused():
    days = pd.Series(pd.date_range("2024-01-01", periods=600))
    encoder = Encoder().fit(FRAME.assign(day=days))
    with pytest.raises(ValueError, match=r"column 'day': '20240101' is no date.*600 of 600"):
        encoder.transform(FRAME.assign(day=days.dt.strftime("%Y%m%d")))
    with pytest.warns(UserWarning, match="'soon' counts as missing"):
        encoder.transform(FRAME.assign(day=days.astype(str).mask(FRAME.age > 70, "soon")))
    usual = FRAME.assign(day=days.astype(str).mask(FRAME.age > 30, "never"))
    with pytest.warns(UserWarning, match="'never' counts as missing"):
        assert (
            len(Encoder().fit(usual).get_feature_names_out())
            == Encoder().fit_transform(usual).shape[1]
        )


@pytest.mark.parametrize("name", ["day", "note"])
def test_a_column_that_has_gone_empty_gets_a_warning(name):
    notes = [f"call number {i} of {i % 7}" for i in range(600)]
    frame = pd.DataFrame({"day": pd.date_range("2024-01-01", periods=600), "note": notes})
    encoder = Encoder().fit(frame.mask(FRAME.age > 60))
    encoder.transform(frame.mask(FRAME.age < 38))
    with pytest.warns(UserWarning, match=f"'{name}', 100.0% of the rows are missing"):
        encoder.transform(frame.assign(**{name: None}))


def test_a_sparse_model_encodes_the_columns_that_it_does_not_need():
    model = train(FRAME, "y", l1_ratio=1, lam=0.05, loss="logistic", curves=False)
    assert model[-1].coef_[0, 1] == 0
    assert np.corrcoef(model[0].transform(FRAME)[:, 1], FRAME.age)[0, 1] == pytest.approx(1)
    expected = model.predict_proba(FRAME)
    assert_array_equal(model.predict_proba(FRAME[["income"]]), expected)
    assert_array_equal(model.predict_proba(FRAME.assign(age=1e9)), expected)
    assert_array_equal(model.predict_proba(FRAME.assign(age="old")), expected)


@pytest.mark.parametrize("exponent", [1.1, 1.3, 2])
@pytest.mark.parametrize("min_frequency", [None, 1, 8])
@pytest.mark.parametrize("rows", [300, 6000])
def test_new_levels_get_a_warning_only_if_they_are_more_than_training_suggests(
    exponent, min_frequency, rows
):
    levels = pd.DataFrame({"shop": np.random.default_rng(0).zipf(exponent, 2 * rows)}).astype(str)
    encoder = Encoder(category="shop", min_frequency=min_frequency).fit(levels[:rows])
    with warnings.catch_warnings(action="error"):
        encoder.transform(levels[rows:])
    with pytest.warns(UserWarning, match="'shop', 100.0% of the rows"):
        encoder.transform("new " + levels[rows:])


@pytest.mark.parametrize("name", ["new.csv", "new.xlsx"])
@pytest.mark.parametrize("block", [text.BLOCK, 20], ids=["one batch", "many"])
def test_a_row_of_empty_cells_gets_a_prediction_unless_it_ends_the_file(name, block, monkeypatch):
    frame = FRAME.assign(
        income=FRAME.income.mask(FRAME.age > 70), age=FRAME.age.mask(FRAME.age > 60)
    )
    frame.to_csv("data.csv", index=False)
    run("train", "data.csv", "-o", "model.json")
    new = frame.drop(columns="y").reindex([-1, *range(100), *range(-30, 0), 0, -1, -1])
    new.loc[new.index[-3], "age"] = 30
    (new.to_csv if name == "new.csv" else new.to_excel)(name, index=False)
    monkeypatch.setattr(text, "BLOCK", block)
    monkeypatch.setattr("quasisecant._files.syntax.PER_COLUMN", 1)
    assert_allclose(scores(name), load("model.json").decision_function(new[:-2]))


def test_in_a_file_of_one_column_an_empty_line_is_a_row():
    FRAME[["income", "y"]].to_csv("data.csv", index=False)
    run("train", "data.csv", "-o", "model.json")
    assert len(scores(write('\nincome\n9000\n\n""\n90000\n\n', "new.csv"))) == 4
