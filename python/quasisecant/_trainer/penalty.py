"""The shape of the penalty: `l1_ratio`, `penalty_factor` and `signs`, checked against X."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from numbers import Integral, Real
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from quasisecant._data.columns import KeptColumns
from quasisecant._data.types import Floats

# One value a column, or those that differ from the default by the column's name.
ByColumn = ArrayLike | dict[Any, float] | None


@dataclass(frozen=True, eq=False)
class Penalty:
    """The default is ‖w‖²."""

    l1_ratio: float = 0.0
    factors: Floats | None = None
    signs: NDArray[np.int8] | None = None
    """Either is None if every column has the default."""

    @classmethod
    def of(cls, estimator: Any, l1_ratio: Any, columns: int, names: list[Any]) -> Self:
        """`names` is the header of X. Unlike ``feature_names_in_``, it may hold numbers."""
        factors = _by_column("penalty_factor", estimator.penalty_factor, 1, columns, names)
        signs = _by_column("signs", estimator.signs, 0, columns, names)
        _require("penalty_factor", factors, np.isfinite(factors) & (factors >= 0), names)
        _require("signs", signs, np.isin(signs, (-1, 0, 1)), names)
        return cls(
            checked_ratio(l1_ratio),
            None if (factors == 1).all() else factors,
            signs.astype(np.int8) if signs.any() else None,
        )

    @property
    def is_ridge(self) -> bool:
        return not self.l1_ratio and self.factors is None and self.signs is None

    def widened(self, columns: int) -> Self:
        """For further columns, up to so many in all, with no sign. It must have no factors."""
        if self.signs is None:
            return self
        return replace(self, signs=np.pad(self.signs, (0, columns))[:columns])

    def narrow(self, kept: KeptColumns) -> Self:
        factors = None if self.factors is None else self.factors[kept.indices]
        signs = None if self.signs is None else self.signs[kept.indices]
        return replace(self, factors=factors, signs=signs)


RIDGE = Penalty()
# An `Encoder` names the cell of a pair as in "hour=5 to 9 & origin=jfk".
_CELL = re.compile("=.* & .+=")
_RANGES = {"penalty_factor": "finite and not negative", "signs": "-1, 0 or 1"}


def checked_ratio(value: Any) -> float:
    if not (isinstance(value, Real) and 0 <= float(value) <= 1):
        raise ValueError(f"l1_ratio must be a number from 0 to 1, got {value!r}")
    return float(value)


def is_labelled(given: Any) -> bool:
    """Whether it is a dict or a pandas Series."""
    return hasattr(given, "items")


def _by_column(name: str, given: Any, default: float, columns: int, names: list[Any]) -> Floats:
    if given is None:
        return np.full(1, default, np.float64)
    # Where numbers name the columns, a key that could also be a position is always a name.
    numbered = any(isinstance(each, Real) for each in names)
    by_key = is_labelled(given)
    if by_key and not (numbered or isinstance(given, Mapping)):
        # A Series with pandas' default index is a plain list, which must cover every column.
        by_key = list(given.index) != list(range(len(given)))
    try:
        values = np.array([value for _, value in given.items()] if by_key else given)
        values = values.astype(np.float64, casting="same_kind")
    except (TypeError, ValueError):
        raise ValueError(f"{name} must hold numbers, got {given!r}") from None
    if values.ndim != 1 or not (by_key or len(values) == columns):
        raise ValueError(
            f"{name} needs one value for each of the {columns} columns, got shape {values.shape}"
        )
    if not by_key:
        return values
    places: dict[Any, list[int]] = {}
    for place, each in enumerate(names):
        places.setdefault(each, []).append(place)
    full = np.full(columns, default, np.float64)
    for (key, _), value in zip(given.items(), values, strict=True):
        if name == "signs" and value and _is_in_pair(key, names):
            raise ValueError(f"signs cannot hold {key!r} monotone, since it is in a pair")
        if own := places.get(key) or _features_of(key, names, name == "signs"):
            full[own] = value
        elif not numbered and isinstance(key, Integral) and 0 <= int(key) < columns:
            full[int(key)] = value
        else:
            advice = (
                "X has no such column"
                if names
                else "X has no column names. Give positions, or have a pipeline's steps pass "
                "frames on, with set_output(transform='pandas')"
            )
            if numbered:
                advice += ". Its columns are named by numbers, so to go by position give a list"
            raise ValueError(f"{name} names the column {key!r}, but {advice}")
    return full


def _is_in_pair(column: Any, names: list[Any]) -> bool:
    cells = (name for name in names if isinstance(name, str) and _CELL.search(name))
    return any(cell.startswith(f"{column}=") or f" & {column}=" in cell for cell in cells)


def _features_of(column: Any, names: list[Any], of_values: bool) -> list[int]:
    """Those that an `Encoder` names after this column. A mark of a gap has no direction."""
    if not isinstance(column, str):
        return []
    marks = " is rare" if of_values else " is (rare|missing)"
    pattern = re.compile(rf"{re.escape(column)}(: |=|\[\d+\]$|{marks}$)")
    return [
        i
        for i, name in enumerate(names)
        if isinstance(name, str) and pattern.match(name) and not _CELL.search(name)
    ]


def _require(name: str, values: Floats, holds: NDArray[np.bool_], names: list[Any]) -> None:
    if not holds.all():
        place = int(holds.argmin())
        column = names[place] if names else place
        raise ValueError(
            f"{name} must be {_RANGES[name]}, got {values[place]:g} for column {column!r}"
        )
