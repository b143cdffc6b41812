"""A row means the same in any batch and any container, and a model the same however it is kept."""

import pickle
from datetime import datetime
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from quasisecant import Encoder, Trainer, load, save
from quasisecant._files import source
from quasisecant._files.options import Source
from scipy import sparse
from sklearn.pipeline import make_pipeline

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

ROWS = 40
WORDS = ["red", "Red ", "café", "=1", "a, b", 'say "no"', "007x", "日本"]
DECIMALS = st.integers(-9999, 9999).map(lambda n: n / 100)
# The values of each kind of column, and the types in which pandas may hold them.
KINDS = {
    "number": (
        DECIMALS | st.none(),
        ["float64", "float32", "Float64", "Sparse[float64]", "object"],
    ),
    "count": (st.integers(-5, 10**9), ["int64", "int32", "Int64", "object"]),
    "flag": (st.booleans(), ["bool", "boolean", "object"]),
    "level": (st.sampled_from(WORDS) | st.none(), ["object", "string", "category"]),
    "dose": (st.sampled_from([0.1, 0.3, 2.0]), ["float32 category", "category"]),
    "text": (
        st.lists(st.sampled_from(WORDS), min_size=3, max_size=6).map(" ".join),
        ["object", "string"],
    ),
    "time": (
        st.integers(10**9, 2 * 10**9).map(lambda s: datetime(1970, 1, 1) + pd.Timedelta(s, "s")),
        ["datetime64[ns]", "datetime64[s]"],
    ),
}
FILES = {
    "csv": lambda frame, path: frame.to_csv(path, index=False),
    "tsv": lambda frame, path: frame.to_csv(path, index=False, sep="\t"),
    "parquet": lambda frame, path: frame.to_parquet(path),
    "jsonl": lambda frame, path: frame.to_json(
        path, orient="records", lines=True, date_format="iso"
    ),
    "json": lambda frame, path: frame.to_json(path, orient="records", date_format="iso"),
    "xlsx": lambda frame, path: frame.to_excel(
        path,
        index=False,
        engine="xlsxwriter",
        engine_kwargs={"options": {"strings_to_formulas": False}},
    ),
}


@st.composite
def tables(draw):
    """The same cells twice: in plain types, and in drawn ones."""
    plain, typed = {"x": np.arange(ROWS) / 8}, {"x": np.arange(ROWS) / 8}
    for name in draw(st.lists(st.sampled_from([*KINDS]), min_size=1, unique=True)):
        cells, dtypes = KINDS[name]
        plain[name] = typed[name] = pd.Series(draw(st.lists(cells, min_size=ROWS, max_size=ROWS)))
        if name == "number":
            plain[name] = typed[name] = plain[name].astype(float)
        for dtype in draw(st.sampled_from(dtypes)).split():
            typed[name] = typed[name].astype(dtype)
    return pd.DataFrame(plain), pd.DataFrame(typed)


def dense(X):
    return sparse.csr_array(X).toarray()


@settings(max_examples=40)
@given(tables(), st.integers(0, ROWS - 1), st.sampled_from([1, 3, 17]))
def test_a_rows_features_depend_on_neither_its_batch_nor_its_container(frames, start, size):
    plain, typed = frames
    encoder, rows = Encoder().fit(typed), slice(start, start + size)
    expected, batch = dense(encoder.transform(typed))[rows], plain[rows]
    arrow = pa.Table.from_pandas(batch)
    for X in typed[rows], batch, batch.to_dict("records"), arrow, pl.from_arrow(arrow):
        assert_allclose(dense(encoder.transform(X)), expected, atol=1e-9)
    with TemporaryDirectory() as folder:
        for suffix, write in FILES.items():
            write(batch, path := Path(folder, f"data.{suffix}"))
            table = source.table(Source(path), header=True)
            assert_allclose(dense(encoder.transform(table)), expected, atol=1e-9, err_msg=suffix)


@given(tables(), st.sampled_from(["logistic", "ramp"]), st.integers(2, 4))
def test_a_file_and_a_pickle_keep_the_predictions(frames, loss, classes):
    X, y = frames[1], np.arange(ROWS) * classes // ROWS
    model = make_pipeline(Encoder(), Trainer(loss)).fit(X, y)
    with TemporaryDirectory() as folder:
        save(model, path := Path(folder, "model.json"))
        for twin in load(path), pickle.loads(pickle.dumps(model)):
            assert_array_equal(twin.decision_function(X), model.decision_function(X))


@given(tables(), st.sampled_from(["logistic", "ramp"]), st.integers(2, 4))
def test_so_does_onnx(frames, loss, classes):
    onnxruntime = pytest.importorskip("onnxruntime")
    from quasisecant.onnx import to_onnx

    X, y = frames[1], np.arange(ROWS) * classes // ROWS
    model = make_pipeline(Encoder(), Trainer(loss)).fit(X, y)
    features = dense(model[0].transform(X))
    session = onnxruntime.InferenceSession(to_onnx(model[-1], features).SerializeToString())
    assert_array_equal(session.run(None, {"X": features})[0], model.predict(X))
