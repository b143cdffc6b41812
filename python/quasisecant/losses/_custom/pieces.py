"""Quintic Hermite interpolation, on intervals that are halved until it fits."""

from typing import NamedTuple, NoReturn

import numpy as np
from numpy.polynomial import polynomial

from quasisecant._data.types import Floats, Mask
from quasisecant.losses._custom.function import Function, Samples, margin

# Where an interval is sampled. The ends and the middle fix the quintic, and the quarters check it.
_PLACES = np.linspace(0, 1, 5)
_OF_VALUES = polynomial.polyvander(_PLACES, 5)
_OF_SLOPES = polynomial.polyvander(_PLACES, 4) @ polynomial.polyder(np.eye(6))
_INTERPOLATE = np.linalg.inv(np.r_[_OF_VALUES[::2], _OF_SLOPES[::2]]).round()

# These two lengths are relative to the margin, where that is above 1.
# An end's slope is taken this far inside, so that at a kink each piece gets its own side's.
_INSET = 1e-13
# An interval this short that still does not fit holds a kink or a jump.
_SHORTEST = 2.0**-30
# More intervals than this are in need of halving only if the slopes are not those of the values.
_MOST_PENDING = 2**15
# A quintic's slope magnifies the rounding of its values by up to this, over the interval's length.
_MAGNIFICATION = 16


class Pieces(NamedTuple):
    """Adjoining intervals in ascending order, one a row."""

    samples: Samples
    """Five for each, from its left end to its right."""
    coefficients: Floats
    """In the share of the way from the left end to the right, from the constant upwards."""
    is_rough: Mask
    """Whether it is as short as can be and still does not fit. It is then a line."""

    @property
    def starts(self) -> Floats:
        return self.samples.margins[:, 0]

    @property
    def lengths(self) -> Floats:
        return self.samples.margins[:, -1] - self.starts

    def misfits(self, function: Function, probes: Samples) -> Floats:
        """One margin from each piece that is far off at these samples."""
        held = np.searchsorted(self.starts, probes.margins, side="right") - 1
        lengths, coefficients = self.lengths[held], self.coefficients[held].T
        u = (probes.margins - self.starts[held]) / lengths
        values = polynomial.polyval(u, coefficients, tensor=False)
        slopes = polynomial.polyval(u, polynomial.polyder(coefficients), tensor=False) / lengths
        of_values, of_slopes = _tolerances(function, self.samples, self.lengths)
        # Between the points that were checked, the error may be somewhat larger.
        off = (abs(values - probes.values) > 4 * of_values[held]) | (
            abs(slopes - probes.slopes) > 16 * of_slopes[held]
        )
        return probes.margins[off][np.unique(held[off], return_index=True)[1]]


def interpolate(function: Function, nodes: Floats) -> Pieces:
    """Pieces from the first node to the last, each within one interval between nodes."""
    low, high, done = nodes[:-1], nodes[1:], []
    while len(low):
        lengths, size = high - low, np.maximum(1, np.maximum(abs(low), abs(high)))
        samples = _sample(function, low, high, np.minimum(_INSET * size, lengths / 4))
        if len(low) > _MOST_PENDING:
            _refuse_slopes(function, samples)
        coefficients, fits = _fit(function, samples, lengths)
        shortest = lengths <= _SHORTEST * size
        # A line's higher coefficients would be rounding errors, and would pass for curvature.
        line = shortest | (np.ptp(samples.slopes, axis=1) == 0)
        coefficients[line, 1], coefficients[line, 2:] = (samples.slopes[:, 2] * lengths)[line], 0
        keep = fits | shortest
        done.append([each[keep] for each in (*samples, coefficients, ~fits)])
        middle = samples.margins[~keep, 2]
        low, high = np.r_[low[~keep], middle], np.r_[middle, high[~keep]]
    margins, values, slopes, coefficients, rough = map(np.concatenate, zip(*done, strict=True))
    order = margins[:, 0].argsort()
    samples = Samples(margins[order], values[order], slopes[order])
    return Pieces(samples, coefficients[order], rough[order])


