"""The shortcuts of solver="auto" and the dual solver change the time, never the answer."""

from functools import cache
from typing import NamedTuple

import numpy as np
import pytest
from quasisecant import Trainer
from scipy import linalg, sparse

from tests.support import reference
from tests.support.checks import assert_optimal, assert_same_bits, may_collapse
from tests.support.datasets import noisy

pytestmark = may_collapse

LAM = 1e-3
TRAITS = ["rare_class", "rare_columns", "heavy_tails", "duplicate_rows", "weights"]
# Rows, columns, and the share of the entries that are not zero.
SHAPES = {
    "samples": (8400, 5, 1.0),  # At least 8,000 rows.
    "working_set": (4200, 20, 1.0),  # At least 65,536 entries, on too few rows for a sample.
    "both": (8400, 20, 1.0),
    "few_rows": (600, 60, 1.0),  # Ten rows a column: curvature changes much along the way.
    "wide": (150, 2100, 0.03),  # Over 2,048 columns: a diagonal preconditioner, or the dual.
    "dual": (200, 80, 0.3),
}

each_trait = pytest.mark.parametrize("trait", TRAITS)
each_layout = pytest.mark.parametrize(
    "layout", [np.asarray, sparse.csr_array], ids=["dense", "csr"]
)


class Data(NamedTuple):
    X: np.ndarray
    y: np.ndarray
    weights: np.ndarray | None


