"""The search over starts that `init="auto"` makes for a non-convex loss."""

import numpy as np
import pytest
from quasisecant import Trainer, losses
from quasisecant.dask import DaskTrainer
from scipy import sparse
from sklearn.datasets import make_blobs
from sklearn.exceptions import ConvergenceWarning

from benchmarks.breakdown.problems import Case
from benchmarks.datasets import noise
from benchmarks.datasets.tables import Split, long_servedio
from tests.support import datasets, reference
from tests.support.checks import assert_same_bits, may_collapse
from tests.support.clusters import cut
from tests.support.routes import thresholds


def with_outliers(rows, seed, *, flipped=0.0):
    """Training rows of which 10% are flipped and scaled by 20, and then as many unspoiled rows."""
    X, y = datasets.noisy(2 * rows, flipped=flipped, seed=seed)
    X[:rows:10] *= 20
    y[:rows:10] *= -1
    return X[:rows], y[:rows], X[rows:], y[rows:]


@may_collapse
@pytest.mark.parametrize("loss", reference.NONCONVEX)
@pytest.mark.parametrize("lam", [1e-1, 1e-3])
@pytest.mark.parametrize("seed", range(3))
def test_the_search_never_ends_above_the_hinge_start(loss, lam, seed):
    for X, y in datasets.noisy(flipped=0.2, seed=seed), with_outliers(150, seed, flipped=0.1)[:2]:
        searched, plain = (Trainer(loss, lam, init=init).fit(X, y) for init in ("auto", "hinge"))
        attained = reference.attained(searched, X, y)
        assert attained <= reference.attained(plain, X, y) * (1 + 1e-12)
        assert searched.objective_ == pytest.approx(attained, rel=1e-9)


@may_collapse
@pytest.mark.parametrize("loss", ["ramp", "smoothed_01"])
def test_the_search_never_ends_above_the_hinge_start_with_three_classes(loss):
    X, y, _, _ = with_outliers(200, 0, flipped=0.1)
    y[X[:, 0] > 0.7] = 2
    searched, plain = (Trainer(loss, init=init).fit(X, y) for init in ("auto", "hinge"))
    assert searched.objective_ <= plain.objective_ * (1 + 1e-12)


@may_collapse
@pytest.mark.parametrize("loss", ["ramp", "smoothed_01"])
@pytest.mark.parametrize(("rows", "seed"), [(500, 0), (500, 1), (500, 2), (50_000, 3)])
def test_the_search_recovers_from_outliers_that_ruin_the_hinge_fit(loss, rows, seed):
    X, y, *clean = with_outliers(rows, seed)
    assert Trainer("hinge").fit(X, y).score(*clean) < 0.7
    assert Trainer(loss).fit(X, y).score(*clean) > 0.95


@pytest.mark.parametrize("loss", ["ramp", "smoothed_01"])
@pytest.mark.parametrize("flipped", [0.1, 0.3])
@pytest.mark.parametrize("seed", range(4))
def test_the_search_solves_the_problem_that_defeats_convex_losses(loss, flipped, seed):
    rng = np.random.default_rng(seed)
    data = noise.uniform(Split(*long_servedio(4000, rng), *long_servedio(4000, rng)), rng, flipped)
    assert Trainer("hinge", 1e-3).fit(data.X, data.y).score(data.X_test, data.y_test) < 0.8
    assert Trainer(loss, 1e-3).fit(data.X, data.y).score(data.X_test, data.y_test) >= 0.99


@may_collapse
@pytest.mark.parametrize("loss", ["ramp", "smoothed_01"])
def test_rows_that_sit_on_the_column_medians_do_no_harm(loss):
    X, y = datasets.noisy()
    X[:120] = 0
    searched, plain = (Trainer(loss, init=init).fit(X, y) for init in ("auto", "hinge"))
    assert searched.objective_ <= plain.objective_ * (1 + 1e-12)


@pytest.mark.parametrize("loss", ["ramp", "smoothed_01"])
@pytest.mark.parametrize("rows", [300, 50_000])
def test_the_search_gives_the_same_bits_on_every_run_and_thread_count(loss, rows):
    X, y, _, _ = with_outliers(rows, 0, flipped=0.1)
    first, *others = (Trainer(loss, n_jobs=n).fit(X, y) for n in (1, 1, 3))
    for other in others:
        assert_same_bits(first, other)
        np.testing.assert_array_equal(first.history_["objective"], other.history_["objective"])


@may_collapse
@pytest.mark.parametrize("classes", [2, 5])
def test_a_warm_start_does_not_stay_in_the_constant_classifier(classes):
    X, y = make_blobs([200, *[40] * (classes - 1)], 5, random_state=0)
    model = Trainer(lam=1e4, warm_start=True).fit(X, y)
    assert len(set(model.predict(X))) == 1
    assert model.set_params(lam=1e-3).fit(X, y).score(X, y) > 0.95


def test_a_start_that_cannot_move_is_refused():
    X, y = make_blobs(100, centers=5, random_state=0)
    with pytest.raises(ValueError, match="use init='auto'"):
        Trainer(losses.Ramp(s=-1), init="zero").fit(X, y)


def test_a_search_that_runs_out_of_iterations_has_not_converged():
    X, y = datasets.noisy(400, 10)
    with pytest.warns(ConvergenceWarning):
        Trainer(max_iter=Trainer(init="hinge").fit(X, y).n_iter_ + 1).fit(X, y)


@pytest.mark.parametrize("seed", range(3))
def test_the_search_for_auc_never_ends_above_the_hinge_start(seed):
    X, y, _, _ = with_outliers(100, seed, flipped=0.1)
    searched, plain = (Trainer("auc", 1e-5, init=init).fit(X, y) for init in ("auto", "hinge"))
    assert searched.objective_ <= plain.objective_ * (1 + 1e-12)


