"""Model files reload exactly, and a bad one is refused."""

import json
import os
import pickle
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from quasisecant import Trainer, TrainerCV, load, losses, save
from sklearn.base import clone
from sklearn.datasets import load_svmlight_file
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import KFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from tests.support import FIXTURES, ROOT
from tests.support.commands import column, in_an_empty_folder, run, write  # noqa: F401
from tests.support.datasets import noisy

# Files as they were first written. They are never regenerated: every release must open them.
VERSION_1 = FIXTURES / "version1"
EXPECTED = json.loads((VERSION_1 / "expected.json").read_text(encoding="utf-8"))

X, SIGNS = noisy(60, 3)
TARGETS = {
    "floats": SIGNS,
    "int8": SIGNS.astype(np.int8),
    "booleans": SIGNS > 0,
    "text": np.where(SIGNS > 0, "oui", "né"),
    "objects": np.where(SIGNS > 0, "1", "0").astype(object),
    "three classes": X.argmax(axis=1),
    "multilabel": (X > 0).astype(int),
}


def reloaded(model):
    save(model, "model.json")
    return load("model.json")


def fixture_rows(name):
    if name == "libsvm":
        return load_svmlight_file(VERSION_1 / "rows.libsvm", zero_based=False)[0]
    frame = pd.read_csv(VERSION_1 / "rows.csv")
    return frame if name == "table" else frame[["size", "height"]]


@pytest.mark.parametrize("y", TARGETS.values(), ids=TARGETS)
@pytest.mark.parametrize("model", [Trainer("logistic"), TrainerCV("ramp", [0.01], cv=2)], ids=str)
def test_a_model_reloads_to_identical_predictions(model, y):
    twin = reloaded(model := clone(model).fit(X, y))
    assert type(twin) is type(model)
    for method in "predict", "decision_function", "predict_proba":
        np.testing.assert_array_equal(getattr(twin, method)(X), getattr(model, method)(X))
    assert twin.predict(X).dtype == model.predict(X).dtype


def test_parameters_and_diagnostics_survive():
    cv = KFold(2, shuffle=True, random_state=3)
    model = TrainerCV([losses.Ramp(s=-0.5), "hinge"], [0.01], cv=cv, class_weight={-1: 2, 1: 1})
    twin = reloaded(model.fit(X, SIGNS))
    assert repr(twin) == repr(model)
    assert (twin.loss_, twin.lam_, twin.objective_) == (model.loss_, model.lam_, model.objective_)
    np.testing.assert_equal(twin.cv_results_, model.cv_results_)
    np.testing.assert_array_equal(twin.suspicion_, model.suspicion_)
    np.testing.assert_array_equal(clone(twin).fit(X, SIGNS).coef_, model.coef_)


def test_a_reloaded_model_refuses_reordered_columns():
    frame = pd.DataFrame(X, columns=["a", "b", "c"])
    with pytest.raises(ValueError, match="order"):
        reloaded(Trainer().fit(frame, SIGNS)).predict(frame[["b", "a", "c"]])


def test_a_function_is_left_out_with_a_warning():
    model = TrainerCV(lams=[0.01], cv=2, scoring=lambda model, X, y: model.score(X, y))
    model.fit(X, SIGNS)
    with pytest.warns(UserWarning, match="scoring will load as its default"):
        assert reloaded(model).scoring is None


def test_what_is_not_a_fitted_model_is_not_saved():
    with pytest.raises(NotFittedError):
        save(Trainer(), "model.json")
    with pytest.raises(TypeError, match="not a Pipeline"):
        save(make_pipeline(StandardScaler(), Trainer()).fit(X, SIGNS), "model.json")
    assert not os.listdir()


def test_a_failed_write_leaves_the_old_file_and_no_other(monkeypatch):
    def full_disk(_):
        raise OSError("no space left")

    write("old", "model.json")
    monkeypatch.setattr(os, "fsync", full_disk)
    with pytest.raises(OSError, match="no space left"):
        save(Trainer().fit(X, SIGNS), "model.json")
    assert os.listdir() == ["model.json"]
    assert Path("model.json").read_text() == "old"


@pytest.mark.skipif(os.name == "nt", reason="needs POSIX modes and links")
def test_saving_keeps_a_link_and_the_mode_of_the_file():
    Path(write("old", "private.json")).chmod(0o600)
    Path("model.json").symlink_to("private.json")
    save(Trainer().fit(X, SIGNS), "model.json")
    assert isinstance(load("private.json"), Trainer)
    assert Path("private.json").stat().st_mode & 0o777 == 0o600


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "truncated"),
        ((VERSION_1 / "table.json").read_bytes()[:-30], "truncated"),
        (pickle.dumps({"format": "quasisecant-model"}), "not a JSON model"),
        (b"[" * 100_000, "not a JSON model"),
        (b"[1, 2]", "not a quasisecant model"),
        (b'{"format": "other", "version": 1}', "not a quasisecant model"),
        (b'{"format": "quasisecant-model", "version": 5}', "version 5.*upgrade"),
    ],
    ids=["empty", "cut", "pickle", "deep", "list", "foreign", "newer"],
)
def test_a_truncated_foreign_or_newer_file_is_refused(content, cause):
    with pytest.raises(ValueError, match=cause):
        load(write(content, "model.json"))


