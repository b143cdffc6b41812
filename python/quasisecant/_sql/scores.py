"""The steps from a table's cells to the scores, in the columns s0, s1 and so on.

Column x3 holds a model's fourth column: its number, its instant, or its text and then the place of
its level. Column a3 holds the code on the fourth axis of its terms.
"""

from collections.abc import Iterator, Mapping, Sequence
from itertools import pairwise
from typing import NamedTuple, TypeVar

import numpy as np

from quasisecant._data.types import Floats
from quasisecant._encoder.categories import Category
from quasisecant._encoder.column import Column
from quasisecant._encoder.curves import Curve
from quasisecant._encoder.dates import PHASES, Date
from quasisecant._encoder.numbers import Number
from quasisecant._encoder.terms import Axis, Grid
from quasisecant._sql import spellings
from quasisecant._sql.dialects import Dialect
from quasisecant._sql.steps import Lookup, Steps, Value, cell
from quasisecant._sql.syntax import Node, formula, literal, real

T = TypeVar("T")
# The joins, or the nested calls, of one step. SQLite allows 64 joins, and about 30 nested calls.
_IN_STEP = 20
# The place of an instant in each cycle. Counting days from 1 March of the year 0 keeps them
# positive, and puts a leap day last. The month then follows from the 146,097 days of four
# centuries, the 1,461 of four years and the 153 of five months.
_HOURS, _DAYS = (
    f"CAST(FLOOR({{0}} / {3600 * n}e0) + {719_468 * 24 // n} AS BIGINT)" for n in (1, 24)
)
_DAY_OF_CENTURY = f"CAST(FLOOR(((4 * {_DAYS} + 3) % 146097) / 4e0) AS BIGINT)"
_DAY_OF_YEAR = f"FLOOR(((4 * {_DAY_OF_CENTURY} + 3) % 1461) / 4e0)"
_PHASE = {
    "hour": f"{_HOURS} % 24",
    "weekday": f"({_DAYS} + 2) % 7",
    "month": f"(CAST(FLOOR((5 * {_DAY_OF_YEAR} + 2) / 153e0) AS BIGINT) + 2) % 12",
}


class Weighted(NamedTuple):
    """What a model adds to its scores. All weights are scores × features."""

    columns: Sequence[tuple[Column, Floats]]
    grids: Sequence[tuple[Grid, Floats]]
    intercept: Floats


class Addend(NamedTuple):
    formulas: list[str]
    """One for each score."""
    lookup: Lookup | None = None
    columns: Mapping[str, Value] = {}
    """Those that it sets besides."""


def cells(model: Weighted, dialect: Dialect) -> dict[str, Node]:
    """The columns of the first step."""

    def read(column: Column) -> Node:
        name, own = column.name, cell(column.name)
        if isinstance(column, Date):
            return dialect.instant(own, name, column.time_of_day)
        if not isinstance(column, Number):
            return dialect.text(own)
        if column.duration:
            return dialect.duration(own, name)
        # A database would misread a text such as 59.282, or 5 for a percentage.
        must_be_typed = column.notation.decimal == "," or "%" in column.notation.unit
        return dialect.number(own, name, must_be_typed)

    starts = {f"s{k}": f"CAST({real(each)} AS DOUBLE)" for k, each in enumerate(model.intercept)}
    return {f"x{i}": read(column) for i, (column, _) in enumerate(model.columns)} | starts


def add_steps(steps: Steps, model: Weighted) -> None:
    names = {column.name: f"x{i}" for i, (column, _) in enumerate(model.columns)}
    axes = {axis: None for grid, _ in model.grids for axis in grid.axes}
    in_terms = {axis.column for axis in axes}
    keys = {
        names[column.name]: spellings.of_levels(column, steps.dialect)
        for column, _ in model.columns
        if isinstance(column, Category)
    }
    _fold_letters(steps, keys)
    addends = []
    for column, weights in model.columns:
        x = names[column.name]
        if isinstance(column, Category):
            addends.append(
                _of_category(steps, column, weights, x, keys[x], column.name in in_terms)
            )
        elif isinstance(column, Number):
            addends.append(Addend([_of_number(column, own, x) for own in weights]))
        elif isinstance(column, Date):
            addends += _of_date(steps, column, weights, x)
    _add_up(steps, addends, drop=[x for name, x in names.items() if name not in in_terms])

    codes = {axis: f"a{i}" for i, axis in enumerate(axes)}
    by_axis = [_of_axis(steps, axis, names[axis.column], code) for axis, code in codes.items()]
    _add_up(steps, by_axis, drop=list(names.values()))
    by_grid = [_of_grid(steps, grid, weights, codes) for grid, weights in model.grids]
    _add_up(steps, by_grid, drop=list(codes.values()))


def _in_steps(items: Sequence[T]) -> Iterator[Sequence[T]]:
    return (items[first : first + _IN_STEP] for first in range(0, len(items), _IN_STEP))


