"""A user's loss trains as the function that it is, wherever a built-in one does, or is refused."""

import pickle
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pytest
from matplotlib import pyplot
from numpy.testing import assert_allclose, assert_array_equal
from quasisecant import Trainer, TrainerCV, compare, load, losses, objective, plot, save
from quasisecant.losses._loss import compiled
from scipy import sparse
from scipy.optimize import minimize
from scipy.special import expit, logsumexp
from sklearn.base import clone
from sklearn.datasets import make_blobs
from sklearn.model_selection import GridSearchCV

from tests.support import datasets, reference
from tests.support.checks import TRAINABLE_LOSSES, assert_same_bits
from tests.support.own_losses import AWKWARD, CappedLogistic, Scaled, Welsch, formula, twin

X, y = datasets.noisy(300, 5)
BLOBS = make_blobs(300, 5, centers=4, cluster_std=4, center_box=(-6, 6), random_state=0)
CONTINUOUS = [n for n in TRAINABLE_LOSSES if not (losses.get(n).jumps or losses.get(n).pairwise)]


def fixed(name):
    """The built-in loss of two classes, which more classes leave as it is, like a user's own."""
    loss = losses.get(name)
    return loss if loss.convex else loss.set_params(**loss.get_params() or {"stretch": 1})


def true_objective(model, X, y):
    scores = X @ model.coef_.T + model.intercept_
    if scores.shape[1] == 1:
        margins = np.where(y == model.classes_[1], 1, -1) * scores[:, 0]
    else:
        own = y[:, None] == model.classes_
        margins = scores[own] - logsumexp(np.where(own, -np.inf, scores), axis=1)
    with np.errstate(all="ignore"):
        return model.loss.value(margins).mean() + model.lam * np.square(model.coef_).sum()


@pytest.mark.parametrize("name", CONTINUOUS)
def test_the_measured_shape_of_a_twin_is_what_the_built_in_loss_declares(name):
    built_in, mine = losses.get(name), twin(name)
    assert (mine.convex, mine.smooth) == (built_in.convex, built_in.smooth)
    assert mine.kinks == pytest.approx(built_in.kinks, abs=1e-12)
    assert mine.bounds == pytest.approx(built_in.bounds, abs=1e-12)
    assert compiled(mine).has_joint_margin == compiled(name).has_joint_margin


@pytest.mark.parametrize("name", CONTINUOUS)
@pytest.mark.parametrize("data", [(X, y), BLOBS], ids=["two", "four"])
def test_a_twin_reaches_the_built_in_objective(name, data):
    expected = Trainer(fixed(name), 0.01).fit(*data).objective_
    assert Trainer(twin(name), 0.01).fit(*data).objective_ == pytest.approx(expected, rel=1e-4)


@pytest.mark.parametrize("name", ["hinge", "ramp", "logistic", "smoothed_01"])
@pytest.mark.parametrize("classes", [2, 5])
def test_a_twin_reaches_it_on_wide_sparse_rows_and_on_soft_labels(name, classes):
    rng = np.random.default_rng(0)
    wide = sparse.random(200, 3000, density=0.02, format="csr", random_state=rng)
    for rows, labels in (
        (wide, {"y": rng.integers(classes, size=200)}),
        (
            X,
            {
                "soft_labels": np.eye(classes)[np.argmax(X[:, :classes], axis=1)] * 0.9
                + 0.1 / classes
            },
        ),
    ):
        built_in, mine = (
            Trainer(loss, 1e-3).fit(rows, **labels) for loss in (fixed(name), twin(name))
        )
        assert mine.objective_ == pytest.approx(built_in.objective_, rel=1e-4)


@pytest.mark.parametrize("name", AWKWARD)
def test_the_table_is_the_function(name):
    loss, rng = AWKWARD[name], np.random.default_rng(0)
    t = np.r_[rng.normal(0, 2, 50_000), rng.uniform(-200, 200, 5000)]
    table = compiled(loss)
    with np.errstate(all="ignore"):
        values, slopes = loss.value(t), loss.subgradient(t)
    scale = abs(values[:100]).max()
    assert_allclose(table.values(t) + table.bounds[0], values, rtol=1e-9, atol=1e-12 * scale)
    assert_allclose(table.slopes(t), slopes, rtol=1e-5, atol=1e-5 * scale)