@pytest.mark.parametrize(
    ("name", "place", "value"),
    [
        ("trainer", ["kind"], "os.system"),
        ("trainer", ["fitted"], {}),
        ("trainer", ["fitted", "coef"], [[1.0, None]]),
        ("trainer", ["fitted", "intercept"], [0.0, 0.0]),
        ("trainer_cv", ["parameters", "cv"], {"splitter": "GridSearchCV", "parameters": {}}),
        ("trainer_cv", ["fitted", "temperature"], -1.0),
        ("trainer", ["diagnostics", "phases"], [1]),
        ("trainer", ["diagnostics", "phases"], ["too few"]),
        ("trainer", ["diagnostics", "history"], None),
        ("table", ["preprocessing", "columns"], []),
        ("table", ["preprocessing", "columns", 0, "scale"], 0.0),
        ("table", ["preprocessing", "columns", 0, "name"], 3),
        ("table", ["preprocessing", "target"], None),
        ("table", ["preprocessing", "names"], "abc"),
        ("table", ["fitted", "classes"], {"dtype": "object", "array": ["a", "a"]}),
        ("libsvm", ["preprocessing", "indices", 0], 50),
        ("libsvm", ["preprocessing", "index_base"], 2),
    ],
)
def test_a_damaged_file_is_refused(name, place, value):
    part = document = json.loads((VERSION_1 / f"{name}.json").read_text())
    for key in place[:-1]:
        part = part[key]
    part[place[-1]] = value
    with pytest.raises(ValueError, match="is damaged"):
        load(write(json.dumps(document), "model.json"))


@pytest.mark.parametrize("name", ["trainer", "trainer_cv", "table", "libsvm"])
def test_a_version_1_file_gives_its_stored_predictions(name):
    model, rows, expected = load(VERSION_1 / f"{name}.json"), fixture_rows(name), EXPECTED[name]
    for each in model, reloaded(model), pickle.loads(pickle.dumps(model)):
        assert each.predict(rows).tolist() == expected["predict"]
        for method in expected.keys() - {"predict"}:
            np.testing.assert_allclose(getattr(each, method)(rows), expected[method], rtol=1e-10)


@pytest.mark.parametrize(("name", "rows"), [("table", "rows.csv"), ("libsvm", "rows.libsvm")])
def test_the_command_line_opens_a_version_1_file(name, rows):
    result = run("predict", VERSION_1 / f"{name}.json", VERSION_1 / rows)
    assert column(result, "prediction") == EXPECTED[name]["predict"]


def test_a_table_model_reads_a_polars_frame_by_name():
    frame = pytest.importorskip("polars").read_csv(VERSION_1 / "rows.csv")
    scores = load(VERSION_1 / "table.json").decision_function(frame[frame.columns[::-1]])
    np.testing.assert_allclose(scores, EXPECTED["table"]["decision_function"], rtol=1e-10)


@pytest.mark.parametrize("name", ["table", "libsvm"])
def test_the_manual_names_every_field(name):
    page = (ROOT / "docs/reference/model-format.md").read_text(encoding="utf-8")
    document = json.loads((VERSION_1 / f"{name}.json").read_text())
    stored = document["preprocessing"]
    parts = document, document["fitted"], stored, *stored.get("columns", ())
    assert {key for part in parts for key in part} <= set(re.findall(r"`(\w+)`", page))


@pytest.mark.parametrize("depth", [40, 700, 100_000])
@pytest.mark.parametrize("brackets", [("[", "]"), ('{"pairs": [[0, ', "]]}")])
@pytest.mark.parametrize(
    "place", ["parameters.lam", "fitted.classes", "fitted.lam", "diagnostics.history", "fitted.new"]
)
def test_deep_nesting_anywhere_is_refused(place, brackets, depth, tmp_path):
    path, (part, field) = tmp_path / "model.json", place.split(".")
    save(Trainer().fit(X, SIGNS), path)
    document = json.loads(path.read_text(encoding="utf-8"))
    document[part][field] = "here"
    nest = brackets[0] * depth + "0" + brackets[1] * depth
    path.write_text(json.dumps(document).replace('"here"', nest), encoding="utf-8")
    with pytest.raises(ValueError, match=r"nested more than|not a JSON model"):
        load(path)
