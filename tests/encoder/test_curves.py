"""Curves follow a number's shape, and a few extreme cells move neither them nor a scale."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import example, given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from quasisecant import Encoder, Trainer, load, save
from sklearn.pipeline import make_pipeline

from tests.support.commands import in_an_empty_folder  # noqa: F401
from tests.support.loans import loans, risk

X, Y = loans()


def fitted(frame=X):
    return make_pipeline(Encoder(curves=True), Trainer("logistic", 1e-3)).fit(frame, Y)


def test_the_scores_follow_the_true_curves():
    assert np.corrcoef(fitted().decision_function(X), risk(X))[0, 1] > 0.95


def test_rows_in_the_wrong_units_leave_the_curves_in_place():
    dirty = X.copy()
    dirty.loc[::100, ["age", "debt"]] *= 1000
    assert np.corrcoef(fitted(dirty).decision_function(X), risk(X))[0, 1] > 0.95


def test_a_curve_is_flat_beyond_its_knots_and_a_missing_value_sets_one_feature():
    encoder = Encoder(curves=True).fit(X[["noise"]])
    low, lower, high, higher, missing = encoder.transform(
        pd.DataFrame({"noise": [-5, -9, 5, 9, None]})
    )
    assert_array_equal(low, lower)
    assert_array_equal(high, higher)
    assert encoder.get_feature_names_out()[missing != 0].tolist() == ["noise is missing"]


@given(st.lists(st.floats(-1e12, 1e12), min_size=2, max_size=60, unique=True))
@example([0.0, 5.628434634623794e-194])
@example([6766765431.0, 1.00001])
@example([0.0, 2.2250738585e-313, 2.225073858507e-311])
@example([0.0, 4.0, 2.2250738585072014e-308])
def test_each_feature_is_bounded_and_rises_with_the_number(values):
    frame = pd.DataFrame({"x": sorted(values)})
    features = (encoder := Encoder(curves=True)).fit_transform(frame)
    if "curve" in encoder.kinds_["x"]:
        assert np.abs(features).max() <= 1
    else:  # Without room for two knots, it is a standardised number.
        assert features.shape[1] == 1
        assert np.mean(features**2) <= 1 + 1e-12
    assert (np.diff(features, axis=0) >= 0).all()


def test_a_saved_model_and_one_record_give_the_same_scores():
    save(model := fitted(), "model.json")
    scores = model.decision_function(X)
    assert_array_equal(load("model.json").decision_function(X), scores)
    for few in X[:1], X[:1].to_dict("records"):
        assert_allclose(model.decision_function(few), scores[:1])


def test_a_stored_curve_whose_knots_do_not_ascend_is_refused():
    save(fitted(), path := Path("model.json"))
    stored = json.loads(path.read_text())
    stored["preprocessing"]["columns"][0]["curve"]["knots"].reverse()
    path.write_text(json.dumps(stored))
    with pytest.raises(ValueError, match="ascending knots"):
        load(path)


def test_without_curves_only_extreme_cells_are_left_out_of_the_scale():
    debt = X[["debt"]]
    expected = (debt - debt.mean()) / debt.std(ddof=0)
    assert_allclose(Encoder().fit_transform(debt), expected)
    dirty = pd.concat([debt, pd.DataFrame({"debt": [1e9] * 20})], ignore_index=True)
    assert_allclose(Encoder().fit(dirty).transform(debt), expected)
