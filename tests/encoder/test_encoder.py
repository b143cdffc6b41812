"""`Encoder` finds each kind of column, and reads every kind of frame alike."""

import pickle
from datetime import UTC, datetime, time, timedelta
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from hypothesis import example, given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from quasisecant import Encoder, Relabeler, Trainer, TrainerCV, load, plot, save
from quasisecant._encoder.categories import Category
from quasisecant._encoder.column import Notes
from quasisecant._encoder.levels import level, levels_of
from quasisecant._files.cells import Cells
from quasisecant._files.spelling import Dialect
from scipy import sparse
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline

from tests.support.commands import column, in_an_empty_folder, records, run  # noqa: F401

RNG = np.random.default_rng(0)
Y = pd.Series(np.arange(120) % 2, name="liked")
FRAME = pd.DataFrame(
    {
        "id": [f"user{i}" for i in range(120)],
        "size": np.where(np.arange(120) == 7, np.nan, RNG.normal(5, 2, 120)),
        "colour": RNG.choice(["red", "green"], 120),
        "review": [f"film {i} was {['dull', 'great'][i % 2]} to watch" for i in range(120)],
        "vector": list(RNG.normal(3, [1, 10, 100], (120, 3)).astype(np.float32)),
        "seen": [datetime(2024, 1, 1) + timedelta(hours=77 * i) for i in range(120)],
    }
)
FORMS = {
    "polars": pl.from_pandas,
    "arrow": pa.Table.from_pandas,
    "records": lambda frame: frame.to_dict("records"),
    "objects": lambda frame: frame.astype(object),
    "nullable": lambda frame: frame.convert_dtypes(),
    "categorical": lambda frame: frame.astype({"colour": "category"}),
    "polars categorical": lambda frame: pl.from_pandas(frame).cast({"colour": pl.Categorical}),
    "reversed": lambda frame: frame[frame.columns[::-1]],
    "spelled": lambda frame: frame.assign(seen=frame["seen"].astype(str)),
}


def dense(X):
    return X.toarray() if sparse.issparse(X) else X


def named(encoder, X):
    return pd.DataFrame(dense(encoder.transform(X)), columns=encoder.get_feature_names_out())


def test_each_kind_is_found_and_its_features_are_named():
    encoder = Encoder().fit(FRAME)
    kinds = [words.replace(":", ",").split(",")[0] for words in encoder.kinds_.values()]
    assert kinds == ["left out", "number", "category", "text", "vector of 3 numbers", "date"]
    X = named(encoder, FRAME)
    assert X.columns.is_unique
    assert_array_equal(X["size is missing"], FRAME["size"].isna())
    assert_array_equal(X["colour=red"], FRAME["colour"] == "red")
    assert_array_equal(X["review: was great"] > 0, Y)
    assert_allclose(np.linalg.norm(X.filter(like="review"), axis=1), 1, rtol=1e-6)
    assert_array_equal(X["seen: weekday=Sat"], FRAME["seen"].dt.day_of_week == 5)
    assert_array_equal(X["seen: month=Mar"], FRAME["seen"].dt.month == 3)
    assert_array_equal(X["seen: hour=05"], FRAME["seen"].dt.hour == 5)
    assert_allclose(X["seen: trend"], (np.arange(120) - 59.5) / np.arange(120).std(), atol=1e-6)


def test_a_vector_stays_float32_and_is_scaled_as_one_block():
    X, vectors = Encoder().fit_transform(FRAME[["vector"]]), np.stack(FRAME["vector"])
    centred = vectors - vectors.mean(axis=0)
    assert X.dtype == np.float32
    assert_allclose(X, centred / np.sqrt(np.square(centred).sum(axis=1).mean()), atol=1e-5)


@pytest.mark.parametrize("form", FORMS.values(), ids=FORMS)
def test_every_kind_of_frame_gives_the_same_features(form):
    encoder = Encoder().fit(FRAME)
    expected = named(encoder, FRAME)
    assert_allclose(named(encoder, form(FRAME)), expected, atol=1e-6)
    assert_allclose(named(encoder, form(FRAME[5:9])), expected[5:9], atol=1e-6)
    assert_allclose(named(Encoder().fit(form(FRAME)), FRAME)[expected.columns], expected, atol=1e-6)


def test_an_object_column_is_read_as_numbers_and_unused_columns_are_passed_over():
    encoder, cells = Encoder().fit(FRAME[["size"]]), [0] * 5000
    cells[1:3] = 0.4, "-0.4"
    frame = pd.DataFrame({"size": pd.Series(cells, dtype=object), "z": 1j, "odd": object()})
    assert_array_equal(encoder.transform(frame), encoder.transform(frame[["size"]].astype(float)))


