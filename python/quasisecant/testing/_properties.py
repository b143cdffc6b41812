"""What must be true of a loss. Each function fails with its property's name and a margin."""

from collections.abc import Callable, Iterator

import numpy as np

from quasisecant._data.types import Floats, Mask
from quasisecant.losses._custom.function import UntrainableError
from quasisecant.losses._loss import compiled
from quasisecant.testing._subject import ROUND_OFF, Subject
from quasisecant.testing._zoom import Misfit, faults

Vectorised = Callable[[Floats], Floats]
# A change of slope below this share of the slopes is no kink.
_LEAST_KINK = 1e-6


def finiteness(subject: Subject, t: Floats) -> None:
    """A formula that is forgiven its overflow is forgiven all the way out from there."""
    for what, numbers in ("value", subject.value(t)), ("subgradient", subject.subgradient(t)):
        for side in t <= 0, t > 0:
            for i in _nearest(t, side & np.isnan(numbers)):
                if not subject.may_fail_at(t[i]):
                    subject.fail("finiteness", t[i], f"the {what} is NaN")


def bounds(subject: Subject, t: Floats) -> None:
    if subject.bounds is None:
        return
    (low, high), values = subject.bounds, subject.value(t)
    slack = subject.rounding(t, np.clip(values, low, high)) if subject.is_forgiven else 0
    for i in _nearest(t, (values < low - slack) | (values > high + slack)):
        if np.isfinite(values[i]) or not subject.may_fail_at(t[i]):
            subject.fail("bounds", t[i], f"the value {values[i]:.17g} is outside {subject.bounds}")


def integral(subject: Subject, grid: Floats) -> None:
    """The steps cover each whole piece, so a jump anywhere in it shows."""
    misfit = _integration_error(subject.value, subject.subgradient, subject.rounding)
    for piece in subject.pieces(grid):
        for low, high, is_jump in faults(misfit, piece, subject.width):
            (rise,) = np.diff(subject.value(np.array([low, high])))
            if is_jump:
                subject.fail("continuity", low, f"the value jumps by {rise:.3g}")
            (given,) = subject.subgradient(np.array([(low + high) / 2])) + 0.0
            finding = f"it is {given:.7g}, but the value has the slope {rise / (high - low):.7g}"
            subject.fail("subgradient", low, finding)


def curvature(subject: Subject, grid: Floats) -> None:
    if not hasattr(subject.loss, "curvature"):
        return

    def rounding(t: Floats, slopes: Floats) -> Floats:
        return subject.rounding(t, subject.width * slopes) / subject.width

    misfit = _integration_error(subject.subgradient, subject.curvature, rounding)
    for piece in subject.pieces(grid):
        for low, _, is_kink in faults(misfit, piece, subject.width):
            if not is_kink:
                subject.fail("curvature", low, "it is not the derivative of the subgradient")


def no_other_kink(subject: Subject, grid: Floats) -> None:
    """A kink is a change of slope that stands out from those of the steps beside it."""
    if subject.kinks is None:
        return

    def misfit(t: Floats) -> tuple[Floats, Floats]:
        slopes, steps = subject.subgradient(t), np.diff(t)
        changes = abs(np.diff(slopes))
        rates = np.r_[np.inf, changes / steps, np.inf] if len(t) > 2 else np.zeros(3)
        # Far out, neighbouring floats are so far apart that any bend looks like a kink.
        share = _LEAST_KINK + np.spacing(abs(t[1:])) / subject.width
        least = share * (subject.height / subject.width + abs(slopes[1:]))
        return changes, 2 * np.minimum(rates[:-2], rates[2:]) * steps + least

    for piece in subject.pieces(grid):
        for low, high, is_kink in faults(misfit, piece, subject.width):
            if is_kink:
                left, right = subject.subgradient(np.array([low, high])) + 0.0
                finding = f"the slope jumps from {left:.7g} to {right:.7g}, which is not declared"
                subject.fail("kinks", low, finding)


