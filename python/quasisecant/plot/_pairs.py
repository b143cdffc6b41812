"""A pair of columns as a heat map."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import CenteredNorm

from quasisecant._data.types import Floats, Indices
from quasisecant._encoder.column import Column
from quasisecant._encoder.terms import Axis, BoundTerm
from quasisecant.plot._canvas import literal

# The most levels of a category, and the most ticks on a number's axis.
_LEVELS, _TICKS = 12, 5
_LABEL_CHARACTERS = 14


def heat_map(ax: Axes, pair: BoundTerm, coef: Floats, labels: Sequence[str]) -> None:
    """For the score that the pair moves most. A cell without training rows stays grey."""
    score = int(np.argmax([pair.variance(weights) for weights in coef]))
    effects, shares = pair.surface(coef[score])
    effects = np.ma.masked_where(shares == 0, effects)
    axes = pair.term.grids[-1].axes
    across, up = (_shown(axis, shares.sum(axis=1 - side)) for side, axis in enumerate(axes))
    mesh = ax.pcolormesh(effects[np.ix_(across, up)].T, cmap="RdBu_r", norm=CenteredNorm())
    ax.set_facecolor("0.85")
    sides = (ax.xaxis, ax.yaxis), axes, pair.columns, (across, up)
    for side, axis, column, codes in zip(*sides, strict=True):
        side.set_ticks(*_ticks(axis, column, codes))
        side.set_label_text(literal(column.name))
    ax.tick_params("x", labelrotation=90 if axes[0].are_levels else 30)
    ax.figure.colorbar(mesh, ax=ax, label=f"score for {labels[score]}")


def _shown(axis: Axis, shares: Floats) -> Indices:
    """The codes that have rows: a number's in order, and a category's commonest."""
    order = np.argsort(-shares, kind="stable")[:_LEVELS] if axis.are_levels else range(axis.size)
    return np.array([code for code in order if shares[code]], np.intp)


def _ticks(axis: Axis, column: Column, codes: Indices) -> tuple[list[Any], list[str]]:
    """A level is named in its middle, and a bin at its lower edge."""
    if axis.are_levels:
        names = axis.names(column)
        texts = [literal(names[code][:_LABEL_CHARACTERS]) for code in codes]
        return list(np.arange(len(codes)) + 0.5), texts
    edges = [(place, code) for place, code in enumerate(codes) if 0 < code < axis.size - 1]
    ticks: dict[float, str] = {
        place: column.spelled(axis.points[code - 1])
        for place, code in edges[:: len(edges) // _TICKS + 1]
    }
    if axis.size - 1 in codes:
        ticks[len(codes) - 0.5] = "missing"
    return list(ticks), list(ticks.values())
