"""`lam="auto"` follows its documented rule, wherever a λ can be given."""

import json
import pickle
from pathlib import Path

import numpy as np
import pytest
from quasisecant import Trainer, TrainerCV, load, save
from quasisecant.dask import DaskTrainer
from scipy import sparse
from sklearn.base import clone
from sklearn.model_selection import GridSearchCV
from sklearn.preprocessing import scale

from tests.support import FIXTURES
from tests.support.checks import assert_same_bits, may_collapse
from tests.support.clusters import cut, problem
from tests.support.commands import in_an_empty_folder, refusal, run, table, write  # noqa: F401
from tests.support.releases import RELEASES

X, y = problem(rows=600, columns=20, classes=3)
X = scale(X)
WEIGHTS = np.random.default_rng(1).uniform(0.1, 2, len(y))


def auto(X, y, weights=None, loss="logistic", **options):
    return Trainer(loss, "auto", tol=1e-2, **options).fit(X, y, weights).lam_


@may_collapse
def test_standardised_columns_and_equal_classes_give_the_formula():
    assert auto(X, np.arange(600) % 3) == pytest.approx(20 / (30 * 3 * 600**0.5))


def test_the_fit_is_that_at_the_value_and_the_parameter_stays():
    model = Trainer(lam="auto").fit(X, y)
    fixed = Trainer(lam=model.lam_).fit(X, y)
    assert_same_bits(model, fixed)
    assert (model.lam, clone(model).lam, fixed.lam_) == ("auto", "auto", model.lam_)
    assert not hasattr(clone(model), "lam_")


@pytest.mark.parametrize("factor", [1e-6, 1e6])
def test_the_unit_and_the_origin_of_the_rows_do_not_matter(factor):
    assert auto(factor * (X + 1000), y) == pytest.approx(factor**2 * auto(X, y))


def test_outliers_and_unscaled_or_constant_columns_barely_move_it():
    far = X.copy()
    far[:30] *= 1e6
    far[30:60] *= 100
    unscaled = X * np.r_[1e5, 1e3, 1e-4, np.ones(17)]
    for changed in far, unscaled, np.c_[X, np.full((600, 50), 0.1)]:
        assert auto(changed, y) == pytest.approx(auto(X, y), rel=0.1)


@pytest.mark.parametrize("rows", [600, 5000])
def test_sparse_rows_and_empty_columns_give_the_value_of_dense_ones(rows):
    X, y = problem(rows, 20)
    X = np.c_[X * (abs(X) > 1), X[:, 0] + 1e4, np.full(rows, 0.1)]
    wide = sparse.hstack([sparse.csr_array(X), sparse.csr_array((rows, 5000))], format="csr")
    assert auto(wide, y) == pytest.approx(auto(X, y))


@pytest.mark.parametrize("rows", [600, 5000])
def test_rows_of_weight_zero_are_absent_and_only_ratios_matter(rows):
    X, y = problem(rows, 20)
    kept = np.arange(rows) % 3 > 0
    X[~kept] *= 2
    assert auto(X, y, 7.0 * kept) == pytest.approx(auto(X[kept], y[kept]))


@may_collapse
def test_class_weights_count_as_sample_weights():
    factors = {0: 1.0, 1: 3.0, 2: 2.0}
    expected = auto(X, y, WEIGHTS * np.array([*factors.values()])[y])
    assert auto(X, y, WEIGHTS, class_weight=factors) == pytest.approx(expected)


def test_a_label_of_several_counts_as_two_classes():
    assert auto(X, np.c_[y == 0, y == 0]) == pytest.approx(auto(X, y == 0))


@may_collapse
def test_rows_that_are_all_alike_still_get_a_penalty():
    for alike in np.ones_like(X), sparse.csr_array(X.shape):
        assert 0 < auto(alike, y) < np.inf


def test_many_classes_of_unit_length_collapse_at_a_fixed_penalty_only():
    rng = np.random.default_rng(0)
    y = np.arange(3000) % 150
    X = rng.normal(size=(150, 64))[y] + rng.normal(size=(3000, 64))
    X /= np.linalg.norm(X, axis=1, keepdims=True)
    assert Trainer(tol=1e-3).fit(X[:1500], y[:1500]).score(X[1500:], y[1500:]) > 0.9
    with pytest.warns(UserWarning, match="lam='auto'"):
        Trainer(lam=1e-3, tol=1e-3).fit(X / 10, y)


def test_a_rare_class_is_predicted():
    rng = np.random.default_rng(0)
    y = np.arange(5000) % 50 == 0
    X = rng.normal(size=(5000, 50)) + 0.6 * y[:, None]
    assert Trainer(lam="auto").fit(X, y).predict(X[y]).mean() > 0.7


