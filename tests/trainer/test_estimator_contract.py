"""Frames, warm starts, log-probabilities and thread limits, as scikit-learn's users expect them."""

import mpmath
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from quasisecant import Trainer, TrainerCV
from quasisecant._data import threads
from threadpoolctl import threadpool_limits

from tests.support import datasets
from tests.support.checks import assert_same_bits

X, SIGNS = datasets.noisy(90, 3)
y = SIGNS > 0
COLUMNS = {"a": X[:, 0], "b": np.round(5 * X[:, 1]).astype(int), "c": X[:, 2] > 0}
PLAIN = np.column_stack(list(COLUMNS.values()))
WEIGHTS = 1 + np.arange(90) % 3

each_frame = pytest.mark.parametrize(
    "frame",
    [
        pa.table,
        pa.record_batch,
        pl.DataFrame,
        lambda columns: pd.DataFrame(columns).convert_dtypes(),
        lambda columns: pd.DataFrame(columns).convert_dtypes(dtype_backend="pyarrow"),
    ],
)


@each_frame
def test_a_frame_trains_and_predicts_as_its_values_do(frame):
    table, others = frame(COLUMNS), frame({"y": y, "w": WEIGHTS})
    model = Trainer("logistic").fit(table, others["y"], others["w"])
    plain = Trainer("logistic").fit(PLAIN, y, WEIGHTS)
    assert_same_bits(model, plain)
    np.testing.assert_array_equal(model.predict(table), plain.predict(PLAIN))
    assert model.score(table, others["y"]) == plain.score(PLAIN, y)


@each_frame
def test_a_gap_in_a_nullable_column_is_refused(frame):
    gap = [None, *range(89)]
    with pytest.raises(ValueError, match=r"NaN|NA"):
        Trainer().fit(frame(COLUMNS | {"b": gap}), y)
    with pytest.raises(ValueError, match="sample_weight"):
        Trainer().fit(PLAIN, y, frame({"w": gap})["w"])


def test_na_among_objects_is_refused():
    rows = PLAIN.astype(object)
    rows[0, 0] = pd.NA
    with pytest.raises(ValueError, match="NA"):
        Trainer().fit(rows, y)
    with pytest.raises(ValueError, match="sample_weight"):
        Trainer().fit(PLAIN, y, [pd.NA, *WEIGHTS[1:]])


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame, pa.table])
@pytest.mark.parametrize("names", ["bac", "abd"])
@pytest.mark.parametrize("model", [Trainer("logistic"), TrainerCV("logistic", [0.1], cv=2)])
def test_other_columns_are_refused_in_a_warm_start_and_a_prediction(frame, names, model):
    other = frame(dict(zip(names, X.T, strict=True)))
    before = model.set_params(warm_start=False).fit(frame(COLUMNS), y).coef_.copy()
    with pytest.raises(ValueError, match="feature names should match"):
        model.predict(other)
    with pytest.raises(ValueError, match=r"(?s)warm_start needs.*stands where"):
        model.set_params(warm_start=True).fit(other, y)
    np.testing.assert_array_equal(model.coef_, before)
    assert model.set_params(warm_start=False).fit(other, y).feature_names_in_.tolist() == [*names]


@pytest.mark.parametrize("labels", [y, X.argmax(axis=1), X > 0])
@pytest.mark.parametrize("model", [Trainer("logistic"), TrainerCV("hinge", [0.01], cv=2)])
def test_log_probabilities_are_those_of_predict_proba_and_stay_finite(model, labels):
    model.fit(X, labels)
    np.testing.assert_allclose(np.exp(model.predict_log_proba(X)), model.predict_proba(X))
    assert np.isfinite(model.predict_log_proba(1e6 * X)).all()


@pytest.mark.parametrize("scores", [[0, 50], [0, 900], [60, 0, -900]])
def test_log_probabilities_are_accurate_at_both_extremes(scores):
    model = Trainer("logistic").fit(X, np.arange(90) % len(scores))
    model.coef_[:], model.intercept_[:] = 0, scores[-len(model.intercept_) :]
    with mpmath.workdps(500):
        exact = [float(s - mpmath.log(sum(map(mpmath.exp, scores)))) for s in scores]
    np.testing.assert_allclose(model.predict_log_proba(X[:1])[0], exact, rtol=1e-13)


def test_there_are_no_log_probabilities_without_probabilities():
    assert not hasattr(Trainer("ramp"), "predict_log_proba")


def test_threadpool_limits_bound_the_default_threads_while_they_last(monkeypatch):
    monkeypatch.setattr(threads, "_cores", lambda: 8)
    for name in "OMP_NUM_THREADS", "RAYON_NUM_THREADS":
        monkeypatch.delenv(name, raising=False)
    with threadpool_limits(3):
        with threadpool_limits(1):
            assert (threads.thread_count(None), threads.thread_count(5)) == (1, 5)
        assert threads.thread_count(None) == 3
    with threadpool_limits(1, user_api="blas"):
        assert threads.thread_count(None) == 8
    monkeypatch.setenv("OMP_NUM_THREADS", "2")
    assert threads.thread_count(None) == 2
