"""A loss that differs from its built-in parent is never passed off as that parent."""

import datasets
import numpy as np
import pytest
from quasisecant import Trainer, TrainerCV, compare, load, losses, objective, save
from sklearn.base import clone
from support import assert_same_bits

X, y = datasets.noisy(60, 3)


class Doubling:
    def value(self, t):
        return 2 * super().value(t)


class Doubled(Doubling, losses.Ramp):
    pass


class Bare(losses.Loss):
    def __init__(self):
        pass


class Shallow(losses.Ramp):
    def __init__(self):
        super().__init__(s=-0.5)


def subclassed(**members):
    return type("Mine", (losses.Ramp,), members)()


def patched():
    loss = losses.Ramp()
    loss.subgradient = np.sign
    return loss


@pytest.mark.parametrize(
    ("loss", "cause"),
    [
        (Doubled(), "Doubled overrides value"),
        (subclassed(subgradient=np.sign), "overrides subgradient"),
        (subclassed(convex=True), "overrides convex"),
        (subclassed(name="hinge"), "overrides name"),
        (patched(), "overrides subgradient"),
        (Bare(), "Bare is not a built-in loss"),
    ],
)
def test_a_changed_loss_is_refused_wherever_it_would_be_ignored(loss, cause, tmp_path):
    for use in (
        lambda: clone(Trainer(loss)).fit(X, y),
        lambda: TrainerCV(["hinge", loss]).fit(X, y),
        lambda: compare(X, y, [loss]),
        lambda: objective(X, y, np.zeros(3), 0, loss),
        lambda: save(Trainer().fit(X, y).set_params(loss=loss), tmp_path / "model.json"),
    ):
        with pytest.raises(ValueError, match=cause):
            use()
    assert not list(tmp_path.iterdir())


def test_a_direct_subclass_is_refused_as_it_is_made():
    with pytest.raises(ValueError, match="Mine is not a built-in loss"):
        type("Mine", (losses.Loss,), {})()


def test_an_override_can_still_call_its_parent():
    assert Doubled().value(0.5) == 2 * losses.Ramp().value(0.5)


def test_a_subclass_that_only_fixes_parameters_trains_and_saves(tmp_path):
    model = clone(Trainer(Shallow())).fit(X, y)
    assert_same_bits(model, Trainer(losses.Ramp(-0.5)).fit(X, y))
    save(model, tmp_path / "model.json")
    assert load(tmp_path / "model.json").loss == losses.Ramp(-0.5)
