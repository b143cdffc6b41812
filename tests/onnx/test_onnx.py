"""Exported models give the estimator's own answers in onnxruntime."""

import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
import quasisecant
from quasisecant import Encoder, Relabeler, Trainer, TrainerCV, TransductiveTrainer, load, save
from quasisecant._trainer.linear import LinearClassifier
from quasisecant.dask import DaskTrainer
from scipy import sparse
from sklearn.compose import make_column_transformer
from sklearn.datasets import load_breast_cancer
from sklearn.decomposition import PCA
from sklearn.exceptions import NotFittedError
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.impute import SimpleImputer
from sklearn.kernel_approximation import Nystroem
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler, OneHotEncoder, StandardScaler

from tests.support import FIXTURES
from tests.support.clusters import cut

# It has no wheels yet for the newest Pythons. Where it has, a broken import must fail the tests.
onnxruntime = pytest.importorskip("onnxruntime")

import onnx  # noqa: E402
import skl2onnx  # noqa: E402
from quasisecant.onnx import to_onnx  # noqa: E402
from skl2onnx.common.data_types import FloatTensorType  # noqa: E402

RNG = np.random.default_rng(0)
X32 = RNG.normal(size=(200, 4)).astype(np.float32)
X = X32.astype(np.float64)
NOISY = X + 0.5 * RNG.normal(size=X.shape)
TARGETS = {"two": (NOISY[:, 0] > 0) * 1, "many": NOISY.argmax(axis=1), "multilabel": NOISY > 0}
Y = TARGETS["two"]
WORDS = np.array(["non", "sí"])[Y]
MODELS = {
    "ramp": lambda: Trainer("ramp", 0.01),
    "logistic": lambda: Trainer("logistic", 0.01),
    "one-vs-rest": lambda: Trainer("square", 0.01),
    "search": lambda: TrainerCV("hinge", [0.1], cv=3),
    "dask": lambda: DaskTrainer("logistic", 0.01),
    "relabeler": Relabeler,
}


def run(exported, rows):
    onnx.checker.check_model(exported, full_check=True)
    session = onnxruntime.InferenceSession(exported.SerializeToString())
    outputs = session.run(None, rows if isinstance(rows, dict) else {"X": rows})
    return dict(zip((each.name for each in session.get_outputs()), outputs, strict=True))


def scores_of(model, rows):
    scores = model.decision_function(rows)
    return np.c_[-scores, scores] if scores.ndim == 1 else scores


def assert_agrees(outputs, model, rows, tolerance=1e-5):
    has_probabilities = hasattr(model, "predict_proba")
    name = "probabilities" if has_probabilities else "scores"
    assert list(outputs) == ["label", name]
    np.testing.assert_array_equal(outputs["label"], model.predict(rows))
    expected = model.predict_proba(rows) if has_probabilities else scores_of(model, rows)
    np.testing.assert_allclose(outputs[name], expected, rtol=tolerance, atol=tolerance)


def columns_of(frame):
    return {name: frame[name].to_numpy()[:, None] for name in frame}


@pytest.mark.parametrize(
    ("name", "target"),
    [(m, t) for m in MODELS for t in TARGETS if (m, t) != ("relabeler", "multilabel")],
)
def test_every_estimator_agrees_in_both_precisions(name, target):
    model = MODELS[name]().fit(X, TARGETS[target])
    assert_agrees(run(to_onnx(model), X32), model, X, 1e-6)
    assert_agrees(run(to_onnx(model, X[:1]), X), model, X, 1e-12)
    assert_agrees(run(skl2onnx.to_onnx(model, X32, options={"zipmap": False}), X32), model, X)


def test_every_exported_estimator_is_registered():
    exported = [getattr(quasisecant, name) for name in quasisecant.__all__]
    for each in exported:
        if isinstance(each, type) and issubclass(each, LinearClassifier):
            assert skl2onnx.get_model_alias(each)


