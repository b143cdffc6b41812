"""`Relabeler` as a scikit-learn estimator: its inputs, errors, files, report and plots."""

import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from matplotlib.figure import Figure
from numpy.testing import assert_allclose, assert_array_equal
from quasisecant import Relabeler, Trainer, load, plot, save
from sklearn.model_selection import KFold, ShuffleSplit
from sklearn.utils.estimator_checks import parametrize_with_checks

from tests.support.noisy_labels import blobs, only, redrawn

X, TRUTH = blobs(150)
y = redrawn(TRUTH, 0.2)
NAMES = np.array(["<a>", "b$", "c"], object)
VERIFIED = only(TRUTH, np.arange(30))
VOTES = np.column_stack([y, np.where(TRUTH == 0, 0, np.nan)])


def named(codes):
    return np.where(np.isnan(codes), None, NAMES[np.nan_to_num(codes).astype(int)])


@pytest.fixture(scope="module")
def model():
    votes = pd.DataFrame(named(VOTES), columns=["ann", "rule"])
    return Relabeler().fit(X, votes=votes, verified=named(VERIFIED))


@parametrize_with_checks(
    [Relabeler(cv=2)],
    expected_failed_checks=lambda _: {
        f"check_sample_weight_equivalence_on_{kind}_data": "Only the weights' ratios matter."
        for kind in ("dense", "sparse")
    },
)
def test_scikit_learn_accepts_the_estimator(estimator, check):
    check(estimator)


@pytest.mark.parametrize(
    "spell",
    [
        lambda codes: [None if np.isnan(code) else int(code) for code in codes],
        lambda codes: pd.Series(codes).astype("Int64"),
        lambda codes: pd.Series(codes).astype("category"),
        lambda codes: pl.Series(codes).fill_nan(None).cast(pl.Int32),
        lambda codes: np.ma.masked_array(np.nan_to_num(codes).astype(int), np.isnan(codes)),
    ],
)
def test_every_spelling_of_a_missing_label_gives_the_same_model(spell):
    model, plain = (Relabeler().fit(X, y, verified=each) for each in (spell(VERIFIED), VERIFIED))
    assert_array_equal(model.coef_, plain.coef_)
    assert model.classes_.dtype == y.dtype


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({}, "y is None"),
        ({"y": y[1:]}, "X and y have inconsistent"),
        ({"y": y, "verified": VERIFIED[1:]}, "X and verified have inconsistent"),
        ({"votes": VOTES[1:]}, "X and votes have inconsistent"),
        ({"y": y, "groups": [1, 2]}, "groups has shape"),
        ({"y": y, "groups": np.zeros(150)}, "one group"),
        ({"y": y, "groups": VERIFIED}, "groups is missing at row 30"),
        ({"y": y, "verified": {0: 1}}, "one label or None a row, got a dict"),
        ({"votes": [[0], [1, 2]] * 75}, "votes .* rows differ in length"),
        ({"y": NAMES[y], "verified": ["c", ""] * 75}, "verified holds an empty text"),
        ({"votes": [["a", ""], ["b", "a"]] * 75}, "votes holds an empty text"),
        ({"y": y, "verified": named(VERIFIED)}, "verified holds '<a>', which is text"),
        ({"y": NAMES[y], "verified": VERIFIED}, "verified holds 0, which is numeric"),
        ({"y": y, "verified": VERIFIED + 0.5}, "continuous"),
        ({"y": y, "votes": VOTES * np.nan}, "no vote in it"),
        ({"y": y * np.nan}, "no label in it"),
        ({"votes": y}, "a column for each annotator"),
        ({"y": np.zeros(150)}, "one class"),
        ({"y": y, "sample_weight": y == 0}, "one class"),
    ],
)
def test_bad_input_is_refused_by_name(arguments, message):
    with pytest.raises(ValueError, match=message):
        Relabeler().fit(X, **arguments)


