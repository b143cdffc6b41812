"""Terms: a weight for each cell of a grid on a pair of columns, or for each level of one number."""

from collections.abc import Sequence
from functools import cached_property
from itertools import pairwise
from math import isfinite, prod
from typing import Annotated, Any, NamedTuple

import msgspec
import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from quasisecant import _core
from quasisecant._data.types import Floats
from quasisecant._encoder.column import Column, Effects, Part

# The sweeps in which a pair's main effects are found. One would do if its columns were independent.
_SWEEPS = 50


class Axis(msgspec.Struct, frozen=True, omit_defaults=True):
    """How a grid numbers the `Column.positions` of one column."""

    column: str
    points: tuple[float, ...]
    """The edges between bins. A last code is for missing values."""
    are_levels: bool = False
    """If so, each point is a level instead, and a last code is for any other value."""

    def __post_init__(self) -> None:
        if not (all(map(isfinite, self.points)) and all(a < b for a, b in pairwise(self.points))):
            raise ValueError(f"the points of an axis on {self.column!r} do not ascend")

    @property
    def size(self) -> int:
        return len(self.points) + (1 if self.are_levels else 2)

    def examples(self) -> Floats:
        """A position that has each code."""
        below = [] if self.are_levels else [-np.inf]
        return np.array([*below, *self.points, np.nan])

    def names(self, column: Column) -> list[str]:
        """What each code stands for."""
        points = [column.spelled(point) for point in self.points]
        if self.are_levels:
            return [*points, "other"]
        if not points:
            return ["known", "missing"]
        between = [f"{low} to {high}" for low, high in pairwise(points)]
        return [f"under {points[0]}", *between, f"from {points[-1]}", "missing"]


class Grid(msgspec.Struct):
    """A feature for each listed cell, which is `scale` for a row in that cell, and else 0."""

    axes: Annotated[list[Axis], msgspec.Meta(min_length=1, max_length=2)]
    scale: Annotated[float, msgspec.Meta(gt=0)]
    cells: list[int]
    """Places in the table of all cells, row by row."""
    shares: list[float]
    """Each cell's share of the training rows."""

    def __post_init__(self) -> None:
        bounded = [-1, *self.cells, prod(self.shape)]
        if len(self.shares) != len(self.cells) or not (np.diff(bounded) > 0).all():
            raise ValueError("the cells of a grid do not ascend within it, or lack their shares")

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(axis.size for axis in self.axes)


class Term(msgspec.Struct):
    """Grids on the same columns, each finer than the one before.

    A cell of few rows has a weight near 0, and leaves its rows to the coarser cell around it.
    """

    grids: Annotated[list[Grid], msgspec.Meta(min_length=1)]

    def __post_init__(self) -> None:
        if len({tuple(axis.column for axis in grid.axes) for grid in self.grids}) > 1:
            raise ValueError("the grids of a term lie on different columns")

    @property
    def columns(self) -> tuple[str, ...]:
        return tuple(axis.column for axis in self.grids[0].axes)

    @property
    def width(self) -> int:
        return sum(len(grid.cells) for grid in self.grids)


class CellFinder:
    """The features that rows set, in all grids of some terms at once."""

    def __init__(self, terms: Sequence[Term], columns: Sequence[str]) -> None:
        """The positions of rows will come for these `columns`."""
        grids = [grid for term in terms for grid in term.grids]
        self.width = sum(term.width for term in terms)
        self.scales = [grid.scale for grid in grids]
        # A lone axis is paired with one on which all rows have the code 0.
        sides = [[*grid.axes, Axis(grid.axes[0].column, (), True)][:2] for grid in grids]
        axes = list(dict.fromkeys(axis for pair in sides for axis in pair))
        places = {axis: place for place, axis in enumerate(axes)}
        self._grids = _core.Grids(
            for_core(axes, columns),
            [([places[a], places[b]], g.cells) for (a, b), g in zip(sides, grids, strict=True)],
        )

    def features(self, positions: Floats) -> NDArray[np.int32]:
        """From columns × rows to rows × grids. It is −1 where a row's cell has no feature."""
        return self._grids.features(positions)

    def matrix(self, positions: Floats, dtype: Any) -> Any:
        cells = self.features(positions), 0, self.scales
        data, indices, starts = _core.compressed([], cells)
        entries = data.astype(dtype), indices, starts.astype(np.int32)
        return sparse.csr_array(entries, (positions.shape[1], self.width))


def for_core(axes: Sequence[Axis], columns: Sequence[str]) -> list[tuple[int, Any, bool]]:
    places = {name: place for place, name in enumerate(columns)}
    return [(places[axis.column], axis.points, axis.are_levels) for axis in axes]