@pytest.mark.parametrize(
    "classes",
    [
        np.array(["non", "sí"]),
        np.array(["b", "a"], dtype=object),
        np.array([-1, 2**53 + 1]),
        np.array([3, 200], dtype=np.uint8),
        np.array([7, 3], dtype=object),
        np.array([False, True]),
        np.array([-1.0, 1.0]),
    ],
    ids=str,
)
def test_labels_keep_their_values(classes):
    model = Trainer("logistic").fit(X, classes[Y])
    assert run(to_onnx(model), X32)["label"].tolist() == model.predict(X).tolist()
    for rows in X32, X:
        zipped = run(skl2onnx.to_onnx(model, rows), rows)
        assert zipped["output_label"].tolist() == model.predict(X).tolist()
        expected = dict(zip(model.classes_.tolist(), model.predict_proba(X)[0], strict=True))
        assert zipped["output_probability"][0] == pytest.approx(expected, abs=1e-6)


def test_labels_that_onnx_cannot_hold_need_nocl():
    model = Trainer().fit(X, np.array([0, 2**63], dtype=np.uint64)[Y])
    with pytest.raises(ValueError, match="nocl"):
        to_onnx(model)
    label = run(to_onnx(model, options={"nocl": True}), X32)["label"]
    np.testing.assert_array_equal(model.classes_[label], model.predict(X))


@pytest.mark.parametrize("target", TARGETS)
def test_ties_and_extreme_scores_fall_as_in_predict(target):
    model = Trainer("logistic", fit_intercept=False).fit(X, TARGETS[target])
    rows = np.vstack([np.zeros((1, 4)), 1e-200 * X[:5], 1e6 * X[:5]])
    assert_agrees(run(to_onnx(model, rows), rows), model, rows, 1e-12)


def test_an_offset_that_cancels_against_the_intercept_loses_nothing():
    rows = (X + 1e6).astype(np.float32)
    model = Trainer("hinge").fit(rows, Y)
    assert abs(model.intercept_[0]) > 1e5
    assert_agrees(run(to_onnx(model), rows), model, rows, 1e-6)


def sessions(count=400):
    """When each began and ended, in seconds since 1970, and whether it lasted over a minute."""
    rng = np.random.default_rng(1)
    began, lasted = rng.uniform(1.6e9, 1.601e9, count), rng.uniform(1, 120, count)
    return np.c_[began, began + lasted], lasted > 60


def assert_needs_float64(model, rows):
    with pytest.raises(ValueError, match=r"float32.*too few.*float64 rows"):
        to_onnx(model)
    np.testing.assert_array_equal(
        run(to_onnx(model, rows[:10]), rows)["label"], model.predict(rows)
    )


@pytest.mark.parametrize(
    "make", [MODELS["logistic"], MODELS["search"], MODELS["dask"], Relabeler, TransductiveTrainer]
)
def test_a_model_that_float32_would_spoil_exports_in_float64_only(make, tmp_path):
    rows = X + 1e7
    model = make().fit(rows, Y)
    assert_needs_float64(model, rows)
    save(model.to_trainer() if isinstance(model, DaskTrainer) else model, tmp_path / "model.json")
    assert_needs_float64(load(tmp_path / "model.json"), rows)
    assert_agrees(run(to_onnx(model.fit(X, Y)), X32), model, X)


@pytest.mark.parametrize("container", [np.asarray, sparse.csr_array])
def test_timestamps_that_cancel_each_other_refuse_any_float32_input(container):
    rows, long = sessions()
    model = Trainer("logistic").fit(container(rows), long)
    assert_needs_float64(model, rows)
    for sample in rows.astype(np.float32), [("X", FloatTensorType([None, 2]))]:
        with pytest.raises(ValueError, match="too few"):
            to_onnx(model, sample)


def test_rows_that_stay_in_partitions_also_tell_that_float32_is_too_short():
    rows = np.tile(X, (200, 1)) + 1e7
    model = DaskTrainer("logistic").fit(cut(rows, 0, 20_000), np.tile(Y, 200))
    assert model.n_rounds_ > 4
    assert_needs_float64(model, rows)


@pytest.mark.parametrize(
    "steps",
    [[StandardScaler()], [MinMaxScaler()], [PCA()], [SimpleImputer(), StandardScaler()]],
    ids=str,
)
def test_a_step_that_centres_timestamps_does_not_hide_their_rounding(steps):
    rows, long = sessions()
    model = make_pipeline(*steps, Trainer("logistic", 1e-9)).fit(rows, long)
    with pytest.raises(ValueError, match="too few"):
        to_onnx(model)