def _sample(function: Function, low: Floats, high: Floats, inset: Floats) -> Samples:
    t = low[:, None] + (high - low)[:, None] * _PLACES
    t[:, -1] = high
    _, values, slopes = function(np.column_stack([t, low + inset, high - inset]))
    return Samples(t, values[:, :5], slopes[:, [5, 1, 2, 3, 6]])


def _fit(function: Function, samples: Samples, lengths: Floats) -> tuple[Floats, Mask]:
    """Each interval's quintic, and whether it meets all five samples."""
    rises, rates = samples.values - samples.values[:, :1], samples.slopes * lengths[:, None]
    coefficients = np.column_stack([rises[:, ::2], rates[:, ::2]]) @ _INTERPOLATE.T
    of_values, of_slopes = _tolerances(function, samples, lengths)
    fits = abs(coefficients @ _OF_VALUES.T - rises).max(axis=1) <= of_values
    fits &= abs(coefficients @ _OF_SLOPES.T - rates).max(axis=1) <= of_slopes * lengths
    coefficients[:, 0] = samples.values[:, 0]
    return coefficients, fits


def _tolerances(function: Function, samples: Samples, lengths: Floats) -> tuple[Floats, Floats]:
    """For each interval's values, and for its slopes."""
    of_rounding = _MAGNIFICATION * function.rounding(samples).max(axis=1) / lengths
    of_slopes = function.slope_tolerance(samples.slopes).max(axis=1) + of_rounding
    return function.value_tolerance(samples).max(axis=1), of_slopes


def _refuse_slopes(function: Function, samples: Samples) -> NoReturn:
    t, values, slopes = samples
    secants = (values[:, -1] - values[:, 0]) / (t[:, -1] - t[:, 0])
    means = slopes @ np.array([7, 32, 12, 32, 7]) / 90  # Boole's rule.
    # Of equal faults, the one nearest to the boundary is the easiest to recognise.
    faults = abs(secants - means) / (function.steepness + abs(means) + abs(secants))
    worst = (faults / (1 + abs(t[:, 2]))).argmax()
    function.refuse(
        f"at {margin(t[worst, 2])} its value has the slope {secants[worst]:.9g}, but subgradient "
        f"gives {means[worst] + 0.0:.9g}. The two methods must describe one function, in float64 "
        "and without cancellation, so a subclass that overrides one must override the other"
    )


def hidden_kinks(function: Function, pieces: Pieces) -> Floats:
    """The kink in each rough piece that has one. A jump is refused."""
    samples = Samples(*(each[pieces.is_rough] for each in pieces.samples))
    t, values, slopes = samples
    rises, steepest = values[:, -1] - values[:, 0], abs(slopes).max(axis=1)
    explained = 2 * steepest * (t[:, -1] - t[:, 0]) + 1e-9 * (function.height + abs(values[:, 0]))
    for jump in np.flatnonzero(abs(rises) > explained)[:1]:
        function.refuse(
            f"its value jumps by {rises[jump]:.3g} at {margin(t[jump, 2])}; join the two sides "
            "with a steep line"
        )
    left, right = slopes[:, 0], slopes[:, -1]
    kinked = is_kink(function, left, right)
    low, high, left, right = t[kinked, 0], t[kinked, -1], left[kinked], right[kinked]
    for _ in range(40 if kinked.any() else 0):
        middle = 0.5 * (low + high)
        found = function(middle).slopes
        before = abs(found - left) < abs(found - right)
        low, high = np.where(before, middle, low), np.where(before, high, middle)
    return high


def is_kink(function: Function, left: Floats, right: Floats) -> Mask:
    """Whether the slopes on the two sides of a margin differ by far more than a table's error."""
    return abs(right - left) > 100 * function.slope_tolerance(np.maximum(abs(left), abs(right)))
