"""Each route through the core, forced on small data, ends at the same minimum as any other."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from quasisecant import Trainer, losses

from tests.properties.minima import assert_locally_lowest, assert_reaches_clarabels_minimum
from tests.properties.problems import BOUNDED, CONVEX, Problem, fitted, problems
from tests.support import conic
from tests.support.routes import AS_IF_LARGE, thresholds

NO_DUAL = {"smooth_dual_epochs": 0, "kinked_dual_epochs": 0}
NO_HESSIAN = {"hessian_unknowns": 0}
NO_BLOCK = NO_HESSIAN | {"block_columns": 0}
# Merging the repeats of sparse rows would leave too few to sample.
TINY_SAMPLES = {
    "sample_rows": 8,
    "sample_rows_per_unknown": 0.7,
    "sample_entries_per_column": 0,
    "repeated_fraction": 2,
}

KINKED = {"loss": ["hinge", "ramp", "piecewise_sigmoid"]}
TWO, MANY = {"classes": [2]}, {"classes": [3, 5]}
TALL = {"rows": [130, 300], "columns": [2, 3, 8]}
DENSE = {"density": [1.0], "is_sparse": [False]}
SPARSE = {"density": [0.1], "is_sparse": [True], "columns": [17, 40], "rows": [64, 130, 300]}
L1 = {"l1_ratio": [1.0, 0.5]}
# Without a Hessian, no certificate is tight on columns in the hundreds.
SCALED = {"scales": [0], "offset": [0.0, 3.0]}

# For each route: the thresholds that force it, and what a problem must be like to take it.
ROUTES = {
    "samples": (AS_IF_LARGE | TINY_SAMPLES, TALL),
    "hessian": ({}, TALL),
    "block": (NO_HESSIAN | NO_DUAL, TALL | SCALED | DENSE | {"lam": [1e-2, 1e-3]}),
    "block, with a border": (
        NO_HESSIAN | NO_DUAL | {"block_columns": 4},
        SPARSE | SCALED | {"lam": [1e-3, 1e-4]},
    ),
    "diagonal": (NO_BLOCK | NO_DUAL | {"kronecker_columns": 0}, SCALED),
    "kronecker": (NO_BLOCK | {"preconditioner_passes": 1e9}, MANY | DENSE | SCALED),
    "dual": (NO_BLOCK, TWO | SCALED | {"loss": ["hinge", "squared_hinge", "logistic", "ramp"]}),
    "joint dual": (
        NO_BLOCK | {"joint_dual_rows_per_column": 1e9},
        MANY | SPARSE | SCALED | {"loss": ["hinge", "logistic", "ramp", "smoothed_01"]},
    ),
    "smoothing": ({}, KINKED | TWO | TALL),
    "working sets": (
        {"working_set_entries": 0},
        KINKED | TWO | TALL | DENSE | {"lam": [1e-2, 1e-3]},
    ),
    "multipliers": (NO_DUAL | {"preconditioner_passes": 0}, KINKED | SCALED),
    "multipliers, without cached scores": ({"cached_scores": 0}, KINKED | MANY | TALL),
    "single precision": ({}, MANY | DENSE | {"dtype": ["float32"], "fit_intercept": [True]}),
    "merged repeats": (
        {"small_pass": 0, "repeated_fraction": 0},
        MANY | TALL | {"dtype": ["int8"]},
    ),
    "rotation": ({"rotation_condition": 1.01}, TALL | DENSE | {"scales": [0], "lam": [1e-2, 1e-4]}),
    "without extremes": ({"extreme_distance": 1.5}, TALL | DENSE | {"offset": [0.0]}),
    "copied columns": ({"copied_fraction_of_tall": 1, "copied_fraction_of_wide": 1}, L1 | TALL),
    "multipliers, on all columns": (
        {"copied_fraction_of_tall": -1, "copied_fraction_of_wide": -1},
        L1 | KINKED,
    ),
}
CONTINUOUS = [name for name in BOUNDED if not losses.get(name).jumps]


def hold(route, candidates, check):
    """Run `check` on problems with those of these losses that the route takes."""
    moved, choices = ROUTES[route]
    names, taken = [name for name in candidates if name in choices.get("loss", candidates)], []
    fixed = {key: st.sampled_from(values) for key, values in choices.items() if key != "loss"}

    @settings(max_examples=30)
    @given(problems(names, penalties=False, **fixed))
    def forced(problem):
        with thresholds(**moved) as routes:
            check(problem)
        taken.append(route.partition(",")[0] in routes)

    forced()
    assert sum(taken) >= len(taken) / 3, "the thresholds no longer force this route"


@pytest.mark.hypothesis
@pytest.mark.parametrize("route", ROUTES)
def test_a_convex_fit_reaches_clarabels_minimum_on_every_route(route):
    hold(route, CONVEX, assert_reaches_clarabels_minimum)


@pytest.mark.parametrize("weights", [None, "counts", "uneven"])
@pytest.mark.parametrize("classes", [2, 3, 5])
@pytest.mark.parametrize("route", ["block, with a border", "diagonal", "joint dual"])
def test_hinge_converges_on_separable_rows_off_centre_without_a_hessian(route, classes, weights):
    """Only the penalty is curved in most directions, which no cheap preconditioner shows."""
    entries = {"offset": 3.0, "density": 0.1, "is_sparse": True}
    problem = Problem("hinge", 1e-4, 64, 40, classes, weights=weights, seed=22, **entries)
    with thresholds(**ROUTES[route][0]):
        model = problem.trainer().fit(*problem.data())
    assert model.converged_
    assert model.objective_ == pytest.approx(conic.minimum(model, *problem.data()), rel=1e-4)


@pytest.mark.hypothesis
@pytest.mark.parametrize("route", ROUTES)
def test_no_short_step_lowers_a_bounded_fit_on_any_route(route):
    def check(problem):
        assert_locally_lowest(problem, fitted(problem.trainer(), *problem.data()))

    hold(route, CONTINUOUS, check)


@given(st.just(Problem("hinge", 1e-4, 6, 1, 5, offset=100.0, dtype="float32", seed=1364599)))
def test_a_gap_in_single_precision_allows_for_the_rounding_of_large_scores(problem):
    assert_reaches_clarabels_minimum(problem)


SADDLES = {
    "dual": Problem(
        "ramp", 0.1, 300, 2, 2, offset=3.0, density=0.1, weights="counts", flipped=0.0, seed=415
    ),
    "smoothing": Problem(
        "ramp", 0.1, 130, 2, density=0.5, weights="uneven", flipped=0.4, seed=5680
    ),
    "multipliers": Problem(
        "piecewise_sigmoid", 0.01, 30, 40, density=0.1, dtype="int8", fit_intercept=False, seed=254
    ),
}


@pytest.mark.filterwarnings("ignore:On its training rows")
@pytest.mark.parametrize(("route", "problem"), SADDLES.items())
def test_a_fit_does_not_end_where_rows_balance_on_a_concave_kink(route, problem):
    with thresholds(**ROUTES[route][0]):
        assert_locally_lowest(problem, problem.trainer().fit(*problem.data()))


@pytest.mark.filterwarnings("ignore:On its training rows")
def test_an_estimated_end_of_many_classes_has_equal_rows_on_their_kink():
    entries = {"scales": 1, "density": 0.1, "dtype": "int8"}
    problem = Problem("ramp", 0.01, 130, 3, 3, flipped=0.4, seed=119, **entries)
    with thresholds(**ROUTES["merged repeats"][0]):
        assert_locally_lowest(problem, problem.trainer().fit(*problem.data()))


def test_a_threshold_that_does_not_exist_is_refused():
    with thresholds(sample_size=1), pytest.raises(ValueError, match="unknown field `sample_size`"):
        Trainer().fit(*Problem().data())
