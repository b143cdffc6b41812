"""The same data gives the same model in any container, and bad data is refused with its cause."""

import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_array_equal
from quasisecant import Trainer, objective
from scipy import sparse

from tests.support import reference
from tests.support.checks import TRAINABLE_LOSSES, assert_optimal, assert_same_bits, may_collapse
from tests.support.datasets import noisy

X, y = noisy()
HOLEY = X * (abs(X) > 0.5) * (np.arange(len(y)) % 7 > 0)[:, None]
COLUMNS = ["age", "height", "weight", "pulse", "dose"]


def unaligned(array):
    return np.frombuffer(b"\0" + array.tobytes(), array.dtype, offset=1).reshape(array.shape)


def with_int64_indices(dense):
    matrix = sparse.csr_array(dense)
    matrix.indices, matrix.indptr = matrix.indices.astype(np.int64), matrix.indptr.astype(np.int64)
    return matrix


def with_unsorted_indices(dense):
    mirror = sparse.csr_array(dense[:, ::-1])
    return sparse.csr_array((mirror.data, dense.shape[1] - 1 - mirror.indices, mirror.indptr))


def with_duplicate_indices(dense):
    matrix = sparse.csr_array(dense)
    halves = np.repeat(matrix.data / 2, 2)
    return sparse.csr_array((halves, np.repeat(matrix.indices, 2), 2 * matrix.indptr))


def with_cell(array, value):
    array = array.copy()
    array.flat[3] = value
    return array


BUFFERS = {
    "Fortran": np.asfortranarray,
    "strided": lambda array: np.repeat(array, 2, axis=-1)[..., ::2],
    "reversed": lambda array: array[::-1].copy()[::-1],
    "big-endian": lambda array: array.astype(array.dtype.newbyteorder(">")),
    "unaligned": unaligned,
}
FRAMES = {
    "pandas": lambda array: pd.DataFrame(array, columns=COLUMNS),
    "polars": lambda array: pl.DataFrame(array, schema=COLUMNS, orient="row"),
}


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
@pytest.mark.parametrize("buffer", BUFFERS)
def test_any_buffer_gives_the_same_model_as_a_clean_array(buffer, dtype):
    clean = X.astype(dtype), y, np.linspace(1, 2, len(y))
    assert_same_bits(Trainer().fit(*map(BUFFERS[buffer], clean)), Trainer().fit(*clean))


def test_a_read_only_memory_map_gives_the_same_model(tmp_path):
    np.save(tmp_path / "X.npy", X)
    mapped = np.load(tmp_path / "X.npy", mmap_mode="r")
    assert_same_bits(Trainer().fit(mapped, y), Trainer().fit(X, y))


@pytest.mark.parametrize("dtype", [np.float64, np.float32, np.int64])
@pytest.mark.parametrize(
    "convert",
    [
        sparse.csr_matrix,
        sparse.csc_array,
        sparse.coo_array,
        with_int64_indices,
        with_unsorted_indices,
        with_duplicate_indices,
    ],
)
def test_a_sparse_matrix_reaches_the_dense_optimum_and_is_not_changed(convert, dtype):
    dense = (4 * HOLEY).astype(dtype)
    matrix = convert(dense)
    arrays = {key: value for key, value in vars(matrix).items() if not key.startswith("_")}
    before = pickle.dumps(arrays)
    model = Trainer("hinge").fit(matrix, y)
    assert_optimal(model, dense, y)
    assert_array_equal(model.predict(matrix), model.predict(dense))
    assert pickle.dumps({key: getattr(matrix, key) for key in arrays}) == before


@pytest.mark.parametrize(
    ("part", "value"), [("indices", 5), ("indices", -1), ("indptr", 10**6), ("indptr", -1)]
)
@pytest.mark.parametrize("call", ["fit", "predict", "objective"])
def test_a_csr_index_out_of_range_is_refused(call, part, value):
    matrix = sparse.csr_array(X)
    getattr(matrix, part)[3] = value
    calls = {
        "fit": lambda: Trainer().fit(matrix, y),
        "predict": lambda: Trainer().fit(X, y).predict(matrix),
        "objective": lambda: objective(matrix, y, np.ones(5), 0.0),
    }
    with pytest.raises(ValueError, match=r"(?i)ind(ex|ices|ptr)"):
        calls[call]()


