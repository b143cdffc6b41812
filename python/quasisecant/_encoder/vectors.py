"""Columns that hold a vector in each cell, or a text that an embedder turns into one."""

import re
from contextlib import suppress
from functools import cached_property
from typing import Annotated, Any, ClassVar, NamedTuple

import msgspec
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from quasisecant._data.missing import is_missing
from quasisecant._data.scale import extreme_rows
from quasisecant._data.types import Floats, Mask
from quasisecant._encoder import texts
from quasisecant._encoder.column import Column, Effects, Features, Kind, Notes, Reading
from quasisecant._encoder.embedder import Embedder
from quasisecant._encoder.request import Request
from quasisecant._files.cells import Cells, Levels

Array = NDArray[np.float32]

# How NumPy prints a number within a list, and the middle of an array of over 1,000.
_NUMPY_SCALAR, _ELISION = re.compile(r"np\.\w+\(([^()]*)\)"), "..."
# No vector counts as longer than this many times the scale, so none in the wrong units drags a fit.
_LONGEST = 4.0


class Vectors(NamedTuple):
    values: Array
    """A row for each cell that is `present`."""
    present: Mask


class Vector(Column, tag="vector"):
    """Less their mean and over one scale, which keeps the geometry. A missing one is the mean."""

    mean: Annotated[list[float], msgspec.Meta(min_length=1)]
    scale: Annotated[float, msgspec.Meta(gt=0)]
    longest: Annotated[float, msgspec.Meta(gt=0)] | None = None
    """If given, a centred and scaled vector is shortened to this length."""

    is_float32: ClassVar[bool] = True

    @property
    def width(self) -> int:
        return len(self.mean)

    @property
    def stored(self) -> int:
        return self.width

    def feature_names(self) -> list[str]:
        return [f"{self.name}[{place}]" for place in range(self.width)]

    def variance(self, weights: Floats) -> float:
        """The vectors count as spread evenly in all directions."""
        return float(np.mean(weights**2))

    def in_own_units(self, weights: Floats) -> Effects:
        effects = weights / self.scale
        return Effects(self.feature_names(), weights, effects, -float(effects @ self.mean))

    @cached_property
    def _centre(self) -> Array:
        return np.array(self.mean, np.float32)

    def _read(self, cells: Cells) -> Vectors:
        return read(cells, self.width)

    def features(self, cells: Cells, notes: Notes) -> Features:
        values, present = self._read(cells)
        scaled = values - self._centre
        if self.longest is not None:
            lengths = np.sqrt(np.einsum("ij,ij->i", scaled, scaled, dtype=np.float64))
            scaled /= np.maximum(1, lengths / (self.longest * self.scale))[:, None]
        scaled /= self.scale
        if present.all():
            return scaled
        notes.many(cells, ~present, "missing", "are missing, and count as the mean")
        features = np.zeros((len(present), self.width), np.float32)
        features[present] = scaled
        return features


class Embedding(Vector, tag="embedding", kw_only=True):
    embedder: Embedder

    def _read(self, cells: Cells) -> Vectors:
        return _embedded(cells.levels, self.embedder)

    def __post_init__(self) -> None:
        if len(self.embedder.probe) != self.width:
            raise ValueError(f"the embedder of column {self.name!r} has another width")


def holds_lists(cells: Cells) -> bool:
    """Whether the column's type, or its first filled cell, is a list of numbers."""
    if not isinstance(cells.values, list):
        kind = cells.values.type
        inner = kind.value_type if _is_list(kind) else pa.null()
        return bool(pa.types.is_floating(inner) or pa.types.is_integer(inner))
    first = next((cell for cell in cells.values if not _is_empty(cell)), None)
    return isinstance(first, list | tuple | np.ndarray) and all(
        isinstance(each, int | float | np.number) for each in first
    )


def spells_lists(found: Levels) -> bool:
    """Whether the first filled cell is such a list as text, as a CSV file holds it."""
    first = found.texts[found.present.argmax()]
    whole = first.replace(_ELISION, "")
    return whole.startswith("[") and whole.endswith("]") and _parsed(whole) is not None