@pytest.mark.parametrize(
    ("good", "bad"), [("这部电影非常好看", "这部电影非常无聊"), ("หนังเรื่องนี้ดีมาก", "หนังเรื่องนี้แย่มาก")]
)
def test_a_script_without_spaces_is_text(good, bad):
    def frame(start):
        return [{"text": f"{chr(0x4E00 + start + i)}{[bad, good][i % 2]}"} for i in range(120)]

    model = make_pipeline(Encoder(), Trainer(lam="auto")).fit(frame(0), Y)
    assert model.score(frame(200), Y) == 1


def test_combining_marks_do_not_cut_a_word():
    encoder = Encoder(text="text").fit([{"text": "फिल्म अच्छी"}] * 2)
    assert "text: फिल्म" in encoder.get_feature_names_out()


@pytest.mark.parametrize(
    "spelling",
    [
        "%Y-%m-%dT%H:%M:%SZ",
        "%Y/%m/%d %H:%M",
        "%d/%m/%Y %H:%M",
        "%m/%d/%y %I:%M %p",
        "%d.%m.%Y %H:%M:%S",
        "%a, %d %b %Y %H:%M:%S GMT",
        "%B %d, %Y %H:%M",
        "%d.%m.%y %H:%M",
        "%d%b%Y:%H:%M:%S",
        "%d/%b/%Y:%H:%M:%S +0000",
        "%a %b %d %H:%M:%S %Y",
        "%a %b %d %H:%M:%S +0000 %Y",
        "%Y%m%dT%H%M%SZ",
    ],
)
def test_a_date_means_the_same_in_any_spelling(spelling):
    spelled = FRAME["seen"].dt.strftime(spelling).to_frame()
    expected = dense(Encoder().fit_transform(FRAME[["seen"]]))
    encoder = Encoder().fit(spelled)
    assert_allclose(dense(encoder.transform(spelled)), expected, atol=1e-12)
    assert_allclose(dense(encoder.transform(spelled[1:2])), expected[1:2], atol=1e-12)


def test_a_zoned_time_is_its_instant():
    utc = FRAME["seen"].dt.tz_localize(UTC)
    encoder, tokyo = Encoder().fit(utc.to_frame()), utc.dt.tz_convert("Asia/Tokyo")
    javascript = tokyo.dt.strftime("%a %b %d %Y %H:%M:%S GMT+0900 (Japan Standard Time)")
    east_asian = utc.map(lambda t: f"{t.year}年{t.month}月{t.day}日 {t:%H:%M}")
    for cells in tokyo, tokyo.astype(str), tokyo.astype(object), javascript, east_asian:
        assert_allclose(
            named(encoder, cells.to_frame()), named(encoder, utc.to_frame()), atol=1e-12
        )


def test_a_date_of_unknown_order_is_never_guessed():
    days = [{"day": f"{1 + i % 12}/{1 + i // 12}/2024", "size": i} for i in range(120)]
    with pytest.warns(UserWarning, match="'day'.*'2/1/2024' could be day-first or month-first"):
        assert Encoder().fit(days).kinds_["day"].startswith("left out")
    with pytest.raises(ValueError, match="row 3, column 'seen': '2/1/2024' could be day-first"):
        Encoder().fit(FRAME[["seen"]]).transform([{"seen": f"{day}/1/2024"} for day in (20, 21, 2)])


@pytest.mark.parametrize(
    ("spelling", "cause"),
    [("%y/%m/%d", "its day or its year"), ("%Y-%m-%d %H:%M IST", "IST' is no known time")],
)
def test_a_short_year_or_a_zone_by_its_letters_is_never_guessed(spelling, cause):
    frame = FRAME[["size"]].assign(seen=FRAME["seen"].dt.strftime(spelling))
    with pytest.warns(UserWarning, match=f"'seen' is not read as dates.*{cause}"):
        assert Encoder().fit(frame).kinds_["seen"].startswith("left out")


@pytest.mark.parametrize(
    "cell",
    [
        lambda i: f"{20 + i % 70}-{31 + i // 2}-{10 + i % 89}",
        lambda i: {"source": "a web form", "key": i},
        lambda i: np.random.default_rng(i).bytes(300),
    ],
    ids=["bank code", "object", "image"],
)
def test_other_data_is_neither_dates_nor_text(cell):
    rows = [{"other": cell(i), "size": i % 7} for i in range(120)]
    assert Encoder().fit(rows).kinds_["other"].startswith("left out")


@pytest.mark.parametrize(
    "frame",
    [
        pd.DataFrame({"zone": pd.Categorical([10, 20, 30] * 9)}),
        pl.DataFrame({"zone": ["10", "20", "30"] * 9}).cast(pl.Categorical),
        pa.table({"zone": pa.array([10, 20, 30] * 9).dictionary_encode()}),
    ],
    ids=["pandas", "polars", "arrow"],
)
def test_numbers_of_a_categorical_type_are_categories(frame):
    assert_array_equal(Encoder().fit(frame).transform([{"zone": 20}]), [[0, 1, 0]])


