"""How far out a table must reach, and the lines that continue it."""

from typing import NamedTuple

import numpy as np

from quasisecant.losses._custom.function import FAR, Function, leaves_the_floats, margin, sample

_OCTAVES = 2.0 ** np.arange(1001)
# No fit ends with a row that costs this much, so past it a tangent is as good as the loss.
_PROHIBITIVE = 1e30


class Tail(NamedTuple):
    """The line that stands for the loss from `margin` outwards."""

    margin: float
    value: float
    slope: float


def tail(function: Function, side: int, last_kink: float) -> Tail:
    """The tail on the side −1 or +1. It begins at a power of two."""
    t, values, slopes = samples = sample(function.loss, side * _OCTAVES)
    finite = np.isfinite(values) & np.isfinite(slopes)
    count = len(t) if finite.all() else int(finite.argmin())
    with np.errstate(all="ignore"):
        rises, tolerance = np.diff(values), function.value_tolerance(samples)[1:]
        flat = abs(rises) <= tolerance
        straight = abs(rises - slopes[1:] * np.diff(t)) <= tolerance
        straight &= abs(np.diff(slopes)) <= 1e-10 * abs(slopes[1:])

    # A formula may overflow where the function is already a line, as log(1 + exp(−t)) does.
    overflows = count < len(t) and leaves_the_floats(function.loss, t[count])
    settled = abs(t) >= max(FAR, 2 * last_kink)
    settled[max(count - 2, 0) :] |= overflows
    for i in range(count):
        if settled[i] and i + 1 < count and (flat[i] or straight[i]):
            end = Tail(t[i], values[i], 0.0 if flat[i] else slopes[i])
            break
        # One that stays curved, as log(1 + t²) does, is followed for as long as the floats last.
        is_last = i + 1 == count and (count == len(t) or (overflows and abs(t[i]) >= FAR))
        if abs(values[i]) >= _PROHIBITIVE or is_last:
            end = Tail(t[i], values[i], slopes[i])
            break
    else:
        function(t[count : count + 1])  # It names the number that is not finite.
        function.refuse(f"it gives different results at {margin(t[count])} from call to call")
    if side * end.slope < 0 and values[i] < values[max(i - 1, 0)]:
        function.refuse(
            f"it has no lower bound, and is still falling at {margin(end.margin)}, so the "
            "objective has no minimum"
        )
    return end
