"""A bounded loss moves its plateau with the number of classes, unless it is given a parameter."""

import copy
import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose
from quasisecant import Trainer, load, losses, save
from quasisecant.losses._loss import compiled
from quasisecant.testing import check_loss
from sklearn.base import clone
from sklearn.datasets import load_digits, make_blobs
from sklearn.preprocessing import scale

from tests.support import reference
from tests.support.checks import assert_same_bits

MARGINS = np.linspace(-12, 3, 301) + 1e-3
X, y = make_blobs(300, 5, centers=6, cluster_std=4, random_state=0)
STRETCHED = sorted(set(reference.NONCONVEX) - {"ramp", "logistic_difference"})


@pytest.mark.parametrize("classes", [2, 3, 10, 1000])
@pytest.mark.parametrize("name", reference.NONCONVEX)
def test_the_loss_is_the_manuals_and_is_steep_at_the_empty_model(name, classes):
    loss = compiled(name).for_classes(classes)
    assert_allclose(loss.values(MARGINS), reference.for_classes(name, classes)(MARGINS), atol=1e-12)
    empty = np.array([1e-9 - np.log(classes - 1)])
    assert loss.slopes(empty)[0] <= -0.1 + 1e-12


@pytest.mark.parametrize("name", STRETCHED)
def test_a_stretched_loss_has_the_properties_that_it_declares(name):
    check_loss(losses.get(name).set_params(stretch=2.5))


def test_the_default_ramp_is_the_one_with_the_moved_parameter():
    moved = losses.Ramp(s=-0.5 - np.log(5))
    for loss in "ramp", losses.Ramp():
        assert_same_bits(Trainer(loss, 0.1).fit(X, y), Trainer(moved, 0.1).fit(X, y))


@pytest.mark.parametrize(
    ("loss", "function"),
    [
        (losses.Ramp(s=-1), reference.LOSSES["ramp"]),
        (losses.Ramp().set_params(s=-1), reference.LOSSES["ramp"]),
        (losses.Smoothed01(stretch=1), reference.LOSSES["smoothed_01"]),
        (losses.NormalizedSigmoid(k=1), reference.LOSSES["normalized_sigmoid"]),
        (losses.Ramp(), reference.for_classes("ramp", 6)),
        (losses.Smoothed01(), reference.for_classes("smoothed_01", 6)),
    ],
    ids=lambda each: repr(each) if isinstance(each, losses.Loss) else "",
)
def test_a_loss_keeps_its_meaning_through_copies_and_files(loss, function, tmp_path):
    model = Trainer(loss, 0.01).fit(X, y)
    scores, own = np.exp(model.decision_function(X)), np.eye(6, dtype=bool)[y]
    margins = np.log(scores[own] / (scores * ~own).sum(axis=1))
    penalty = 0.01 * np.square(model.coef_).sum()
    assert model.objective_ == pytest.approx(function(margins).mean() + penalty)
    save(model, tmp_path / "model.json")
    for other in load(tmp_path / "model.json"), pickle.loads(pickle.dumps(model)), copy.copy(model):
        assert_same_bits(clone(other).fit(X, y), model)


def test_a_loss_shows_whether_it_was_given_a_parameter():
    default, given = losses.Ramp(), losses.Ramp(s=-1.0)
    assert (repr(default), repr(given)) == ("Ramp()", "Ramp(s=-1.0)")
    assert default != given
    assert default.get_params() == given.get_params() == {"s": -1}


def test_under_a_strong_penalty_the_ramp_is_level_with_the_hinge_on_ten_classes():
    X, y = load_digits(return_X_y=True)
    X = scale(X)
    ramp, hinge = (
        Trainer(loss, 0.1).fit(X[::2], y[::2]).score(X[1::2], y[1::2]) for loss in ("ramp", "hinge")
    )
    assert ramp > hinge - 0.01
