"""What must not matter to a fit. A bounded loss has many minima, so it answers only for threads."""

import dask.array as da
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from quasisecant.dask import DaskTrainer
from scipy import sparse

from tests.properties.problems import (
    BOUNDED,
    CONVEX,
    Problem,
    assert_same_minimum,
    fitted,
    problems,
)
from tests.support import conic
from tests.support.checks import assert_same_bits, may_collapse, seeds

# Enough rows for passes in several tasks, and for partitions that stay apart.
LARGE = {"rows": st.just(45_000), "columns": st.sampled_from([2, 5]), "classes": st.just(2)}


def weights_of(model):
    return model.coef_, model.intercept_


@given(problems([*CONVEX, *BOUNDED]) | problems([*CONVEX, *BOUNDED], **LARGE), st.integers(2, 9))
def test_threads_change_no_bit(problem, threads):
    data = problem.data()
    assert_same_bits(*(fitted(problem.trainer(n_jobs=count), *data) for count in (1, threads)))


@pytest.mark.parametrize("is_sparse", [False, True])
@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@may_collapse
@settings(max_examples=2)
@given(seed=seeds)
def test_nor_do_they_in_the_bands_and_tiles_of_a_large_model(is_sparse, seed):
    shape = {"rows": 1500, "columns": 1500, "classes": 50}
    problem = Problem(lam=1e-3, **shape, density=0.3, is_sparse=is_sparse, seed=seed)
    data = problem.data()
    assert_same_bits(*(problem.trainer(n_jobs=n, max_iter=3).fit(*data) for n in (1, 40)))


@given(problems(CONVEX))
def test_dense_and_sparse_rows_have_one_minimum(problem):
    X, y, weights = problem.data()
    other = X.toarray() if problem.is_sparse else sparse.csc_array(X)
    ours, theirs = (fitted(problem.trainer(), each, y, weights) for each in (X, other))
    assert_same_minimum(ours, weights_of(theirs), X, y, weights)


@given(problems(CONVEX, weights=st.just("counts")))
def test_a_weight_counts_as_repeated_rows(problem):
    X, y, weights = problem.data()
    rows = np.repeat(np.arange(len(y)), weights.astype(int))
    repeated = fitted(problem.trainer(), X[rows], y[rows])
    assert_same_minimum(
        fitted(problem.trainer(), X, y, weights), weights_of(repeated), X, y, weights
    )


@given(problems(CONVEX, signs=st.just(False)), seeds)
def test_the_names_of_the_classes_do_not_matter(problem, seed):
    X, y, weights = problem.data()
    order = np.random.default_rng(seed).permutation(problem.classes)
    renamed = fitted(problem.trainer(), X, np.array([*"abcde"])[order[y]], weights)
    back = (
        each[order] if problem.classes > 2 else each * (order[1] - order[0])
        for each in weights_of(renamed)
    )
    assert_same_minimum(fitted(problem.trainer(), X, y, weights), back, X, y, weights)


@given(problems(CONVEX), seeds)
def test_the_order_of_the_columns_does_not_matter(problem, seed):
    X, y, weights = problem.data()
    order, shuffled = np.random.default_rng(seed).permutation(problem.columns), problem.trainer()
    for name in "penalty_factor", "signs":
        if (values := getattr(shuffled, name)) is not None:
            setattr(shuffled, name, values[order])
    fitted(shuffled, X[:, order], y, weights)
    back = shuffled.coef_[:, np.argsort(order)], shuffled.intercept_
    assert_same_minimum(fitted(problem.trainer(), X, y, weights), back, X, y, weights)


@given(problems(CONVEX, **LARGE), st.lists(st.integers(0, 45_000), max_size=4))
def test_dasks_partitions_do_not_matter(problem, cuts):
    X, y, weights = problem.data()
    lengths = tuple(np.diff([0, *sorted(cuts), len(y)]).tolist())
    lazy = da.from_array(conic.dense(X), (lengths, -1))
    lazy = lazy.map_blocks(sparse.csr_array) if problem.is_sparse else lazy
    local = fitted(problem.trainer(), X, y, weights)
    spread = fitted(DaskTrainer(**local.get_params()), lazy, y, weights)
    assert spread.n_rounds_ >= 3
    assert_same_minimum(local, weights_of(spread), X, y, weights)
