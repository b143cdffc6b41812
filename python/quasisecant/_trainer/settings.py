"""What a fit minimises, and how."""

import sys
from dataclasses import dataclass, field, replace
from numbers import Integral, Real
from typing import Any, Self

import numpy as np
from sklearn.utils import check_random_state

from quasisecant import _core
from quasisecant._data.columns import KeptColumns
from quasisecant._data.threads import thread_count
from quasisecant._trainer.model import Layout
from quasisecant._trainer.penalty import RIDGE, Penalty
from quasisecant.losses._loss import LossLike, compiled

_TYPES: list[tuple[str, Any, str]] = [
    ("lam", Real, "a number"),
    ("tol", Real, "a number"),
    ("max_iter", Integral, "an integer"),
    ("fit_intercept", bool | np.bool_, "True or False"),
]


@dataclass(frozen=True)
class Settings:
    """The parameters of `Trainer`. Their types are checked here, and their ranges in Rust."""

    loss: LossLike
    """As the user spelt it."""
    lam: float
    fit_intercept: bool
    class_weight: Any
    solver: str
    init: str
    tol: float
    max_iter: int
    seed: int
    threads: int
    penalty: Penalty = RIDGE
    trainer: _core.Trainer = field(init=False, repr=False, compare=False)
    """The Rust trainer with these settings."""

    @classmethod
    def of(cls, estimator: Any, loss: LossLike, lam: float) -> Self:
        """From the parameters that all estimators share. The seed is drawn here, once."""
        return cls(
            loss=loss,
            lam=lam,
            fit_intercept=estimator.fit_intercept,
            class_weight=estimator.class_weight,
            solver=str(estimator.solver),
            init=str(estimator.init),
            tol=estimator.tol,
            max_iter=estimator.max_iter,
            seed=seed_of(estimator.random_state),
            threads=thread_count(estimator.n_jobs),
        )

    def __post_init__(self) -> None:
        for name, kind, expected in _TYPES:
            if not isinstance(getattr(self, name), kind):
                raise ValueError(f"{name} must be {expected}, got {getattr(self, name)!r}")
        if self.max_iter < 1:
            raise ValueError(f"max_iter must be at least 1, got {self.max_iter}")
        trainer = _core.Trainer(
            compiled(self.loss),
            self.lam,
            bool(self.fit_intercept),
            self.solver,
            self.init,
            self.tol,
            min(self.max_iter, sys.maxsize),
            self.seed,
            (self.penalty.l1_ratio, self.penalty.factors, self.penalty.signs),
        )
        object.__setattr__(self, "trainer", trainer)

    def for_columns(self, kept: KeptColumns | None) -> Self:
        """For a matrix that has only these columns. None is all of them."""
        if kept is None or self.penalty.is_ridge:
            return self
        return replace(self, penalty=self.penalty.narrow(kept))

    def is_joint(self, layout: Layout) -> bool:
        """Whether all classes are trained as one problem."""
        if layout.multilabel:
            return False
        return len(layout.classes) == 2 or compiled(self.loss).has_joint_margin


def seed_of(random_state: Any) -> int:
    if isinstance(random_state, Integral) and 0 <= int(random_state) < 2**32:
        return int(random_state)
    return int(check_random_state(random_state).randint(2**31 - 1))