@pytest.mark.parametrize("loss", ["ramp", "smoothed_01"])
@pytest.mark.parametrize("l1_ratio", [0, 0.5])
def test_a_cluster_does_not_drag_a_fit_over_partitions(loss, l1_ratio):
    (X, y, *test), _ = Case(rows=60_000).split()
    model = DaskTrainer(loss, 0.01, l1_ratio=l1_ratio).fit(cut(X, 20_000, 20_000), y)
    assert model.n_rounds_ > 3
    assert model.score(*test) > 0.96


def test_a_repeated_text_does_not_drag_a_fit_on_a_large_vocabulary():
    rng, rows, words = np.random.default_rng(0), 24_000, 5000
    y = rng.integers(2, size=rows)
    # Each text has ten rare words, and four of the ten that its class favours.
    columns = np.c_[
        rng.integers(20, words, (rows, 10)), rng.integers(10, size=(rows, 4)) + 10 * y[:, None]
    ]
    X = sparse.csr_array((np.ones(columns.size), (np.arange(rows).repeat(14), columns.ravel())))
    wrong = sparse.csr_array(np.tile(np.repeat([3.0, -3.0, 0.0], [10, 10, words - 20]), (2500, 1)))
    spoiled = sparse.vstack([X[:20_000], wrong], "csr"), np.r_[y[:20_000], np.ones(2500, int)]
    papers = Trainer("ramp", 0.01, init="hinge", tol=1e-7)
    assert papers.fit(*spoiled).score(X[20_000:], y[20_000:]) < 0.95
    with thresholds() as routes:
        assert Trainer("ramp", 0.01).fit(*spoiled).score(X[20_000:], y[20_000:]) > 0.99
    assert "elemental start" in routes


@pytest.mark.parametrize("seed", range(6))
def test_a_cluster_among_the_numbers_of_a_table_with_many_levels_does_not_drag_a_fit(seed):
    rng, rows, wrong = np.random.default_rng(seed), 100_000, 12_000
    codes = [rng.zipf(1.3, rows) % count for count in (10, 30, 100, 2000)]
    levels = sparse.hstack([sparse.csr_array((np.ones(rows), (np.arange(rows), c))) for c in codes])
    numbers = rng.normal(size=(rows, 4))
    of_levels = levels @ rng.normal(0, 0.7, levels.shape[1])
    y = 2 * numbers.sum(axis=1) + of_levels + rng.logistic(size=rows) > 0
    numbers[:wrong], y[:wrong] = 2 + 0.3 * numbers[:wrong], False
    X = sparse.hstack([sparse.csr_array(numbers), levels], "csr")
    assert Trainer().fit(X[:80_000], y[:80_000]).score(X[80_000:], y[80_000:]) > 0.85


def test_clean_large_data_pays_for_no_elemental_start():
    with thresholds() as routes:
        Trainer().fit(*datasets.noisy(40_000, 200))
    assert "elemental start" not in routes


@may_collapse
def test_a_warm_start_above_the_best_constant_is_left():
    X, y = make_blobs(600, 5, centers=6, random_state=0)
    model = Trainer(losses.Ramp(s=-1), lam=1e-3, warm_start=True).fit(X, y)
    model.coef_ *= 0
    model.intercept_ *= 0
    assert model.set_params(lam=1e4).fit(X, y).objective_ <= 2 * 5 / 6


@pytest.mark.parametrize("loss", ["ramp", "smoothed_01"])
@pytest.mark.parametrize("stuck_at", [-30, -999])
@pytest.mark.parametrize("rows", [2000, 50_000])
def test_a_sensor_that_is_stuck_on_some_rows_of_each_class_keeps_its_weight(loss, stuck_at, rows):
    rng = np.random.default_rng(2)
    y = rng.integers(2, size=rows)
    X = rng.normal(size=(rows, 5)) + np.outer(2 * y - 1, [1.7, 0.8, 0, 0, 0])
    works = np.arange(rows) >= rows / 20
    X[~works, 0] = stuck_at
    assert Trainer(loss, 0.01).fit(X, y).score(X[works], y[works]) > 0.95


@pytest.mark.parametrize("l1_ratio", [0, 1])
@pytest.mark.parametrize("negligible", [0, 1200])
@pytest.mark.parametrize("seed", range(5))
def test_a_cluster_along_the_one_useful_column_does_not_drag(l1_ratio, negligible, seed):
    rng, rows = np.random.default_rng(seed), 600 + negligible
    y = rng.integers(2, size=rows)
    X = rng.normal(size=(rows, 5)) + np.outer(2 * y - 1, [2, 0, 0, 0, 0])
    X[510:], y[510:] = 0.1 * X[510:] + [30, 0, 0, 0, 0], 0
    weights = np.where(np.arange(rows) < 600, 1, 1e-9)
    model = Trainer("ramp", 0.03, l1_ratio=l1_ratio).fit(X, y, weights)
    assert model.score(X[:510], y[:510]) > 0.95


@pytest.mark.parametrize("loss", ["hinge", "ramp", "smoothed_01"])
@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize("factor", [1e14, 1e200])
def test_an_absurd_warm_start_is_dropped(loss, classes, factor):
    X, y = make_blobs(90, 3, centers=classes, cluster_std=4, random_state=0)
    model = Trainer(loss, 0.01, warm_start=True).fit(X, y)
    expected = model.objective_
    model.coef_ *= factor
    assert model.fit(X, y).objective_ == expected
