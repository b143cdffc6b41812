"""A loss under test: what it declares, and how exact it has to be."""

from collections.abc import Iterator
from itertools import pairwise
from typing import NoReturn

import numpy as np

from quasisecant._data.types import Floats
from quasisecant.losses._custom.function import call, leaves_the_floats, sample
from quasisecant.losses._loss import Loss, declared, is_custom

ROUND_OFF = 16 * np.finfo(np.float64).eps
# How far a user's declared kink may lie from the true one, relative to its size.
_BLUR = 1e-12


class Subject:
    """A built-in formula is held to the last digits, at every float.

    A user's is forgiven what training forgives: overflow far out, and the rounding of terms that
    are as large as the margin.
    """

    def __init__(self, loss: Loss, width: float) -> None:
        self.loss, self.width, self.is_forgiven = loss, width, is_custom(loss)
        self.bounds: tuple[float, float] | None = declared(loss, "bounds")
        self.convex = bool(declared(loss, "convex"))
        self.kinks: tuple[float, ...] | None = declared(loss, "kinks")
        if self.kinks is None and declared(loss, "smooth"):
            self.kinks = ()
        self.jumps: tuple[float, ...] = declared(loss, "jumps") or ()
        self.breakpoints = sorted({*(self.kinks or ()), *self.jumps})
        if self.is_forgiven:
            near = sample(loss, width * np.linspace(-2, 2, 17)).values
            self.height = float(abs(near[np.isfinite(near)]).max(initial=0))
        else:
            self.height = min(1.0, loss.bounds[1] - loss.bounds[0])

    def value(self, t: Floats) -> Floats:
        return call(self.loss, "value", t)

    def subgradient(self, t: Floats) -> Floats:
        return call(self.loss, "subgradient", t)

    def curvature(self, t: Floats) -> Floats:
        return call(self.loss, "curvature", t)

    def rounding(self, t: Floats, values: Floats) -> Floats:
        """How far each of these values may be off."""
        cancelled = (1 + abs(t) / self.width) * (self.height + abs(values))
        return ROUND_OFF * (cancelled if self.is_forgiven else self.height / 2 + abs(values))

    def may_fail_at(self, t: float) -> bool:
        return self.is_forgiven and abs(t) > 8 * self.width and leaves_the_floats(self.loss, t)

    def beside(self, point: float) -> Floats:
        """The nearest margins on its left and its right."""
        if self.is_forgiven:
            blur = _BLUR * max(self.width, abs(point))
            return np.array([point - blur, point + blur])
        return np.asarray(np.nextafter(point, [-np.inf, np.inf]))

    def pieces(self, grid: Floats) -> Iterator[Floats]:
        """The grid inside each interval between breakpoints, out to the margins beside them."""
        sides = [np.array([-np.inf] * 2), *map(self.beside, self.breakpoints), np.full(2, np.inf)]
        for (_, low), (high, _) in pairwise(sides):
            t = np.union1d(grid, [low, high])
            yield t[(max(low, grid[0]) <= t) & (t <= min(high, grid[-1]))]

    def fail(self, name: str, t: float, finding: str) -> NoReturn:
        # A fault at a round number is found a rounding error away from it.
        place = round(float(t) / self.width, 8) * self.width + 0.0 if abs(t) < 1e8 else t
        raise AssertionError(f"{name}: {self.loss!r} at margin {place:.7g}: {finding}")