@pytest.mark.parametrize(
    ("labels", "mark"), [(y, -1), (y + 1, -1), (NAMES[y], "nan"), (NAMES[y], "None")]
)
def test_a_missing_label_spelled_as_a_class_gets_a_warning(labels, mark):
    cells = np.where(np.arange(150) < 30, labels, mark)
    with pytest.warns(UserWarning, match=f"{mark!r} in verified is read as a class"):
        Relabeler().fit(X, labels, verified=cells)
    with pytest.warns(UserWarning, match=f"{mark!r} in votes is read as a class"):
        Relabeler().fit(X, votes=np.column_stack([labels, cells]))
    assert mark in Relabeler().fit(X, cells, verified=cells).classes_


def test_votes_of_minus_one_and_one_are_two_classes():
    assert Relabeler().fit(X, votes=np.where(y == 0, -1, 1)[:, None]).classes_.tolist() == [-1, 1]


def test_annotators_of_any_name_survive_a_file(tmp_path):
    votes = pd.DataFrame(VOTES, columns=pd.MultiIndex.from_tuples([("a", 1), ("a", 2)]))
    save(model := Relabeler().fit(X, votes=votes), tmp_path / "model.json")
    assert load(tmp_path / "model.json").annotators_ == model.annotators_


def test_a_splitter_must_hold_out_each_row_once():
    assert Relabeler(cv=KFold(3)).fit(X, y).score(X, TRUTH) > 0.85
    with pytest.raises(ValueError, match="exactly once"):
        Relabeler(cv=ShuffleSplit(3)).fit(X, y)


@pytest.mark.parametrize("rows", [[], [0], [0, 1, 2], np.flatnonzero(TRUTH == 1)[:10]])
def test_a_few_verified_rows_do_no_harm(rows):
    model = Relabeler().fit(X, y, verified=only(TRUTH, rows))
    assert model.score(X, TRUTH) > 0.88
    assert_allclose(model.label_proba_.sum(axis=1), 1)


def test_the_bits_do_not_depend_on_the_threads():
    one, two = (Relabeler(n_jobs=count).fit(X, y, verified=VERIFIED) for count in (1, 2))
    assert_array_equal(one.coef_, two.coef_)
    assert_array_equal(one.label_proba_, two.label_proba_)


def test_a_file_and_a_pickle_keep_everything(model, tmp_path):
    save(model, tmp_path / "model.json")
    for copy in load(tmp_path / "model.json"), pickle.loads(pickle.dumps(model)):
        assert vars(copy).keys() == vars(model).keys()
        np.testing.assert_equal(vars(copy), vars(model))
        assert_array_equal(copy.to_verify(9), model.to_verify(9))


def test_the_report_counts_each_class_and_keeps_names_as_text(model):
    frame = model.report().to_frame()
    assert frame.index.tolist() == NAMES.tolist()
    assert frame["labelled"].sum() == frame["estimated"].sum().round() == 150
    assert frame["wrong"].sum() == pytest.approx(model.suspicion_.sum())
    assert f"{model.accuracy_:.1%}" in str(model.report())
    assert "&lt;a&gt;" in model.report()._repr_html_()


def test_progress_goes_to_standard_error(capsys):
    Relabeler(verbose=True).fit(X, y)
    out, err = capsys.readouterr()
    assert not out
    assert "classes" in err


def test_the_plots_draw_the_findings(model):
    left, right = Figure().subplots(1, 2)
    assert_array_equal(plot.confusion(model, ax=left).images[0].get_array(), model.confusion_)
    bars = plot.annotators(model, ax=right).patches
    assert [bar.get_width() for bar in bars] == sorted(model.annotators_.values())
    left.figure.draw_without_rendering()
    with pytest.raises(ValueError, match="fitted with votes"):
        plot.annotators(Relabeler().fit(X, y))
    with pytest.raises(ValueError, match="Relabeler"):
        plot.confusion(Trainer().fit(X, y))