def convexity(subject: Subject, grid: Floats) -> None:
    if not subject.convex:
        return
    values, slopes = subject.value(grid), subject.subgradient(grid)
    finite = np.isfinite(values) & np.isfinite(slopes)
    t, values, slopes = grid[finite], values[finite], slopes[finite]
    rounding = subject.rounding(t, values)
    # Wide triples of margins show a curvature too slight for neighbours to.
    for stride in 4 ** np.arange(int(np.log(max(len(t) / 2, 1)) / np.log(4)) + 1):
        left, middle, right = (
            slice(None, -2 * stride),
            slice(stride, -stride),
            slice(2 * stride, None),
        )
        span = t[right] - t[left]
        chord = (values + rounding)[left] * ((t[right] - t[middle]) / span)
        chord += (values + rounding)[right] * ((t[middle] - t[left]) / span)
        for i in _nearest(t[middle], (values - rounding)[middle] > chord):
            ends = f"{t[left][i]:.7g} to {t[right][i]:.7g}"
            subject.fail("convexity", t[middle][i], f"the value is above the chord from {ends}")
        for other in left, right:
            rise = slopes[middle] * (t[other] - t[middle])
            tangent = (values - rounding)[middle] + rise - ROUND_OFF * abs(rise)
            for i in _nearest(t[middle], tangent > (values + rounding)[other]):
                finding = f"the tangent is above the value at {t[other][i]:.7g}"
                subject.fail("convexity", t[middle][i], finding)


def orientation(subject: Subject, grid: Floats) -> None:
    t = abs(grid)
    right, wrong = subject.value(t), subject.value(-t)
    for i in _nearest(t, right - subject.rounding(t, right) > wrong + subject.rounding(t, wrong)):
        finding = f"this right answer costs {right[i]:.7g}, and the wrong one only {wrong[i]:.7g}"
        subject.fail("orientation", t[i], finding)


def at_kinks(subject: Subject) -> None:
    """The value is continuous, the slope jumps, and the subgradient lies between its two sides."""
    for kink in subject.kinks or ():
        here, sides = np.array([kink], np.float64), subject.beside(kink)
        value, (given,) = subject.value(here), subject.subgradient(here)
        rises, slopes = subject.value(sides) - value, subject.subgradient(sides)
        # Between two kinks that are neighbouring floats, only the values tell the slope.
        slopes = np.where(np.isin(sides, subject.breakpoints), rises / (sides - kink), slopes)
        steepest = abs(slopes).max()
        least = ROUND_OFF * steepest
        allowed = 2 * subject.rounding(here, value)
        if subject.is_forgiven:
            least = _LEAST_KINK * (steepest + subject.height / subject.width)
            allowed += 2 * steepest * np.ptp(sides)
        if not (abs(rises - slopes * (sides - kink)) <= allowed).all():
            subject.fail("continuity", kink, f"the value jumps by {np.ptp(np.r_[rises, 0]):.3g}")
        if not slopes.min() - least <= given <= slopes.max() + least:
            finding = f"it is {given:.7g}, and not between {slopes[0]:.7g} and {slopes[1]:.7g}"
            subject.fail("subgradient", kink, finding)
        if not np.ptp(slopes) > least:
            subject.fail("kinks", kink, f"one is declared, but the slope stays {slopes[0]:.7g}")


def at_jumps(subject: Subject) -> None:
    for jump in subject.jumps:
        if not np.ptp(subject.value(subject.beside(jump))) > _LEAST_KINK * subject.height:
            subject.fail("continuity", jump, "a jump is declared, but the value has none")


def training(subject: Subject) -> None:
    """What only the whole line shows, such as a loss that falls for ever."""
    if subject.jumps or not subject.loss.trainable:
        return
    try:
        compiled(subject.loss)
    except UntrainableError as refusal:
        raise AssertionError(f"training: {refusal}") from None


def _integration_error(
    function: Vectorised, derivative: Vectorised, rounding: Callable[[Floats, Floats], Floats]
) -> Misfit:
    """Simpson's rule errs by at most a third of the range of a monotone derivative."""

    def misfit(t: Floats) -> tuple[Floats, Floats]:
        steps, values, ends = np.diff(t), function(t), derivative(t)
        slopes = np.array([ends[:-1], derivative(t[:-1] + steps / 2), ends[1:]])
        simpson, errors = steps * (np.array([1, 4, 1]) / 6 @ slopes), rounding(t, values)
        allowed = steps * np.ptp(slopes, axis=0) / 3 + errors[:-1] + errors[1:]
        return abs(np.diff(values) - simpson), allowed

    return misfit


def _nearest(t: Floats, fails: Mask) -> Iterator[np.intp]:
    """The place of the failure that is nearest to zero, if there is one."""
    if fails.any():
        yield np.where(fails, abs(t), np.inf).argmin()


ANYWHERE = finiteness, bounds
ON_A_GRID = integral, curvature, no_other_kink, convexity, orientation
AT_BREAKPOINTS = at_kinks, at_jumps