def test_a_duration_is_its_seconds_in_any_unit():
    seconds = pd.DataFrame({"wait": [np.nan, *RNG.integers(0, 10**6, 119)]})
    expected = Encoder().fit_transform(seconds)
    frame = seconds.apply(pd.to_timedelta, unit="s")
    for fitted in frame, frame.to_dict("records"):
        encoder = Encoder().fit(fitted)
        for X in frame.astype("m8[s]"), frame.astype("m8[ns]"), frame[:3], seconds:
            assert_allclose(encoder.transform(X), expected[: len(X)])


@pytest.mark.parametrize(
    ("stored", "cells"),
    [
        ("0.00000001", pa.array([Decimal("1e-8")], pa.decimal128(18, 8))),
        ("09:00:00.5", pa.array([time(9, 0, 0, 500_000)])),
        ("90000", pa.array([timedelta(seconds=90)], pa.duration("ms"))),
        (r"caf\xc3\xa9", pa.array(["café".encode()])),
    ],
)
def test_a_typed_cell_meets_the_level_that_release_0_1_stored_for_it(stored, cells):
    encoder = Encoder(category="kind").fit([{"kind": stored}] * 2)
    assert encoder.transform(pa.table({"kind": cells})).tolist() == [[1]]


def test_a_record_without_a_key_means_the_same_alone_if_training_had_such_gaps():
    encoder, record = Encoder().fit(FRAME[["size", "colour"]]), {"colour": "red"}
    among_others = encoder.transform([record, {"colour": "red", "size": 1}])
    with pytest.warns(UserWarning, match="'size' is absent, and counts as a missing value"):
        assert_array_equal(encoder.transform([record]), among_others[:1])
    with pytest.raises(ValueError, match=r"\['colour'\] are absent, and the table has \['size'\]$"):
        encoder.transform([{"size": 1}])


def test_vectors_as_numpy_prints_them_are_read_or_named():
    expected = Encoder().fit_transform(FRAME[["vector"]])
    for spelled in str, lambda vector: f"[{', '.join(f'np.float32({x})' for x in vector)}]":
        found = Encoder().fit_transform(FRAME["vector"].map(spelled).to_frame())
        assert_allclose(found, expected, atol=1e-5)
    long = FRAME[["size"]].assign(vector=[str(np.arange(i, i + 1536)) for i in range(120)])
    with pytest.warns(UserWarning, match="'vector' is not a list.*Parquet"):
        Encoder().fit(long)


@pytest.mark.parametrize("name", ["review", "vector", "seen"])
def test_a_column_of_unique_cells_is_needed_as_any_other(name):
    with pytest.raises(ValueError, match=rf"\['{name}'\] are absent"):
        Encoder().fit(FRAME).transform(FRAME.drop(columns=name))


def test_the_parameters_override_the_rule():
    ignored = ["review", "vector", "seen"]
    encoder = Encoder(text=["colour"], category=["id"], ignore=ignored, min_frequency=1)
    kinds = [words.split(",")[0] for words in encoder.fit(FRAME).kinds_.values()]
    assert kinds == ["category", "number", "text", "ignored", "ignored", "ignored"]


@pytest.mark.parametrize(
    ("encoder", "X", "cause"),
    [
        (Encoder(ignore=["sise"]), FRAME, "no column 'sise'"),
        (Encoder(text=["id"], category=["id"]), FRAME, "cannot be text and category"),
        (Encoder(text=3), FRAME, "list of column names"),
        (Encoder(embed="model"), FRAME[["size"]], "nothing to embed"),
        (Encoder(), FRAME[["id"]], "no column is left"),
        (Encoder(), FRAME[:0], "no rows"),
        (Encoder(), np.ones((3, 2)), "not a ndarray"),
        (Encoder(), {"size": 1}, "in a list"),
        (Encoder(), ["a text"], "a column's name"),
        (Encoder(), FRAME["review"], "to_frame"),
        (Encoder(), pl.LazyFrame({"size": [1]}), "collect"),
        (Encoder(), [{"size": size} for size in (1, 2, "big")], "row 3.* in category or ignore"),
    ],
)
def test_bad_input_is_refused_with_its_cause(encoder, X, cause):
    with pytest.raises(ValueError, match=cause):
        encoder.fit(X)


@pytest.mark.parametrize(
    ("cell", "cause"),
    [([1, 2], "has 2 numbers, not 3"), ([1, np.nan, 2], "missing"), ("a", "not a list")],
)
def test_a_bad_vector_is_named_by_its_row(cell, cause):
    with pytest.raises(ValueError, match=f"row 2, column 'vector'.* {cause}"):
        Encoder().fit(FRAME[["vector"]]).transform([{"vector": [1, 2, 3]}, {"vector": cell}])


