"""From a loss in Python to a checked piecewise polynomial in Rust.

The loss's shape is measured, never taken on trust: a false claim of convexity would otherwise make
the solver certify a local minimum.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import lru_cache

import numpy as np

from quasisecant import _core
from quasisecant._data.types import Floats
from quasisecant.losses._custom.function import Function, Vectorised, margin, sample
from quasisecant.losses._custom.parameters import state
from quasisecant.losses._custom.pieces import Pieces, hidden_kinks, interpolate, is_kink
from quasisecant.losses._custom.tails import Tail, tail

_FIRST_NODES = np.arange(-32, 33) / 4
# The finished table is checked at these margins. The offset keeps them off round numbers.
_OUTER_PROBES = np.geomspace(8.01, 2**20, 2**12)
_PROBES = np.r_[-_OUTER_PROBES, np.linspace(-8, 8, 2**15) + np.pi * 1e-5, _OUTER_PROBES]
# How often the table is built anew around the kinks and the misfits that were found.
_ROUNDS = 6
_FINGERPRINT = np.r_[_PROBES[::64], -1e9, 1e9]


@dataclass(frozen=True)
class _Request:
    """Equal requests get the same table. A search asks for one at each λ of each fold."""

    loss: Vectorised = field(compare=False)
    kinks: tuple[float, ...]
    kind: type
    state: str
    samples: bytes
    """The loss may read what lies outside its state, such as a global."""


def tabulated(loss: Vectorised, kinks: Sequence[float]) -> _core.Loss:
    """The loss as it is now. `kinks` are hints, which save the search for them."""
    samples = np.array(sample(loss, _FINGERPRINT)).tobytes()
    hints = tuple(float(kink) for kink in kinks if np.isfinite(kink))
    return _build(_Request(loss, hints, type(loss), repr(state(loss)), samples))


@lru_cache(maxsize=32)
def _build(request: _Request) -> _core.Loss:
    function, last_kink = Function(request.loss), max(map(abs, request.kinks), default=0.0)
    left, right = tail(function, -1, last_kink), tail(function, 1, last_kink)
    octaves = 2.0 ** np.arange(int(np.log2(max(-left.margin, right.margin))) + 1)
    nodes = np.unique(np.r_[-octaves, _FIRST_NODES, request.kinks, octaves])
    nodes = nodes[(left.margin <= nodes) & (nodes <= right.margin)]
    probes = function(_PROBES[(left.margin < _PROBES) & (right.margin > _PROBES)])
    for _ in range(_ROUNDS):
        pieces = interpolate(function, nodes)
        missing = np.r_[hidden_kinks(function, pieces), pieces.misfits(function, probes)]
        if not len(missing):
            _require_orientation(function, nodes[(nodes > 0) & (-nodes >= left.margin)])
            return _table(function, pieces, (left, right), probes.values)
        nodes = np.union1d(nodes, missing)
    function.refuse(f"its slope changes too abruptly near {margin(missing[0])}")


def _require_orientation(function: Function, t: Floats) -> None:
    right, wrong = function(t), function(-t)
    if not (wrong.values - right.values > function.value_tolerance(right)).any():
        function.refuse(
            "it never costs less at a positive margin than at the negative one, so it cannot "
            f"learn from labels: it is {right.values[0]:.6g} at {margin(t[0])} and "
            f"{wrong.values[0]:.6g} at {margin(-t[0])}"
        )


def _table(
    function: Function, pieces: Pieces, tails: tuple[Tail, Tail], probed: Floats
) -> _core.Loss:
    (t, values, slopes), (left, right) = pieces.samples, tails
    lines = [[[end.margin, 1, end.value, end.slope, 0, 0, 0, 0]] for end in tails]
    inner = np.column_stack([pieces.starts, 1 / pieces.lengths, pieces.coefficients])
    rows = np.concatenate([lines[0], inner, lines[1]])
    least = min(values.min(), probed.min())
    greatest = np.inf if left.slope or right.slope else max(values.max(), probed.max())
    rows[:, 2] -= least

    before, after = slopes[:-1, -1], slopes[1:, 0]
    kinked = is_kink(function, before, after)
    kinks = list(zip(pieces.starts[1:][kinked], (after - before)[kinked], strict=True))
    straight = not np.ptp(slopes, axis=1).any() and (before == after)[~kinked].all()

    t, slopes = t.ravel(), slopes.ravel()
    tolerance, steepest = function.slope_tolerance(slopes), slopes.argmin()
    # A bounded function that is not constant cannot be convex, however slowly it levels off.
    convex = _ascends(slopes, tolerance) and greatest == np.inf
    sigmoid = _ascends(-slopes[:steepest], tolerance[:steepest]) and _ascends(
        slopes[steepest:], tolerance[steepest:]
    )
    inflection = t[steepest] if sigmoid and not convex else None
    decreasing = (slopes <= tolerance).all() and not right.slope
    shape = bool(straight), bool(convex), bool(decreasing), inflection
    return _core.Loss.tabulated(np.ascontiguousarray(rows), (least, greatest), kinks, *shape)


def _ascends(slopes: Floats, tolerance: Floats) -> bool:
    return bool((np.maximum.accumulate(slopes) - slopes <= tolerance).all())
