"""Kernel classifiers, as a pipeline of `Nystroem` and `Trainer`."""

import numpy as np
import pytest
from quasisecant import Trainer
from sklearn.datasets import make_circles
from sklearn.kernel_approximation import Nystroem
from sklearn.metrics.pairwise import pairwise_kernels
from sklearn.pipeline import make_pipeline
from sklearn.svm import SVC


def rings(rows, seed):
    X, y = make_circles(rows, noise=0.15, factor=0.4, random_state=seed)
    return X, 2 * y - 1


@pytest.mark.parametrize("lam", [1e-2, 1e-4])
@pytest.mark.parametrize(
    ("kernel", "params"),
    [("rbf", {"gamma": 2.0}), ("poly", {"gamma": 1.0, "degree": 3, "coef0": 1.0})],
)
def test_hinge_with_all_rows_as_landmarks_matches_the_objective_of_svc(kernel, params, lam):
    X, y = rings(120, 0)
    svc = SVC(kernel=kernel, C=1 / (2 * lam * len(y)), tol=1e-9, **params).fit(X, y)
    alpha = svc.dual_coef_[0]
    norm = alpha @ pairwise_kernels(svc.support_vectors_, metric=kernel, **params) @ alpha
    expected = np.maximum(0, 1 - y * svc.decision_function(X)).mean() + lam * norm

    features = Nystroem(kernel, n_components=len(y), random_state=0, **params)
    model = make_pipeline(features, Trainer("hinge", lam)).fit(X, y)
    assert model[-1].objective_ == pytest.approx(expected, rel=1e-4)
    unseen, _ = rings(200, 1)
    np.testing.assert_allclose(
        model.decision_function(unseen), svc.decision_function(unseen), atol=0.05
    )


def test_ramp_on_a_few_landmarks_learns_a_curved_boundary_from_flipped_labels():
    X, y = rings(600, 0)
    y[::5] *= -1
    model = make_pipeline(Nystroem(gamma=1.0, n_components=40, random_state=0), Trainer("ramp"))
    assert model.fit(X, y).score(*rings(1000, 1)) > 0.95