class Surface(NamedTuple):
    """What a term adds to a score in each cell of its finest grid, and the cells' shares."""

    effects: Floats
    shares: Floats


class MainEffect(NamedTuple):
    """The part of a pair's effect that depends on one of its columns alone."""

    axis: Axis
    by_code: Floats

    def at(self, positions: Floats) -> Floats:
        axes = for_core([self.axis], [self.axis.column])
        return np.asarray(self.by_code[_core.Grids(axes, []).codes(positions[None])[0]])


class BoundTerm(Part):
    """A term with its columns, which name its cells.

    A pair's effects and variance are those beyond its `main_effects`, which belong to its columns.
    """

    def __init__(self, term: Term, columns: Sequence[Column]) -> None:
        self.term, self.columns, self.width = term, columns, term.width
        self.column_names = names = term.columns
        self.name = " × ".join(names) if len(names) > 1 else f"{names[0]} as levels"

    def feature_names(self) -> list[str]:
        """Two grids may share a cell, so those of all but the finest are marked."""
        marks = [f" (grid {number})" for number in range(1, len(self.term.grids))]
        by_grid = zip(self._cell_names, [*marks, ""], strict=True)
        return [name + mark for names, mark in by_grid for name in names]

    def reason_names(self) -> list[str]:
        return [name for names in self._cell_names for name in names]

    @cached_property
    def _cell_names(self) -> list[list[str]]:
        """For each grid, such as "hour=5 to 9 & origin=jfk"."""
        names = []
        for grid in self.term.grids:
            codes = np.unravel_index(np.array(grid.cells, np.intp), grid.shape)
            sides = [
                np.array([f"{column.name}={name}" for name in axis.names(column)], object)[own]
                for axis, column, own in zip(grid.axes, self.columns, codes, strict=True)
            ]
            names.append([" & ".join(cell) for cell in zip(*sides, strict=True)])
        return names

    def _in_cells(self, weights: Floats, cells: Any) -> Floats:
        """The sum over all grids, in these cells of the finest."""
        finest = self.term.grids[-1]
        codes = np.unravel_index(np.asarray(cells, np.intp), finest.shape)
        positions = [axis.examples()[own] for axis, own in zip(finest.axes, codes, strict=True)]
        finder = CellFinder([self.term], self.term.columns)
        return np.asarray(finder.matrix(np.array(positions), np.float64) @ weights)

    def main_effects(self, weights: Floats) -> list[MainEffect]:
        """Of a pair: what the best sum of one effect for each column explains of it."""
        finest = self.term.grids[-1]
        if len(finest.axes) < 2 or not finest.cells:
            return []
        codes, shares = np.unravel_index(finest.cells, finest.shape), np.array(finest.shares)
        left = self._in_cells(weights, finest.cells) - self.mean_effect(weights)
        found = [MainEffect(axis, np.zeros(axis.size)) for axis in finest.axes]
        for (axis, by_code), own in [*zip(found, codes, strict=True)] * _SWEEPS:
            totals = np.maximum(np.bincount(own, shares, axis.size), np.finfo(float).tiny)
            by_code += (means := np.bincount(own, shares * left, axis.size) / totals)
            left -= means[own]
        return found

    def _beyond_main_effects(self, weights: Floats) -> Floats:
        """In the finest grid's cells, with the coarser ones around them, from the average row."""
        finest = self.term.grids[-1]
        effects = self._in_cells(weights, finest.cells) - self.mean_effect(weights)
        codes = np.unravel_index(np.array(finest.cells, np.intp), finest.shape)
        for main, own in zip(self.main_effects(weights), codes, strict=False):
            effects -= main.by_code[own]
        return effects

    def surface(self, weights: Floats) -> Surface:
        finest = self.term.grids[-1]
        effects, shares = np.zeros((2, prod(finest.shape)))
        effects[finest.cells] = self._beyond_main_effects(weights)
        shares[finest.cells] = finest.shares
        return Surface(effects.reshape(finest.shape), shares.reshape(finest.shape))

    def mean_effect(self, weights: Floats) -> float:
        means = [grid.scale * np.array(grid.shares) for grid in self.term.grids]
        return float(np.concatenate(means) @ weights)

    def variance(self, weights: Floats) -> float:
        return float(np.square(self._beyond_main_effects(weights)) @ self.term.grids[-1].shares)

    def in_own_units(self, weights: Floats) -> Effects:
        effects = self._beyond_main_effects(weights)
        return Effects(self._cell_names[-1], effects, effects, self.mean_effect(weights))