@pytest.mark.parametrize("name", [n for n in AWKWARD if n != "is tiny"])
def test_the_objective_is_the_users_own_and_no_nearby_model_is_better(name):
    loss = AWKWARD[name]
    model = Trainer(loss, 0.01).fit(X, y)
    assert model.converged_
    assert model.objective_ == pytest.approx(true_objective(model, X, y), rel=1e-9)
    assert model.history_["objective"][-1] == model.objective_
    value, *_ = objective(X, y, model.coef_, model.intercept_, loss, 0.01)
    assert value == pytest.approx(model.objective_, rel=1e-12)
    for step in np.random.default_rng(0).normal(0, 1e-5, (50, X.shape[1])):
        moved = objective(X, y, model.coef_ + step, model.intercept_, loss, 0.01)[0]
        assert moved >= value - 1e-5 * abs(value)


@pytest.mark.parametrize("solver", ["auto", "quasisecant"])
@pytest.mark.parametrize("data", [(X, y), BLOBS], ids=["two", "four"])
def test_a_curved_loss_with_a_kink_reaches_its_minimum(data, solver):
    # Convex, so that another method must agree: max(logistic, a steeper line).
    loss = formula(
        lambda t: np.maximum(np.logaddexp(0, -t), 0.9 - 1.5 * t),
        lambda t: np.where(np.logaddexp(0, -t) > 0.9 - 1.5 * t, -expit(-t), -1.5),
    )
    assert (loss.convex, len(loss.kinks)) == (True, 1)
    model = Trainer(loss, 0.01, solver=solver).fit(*data)
    probe, shape = clone(model), model.coef_.shape
    probe.classes_ = model.classes_

    def value(flat):
        probe.coef_, probe.intercept_ = flat[shape[0] :].reshape(shape), flat[: shape[0]]
        return true_objective(probe, *data)

    other = minimize(value, np.zeros(model.coef_.size + shape[0]), method="BFGS").fun
    assert other * (1 - 1e-3) <= model.objective_ <= other * (1 + 1e-5)


def test_the_loss_is_called_as_often_for_many_rows_as_for_few():
    def calls(rows):
        count = []
        loss = formula(lambda t: count.append(1) or np.logaddexp(0, -t), lambda t: -expit(-t))
        Trainer(loss).fit(*datasets.noisy(rows, 3))
        return len(count)

    assert calls(50) == calls(20_000) < 50


def test_a_false_claim_does_not_reach_the_solver():
    liar = twin("ramp", convex=True, kinks=(0.5,), bounds=(0, 1))
    assert_same_bits(Trainer(liar).fit(X, y), Trainer(twin("ramp")).fit(X, y))


def test_a_loss_that_reads_a_changed_global_is_compiled_anew():
    factor = [1.0]
    loss = formula(lambda t: factor[0] * np.logaddexp(0, -t), lambda t: -factor[0] * expit(-t))
    first = Trainer(loss, 0.01).fit(X, y).objective_
    factor[0] = 3.0
    assert Trainer(loss, 0.03).fit(X, y).objective_ == pytest.approx(3 * first, rel=1e-5)


def sigmoid_slope(t):
    return -expit(t) * expit(-t)


class OnlyValue(losses.Ramp):
    def value(self, t):
        return 2 * super().value(t)