@pytest.mark.parametrize("convert", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("rows", [600, 45_000])
def test_partitions_give_the_value_of_rows_in_memory(rows, convert):
    X, y = problem(rows, classes=3)
    weights = np.random.default_rng(0).integers(3, size=rows) * np.linspace(1, 9, rows)
    model = DaskTrainer("logistic", "auto", class_weight="balanced", tol=1e-2)
    model.fit(cut(convert(X), 0, 3, rows // 2, 0, 1), y, weights)
    assert model.lam_ == pytest.approx(auto(X, y, weights, class_weight="balanced"))
    assert model.to_trainer().lam_ == model.lam_


def test_a_grid_may_hold_it_beside_numbers():
    search = GridSearchCV(Trainer("logistic"), {"lam": ["auto", 1.0]}, cv=3).fit(X, y)
    assert search.best_estimator_.lam_ == pytest.approx(auto(X, y))


def test_files_and_pickles_keep_the_value():
    model = Trainer("logistic", "auto").fit(X, y)
    save(model, "model.json")
    for each in load("model.json"), pickle.loads(pickle.dumps(model)):
        assert (each.lam, each.lam_) == ("auto", model.lam_)
    document = json.loads(Path("model.json").read_text())
    document["fitted"]["lam"] = -1
    Path("model.json").write_text(json.dumps(document))
    with pytest.raises(ValueError, match="damaged"):
        load("model.json")


def test_the_models_of_the_release_get_the_attribute():
    models = [
        RELEASES[0].unpickled(name)
        for name in ("trainer", "trainer_multiclass", "trainer_multilabel", "dask_multiclass")
    ]
    for model in *models, load(FIXTURES / "version1" / "trainer.json"):
        assert model.lam_ == model.lam


def test_another_word_is_refused_with_the_choice():
    with pytest.raises(ValueError, match="a number or 'auto'"):
        Trainer(lam="Auto").fit(X, y)
    assert "nor 'auto'" in refusal("train", write(table()), "--lam", "best", status=2)


def test_the_command_line_takes_it():
    data = write(table())
    report = run("train", data, "--lam", "auto", "-o", "model.json").stderr
    assert f"lam {load('model.json')[1].lam_:g}, set from the data" in report
    assert "suspicion" in run("audit", data, "--lam", "auto").stdout
    assert "--lam auto" in run("train", data, "--lam", "1e6").stderr


@pytest.mark.parametrize("convert", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize(("small", "large"), [(3, 4), (1, 10), (2, 50), (2, 150)])
@pytest.mark.parametrize("classes", [2, 4])
def test_small_columns_that_tell_of_the_labels_count_beside_large_ones(
    classes, small, large, convert
):
    rng = np.random.default_rng(0)
    ratios, amounts = rng.normal(0, 0.1, (6000, small)), rng.lognormal(8, 1, (6000, large))
    score = ratios.sum(axis=1) / small**0.5 + rng.normal(0, 0.02, 6000)
    y = np.digitize(score, np.quantile(score, np.arange(1, classes) / classes))
    X = np.c_[amounts, ratios]
    mixed, standardised = (
        Trainer(tol=1e-3).fit(rows[:4000], y[:4000]).score(rows[4000:], y[4000:])
        for rows in (convert(X), scale(X))
    )
    assert mixed > standardised - 0.02


@pytest.mark.parametrize("loss", ["ramp", "logistic"])
def test_the_difference_of_two_large_columns_counts(loss):
    rng = np.random.default_rng(0)
    before, paid = rng.lognormal(12, 1, 2000), rng.uniform(0, 100, 2000)
    X = np.c_[before, before - paid, rng.lognormal(10, 1, 2000)]
    for model in Trainer(loss), TrainerCV(loss, cv=2):
        assert model.fit(X, paid > 50).score(X, paid > 50) > 0.97


@may_collapse
@pytest.mark.parametrize("seed", range(12))
def test_rounding_errors_are_not_taken_for_small_columns(seed):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(300, 8))
    y = rng.random(300) < 0.5
    errors = 1e-16 * rng.normal(size=(300, 2))
    derived = np.c_[X, X[:, 0] + X[:, 1], (X[:, 2] - X[:, 3]).round(3), errors].astype(np.float32)
    assert auto(derived, y) > 0.5 * auto(X, y)


@pytest.mark.parametrize("convert", [np.asarray, sparse.csr_array])
def test_a_code_for_gaps_in_most_rows_barely_moves_it(convert):
    rng = np.random.default_rng(0)
    rare = X[:, :3] * (rng.random((600, 3)) < 0.2)
    coded = np.c_[rare, np.where(rng.random(X.shape) < 0.05, -999, X)]
    assert auto(convert(coded), y) == pytest.approx(auto(np.c_[rare, X], y), rel=0.2)


@pytest.mark.parametrize("seed", range(6))
def test_a_search_goes_past_useless_large_columns(seed):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(2000, 16))
    y = X[:, 0] + rng.normal(0, 0.3, 2000) > 0
    X[:, 0] /= 50
    assert TrainerCV().fit(X[:1000], y[:1000]).score(X[1000:], y[1000:]) > 0.85
