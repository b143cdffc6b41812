"""A number as a piecewise linear curve, which is flat beyond its first and last knots."""

from functools import cached_property
from math import ceil
from typing import Annotated, Self

import msgspec
import numpy as np
from scipy.special import bdtrc

from quasisecant._data.digits import shared_or_near
from quasisecant._data.types import Codes, Floats, Indices, Mask

# More steps follow finer shapes, and each costs a weight.
_STEPS = 12
# The share of the values that lies beyond each end.
_TAIL = 0.005
# A class gathers in a tail if it has this many rows there, and if chance would give it so many less
# often than this. It then gets knots at these quantiles of those rows.
_FEWEST_IN_TAIL, _CHANCE, _TAIL_KNOTS = 5, 1e-3, (0.2, 0.45, 0.7, 0.9)
# A curve's features come as a dense block, so each costs about this much more in a sparse matrix.
_SPARSE_COST = 3
_PERCENTILES = (np.arange(100) + 0.5) / 100


def ends(values: Floats) -> tuple[float, float]:
    """Where a curve turns flat: short of the two tails, unless nothing would be left between."""
    low, high = np.quantile(values, [_TAIL, 1 - _TAIL], method="nearest")
    return (low, high) if low < high else (values.min(), values.max())


class Curve(msgspec.Struct, dict=True, omit_defaults=True):
    """Each feature rises between two knots, so the penalty is on the steps of the curve."""

    knots: list[float]
    anchor: int
    """The knot at which all features are 0. It is near the median, so most rows set few."""
    percentiles: list[float]
    """The training values' distribution, for pictures."""
    rise: Annotated[float, msgspec.Meta(gt=0)] = 1.0
    """That of each feature. The larger it is, the less the penalty holds the curve."""
    shares: list[float] = []
    """That of the training values at each knot. One between two knots counts partly for each."""

    def __post_init__(self) -> None:
        ascending = len(self.knots) > 1 and (np.diff(self.knots) > 0).all()
        if not (ascending and 0 <= self.anchor < len(self.knots) and self.percentiles):
            raise ValueError("a curve needs ascending knots, one as its anchor, and percentiles")
        if len(self.shares) not in (0, len(self.knots)):
            raise ValueError("the knots of a curve do not each have a share")

    @classmethod
    def of(cls, cells: Floats, rows: Mask | Indices, classes: Codes | None) -> Self | None:
        """With knots at quantiles, and where a class gathers in a tail. None for a constant.

        The training `rows` among the cells may repeat, as their weights say.
        """
        known = ~np.isnan(values := cells[rows])
        if not len(values := values[known]):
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
        if classes is not None:
            low = _tail_knots(values, classes[known], values < knots[0], values <= knots[1])
            high = _tail_knots(values, classes[known], values > knots[-1], values >= knots[-2])
            knots = np.concatenate([low, knots, high])
        once = cells[rows if rows.dtype == bool else np.unique(rows)]
        distinct, counts = np.unique(once[~np.isnan(once)], return_counts=True)
        if len(knots := np.unique(shared_or_near(distinct, counts, knots))) < 2:
            return None
        percentiles = np.quantile(values, _PERCENTILES, method="nearest")
        anchor = int(np.abs(knots - np.median(values)).argmin())
        percentiles = shared_or_near(distinct, counts, percentiles)
        shares = [float(f"{share:.3g}") for share in _shares(knots, values)]
        return cls(knots.tolist(), anchor, percentiles.tolist(), shares=shares)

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
        if self.rise != 1:
            steps *= self.rise
        return block.T

    def heights(self, weights: Floats) -> Floats:
        """What the curve adds to the score at each knot."""
        heights = np.concatenate([[0], self.rise * np.cumsum(weights[: self.steps])])
        return np.asarray(heights - heights[self.anchor])

    @cached_property
    def support(self) -> tuple[Floats, Floats]:
        """The knots, and the share of the training values at each."""
        knots = np.array(self.knots)
        return knots, np.array(self.shares or _shares(knots, np.array(self.percentiles)))

    def moments(self, weights: Floats) -> tuple[float, float]:
        """The mean and the variance of what the curve adds to the score."""
        heights, shares = self.heights(weights), self.support[1]
        mean = np.average(heights, weights=shares)
        return float(mean), float(np.average((heights - mean) ** 2, weights=shares))

    def rescaled(self, factor: float) -> Self:
        return msgspec.structs.replace(self, rise=self.rise * factor)


def _shares(knots: Floats, values: Floats) -> Floats:
    below = (np.searchsorted(knots, values) - 1).clip(0, len(knots) - 2)
    along = (values.clip(knots[0], knots[-1]) - knots[below]) / np.diff(knots)[below]
    parts = (below, 1 - along), (below + 1, along)
    totals = sum(np.bincount(knot, part, len(knots)) for knot, part in parts)
    return np.asarray(totals / len(values))


def _tail_knots(values: Floats, classes: Codes, is_in_tail: Mask, is_outer: Mask) -> Floats:
    """Knots for the classes that are denser in a tail than in the last step before it.

    Alarms, frauds and refusals over a limit often are. `is_outer` marks that step and the tail.
    """
    in_tail, outer = (np.bincount(classes, rows).astype(np.intp) for rows in (is_in_tail, is_outer))
    chance = bdtrc(in_tail - 1, in_tail.sum(), outer / outer.sum())
    gathers = (in_tail >= _FEWEST_IN_TAIL) & (chance < _CHANCE)
    chosen = values[is_in_tail & gathers[classes]]
    return np.quantile(chosen, _TAIL_KNOTS, method="nearest") if len(chosen) else chosen
