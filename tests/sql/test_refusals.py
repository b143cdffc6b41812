"""What cannot be a query is refused, and a query refuses the cells that it cannot read."""

import sys

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
import sqlglot
from numpy.testing import assert_allclose
from quasisecant import Trainer, load, save, to_sql, train
from quasisecant._sql import export
from quasisecant._sql.dialects import DIALECTS
from sqlglot import exp

from tests.support.commands import in_an_empty_folder, records, refusal, run  # noqa: F401
from tests.support.databases import DATABASES, result_of

RNG = np.random.default_rng(0)
SHOP = "o'neil\\'; DROP TABLE orders; --"
FRAME = pd.DataFrame(
    {
        "price": RNG.integers(1000, 90_000, 500),
        "shop": RNG.choice([SHOP, "east"], 500),
        "day": pd.Timestamp("2024-01-01") + pd.to_timedelta(RNG.integers(90, size=500), "D"),
    }
).assign(y=lambda frame: np.where(frame.price > RNG.normal(40_000, 9000, 500), "yes", "no"))


@pytest.fixture(scope="module")
def model():
    return train(FRAME, "y", pairs=[("price", "shop")], threshold=0.3)


def result(model, database, frame, table="orders"):
    query = to_sql(model, table, dialect=database)
    return result_of(query, database, table, pa.Table.from_pandas(frame))


def test_the_command_writes_the_query_whose_columns_are_those_of_predict(model):
    save(model, "model.json")
    FRAME.to_parquet("new.parquet")
    query = run("sql", "model.json", "--table", "orders", "--keep", "shop").stdout
    found = result_of(query, "duckdb", "orders", pa.Table.from_pandas(FRAME))
    expected = pd.DataFrame(records(run("predict", "model.json", "new.parquet", "--keep", "shop")))
    pd.testing.assert_frame_equal(found, expected.astype(found.dtypes))


@pytest.mark.parametrize("zone", [None, "UTC"])
@pytest.mark.parametrize("unit", ["s", "ms", "us", "ns"])
def test_duckdb_scores_timestamps_of_any_unit(model, unit, zone):
    frame = FRAME.assign(day=FRAME.day.dt.as_unit(unit).dt.tz_localize(zone))
    assert_allclose(result(model, "duckdb", frame).iloc[:, 2:], model.predict_proba(frame))


@pytest.mark.parametrize("dialect", DIALECTS)
def test_each_dialect_gets_one_select_in_which_texts_stay_texts(model, dialect, caplog):
    (tree,) = sqlglot.parse(to_sql(model, ["my schema", 'a.b`"c'], dialect=dialect), dialect)
    assert isinstance(tree, exp.Select)
    assert SHOP.casefold() in [each.name for each in tree.find_all(exp.Literal)]
    if dialect != "bigquery":  # It takes any point in a table's name for a separator.
        assert ("my schema", 'a.b`"c') in [(t.db, t.name) for t in tree.find_all(exp.Table)]
    assert not caplog.records


@pytest.mark.parametrize("database", DATABASES)
@pytest.mark.parametrize("table", ["model_step_1", "input_rows", "scoring_step_1"])
def test_no_name_within_the_query_hides_the_table(model, database, table):
    assert len(result(model, database, FRAME, table)) == len(FRAME)


@pytest.mark.parametrize("database", DATABASES)
def test_numbers_may_be_texts_with_marks_for_the_missing_ones(model, database):
    frame = FRAME[:3].assign(price=[" 1500", "NA", ""])
    with pytest.warns(UserWarning, match="missing"):
        expected = model.predict_proba(frame)
    assert_allclose(result(model, database, frame).iloc[:, 2:], expected)


@pytest.mark.parametrize("database", DATABASES)
@pytest.mark.parametrize(
    ("frame", "cause"),
    [
        (FRAME.assign(price="12 apples"), "12 apples"),
        (FRAME.assign(day="03/04/2024"), "(?i)03/04/2024|date_part|extract"),
        (FRAME.drop(columns="shop"), "shop"),
    ],
    ids=["no number", "no typed date", "an absent column"],
)
def test_the_database_refuses_what_the_query_cannot_read(model, database, frame, cause):
    with pytest.raises(Exception, match=cause):
        result(model, database, frame)


@pytest.mark.parametrize("database", DATABASES)
def test_a_model_of_decimal_commas_takes_typed_numbers_only(database):
    german = FRAME.assign(price=FRAME.price.map("{:,}".format).str.replace(",", "."))
    german.to_csv("data.csv", sep=";", index=False)
    model = train("data.csv", decimal=",")
    assert_allclose(result(model, database, FRAME).iloc[:, 2:], model.predict_proba(german))
    with pytest.raises(Exception, match=r"no number|(?i:varchar|text)"):
        result(model, database, german)


@pytest.mark.parametrize("database", DATABASES)
def test_yes_and_no_may_have_been_loaded_as_booleans(database):
    frame = FRAME[["shop"]].assign(member=FRAME.y, y=FRAME.price > 40_000)
    model, loaded = train(frame, "y"), frame.assign(member=frame.member == "yes")
    assert_allclose(result(model, database, loaded).iloc[:, 2:], model.predict_proba(frame))


def test_a_text_or_vector_column_is_refused_by_name():
    words = [
        f"order {i} of {'good' if y == 'yes' else 'bad'} things" for i, y in enumerate(FRAME.y)
    ]
    frame = FRAME.assign(note=words, vector=list(RNG.normal(size=(500, 3))))
    save(train(frame, "y"), "model.json")
    assert "['note', 'vector']" in refusal("sql", "model.json", "--table", "orders")


def test_a_column_without_a_weight_is_not_read():
    model = train(FRAME.assign(vector=list(RNG.normal(size=(500, 3)))), "y", l1_ratio=1, lam=0.1)
    assert len(result(model, "duckdb", FRAME[["price"]])) == len(FRAME)


def test_too_large_a_model_is_refused_with_its_largest_parts(model, monkeypatch):
    monkeypatch.setattr(export, "MOST_WEIGHTS", 50)
    with pytest.raises(ValueError, match=r"too large.*'price × shop'"):
        to_sql(model, "orders")


def test_other_models_dialects_and_names_are_refused(model):
    bare = Trainer().fit(FRAME[["price"]], FRAME.y)
    for arguments, options, cause in [
        ((bare, "orders"), {}, "an Encoder and"),
        ((model, "orders"), {"dialect": "prql"}, "'duckdb', 'postgres'"),
        ((model, "a..b"), {}, "the table must be a name"),
        ((model, "a\0"), {}, "NUL"),
        ((model, "orders"), {"keep": "score"}, "also a column of the output"),
    ]:
        with pytest.raises(ValueError, match=cause):
            to_sql(*arguments, **options)


def test_without_sqlglot_the_error_names_the_extra(model, monkeypatch):
    save(model, "model.json")
    monkeypatch.setitem(sys.modules, "sqlglot", None)
    with pytest.raises(ImportError, match=r"quasisecant\[sql\]"):
        to_sql(load("model.json"), "orders")
