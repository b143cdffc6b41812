"""Whole fits end at a minimum, and report its value."""

import numpy as np
import pytest
from hypothesis import assume, example, given
from hypothesis import strategies as st
from quasisecant import _core, losses
from quasisecant._data import matrix
from quasisecant.dask import DaskTrainer
from quasisecant.losses._loss import compiled

from tests.properties import discards
from tests.properties.minima import assert_locally_lowest, assert_reaches_clarabels_minimum
from tests.properties.problems import BOUNDED, CONVEX, Problem, fitted, problems
from tests.support import conic, reference
from tests.support.checks import many_examples
from tests.support.clusters import cut


@many_examples
@given(problems(CONVEX, penalties=False))
@example(Problem("hinge", rows=300, offset=3.0, density=0.1, seed=18896))
@example(
    Problem("hinge", 2.0, 6, 2, scales=2, density=0.1, weights="counts", flipped=0.4, seed=941)
)
@example(
    Problem("hinge", 1e-4, 17, 1, 3, scales=2, density=0.5, dtype="int8", is_sparse=True, seed=886)
)
@example(
    Problem(
        "hinge",
        1e-4,
        30,
        17,
        scales=1,
        offset=100.0,
        density=0.1,
        is_sparse=True,
        weights="counts",
        flipped=0.0,
        seed=781,
    )
)
def test_a_convex_fit_reaches_clarabels_minimum_within_its_gap(problem):
    assert_reaches_clarabels_minimum(problem)


@many_examples
@given(problems(CONVEX), st.sampled_from([1e-4, 1e-3, 1e-2]))
def test_the_gap_of_a_loose_fit_is_a_bound_too(problem, tol):
    """At the default tolerance, a gap that is a few times too small would hardly show."""
    data = problem.data()
    loose, exact = (fitted(problem.trainer(tol=each), *data) for each in (tol, 1e-6))
    assert loose.objective_ - loose.dual_gap_ <= exact.objective_ * (1 + 1e-9) + 1e-13


@pytest.mark.parametrize("l1_ratio", [0, 0.01, 1])
def test_so_is_that_of_a_hinge_which_is_only_smoothed(l1_ratio):
    """Partitions keep no multipliers."""
    problem = Problem("hinge", rows=45_000, l1_ratio=l1_ratio)
    (X, y, _), exact = problem.data(), problem.trainer()
    loose = DaskTrainer(**exact.get_params() | {"tol": 1e-3}).fit(cut(X, 20_000), y)
    assert loose.objective_ - loose.dual_gap_ <= exact.fit(X, y).objective_


@many_examples
@given(problems(CONVEX).filter(lambda each: each.l1_ratio or each.factors or each.signs))
@example(Problem("hinge", columns=8, classes=5, l1_ratio=1.0))
@example(
    Problem("hinge", 1e-4, 130, 40, offset=3.0, density=0.1, flipped=0.4, l1_ratio=0.5, seed=76)
)
@example(
    Problem(
        "smoothed_hinge", 1e-3, 17, 2, scales=2, offset=100.0, density=0.5, factors=True, seed=151
    )
)
def test_so_does_one_with_an_elastic_net_factors_or_signs(problem):
    assert_reaches_clarabels_minimum(problem)


@many_examples
@given(problems([name for name in BOUNDED if not losses.get(name).jumps]))
@example(Problem("piecewise_sigmoid", rows=6, density=0.1, weights="counts", seed=979))
@example(
    Problem(
        "smoothed_01", 2.0, classes=5, offset=3.0, density=0.1, l1_ratio=1.0, factors=True, seed=104
    )
)
@example(
    Problem("ramp", 1e-3, 64, 17, density=0.1, dtype="int8", flipped=0.4, l1_ratio=1.0, seed=78075)
)
def test_no_short_step_lowers_a_bounded_fit(problem):
    assert_locally_lowest(problem, fitted(problem.trainer(), *problem.data()))


