"""Losses as users would write them."""

from dataclasses import dataclass

import numpy as np
from quasisecant import losses
from scipy.special import expit


def twin(loss, **members):
    """A direct subclass of `Loss` that computes what a built-in one does, and declares nothing."""
    loss = losses.get(loss)
    methods = {
        "value": lambda self, t: loss.value(t),
        "subgradient": lambda self, t: loss.subgradient(t),
    }
    return type("Twin", (losses.Loss,), methods | members)()


def formula(value, subgradient, **members):
    methods = {"value": staticmethod(value), "subgradient": staticmethod(subgradient)}
    return type("Formula", (losses.Loss,), methods | members)()


class Welsch(losses.Loss):
    def __init__(self, c=2.0):
        if c <= 0:
            raise ValueError("c must be positive")
        self.c, self.rate = c, c**-2
        self.bounds = (0, 1)

    def value(self, t):
        return 1 - np.exp(-self.rate * np.maximum(0, 1 - t) ** 2)

    def subgradient(self, t):
        shortfall = np.maximum(0, 1 - t)
        return -2 * self.rate * shortfall * np.exp(-self.rate * shortfall**2)


@dataclass
class CappedLogistic(losses.Loss):
    """It has one kink, which it does not declare, and is not hashable."""

    cap: float = 2.0

    def value(self, t):
        return np.minimum(self.cap, np.logaddexp(0, -t))

    def subgradient(self, t):
        return np.where(np.logaddexp(0, -t) < self.cap, -expit(-t), 0)


class Scaled(losses.Ramp):
    def __init__(self, factor=2.0, **kwargs):
        super().__init__(**kwargs)
        self.factor = factor

    def value(self, t):
        return self.factor * super().value(t)

    def subgradient(self, t):
        return self.factor * super().subgradient(t)


def _bump(t):
    return np.exp(-(((t - 0.3123) / 0.002) ** 2))


AWKWARD = {
    "overflows": formula(lambda t: np.log(1 + np.exp(-t)), lambda t: -1 / (1 + np.exp(t))),
    "becomes NaN": formula(
        lambda t: 1 / (1 + np.exp(3 * t)), lambda t: -3 * np.exp(3 * t) / (1 + np.exp(3 * t)) ** 2
    ),
    "cancels": formula(
        lambda t: np.logaddexp(0, -t) - np.logaddexp(0, -t - 0.7),
        lambda t: expit(-t - 0.7) - expit(-t),
    ),
    "is negative": formula(lambda t: -np.tanh(t), lambda t: np.tanh(t) ** 2 - 1, bounds=(-1, 1)),
    "is tiny": formula(lambda t: 1e-9 * expit(-t), lambda t: -1e-9 * expit(t) * expit(-t)),
    "is steep": twin(losses.NormalizedSigmoid(k=3000)),
    "levels off slowly": formula(
        lambda t: 1 - t / (1 + abs(t)), lambda t: -1 / (1 + abs(t)) ** 2, bounds=(0, 2)
    ),
    "grows slowly": formula(
        lambda t: np.log1p(np.maximum(0, 1 - t)), lambda t: -1.0 * (t < 1) / (1 + abs(1 - t))
    ),
    "overflows while curved": formula(
        lambda t: np.log(1 + np.maximum(0, 1 - t) ** 2),
        lambda t: -2 * np.maximum(0, 1 - t) / (1 + (1 - t) ** 2),
    ),
    "rises again": formula(
        lambda t: (2 * np.arctan(t) - 1) ** 2, lambda t: 4 * (2 * np.arctan(t) - 1) / (1 + t**2)
    ),
    "has a root": formula(
        lambda t: np.maximum(0, 0.9 - t) ** 1.5, lambda t: -1.5 * np.maximum(0, 0.9 - t) ** 0.5
    ),
    "has a narrow bump": formula(
        lambda t: expit(-t) + 0.001 * _bump(t),
        lambda t: -expit(t) * expit(-t) - 0.002 * (t - 0.3123) / 0.002**2 * _bump(t),
    ),
    "is a pinball": formula(
        lambda t: np.maximum(1 - t, 0.2 * (t - 1)),
        lambda t: np.where(t < 1, -1, 0.2),
        convex=True,
        kinks=[1],
    ),
    "has a far kink": twin(losses.Ramp(s=-123456.7)),
    "has a hidden kink": CappedLogistic(),
    "has parameters": Welsch(1.3),
    "has a parent": Scaled(0.7, s=-0.3),
}
