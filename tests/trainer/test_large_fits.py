"""What only large data takes: block preconditioners, multipliers, one path, and threads."""

import numpy as np
import pytest
from quasisecant import Trainer
from scipy import sparse

from tests.support import reference
from tests.support.checks import assert_same_bits, may_collapse
from tests.support.datasets import noisy, one_hot_table

pytestmark = may_collapse

# What a duality gap proves, as a multiple of `tol`.
PROVEN = 30


def stages(model):
    return " ".join(model.history_["stage"])


@pytest.mark.parametrize("fit_intercept", [True, False], ids=["intercept", "no_intercept"])
@pytest.mark.parametrize("lam", [1e-1, 1e-4])
@pytest.mark.parametrize("loss", ["logistic", "hinge"])
def test_a_table_reaches_the_minimum_that_the_dual_or_a_dense_hessian_finds(
    loss, lam, fit_intercept
):
    X, y = one_hot_table(6000)
    model = Trainer(loss, lam, fit_intercept=fit_intercept).fit(X, y)
    assert "dual" not in stages(model)
    solver = "dual" if loss == "hinge" else "auto"
    used = X[:, np.unique(X.indices)]
    other = Trainer(loss, lam, fit_intercept=fit_intercept, solver=solver).fit(used, y)
    assert model.objective_ == pytest.approx(other.objective_, rel=PROVEN * model.tol, abs=0)
    assert model.objective_ == pytest.approx(reference.attained(model, X, 2 * y - 1), rel=1e-9)


@pytest.mark.parametrize("lam", [1e-1, 1e-3, 1e-5])
@pytest.mark.parametrize("odds", [-1.0, -3.0], ids=["common", "rare"])
@pytest.mark.parametrize(("loss", "passes"), [("logistic", 30), ("hinge", 400), ("ramp", 300)])
def test_a_tall_table_takes_few_passes_at_any_penalty(loss, passes, odds, lam):
    model = Trainer(loss, lam).fit(*one_hot_table(50_000, odds=odds))
    assert model.converged_
    assert model.n_passes_ < passes


def test_a_table_of_several_classes_reaches_the_minimum_of_its_soft_labels():
    X, y = one_hot_table(25_000, classes=4)
    hard, soft = Trainer("logistic", 1e-5).fit(X, y), Trainer("logistic", 1e-5, tol=1e-8)
    soft.fit(X, soft_labels=np.eye(4)[y])
    assert hard.objective_ == pytest.approx(soft.objective_, rel=PROVEN * hard.tol, abs=0)
    assert hard.n_passes_ < 60


@pytest.mark.parametrize("loss", ["ramp", "smoothed_01"])
@pytest.mark.parametrize("odds", [-1.0, -3.0], ids=["common", "rare"])
def test_the_path_ends_as_low_as_the_papers_start(loss, odds):
    X, y = one_hot_table(50_000, odds=odds)
    path, papers = (Trainer(loss, 1e-5, init=init).fit(X, y) for init in ("auto", "hinge"))
    assert "hinge" not in stages(path)
    assert path.objective_ <= 1.003 * papers.objective_


@pytest.mark.parametrize("loss", ["ramp", "smoothed_01"])
def test_the_path_recovers_from_outliers_that_ruin_a_convex_fit(loss):
    X, y = noisy(45_000, 200, flipped=0)
    (X, y), clean = (X[:40_000], y[:40_000]), (X[40_000:], y[40_000:])
    X[::10] *= 20
    y[::10] *= -1
    model = Trainer(loss).fit(X, y)
    assert "hinge" not in stages(model)
    assert Trainer("logistic").fit(X, y).score(*clean) < 0.7
    assert model.score(*clean) > 0.95


@pytest.mark.parametrize("layout", [np.asarray, sparse.csr_array], ids=["dense", "csr"])
def test_many_classes_on_raw_pixels_reach_the_hard_margin(layout):
    rng, y = np.random.default_rng(0), np.arange(80) % 4
    X = np.clip(128 + 60 * rng.normal(size=(80, 600)) + 20 * rng.normal(size=(4, 600))[y], 0, 255)
    model, strong = (Trainer("hinge", lam).fit(layout(X), y) for lam in (1e-3, 10.0))
    # The strong penalty already separates the rows, so its model has no loss once it is stretched.
    W, b = 1.0001 * strong.coef_, 1.0001 * strong.intercept_
    assert model.converged_
    assert model.objective_ <= reference.joint_objective(X, y, W, b, "hinge", 1e-3)


@pytest.mark.parametrize("tol", [1e-3, 1e-4])
@pytest.mark.parametrize("absent", [False, True], ids=["all_classes", "a_class_without_weight"])
@pytest.mark.parametrize("loss", ["logistic", "hinge"])
def test_a_loose_gap_is_still_a_bound_where_classes_are_rare(loss, absent, tol):
    X, y = one_hot_table(3000, 700, odds=-1.5, classes=5)
    weights = np.where(y == 1, 0.0, 1.0) if absent else None
    loose, tight = (Trainer(loss, 1e-4, tol=each).fit(X, y, weights) for each in (tol, 1e-7))
    assert loose.converged_
    assert loose.objective_ - tight.objective_ <= PROVEN * tol * loose.objective_


@pytest.mark.parametrize("layout", [np.asarray, sparse.csr_array], ids=["dense", "csr"])
def test_repeated_rows_give_the_objective_of_their_counts(layout):
    rng = np.random.default_rng(0)
    X, y = rng.standard_normal((300, 20)), rng.integers(8, size=300)
    X[1::2] = X[::2]  # Equal rows of different classes must stay apart.
    drawn = rng.integers(300, size=60_000)
    repeated = Trainer("logistic", 1e-3).fit(layout(X[drawn]), y[drawn])
    counted = Trainer("logistic", 1e-3).fit(X, y, np.bincount(drawn))
    assert "rows" not in stages(repeated)
    assert repeated.objective_ == pytest.approx(counted.objective_, rel=PROVEN * 1e-6, abs=0)


def wide_sparse(classes):
    rng = np.random.default_rng(0)
    X = sparse.csr_array(sparse.random(4000, 30_000, 0.002, random_state=rng))
    return X, rng.integers(classes, size=4000)


def many_unknowns():
    rng = np.random.default_rng(0)
    return rng.standard_normal((1500, 300), dtype=np.float32), np.arange(1500) % 250


def labels():
    X, _ = noisy(2000, 10)
    return X, X[:, :7] + X[:, 3:] > 0


@pytest.mark.parametrize(
    ("loss", "data"),
    [
        pytest.param("ramp", lambda: one_hot_table(50_000), id="table"),
        pytest.param("smoothed_hinge", lambda: wide_sparse(2), id="bands"),
        pytest.param("logistic", lambda: one_hot_table(25_000, classes=4), id="bands_of_classes"),
        pytest.param("logistic", many_unknowns, id="tiles"),
        pytest.param("logistic", lambda: noisy(12_000, 400), id="tiles_of_a_hessian"),
        pytest.param("auc", lambda: noisy(70_000, 5), id="pairs"),
        pytest.param("ramp", labels, id="multilabel"),
    ],
)
def test_the_bits_are_the_same_on_one_thread_and_on_many(loss, data):
    X, y = data()
    one, *others = (Trainer(loss, tol=1e-4, n_jobs=n).fit(X, y) for n in (1, 3, 64))
    for other in others:
        assert_same_bits(other, one)
        assert other.n_passes_ == one.n_passes_
