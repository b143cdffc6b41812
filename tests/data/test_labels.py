"""Labels in any container are read, and missing or hopeless ones are refused."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from quasisecant import Trainer, TrainerCV, compare
from quasisecant._data.targets import encode

from tests.support import datasets
from tests.support.checks import assert_same_bits

X, SIGNS = datasets.noisy(60, 3)
y = SIGNS > 0
Y = np.column_stack([y, X[:, 1] > 0, X[:, 2] > 0]).astype(int)


@pytest.mark.parametrize("gap", [np.nan, np.float32("nan"), None, pd.NA, pd.NaT])
@pytest.mark.parametrize("form", [list, tuple, lambda labels: np.array(labels, object)])
@pytest.mark.parametrize("names", [("elm", "oak"), (False, True)])
def test_a_missing_label_is_refused(gap, form, names):
    labels = [names[each] for each in y.tolist()]
    labels[4] = gap
    with pytest.raises(ValueError, match=r"missing labels.*row 4|contains NaN"):
        Trainer().fit(X, form(labels))


@pytest.mark.parametrize("form", [pa.array, pl.Series, pd.Categorical, pd.array])
@pytest.mark.parametrize("names", [("elm", "oak"), (False, True), (3, 7)])
def test_a_nullable_column_is_read_unless_it_has_a_gap(form, names):
    labels = [names[each] for each in y.tolist()]
    model = Trainer("logistic").fit(X, form(labels))
    assert model.classes_.tolist() == list(names)
    assert_same_bits(model, Trainer("logistic").fit(X, y))
    with pytest.raises(ValueError, match=r"missing labels|contains NaN"):
        Trainer().fit(X, form([None, *labels[1:]]))


def test_a_class_may_be_spelt_nan():
    model = Trainer().fit(X, ["nan" if each else "elm" for each in y])
    assert model.classes_.tolist() == ["elm", "nan"]


@pytest.mark.parametrize(
    "labels",
    [
        Y.astype(bool),
        Y.astype(object),
        Y.astype(np.float16),
        pd.DataFrame(Y).astype("Int8"),
        pd.DataFrame(Y).astype("boolean"),
        pd.DataFrame(Y).astype("category"),
        pd.DataFrame(Y).astype({0: bool, 1: "Float64", 2: "int8[pyarrow]"}),
        pl.DataFrame({"a": y, "b": Y[:, 1], "c": 1.0 * Y[:, 2]}),
        pa.table({"a": y, "b": Y[:, 1], "c": 1.0 * Y[:, 2]}),
    ],
)
def test_multilabel_columns_of_any_dtype_are_read(labels):
    ours, plain = (TrainerCV("logistic", [0.1], cv=2, scoring="f1_macro") for _ in range(2))
    assert_same_bits(ours.fit(X, labels), plain.fit(X, Y))
    assert ours.best_score_ == plain.best_score_
    assert ours.score(X, labels) == plain.score(X, Y)


@pytest.mark.parametrize(("value", "cause"), [(pd.NA, "row 5 and column 1"), (2, "column 1")])
def test_a_bad_multilabel_cell_is_placed(value, cause):
    labels = Y.astype(object)
    labels[5, 1] = value
    with pytest.raises(ValueError, match=cause):
        Trainer().fit(X, labels)


@pytest.mark.parametrize("rows", [[0, 1], [0, 59]])
def test_a_label_that_a_fold_lacks_is_named(rows):
    labels = Y.copy()
    labels[:, 2] = np.isin(np.arange(60), rows)
    with pytest.raises(ValueError, match=r"columns \[2\] of y"):
        compare(X, labels, cv=2, lams=[0.1])


@pytest.mark.parametrize("dtype", [int, float, str])
def test_an_id_is_refused_as_y(dtype):
    with pytest.raises(ValueError, match="50,000 distinct labels, and the limit is 30,000"):
        Trainer().fit(np.zeros((50_000, 1)), np.arange(50_000).astype(dtype))


def test_the_classes_of_imagenet_21k_are_within_the_limit():
    labels = np.arange(3 * 21_841) % 21_841
    assert len(encode(labels, len(labels)).classes) == 21_841