@pytest.mark.parametrize("library", FRAMES)
def test_a_frame_trains_like_its_array_and_reordered_columns_are_named(library):
    frame = FRAMES[library](X)
    model = Trainer().fit(frame, y)
    assert_same_bits(model, Trainer().fit(X, y))
    assert list(model.feature_names_in_) == COLUMNS
    with pytest.raises(ValueError, match=r"(?s)\bage\b.*\bdose\b|\bdose\b.*\bage\b"):
        model.predict(frame[COLUMNS[::-1]])


@pytest.mark.parametrize("classes", [("no", "yes"), (False, True), (0, 1), (-1, 1), (1.0, 2.0)])
def test_predictions_are_the_same_kind_as_the_labels(classes):
    classes = np.array(classes)
    model = Trainer().fit(X, classes[1 * (y > 0)])
    positive = Trainer().fit(X, y).decision_function(X) > 0
    assert_array_equal(model.classes_, classes, strict=True)
    assert_array_equal(model.predict(X), classes[1 * positive], strict=True)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ((with_cell(X, np.nan), y), "NaN"),
        ((with_cell(X, np.inf), y), "(?i)inf"),
        ((sparse.csr_array(with_cell(X, np.nan)), y), "NaN"),
        ((X, with_cell(y, np.nan)), "NaN"),
        ((X, abs(y)), "class"),
        ((X[:0], y[:0]), "0 sample|no rows|empty"),
        ((X, y[:-1]), "199"),
        ((X, y, np.ones(199)), "(?i)weight"),
        ((X, y, with_cell(abs(y), -1)), "(?i)weight"),
        ((X, y, with_cell(abs(y), np.nan)), "(?i)weight"),
        ((X, y, 0 * y), "(?i)weight"),
    ],
)
def test_bad_data_is_refused_with_the_cause(arguments, cause):
    with pytest.raises(ValueError, match=cause):
        Trainer().fit(*arguments)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"lam": -1.0}, "lam"),
        ({"lam": np.nan}, "lam"),
        ({"tol": -1.0}, "tol"),
        ({"max_iter": -1}, "max_iter"),
        ({"n_jobs": 0}, "n_jobs"),
        ({"class_weight": {-1: -1.0, 1: 1.0}}, "(?i)weight"),
        ({"loss": "hnige"}, "squared_hinge"),
        ({"solver": "clasic"}, "classic"),
        ({"init": "zeor"}, "zero"),
        ({"loss": "symmetric_ramp"}, r"\bramp\b"),
        ({"loss": "zero_one"}, r"\b(smoothed_01|ramp)\b"),
    ],
)
def test_bad_parameters_are_refused_at_fit_with_the_cause_or_the_choices(options, cause):
    model = Trainer(**options)
    with pytest.raises(ValueError, match=cause):
        model.fit(X, y)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize("loss", TRAINABLE_LOSSES)
@pytest.mark.parametrize("shape", [(60, 3), (10, 40)], ids=["tall", "wide"])
def test_separable_data_without_a_penalty_gives_a_finite_model(shape, loss):
    X, y = noisy(*shape, flipped=0)
    model = Trainer(loss, 0.0).fit(np.c_[X, X[:, 0], 0 * y, abs(y)], y)
    assert np.isfinite(np.r_[model.coef_[0], model.intercept_, model.objective_]).all()


@may_collapse
@pytest.mark.parametrize("loss", reference.CONVEX)
def test_an_all_zero_matrix_gives_the_best_constant(loss):
    assert_optimal(Trainer(loss).fit(0 * X, y), 0 * X, y)


@pytest.mark.parametrize("loss", ["exponential", "logistic"])
@pytest.mark.parametrize("weight", [0.0, 1.0])
@may_collapse
def test_a_mislabelled_row_a_million_away_does_not_spoil_the_fit(weight, loss):
    far, weights = X.copy(), np.ones(len(y))
    far[0], weights[0] = -1e6 * y[0] * (y @ X) / len(y), weight
    assert_optimal(Trainer(loss).fit(far, y, weights), far, y, weights)