def test_it_is_a_scikit_learn_transformer():
    with pytest.raises(NotFittedError):
        Encoder().transform(FRAME)
    model = make_pipeline(Encoder(ignore=["seen", "size"]), Trainer("logistic"))
    assert cross_val_score(model, FRAME, Y, cv=2).min() > 0.95
    framed = Encoder().set_output(transform="pandas").fit_transform(FRAME)
    assert_array_equal(framed, named(Encoder().fit(FRAME), FRAME))


@pytest.mark.parametrize("final", [Trainer(), TrainerCV("logistic", [1e-3]), Relabeler()], ids=str)
def test_a_saved_pipeline_serves_python_and_the_command_line_and_refits(final):
    model = make_pipeline(Encoder(), final).fit(FRAME, Y)
    save(model, "model.json")
    loaded, scores = load("model.json"), model.decision_function(FRAME)
    assert list(loaded.named_steps) == list(model.named_steps)
    for twin in loaded, pickle.loads(pickle.dumps(loaded)), clone(loaded).fit(FRAME, Y):
        assert_array_equal(twin.decision_function(FRAME), scores)
    FRAME.assign(liked=Y).to_parquet("data.parquet")
    found = column(run("predict", "model.json", "data.parquet"), "score")
    assert_allclose(np.array(found, float), scores, rtol=1e-6)
    accuracy = records(run("evaluate", "model.json", "data.parquet"))[1]["value"]
    assert float(accuracy) == model.score(FRAME, Y)


@pytest.mark.parametrize("columns", [list(FRAME), [*FRAME, "liked"]], ids=["alone", "with target"])
def test_a_model_of_the_command_line_refits_without_seeing_its_target(columns):
    (frame := FRAME.assign(liked=Y)).to_parquet("data.parquet")
    run("train", "data.parquet", "--loss", "logistic", "--lam", "1e-3", "-o", "model.json")
    loaded = load("model.json")
    expected = loaded.decision_function(FRAME)
    for model in clone(loaded), loaded:
        assert_allclose(model.fit(frame[columns], Y).decision_function(FRAME), expected, rtol=1e-4)


def test_the_strongest_features_are_named_in_a_table_and_a_plot():
    save(model := make_pipeline(Encoder(), Trainer("logistic")).fit(FRAME, Y), "model.json")
    found = records(run("explain", "model.json", "--top", "3"))
    found = sorted((e for e in found if e["column"] == "review"), key=lambda each: each["class"])
    assert [(each["class"], "great" in each["feature"]) for each in found] == [
        *[("0", False)] * 3,
        *[("1", True)] * 3,
    ]
    weights = dict(zip(model[0].get_feature_names_out(), model[1].coef_[0], strict=True))
    assert [float(each["weight"]) for each in found] == [abs(weights[e["feature"]]) for e in found]
    ax = plot.strongest_features(model, 3)
    assert [tick.get_text() for tick in ax.get_yticklabels()] == [e["feature"] for e in found]
    plot._canvas.pyplot.close()


def test_rare_and_new_levels_share_a_feature(tmp_path):
    users = ["Ann"] * 3 + ["ann ", "bob", "bob", *(f"once{i}" for i in range(30))]
    frame = pd.DataFrame(
        {"user": users, "id": [f"id{i}" for i in range(36)], "kind": ["a", "b"] * 18}
    )
    encoder = Encoder(min_frequency=2).fit(frame)
    names = ["user=ann", "user=bob", "user is rare", "kind=a", "kind=b"]
    assert encoder.get_feature_names_out().tolist() == names
    assert encoder.kinds_["user"].startswith("category, 2 levels, and 30 rare ones pooled")
    new = [{"user": name, "kind": "a"} for name in ("ANN", "once1", "new")]
    np.testing.assert_array_equal(encoder.transform(new)[:, :3], np.eye(3)[[0, 2, 2]])
    with pytest.raises(ValueError, match="min_frequency must be a number of rows"):
        Encoder(min_frequency=0.1).fit(frame)


@given(st.lists(st.text("aA1.0: 'ßé\t", max_size=4) | st.sampled_from(["NA", "nan"]), min_size=1))
@example(["."])  # The mark of a missing value in SAS.
def test_arrow_and_python_give_a_cell_one_level(texts):
    dialect = Dialect(separator=",")
    listed, arrow = (Cells("c", each, dialect, 0) for each in (texts, pa.array(texts)))
    keys, codes = levels_of(arrow)
    expected = ["" if text == "." else level(text) for text in listed.levels.cells]
    assert keys.take(codes).to_pylist() == expected
    column = Category(sorted(set(expected[::2])), name="c")
    np.testing.assert_array_equal(*(column.features(each, Notes()) for each in (listed, arrow)))
