"""The elastic net, penalty factors and signs."""

import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from quasisecant import Trainer, TrainerCV, load, losses, save
from scipy import sparse
from scipy.optimize import nnls
from sklearn.base import clone
from sklearn.feature_selection import SelectFromModel

from tests.support import conic

TRAINABLE = [name for name in losses.names() if name not in ("zero_one", "symmetric_ramp")]


def problem(rows=200, columns=40, classes=2, seed=0):
    """Only the first three columns matter."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(rows, columns))
    directions = np.array([[2, -2, 1.5], [-2, 2, -1.5], [2, 2, -2]])[:classes]
    return X, (X[:, :3] @ directions.T + rng.gumbel(size=(rows, classes))).argmax(axis=1)


X, Y = problem()


@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize("loss", TRAINABLE)
def test_every_loss_keeps_the_columns_that_matter_and_sets_others_to_zero(loss, classes):
    X, y = problem(400, classes=classes)
    model = TrainerCV(loss, cv=3, l1_ratio=1).fit(X, y)
    assert set(np.argsort(-np.abs(model.coef_).max(axis=0))[:3]) == {0, 1, 2}
    assert np.mean(model.coef_ == 0) > 0.3
    assert model.score(X, y) > 0.75
    assert (model.dual_gap_ is not None) == losses.get(loss).convex


def test_a_users_loss_gives_the_model_of_the_built_in_one():
    class Hinge(losses.Loss):
        def value(self, t):
            return np.maximum(1 - t, 0)

        def subgradient(self, t):
            return -1.0 * (t < 1)

    own, built_in = (Trainer(each, 0.02, l1_ratio=0.8).fit(X, Y) for each in (Hinge(), "hinge"))
    assert own.objective_ == pytest.approx(built_in.objective_, rel=1e-4)
    assert_array_equal(own.coef_ != 0, built_in.coef_ != 0)


def test_signs_without_a_penalty_give_non_negative_least_squares():
    signs = np.resize([1, -1], X.shape[1])
    model = Trainer("square", 0, signs=signs, fit_intercept=False, tol=1e-12).fit(X, Y)
    expected = signs * nnls(X * signs, 2 * Y - 1.0)[0]
    assert_allclose(model.coef_[0], expected, atol=1e-6)
    assert_array_equal(model.coef_[0] == 0, expected == 0)


@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize("loss", ["logistic", "hinge"])
def test_soft_labels_count_as_repeated_rows(loss, classes):
    X, y = problem(60, 10, classes)
    shares = 0.7 * np.eye(classes)[y] + 0.3 * np.random.default_rng(0).dirichlet([1] * classes, 60)
    model = Trainer(loss, 0.01, l1_ratio=1).fit(X, soft_labels=shares)
    repeated = X.repeat(classes, axis=0), np.tile(np.arange(classes), 60), shares.ravel()
    assert model.objective_ == pytest.approx(conic.minimum(model, *repeated), rel=1e-4)


@pytest.mark.parametrize("solver", ["quasisecant", "classic"])
def test_the_quasisecant_method_takes_the_l1_term_and_signs(solver):
    X, y = problem(100, 8)
    model = Trainer("hinge", 0.05, l1_ratio=1, signs=[1, 1, 0, 0, 0, 0, -1, 1], solver=solver)
    best = conic.minimum(model.fit(X, y), X, y)
    assert model.objective_ == pytest.approx(best, rel=1e-4)
    assert model.coef_[0, 0] == 0
    # The method itself comes close, before the step that sets the zeros.
    assert model.history_["objective"][-2] == pytest.approx(best, rel=1e-2)


def test_factors_and_signs_go_by_name_and_follow_empty_columns():
    frame = pd.DataFrame(X).add_prefix("x")
    factors, signs = np.ones(40), np.zeros(40)
    factors[[1, 7]], signs[0] = (50, 0), 1
    base = Trainer("logistic", 0.02, l1_ratio=1)
    expected = clone(base).set_params(penalty_factor=factors, signs=signs).fit(X, Y).coef_[0]
    assert expected[0] == expected[1] == 0 != expected[7]
    for named in (
        {"x1": 50, "x7": 0},
        pd.Series({"x7": 0, "x1": 50}),
        {1: 50, 7: 0},
        pd.Series({7: 0, 1: 50}),
    ):
        found = clone(base).set_params(penalty_factor=named, signs={"x0": 1}).fit(frame, Y)
        assert_allclose(found.coef_[0], expected, atol=1e-6)
    wide = sparse.hstack([sparse.csr_array((len(X), 5000)), X], "csr")
    base.set_params(penalty_factor={5001: 50, 5007: 0}, signs={5000: 1}).fit(wide, Y)
    assert_allclose(base.coef_[0, 5000:], expected, atol=1e-3)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"l1_ratio": 1.5}, "l1_ratio must be a number from 0 to 1"),
        ({"l1_ratio": [0.5]}, "l1_ratio must be a number"),
        ({"penalty_factor": {3: -1}}, "not negative, got -1 for column 3"),
        ({"penalty_factor": [np.nan] * 40}, "finite"),
        ({"penalty_factor": [1, 2]}, "each of the 40 columns"),
        ({"penalty_factor": pd.Series([1, 2])}, "each of the 40 columns"),
        ({"penalty_factor": ["1"] * 40}, "must hold numbers"),
        ({"penalty_factor": {"age": 0}}, "'age', but X has no column names"),
        ({"signs": {0: 2}}, "-1, 0 or 1, got 2"),
        ({"l1_ratio": 1, "solver": "dual"}, "solver='dual' takes no l1_ratio"),
    ],
)
def test_a_bad_penalty_is_refused_by_name(options, message):
    with pytest.raises(ValueError, match=message):
        Trainer(**options).fit(X, Y)


def test_an_unknown_column_and_signs_on_a_joint_margin_are_refused():
    with pytest.raises(ValueError, match="'age', but X has no such column"):
        Trainer(signs={"age": 1}).fit(pd.DataFrame(X).add_prefix("x"), Y)
    with pytest.raises(ValueError, match="signs need one score"):
        Trainer(signs={0: 1}).fit(*problem(classes=3))


@pytest.mark.parametrize("loss", ["logistic", "ramp"])
@pytest.mark.parametrize("kind", ["all rows", "one level", "two columns"])
def test_unpenalised_columns_that_separate_the_classes_are_named(kind, loss):
    sign = 2 * Y - 1
    free = {
        "all rows": [sign + 0.1 * X[:, 9]],
        "one level": [Y * (X[:, 9] > 0)],
        "two columns": [sign + 5 * X[:, 9], X[:, 9]],
    }[kind]
    model = Trainer(loss, 0.02, l1_ratio=1, penalty_factor=dict.fromkeys(range(len(free)), 0))
    with pytest.warns(UserWarning, match="unpenalised column.* separate"):
        model.fit(np.column_stack([*free, X]), Y)


def test_a_warm_start_leaves_zero_and_ends_where_a_new_fit_does():
    y = X[:, 0] - X[:, 1] > 1
    model = Trainer("ramp", 10, l1_ratio=1, warm_start=True)
    with pytest.warns(UserWarning, match="never predicts"):
        assert not model.fit(X, y).coef_.any()
    model.set_params(lam=0.03).fit(X, y)
    assert model.objective_ == pytest.approx(Trainer("ramp", 0.03, l1_ratio=1).fit(X, y).objective_)
    assert model.score(X, y) > 0.95


def test_far_wrong_rows_do_not_choose_a_bounded_losss_columns():
    X, y = problem(400, 200)
    X[:20], y[:20] = 10 * X[:20], 1 - y[:20]
    clean = problem(2000, 200, seed=1)
    bounded = Trainer("smoothed_01", 0.05, l1_ratio=0.9).fit(X, y)
    convex = [Trainer("logistic", lam, l1_ratio=0.9).fit(X, y) for lam in (0.05, 0.02, 0.01)]
    assert bounded.score(*clean) > max(each.score(*clean) for each in convex) + 0.03
    assert np.count_nonzero(bounded.coef_) < 20


def test_the_automatic_lam_selects_and_does_not_depend_on_the_unit():
    plain, scaled = (Trainer("logistic", "auto", l1_ratio=1).fit(c * X, Y) for c in (1, 1000))
    assert plain.coef_[0, :3].all()
    assert np.count_nonzero(plain.coef_) < 20
    assert_allclose(1000 * scaled.coef_, plain.coef_, atol=1e-3)


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("loss", ["logistic", "ramp"])
def test_threads_change_no_bit_of_a_large_fit(loss, form):
    X, y = problem(20_000, 100)
    X[:, 3:] *= np.random.default_rng(1).random((len(X), 97)) < 0.1
    one, many = (Trainer(loss, 2e-3, l1_ratio=1, n_jobs=n).fit(form(X), y) for n in (1, 7))
    assert_array_equal(one.coef_, many.coef_)
    assert pickle.loads(pickle.dumps(one)).dual_gap_ == one.dual_gap_


@pytest.mark.parametrize(
    "model",
    [
        Trainer("logistic", 0.01, l1_ratio=1),
        Trainer("hinge", 0.02, l1_ratio=0.5),
        TrainerCV("logistic", [0.01], cv=2, l1_ratio=[0.9, 1]),
    ],
    ids=["lasso", "elastic net", "search"],
)
def test_a_selector_keeps_every_column_that_an_l1_term_left(model):
    selector = pickle.loads(pickle.dumps(SelectFromModel(model).fit(X, Y)))
    sizes = np.abs(selector.estimator_.coef_[0])
    assert np.count_nonzero(sizes >= sizes.mean()) < np.count_nonzero(sizes) < len(sizes)
    assert_array_equal(selector.get_support(), sizes > 0)
    assert selector.threshold_ < sizes[sizes > 0].min()
    assert "penalty" not in model.get_params()


def test_a_selector_cuts_ridge_weights_at_their_mean():
    selector = SelectFromModel(Trainer("logistic")).fit(X, Y)
    sizes = np.abs(selector.estimator_.coef_[0])
    assert_array_equal(selector.get_support(), sizes >= sizes.mean())


@pytest.mark.parametrize("container", [dict, pd.Series])
@pytest.mark.parametrize(
    "names", [[1, 2, 3], [2021, 2022, 2023], [2, 0, 1], [1.0, 2.0, 2.5]], ids=str
)
@pytest.mark.parametrize(
    "base", [Trainer("logistic", 0.1), TrainerCV("logistic", [0.1], cv=2)], ids=["fit", "search"]
)
def test_a_number_that_names_a_column_binds_that_column(base, names, container, tmp_path):
    frame, factors = pd.DataFrame(X[:, :3], columns=names), [1, 50, 0]
    expected = clone(base).set_params(signs=[1, 0, 0], penalty_factor=factors).fit(X[:, :3], Y)
    assert expected.coef_[0, 0] == 0
    model = clone(base).set_params(
        signs=container({names[0]: 1}),
        penalty_factor=container(dict(sorted(zip(names, factors, strict=True)))),
    )
    save(model.fit(frame, Y), tmp_path / "model.json")
    for each in model, load(tmp_path / "model.json").fit(frame, Y):
        assert_allclose(each.coef_, expected.coef_, atol=1e-6)


@pytest.mark.parametrize("signs", [{0: 1}, pd.Series([1, 0, 0])], ids=["dict", "Series"])
def test_a_position_is_refused_where_numbers_name_the_columns(signs):
    with pytest.raises(ValueError, match=r"column 0, but X has no such column.*give a list"):
        Trainer(signs=signs).fit(pd.DataFrame(X[:, :3], columns=[1, 2, 3]), Y)
