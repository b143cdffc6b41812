"""A number as a piecewise linear curve, which is flat beyond its first and last knots."""

from functools import cached_property
from math import ceil
from typing import Self

import msgspec
import numpy as np

from quasisecant._data.types import Floats

# More steps follow finer shapes, and each costs a weight.
_STEPS = 12
# The share of the values that lies beyond each end.
_TAIL = 0.005
# A curve's features come as a dense block, so each costs about this much more in a sparse matrix.
_SPARSE_COST = 3
_PERCENTILES = (np.arange(100) + 0.5) / 100


def ends(values: Floats) -> tuple[float, float]:
    """Where a curve turns flat: short of the two tails, unless nothing would be left between."""
    low, high = np.quantile(values, [_TAIL, 1 - _TAIL], method="nearest")
    return (low, high) if low < high else (values.min(), values.max())


class Curve(msgspec.Struct, dict=True):
    """Each feature rises by 1 between two knots, so the penalty is on the steps of the curve."""

    knots: list[float]
    anchor: int
    """The knot at which all features are 0. It is near the median, so most rows set few."""
    percentiles: list[float]
    """The training values' distribution, for pictures and for the column's importance."""

    def __post_init__(self) -> None:
        ascending = len(self.knots) > 1 and (np.diff(self.knots) > 0).all()
        if not (ascending and 0 <= self.anchor < len(self.knots) and self.percentiles):
            raise ValueError("a curve needs ascending knots, one as its anchor, and percentiles")

    @classmethod
    def of(cls, values: Floats) -> Self | None:
        """With knots at quantiles. None for a constant."""
        if not len(values):
            return None
        distinct, counts = np.unique(values.clip(*ends(values)), return_counts=True)
        if len(distinct) < 2:
            return None
        # A common value, such as 0, takes one knot, and leaves the others to the rest.
        mass = counts.astype(np.float64)
        for _ in range(_STEPS):
            mass = np.minimum(mass, max(mass.sum() / _STEPS, 1))
        places = np.searchsorted(np.cumsum(mass), np.linspace(0, 1, _STEPS + 1)[1:-1] * mass.sum())
        knots = (
            distinct
            if len(distinct) <= _STEPS + 1
            else distinct[np.unique([0, *places, len(distinct) - 1])]
        )
        percentiles = np.quantile(values, _PERCENTILES, method="nearest")
        return cls(
            knots.tolist(), int(np.abs(knots - np.median(values)).argmin()), percentiles.tolist()
        )

    @property
    def steps(self) -> int:
        return len(self.knots) - 1

    @cached_property
    def stored(self) -> int:
        """The features that count as set in a row, for the choice between dense and sparse."""
        typical = np.count_nonzero(self.features(np.array(self.percentiles), self.steps))
        return min(self.steps, ceil(_SPARSE_COST * typical / len(self.percentiles)))

    @cached_property
    def _arrays(self) -> tuple[Floats, Floats, Floats]:
        """For each step, in a row of its own: its start, its length, and 1 below the anchor."""
        knots, below = np.array(self.knots)[:, None], np.arange(self.steps) < self.anchor
        return knots[:-1], np.diff(knots, axis=0), below[:, None].astype(np.float64)

    def features(self, values: Floats, width: int) -> Floats:
        """In the first of `width` columns. A missing value sets none."""
        starts, lengths, below = self._arrays
        # Step by step, NumPy's loops run along the values and not along a dozen steps.
        block = np.zeros((width, len(values)))
        values = np.where(np.isnan(values), self.knots[self.anchor], values)
        steps = np.subtract(values, starts, out=block[: self.steps])
        np.minimum(np.maximum(steps, 0, out=steps), lengths, out=steps)
        steps /= lengths
        steps -= below
        return block.T

    def heights(self, weights: Floats) -> Floats:
        """What the curve adds to the score at each knot."""
        heights = np.concatenate([[0], np.cumsum(weights[: self.steps])])
        return np.asarray(heights - heights[self.anchor])

    def variance(self, weights: Floats) -> float:
        return float(np.interp(self.percentiles, self.knots, self.heights(weights)).var())
