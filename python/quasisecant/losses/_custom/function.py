"""A user's loss as the tabulation calls it, and the errors that its results may have."""

from typing import Any, NamedTuple, NoReturn, Protocol

import numpy as np

from quasisecant._data.types import Floats

_EPSILON = np.finfo(np.float64).eps
# A table matches the values and the slopes to these relative errors, or else to their rounding.
_VALUE_ERROR, _SLOPE_ERROR = 1e-10, 1e-7
# The rounding of a formula that subtracts two lines grows with the margin. It is forgiven to here.
FAR = 2.0**30
_OVERFLOW = (
    "; a step of the formula leaves the range of floats there, which forms such as np.logaddexp, "
    "np.expm1 and scipy.special.log_expit avoid"
)


class UntrainableError(ValueError):
    """The tabulation refuses a loss. It is told apart from what the user's code raises."""


class Vectorised(Protocol):
    def value(self, t: Any, /) -> Any: ...
    def subgradient(self, t: Any, /) -> Any: ...


class Samples(NamedTuple):
    """Three arrays of one shape."""

    margins: Floats
    values: Floats
    slopes: Floats


def call(loss: Vectorised, method: str, t: Floats) -> Floats:
    """One vectorised call, on a flat copy that the user's code is free to change."""
    result = np.asarray(getattr(loss, method)(t.flatten()))
    if result.shape != (t.size,) or result.dtype.kind not in "biuf":
        raise ValueError(
            f"{type(loss).__name__}.{method} must return one real number for each margin; for "
            f"{t.size} margins it returned {result.dtype} of shape {result.shape}"
        )
    return result.astype(np.float64).reshape(t.shape)


def sample(loss: Vectorised, t: Floats) -> Samples:
    """Whatever the loss gives. Far margins overflow in most formulas, which is worth no warning."""
    with np.errstate(all="ignore"):
        return Samples(t, call(loss, "value", t), call(loss, "subgradient", t))


def leaves_the_floats(loss: Vectorised, t: float) -> bool:
    """Whether a step of the formula overflows or underflows here, as exp(−t) does at −710."""
    signals: list[str] = []
    with np.errstate(all="call", invalid="ignore", call=lambda kind, _: signals.append(kind)):
        call(loss, "value", np.array([t]))
        call(loss, "subgradient", np.array([t]))
    return bool(signals)


class Function:
    """A loss with the scales by which its errors are judged."""

    def __init__(self, loss: Vectorised) -> None:
        self.loss = loss
        near = self(np.linspace(-2, 2, 17)).values
        self.height, self.steepness = float(abs(near).max()), float(np.ptp(near)) / 4

    def __call__(self, t: Floats) -> Samples:
        """Finite values and slopes."""
        samples = sample(self.loss, t)
        for what, numbers in ("value", samples.values), ("subgradient", samples.slopes):
            if (bad := ~np.isfinite(numbers)).any():
                nearest = abs(t[bad]).argmin()
                cause = f"its {what} is {numbers[bad][nearest]} at {margin(t[bad][nearest])}"
                self.refuse(cause + _OVERFLOW * leaves_the_floats(self.loss, t[bad][nearest]))
        return samples

    def rounding(self, at: Samples) -> Floats:
        """How far rounding may move each value: in the result, in the margin, and in between."""
        t = abs(at.margins)
        terms = 8 * (self.height + abs(at.values)) + t * abs(at.slopes)
        return 8 * _EPSILON * (terms + self.steepness * np.minimum(t, FAR))

    def value_tolerance(self, at: Samples) -> Floats:
        return _VALUE_ERROR * abs(at.values) + self.rounding(at)

    def slope_tolerance(self, slopes: Floats) -> Floats:
        return _SLOPE_ERROR * (self.steepness + abs(slopes))

    def refuse(self, cause: str) -> NoReturn:
        raise UntrainableError(f"the loss {type(self.loss).__name__} cannot be trained: {cause}")


def margin(t: float) -> str:
    """For a message. A fault at zero is found a rounding error away from it."""
    return f"margin {round(float(t), 8) + 0.0:.6g}"
