"""Columns of categories, and when a column has too many to be one."""

from contextlib import suppress
from functools import cached_property
from itertools import repeat
from typing import Annotated, Any

import msgspec
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from quasisecant import _core, _migrations
from quasisecant._data.types import Floats, Indices
from quasisecant._encoder.column import Column, Features, Kind, Notes, Reading
from quasisecant._encoder.levels import Counts, are_unusual, level, levels_of
from quasisecant._files.cells import Cells, is_text
from quasisecant._files.csv_text import without_guards
from quasisecant._files.spelling import brief, spell

MANY_LEVELS = 100
# Text is an id if it has more levels than the first count, and fewer cells each than the second.
_ID_RULES = (2, 2), (MANY_LEVELS, 5)


class Category(Column, tag="category"):
    """A 0/1 feature for each level. A level is a cell as `level` normalises it."""

    levels: Annotated[list[str], msgspec.Meta(min_length=1)]
    shares: list[float] = msgspec.field(default_factory=list)
    """Each level's share of the training rows, for the column's importance."""
    pools_rare: bool = False
    """Whether a last feature stands for all other levels."""

    def __post_init__(self) -> None:
        if len(self.shares) not in (0, self.width):
            raise ValueError(f"the levels of column {self.name!r} do not each have a share")

    def variance(self, weights: Floats) -> float:
        shares = self.shares or None
        return float(
            np.average((weights - np.average(weights, weights=shares)) ** 2, weights=shares)
        )

    @property
    def width(self) -> int:
        return len(self.levels) + self.pools_rare

    @property
    def learned_missing(self) -> bool:
        return "" in self.levels

    def feature_names(self) -> list[str]:
        names = [f"{self.name}={key}" if key else f"{self.name} is missing" for key in self.levels]
        return names + [f"{self.name} is rare"] * self.pools_rare

    @cached_property
    def _offsets(self) -> dict[str, int]:
        offsets = {key: offset for offset, key in enumerate(self.levels)}
        for key, cell in _migrations.cells_of_levels(self.levels, without_guards):
            with suppress(ValueError, OverflowError):  # A time that UTC cannot hold.
                offsets.setdefault(level(spell(cell)), offsets[key])
        return offsets

    @cached_property
    def _plain_levels(self) -> _core.Lookup:
        """Without any level that some cell of the same text would not stand for."""
        levels = pa.array(self.levels, pa.large_string())
        return _core.Lookup(pc.if_else(are_unusual(levels), None, levels).to_pylist())

    def _find(self, cells: Cells) -> Indices:
        """Each cell's feature, or −1."""
        values, other = cells.values, len(self.levels) if self.pools_rare else -1
        if isinstance(values, list):  # A few records would only be slowed by Arrow.
            known = [self._offsets.get(level(text), other) for text in cells.levels.texts]
            return np.array(known, np.intp)[cells.levels.codes]
        offsets, rest = np.empty(len(values), np.intp), np.arange(len(values))
        if is_text(values.type) and len(values):  # Most cells are a level as they stand.
            texts = pa.chunked_array(values.cast(pa.large_string()).fill_null("")).chunks
            offsets[:] = np.concatenate([self._plain_levels.find(*_buffers(t)) for t in texts])
            cells = cells.take(rest := np.flatnonzero(offsets < 0))
        if len(rest):
            distinct, codes = levels_of(cells)
            keys = distinct.to_numpy(zero_copy_only=False)
            offsets[rest] = np.fromiter(map(self._offsets.get, keys, repeat(other)), np.intp)[codes]
        return offsets

    def features(self, cells: Cells, notes: Notes) -> Features:
        offsets = self._find(cells)
        if self.pools_rare or not (unseen := offsets < 0).any():
            return [(np.ones(len(offsets)), offsets)]
        example = brief(cells.take(np.flatnonzero(unseen)[:1]).levels.texts[0])
        notes.many(cells, unseen, "unseen", f"hold categories unseen in training, like {example}")
        return [((~unseen).astype(np.float64), np.maximum(offsets, 0))]


def _buffers(texts: Any) -> tuple[NDArray[np.int64], NDArray[np.uint8]]:
    """The offsets and the bytes of an Arrow array of large strings."""
    _, offsets, content = (each or b"" for each in texts.buffers())
    own = slice(texts.offset, texts.offset + len(texts) + 1)
    return np.require(np.frombuffer(offsets, np.int64)[own], None, "A"), np.frombuffer(
        content, "u1"
    )


def learn(name: str, counts: Counts, min_frequency: int | None, is_forced: bool) -> Reading:
    """A category, or an id. Pooling leaves no rare levels to make a column one."""
    kept = counts.among(np.flatnonzero(counts.rows >= (min_frequency or 1)))
    if not kept.distinct or (is_id(counts) and not is_forced and (min_frequency or 1) == 1):
        return Reading(Kind.ID, filled=counts.total - counts.missing, distinct=counts.distinct)
    kept = kept.among(np.asarray(pc.sort_indices(kept.levels)))
    rare = counts.total - int(kept.rows.sum())
    sizes, places = np.unique(np.append(kept.rows, rare) if rare else kept.rows, False, True)
    shares = np.array([float(f"{size / counts.total:.3g}") for size in sizes], object)[places]
    levels = kept.levels.to_numpy(zero_copy_only=False).tolist()
    column = Category(levels, shares.tolist(), bool(rare), name=name)
    return Reading(Kind.CATEGORY, column, counts.missing, pooled=len(counts.rows) - len(levels))


def is_id(counts: Counts) -> bool:
    """Whether so few cells share a value that new rows will mostly have new ones."""
    distinct, filled = counts.distinct, counts.total - counts.missing
    return any(distinct > max(few, filled / each) for few, each in _ID_RULES)
