"""A query gives what the model gives in Python, on real databases."""

import warnings
from datetime import time
from decimal import Decimal
from itertools import pairwise
from unicodedata import normalize

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import example, given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from quasisecant import Encoder, Trainer, to_sql, train
from sklearn.pipeline import make_pipeline

from tests.support.databases import DATABASES, result_of

ROWS, NEW_ROWS = 400, 150
# Quotes of every kind, what starts a comment or a parameter, and letters whose case is irregular.
AWKWARD = st.text("ab'\"`\\%_;-/*?:$[]{}\n éÉßΣςЖж日", min_size=1, max_size=6)
NAMES = st.lists(AWKWARD, min_size=9, max_size=9)


def with_gaps(rng, values, kind=None):
    return pa.array(values, kind, mask=rng.random(len(values)) < rng.choice([0, 0.1]))


def numbers(rng, rows, _, is_new):
    values = rng.normal(1e3, 40 if is_new else 10, rows)
    return with_gaps(rng, np.where(rng.random(rows) < 0.05 * is_new, np.nan, values))


def repeated_numbers(rng, rows, _, is_new):
    """Their values are the edges of their bins."""
    return with_gaps(rng, rng.choice(np.random.default_rng(0).normal(size=20), rows))


def narrow_numbers(rng, rows, _, is_new):
    return with_gaps(rng, (rng.integers(12, size=rows) / 10).astype("f4"))


def amounts(rng, rows, _, is_new):
    cents = [Decimal(int(each)) / 100 for each in rng.integers(-500, 500, rows)]
    return with_gaps(rng, cents, pa.decimal128(9, 2))


def codes(rng, rows, _, is_new):
    return with_gaps(rng, rng.integers(30 + 5 * is_new, size=rows) * 7)


def flags(rng, rows, _, is_new):
    return with_gaps(rng, rng.random(rows) < 0.4)


def categories(rng, rows, words, is_new):
    levels = [f"v{word}" for word in words] + ["Straße", "ΟΔΟΣ", "7"]
    cells = [*rng.choice(levels, rows - 2), "once", "and once"]
    if is_new:
        forms = (
            str,
            str.upper,
            "\u2009 {}\t".format,
            lambda text: normalize("NFD", text),
            "{}.0".format,
        )
        cells = [forms[rng.integers(len(forms))](cell) for cell in cells]
        cells[:4] = "unseen", "NA", "", " n/a "
    return with_gaps(rng, cells)


def seconds(rng, rows, is_new):
    return rng.integers(-2e9, 4e9, rows) if is_new else rng.integers(1.5e9, 1.6e9, rows)