def _add_up(steps: Steps, addends: Sequence[Addend], drop: Sequence[str]) -> None:
    """The last of its steps drops those columns."""
    groups = list(_in_steps(addends))
    for group in groups:
        by_score = zip(*(each.formulas for each in group if each.formulas), strict=True)
        columns: dict[str, Value] = {
            f"s{k}": " + ".join([f"s{k}", *own]) for k, own in enumerate(by_score)
        }
        columns |= {name: value for each in group for name, value in each.columns.items()}
        lookups = [each.lookup for each in group if each.lookup is not None]
        steps.add(columns, lookups, drop if group is groups[-1] else ())


def _fold_letters(steps: Steps, keys: Mapping[str, Mapping[str, int]]) -> None:
    waiting = {x: _in_steps(list(spellings.replacements(own).items())) for x, own in keys.items()}
    while True:
        columns: dict[str, Value] = {}
        for x, groups in waiting.items():
            for letter, folded in next(groups, ()):
                nodes = {"old": literal(letter), "folded": literal(folded)}
                so_far = columns[x] if x in columns else formula(x)
                columns[x] = formula("REPLACE(so_far, old, folded)", so_far=so_far, **nodes)
        if not columns:
            return
        steps.add(columns)


def _of_category(
    steps: Steps, column: Category, weights: Floats, x: str, keys: Mapping[str, int], in_term: bool
) -> Addend:
    effects = column.scale * weights.T
    other = effects[-1] if column.pools_rare else np.zeros(len(weights))
    matters = in_term | (effects != other).any(axis=1)
    rows = [
        [text, *effects[place].tolist(), *[place] * in_term]
        for text, place in keys.items()
        if matters[place]
    ]
    lookup = steps.lookup(rows, steps.dialect.key(x))
    formulas = [lookup.column(k + 1, real(effect)) for k, effect in enumerate(other)]
    # A place that no axis lists stands for a level that has none.
    place = lookup.column(len(weights) + 1, str(len(column.levels) if column.pools_rare else -1))
    return Addend(formulas, lookup, {x: place} if in_term else {})


def _of_number(column: Number, weights: Floats, x: str) -> str:
    missing = weights[-1] if column.marks_missing else 0.0
    if column.curve is not None:
        return _of_curve(column.curve, weights, x, missing)
    return _of_line(column.mean, weights[0] / column.scale, column.bounds, x, missing)


def _of_line(
    mean: float, slope: float, bounds: tuple[float, float] | None, x: str, missing: float
) -> str:
    flat = ""
    for side, bound in zip("<>", bounds or (), strict=False):
        flat += f"WHEN {x} {side} {real(bound)} THEN {real((bound - mean) * slope)} "
    line = f"({x} - {real(mean)}) * {real(slope)}"
    return f"CASE WHEN {x} IS NULL THEN {real(missing)} {flat}ELSE {line} END"


def _of_curve(curve: Curve, weights: Floats, x: str, missing: float) -> str:
    points = list(zip(curve.knots, curve.heights(weights), strict=True))
    cases = [
        f"{x} IS NULL THEN {real(missing)}",
        f"{x} < {real(points[0][0])} THEN {real(points[0][1])}",
    ]
    for (start, height), (end, next_height) in pairwise(points):
        rise = f"({x} - {real(start)}) * {real((next_height - height) / (end - start))}"
        cases.append(f"{x} < {real(end)} THEN {real(height)} + {rise}")
    return f"CASE WHEN {' WHEN '.join(cases)} ELSE {real(points[-1][1])} END"


def _of_date(steps: Steps, column: Date, weights: Floats, x: str) -> Iterator[Addend]:
    if (curve := column.curve) is not None:
        yield Addend([_of_curve(curve, own, x, 0.0) for own in weights])
    else:
        yield Addend(
            [_of_line(column.mean, own[0] / column.scale, None, x, 0.0) for own in weights]
        )
    first = 1 if curve is None else curve.steps
    for cycle in column.cycles:
        count = len(PHASES[cycle])
        effects, first = weights[:, first : first + count], first + count
        yield _looked_up(steps, range(count), effects, _PHASE[cycle].format(x))


def _of_axis(steps: Steps, axis: Axis, x: str, code: str) -> Addend:
    count = len(axis.points)
    if axis.are_levels:
        lookup = steps.lookup([[point, i] for i, point in enumerate(axis.points)], x)
        return Addend([], lookup, {code: lookup.column(1, str(count))})
    edges = map(steps.dialect.edge, axis.points)
    bins = "".join(f"WHEN {x} < {edge} THEN {i} " for i, edge in enumerate(edges))
    return Addend(
        [], None, {code: f"CASE WHEN {x} IS NULL THEN {count + 1} {bins}ELSE {count} END"}
    )


def _of_grid(steps: Steps, grid: Grid, weights: Floats, codes: Mapping[Axis, str]) -> Addend:
    key = f" * {grid.shape[-1]} + ".join(codes[axis] for axis in grid.axes)
    return _looked_up(steps, grid.cells, grid.scale * weights, key)


def _looked_up(steps: Steps, keys: Sequence[int], effects: Floats, key: str) -> Addend:
    """A key that is not listed adds nothing."""
    rows = [[each, *own] for each, own in zip(keys, effects.T.tolist(), strict=True) if any(own)]
    lookup = steps.lookup(rows, key)
    return Addend([lookup.column(k + 1, "0e0") for k in range(len(effects))], lookup)