@pytest.mark.parametrize("steps", [[], [StandardScaler()], [MinMaxScaler()], [PCA(5)]], ids=str)
def test_a_table_in_mixed_units_keeps_its_float32_input(steps):
    rows, labels = load_breast_cancer(return_X_y=True)
    model = make_pipeline(*steps, Trainer("logistic", 1e-5)).fit(rows, labels)
    assert_agrees(run(to_onnx(model), rows.astype(np.float32)), model, rows, 1e-4)


def test_the_options_reach_the_end_of_a_pipeline():
    model = make_pipeline(StandardScaler(), make_pipeline(MODELS["search"]())).fit(X, WORDS)
    raw = run(to_onnx(model, options={"raw_scores": True, "output_class_labels": True}), X32)
    np.testing.assert_allclose(raw["scores"], scores_of(model, X), atol=1e-5)
    assert raw["class_labels"].tolist() == ["non", "sí"]
    _, first, _ = run(to_onnx(model, options={"zipmap": "columns"}), X32).values()
    np.testing.assert_allclose(first, model.predict_proba(X)[:, 0], atol=1e-5)
    with pytest.raises(ValueError, match="'scaler__div' names no step"):
        to_onnx(model, options={"scaler__div": "div"})


@pytest.mark.parametrize("loss", ["ramp", "logistic"])
def test_a_pipeline_and_a_grid_search_convert_through_skl2onnx(loss):
    types, options = [("X", FloatTensorType([None, 4]))], {"zipmap": False}
    for model in (
        make_pipeline(StandardScaler(), Trainer(loss)),
        GridSearchCV(Trainer(loss), {"lam": [0.1, 0.01]}, cv=2),
    ):
        model.fit(X, WORDS)
        exported = skl2onnx.convert_sklearn(model, initial_types=types, options=options)
        assert_agrees(run(exported, X32), model, X)


def test_a_frame_gives_one_input_a_column():
    frame = pd.DataFrame({"a": X32[:, 0], "b": X32[:, 1], "kind": np.where(X[:, 2] > 0, "u", "v")})
    columns = make_column_transformer((StandardScaler(), ["a", "b"]), (OneHotEncoder(), ["kind"]))
    model = make_pipeline(columns, Trainer("logistic")).fit(frame, TARGETS["two"])
    assert_agrees(run(to_onnx(model, frame), columns_of(frame)), model, frame)
    with pytest.raises(ValueError, match=r"ColumnTransformer.*to_onnx\(model, X\)"):
        to_onnx(model)
    numbers = frame.assign(kind=np.arange(len(frame)) % 3)
    alone = Trainer().fit(numbers, Y)
    assert_agrees(run(to_onnx(alone, numbers), columns_of(numbers)), alone, numbers)


def test_texts_need_no_sample():
    texts = np.array(["good fine film", "bad dull film", "fine plot", "dull plot"] * 5, object)
    model = make_pipeline(TfidfVectorizer(), Trainer("logistic")).fit(texts, ["up", "down"] * 10)
    exported = to_onnx(model, options={"tfidfvectorizer__locale": "C"})
    assert_agrees(run(exported, texts), model, texts)


def test_a_sparse_sample_gives_a_dense_input():
    model = Trainer().fit(sparse.csr_array(X), Y)
    assert_agrees(run(to_onnx(model, sparse.coo_array(X), target_opset=13), X), model, X, 1e-12)


def test_a_subclass_converts_unless_it_predicts_otherwise():
    class Mine(TrainerCV):
        pass

    class Contrary(Trainer):
        def predict(self, X):
            return 1 - super().predict(X)

    model = make_pipeline(StandardScaler(), Mine(lams=[0.1], cv=2)).fit(X, Y)
    assert_agrees(run(to_onnx(model), X32), model, X)
    with pytest.raises(ValueError, match="Contrary overrides predict"):
        to_onnx(Contrary().fit(X, Y))


