"""`solver="quasisecant"` ends close to the default solver's objective, on data of any shape."""

import numpy as np
import pytest
from quasisecant import Trainer
from scipy import sparse
from sklearn.datasets import load_digits

from tests.support import datasets, reference
from tests.support.checks import assert_same_bits
from tests.support.routes import thresholds


def wide(classes=2, rows=60, columns=3000):
    rng, y = np.random.default_rng(0), np.arange(rows) % classes
    return rng.normal(size=(rows, columns)) + 0.3 * rng.normal(size=(classes, columns))[y], y


def digits():
    X, y = load_digits(return_X_y=True)
    return X[:900] / 16, y[:900]


SHAPES = {"tall": lambda: datasets.noisy(40_000, 20), "wide": wide, "many classes": digits}


@pytest.mark.parametrize("loss", ["ramp", "smoothed_01"])
@pytest.mark.parametrize("shape", SHAPES)
def test_its_own_steps_come_within_three_thousandths(shape, loss):
    """No other solver goes on from the end of a bounded loss's descent."""
    X, y = SHAPES[shape]()
    default, plain = (Trainer(loss, 0.01, solver=s).fit(X, y) for s in ("auto", "quasisecant"))
    assert plain.converged_
    assert plain.objective_ <= 1.003 * default.objective_


def test_the_loss_itself_is_minimised_on_all_rows_and_unsmoothed():
    X, y = datasets.noisy(40_000, 20)
    model = Trainer("ramp", 0.01, solver="quasisecant").fit(X, y)
    of_loss = [stage for stage in model.history_["stage"] if stage.startswith("ramp")]
    assert len(of_loss) > 1
    assert not any("rows" in stage or "smoothing" in stage for stage in of_loss)
    assert model.objective_ == pytest.approx(reference.attained(model, X, y), rel=1e-9)


@pytest.mark.parametrize("fit_intercept", [True, False])
@pytest.mark.parametrize("convert", [np.asarray, lambda X: sparse.csr_array(X * (X > 1.5))])
@pytest.mark.parametrize("classes", [2, 3])
def test_wide_rows_are_solved_in_their_span(classes, convert, fit_intercept):
    X, y = wide(classes)
    X[7], y[7] = X[1], y[1]
    weights = np.arange(60) % 5
    options = {"lam": 0.1, "fit_intercept": fit_intercept}
    with thresholds() as routes:
        plain = Trainer("ramp", solver="quasisecant", **options).fit(convert(X), y, weights)
    assert "row space" in routes
    assert (
        plain.objective_
        <= 1.003 * Trainer("ramp", **options).fit(convert(X), y, weights).objective_
    )


def test_wide_rows_give_the_same_bits_on_any_threads():
    X, y = wide(rows=130)
    assert_same_bits(*(Trainer(solver="quasisecant", n_jobs=n).fit(X, y) for n in (1, 3)))
