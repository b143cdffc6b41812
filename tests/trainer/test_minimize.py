"""`minimize` solves the standard nonsmooth problems and keeps SciPy's conventions."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from quasisecant import minimize
from scipy import optimize

from benchmarks.nonsmooth.haarala import haarala
from benchmarks.nonsmooth.problems import PROBLEMS, SOLVERS, maxl

each_problem = pytest.mark.parametrize("problem", PROBLEMS, ids=lambda problem: problem.name)
each_form = pytest.mark.parametrize("solver", SOLVERS)

TARGET = np.array([1.5, -2.25, 3.1])
START = (0, 0, 0)


def distance(x, target=TARGET):
    return abs(x - target).sum(), np.sign(x - target)


@each_problem
def test_each_problem_has_its_published_start_and_a_true_gradient(problem):
    assert problem.evaluate(problem.x0)[0] == pytest.approx(problem.initial, rel=1e-7)
    for x in np.random.default_rng(0).standard_normal((10, np.size(problem.x0))):
        differences = optimize.approx_fprime(x, lambda x: problem.evaluate(x)[0])
        assert_allclose(problem.evaluate(x)[1], differences, atol=1e-4 * abs(differences).max())


@each_problem
def test_the_defaults_reach_the_known_optimum(problem):
    result = minimize(problem.evaluate, problem.x0, jac=True)
    assert problem.error(result.fun) <= 1e-5
    assert result.fun == problem.evaluate(result.x)[0]
    assert result.success


@pytest.mark.parametrize("problem", PROBLEMS[:13], ids=lambda problem: problem.name)
def test_the_classic_form_solves_the_small_and_well_conditioned_problems(problem):
    result = minimize(problem.evaluate, problem.x0, jac=True, solver="classic")
    assert problem.error(result.fun) <= 1e-4


def test_thousands_of_unknowns_are_solved_in_limited_memory():
    curvature = np.linspace(1, 100, 3000)
    result = minimize(lambda x: (curvature @ x**2, 2 * curvature * x), np.ones(3000), jac=True)
    assert result.fun <= 1e-6


@each_form
def test_a_separate_jac_gets_the_args_and_calls_are_counted(solver):
    points = []

    def fun(x, target):
        points.append(x)
        return distance(x, target)[0]

    x0 = np.zeros(3)
    result = minimize(fun, x0, (-TARGET,), jac=lambda x, t: distance(x, t)[1], solver=solver)
    assert isinstance(result, optimize.OptimizeResult)
    assert_allclose(result.x, -TARGET, atol=1e-5)
    assert (result.success, result.status, result.nfev) == (True, 0, len(points))
    assert_array_equal([x0, points[0]], 0, "the start and the arrays handed out stay as they were")


def test_it_serves_as_a_scipy_method():
    options = {"solver": "classic", "maxiter": 500}
    result = optimize.minimize(
        distance, START, jac=True, method=minimize, tol=1e-9, options=options
    )
    assert_allclose(result.x, TARGET, atol=1e-5)


@pytest.mark.parametrize(
    ("keyword", "value"), [("bounds", [(0, 1)] * 3), ("constraints", {"type": "eq", "fun": sum})]
)
def test_bounds_and_constraints_are_refused(keyword, value):
    with pytest.raises(ValueError, match=keyword):
        optimize.minimize(distance, START, jac=True, method=minimize, **{keyword: value})


@each_form
def test_the_callback_sees_each_step_descend(solver):
    points = []
    result = minimize(distance, START, jac=True, solver=solver, callback=lambda x: points.append(x))
    assert len(points) == result.nit
    assert np.all(np.diff([distance(x)[0] for x in points]) <= 0)


def test_a_callback_can_take_a_result_and_stop_the_search():
    def stop(intermediate_result):
        assert intermediate_result.fun == distance(intermediate_result.x)[0]
        raise StopIteration

    result = minimize(distance, START, jac=True, callback=stop)
    assert (result.nit, result.success) == (1, False)
    assert result.fun < distance(START)[0]


@each_form
def test_reaching_maxiter_is_not_a_success(solver):
    result = minimize(optimize.rosen, [-1.2, 1], jac=optimize.rosen_der, solver=solver, maxiter=3)
    assert (result.nit, result.success) == (3, False)
    assert result.status != 0


@each_form
def test_a_start_at_the_minimum_stays_there(solver):
    result = minimize(distance, TARGET, jac=True, solver=solver)
    assert_array_equal(result.x, TARGET)
    assert result.success


@each_form
@pytest.mark.parametrize("wild", [np.nan, np.inf])
def test_probes_that_are_not_finite_are_rejected(solver, wild):
    def fenced(x):
        return distance(x) if abs(x - TARGET).max() < 0.1 else (wild, np.full(3, wild))

    result = minimize(fenced, TARGET + np.array([0.05, -0.02, 0.01]), jac=True, solver=solver)
    assert_allclose(result.x, TARGET, atol=1e-5)


@pytest.mark.parametrize("error", [KeyError("mine"), KeyboardInterrupt()], ids=repr)
def test_an_exception_in_the_function_propagates_unchanged(error):
    def failing(x):
        if x.any():
            raise error
        return distance(x)

    with pytest.raises(type(error)) as caught:
        minimize(failing, START, jac=True)
    assert caught.value is error


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"jac": None}, "jac"),
        ({"jac": "2-point"}, "jac"),
        ({"solver": "clasic"}, "classic"),
        ({"tol": -1.0}, "tol"),
        ({"x0": [0, np.nan, 0]}, "x0|finite|NaN"),
        ({"fun": lambda x: (np.nan, x)}, "finite|NaN"),
        ({"fun": lambda x: (1.0, np.ones(7))}, "7"),
    ],
)
def test_bad_arguments_are_refused_with_the_cause(change, cause):
    with pytest.raises(ValueError, match=cause):
        minimize(**{"fun": distance, "x0": START, "jac": True} | change)


@pytest.mark.parametrize("solver", ["quasisecant", "classic"])
def test_a_function_without_a_lower_bound_is_no_success(solver):
    result = minimize(lambda x: (sum(x.tolist()), np.ones(2)), [0, 0], jac=True, solver=solver)
    assert not result.success
    assert result.status == 2


@each_form
@pytest.mark.parametrize("far", [1e8, 1e14, 1e17])
def test_a_far_start_moves_or_is_no_success(solver, far):
    result = minimize(distance, [2 * far, 3 * far], (far,), jac=True, solver=solver)
    assert result.fun <= 1e-3 * far or (solver == "classic" and not result.success)


@each_form
def test_a_wrong_subgradient_is_named(solver):
    result = minimize(lambda x: (x @ x, -2 * x), np.ones(2), jac=True, solver=solver)
    assert (result.success, result.status) == (False, 3)
    assert "jac" in result.message


def through_scipy(**keywords):
    return optimize.minimize(distance, START, jac=True, method=minimize, **keywords)


def test_disp_prints_a_summary_and_warns_of_a_failure(capsys):
    assert through_scipy(options={"disp": False, "maxiter": None}).success
    assert not capsys.readouterr().out
    result = through_scipy(options={"disp": True, "maxiter": 1e3})
    assert f"Iterations: {result.nit}\n" in capsys.readouterr().out
    with pytest.warns(optimize.OptimizeWarning, match="raise maxiter"):
        assert through_scipy(options={"disp": True, "maxiter": 1}).status == 1


def test_return_all_lists_the_start_and_each_step():
    points = []
    result = through_scipy(options={"return_all": True}, callback=lambda x: points.append(x))
    assert_array_equal(result.allvecs, [START, *points])


def test_options_that_are_not_used_get_scipys_warnings():
    with pytest.warns(optimize.OptimizeWarning, match="Unknown solver options: gtol, eps"):
        assert through_scipy(options={"gtol": 1e-3, "eps": 1e-8}).success
    with pytest.warns(RuntimeWarning, match=r"does not use Hessian information \(hess\)"):
        assert through_scipy(hess=lambda x: np.eye(3)).success


@pytest.mark.parametrize("problem", haarala(7), ids=lambda problem: problem.name)
def test_each_large_problem_has_a_true_gradient(problem):
    for x in np.random.default_rng(0).standard_normal((10, 7)):
        differences = optimize.approx_fprime(x, lambda x: problem.evaluate(x)[0])
        assert_allclose(problem.evaluate(x)[1], differences, atol=1e-4 * abs(differences).max())


@pytest.mark.parametrize("problem", haarala(300), ids=lambda problem: problem.name)
def test_the_defaults_solve_each_large_problem(problem):
    result = minimize(problem.evaluate, problem.x0, jac=True)
    assert problem.error(result.fun) <= 1e-4
    assert result.success


@pytest.mark.parametrize("n", [30, 100, 300, 1000, 1500, 1501, 3000, 10_000])
def test_a_chain_of_any_length_takes_few_steps(n):
    chained = next(problem for problem in haarala(n) if problem.name == "Chained CB3 I")
    result = minimize(chained.evaluate, chained.x0, jac=True, maxiter=150)
    assert chained.error(result.fun) <= 1e-4


@pytest.mark.parametrize("n", [60, 300, 1000])
def test_a_start_where_every_piece_ties_is_left(n):
    assert minimize(maxl, np.ones(n), jac=True).fun <= 1e-8


@pytest.mark.parametrize("n", [64, 130])
def test_badly_scaled_absolute_deviations_reach_the_linear_programs_minimum(n):
    rng = np.random.default_rng(n)
    A = rng.normal(size=(5 * n, n)) * np.logspace(-2, 2, n)
    b = rng.laplace(size=5 * n) + A @ (rng.normal(size=n) / np.logspace(-2, 2, n))
    found = minimize(
        lambda x: (abs(A @ x - b).sum(), np.sign(A @ x - b) @ A), np.zeros(n), jac=True
    )
    dual = optimize.linprog(-b, A_eq=A.T, b_eq=np.zeros(n), bounds=(-1, 1))
    assert found.success
    assert found.fun == pytest.approx(-dual.fun, rel=1e-7)


@pytest.mark.parametrize("n", [20, 80])
def test_a_steep_exact_penalty_is_not_taken_for_a_minimum(n):
    centre = np.random.default_rng(n).normal(size=n)

    def penalised(x):
        return (x - centre) @ (x - centre) / 2 - 1e4 * x[x < 0].sum(), x - centre - 1e4 * (x < 0)

    least = np.square(np.minimum(centre, 0)).sum() / 2
    assert minimize(penalised, np.ones(n), jac=True).fun == pytest.approx(least, rel=2e-4)