def days(rng, rows, _, is_new):
    return with_gaps(rng, (seconds(rng, rows, is_new) // 86_400).astype("datetime64[D]"))


def timestamps(rng, rows, _, is_new):
    return with_gaps(rng, seconds(rng, rows, is_new) * 1000 + 250, pa.timestamp("ms"))


def zoned_timestamps(rng, rows, _, is_new):
    return with_gaps(rng, seconds(rng, rows, is_new), pa.timestamp("s", "America/New_York"))


def times_of_day(rng, rows, _, is_new):
    times = [time(*divmod(int(m), 60)) for m in rng.integers(1440, size=rows)]
    return with_gaps(rng, times, pa.time64("ns"))


def durations(rng, rows, _, is_new):
    return with_gaps(rng, rng.integers(200_000, size=rows), pa.duration("s"))


KINDS = [
    *(numbers, repeated_numbers, narrow_numbers, amounts, codes, flags, categories),
    *(days, timestamps, zoned_timestamps, times_of_day, durations),
]


def labels_of(rng, rows, count):
    """They follow each column's order and its single values, unequally and with some flips."""
    scores = rng.gumbel(size=(len(rows), count)) + np.arange(count)
    for column in rows.columns:
        ranks = pa.compute.rank(column, tiebreaker="dense").to_numpy().astype(int)
        by_value = rng.normal(size=(ranks.max() + 1, count))[ranks]
        scores += 2 * by_value + np.outer(ranks / ranks.max(), rng.normal(0, 3, count))
    labels = np.where(
        rng.random(len(rows)) < 0.1, rng.integers(count, size=len(rows)), scores.argmax(1)
    )
    labels[: 5 * count] = np.arange(5 * count) % count
    return labels


def assert_same(model, rows, database, table="rows", keep=()):
    query = to_sql(model, table, dialect=database, keep=keep)
    found = result_of(query, database, table, rows)
    with warnings.catch_warnings(action="ignore"):
        scores, predictions = model.decision_function(rows), model.predict(rows)
        chances = model.predict_proba(rows) if hasattr(model, "predict_proba") else None
    names = [] if chances is None else [f"probability_{name}" for name in model.classes_]
    assert list(found) == [*keep, "prediction", "score", *names]
    assert_allclose(found["score"], scores if scores.ndim == 1 else scores.max(axis=1), atol=1e-6)
    assert found["prediction"].tolist() == predictions.tolist()
    if chances is not None:
        assert_allclose(found[names], chances, rtol=0, atol=1e-6)
    return found


@pytest.mark.parametrize("database", DATABASES)
@given(
    kinds=st.lists(st.sampled_from(KINDS), min_size=2, max_size=5),
    words=NAMES,
    classes=st.sampled_from([2, 2, 3, 5]),
    curves=st.booleans(),
    pairs=st.integers(0, 2),
    threshold=st.none() | st.floats(0.05, 0.95) | st.just("f1"),
    positive=st.integers(0, 1),
    seed=st.integers(0, 2**16),
)
@example(KINDS, ["'", '"', "\\", "\n", "--", "%s", "?", ":a", "ß"], 2, True, 2, 0.3, 0, 0)
@example(KINDS, ["''", '""', "\\'", "/*", "$1", "{}", "`", ";", "É"], 3, False, 2, None, 0, 1)
def test_the_query_gives_the_probabilities_and_predictions_of_the_model(
    database, kinds, words, classes, curves, pairs, threshold, positive, seed
):
    rng = np.random.default_rng(seed)
    names = [f"c{place}{words[place % len(words)]}." for place in range(len(kinds))]

    def table(rows, is_new):
        return pa.table([kind(rng, rows, words, is_new) for kind in kinds], names)

    rows, labels = table(ROWS, False), [f"class {k}{words[k]}." for k in range(classes)]
    y = pa.array([labels[code] for code in labels_of(rng, rows, classes)])
    options = {"threshold": threshold, "positive": labels[positive]} if classes == 2 else {}
    named = list(pairwise(names))[:pairs]
    with warnings.catch_warnings(action="ignore"):
        model = train(
            rows.append_column("y", y), "y", curves=curves, pairs=named or None, **options
        )
    # The training rows lie on the edges of the bins, and the others beyond all that was seen.
    assert_same(model, pa.concat_tables([rows, table(NEW_ROWS, True)]), database, f"t{words[0]}")


@pytest.fixture(scope="module")
def shops():
    rng = np.random.default_rng(0)
    rows = pa.table({"x": rng.normal(size=300), "shop": rng.choice(["a", "b", "c"], 300)})
    return rows, rows["x"].to_numpy() + rng.normal(size=300)


@pytest.mark.parametrize("database", DATABASES)
@pytest.mark.parametrize("loss", ["ramp", "logistic", "logistic_difference"])
@pytest.mark.parametrize("labels", [[False, True], [0.5, 2.0, 7.0], [3, 9]], ids=str)
def test_a_pipeline_of_ones_own_keeps_the_type_of_its_classes(shops, database, loss, labels):
    rows, hidden = shops
    y = np.array(labels)[np.digitize(hidden, [-0.5, 0.5][: len(labels) - 1])]
    model = make_pipeline(Encoder(pairs=[("x", "shop")]), Trainer(loss, 1e-3)).fit(rows, y.round())
    found = assert_same(model, rows, database, keep=["shop", "x"])
    assert found["shop"].tolist() == rows["shop"].to_pylist()


@pytest.mark.parametrize("database", DATABASES)
def test_a_multilabel_model_has_three_columns_for_each_label(shops, database):
    rows, hidden = shops
    y = np.column_stack([hidden > 0, hidden < 1]).astype(int)
    model = make_pipeline(Encoder(), Trainer("logistic_difference", 1e-3)).fit(rows, y)
    found = result_of(to_sql(model, "rows", dialect=database), database, "rows", rows)
    methods = model.predict, model.decision_function, model.predict_proba
    assert list(found) == [f"{t}_{k}" for t in ("prediction", "score", "probability") for k in "01"]
    assert_allclose(found, np.hstack([method(rows) for method in methods]), atol=1e-9)


@pytest.mark.parametrize("database", DATABASES)
def test_many_columns_classes_and_letters_stay_within_the_limits_of_a_statement(database):
    rng = np.random.default_rng(0)
    letters = [
        chr(code) for code in (*range(0x410, 0x430), *range(0x391, 0x3A1), *range(0xC0, 0xD7))
    ]
    rows = pa.table({f"c{i}": rng.choice(letters[: 3 if i else None], 600) for i in range(70)})
    model = make_pipeline(Encoder(), Trainer("logistic", 0.01)).fit(rows, np.arange(600) % 130)
    assert_same(model, rows[:50], database)


@pytest.mark.parametrize("database", DATABASES)
def test_scores_of_any_size_give_probabilities(shops, database):
    rows, hidden = shops
    model = make_pipeline(Encoder(), Trainer("logistic", 1e-3)).fit(rows, hidden > 0)
    assert_same(model, pa.table({"x": [-1e6, 1e6], "shop": ["a", "b"]}), database)
