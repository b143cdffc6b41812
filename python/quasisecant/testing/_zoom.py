"""Telling a fault from a coarse grid, and a jump from a slope, by looking ever closer."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from quasisecant._data.types import Floats

# For the steps of an ascending grid: the size of a misfit on each, and what is allowed.
Misfit = Callable[[Floats], tuple[Floats, Floats]]

_MOST_SUSPECTS = 16
_SPLIT = 64
# Lengths of a step, in widths: one that no honest loss misfits, and one that no slope can climb.
_FINE, _FINEST = 2.0**-16, 2.0**-36


class Fault(NamedTuple):
    low: float
    high: float
    is_jump: bool
    """Whether the misfit keeps its size as the step shrinks."""


def faults(misfit: Misfit, grid: Floats, width: float) -> Iterator[Fault]:
    """The steps that misfit, each narrowed down. Those nearest to zero come first."""
    if len(grid) < 2:
        return
    sizes, allowed = misfit(grid)
    suspects = np.flatnonzero(sizes > allowed)
    for step in suspects[abs(grid[suspects]).argsort()][:_MOST_SUSPECTS]:
        if fault := _narrow(misfit, grid[step], grid[step + 1], sizes[step], width):
            yield fault


def _narrow(misfit: Misfit, low: float, high: float, size: float, width: float) -> Fault | None:
    confirmed = None
    while True:
        finest = max(_FINEST * width, _SPLIT * np.spacing(max(abs(low), abs(high))))
        if confirmed is None and high - low <= max(_FINE * width, _SPLIT * finest):
            confirmed = Fault(low, high, is_jump=False)
        t = np.linspace(low, high, _SPLIT + 1)
        sizes, allowed = misfit(t)
        if not (sizes > allowed).any():
            return confirmed
        step = np.where(sizes > allowed, sizes, 0).argmax()
        if high - low <= finest:
            return Fault(t[step], t[step + 1], True) if sizes[step] > size / 2 else confirmed
        low, high, size = t[step], t[step + 1], sizes[step]