@many_examples
@given(problems(["piecewise_sigmoid"], classes=st.just(2), fit_intercept=st.just(False)))
@example(
    Problem(
        "piecewise_sigmoid",
        0.1,
        300,
        2,
        scales=1,
        offset=3.0,
        density=0.1,
        dtype="int8",
        fit_intercept=False,
        signs=True,
        seed=581,
    )
)
def test_a_model_of_zeros_leaves_a_concave_kink(problem):
    model = fitted(problem.trainer(), *problem.data())
    if not model.coef_.any():
        assert_locally_lowest(problem, model)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("l1_ratio", [0, 1])
def test_nearly_all_fits_converge_on_entries_in_the_hundreds(l1_ratio):
    shape = {"rows": 64, "columns": 8, "offset": 100.0, "scales": 1, "l1_ratio": l1_ratio}
    each = [Problem(loss, **shape, seed=seed) for loss in CONVEX + BOUNDED for seed in range(40)]
    discards.assert_rare([p.trainer().fit(*p.data()).converged_ for p in each])


def _joint(name, scores, shares):
    """Each row counts once for each class, at its share."""
    count = shares.shape[1]
    rows, labels = np.repeat(scores, count, axis=0), np.tile(np.arange(count), len(scores))
    if count == 2:
        return reference.objective(rows, 2 * labels - 1, np.ones(1), 0, name, 0, shares.ravel())
    kept = shares.ravel() > 0
    identity = np.eye(count), np.zeros(count)
    return reference.joint_objective(
        rows[kept], labels[kept], *identity, name, 0, shares.ravel()[kept]
    )


def _pairwise(name, scores, shares):
    differences = scores[:, 0, None] - scores[:, 0]
    pairs = np.outer(shares[:, 1], shares[:, 0])
    return np.sum(pairs * losses.get(name).value(differences)) / pairs.sum()


@pytest.mark.parametrize("head", ["two classes", "joint", "soft", "pairwise"])
@many_examples
@given(problem=problems([*CONVEX, *BOUNDED], penalties=False))
def test_the_subgradient_of_every_head_matches_differences(head, problem):
    X, y, weights = problem.data()
    rng, name = np.random.default_rng(problem.seed), "auc" if head == "pairwise" else problem.loss
    classes = {"joint": max(3, problem.classes), "soft": problem.classes}.get(head, 2)
    assume(classes == 2 or compiled(name).has_joint_margin)
    codes = (y % classes).astype(np.uint32)
    shares, labels = np.eye(classes)[codes], codes
    if head == "soft":
        shares = 0.6 * shares + 0.4 * rng.dirichlet(np.ones(classes), len(y))
        labels = codes, shares.ravel()
    weighted = shares if weights is None else shares * weights[:, None]
    rows = np.c_[conic.dense(X), np.ones(len(y))]
    unit = 1 / np.sqrt(rows.shape[1] * (np.mean(rows**2, axis=0) + 1))[:, None]
    model, step = unit * rng.standard_normal((2, len(unit), 1 if classes == 2 else classes))

    def expected(distance):
        at = model + distance * step
        loss = (_pairwise if head == "pairwise" else _joint)(name, rows @ at, weighted)
        return loss + problem.lam * np.sum(at[:-1] ** 2)

    data = matrix.buffers(matrix.checked(X)), labels, classes, weights
    loss = compiled(name).for_classes(classes)
    value, subgradient = _core.objective(data, loss, problem.lam, model.ravel(), 2)
    behind, here, ahead = map(expected, (-1e-7, 0, 1e-7))
    assert value == pytest.approx(here, rel=1e-9)
    # Across a kink the two differences part, and a subgradient lies between them.
    low, high = sorted([(here - behind) / 1e-7, (ahead - here) / 1e-7])
    assert low - 1e-6 * (1 + here) <= subgradient @ step.ravel() <= high + 1e-6 * (1 + here)