@cache
def data(shape, trait):
    """Seeded rows with one awkward trait, sorted by class."""
    rows, columns, density = SHAPES[shape]
    rng = np.random.default_rng([rows, TRAITS.index(trait)])
    X = rng.standard_normal((rows, columns)) * (rng.random((rows, columns)) < density)
    scores = X @ rng.standard_normal(columns)
    scores += 0.3 * scores.std() * rng.standard_normal(rows)
    positives = max(3, rows // 500) if trait == "rare_class" else rows // 3
    y = np.where(scores >= np.sort(scores)[-positives], 1.0, -1.0)
    weights = None
    if trait == "rare_columns":
        # Each is zero throughout most samples, and explains the wrong labels of its few rows.
        for column, size in enumerate([1.0, 30.0, 1000.0]):
            marked = rng.choice(np.flatnonzero(y < 0), column + 1, replace=False)
            X[:, column] = 0
            X[marked, column], y[marked] = size, 1.0
    elif trait == "heavy_tails":
        X *= np.abs(rng.standard_t(1.5, (rows, 1)))
        y[rng.random(rows) < 0.03] *= -1
    elif trait == "duplicate_rows":
        copied = rng.integers(rows // 10, size=rows)
        X, y = X[copied], np.where(rng.random(rows) < 0.05, -y[copied], y[copied])
    elif trait == "weights":
        weights = rng.lognormal(0, 1.5, rows) * (rng.random(rows) > 0.02)
    order = np.argsort(y, kind="stable")
    return Data(X[order], y[order], None if weights is None else weights[order])


@cache
def optimum(shape, trait, loss):
    X, y, weights = data(shape, trait)
    if X.shape[1] > len(X):
        # The best w lies in the span of the rows, so a rotation onto it keeps the minimum.
        X = X @ linalg.orth(X.T)
    return reference.optimum(X, y, loss, LAM, weights).value


def fit(shape, trait, loss, layout=np.asarray, *, n_jobs=1, **settings):
    X, y, weights = data(shape, trait)
    return Trainer(loss, LAM, n_jobs=n_jobs, **settings).fit(layout(X), y, weights)


def assert_exact(model, shape, trait):
    attained = reference.attained(model, *data(shape, trait))
    assert model.converged_
    assert attained == pytest.approx(optimum(shape, trait, model.loss), rel=1e-4, abs=0)
    assert model.objective_ == pytest.approx(attained, rel=1e-8, abs=0)


def took(model, word):
    return any(word in stage for stage in model.history_["stage"])


def used_a_working_set(model):
    """After the samples, only a step on a working set reads less than all rows."""
    unsampled = np.array(["rows" not in stage for stage in model.history_["stage"]])
    return np.any(np.diff(model.history_["passes"])[unsampled[1:] & unsampled[:-1]] < 1)


@each_layout
@each_trait
@pytest.mark.parametrize("loss", reference.CONVEX)
def test_growing_samples_reach_the_optimum(loss, trait, layout):
    model = fit("samples", trait, loss, layout)
    assert took(model, "rows")
    assert_exact(model, "samples", trait)


@each_trait
@pytest.mark.parametrize("loss", ["hinge", "logistic", "ramp", "smoothed_01"])
def test_the_last_stage_is_on_all_rows(loss, trait):
    model = fit("samples", trait, loss)
    stages = model.history_["stage"]
    assert "rows" in stages[0]
    assert "rows" not in stages[-1]
    attained = reference.attained(model, *data("samples", trait))
    assert model.history_["objective"][-1] == pytest.approx(attained, rel=1e-8)


def test_a_fit_that_ends_on_a_sample_has_not_converged():
    with pytest.warns(UserWarning, match="max_iter"):
        model = fit("samples", "weights", "hinge", max_iter=2)
    assert not model.converged_
    attained = reference.attained(model, *data("samples", "weights"))
    assert model.objective_ == pytest.approx(attained, rel=1e-8)


@each_layout
@each_trait
def test_working_sets_reach_the_optimum(trait, layout):
    model = fit("working_set", trait, "hinge", layout)
    assert used_a_working_set(model)
    assert_exact(model, "working_set", trait)


@each_layout
@each_trait
@pytest.mark.parametrize("loss", list(reference.DERIVATIVES))
def test_smooth_losses_reach_the_optimum_with_ten_rows_a_column(loss, trait, layout):
    assert_exact(fit("few_rows", trait, loss, layout), "few_rows", trait)


@each_trait
@pytest.mark.parametrize("shape", ["samples", "working_set", "both"])
def test_ramp_ends_at_a_local_minimum_through_samples_and_working_sets(shape, trait):
    X, y, weights = data(shape, trait)
    kept = len(y) if weights is None else np.count_nonzero(weights)
    for layout in np.asarray, sparse.csr_array:
        model = fit(shape, trait, "ramp", layout)
        # The convex and elemental starts weight all rows or choose some, and neither is a sample.
        stages = [stage for stage in model.history_["stage"] if "elemental" not in stage]
        sampled = any("rows" in stage and f"{kept} rows" not in stage for stage in stages)
        assert sampled == (shape != "working_set")
        assert used_a_working_set(model) == (shape != "samples")
        w, b = model.coef_[0], model.intercept_[0]
        step = reference.concave_convex_step(X, y, w, b, LAM, sample_weight=weights)
        assert step.value >= (1 - 1e-4) * reference.attained(model, X, y, weights)


@each_layout
@each_trait
@pytest.mark.parametrize("loss", ["hinge", "squared_hinge", "smoothed_hinge", "logistic"])
def test_wide_data_reaches_the_optimum(loss, trait, layout):
    model = fit("wide", trait, loss, layout)
    assert took(model, "dual") == (loss != "smoothed_hinge")
    assert_exact(model, "wide", trait)


@each_layout
@each_trait
@pytest.mark.parametrize("loss", ["hinge", "squared_hinge"])
def test_the_dual_solver_reaches_the_optimum(loss, trait, layout):
    assert_exact(fit("dual", trait, loss, layout, solver="dual"), "dual", trait)


@pytest.mark.parametrize("lam", [1, 100])
@pytest.mark.parametrize("loss", ["hinge", "ramp"])
def test_the_dual_moves_its_intercept_under_a_strong_penalty(loss, lam):
    X, y = np.random.default_rng(0).normal(size=(120, 3)), np.arange(120) < 58
    dual, default = (Trainer(loss, lam, solver=solver).fit(X, y) for solver in ("dual", "auto"))
    assert dual.converged_
    assert dual.objective_ == pytest.approx(default.objective_, rel=1e-4)


@each_layout
@pytest.mark.parametrize("seed", range(3))
def test_ramp_does_not_stall_in_the_dual(seed, layout):
    X, y = noisy(300, 10, flipped=0.15, seed=seed)
    model = Trainer("ramp", 1e-2, solver="dual", n_jobs=1).fit(layout(X), y)
    w, b = model.coef_[0], model.intercept_[0]
    assert (y * (X @ w + b) < -1).any()
    step = reference.concave_convex_step(X, y, w, b, model.lam)
    assert step.value >= (1 - 1e-4) * reference.attained(model, X, y)


@each_layout
@pytest.mark.parametrize(
    ("rows", "columns", "loss", "solver", "route"),
    [
        pytest.param(40_000, 10, "logistic", "auto", {"rows"}, id="samples"),
        pytest.param(40_000, 10, "ramp", "auto", {"rows"}, id="samples_and_working_sets"),
        pytest.param(7000, 60, "hinge", "auto", set(), id="working_sets"),
        pytest.param(3000, 150, "logistic", "auto", set(), id="full_preconditioner"),
        pytest.param(300, 2100, "smoothed_hinge", "auto", set(), id="diagonal_preconditioner"),
        pytest.param(300, 2100, "logistic", "auto", {"dual"}, id="dual_logistic"),
        pytest.param(300, 2100, "hinge", "dual", {"dual"}, id="dual_hinge"),
        pytest.param(300, 2100, "squared_hinge", "dual", {"dual"}, id="dual_squared_hinge"),
        pytest.param(300, 2100, "ramp", "dual", {"dual"}, id="dual_ramp"),
    ],
)
def test_the_bits_do_not_depend_on_the_threads(rows, columns, loss, solver, route, layout):
    X, y = noisy(rows, columns)
    X = layout(X)
    one, *others = (Trainer(loss, solver=solver, n_jobs=n).fit(X, y) for n in (1, 2, 8))
    assert {word for word in ("rows", "dual") if took(one, word)} == route
    for other in others:
        assert_same_bits(one, other)
        assert one.n_passes_ == other.n_passes_


@pytest.mark.parametrize(
    ("loss", "lam", "classes", "need"),
    [
        ("hinge", 0.0, 2, "lam > 0"),
        ("logistic", LAM, 2, "'hinge', 'squared_hinge' or 'ramp'"),
        ("smoothed_01", LAM, 2, "'hinge', 'squared_hinge' or 'ramp'"),
        ("hinge", LAM, 3, "two classes"),
        ("ramp", LAM, 3, "two classes"),
    ],
)
def test_the_dual_solver_names_what_it_needs(loss, lam, classes, need):
    X, _ = noisy(60)
    with pytest.raises(ValueError, match=f"{need}.*solver='auto'"):
        Trainer(loss, lam, solver="dual").fit(X, np.arange(60) % classes)


@pytest.mark.parametrize("loss", ["hinge", "logistic"])
def test_a_million_sparse_columns_fit(loss):
    X, y, weights = data("wide", "weights")
    narrow, columns = sparse.csr_array(X), 1_000_000
    stride = columns // X.shape[1]
    spread = sparse.csr_array(
        (narrow.data, stride * narrow.indices, narrow.indptr), shape=(len(y), columns)
    )
    model = Trainer(loss, LAM, n_jobs=1).fit(spread, y, weights)
    attained = reference.attained(model, spread, y, weights)
    assert attained == pytest.approx(optimum("wide", "weights", loss), rel=1e-4, abs=0)


@pytest.mark.parametrize(("scale", "lam"), [(1, 1e-6), (100, 1e-3)])
def test_a_diagonal_preconditioner_does_not_stop_short_on_an_interpolating_fit(scale, lam):
    X, y = noisy(60, 200)
    assert_optimal(Trainer("square", lam).fit(scale * X, y), scale * X, y)


@pytest.mark.parametrize("loss", ["hinge", "logistic"])
def test_wide_rows_of_very_unequal_norms_reach_the_optimum(loss):
    X, y = noisy(100, 2100)
    X *= abs(np.random.default_rng(0).standard_t(1, (100, 1)))
    assert_optimal(Trainer(loss).fit(X, y), X, y)


@may_collapse
@pytest.mark.parametrize("seed", range(8))
def test_outliers_where_the_curvature_jumps_do_not_end_a_fit_early(seed):
    rng = np.random.default_rng(seed)
    X, y = noisy(9000, 8, seed=seed)
    X *= abs(rng.standard_t(1, (9000, 1))) * 10 ** rng.uniform(-2, 4, 8)
    X *= rng.random(X.shape) < 0.1
    assert_optimal(Trainer("smoothed_hinge", 1e-2).fit(X, y), X, y)