@pytest.mark.parametrize(
    ("loss", "cause"),
    [
        (twin("psi"), "jumps by -1 at margin 0;"),
        (formula(lambda t: expit(-t) + 1e-4 * (t < 2.71), sigmoid_slope), "jumps .* margin 2.71;"),
        (formula(lambda t: expit(-t), lambda t: -sigmoid_slope(t)), "at margin .* has the slope -"),
        (
            formula(lambda t: expit(-t), lambda t: sigmoid_slope(t) * (abs(t - 3.313) > 0.002)),
            r"at margin 3\.31.* subgradient gives 0\.",
        ),
        (OnlyValue(), "has the slope -2, but subgradient gives -1"),
        (
            formula(lambda t: np.where(t < -40, np.nan, expit(-t)), sigmoid_slope),
            "nan at margin -64",
        ),
        (formula(lambda t: np.sqrt(3 - t), lambda t: -0.5 / np.sqrt(3 - t)), "nan at margin 4"),
        (formula(lambda t: 1 - t, lambda t: 0 * t - 1), "no lower bound"),
        (formula(lambda t: -np.arcsinh(t), lambda t: -1 / np.hypot(1, t)), "no lower bound"),
        (twin("symmetric_ramp"), "cannot learn from labels"),
        (formula(expit, lambda t: -sigmoid_slope(t)), "cannot learn from labels"),
        (formula(lambda t: 1.0, lambda t: 0.0), "one real number for each margin"),
        (type("Bare", (losses.Loss,), {})(), "must define both value and subgradient"),
        (type("Pairs", (losses.Auc,), {"value": OnlyValue.value})(), "pairs of rows"),
    ],
)
def test_what_cannot_be_trained_faithfully_is_refused_with_its_margin(loss, cause):
    for use in (
        lambda: clone(Trainer(loss)).fit(X, y),
        lambda: TrainerCV(["hinge", loss]).fit(X, y),
        lambda: compare(X, y, [loss]),
        lambda: objective(X, y, np.zeros(5), 0, loss),
    ):
        with pytest.raises(ValueError, match=cause):
            use()


def test_an_exception_of_the_loss_comes_back_unchanged():
    error = KeyError("mine")

    def fail(t):
        raise error

    for estimator in Trainer, TrainerCV:
        with pytest.raises(KeyError) as caught:
            estimator(formula(expit, fail)).fit(X, y)
        assert caught.value is error


def test_a_subclass_of_a_built_in_loss_trains_what_it_overrides():
    parent = Trainer(losses.Ramp(s=-0.5), 0.01).fit(X, y)
    model = Trainer(Scaled(3, s=-0.5), 0.03).fit(X, y)
    assert model.objective_ == pytest.approx(3 * parent.objective_, rel=1e-4)
    assert (model.loss.name, model.loss.bounds) == ("Scaled", (0, 4.5))


def test_an_overriding_property_gets_the_parents_from_super():
    class Declared(Scaled):
        @property
        def bounds(self):
            return 0, self.factor * super().bounds[1]

    assert Declared(3).bounds == (0, 6)


def test_methods_that_are_replaced_on_an_instance_train_too():
    loss = losses.Logistic()
    loss.value, loss.subgradient = losses.Hinge().value, losses.Hinge().subgradient
    model = clone(Trainer(loss, 0.01)).fit(X, y)
    assert model.objective_ == pytest.approx(reference.optimum(X, y, "hinge", 0.01).value, rel=1e-4)
    assert not hasattr(model, "predict_proba")


def test_a_subclass_that_only_fixes_parameters_trains_and_saves_as_its_parent(tmp_path):
    class Shallow(losses.Ramp):
        name = "shallow"

        def __init__(self, height):
            super().__init__(s=1 - height)

    model = clone(Trainer(Shallow(1.5))).fit(X, y)
    assert_same_bits(model, Trainer(losses.Ramp(-0.5)).fit(X, y))
    save(model, tmp_path / "model.json")
    assert load(tmp_path / "model.json").loss == losses.Ramp(-0.5)


@dataclass(slots=True, frozen=True)
class Slotted(losses.Loss):
    cap: float = 2.0
    value, subgradient = CappedLogistic.value, CappedLogistic.subgradient


class Cached(Welsch):
    def __init__(self, c=2.0):
        self.c = c

    @cached_property
    def rate(self):
        return self.c**-2


@pytest.mark.parametrize(("kind", "name"), [(Slotted, "cap"), (Cached, "c")])
def test_a_changed_parameter_takes_effect_however_it_is_kept(kind, name):
    model = Trainer(kind(2.0)).fit(X, y).set_params(**{f"loss__{name}": 1.0})
    assert model.loss == kind(1.0) != kind(2.0)
    assert_same_bits(model.fit(X, y), Trainer(kind(1.0)).fit(X, y))


