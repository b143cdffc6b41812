"""Whole training problems, for Hypothesis to draw."""

import warnings
from dataclasses import dataclass

import numpy as np
from hypothesis import strategies as st
from quasisecant import Trainer
from scipy import sparse

from tests.properties.discards import keep_if
from tests.support import conic, reference
from tests.support.checks import seeds

CONVEX, BOUNDED = reference.CONVEX, reference.NONCONVEX


@dataclass(frozen=True)
class Problem:
    """A recipe, so that a failure prints as a few numbers that can be pinned with `@example`."""

    loss: str = "logistic"
    lam: float = 1e-2
    rows: int = 30
    columns: int = 3
    classes: int = 2
    scales: int = 0
    """The columns' sizes lie within this many powers of ten of 1."""
    offset: float = 0.0
    density: float = 1.0
    dtype: str = "float64"
    is_sparse: bool = False
    weights: str | None = None
    flipped: float = 0.1
    fit_intercept: bool = True
    l1_ratio: float = 0.0
    factors: bool = False
    signs: bool = False
    seed: int = 0

    def data(self):
        """X, labels from 0, and weights. Every class has a row of positive weight."""
        rng = np.random.default_rng(self.seed)
        shape = self.rows, self.columns
        X = rng.standard_normal(shape) * (rng.random(shape) < self.density)
        y = (X @ rng.standard_normal((self.columns, self.classes))).argmax(axis=1)
        y = np.where(
            rng.random(self.rows) < self.flipped, rng.integers(self.classes, size=len(y)), y
        )
        y[: self.classes] = np.arange(self.classes)
        X = (X + self.offset * (X != 0)) * 10 ** rng.uniform(-self.scales, self.scales, shape[1])
        X = (X.clip(-100, 100) if self.dtype == "int8" else X).astype(self.dtype)
        weights = {
            None: None,
            "counts": rng.integers(4, size=self.rows).astype(float),
            "uneven": rng.lognormal(0, 2, self.rows),
        }[self.weights]
        if weights is not None:
            weights[: self.classes] = 1
        return sparse.csr_array(X) if self.is_sparse else X, y, weights

    def trainer(self, **options):
        rng = np.random.default_rng(self.seed)
        factors = rng.choice([0.1, 1, 5], self.columns)
        # An unpenalised column that separates the classes would leave no minimum.
        factors[0] *= not (self.rows >= 100 and self.density == 1 and self.flipped >= 0.3)
        return Trainer(
            self.loss,
            self.lam,
            fit_intercept=self.fit_intercept,
            l1_ratio=self.l1_ratio,
            penalty_factor=factors if self.factors else None,
            signs=rng.integers(-1, 2, self.columns) if self.signs and self.classes == 2 else None,
            **options,
        )


def problems(losses, penalties=True, **fixed):
    """With `penalties`, half have an elastic net, factors or signs."""
    drawn = {
        "loss": st.sampled_from(losses),
        "lam": st.sampled_from([1e-2, 1e-1, 1e-3, 1e-4, 2.0]),
        "rows": st.sampled_from([30, 6, 17, 64, 130, 300]),
        "columns": st.sampled_from([3, 1, 2, 8, 17, 40]),
        "classes": st.sampled_from([2, 2, 3, 5]),
        "scales": st.sampled_from([0, 1, 2]),
        "offset": st.sampled_from([0.0, 3.0, 100.0]),
        "density": st.sampled_from([1.0, 0.5, 0.1]),
        "dtype": st.sampled_from(["float64", "float32", "int8"]),
        "is_sparse": st.booleans(),
        "weights": st.sampled_from([None, "counts", "uneven"]),
        "flipped": st.sampled_from([0.1, 0.0, 0.4]),
        "fit_intercept": st.sampled_from([True, True, False]),
        "seed": seeds,
    }
    net = {
        "l1_ratio": st.sampled_from([1.0, 0.5, 0.0]),
        "factors": st.booleans(),
        "signs": st.booleans(),
    }
    ridge = st.builds(Problem, **drawn | fixed)
    # The joint margin of `square` is not convex.
    both = ridge | st.builds(Problem, **drawn | net | fixed) if penalties else ridge
    return both.filter(lambda problem: problem.loss != "square" or problem.classes == 2)


def fitted(model, X, y, weights=None):
    """A constant classifier may be the minimum, but a fit must converge.

    With entries in the hundreds it may instead say that it has not, which a few in 1,000 do.
    """
    with warnings.catch_warnings(action="ignore"):
        model.fit(X, y, weights)
    keep_if(model.converged_ or abs(X.compute() if hasattr(X, "compute") else X).max() < 100)
    assert model.converged_
    return model


def assert_same_minimum(model, other, X, y, weights):
    """`other` is the weights and the intercepts of another fit, in the model's order."""
    ours, theirs = conic.value(model, X, y, weights), conic.value(model, X, y, weights, *other)
    np.testing.assert_allclose(ours, theirs, rtol=1e-4, atol=1e-10)
