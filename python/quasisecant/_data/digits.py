"""Numbers of few digits, which are easy to read and give away no single row's value."""

from decimal import ROUND_CEILING, ROUND_FLOOR, Decimal

import numpy as np

from quasisecant._data.types import Floats, Indices

_LARGEST = float(np.finfo(float).max)


def shortest_between(low: float, high: float) -> float:
    """A number of few digits that is above `low` and at most `high`, so that it can be typed."""
    middle = low / 2 + high / 2 if low > -np.inf else high
    rounded = (float(f"{middle:.{digits}g}") for digits in range(1, 18))
    return next((each for each in rounded if low < each <= high), high)


def edge_below(distinct: Floats, counts: Indices, place: int) -> float:
    """A number that parts this one of the ascending values from the one before.

    It is the value itself only if several rows have that.
    """
    low, high = float(distinct[place - 1]), float(distinct[place])
    return high if counts[place] > 1 else shortest_between(low, float(np.nextafter(high, low)))


def shared_or_near(distinct: Floats, counts: Indices, values: Floats) -> Floats:
    """Each of these values if several rows have it, and else a short number beside it."""
    places = np.searchsorted(distinct, values)
    return np.array(
        [
            distinct[place] if counts[place] > 1 else edge_below(distinct, counts, max(place, 1))
            for place in places
        ]
    )


def rounded_outward(low: float, high: float) -> tuple[float, float]:
    """To the digit that is about a hundredth of their distance."""
    if not 0 < high - low < np.inf:
        return low, high
    unit = Decimal(10) ** (Decimal(high - low).adjusted() - 2)
    lower = (Decimal(repr(low)) / unit).to_integral(ROUND_FLOOR) * unit
    upper = (Decimal(repr(high)) / unit).to_integral(ROUND_CEILING) * unit
    return max(float(lower), -_LARGEST), min(float(upper), _LARGEST)
