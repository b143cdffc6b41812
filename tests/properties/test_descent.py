"""The quasisecant method descends at every step that it accepts, and never gives up too early."""

from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from quasisecant import minimize

from tests.properties.problems import BOUNDED, CONVEX, problems
from tests.support.checks import many_examples, may_collapse, seeds

each_form = pytest.mark.parametrize("solver", ["classic", "quasisecant"])


def kinked(seed, size, convex):
    """A maximum of planes, less another unless `convex`, in a bowl. It gives a subgradient too."""
    rng = np.random.default_rng(seed)
    planes, heights = rng.standard_normal((2, 6, size)), rng.standard_normal((2, 6))

    def function(x):
        up, down = (values := planes @ x + heights).argmax(axis=1)
        share = 0 if convex else 0.7
        value = values[0, up] - share * values[1, down] + 0.1 * x @ x
        return value, planes[0, up] - share * planes[1, down] + 0.2 * x

    return function


@each_form
@many_examples
@given(seed=seeds, size=st.integers(1, 6), convex=st.booleans(), far=st.sampled_from([1, 100]))
def test_minimize_descends_at_every_step_to_a_local_minimum(solver, seed, size, convex, far):
    function, rng = kinked(seed, size, convex), np.random.default_rng(seed)
    # The paper's method must end, but in a narrow valley that can take any number of steps.
    limit = {"maxiter": None} if solver == "classic" else {}
    start = far * rng.standard_normal(size)
    found = minimize(function, start, jac=True, solver=solver, return_all=True, **limit)
    values = [function(x)[0] for x in found.allvecs]
    assert all(after <= before + 1e-13 * (1 + abs(before)) for before, after in pairwise(values))
    assert found.success
    assert found.fun == values[-1]
    for step in 1e-4 * rng.standard_normal((30, size)):
        assert function(found.x + step)[0] >= found.fun - 1e-6 * (1 + abs(found.fun))


@may_collapse
@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@given(problems([*CONVEX, *(name for name in BOUNDED if name != "psi")], penalties=False))
def test_the_classic_solver_descends_at_every_step_of_a_fit(problem):
    model = problem.trainer(solver="classic", init="zero", max_iter=200).fit(*problem.data())
    values = model.history_["objective"]
    assert len(values) >= model.n_iter_ >= model.coef_.any()
    assert (np.diff(values) <= 1e-13 * values[:-1]).all()
    assert model.objective_ <= (1 + 1e-9) * values.min()