def test_an_encoder_is_refused_by_name_through_both_routes():
    frame = pd.DataFrame(X, columns=list("abcd"))
    files = FIXTURES / "version1"
    fitted = make_pipeline(Encoder(), Trainer()).fit(frame, Y)
    for model in fitted, load(files / "table.json"), load(files / "libsvm.json"):
        with pytest.raises(ValueError, match=r"Encoder.*to_onnx\(pipeline\[-1\]\)"):
            to_onnx(model)
        with pytest.raises(ValueError, match=r"Encoder.*to_onnx\(pipeline\[-1\]\)"):
            skl2onnx.to_onnx(model, frame)
    encoded = sparse.csr_array(fitted[:-1].transform(frame)).toarray().astype(np.float32)
    assert_agrees(run(to_onnx(fitted[-1]), encoded), fitted, frame)


def test_what_cannot_convert_is_explained():
    with pytest.raises(NotFittedError):
        to_onnx(Trainer())
    with pytest.raises(ValueError, match="got LogisticRegression"):
        to_onnx(LogisticRegression().fit(X, Y))
    with pytest.raises(ValueError, match="fitted on 4 columns, and its input has 3"):
        to_onnx(Trainer().fit(X, Y), X[:, :3])
    with pytest.raises(ValueError, match="rows × columns"):
        to_onnx(Trainer().fit(X, Y), X[0])
    with pytest.raises(ValueError, match=r"no converter.*Nystroem"):
        to_onnx(make_pipeline(Nystroem(n_components=20, random_state=0), Trainer()).fit(X, Y))


@pytest.mark.parametrize("by_column", [False, True])
def test_whole_numbers_odd_names_and_another_order_change_nothing(by_column):
    frame = pd.DataFrame({"visits": np.arange(200) % 7, "net share": X[:, 0], "2nd": X32[:, 1]})
    first = StandardScaler()
    if by_column:
        frame["zone"] = np.arange(200) % 3
        first = make_column_transformer((first, list(frame)[:3]), (OneHotEncoder(), ["zone"]))
    model = make_pipeline(first, Trainer("logistic")).fit(frame, Y)
    exported = to_onnx(model, frame[frame.columns[::-1]][:1])
    assert [each.name for each in exported.graph.input] == list(frame)
    assert_agrees(run(exported, columns_of(frame)), model, frame)


@pytest.mark.parametrize(
    ("vectorizer", "words"),
    [
        (TfidfVectorizer(sublinear_tf=True), ["good", "bad"]),
        (TfidfVectorizer(), ["хорошо", "плохо"]),
    ],
)
@pytest.mark.parametrize("sample", [None, np.array(["film"], object)])
def test_a_graph_that_reads_texts_otherwise_is_refused_by_its_step(vectorizer, words, sample):
    texts = [f"{words[i % 2]} film" for i in range(20)]
    model = make_pipeline(vectorizer, Trainer("logistic")).fit(texts, [0, 1] * 10)
    with pytest.raises(ValueError, match=r"differs from the model.*step TfidfVectorizer"):
        to_onnx(model, sample)


def test_a_graph_that_does_not_load_is_refused_by_its_step():
    rows = np.where(X > 2, np.nan, X)
    model = make_pipeline(SimpleImputer(), StandardScaler(), Trainer()).fit(rows, Y)
    with pytest.raises(ValueError, match=r"cannot run the graph.*step SimpleImputer"):
        to_onnx(model, rows)
    assert_agrees(run(to_onnx(model), rows.astype(np.float32)), model, rows)


def test_a_missing_extra_is_named():
    code = "import sys; sys.modules['skl2onnx'] = None; import quasisecant.onnx"
    result = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert "ImportError" in result.stderr
    assert "pip install 'quasisecant[onnx]'" in result.stderr


def test_a_library_that_does_not_import_is_not_called_absent(tmp_path):
    (tmp_path / "skl2onnx.py").write_text("from sklearn.linear_model import Removed")
    command = [sys.executable, "-c", "import quasisecant.onnx"]
    result = subprocess.run(command, capture_output=True, text=True, cwd=tmp_path)
    last = result.stderr.splitlines()[-1]
    assert "skl2onnx, which is installed but does not import" in last
    assert "'Removed' from 'sklearn.linear_model'" in last