@pytest.mark.parametrize(
    ("loss", "cause"), [(Welsch, r"write Welsch\(\)"), (expit, "subclass quasisecant.losses.Loss")]
)
def test_a_class_or_a_function_in_place_of_a_loss_is_told_the_way(loss, cause):
    with pytest.raises(ValueError, match=cause):
        Trainer(loss).fit(X, y)


def test_a_loss_that_cannot_be_trained_can_be_drawn():
    ax = plot.loss_curves([formula(lambda t: 1 - t, lambda t: 0 * t - 1), twin("psi")])
    assert_allclose(ax.lines[0].get_ydata(), 1 - ax.lines[0].get_xdata())
    assert ax.get_ylim()[0] < -1.5
    pyplot.close("all")


def test_a_loaded_search_is_drawn_whose_losses_have_arrays_as_parameters(tmp_path):
    class Mixed(Welsch):
        def __init__(self, parts):
            super().__init__(sum(map(np.sum, parts)))
            self.parts = parts

    search = TrainerCV([Mixed([np.ones(2)]), Mixed([np.ones(3)])], [0.1, 0.01]).fit(X, y)
    save(search, tmp_path / "model.json")
    assert len(plot.validation_curve(load(tmp_path / "model.json")).lines) == 5
    pyplot.close("all")


@pytest.mark.parametrize(
    ("loss", "name", "values"),
    [(Welsch(), "c", [1, 3]), (CappedLogistic(), "cap", [1, 3]), (Scaled(), "s", [-2, -0.5])],
)
def test_parameters_can_be_searched(loss, name, values):
    before = repr(loss)
    search = GridSearchCV(Trainer(loss, 0.01), {f"loss__{name}": values}, cv=2).fit(X, y)
    direct = Trainer(type(loss)(**{name: search.best_params_[f"loss__{name}"]}), 0.01).fit(X, y)
    assert_same_bits(search.best_estimator_, direct)
    assert repr(loss) == before


def test_a_refused_parameter_leaves_the_loss_as_it_was():
    loss = Welsch(2)
    for params, cause in ({"c": -1}, "c must be positive"), ({"d": 1}, "unknown parameter 'd'"):
        with pytest.raises(ValueError, match=cause):
            loss.set_params(**params)
        assert loss == Welsch(2)


def test_it_is_searched_compared_and_drawn():
    mine = [Welsch(), CappedLogistic(1.5), AWKWARD["is negative"]]
    search = TrainerCV(mine, [0.1, 0.01]).fit(X, y)
    assert search.loss_ in mine
    assert compare(X, y, mine[:2] * 2, cv=2).losses[1:] == [
        "Welsch(c=2.0)",
        "CappedLogistic(cap=1.5)",
    ]
    curves = plot.loss_curves(mine)
    assert curves.get_legend_handles_labels()[1][:2] == ["Welsch (c=2)", "CappedLogistic (cap=1.5)"]
    assert curves.get_ylim()[0] < -1
    assert len(plot.validation_curve(search).lines) == 2 * len(mine) + 1
    pyplot.close("all")


@pytest.mark.parametrize("estimator", [Trainer(Welsch(1.5)), TrainerCV([Welsch(1.5)], [0.1, 0.01])])
def test_a_saved_model_predicts_without_the_class_and_refuses_to_train(estimator, tmp_path):
    model, path = clone(estimator).fit(X, y), tmp_path / "model.json"
    save(model, path)
    assert "own_losses" not in path.read_text()
    save(load(path), tmp_path / "again.json")
    assert (tmp_path / "again.json").read_text() == path.read_text()
    loaded = pickle.loads(pickle.dumps(load(path)))
    assert_array_equal(loaded.decision_function(X), model.decision_function(X))
    assert "Welsch(c=1.5), without its code" in repr(loaded)
    with pytest.raises(ValueError, match="'Welsch' but not its code"):
        loaded.fit(X, y)
    assert_same_bits(loaded.set_params(loss=estimator.loss).fit(X, y), model)