def learn(cells: Cells, rows: Mask) -> Reading:
    values, present = read(cells, None)
    if not (present & rows).any():
        return Reading(Kind.EMPTY)
    values = values if rows.all() else values[rows[present]]
    largest = np.maximum(values.max(axis=1), -values.min(axis=1))
    is_extreme = extreme_rows(largest[:, None]) & (largest > _LONGEST * np.median(largest))
    mean, scale = _moments(values[~is_extreme] if is_extreme.any() else values)
    column = Vector(mean, scale, _LONGEST, name=cells.name)
    return Reading(Kind.VECTOR, column, int(np.count_nonzero(rows & ~present)))


def learn_embedding(name: str, found: Levels, request: Request) -> Reading:
    embedder = Embedder.of(request)
    mean, scale = _moments(_embedded(found, embedder).values)
    column = Embedding(mean, scale, embedder=embedder, name=name)
    return Reading(
        Kind.TEXT,
        column,
        found.missing,
        cut=int(found.counts @ embedder.are_cut(texts.filled(found))),
    )


def _moments(values: Array) -> tuple[list[float], float]:
    """The mean, and the root mean square distance from it."""
    mean = values.mean(axis=0, dtype=np.float64)
    blocks = np.array_split(values, len(values) // 1024 + 1)
    squares = sum(np.square(block - mean).sum() for block in blocks)
    return mean.tolist(), float(np.float32(np.sqrt(squares / len(values)))) or 1.0


def _embedded(found: Levels, embedder: Embedder) -> Vectors:
    present = found.present[found.codes]
    known = found.take(present)
    return Vectors(embedder.embed(texts.filled(known))[known.codes], present)


def read(cells: Cells, width: int | None) -> Vectors:
    """Vectors of this length, or all of one length. Empty lists and lists of NaN are missing."""
    lengths, flat = _flattened(cells)
    present = lengths > 0
    width = width or int(np.bincount(lengths[present], minlength=2)[1:].argmax()) + 1
    if (odd := present & (lengths != width)).any():
        found = lengths[odd.argmax()]
        raise ValueError(f"{cells.place(odd.argmax())} has {found:,} numbers, not {width:,}")
    values = flat.reshape(-1, width)
    if not (finite := np.isfinite(values).all(axis=1)).all():
        rows = np.flatnonzero(present)
        if (spoiled := ~finite & ~np.isnan(values).all(axis=1)).any():
            place = cells.place(rows[spoiled.argmax()])
            raise ValueError(f"{place} has a number that is missing, or not finite in float32")
        present[rows[~finite]], values = False, values[finite]
    return Vectors(values, present)


def _flattened(cells: Cells) -> tuple[NDArray[Any], Array]:
    """The length of each cell's list, and all their numbers."""
    values = cells.values
    if not isinstance(values, list) and holds_lists(cells):
        flat = pc.list_flatten(values).cast(pa.float32(), safe=False)
        return np.asarray(pc.list_value_length(values).fill_null(0)), np.asarray(flat)
    if not (isinstance(values, list) and holds_lists(cells)):
        values = np.array(texts.filled(cells.levels), dtype=object)[cells.levels.codes]
    vectors = []
    for row, cell in enumerate(values):
        if (vector := _parsed(cell)) is None:
            elided = isinstance(cell, str) and _ELISION in cell
            advice = f": {_ELISION!r} stands for most of them. Save lists as Parquet" * elided
            raise ValueError(f"{cells.place(row)} is not a list of numbers{advice}")
        vectors.append(vector)
    return np.array([len(vector) for vector in vectors]), np.concatenate(vectors)


def _parsed(cell: Any) -> Array | None:
    if _is_empty(cell):
        return np.empty(0, np.float32)
    if isinstance(cell, str):
        cell = (
            _NUMPY_SCALAR.sub(r"\1", cell)
            .removeprefix("[")
            .removesuffix("]")
            .replace(",", " ")
            .split()
        )
    with suppress(ValueError, TypeError, OverflowError), np.errstate(over="ignore"):
        if (vector := np.asarray(cell, np.float32)).ndim == 1:
            return vector
    return None


def _is_empty(cell: Any) -> bool:
    return not len(cell) if isinstance(cell, str | list | tuple | np.ndarray) else is_missing(cell)


def _is_list(kind: Any) -> bool:
    return isinstance(kind, pa.ListType | pa.LargeListType | pa.FixedSizeListType)
