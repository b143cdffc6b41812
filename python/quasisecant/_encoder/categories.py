"""Columns of categories."""

from contextlib import suppress
from functools import cached_property
from itertools import repeat
from typing import Annotated, Any, ClassVar, Self

import msgspec
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from quasisecant import _core, _migrations
from quasisecant._data.types import Floats, Indices
from quasisecant._encoder.column import FEWEST_ROWS, Column, Effects, Features, Kind, Notes, Reading
from quasisecant._encoder.levels import Counts, are_unusual, each_level, level, levels_of
from quasisecant._files.cells import Cells, is_text
from quasisecant._files.csv_text import without_guards
from quasisecant._files.spelling import brief, spell


class Category(Column, tag="category"):
    """A feature for each level. A level is a cell as `level` normalises it."""

    levels: Annotated[list[str], msgspec.Meta(min_length=1)]
    shares: list[float] = msgspec.field(default_factory=list)
    """Each level's share of the training rows, for the column's importance."""
    pools_rare: bool = False
    """Whether a last feature stands for all other levels."""
    scale: Annotated[float, msgspec.Meta(gt=0)] = 1.0
    """The value of a feature that is set. The larger it is, the less the penalty holds it."""
    expected_rare: Annotated[float, msgspec.Meta(ge=0, le=1)] = 0.0
    """The share of new rows whose level will be rare or new, if they are like the training rows."""

    has_positions: ClassVar[bool] = True

    def __post_init__(self) -> None:
        if len(self.shares) not in (0, self.width):
            raise ValueError(f"the levels of column {self.name!r} do not each have a share")

    def mean_effect(self, weights: Floats) -> float:
        return self.scale * float(np.average(weights, weights=self.shares or None))

    def variance(self, weights: Floats) -> float:
        deviations = self.scale * weights - self.mean_effect(weights)
        return float(np.average(deviations**2, weights=self.shares or None))

    def in_own_units(self, weights: Floats) -> Effects:
        """From the average row, since a row has one level whichever it is."""
        effects = self.scale * weights - (mean := self.mean_effect(weights))
        return Effects(self.feature_names(), effects, effects, mean)

    @property
    def width(self) -> int:
        return len(self.levels) + self.pools_rare

    @property
    def rare_share(self) -> float:
        return self.shares[-1] if self.pools_rare and self.shares else 0.0

    @property
    def learned_missing(self) -> bool:
        return "" in self.levels

    @cached_property
    def _missing_place(self) -> int | None:
        return self.levels.index("") if self.learned_missing else None

    def feature_names(self) -> list[str]:
        names = [f"{self.name}={key}" if key else f"{self.name} is missing" for key in self.levels]
        return names + [f"{self.name} is rare"] * self.pools_rare

    @cached_property
    def offsets(self) -> dict[str, int]:
        """The place of each level's feature."""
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
            known = [self.offsets.get(key, other) for key in each_level(cells.levels)]
            return np.array(known, np.intp)[cells.levels.codes]
        offsets, rest = np.empty(len(values), np.intp), np.arange(len(values))
        # Most cells are a level as they stand, unless the user now calls one of those missing.
        if is_text(values.type) and len(values) and not cells.dialect.missing:
            texts = pa.chunked_array(values.cast(pa.large_string()).fill_null("")).chunks
            offsets[:] = np.concatenate([self._plain_levels.find(*_buffers(t)) for t in texts])
            cells = cells.take(rest := np.flatnonzero(offsets < 0))
        if len(rest):
            distinct, codes = levels_of(cells)
            keys = distinct.to_numpy(zero_copy_only=False)
            offsets[rest] = np.fromiter(map(self.offsets.get, keys, repeat(other)), np.intp)[codes]
        return offsets

    def rescaled(self, factor: float) -> Self:
        return msgspec.structs.replace(self, scale=self.scale * factor)

    @property
    def support(self) -> tuple[Floats, Floats] | None:
        return (np.arange(float(self.width)), np.array(self.shares)) if self.shares else None

    def positions(self, cells: Cells) -> Floats:
        return np.where((offsets := self._find(cells)) < 0, np.nan, offsets)

    def spelled(self, position: float) -> str:
        return (self.levels[int(position)] or "missing") if position < len(self.levels) else "rare"

    def features(self, cells: Cells, notes: Notes) -> Features:
        offsets = self._find(cells)
        if (unseen := (offsets < 0) | (offsets == len(self.levels))).any():
            example = brief(cells.take(np.flatnonzero(unseen)[:1]).levels.texts[0])
            what = (
                f"hold categories {'rare or ' * self.pools_rare}unseen in training, like {example}"
            )
            # Earlier releases stored no estimate. A long tail has about as many thin rows as rare.
            notes.many(cells, unseen, "unseen", what, self.expected_rare or 2 * self.rare_share)
        if self.shares and (place := self._missing_place) is not None:
            self.note_learned_gaps(cells, offsets == place, notes, self.shares[place])
        return [(self.scale * (offsets >= 0), np.maximum(offsets, 0))]


def _buffers(texts: Any) -> tuple[NDArray[np.int64], NDArray[np.uint8]]:
    """The offsets and the bytes of an Arrow array of large strings."""
    _, offsets, content = (each or b"" for each in texts.buffers())
    own = slice(texts.offset, texts.offset + len(texts) + 1)
    return np.require(np.frombuffer(offsets, np.int64)[own], None, "A"), np.frombuffer(
        content, "u1"
    )


def learn(name: str, counts: Counts, min_frequency: int | None, gaps_count: bool) -> Reading:
    """A category of the levels that have rows enough, or an id if none has.

    If `gaps_count`, the level of missing values is enough beside the rare ones.
    """
    least = min_frequency or FEWEST_ROWS
    kept = counts.among(np.flatnonzero(counts.rows >= least))
    if not (kept.distinct or (gaps_count and kept.missing and counts.distinct)):
        return Reading(Kind.ID, filled=counts.total - counts.missing, distinct=counts.distinct)
    kept = kept.among(np.asarray(pc.sort_indices(kept.levels)))
    rare = counts.total - int(kept.rows.sum())
    sizes, places = np.unique(np.append(kept.rows, rare) if rare else kept.rows, False, True)
    shares = np.array([float(f"{size / counts.total:.3g}") for size in sizes], object)[places]
    levels = kept.levels.to_numpy(zero_copy_only=False).tolist()
    pooled, thin = len(counts.rows) - len(levels), np.flatnonzero(kept.rows == least).tolist()
    column = Category(levels, shares.tolist(), bool(rare), name=name)
    # Good and Turing's estimate: left out in turn, a row of a thin level would find it rare too.
    column.expected_rare = float(f"{(rare + least * len(thin)) / counts.total:.3g}")
    return Reading(Kind.CATEGORY, column, counts.missing, pooled=pooled, thin=thin)
