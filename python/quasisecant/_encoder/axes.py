"""The axes that a column offers to terms, and the grids that rows fill on them."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from quasisecant import _core
from quasisecant._data.digits import edge_below
from quasisecant._data.types import Floats, Indices, Weights
from quasisecant._encoder.categories import Category
from quasisecant._encoder.column import FEWEST_ROWS, Column
from quasisecant._encoder.numbers import Number
from quasisecant._encoder.terms import Axis, Grid, Term, for_core

Codes = NDArray[np.uint32]

# The bins of a number in a pair's three grids, and the commonest levels of a category.
_BINS, _LEVELS = (3, 8, 32), (8, 64, 1024)
# The most levels of a number that is read as codes.
_MOST_CODES = 20_000


class Offer(NamedTuple):
    """The axes of one column."""

    nested: list[Axis]
    """For pairs, from coarse to fine. A column of few values repeats an axis."""
    codes: Axis | None = None
    """Whole numbers as levels, if they are more than their curve can tell apart."""
    common_codes: Axis | None = None
    """The commonest of those, for pairs."""


def offer(column: Column, positions: Floats) -> Offer:
    """From the training rows' positions."""
    distinct, counts = np.unique(positions[~np.isnan(positions)], return_counts=True)
    commonest = np.argsort(-counts, kind="stable")[: np.count_nonzero(counts >= FEWEST_ROWS)]

    def levels(most: int) -> Axis:
        return Axis(column.name, tuple(distinct[np.sort(commonest[:most])].tolist()), True)

    def bins(places: Indices) -> Axis:
        return Axis(column.name, tuple(edge_below(distinct, counts, place) for place in places))

    if isinstance(column, Category):
        return Offer([levels(most) for most in _LEVELS])
    places, nested = np.arange(1, len(distinct)), list[Axis]()
    for count in reversed(_BINS):
        nested.insert(0, bins(places := _even_cuts(places, counts, count)))
    are_whole = isinstance(column, Number) and not (distinct % 1).any()
    if not (are_whole and len(commonest) > column.width + 1):
        return Offer(nested)
    return Offer(nested, levels(_MOST_CODES), levels(_LEVELS[-1]))


def _even_cuts(places: Indices, counts: Indices, bins: int) -> Indices:
    """Those of the places between distinct values that part the rows most evenly into bins."""
    if len(places) < bins:
        return places
    # A common value, such as 0, takes one bin, and leaves the others to the rest.
    mass = np.add.reduceat(counts, np.append(0, places)).astype(np.float64)
    for _ in range(bins):
        mass = np.minimum(mass, max(mass.sum() / bins, 1))
    below, wanted = np.cumsum(mass)[:-1], np.arange(1, bins) / bins * mass.sum()
    nearest = np.rint(np.interp(wanted, below, np.arange(len(places)))).astype(np.intp)
    return np.asarray(places[np.unique(nearest)])


def grids_of_pair(first: Offer, second: Offer) -> list[tuple[Axis, Axis]]:
    """From coarse to fine, without repeats."""
    return list(dict.fromkeys(zip(first.nested, second.nested, strict=True)))


def grids_of_codes(first: Offer, second: Offer) -> list[tuple[Axis, Axis]]:
    """Those in which one column of the pair counts as codes. They nest in no others."""
    sides = (first.common_codes, second.nested[0]), (first.nested[0], second.common_codes)
    return [(a, b) for a, b in sides if a and b]


def codes_of(axes: Sequence[Axis], columns: Sequence[str], positions: Floats) -> Codes:
    """As axes × rows, from the positions in these columns."""
    return _core.Grids(for_core(axes, columns), []).codes(positions)


def filled(axes: Sequence[Axis], codes: Codes, weights: Weights, scale: float) -> Grid:
    """With the cells in which several training rows lie, given their codes on each axis."""
    places = np.ravel_multi_index(tuple(codes), [axis.size for axis in axes])
    cells, inverse, rows = np.unique(places, return_inverse=True, return_counts=True)
    totals = np.bincount(inverse, weights)
    kept = rows >= FEWEST_ROWS
    sizes, size_of = np.unique(totals[kept] / totals.sum(), return_inverse=True)
    shares = np.array([float(f"{size:.3g}") for size in sizes])[size_of]
    return Grid(list(axes), float(f"{scale:.3g}"), cells[kept].tolist(), shares.tolist())


def named_pair(columns: Sequence[Column], positions: Floats) -> Term:
    """With all its grids, each at a scale of 1."""
    offers = [offer(column, own) for column, own in zip(columns, positions, strict=True)]
    names = [column.name for column in columns]
    return Term(
        [filled(axes, codes_of(axes, names, positions), None, 1) for axes in grids_of_pair(*offers)]
    )
