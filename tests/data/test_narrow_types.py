"""float16, bytes and bool are read in place, and give the model of the same numbers in float64."""

import tracemalloc

import dask.array as da
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from quasisecant import Trainer, TrainerCV, objective
from quasisecant._data import matrix
from quasisecant.dask import DaskTrainer
from quasisecant.dask._blocks import partition_of
from scipy import sparse

NARROW = [np.float16, np.int8, np.uint8, np.bool_]
each_type = pytest.mark.parametrize("dtype", NARROW)


def problem(dtype, rows=400, columns=8, classes=2):
    """Values whose squares and sums overflow their own type."""
    rng = np.random.default_rng(0)
    low, high = {np.float16: (-900, 900), np.int8: (-128, 128), np.uint8: (0, 256)}.get(
        dtype, (0, 2)
    )
    X = rng.integers(low, high, (rows, columns)).astype(dtype)
    score = X[:, :4] @ rng.normal(size=4) / (high - low) + 0.1 * rng.normal(size=rows)
    return X, np.digitize(score, np.quantile(score, np.arange(1, classes) / classes))


@each_type
@pytest.mark.parametrize("order", ["C", "F"])
@pytest.mark.parametrize(("loss", "classes"), [("logistic", 2), ("hinge", 2), ("logistic", 4)])
def test_a_fit_reaches_the_objective_of_float64(dtype, order, loss, classes):
    X, y = problem(dtype, classes=classes)
    X, wide = np.asarray(X, order=order), X.astype(np.float64)
    model, expected = (Trainer(loss, "auto").fit(each, y) for each in (X, wide))
    assert model.lam_ == pytest.approx(expected.lam_, rel=1e-12)
    assert model.objective_ == pytest.approx(expected.objective_, rel=2 * model.tol)
    scores = wide @ model.coef_.T + model.intercept_
    assert_allclose(model.decision_function(X), scores.squeeze(), atol=1e-9)


@each_type
def test_the_objective_is_that_of_float64(dtype):
    X, y = problem(dtype)
    arguments = 2 * y - 1, np.linspace(-0.01, 0.01, 8), 0.1, "logistic"
    found, expected = (np.hstack(objective(each, *arguments)) for each in (X, X.astype(float)))
    assert_allclose(found, expected, rtol=1e-10)


@each_type
def test_a_search_chooses_as_in_float64(dtype):
    X, y = problem(dtype)
    found, expected = (TrainerCV("logistic", cv=3).fit(each, y) for each in (X, X.astype(float)))
    assert found.lam_ == expected.lam_


@each_type
def test_no_call_copies_the_array(dtype):
    X, y = problem(dtype, rows=40_000, columns=400)
    model = Trainer("logistic", "auto", tol=1e-2)
    tracemalloc.start()
    try:
        model.fit(X, y).predict(X)
        objective(X, 2 * y - 1, model.coef_, model.intercept_)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < X.nbytes
    assert np.shares_memory(matrix.buffers(partition_of(X, y).X), X)


@each_type
def test_partitions_reach_the_objective_of_float64(dtype):
    X, y = problem(dtype, rows=45_000)
    lazy = da.from_array(X, (15_000, -1))
    model = DaskTrainer("logistic", "auto").fit(lazy, y)
    expected = Trainer("logistic", "auto").fit(X.astype(float), y)
    assert model.n_rounds_ >= 4
    assert model.objective_ == pytest.approx(expected.objective_, rel=2 * model.tol)
    assert_allclose(model.decision_function(lazy).compute(), model.decision_function(X))


@pytest.mark.parametrize("dtype", [np.int8, np.uint8, np.bool_, np.int16, np.uint16])
@pytest.mark.parametrize("container", [sparse.csr_matrix, sparse.csc_array, sparse.coo_array])
def test_a_narrow_sparse_matrix_becomes_float32(dtype, container):
    X, y = problem(dtype)
    given = container(X)
    assert (matrix.checked(given).dtype, given.dtype) == (np.float32, dtype)
    model, expected = (Trainer("logistic").fit(each, y) for each in (given, X.astype(float)))
    assert model.objective_ == pytest.approx(expected.objective_, rel=2 * model.tol)


def test_sparse_integers_that_float32_would_round_become_float64():
    assert matrix.checked(sparse.csr_array(np.int32([[2**24 + 1]]))).data[0] == 2**24 + 1


def test_a_frame_of_mixed_narrow_types_keeps_its_values():
    frame = pd.DataFrame({"a": np.int8([-128, 1]), "b": np.uint8([255, 0]), "c": [True, False]})
    assert matrix.checked(frame).tolist() == [[-128, 255, 1], [1, 0, 0]]
    assert matrix.checked(frame[["b", "c"]]).tolist() == [[255, 1], [0, 0]]
    one_hot = pd.get_dummies(pd.Series(["x", "y"]), sparse=True)
    assert matrix.checked(one_hot).dtype in (np.float32, np.float64)


@pytest.mark.parametrize(("value", "cause"), [(np.nan, "NaN"), (np.inf, "(?i)inf")])
def test_float16_that_is_not_finite_is_refused(value, cause):
    X, y = problem(np.float16)
    model = Trainer("logistic", "auto").fit(X, y)
    X[3, 1] = value
    for call in lambda: model.fit(X, y), lambda: model.predict(X):
        with pytest.raises(ValueError, match=cause):
            call()
